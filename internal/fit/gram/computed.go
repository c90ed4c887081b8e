package gram

import (
	"context"
	"sync"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/vector"
	"github.com/mercer-kernels/mercer/internal/numeric/lazy"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// slabBytes bounds the packed columns that a block or product holds at once.
const slabBytes = 4 << 20

// computed is a source that evaluates a formula on rows.
type computed struct {
	*points
	single lazy.Value[*engine[float32]]
	double lazy.Value[*engine[float64]]
	linear *linearForm // nil for any other kernel
	planes sync.Pool   // of those that are zero
	steps  func() int  // in the formula's program
}

func linearFormOf(p *points) *linearForm {
	if slope, offset, ok := vector.Linear(expr.Of(p.kernel)); ok && len(p.views) == 1 && p.views[0].sum == expr.T {
		return &linearForm{slope, offset, simd.For[float64](p.level)}
	}
	return nil
}

func newComputed(p *points) *computed {
	c := &computed{points: p, linear: linearFormOf(p)}
	c.planes.New = func() any {
		return &Plane{matrix: c, view: p.views[0], hyperplane: hyperplane{w: make([]float64, p.views[0].columns)}, singles: simd.For[float32](p.level)}
	}
	c.steps = sync.OnceValue(func() int { return vector.Compile(simd.For[float32](p.level), expr.Of(p.kernel)).Steps() })
	return c
}

// engineOf returns the engine that l holds, and builds it on first use.
func engineOf[T Float](ctx context.Context, p *points, l *lazy.Value[*engine[T]]) (*engine[T], error) {
	return l.Get(func() (*engine[T], error) { return newEngine[T](ctx, p) })
}

// eachSlab packs the columns a slab at a time, and runs task on each piece of the rows against each slab.
func eachSlab[T Float](ctx context.Context, p *points, l *lazy.Value[*engine[T]], rows, columns indices,
	slab func(e *engine[T], from, to int) (task func(w *worker[T], packed *panels[T], first int) error),
) error {
	e, err := engineOf(ctx, p, l)
	if err != nil {
		return err
	}
	packed := e.panels.Get().(*panels[T])
	defer e.panels.Put(packed)
	size := e.chunk * max(1, min(slabBytes/max(1, e.chunk*e.depth*simd.Size[T]()), 1<<15/e.chunk))
	for from := 0; from < columns.len() && err == nil; from += size {
		to := min(from+size, columns.len())
		if err = e.pack(ctx, packed, columns.slice(from, to)); err == nil {
			task := slab(e, from, to)
			err = e.eachTask(ctx, rows.len(), func(w *worker[T], first, last int) error {
				w.load(rows.slice(first, last))
				return task(w, packed, first)
			})
		}
	}
	return err
}

func computeBlock[T Float](ctx context.Context, p *points, l *lazy.Value[*engine[T]], dst []T, stride int, rows, columns indices) error {
	return eachSlab(ctx, p, l, rows, columns, func(_ *engine[T], from, _ int) func(*worker[T], *panels[T], int) error {
		return func(w *worker[T], packed *panels[T], first int) error {
			return w.store(packed, dst[first*stride+from:], stride)
		}
	})
}

func computeProduct[T Float](ctx context.Context, p *points, l *lazy.Value[*engine[T]], dst []float64, rows, columns indices, v [][]float64) error {
	return eachSlab(ctx, p, l, rows, columns, func(e *engine[T], from, to int) func(*worker[T], *panels[T], int) error {
		terms := make([]Term, len(v))
		for output := range v {
			terms[output] = Term{Output: output, Weights: v[output][from:to]}
		}
		plan := newPlan(terms, len(v), to-from, e.chunk)
		return func(w *worker[T], packed *panels[T], first int) error {
			w.sums = simd.Resize(w.sums, len(w.queries)*len(v))
			err := w.sum(packed, plan, w.sums)
			for i, sum := range w.sums {
				dst[first*len(v)+i] += sum
			}
			return err
		}
	})
}

func (c *computed) block32(ctx context.Context, dst []float32, stride int, rows, columns indices) error {
	return computeBlock(ctx, c.points, &c.single, dst, stride, rows, columns)
}

func (c *computed) block64(ctx context.Context, dst []float64, stride int, rows, columns indices) error {
	return computeBlock(ctx, c.points, &c.double, dst, stride, rows, columns)
}

func (c *computed) multiply(ctx context.Context, precision Precision, dst []float64, rows, columns indices, v [][]float64) error {
	switch {
	case c.linear != nil:
		return c.multiplyLinear(ctx, dst, rows, columns, v)
	case precision == Single:
		return computeProduct(ctx, c.points, &c.single, dst, rows, columns, v)
	}
	return computeProduct(ctx, c.points, &c.double, dst, rows, columns, v)
}

func (c *computed) diagonal(i int) float64 {
	if c.linear != nil {
		return c.linear.slope*c.views[0].stats[i].length + c.linear.offset
	}
	return c.at(func(view int) expr.Point { return c.views[view].onDiagonal(i) })
}

func (c *computed) entryCost(precision Precision) float64 {
	width := 2 - float64(precision)
	cost := (0.05 + 0.05*float64(c.steps())) * width
	for _, v := range c.views {
		if v.storage == floatStorage {
			cost += v.cost * width
		} else {
			cost += v.cost
		}
	}
	return cost
}
