package functions

import (
	"context"
	"fmt"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// Pivoted returns the functions of the scaled rows that randomly pivoted Cholesky takes, up to a number.
func Pivoted(ctx context.Context, k *kernel.Kernel, candidates *data.Rows, size int, seed uint64) (*Basis, error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	size = min(size, candidates.Len())
	if err := resource.Take(ctx, fmt.Sprintf("choosing %d basis rows by pivoting", size), 8*int64(size+128)*int64(candidates.Len())); err != nil {
		return nil, err
	}
	m, err := gram.New(ctx, k, candidates)
	if err != nil {
		return nil, err
	}
	diagonal := kernelmatrix.Diagonal(k, candidates)
	rough, err := kernelmatrix.Pivoted(ctx, diagonal, kernelmatrix.Blocks[float32](ctx, m), size, seed)
	if err == nil && len(rough.Pivots) == size {
		return OnPoints(k, candidates.Select(rough.Pivots)), nil
	}
	fine, err := kernelmatrix.Pivoted(ctx, diagonal, kernelmatrix.Blocks[float64](ctx, m), size, seed)
	if err != nil {
		return nil, err
	}
	if len(fine.Pivots) == 0 {
		return nil, fmt.Errorf("kernel %s is not positive at any row with itself, so pivoting has nothing to choose: draw the basis uniformly", k)
	}
	return OnPoints(k, candidates.Select(fine.Pivots)), nil
}
