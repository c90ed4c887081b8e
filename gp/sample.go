package gp

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/model"
)

// Sample draws functions from the posterior of a model that [Fit] returned, and gives each one's values,
// without noise, at the unscaled rows x.
func Sample(ctx context.Context, m *model.Model, x *data.Rows, count int, seed uint64) ([][]float64, error) {
	if m == nil || x == nil {
		return nil, errors.New("samples need a model and rows")
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	n := x.Len()
	if count < 0 || count > 1<<30 {
		return nil, fmt.Errorf("%d samples cannot be drawn", count)
	}
	if err := resource.Take(ctx, fmt.Sprintf("drawing %d samples at %d rows", count, n), 8*int64(n)*int64(n+2*count)); err != nil {
		return nil, err
	}
	covariance, err := m.Covariance(ctx, x, model.Options{})
	if err != nil {
		return nil, err
	}
	mean, err := m.Predict(ctx, x, model.Options{})
	if err != nil {
		return nil, err
	}
	// A posterior covariance is mostly singular, which pivoting takes without any jitter.
	variances, all := make([]float64, n), kernelmatrix.Span(0, n)
	for i := range variances {
		variances[i] = max(0, covariance[i*n+i])
	}
	root, err := kernelmatrix.Pivoted(ctx, variances, func(dst linalg.Matrix[float64], rows, columns []int) error {
		if rows == nil {
			rows = all
		}
		for k, i := range rows {
			for c, j := range columns {
				dst.Row(k)[c] = covariance[i*n+j]
			}
		}
		return nil
	}, n, seed)
	if err != nil {
		return nil, err
	}
	rng, normals := rand.New(rand.NewPCG(seed, 5)), linalg.NewMatrix[float64](count, root.Factor.Columns)
	for i := range normals.Data {
		normals.Data[i] = rng.NormFloat64()
	}
	samples := linalg.Matrix[float64]{Rows: count, Columns: n, Stride: n, Data: slices.Repeat(mean.Values, count)}
	return samples.Vectors(), linalg.MulTransposed(ctx, samples, 1, normals, root.Factor)
}
