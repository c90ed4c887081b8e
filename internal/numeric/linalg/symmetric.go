package linalg

import (
	"context"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A TileFunc returns the rows from top to bottom and the columns from left to right of a matrix.
// It may compute them in the buffer.
type TileFunc[T Float] = func(buffer *Matrix[T], top, bottom, left, right int) (Matrix[T], error)

// MulSymmetric adds x times a symmetric matrix to dst. It asks once for each tile below or on
// the diagonal, and uses it for both triangles while it is in the cache.
func MulSymmetric[T Float](ctx context.Context, dst, x Matrix[T], tile TileFunc[T]) error {
	const side, shards = taskRows, 16 // A row's sums come in as many pieces on any number of threads.
	n, width := x.Columns, simd.RoundUp(x.Rows, simd.Block/4)
	columns, pieces := NewMatrix[T](n, width), NewMatrix[T](shards*side, width)
	Transpose(columns, 1, x)
	for top := 0; top < n; top += side {
		bottom, tiles := min(n, top+side), top/side+1
		used := min(shards, tiles)
		err := parallel.For(ctx, used, func(shard int) error {
			s, piece := borrow[T](), pieces.Band(shard*side, shard*side+bottom-top)
			defer s.release()
			piece.Clear()
			for left := shard * tiles / used * side; left < (shard+1)*tiles/used*side; left += side {
				right := min(n, left+side)
				block, err := tile(&s.rows, top, bottom, left, right)
				if err == nil {
					err = Mul(ctx, piece, block, columns.Band(left, right))
				}
				if err == nil && left < top {
					err = Mul(ctx, dst.Slice(0, x.Rows, left, right), x.Slice(0, x.Rows, top, bottom), block)
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		for i := range used * side {
			for c := 0; top+i%side < bottom && c < x.Rows; c++ {
				dst.Data[c*dst.Stride+top+i%side] += pieces.Data[i*width+c]
			}
		}
	}
	return nil
}
