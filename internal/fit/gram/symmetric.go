package gram

import (
	"context"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

const (
	// mirrorCost is about the nanoseconds that copying an entry across the diagonal takes.
	mirrorCost = 0.6
	mirrorTile = 16
)

// Symmetric is [Block] with the same list for the rows and the columns.
// Where entries are dear, it computes only about half of them.
func Symmetric[T Float](ctx context.Context, m *Matrix, dst []T, stride int, rows []int) error {
	return symmetric(ctx, m, dst, stride, rows, block[T])
}

// SymmetricRounded is [Symmetric] computed in float64, with each entry then rounded to the nearest float32.
func SymmetricRounded(ctx context.Context, m *Matrix, dst []float32, stride int, rows []int) error {
	return symmetric(ctx, m, dst, stride, rows, roundedBlock)
}

func roundedBlock(ctx context.Context, m *Matrix, dst []float32, stride int, rows, columns indices) error {
	c, ok := m.source.(*computed)
	if s, isCached := m.source.(*cached); isCached {
		c = s.computed
	} else if !ok {
		return block(ctx, m, dst, stride, rows, columns)
	}
	return computeRounded(ctx, c.points, &c.double, dst, stride, rows, columns, 0)
}

func computeRounded(ctx context.Context, p *points, l *lazy[engine[float64]], dst []float32, stride int, rows, columns indices, offset float64) error {
	return eachSlab(ctx, p, l, rows, columns, func(_ *engine[float64], from, _ int) func(*worker[float64], *panels[float64], int) error {
		return func(w *worker[float64], packed *panels[float64], first int) error {
			return w.run(packed, &rounder{copier[float32]{dst[first*stride+from:], stride, packed.columns.len()}, offset}, true)
		}
	})
}

func symmetric[T Float](ctx context.Context, m *Matrix, dst []T, stride int, rows []int,
	block func(ctx context.Context, m *Matrix, dst []T, stride int, rows, columns indices) error,
) error {
	all := listed(rows, m.n)
	n, band := all.len(), 128
	// Sparse rows are looked up once for each band, which would cost more than it saves.
	if c, ok := m.source.(*computed); !ok || c.hasSparse() || m.EntryCost(Single) < mirrorCost {
		return block(ctx, m, dst, stride, all, all)
	}
	if n > 8*band {
		band *= 2
	}
	return parallel.Ranges(ctx, n, band, func(from, to int) error {
		if err := block(ctx, m, dst[from*stride+from:], stride, all.slice(from, n), all.slice(from, to)); err != nil {
			return err
		}
		for first := to; first < n; first += mirrorTile {
			source := dst[first*stride:]
			for j := from; j < to; j++ {
				out := dst[j*stride+first:][:min(mirrorTile, n-first)]
				for i := range out {
					out[i] = source[i*stride+j]
				}
			}
		}
		return nil
	})
}
