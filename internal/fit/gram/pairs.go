package gram

import (
	"context"
	"math"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// Pairs sets dst[n] to K[rows[n]][columns[n]], in float64.
// Where an entry has no finite value, it returns an [*UndefinedError].
func (m *Matrix) Pairs(ctx context.Context, dst []float64, rows, columns []int32) error {
	return m.source.pairs(ctx, dst[:len(rows)], rows, columns[:len(rows)])
}

func (s *stored[T]) pairs(_ context.Context, dst []float64, rows, columns []int32) error {
	for n, row := range rows {
		dst[n] = float64(s.values[int(row)*s.n+int(columns[n])])
	}
	return nil
}

func (c *computed) pairs(ctx context.Context, dst []float64, rows, columns []int32) error {
	e, err := c.double.get(func() (*engine[float64], error) { return newEngine[float64](ctx, c.points) })
	if err != nil {
		return err
	}
	return parallel.Ranges(ctx, len(dst), min(e.entries, 16*simd.Block), func(from, to int) (err error) {
		w := e.workers.Get().(*worker[float64])
		defer e.workers.Put(w)
		w.own, w.suspects = true, w.suspects[:0]
		for _, f := range w.fillers {
			f.fillPairs(rows[from:to], columns[from:to])
		}
		values := dst[from:to]
		copy(values, e.program.Run(w.slots, simd.RoundUp(to-from, simd.Block)))
		for _, n := range w.suspects {
			values[n] = math.NaN()
		}
		for n := 0; n < len(values) && err == nil; n++ {
			if !isFinite(values[n]) {
				values[n], err = w.entry(int(rows[from+n]), int(columns[from+n]))
			}
		}
		return err
	})
}

// fillPairs computes the variables that the program reads directly from the rows.
func (f *filler[T]) fillPairs(rows, columns []int32) {
	w := f.worker
	for _, input := range f.inputs {
		dst, op := w.slots[input.Slot], input.Leaf.Op()
		for n, i := range rows {
			j := int(columns[n])
			norms := 1.0
			if op == expr.S || op == expr.Div {
				norms = math.Sqrt(f.stats[i].length) * math.Sqrt(f.stats[j].length)
			}
			switch x, y := f.rowsOf(int(i), j); op {
			case expr.S:
				dst[n] = T(norms)
			case expr.T, expr.Div:
				v := expr.Sum(expr.T, x, y) / norms
				if dst[n] = T(v); (op == expr.Div || f.mendSphere) && !(math.Abs(math.Abs(v)-1) > w.closeness) {
					w.suspects = append(w.suspects, n)
				}
			case expr.Precomputed:
				dst[n] = T(expr.Measure(input.Leaf, x, y).Sum)
			default:
				dst[n] = T(expr.Sum(op, x, y))
			}
		}
	}
}
