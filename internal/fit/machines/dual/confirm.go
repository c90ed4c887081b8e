package dual

import (
	"context"
	"math"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
)

// errorOfSum bounds the error of Σ weights[j]·K[row][columns[j]], relative to the row's scale.
func (r *run) errorOfSum(precision gram.Precision, columns rowSet, weights []float64) float64 {
	if len(weights) == 0 {
		return 0
	}
	if r.matrix.IsLinear() {
		precision = gram.Double
	}
	size := 0.0
	for j, row := range columns.local {
		size += math.Abs(weights[j]) * r.scale[row]
	}
	return r.rounding.Relative[precision] * size
}

func (r *run) errorBound(row int) float64 { return r.scale[row] * (r.sharedError + r.rowError[row]) }

// recompute sums the outputs of some rows from nothing.
func (r *run) recompute(ctx context.Context, precision gram.Precision, rows rowSet) error {
	if len(rows.local) == 0 {
		return nil
	}
	r.moved.clear()
	r.moves = r.moves[:0]
	for row, c := range r.coefficient {
		if c != 0 {
			r.addRow(&r.moved, row)
			r.moves = append(r.moves, c)
		}
	}
	rowError := r.errorOfSum(precision, r.moved, r.moves) - r.sharedError
	for _, row := range rows.local {
		r.output[row], r.rowError[row] = 0, rowError
	}
	return r.addProduct(ctx, precision, rows, r.moved, r.moves)
}

// confirm sets confirmedGap to a bound on the gap that covers rounding. All variables are active.
// It recomputes in float64 just the rows whose error bound could hide a violation.
func (r *run) confirm(ctx context.Context) error {
	if err := r.refresh(ctx); err != nil {
		return err
	}
	fresh := make([]bool, len(r.Rows))
	for {
		r.confirmedGap = r.scan(true).gap()
		if r.confirmedGap <= r.Tolerance {
			return nil
		}
		e := r.scan(false)
		if e.gap() > r.Tolerance {
			return nil
		}
		var suspects rowSet
		for v := range r.beta {
			row, level := r.row(v), e[r.group(v)].middle()
			g, slack := r.gradient(v)-level, r.Tolerance/2-r.errorBound(row)
			if !fresh[row] && (g < -slack && r.canRise(v) || g > slack && r.canFall(v)) {
				fresh[row] = true
				r.addRow(&suspects, row)
			}
		}
		if len(suspects.local) == 0 {
			return nil
		}
		if err := r.recompute(ctx, gram.Double, suspects); err != nil {
			return err
		}
	}
}
