package solve

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// multiply sets each dst[c] to (K + λW⁻¹)x[c] less its weighted mean, and returns those means.
func (e *Exact) multiply(ctx context.Context, precision gram.Precision, lambda float64, dst, x [][]float64) ([]float64, error) {
	products := tileCache[float64](nil).products
	if precision == gram.Single {
		products = e.cache.products
	}
	if e.matrix.IsLinear() {
		products = linearProducts
	}
	if err := products(ctx, e.matrix, dst, x); err != nil {
		return nil, err
	}
	means := make([]float64, len(x))
	for c, v := range x {
		for i, w := range e.weights {
			dst[c][i] += lambda * v[i] / w
		}
		means[c] = e.centre(dst[c])
	}
	return means, nil
}

// linearProducts sets each dst[c] to K·x[c] through a weight vector.
func linearProducts(ctx context.Context, k *gram.Matrix, dst, x [][]float64) (err error) {
	for c := 0; c < len(x) && err == nil; c++ {
		clear(dst[c])
		err = k.Multiply(ctx, gram.Double, dst[c], nil, nil, x[c])
	}
	return err
}

// productShards are the pieces in which a product is summed, on any number of threads.
const productShards = 8

// tileSide is the rows and the columns of a tile.
const tileSide = 192

// A tileCache keeps the first tiles of the lower triangle, row after row, from one product to the next.
// Its size changes the time of a product and never the result.
type tileCache[T linalg.Float] []linalg.Matrix[T]

// newTileCache takes most of the memory that is spare, or what all tiles need.
func newTileCache(ctx context.Context, rows int) (tileCache[float32], error) {
	const bytesEach = 4 * tileSide * (tileSide + 32)
	bands := int64((rows + tileSide - 1) / tileSide)
	tiles := min(bands*(bands+1)/2, resource.Spare(ctx)*3/4/bytesEach)
	return make(tileCache[float32], tiles), resource.Take(ctx, "keeping kernel values", tiles*bytesEach)
}

// products sets each dst[c] to K·x[c]. It computes each tile below the diagonal once, and uses it for both triangles.
func (cache tileCache[T]) products(ctx context.Context, k *gram.Matrix, dst, x [][]float64) error {
	const side = tileSide
	n, all, blocks := k.Len(), kernelmatrix.Span(0, k.Len()), kernelmatrix.Blocks[T](ctx, k)
	sums := make([][][]float64, min(productShards, (n+side-1)/side))
	err := parallel.For(ctx, len(sums), func(shard int) error {
		sums[shard] = linalg.Vectors(len(x), n)
		var scratch linalg.Matrix[T]
		// The tiles are dealt along diagonals, so that the shards get equal shares.
		for top := 0; top < n; top += side {
			for left := (top/side + shard) % len(sums) * side; left <= top; left += len(sums) * side {
				bottom, right := min(n, top+side), min(n, left+side)
				tile := &scratch
				if at := top/side*(top/side+1)/2 + left/side; at < len(cache) {
					tile = &cache[at]
				}
				if tile == &scratch || tile.Data == nil {
					tile.Resize(bottom-top, right-left)
					if err := blocks(*tile, all[top:bottom], all[left:right]); err != nil {
						return err
					}
				}
				tile.AddProducts(linalg.Parts(sums[shard], top, bottom), linalg.Parts(x, left, right))
				if left < top {
					tile.AddTransposedProducts(linalg.Parts(sums[shard], left, right), 1, linalg.Parts(x, top, bottom))
				}
			}
		}
		return nil
	})
	for c := 0; c < len(dst) && err == nil; c++ {
		clear(dst[c])
		for _, sum := range sums {
			floats.Add(dst[c], sum[c])
		}
	}
	return err
}
