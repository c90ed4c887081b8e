package dual

import (
	"context"
	"math"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// chooseNeighbours is for more free variables than a working set holds. What converges slowly then is the balance between
// rows that the kernel hardly tells apart. So it takes those nearest to the worst violator, and only a few other violators.
func (r *run) chooseNeighbours(ctx context.Context, e extremes, size int) error {
	levels, _ := r.levels()
	centre, worst := 0, 0.0
	r.moves = simd.Resize(r.moves, len(r.active))
	for i, v := range r.active {
		level := levels[r.group(int(v))]
		if r.moves[i] = max(r.rise[i]+level, r.fall[i]-level); r.moves[i] > worst {
			centre, worst = r.row(int(v)), r.moves[i]
		}
	}
	var variables []int32
	r.moved.clear()
	for i, v := range r.active {
		if r.moves[i] > -worst/10 {
			variables = append(variables, v)
			r.addRow(&r.moved, r.row(int(v)))
		}
	}
	closeness := r.moves[:len(variables)]
	fill := fillCloseness[float64]
	if r.precision == gram.Single {
		fill = fillCloseness[float32]
	}
	if err := fill(ctx, r, closeness, centre, r.moved); err != nil {
		return err
	}
	r.working = r.working[:0]
	r.addBest(variables, closeness, math.Inf(-1), size*19/20)
	r.addViolators(e, size, false)
	return nil
}

// fillCloseness ranks rows by their distance from a centre in the kernel's feature space.
func fillCloseness[T gram.Float](ctx context.Context, r *run, closeness []float64, centre int, rows rowSet) error {
	values := make([]T, len(closeness))
	err := gram.Block(ctx, r.matrix, values, len(values), r.Rows[centre:centre+1], rows.matrix)
	for i, row := range rows.local {
		closeness[i] = float64(values[i]) - r.scale[row]*r.scale[row]/2
	}
	return err
}

// free counts the active variables that are free.
func (r *run) free() (count int) {
	for _, v := range r.active {
		if r.isFree(int(v)) {
			count++
		}
	}
	return count
}
