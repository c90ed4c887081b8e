package solve

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// Conditioned is the generalised least squares fit of some targets whose covariance is C = K + λW⁻¹.
type Conditioned struct {
	Beta           [][]float64 // for each target, the coefficient of each column of the trend
	Alpha          [][]float64 // C⁻¹r, for each target's residual r from the trend
	Axes           [][]float64 // see [linalg.Axes]
	Form           float64     // rᵀC⁻¹r, summed over the targets
	LogDeterminant float64     // of C
}

// Condition sets l to the Cholesky factor of K + λW⁻¹, and fits each target with the columns of a trend,
// which may be none (Rasmussen and Williams, algorithm 2.1 and section 2.7).
func Condition(ctx context.Context, l *linalg.Lower[float64], block linalg.BlockFunc[float64], weights []float64, lambda float64, targets, trend [][]float64) (*Conditioned, error) {
	if err := factor(resource.Quiet(ctx), l, block, weights, lambda); err != nil {
		return nil, err
	}
	if len(targets) == 0 {
		return &Conditioned{LogDeterminant: l.LogDeterminant()}, nil
	}
	v := linalg.Clone(slices.Concat(trend, targets))
	if err := l.Forward(ctx, v); err != nil {
		return nil, err
	}
	white := v[:len(trend)]
	products := func(u []float64) (dots []float64) {
		for _, column := range white {
			dots = append(dots, linalg.Dot(u, column))
		}
		return dots
	}
	var inner [][]float64
	for _, column := range white {
		inner = append(inner, products(column))
	}
	c := &Conditioned{Alpha: v[len(trend):], Axes: linalg.Axes(inner), LogDeterminant: l.LogDeterminant()}
	for _, r := range c.Alpha {
		beta := linalg.Project(c.Axes, products(r))
		for j, b := range beta {
			linalg.Axpy(r, -b, white[j])
		}
		c.Beta, c.Form = append(c.Beta, beta), c.Form+floats.Dot(r, r)
	}
	return c, l.Backward(ctx, c.Alpha)
}

// factor sets l to the Cholesky factor of K + λW⁻¹.
func factor[T linalg.Float](ctx context.Context, l *linalg.Lower[T], block linalg.BlockFunc[T], weights []float64, lambda float64) error {
	if err := kernelmatrix.Fill(ctx, l, block); err != nil {
		return err
	}
	for i, w := range weights {
		l.Row(i)[i] += T(lambda / w)
	}
	return l.ReportedCholesky(ctx, func(done float64) { resource.Report(ctx, done) })
}
