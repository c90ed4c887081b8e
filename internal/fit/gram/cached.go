package gram

import (
	"context"
	"math"

	"github.com/mercer-kernels/mercer/internal/numeric/lazy"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// shortRun is the number of float32 products that are summed one after another. A few such sums together move to float64.
const shortRun = 128

// cached is a source that answers in float32 from a stored block, and in float64 from the rows.
type cached struct {
	*computed
	block *stored[float32] // whose places are right for the rows that it has
}

// Cached computes the block of some rows once, in 4 bytes an entry, and returns a matrix on those rows that reads
// its entries in [Single] from there. It returns m itself if that is already stored.
//
// The block costs about what one in float32 does, but keeps more digits: only short runs of products are summed
// in float32, and an entry is stored as its difference from a typical one. So [Matrix.Multiply] errs by no more than
// relative·Scale[i]·Scale[j] for an entry, in the terms of [Rounding], except between a row and its very nearest.
// The bound is measured as that is.
func (m *Matrix) Cached(ctx context.Context, rows []int, scale []float64) (_ *Matrix, relative float64, err error) {
	c, ok := m.source.(*computed)
	if !ok {
		return m, math.Inf(1), nil
	}
	n, count := len(rows), min(len(rows), sampledRows)
	sample, exact := make([]int, count), make([]float64, count*count)
	for i := range sample {
		sample[i] = rows[i*n/count]
	}
	if err := Block(ctx, m, exact, count, sample, sample); err != nil {
		return nil, 0, err
	}
	values := simd.Make[float32](n * n)
	block := &stored[float32]{row: rowsOf(n, values), n: n, routines: simd.For[float32](c.level), places: make([]int, m.n)}
	for at, v := range exact {
		if at/count != at%count {
			block.offset += float32(v / float64(count*(count-1)))
		}
	}
	mixed := *c.points
	mixed.shortRuns = true
	var engine lazy.Value[*engine[float64]]
	err = symmetric(ctx, m, values, n, rows, func(ctx context.Context, _ *Matrix, dst []float32, stride int, rows, columns indices) error {
		return computeRounded(ctx, &mixed, &engine, dst, stride, rows, columns, float64(block.offset))
	})
	if err != nil {
		return nil, 0, err
	}
	for place, row := range rows {
		block.places[row] = place
	}
	for at, v := range exact {
		i, j := sample[at/count], sample[at%count]
		if size := scale[i] * scale[j]; i != j && size > 0 {
			relative = max(relative, 4*math.Abs(float64(block.row(block.places[i])[block.places[j]])+float64(block.offset)-v)/size)
		}
	}
	return &Matrix{&cached{c, block}, m.n}, relative, nil
}

func (s *cached) block32(ctx context.Context, dst []float32, stride int, rows, columns indices) error {
	return s.block.block32(ctx, dst, stride, rows, columns)
}

func (s *cached) multiply(ctx context.Context, precision Precision, dst []float64, rows, columns indices, v [][]float64) error {
	if precision == Double {
		return s.computed.multiply(ctx, precision, dst, rows, columns, v)
	}
	return s.block.multiply(ctx, precision, dst, rows, columns, v)
}

func (s *cached) entryCost(precision Precision) float64 {
	if precision == Double {
		return s.computed.entryCost(precision)
	}
	return s.block.entryCost(precision)
}

// shortSums is [filler.sums] for rows in float32 and sums in float64, which T is.
func (f *filler[T]) shortSums(t tile[T], dst []T) {
	w, routines := f.worker, simd.For[float32](f.level)
	p, tiles := t.views[f.index].singles, &routines.Product
	sums := any(dst).([]float64)[:t.rows*t.width]
	w.run32 = simd.Resize(w.run32, w.entries)
	clear(sums)
	a := &w.singleTile
	for start := 0; start < f.depth; start += tiles.MaxDepth {
		for i := 0; i < t.rows; i += simd.TileRows {
			for k := start; k < min(f.depth, start+tiles.MaxDepth); k += shortRun {
				for r := range a {
					a[r] = f.singles[t.first+min(i+r, t.rows-1)][k:min(f.depth, k+shortRun)]
				}
				tiles.Tile(w.run32, t.width, a, p[t.column*f.depth+k*tiles.Width:], f.depth*tiles.Width, t.width/tiles.Width, k > start)
			}
			routines.Axpy(sums[i*t.width:min(i+simd.TileRows, t.rows)*t.width], 1, w.run32)
		}
	}
}
