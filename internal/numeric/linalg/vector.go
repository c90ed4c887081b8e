package linalg

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

const (
	// vectorChunk is how many entries of a vector stay in the first cache while a matrix streams by.
	vectorChunk = 2048
	// taskEntries is about how many entries of a matrix one task reads.
	taskEntries = 1 << 17
)

// Vectors returns count vectors of n zeros.
func Vectors(count, n int) [][]float64 { return NewMatrix[float64](count, n).Vectors() }

// Clone returns a copy of some vectors.
func Clone(v [][]float64) [][]float64 {
	out := make([][]float64, len(v))
	for c := range v {
		out[c] = append(out[c], v[c]...)
	}
	return out
}

// Parts returns a view of the entries from to to of each vector.
func Parts(v [][]float64, from, to int) [][]float64 {
	out := make([][]float64, len(v))
	for c := range v {
		out[c] = v[c][from:to]
	}
	return out
}

// Dot returns x·y, over the length of x.
func Dot[T Float](x, y []T) T { return routines[T]().Dot(x, y) }

// Largest returns the largest size of an entry and its first place, or else the floor and −1. It passes over NaN.
func Largest[T Float](x []T, floor T) (size T, at int) {
	r := routines[T]()
	size, at = floor, -1
	for j := r.FirstOutside(x, -size, size); j < len(x); j += 1 + r.FirstOutside(x[j+1:], -size, size) {
		if v := max(x[j], -x[j]); v > size {
			size, at = v, j
		}
	}
	return size, at
}

// Axpy adds a·x to y, over the length of y.
func Axpy[T Float](y []float64, a float64, x []T) { routines[T]().Axpy(y, a, x) }

// AddShards adds to each dst[c] what some parallel tasks add to sums of their own, in the same order on any number of threads.
func AddShards(ctx context.Context, dst [][]float64, shards int, add func(shard int, sums [][]float64) error) error {
	if len(dst) == 0 {
		return nil
	}
	work := borrow[float64]()
	defer work.release()
	all := &work.rows
	all.Resize(shards*len(dst), len(dst[0]))
	err := parallel.For(ctx, shards, func(shard int) error {
		own := all.Band(shard*len(dst), (shard+1)*len(dst))
		own.Clear()
		return add(shard, own.Vectors())
	})
	for i := 0; i < all.Rows && err == nil; i++ {
		Axpy(dst[i%len(dst)], 1, all.Row(i))
	}
	return err
}

// AddProducts adds m·x[c] to each dst[c], in float64 and on the caller's thread.
func (m Matrix[T]) AddProducts(dst, x [][]float64) {
	r, bulk := routines[T](), m.Columns&-simd.SumBlock
	for i := 0; i < m.Rows; {
		sum, count := r.SumTile, simd.TileRows
		if m.Rows-i < count {
			sum, count = r.SumRow, 1
		}
		for from := 0; from < bulk; from += vectorChunk {
			for c := range x {
				sum(dst[c][i:i+count], 1, m.Data[i*m.Stride+from:], m.Stride, x[c][from:min(bulk, from+vectorChunk)])
			}
		}
		i += count
	}
	for i := 0; bulk < m.Columns && i < m.Rows; i++ {
		for c := range x {
			for j, v := range m.Row(i)[bulk:] {
				dst[c][i] += float64(v) * x[c][bulk+j]
			}
		}
	}
}

// AddTransposedProducts adds alpha·mᵀ·x[c] to each dst[c], in float64 and on the caller's thread.
func (m Matrix[T]) AddTransposedProducts(dst [][]float64, alpha float64, x [][]float64) {
	r, bulk := routines[T](), m.Columns&-simd.SumBlock
	weights := make([]float64, simd.TileRows)
	for top := 0; top < m.Rows; top += simd.TileRows {
		for c := range x {
			height, done := min(simd.TileRows, m.Rows-top), 0
			floats.ScaleTo(weights[:height], alpha, x[c][top:top+height])
			if height == simd.TileRows {
				r.AxpyTile(dst[c][:bulk], weights, m.Data[top*m.Stride:], m.Stride)
				done = bulk
			}
			for i := 0; i < height && done < m.Columns; i++ {
				r.Axpy(dst[c][done:m.Columns], weights[i], m.Row(top + i)[done:])
			}
		}
	}
}

// MulVec is [Matrix.AddProducts] on all threads.
func (m Matrix[T]) MulVec(ctx context.Context, dst, x [][]float64) error {
	size := simd.RoundUp(1+taskEntries/(1+m.Columns), simd.TileRows)
	return parallel.Ranges(ctx, m.Rows, size, func(from, to int) error {
		m.Band(from, to).AddProducts(Parts(dst, from, to), x)
		return nil
	})
}

// MulVecTransposed is [Matrix.AddTransposedProducts] on all threads.
func (m Matrix[T]) MulVecTransposed(ctx context.Context, dst [][]float64, alpha float64, x [][]float64) error {
	// Long runs of a row read fastest, and each entry of dst is summed in the same order however they are cut.
	size := max(1+taskEntries/(1+m.Rows), min(m.Columns/parallel.Threads(ctx)+1, 8*vectorChunk/len(x)))
	return parallel.Ranges(ctx, m.Columns, simd.RoundUp(size, simd.Block), func(from, to int) error {
		m.Slice(0, m.Rows, from, to).AddTransposedProducts(Parts(dst, from, to), alpha, x)
		return nil
	})
}

// AddDots adds m·x to dst, in the matrix's precision and on the caller's thread.
func (m Matrix[T]) AddDots(dst, x []T) {
	r, bulk, i := routines[T](), m.Columns&-simd.ScanBlock, 0
	for ; i+simd.TileRows <= m.Rows; i += simd.TileRows {
		r.DotTile(dst[i:i+simd.TileRows], 1, m.Data[i*m.Stride:], m.Stride, x[:bulk])
	}
	for k := 0; bulk < m.Columns && k < i; k++ {
		dst[k] += r.Dot(m.Row(k)[bulk:], x[bulk:])
	}
	for ; i < m.Rows; i++ {
		dst[i] += r.Dot(m.Row(i), x)
	}
}

// AddRows adds mᵀ·x to dst, in the matrix's precision and on the caller's thread.
func (m Matrix[T]) AddRows(dst, x []T) {
	r, bulk, i := routines[T](), m.Columns&-simd.ScanBlock, 0
	for ; i+simd.TileRows <= m.Rows; i += simd.TileRows {
		r.CombineTile(dst[:bulk], x[i:i+simd.TileRows], m.Data[i*m.Stride:], m.Stride)
	}
	for ; i < m.Rows; i++ {
		r.CombineTile(dst[:bulk], []T{simd.TileRows - 1: x[i]}, m.Data[i*m.Stride:], 0)
	}
	for k := 0; bulk < m.Columns && k < m.Rows; k++ {
		for j, v := range m.Row(k)[bulk:] {
			dst[bulk+j] += x[k] * v
		}
	}
}
