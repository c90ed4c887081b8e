package gram

import (
	"context"

	"github.com/mercer-kernels/mercer/internal/numeric/lazy"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// mirrorCost is about the nanoseconds that copying an entry across the diagonal takes.
const mirrorCost = 0.4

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

func computeRounded(ctx context.Context, p *points, l *lazy.Value[*engine[float64]], dst []float32, stride int, rows, columns indices, offset float64) error {
	return eachSlab(ctx, p, l, rows, columns, func(_ *engine[float64], from, _ int) func(*worker[float64], *panels[float64], int) error {
		return func(w *worker[float64], packed *panels[float64], first int) error {
			return storeRounded(w, packed, dst[first*stride+from:], stride, offset)
		}
	})
}

func symmetric[T Float](ctx context.Context, m *Matrix, dst []T, stride int, rows []int,
	block func(ctx context.Context, m *Matrix, dst []T, stride int, rows, columns indices) error,
) error {
	all := listed(rows, m.n)
	n, band := all.len(), 128
	c, ok := m.source.(*computed)
	if !ok || m.EntryCost(precisionOf[T]()) < mirrorCost {
		return block(ctx, m, dst, stride, all, all)
	}
	switch {
	case c.hasSparse():
		band = sparseChunk / 2 // as each row is looked up once for each band
	case n > 32*band:
		band *= 4
	case n > 8*band:
		band *= 2
	}
	routines := simd.For[T](c.level)
	return parallel.Ranges(ctx, n, band, func(from, to int) error {
		if err := block(ctx, m, dst[from*stride+from:], stride, all.slice(from, n), all.slice(from, to)); err != nil || to == n {
			return err
		}
		routines.Transpose(dst[from*stride+to:], stride, dst[to*stride+from:], stride, n-to, to-from)
		return nil
	})
}
