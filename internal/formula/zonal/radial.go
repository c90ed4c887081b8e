package zonal

import (
	"cmp"
	"context"
	"errors"
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// ErrNotSeparable reports a kernel that [OnBall] cannot write as a rapidly converging sum of radial products.
var ErrNotSeparable = errors.New("the kernel does not separate into radial powers")

// A Radial solves the radial eigenproblems of a kernel on the unit ball.
//
// In degree n, the kernel's mean against P_n between the spheres of radii u and v is written as
// Σ_j w_j e_j(u) e_j(v), with e_j(u) = u^(m_j) exp(−γu²). Its operator on L²([0,1], u^(d−1) du) is then
// projected on the few orthonormal functions that a pivoted Cholesky factor of the e_j's Gram matrix picks.
type Radial struct {
	*budget
	bits  int
	depth int // the bits below an operator's norm that its eigenvalues have called for
	form  separation
}

// A separation supplies the terms of each degree.
type separation interface {
	// terms returns them at precision p, leaving out at most about 2^-depth of their size.
	terms(degree int, p ball.Prec, depth int) (radialTerms, error)
}

type radialTerms struct {
	weights []ball.Ball
	powers  []ball.Ball // ascending
	damping ball.Ball   // γ
	gram    func(i, j int) ball.Ball
	omitted ball.Mag // bounds the norm of what is left out
	rank    int      // the number of eigenvalues to look for
}

// OnBall prepares a kernel on the ball of the given radius, shrunk to the unit ball, for degrees up to degree.
// It serves a function of t whose series converges beyond the ball, also times a Gaussian in r,
// and a sum of homogeneous functions of t, s and theta.
func OnBall(ctx context.Context, k expr.Node, radius *big.Rat, dim, degree int, opts Options) (*Radial, error) {
	r := &Radial{budget: opts.budget(ctx), bits: opts.bits()}
	r.depth = r.bits + 48
	k = expr.Simplify(k)
	if form := newPowerSeries(r.budget, k, radius, dim, degree); form != nil {
		r.form = form
	} else if form := newHomogeneous(k, radius, dim, func(f expr.Node, bits int) (*Expansion, error) {
		return Expand(ctx, f, dim, degree, Options{Bits: bits, Work: r.left})
	}); form != nil {
		r.form = form
	} else {
		return nil, ErrNotSeparable
	}
	return r, nil
}

// A Mode is an eigenvalue of a radial operator and its eigenfunction.
type Mode struct {
	// Value, times the area of the unit sphere, is an eigenvalue on the ball for Lebesgue measure.
	Value ball.Ball
	// At, if asked for, is the eigenfunction at u ≥ 0. It has unit norm under the weight u^(d−1), and is positive at 1.
	At func(u float64) float64
}

// A powerSum is Σ c_j u^(m_j) exp(−γu²).
type powerSum struct {
	p            ball.Prec
	coefficients []ball.Ball
	powers       []ball.Ball
	damping      ball.Ball
}

func (m *powerSum) at(u float64) float64 {
	p, x := m.p, ball.Float(u)
	var sum, above ball.Ball
	for j := len(m.powers) - 1; j >= 0; j-- {
		if !sum.IsZero() {
			sum = p.Mul(sum, p.Pow(x, p.Sub(above, m.powers[j])))
		}
		sum, above = p.Add(sum, m.coefficients[j]), m.powers[j]
	}
	return p.Mul(p.Mul(sum, p.Pow(x, above)), p.Exp(p.Mul(m.damping, p.Mul(x, x)).Neg())).Float64()
}

// Modes returns up to count eigenvalues of a degree, largest in size first: fewer only if the rest are zero
// or cannot be told from it. With functions set, it also finds the eigenfunctions.
func (r *Radial) Modes(degree, count int, functions bool) ([]Mode, error) {
	const maxRounds = 6
	var modes []Mode
	for round := range maxRounds {
		p := roundUp(2*r.depth + 32<<round)
		t, err := r.form.terms(degree, p, r.depth)
		if err != nil {
			return nil, err
		}
		if modes, err = r.solve(t, p, functions); err != nil {
			return nil, err
		}
		modes = modes[:min(count, len(modes))]
		lacking := 0.0
		if len(modes) < min(count, t.rank) {
			lacking = float64(r.depth)
		}
		for _, m := range modes {
			lacking = max(lacking, min(float64(r.bits)-m.Value.Accuracy(), float64(r.depth)))
		}
		if !(lacking > 0) {
			break
		}
		r.depth += int(lacking) + 16
		if r.depth > maxPrecision {
			return nil, ErrExhausted
		}
	}
	return slices.DeleteFunc(modes, func(m Mode) bool { return m.Value.Sign() == 0 }), nil
}

// Vanishes reports whether the operator of a degree is proved to be zero.
func (r *Radial) Vanishes(degree int) bool {
	t, err := r.form.terms(degree, roundUp(r.depth), r.bits)
	return err == nil && t.omitted.IsZero() && !slices.ContainsFunc(t.weights, func(w ball.Ball) bool { return !w.IsZero() })
}

// A factor holds the rows L_j of a Cholesky factor of the Gram matrix of the √|w_j| e_j.
type factor struct {
	rows        [][]ball.Ball
	roots       []ball.Ball // √|w_j|
	trace, rest ball.Mag    // of the Gram matrix, and of what the factor leaves of it
}

// factorise adds columns, each at the largest diagonal entry left, until the rest is below 2^-depth of the trace.
func factorise(t radialTerms, p ball.Prec, depth int) factor {
	f := factor{rows: make([][]ball.Ball, len(t.weights))}
	diagonal := make([]ball.Ball, len(t.weights))
	for j, w := range t.weights {
		f.roots, diagonal[j] = append(f.roots, p.Sqrt(w.Abs())), p.Mul(w.Abs(), t.gram(j, j))
		f.trace = f.trace.Add(diagonal[j].AbsUpper())
	}
	for {
		pivot := 0
		f.rest = ball.Mag{}
		for j := range diagonal {
			f.rest = f.rest.Add(diagonal[j].AbsUpper())
			if diagonal[pivot].AbsLower().Less(diagonal[j].AbsLower()) {
				pivot = j
			}
		}
		if !f.trace.Scale(-depth).Less(f.rest) || diagonal[pivot].Accuracy() < 8 || diagonal[pivot].Sign() <= 0 {
			return f
		}
		lead, row := p.Sqrt(diagonal[pivot]), f.rows[pivot]
		for j := range diagonal {
			var entry ball.Ball
			if j == pivot {
				entry, diagonal[j] = lead, ball.Ball{}
			} else if !diagonal[j].IsZero() {
				entry = p.Div(p.Sub(p.Mul(p.Mul(f.roots[j], f.roots[pivot]), t.gram(j, pivot)), p.Dot(row, f.rows[j])), lead)
				diagonal[j] = p.Sub(diagonal[j], p.Mul(entry, entry))
			}
			f.rows[j] = append(f.rows[j], entry)
		}
	}
}

// solve returns the eigenvalues of LᵀJL, where J holds the signs of the weights, widened by all that was left out.
func (r *Radial) solve(t radialTerms, p ball.Prec, functions bool) ([]Mode, error) {
	t = t.withoutDoubtfulWeights(p)
	if len(t.weights) == 0 {
		return nil, nil
	}
	// The columns left out move the eigenvalues by their squared norm if the weights have one sign.
	// Otherwise they count in the first order, as they always do for the eigenfunctions.
	indefinite := slices.ContainsFunc(t.weights, func(w ball.Ball) bool { return w.Sign() != t.weights[0].Sign() })
	depth := r.depth
	if indefinite || functions {
		depth *= 2
	}
	f := factorise(t, p, depth)
	t.omitted = t.omitted.Add(f.rest)
	if indefinite {
		t.omitted = t.omitted.Add(f.rest.Mul(f.trace).Sqrt())
	}
	size := len(f.rows[0])
	columns, signed := newMatrix(size, len(f.rows)), newMatrix(size, len(f.rows))
	for j, row := range f.rows {
		for k, entry := range row {
			columns[k][j], signed[k][j] = entry, p.MulInt(entry, t.weights[j].Sign())
		}
	}
	a := newMatrix(size, size)
	var basis [][]ball.Ball
	if functions {
		basis = newMatrix(size, size)
	}
	q := p - ball.Prec(2*r.depth-depth)
	for i := range a {
		for k := range i + 1 {
			a[i][k] = q.Dot(columns[i], signed[k])
			a[k][i] = a[i][k]
		}
		if functions {
			basis[i][i] = ball.Int(1)
		}
	}
	offDiagonal, work := diagonalise(q, a, basis, f.trace.Scale(-r.depth))
	modes := make([]Mode, size)
	for i := range modes {
		modes[i] = Mode{Value: a[i][i].Widen(offDiagonal.Add(t.omitted))}
		if functions {
			modes[i].At = t.eigenfunction(p, f, a[i][i].Mid(), basis[i]).at
		}
	}
	slices.SortFunc(modes, func(x, y Mode) int {
		return cmp.Compare(y.Value.Mid().AbsUpper().Log2(), x.Value.Mid().AbsUpper().Log2())
	})
	return modes, r.spend(p, work+len(f.rows)*size*(size+8))
}

// withoutDoubtfulWeights moves the terms whose weights have no sign into what is left out.
func (t radialTerms) withoutDoubtfulWeights(p ball.Prec) radialTerms {
	kept := radialTerms{damping: t.damping, omitted: t.omitted}
	var places []int
	for j, w := range t.weights {
		if w.Sign() == 0 {
			kept.omitted = kept.omitted.Add(p.Mul(w, t.gram(j, j)).AbsUpper())
		} else {
			places, kept.weights, kept.powers = append(places, j), append(kept.weights, w), append(kept.powers, t.powers[j])
		}
	}
	kept.gram = func(i, j int) ball.Ball { return t.gram(places[i], places[j]) }
	return kept
}

// eigenfunction applies the operator to the eigenvector y of LᵀJL: φ = Σ_j ±√|w_j| (Ly)_j e_j / Λ.
func (t radialTerms) eigenfunction(p ball.Prec, f factor, value ball.Ball, y []ball.Ball) *powerSum {
	m := &powerSum{p: p, powers: t.powers, damping: t.damping}
	var atOne ball.Ball
	for j, row := range f.rows {
		c := p.Div(p.Mul(p.MulInt(f.roots[j], t.weights[j].Sign()), p.Dot(row, y)), value).Mid()
		m.coefficients, atOne = append(m.coefficients, c), p.Add(atOne, c)
	}
	for j, c := range m.coefficients {
		if atOne.Sign() < 0 {
			m.coefficients[j] = c.Neg()
		}
	}
	return m
}

func newMatrix(rows, columns int) [][]ball.Ball {
	a := make([][]ball.Ball, rows)
	for i := range a {
		a[i] = make([]ball.Ball, columns)
	}
	return a
}
