package check

import (
	"context"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/kernel"
)

// guardMatrix is [Guard] for a precomputed kernel, whose entries are known only to the digits that they were given with.
func guardMatrix(ctx context.Context, k *kernel.Kernel, x *data.Rows, rows []int, conditional bool) error {
	m, err := gram.New(ctx, k, x)
	if err != nil {
		return err
	}
	n := len(rows)
	values := make([]float64, n*n)
	if err := gram.Block(ctx, m, values, n, rows, rows); err != nil {
		return err
	}
	block, err := data.FromFlat(n, n, values)
	if err != nil {
		return err
	}
	report, err := Matrix(ctx, block, MatrixOptions{})
	if err != nil || report.Verdict != Invalid || conditional && report.ConditionallyValid {
		return err
	}
	report.Witness.Renumber(func(row int) int { return rows[row] })
	return &IndefiniteError{Kernel: k.String(), Witness: *report.Witness}
}
