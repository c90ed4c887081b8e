package gram

import (
	"context"
	"slices"

	"github.com/mercer-kernels/mercer/internal/numeric/lazy"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// Columns are some columns of a [Matrix], for a solver that asks for their rows a few at a time.
// The zero value is ready for [Columns.Set].
type Columns[T Float] struct {
	matrix *Matrix
	list   []int
	engine *engine[T]  // nil unless the columns are packed
	parts  []panels[T] // of a few megabytes each, so that the threads can share even a single row
}

// PackedBytes returns about what so many columns take once they are packed in the precision T.
func PackedBytes[T Float](m *Matrix, columns int) int64 {
	if c, ok := m.source.(*computed); ok {
		return panelBytes[T](c.points, columns)
	}
	return 0
}

// Set chooses one or more columns, and keeps their list. It packs them once and for all if that takes no more than the given
// bytes, which changes no entry. It reuses its memory, so every call must be for matrices of one kernel.
func (c *Columns[T]) Set(ctx context.Context, m *Matrix, columns []int, bytes int64) error {
	c.matrix, c.list, c.engine = m, columns, nil
	source, ok := m.source.(*computed)
	needed := PackedBytes[T](m, len(columns))
	if !ok || needed > bytes {
		return nil
	}
	l, ok := any(&source.single).(*lazy.Value[*engine[T]])
	if !ok {
		l = any(&source.double).(*lazy.Value[*engine[T]])
	}
	e, err := engineOf(ctx, source.points, l)
	const partBytes = 8 << 20
	count := int(1 + needed/partBytes)
	size := simd.RoundUp((len(columns)+count-1)/count, simd.Block)
	count = (len(columns) + size - 1) / size
	c.parts = slices.Grow(c.parts[:0], count)[:count]
	for i := 0; i < count && err == nil; i++ {
		err = e.pack(ctx, &c.parts[i], listed(columns, m.n).slice(i*size, min(len(columns), (i+1)*size)))
	}
	if err == nil {
		c.engine = e
	}
	return err
}

// Block is [Block] for these columns. It is safe for concurrent use.
func (c *Columns[T]) Block(ctx context.Context, dst []T, stride int, rows []int) error {
	if c.engine == nil {
		return Block(ctx, c.matrix, dst, stride, rows, c.list)
	}
	return c.eachPart(ctx, rows, func(w *worker[T], part *panels[T], first int) error {
		return w.store(part, dst[first*stride+part.columns.from:], stride)
	})
}

// BlockRounded is [Columns.Block] with each entry then rounded to the nearest float32.
func BlockRounded(ctx context.Context, c *Columns[float64], dst []float32, stride int, rows []int) error {
	if c.engine == nil {
		return roundedBlock(ctx, c.matrix, dst, stride, listed(rows, 0), listed(c.list, 0))
	}
	return c.eachPart(ctx, rows, func(w *worker[float64], part *panels[float64], first int) error {
		return storeRounded(w, part, dst[first*stride+part.columns.from:], stride, 0)
	})
}

// eachPart runs a task on each piece of the rows against each part of the packed columns.
func (c *Columns[T]) eachPart(ctx context.Context, rows []int, task func(w *worker[T], part *panels[T], first int) error) error {
	return parallel.For(ctx, len(c.parts), func(i int) error {
		return c.engine.eachTask(ctx, len(rows), func(w *worker[T], from, to int) error {
			w.load(listed(rows[from:to], 0))
			return task(w, &c.parts[i], from)
		})
	})
}
