package gram

import (
	"context"
	"math"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// panels are rows packed to be the columns of a block. They are padded to a multiple of
// [simd.Block] with copies of the last, so the padding has a value wherever the block does.
type panels[T Float] struct {
	columns indices
	padded  int

	floats   []T
	words    []uint32
	inverted []invertedIndex[T] // one for each chunk

	square, along, norm, inverseNorm []T
}

// row returns the row that column j stands for.
func (p *panels[T]) row(j int) int { return p.columns.at(min(j, p.columns.len()-1)) }

// pack fills p, reusing its memory.
func (e *engine[T]) pack(ctx context.Context, p *panels[T], columns indices) error {
	p.columns, p.padded = columns, simd.RoundUp(columns.len(), simd.Block)
	for _, terms := range []*[]T{&p.square, &p.along, &p.norm, &p.inverseNorm} {
		*terms = simd.Resize(*terms, p.padded)
	}
	switch e.storage {
	case floatStorage:
		p.floats = simd.Resize(p.floats, p.padded*e.depth)
	case narrowStorage:
		p.words = simd.Resize(p.words, p.padded*e.depth)
	case sparseStorage:
		for len(p.inverted)*e.chunk < p.padded {
			p.inverted = append(p.inverted, invertedIndex[T]{})
		}
	}
	size := e.chunk
	if e.storage != sparseStorage {
		size *= max(1, encodeValues/max(1, size*e.depth))
	}
	return parallel.Ranges(ctx, p.padded, size, func(from, to int) error {
		for j := from; j < to; j++ {
			s := e.stats[p.row(j)]
			norm, inverse := normOf(s)
			p.square[j], p.along[j], p.norm[j], p.inverseNorm[j] = T(s.square), T(s.along), T(norm), T(inverse)
		}
		switch e.storage {
		case floatStorage:
			var buffers [4][]T
			interleave(p.floats, e.routines.Product.Width, from, to, func(j int) []T { return e.floatRow(&buffers[j%4], p.row(j)) })
		case narrowStorage:
			interleave(p.words, e.narrow.Width, from, to, func(j int) []uint32 { return e.wordRow(p.row(j)) })
			if flip := uint32(e.narrow.Offset) * 0x01010101; flip != 0 {
				for i := from * e.depth; i < to*e.depth; i++ {
					p.words[i] ^= flip
				}
			}
		case sparseStorage:
			p.inverted[from/e.chunk].build(e.rows, to-from, func(j int) int { return p.row(from + j) })
		}
		return nil
	})
}

func (p *points) wordRow(i int) []uint32 { return p.words[i*p.depth:][:p.depth] }

// normOf returns ‖x‖ and its reciprocal. That is 0 for a zero row, which so has a cosine of 0 with all.
func normOf(s stat) (norm, inverse float64) {
	if s.length == 0 {
		return 0, 0
	}
	norm = math.Sqrt(s.length)
	return norm, 1 / norm
}

// interleave writes columns from to to of panels of the given width, four at a time.
func interleave[W simd.Word](dst []W, width, from, to int, column func(j int) []W) {
	for j := from; j < to; j += 4 {
		a := column(j)
		b, c, d := column(j + 1)[:len(a)], column(j + 2)[:len(a)], column(j + 3)[:len(a)]
		start := j/width*width*len(a) + j%width
		for k := range a {
			out := (*[4]W)(dst[start+k*width:])
			out[0], out[1], out[2], out[3] = a[k], b[k], c[k], d[k]
		}
	}
}

// multiplyPanels sets tile to the products of some rows with the columns from to from+width.
// The tile has room for a whole number of [simd.TileRows].
func multiplyPanels[W simd.Word](product *simd.Product[W], tile []W, rows [][]W, a *[simd.TileRows][]W, packed []W, from, width int) {
	depth, run := len(rows[0]), product.Tile
	if len(rows) == 1 {
		run = product.Row
	}
	for k := 0; k == 0 || k < depth; k += product.MaxDepth {
		b, end := packed[from*depth+k*product.Width:], min(depth, k+product.MaxDepth)
		for i := 0; i < len(rows); i += simd.TileRows {
			for r := range a {
				a[r] = rows[min(i+r, len(rows)-1)][k:end]
			}
			run(tile[i*width:], width, a, b, depth*product.Width, width/product.Width, k > 0)
		}
	}
}
