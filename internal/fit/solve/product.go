package solve

import (
	"context"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
)

// multiply sets each dst[c] to (K + λW⁻¹)x[c] less its weighted mean, and returns those means.
func (e *Exact) multiply(ctx context.Context, precision gram.Precision, lambda float64, dst, x [][]float64) ([]float64, error) {
	var err error
	switch {
	case e.matrix.IsLinear():
		err = linearProducts(ctx, e.matrix, dst, x)
	case precision == gram.Double:
		err = kernelmatrix.Multiply[float64](ctx, dst, x, e.matrix)
	case e.single == nil:
		err = kernelmatrix.Multiply[float32](ctx, dst, x, e.matrix)
	default:
		err = e.single.Mul(ctx, dst, x)
	}
	if err != nil {
		return nil, err
	}
	means := make([]float64, len(x))
	for c, v := range x {
		for i, w := range e.weights {
			dst[c][i] += lambda * v[i] / w
		}
		means[c] = e.centre(dst[c])
	}
	return means, nil
}

// linearProducts sets each dst[c] to K·x[c] through a weight vector.
func linearProducts(ctx context.Context, k *gram.Matrix, dst, x [][]float64) (err error) {
	for c := 0; c < len(x) && err == nil; c++ {
		clear(dst[c])
		err = k.Multiply(ctx, gram.Double, dst[c], nil, nil, x[c])
	}
	return err
}
