package dual

import (
	"context"
	"math"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// addProduct adds K[rows][columns]·weights to the rows' outputs. It reads what it can from the last block but one, or from the cache.
func (r *run) addProduct(ctx context.Context, precision gram.Precision, rows, columns rowSet, weights []float64) error {
	if len(rows.local) == 0 || len(weights) == 0 {
		return nil
	}
	var err error
	if precision == gram.Single && !r.matrix.IsLinear() && r.used&StoredMatrix == 0 { // whose own sums are more accurate
		columns, weights, err = r.single.earlier.addProduct(ctx, r, rows, columns, weights)
	}
	r.sums = simd.Resize(r.sums, len(rows.local))
	clear(r.sums)
	switch {
	case err != nil || len(weights) == 0:
	case r.cache != nil && precision == gram.Single && r.willMoveAgain(columns):
		r.used |= RowCache
		err = r.cache.evaluate(ctx, &r.shelf, r.sums, columns.matrix, weights, rows.matrix)
	default:
		err = r.matrix.Multiply(ctx, precision, r.sums, rows.matrix, columns.matrix, weights)
	}
	if err != nil {
		return err
	}
	return r.addSums(rows)
}

func (r *run) addSums(rows rowSet) error {
	for i, row := range rows.local {
		r.output[row] += r.sums[i]
		if !(math.Abs(r.output[row]) < 1e150) {
			return r.failure(math.Inf(1))
		}
	}
	return nil
}

// willMoveAgain reports whether enough of some rows are free that keeping their kernel values pays. Those at a bound mostly stay there.
func (r *run) willMoveAgain(rows rowSet) bool {
	free := 0
	for _, row := range rows.local {
		for v := int(row); v < len(r.beta); v += len(r.Rows) {
			if r.isFree(v) {
				free++
			}
		}
	}
	return 3*free > len(rows.local)
}
