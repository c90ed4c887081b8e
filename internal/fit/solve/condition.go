package solve

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/resource"
)

// Conditioned is the generalised least squares fit of a target whose covariance is C = K + λW⁻¹.
type Conditioned struct {
	Beta           []float64 // the constant, and then the coefficient of each column of the trend
	Alpha          []float64 // C⁻¹r, for the target's residual r from the trend
	Form           float64   // rᵀC⁻¹r
	LogDeterminant float64   // of C
}

// Condition sets l to the Cholesky factor of K + λW⁻¹, and fits y with a constant and any columns of a trend
// (Rasmussen and Williams, algorithm 2.1).
func Condition(ctx context.Context, l *linalg.Lower[float64], block linalg.BlockFunc[float64], weights []float64, lambda float64, y []float64, trend [][]float64) (*Conditioned, error) {
	if err := factor(resource.Quiet(ctx), l, block, weights, lambda); err != nil {
		return nil, err
	}
	v := linalg.Clone(slices.Concat([][]float64{y, slices.Repeat([]float64{1}, len(y))}, trend))
	if err := l.Forward(ctx, v); err != nil {
		return nil, err
	}
	c := &Conditioned{Beta: linalg.LeastSquares(v[0], v[1:]), Alpha: v[0], LogDeterminant: l.LogDeterminant()}
	c.Form = floats.Dot(c.Alpha, c.Alpha)
	return c, l.Backward(ctx, v[:1])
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
