package spectrum

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
	"github.com/mercer-kernels/mercer/kernel"
)

// A Ball is the spectrum of a kernel on a ball (Theorem 5). Each eigenfunction is a spherical harmonic
// times a function of the length. It is safe for concurrent use, and its fields must not be changed.
type Ball struct {
	Dim     int
	Degrees []BallDegree // from 0

	k    expr.Node
	opts Options
}

// A BallDegree holds the leading eigenvalues whose harmonics have one degree, largest in size first.
// There are fewer than were asked for only if the rest are zero or cannot be told from it.
type BallDegree struct {
	Multiplicity    *big.Int // of each eigenvalue
	Eigenvalues     []Value  // for Lebesgue measure
	MeanEigenvalues []Value  // for the uniform probability measure
	// Certified reports whether each eigenvalue is, and with none, whether all are proved to be zero.
	Certified bool
}

// A radialSolver solves eq 23, on the unit ball and for κ_n/N_n.
type radialSolver interface {
	Modes(degree, count int, functions bool) ([]zonal.Mode, error)
	Vanishes(degree int) bool
}

// OnBall finds the eigenvalues of a kernel on a ball in R^dim, from degree 0 to degree.
//
// They are certified for a function of t whose series converges beyond the ball, also times a Gaussian in r,
// and for sums of homogeneous kernels such as the arc-cosine family. For any other kernel they are
// estimated in float64, and have only the digits on which two discretisations agree.
func OnBall(ctx context.Context, k *kernel.Kernel, dim, degree int, opts Options) (*Ball, error) {
	if err := cmp.Or(opts.check(k, degree), checkDim(dim), ctx.Err()); err != nil {
		return nil, err
	}
	b := &Ball{Dim: dim, k: expr.Unselect(expr.Of(k)), opts: opts}
	p := working(opts.digits())
	area := p.Mul(zonal.Area(p, dim), p.PowInt(p.Rat(opts.radius()), dim))
	counts := zonal.Multiplicities(dim, degree)
	err := b.solve(ctx, degree, func(solver radialSolver, estimated bool) error {
		b.Degrees = nil
		for n, count := range counts {
			modes, err := solver.Modes(n, opts.modes(), false)
			if err != nil {
				return atDegree(n, err)
			}
			d := BallDegree{Multiplicity: count, Certified: len(modes) > 0 || solver.Vanishes(n)}
			for _, m := range modes {
				v := Value{m.Value, opts.digits(), estimated}
				d.Certified = d.Certified && v.Certified()
				if v.Sign() != 0 {
					d.Eigenvalues, d.MeanEigenvalues = append(d.Eigenvalues, v.times(area)), append(d.MeanEigenvalues, v.times(ball.Int(dim)))
				}
			}
			b.Degrees = append(b.Degrees, d)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return b, nil
}

func atDegree(n int, err error) error {
	if errors.Is(err, zonal.ErrExhausted) {
		return &effortError{n}
	}
	return err
}

// solve calls use with the certified solver, and again with the estimating one if the kernel does not suit that.
func (b *Ball) solve(ctx context.Context, degree int, use func(solver radialSolver, estimated bool) error) error {
	certified, err := zonal.OnBall(ctx, b.k, b.opts.radius(), b.Dim, degree, b.opts.zonal())
	if err == nil {
		err = use(certified, false)
	}
	if !errors.Is(err, zonal.ErrNotSeparable) {
		return err
	}
	sampled, err := zonal.SampleBall(ctx, b.k, b.opts.radius(), b.Dim, degree)
	if err != nil {
		return err
	}
	return use(sampled, true)
}

// Kappa returns κ_n of eq 21 for each degree: the kernel between points of the positive
// lengths u and v is Σ κ_n P_n(cos θ). For a function of t, it depends only on u·v.
func (b *Ball) Kappa(ctx context.Context, u, v float64) ([]Value, error) {
	if !(min(u, v) > 0 && max(u, v) <= math.MaxFloat64) {
		return nil, fmt.Errorf("the lengths are %v and %v, but must be positive and finite", u, v)
	}
	kappa, _, err := coefficients(ctx, zonal.Between(b.k, number.Decimal(u), number.Decimal(v)), b.Dim, len(b.Degrees)-1, b.opts)
	return kappa, err
}

// Eigenfunctions are those of one degree on the ball (eq 22). Each has mean square 1 over the ball.
// They are safe for concurrent use.
type Eigenfunctions struct {
	modes       []zonal.Mode
	dim, degree int
	radius      float64
}

// Eigenfunctions returns the eigenfunctions that belong to the eigenvalues of one degree.
func (b *Ball) Eigenfunctions(ctx context.Context, degree int) (*Eigenfunctions, error) {
	if err := checkRange("the degree", degree, 0, len(b.Degrees)-1); err != nil {
		return nil, err
	}
	e := &Eigenfunctions{dim: b.Dim, degree: degree, radius: cmp.Or(b.opts.Radius, 1)}
	err := b.solve(ctx, len(b.Degrees)-1, func(solver radialSolver, _ bool) (err error) {
		e.modes, err = solver.Modes(degree, len(b.Degrees[degree].Eigenvalues), true)
		return atDegree(degree, err)
	})
	if err != nil {
		return nil, err
	}
	return e, nil
}

// Radial returns the factor φ_l of eq 22 for each eigenvalue l, at a length from 0 to the radius.
func (e *Eigenfunctions) Radial(length float64) []float64 {
	phi := make([]float64, len(e.modes))
	for l := range phi {
		phi[l] = e.modes[l].At(length/e.radius) / math.Sqrt(float64(e.dim))
	}
	return phi
}

// Evaluate returns, for each row of x, the eigenfunctions there: that of eigenvalue l and
// harmonic j is at l·N_n + j. The rows must lie in the ball.
func (e *Eigenfunctions) Evaluate(ctx context.Context, x *data.Rows) ([][]float64, error) {
	h, err := NewHarmonics(e.dim, e.degree)
	if err != nil {
		return nil, err
	}
	if x.Columns() != e.dim {
		return nil, fmt.Errorf("the rows have %d columns, but the ball has %d dimensions", x.Columns(), e.dim)
	}
	from, to := h.Range(e.degree)
	values, y, evaluate := make([][]float64, x.Len()), make([]float64, h.Len()), h.NewEvaluator()
	for i := range values {
		length := evaluate(y, x.Row(i))
		if length > e.radius*(1+1e-12) {
			return nil, fmt.Errorf("row %d has the length %.6g, outside the ball of radius %v", i+1, length, e.radius)
		}
		for _, phi := range e.Radial(length) {
			values[i] = append(values[i], floats.ScaleTo(make([]float64, to-from), phi, y[from:to])...)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	return values, nil
}
