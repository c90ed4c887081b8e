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
	levels, centre, worst := e.levels(), 0, 0.0
	r.moves = simd.Resize(r.moves, len(r.active))
	for group, span := range r.spans() {
		for i := span[0]; i < span[1]; i++ {
			if r.moves[i] = max(r.rise[i]+levels[group], r.fall[i]-levels[group]); r.moves[i] > worst {
				centre, worst = r.row(int(r.active[i])), r.moves[i]
			}
		}
	}
	variables, count := make([]int32, len(r.active)), 0
	for i, v := range r.active {
		if variables[count] = v; r.moves[i] > -worst/10 {
			count++
		}
	}
	variables = variables[:count]
	r.moved.clear()
	for _, v := range variables {
		r.addRow(&r.moved, r.row(int(v)))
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
