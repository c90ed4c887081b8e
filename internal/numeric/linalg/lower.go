package linalg

import (
	"context"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A Lower holds the lower triangle of a symmetric or triangular matrix, in about half the memory
// of the square. Its rows lie in strips, each of which reaches to the end of its diagonal block.
// What a strip holds above the diagonal has no meaning.
type Lower[T Float] struct {
	n, height int
	strips    []Matrix[T]
}

// stripHeight is also the depth of the products in a factorisation. Deep ones pass less often over a
// matrix that is larger than the cache, and shallow ones leave less to the serial diagonal blocks.
func stripHeight(n int) int {
	if n > 6000 {
		return maxDepth
	}
	return taskRows
}

// stripStride keeps the rows of a strip out of each other's cache sets.
func stripStride(columns int) int { return simd.RoundUp(columns, simd.Block) + 16 }

// LowerBytes returns the memory that a [Lower] of n rows takes, with the scratch of its methods.
func LowerBytes[T Float](n int) int64 {
	height := int64(stripHeight(n))
	return int64(n) * (int64(n) + 4*min(height, int64(n)) + 2*simd.Block) / 2 * int64(simd.Size[T]())
}

// NewLower returns a matrix of zeros.
func NewLower[T Float](n int) *Lower[T] {
	l, total := &Lower[T]{n: n, height: stripHeight(n)}, 0
	for top := 0; top < n; top += l.height {
		bottom := min(n, top+l.height)
		l.strips = append(l.strips, Matrix[T]{Rows: bottom - top, Columns: bottom, Stride: stripStride(bottom)})
		total += (bottom - top) * stripStride(bottom)
	}
	rest := simd.Make[T](total)
	for i := range l.strips {
		s := &l.strips[i]
		s.Data, rest = rest[:s.Rows*s.Stride], rest[s.Rows*s.Stride:]
	}
	return l
}

// Len returns the number of rows.
func (l *Lower[T]) Len() int { return l.n }

// Row returns a view of row i, up to and with the diagonal.
func (l *Lower[T]) Row(i int) []T { return l.strips[i/l.height].Row(i % l.height)[:i+1] }

// EachStrip calls task, on all threads, for each strip and the number of its first row.
func (l *Lower[T]) EachStrip(ctx context.Context, task func(strip Matrix[T], top int) error) error {
	return parallel.For(ctx, len(l.strips), func(i int) error {
		i = len(l.strips) - 1 - i // The longest go first.
		return task(l.strips[i], i*l.height)
	})
}

// eachBand calls task on bands that cover the rows from first to last, each up to its diagonal block.
func (l *Lower[T]) eachBand(ctx context.Context, first, last int, task func(band Matrix[T], top int)) error {
	size := l.height / 2
	count := (last - first + size - 1) / size
	return parallel.For(ctx, count, func(i int) error {
		top := first + (count-1-i)*size
		task(l.strips[top/l.height].Band(top%l.height, top%l.height+min(size, last-top)), top)
		return nil
	})
}

// AddGram adds bᵀb to the symmetric matrix.
func (l *Lower[T]) AddGram(ctx context.Context, b Matrix[T]) error {
	s := borrow[T]()
	defer s.release()
	for k := 0; k < b.Rows; k += maxDepth {
		s.resize(min(maxDepth, b.Rows-k), l.n)
		err := parallel.Ranges(ctx, l.n, packedTask, func(from, to int) error {
			s.pack(from, b.Slice(k, k+s.depth, from, to))
			return nil
		})
		if err == nil {
			err = l.addPackedGram(ctx, &s.panels, l.n)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// addPackedGram adds pᵀp to the first n rows.
func (l *Lower[T]) addPackedGram(ctx context.Context, p *panels[T], n int) error {
	return l.eachBand(ctx, 0, n, func(band Matrix[T], top int) {
		s := borrow[T]()
		defer s.release()
		s.rows.Resize(band.Rows, p.depth)
		p.unpackTransposed(s.rows, 1, top)
		p.addTo(band, s.rows, 0, top)
	})
}

// MulVec adds the symmetric matrix times x[c] to each dst[c], in float64.
func (l *Lower[T]) MulVec(ctx context.Context, dst, x [][]float64) error {
	// A few rows serve for both products while they are in the cache.
	const mostShards, height = 16, 2 * simd.TileRows
	shards := min(mostShards, 1+l.n/l.height)
	return AddShards(ctx, Parts(dst[:len(x)], 0, l.n), shards, func(shard int, sum [][]float64) error {
		for top := shard * height; top < l.n; top += shards * height {
			bottom := min(l.n, top+height)
			left := l.strips[top/l.height].Slice(top%l.height, top%l.height+bottom-top, 0, top&-simd.SumBlock)
			left.AddProducts(Parts(sum, top, bottom), x)
			left.AddTransposedProducts(sum, 1, Parts(x, top, bottom))
			for c := range x {
				for i := top; i < bottom; i++ {
					row := l.Row(i)
					for j := left.Columns; j < i; j++ {
						sum[c][i] += float64(row[j]) * x[c][j]
						sum[c][j] += float64(row[j]) * x[c][i]
					}
					sum[c][i] += float64(row[i]) * x[c][i]
				}
			}
		}
		return nil
	})
}

// Add adds to l alpha times as many rows of another matrix.
func Add(l *Lower[float64], alpha float64, other *Lower[float64]) {
	for i := range l.n {
		Axpy(l.Row(i), alpha, other.Row(i))
	}
}

// Set copies as many rows of another matrix as l has.
func (l *Lower[T]) Set(other *Lower[T]) {
	for i := range l.n {
		copy(l.Row(i), other.Row(i))
	}
}

// Packed returns a copy of the rows, one after another.
func (l *Lower[T]) Packed() []T {
	packed := make([]T, 0, l.n*(l.n+1)/2)
	for i := range l.n {
		packed = append(packed, l.Row(i)...)
	}
	return packed
}

// Unpack returns the matrix of n rows that [Lower.Packed] describes.
func Unpack[T Float](n int, packed []T) *Lower[T] {
	l := NewLower[T](n)
	for i := range n {
		packed = packed[copy(l.Row(i), packed):]
	}
	return l
}

// AddDiagonal adds alpha·d[i] to entry i of the diagonal.
func (l *Lower[T]) AddDiagonal(alpha float64, d []float64) {
	for i, v := range d {
		l.Row(i)[i] += T(alpha * v)
	}
}

// Diagonal returns a copy of the diagonal.
func (l *Lower[T]) Diagonal() []float64 {
	d := make([]float64, l.n)
	for i := range d {
		d[i] = float64(l.Row(i)[i])
	}
	return d
}

// Clear sets every entry to zero. That also spares fresh pages the second fault that a first read would cause.
func (l *Lower[T]) Clear(ctx context.Context) error {
	return l.EachStrip(ctx, func(strip Matrix[T], _ int) error {
		strip.Clear()
		return nil
	})
}
