package marginal

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// A Covariance is Amplitude·(K + Ratio·W⁻¹), where K is the matrix of a kernel on the rows of a [Sample].
type Covariance struct {
	Kernel    *kernel.Kernel
	Ratio     float64
	Amplitude float64 // 0 stands for the best
	Rough     bool    // the likelihood is only to be compared with those of far-off covariances
}

// A Likelihood gives the log likelihood of some targets under a covariance of their rows, and a function that adds
// its derivatives to a gradient. That function is called at most once, and before the next value is asked for.
type Likelihood func(context.Context, Covariance) (value float64, slope func(context.Context, *Gradient) error, err error)

// A Factory returns the likelihood of a sample, and debits its memory.
type Factory func(context.Context, Sample) (Likelihood, error)

// NewLower debits and returns the triangle of a matrix on some rows.
func NewLower(ctx context.Context, rows int) (*linalg.Lower[float64], error) {
	if err := resource.Take(ctx, fmt.Sprintf("a Gaussian process on %d rows", rows), linalg.LowerBytes[float64](rows)); err != nil {
		return nil, err
	}
	return linalg.NewLower[float64](rows), nil
}

// Exact is the likelihood of a regression, whose targets share one amplitude (Rasmussen and Williams, equation 5.9).
// The mean is at its best, so its own change adds nothing to the derivatives.
func Exact(ctx context.Context, rows Sample) (Likelihood, error) {
	factor, err := NewLower(ctx, rows.Rows.Len())
	targets := float64(len(rows.Targets))
	n := targets * float64(rows.Rows.Len())
	return func(ctx context.Context, c Covariance) (float64, func(context.Context, *Gradient) error, error) {
		matrix, err := gram.New(ctx, c.Kernel, rows.Rows)
		if err != nil {
			return 0, nil, err
		}
		fit, err := solve.Condition(ctx, factor, kernelmatrix.Blocks[float64](ctx, matrix), rows.Weights, c.Ratio, rows.Targets, rows.Trend)
		if err != nil {
			return 0, nil, err
		}
		amplitude, value := Profile(c.Amplitude, fit.Form, targets*fit.LogDeterminant, n)
		return value, func(ctx context.Context, g *Gradient) error {
			if err := invert(ctx, factor, c, rows); err != nil {
				return err
			}
			// Each target adds ααᵀ/amplitude − (K + ratio·W⁻¹)⁻¹, which is halved on the diagonal.
			err := factor.EachStrip(ctx, func(strip linalg.Matrix[float64], top int) error {
				for i, row := range strip.Vectors() {
					floats.Scale(-targets, row[:top+i+1])
					for _, alpha := range fit.Alpha {
						linalg.Axpy(row[:top+i+1], alpha[top+i]/amplitude, alpha)
					}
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
	}, err
}

// invert replaces the factor of a covariance by its inverse. A gradient only steers, so float32 serves where its
// rounding, about 2⁻²⁵ of the inverse's largest entries in each of n² terms, moves a derivative by under 0.03.
func invert(ctx context.Context, factor *linalg.Lower[float64], c Covariance, rows Sample) error {
	const worthwhile, mostContrast = 600, 3e6
	n := factor.Len()
	if n < worthwhile {
		return factor.Invert(ctx)
	}
	largest, noise := floats.Max(kernelmatrix.Diagonal(c.Kernel, rows.Rows)), c.Ratio/floats.Max(rows.Weights)
	if float64(n)*largest < mostContrast*noise && noise > 0x1p-40 && c.Ratio/floats.Min(rows.Weights) < 0x1p40 {
		return linalg.InvertRoughly(ctx, factor)
	}
	return factor.Invert(ctx)
}
