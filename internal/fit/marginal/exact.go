package marginal

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/kernel"
)

// A Covariance is Amplitude·(K + Ratio·W⁻¹), where K is the matrix of a kernel on some rows.
type Covariance struct {
	Kernel    *kernel.Kernel
	Rows      *data.Rows
	Ratio     float64
	Amplitude float64 // 0 stands for the best
}

// A Likelihood gives the log likelihood of some targets under a covariance of their rows, and a function that adds
// its derivatives to a gradient. That function is called at most once, and before the next value is asked for.
type Likelihood func(context.Context, Covariance) (value float64, slope func(context.Context, *Gradient) error, err error)

// exact returns the likelihood of a regression (Rasmussen and Williams, algorithm 2.1 and equation 5.9).
// The mean is at its best, so its own change adds nothing to the derivatives.
func exact(rows solve.Batch) Likelihood {
	factor, n := linalg.NewLower[float64](rows.Rows.Len()), float64(rows.Rows.Len())
	return func(ctx context.Context, c Covariance) (float64, func(context.Context, *Gradient) error, error) {
		matrix, err := gram.New(ctx, c.Kernel, c.Rows)
		if err != nil {
			return 0, nil, err
		}
		fit, err := solve.Condition(ctx, factor, kernelmatrix.Blocks[float64](ctx, matrix), rows.Weights, c.Ratio, rows.Targets[0], nil)
		if err != nil {
			return 0, nil, err
		}
		amplitude, value := Profile(c.Amplitude, fit.Form, fit.LogDeterminant, n)
		return value, func(ctx context.Context, g *Gradient) error {
			if err := factor.Invert(ctx); err != nil {
				return err
			}
			// The sensitivity is ααᵀ/amplitude − (K + ratio·W⁻¹)⁻¹, halved on the diagonal.
			err := factor.EachStrip(ctx, func(strip linalg.Matrix[float64], top int) error {
				for i, row := range strip.Vectors() {
					floats.Scale(-1, row[:top+i+1])
					linalg.Axpy(row[:top+i+1], fit.Alpha[top+i]/amplitude, fit.Alpha)
					row[top+i] /= 2
					clear(row[top+i+1:])
				}
				return nil
			})
			if err != nil {
				return err
			}
			for i, w := range rows.Weights {
				g.Ratio += factor.Row(i)[i] / w
			}
			g.LogAmplitude = (fit.Form/amplitude - n) / 2
			return g.AddMatrix(ctx, factor)
		}, nil
	}
}
