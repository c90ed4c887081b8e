package zonal

import (
	"math"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/series"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// A Conversion turns powers of t into Gegenbauer polynomials:
// the mean of t^m P_n, for m = n+2j, is m!/(2^m j! (d/2)_{n+j}).
type Conversion struct {
	p                        ball.Prec
	byPower, byExcess, bySum []ball.Ball // m!/2^m, 1/j! and 1/(d/2)_{n+j}
}

// NewConversion prepares for the powers below terms.
func NewConversion(p ball.Prec, dim, terms int) *Conversion {
	first := func() []ball.Ball { return append(make([]ball.Ball, 0, terms+1), ball.Int(1)) }
	c := &Conversion{p, first(), first(), first()}
	for m := range terms {
		c.byPower = append(c.byPower, p.MulInt(c.byPower[m], m+1).Scale(-1))
		c.byExcess = append(c.byExcess, p.DivInt(c.byExcess[m], m+1))
		c.bySum = append(c.bySum, p.DivInt(c.bySum[m], dim+2*m).Scale(1))
	}
	return c
}

// Mean returns the mean of t^(n+2j) P_n over the sphere.
func (c *Conversion) Mean(n, j int) ball.Ball {
	return c.p.Mul(c.p.Mul(c.byPower[n+2*j], c.byExcess[j]), c.bySum[n+j])
}

// means returns μ_0 to μ_degree of the polynomial Σ a[m] t^m.
func (c *Conversion) means(a []ball.Ball, degree int) []ball.Ball {
	scaled := make([]ball.Ball, len(a))
	for m := range a {
		scaled[m] = c.p.Mul(a[m], c.byPower[m])
	}
	mu := make([]ball.Ball, degree+1)
	var row []ball.Ball
	for n := range mu {
		row = row[:0]
		for j := 0; n+2*j < len(a); j++ {
			row = append(row, c.p.Mul(scaled[n+2*j], c.byExcess[j]))
		}
		mu[n] = c.p.Dot(row, c.bySum[min(n, len(a)):])
	}
	return mu
}

// A Tail bounds the Taylor coefficients a_m of a kernel about t = 0.
type Tail struct {
	radii  []ball.Mag
	disc   series.Disc
	degree int // of a polynomial, and otherwise unbounded
}

// NewTail examines a tree in T on discs of many radii.
func NewTail(k expr.Node) *Tail {
	t := &Tail{degree: shapeOf(k).degree}
	add := func(r float64) { t.radii = append(t.radii, ball.MagOf(r)) }
	for _, r := range []float64{0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1} {
		add(r)
	}
	for excess := 1.0 / 128; excess < 1e5; excess *= 1.2 + min(excess/8, 0.8) {
		add(1 + excess)
	}
	t.disc = series.Compile(k, expr.T, 256).Bound(ball.Ball{}, 16, t.radii)
	return t
}

// From bounds Σ |a_m| over m ≥ from, for from ≥ 1. If it is finite, the series converges to the kernel on [−1, 1].
func (t *Tail) From(from int) ball.Mag {
	if from > t.degree {
		return ball.Mag{}
	}
	bound := infinite
	for j, r := range t.radii {
		if !r.Less(unit) {
			bound = bound.Min(t.disc.Spread[j].Mul(unit.Div(r).Pow(from)))
		}
	}
	return bound
}

// rootMeanSquare bounds the L² norm, over the sphere, of the kernel less its first terms. It holds even
// where the series diverges at t = ±1, and is small in high dimension, where t stays near 0.
//
// For any radius r of convergence, the remainder is at most (sup|k| + Σ|a_m| r^m)(|t|/r)^terms on [−1, 1].
func (t *Tail) rootMeanSquare(dim, terms int, supremum ball.Mag) ball.Mag {
	moment := unit // the mean of t^(2·terms)
	for i := range terms {
		moment = moment.Mul(ball.MagOf(float64(2*i + 1))).Div(ball.MagOf(float64(2*i + dim)))
	}
	bound := infinite
	for j, r := range t.radii {
		size := t.disc.Spread[j]
		if r.Less(unit) {
			size = size.Add(supremum).Add(t.disc.Centre.AbsUpper())
		}
		bound = bound.Min(size.Mul(unit.Div(r).Pow(terms)))
	}
	return bound.Mul(moment.Sqrt())
}

// truncation bounds the error in each b_n of stopping the series after some terms.
// A power contributes at most its coefficient to b_n, and by Cauchy-Schwarz a remainder at most √N_n times its norm.
func (e *expander) truncation(terms int) []ball.Mag {
	sum, norm := e.tail.From(terms), e.tail.rootMeanSquare(e.dim, terms, e.supremum)
	bounds := make([]ball.Mag, len(e.counts))
	for n, count := range e.counts {
		bounds[n] = sum.Min(norm.Mul(count.AbsUpper().Sqrt()))
	}
	return bounds
}

// termsFor returns how many terms bring every truncation below its goal, or 0 if quadrature is likely to be faster.
func (e *expander) termsFor(goals []float64) int {
	least := len(goals) + 24
	most := 3*len(goals) + 4*e.bits + 256 + int(e.counts[len(goals)-1].AbsUpper().Log2())
	if e.tail.degree < 2*most {
		return e.tail.degree + 1
	}
	for terms := least; terms < most; terms += 1 + terms/16 {
		enough := true
		for n, bound := range e.truncation(terms) {
			enough = enough && (bound.Log2() < goals[n]-1 || math.IsInf(goals[n], 1))
		}
		if enough {
			return terms
		}
	}
	return 0
}

// bySeries converts the first terms of the Taylor series, raising the precision until rounding is within the goals.
func (e *expander) bySeries(goals []float64, terms int) ([]ball.Ball, error) {
	b, err := e.untilRounded(goals, func(p ball.Prec) ([]ball.Ball, error) {
		if err := e.spend(p, len(goals)*terms/2); err != nil {
			return nil, err
		}
		taylor := SeriesAt(e.ctx, e.k, expr.T, p, half(0), terms)
		return NewConversion(p, e.dim, terms).means(taylor.Coefficients, len(goals)-1), e.spend(p, taylor.Work/2)
	})
	if err != nil {
		return nil, err
	}
	for n, bound := range e.truncation(terms) {
		b[n] = b[n].Widen(bound)
	}
	return b, nil
}
