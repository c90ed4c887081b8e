package gram

import (
	"context"
	"math"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// panels are rows packed to be the columns of a block. They are padded to a multiple of
// [simd.Block] with copies of the last, so the padding has a value wherever the block does.
type panels[T Float] struct {
	columns indices
	padded  int

	views []viewPanels[T]
}

type viewPanels[T Float] struct {
	floats   []T
	singles  []float32 // for [points.shortRuns]
	words    []uint32
	inverted []invertedIndex[T] // one for each chunk

	size, along, norm, inverseNorm []T
}

// row returns the row that column j stands for.
func (p *panels[T]) row(j int) int { return p.columns.at(min(j, p.columns.len()-1)) }

// pack fills p, reusing its memory.
func (e *engine[T]) pack(ctx context.Context, p *panels[T], columns indices) error {
	p.columns, p.padded = columns, simd.RoundUp(columns.len(), simd.Block)
	if p.views == nil {
		p.views = make([]viewPanels[T], len(e.sources))
	}
	for i, s := range e.sources {
		p.views[i].resize(s, p.padded, e.chunk)
	}
	size := e.chunk
	if !e.hasSparse() {
		size *= max(1, encodeValues/max(1, size*e.depth))
	}
	return parallel.Ranges(ctx, p.padded, size, func(from, to int) error {
		for i, s := range e.sources {
			s.pack(p, &p.views[i], from, to, e.chunk)
		}
		return nil
	})
}

func (p *viewPanels[T]) resize(c *tileSource[T], columns, chunk int) {
	for _, terms := range []*[]T{&p.size, &p.along, &p.norm, &p.inverseNorm} {
		*terms = simd.Resize(*terms, columns)
	}
	switch c.storage {
	case floatStorage:
		if c.singleRow != nil {
			p.singles = simd.Resize(p.singles, columns*c.depth)
		} else {
			p.floats = simd.Resize(p.floats, columns*c.depth)
		}
	case narrowStorage, lookupStorage:
		if c.listing == listedOnes {
			columns = simd.RoundUp(columns, chunk)
		}
		p.words = simd.Resize(p.words, columns*c.panelDepth())
	case sparseStorage:
		for len(p.inverted)*chunk < columns {
			p.inverted = append(p.inverted, invertedIndex[T]{})
		}
	}
}

// pack fills some columns of the view's panels, which in sparse storage are one chunk.
func (s *tileSource[T]) pack(all *panels[T], p *viewPanels[T], from, to, chunk int) {
	norms := s.reads(expr.S) || s.reads(expr.Div)
	for j := from; j < to && (s.sum == expr.T || s.storage == sparseStorage); j++ {
		row := &s.stats[all.row(j)]
		p.size[j], p.along[j] = T(row.size), T(row.along)
		if norms {
			norm, inverse := normOf(*row)
			p.norm[j], p.inverseNorm[j] = T(norm), T(inverse)
		}
	}
	switch s.storage {
	case floatStorage:
		if s.singleRow != nil {
			packFloats(p.singles, s.level, s.singleRow, all.row, from, to)
		} else {
			packFloats(p.floats, s.level, s.floatRow, all.row, from, to)
		}
	case narrowStorage:
		if s.listing == listedOnes {
			s.packOnes(p.words, all.row, from, to, chunk)
			return
		}
		width := s.narrow.Width
		if s.listing == listedWords {
			width = simd.Block
		}
		interleave(simd.For[float32](s.level), simd.AsFloats(p.words), width, from, to, func(j int) []float32 { return simd.AsFloats(s.wordRow(all.row(j))) })
		if flip := uint32(s.narrow.Offset) * 0x01010101; flip != 0 {
			for i := from * s.depth; i < to*s.depth; i++ {
				p.words[i] ^= flip
			}
		}
	case lookupStorage:
		for j := from; j < to; j++ {
			p.words[j] = uint32(s.stats[all.row(j)].length)
		}
	case sparseStorage:
		p.inverted[from/chunk].build(s.rows, s.common, to-from, func(j int) int { return all.row(from + j) })
	}
}

func packFloats[T Float](dst []T, level simd.Level, values func(buffer *[]T, i int) []T, row func(j int) int, from, to int) {
	var buffers [simd.MostInterleaved][]T
	routines := simd.For[T](level)
	width := routines.Product.Width
	together := min(width, len(buffers))
	interleave(routines, dst, width, from, to, func(j int) []T { return values(&buffers[j&(together-1)], row(j)) })
}

// normOf returns ‖x‖ and its reciprocal. That is 0 for a zero row, which so has a cosine of 0 with all.
func normOf(s stat) (norm, inverse float64) {
	if s.length == 0 {
		return 0, 0
	}
	norm = math.Sqrt(s.length)
	return norm, 1 / norm
}

// interleave writes columns from to to of panels of the given width, several at a time.
func interleave[T Float](routines *simd.Routines[T], dst []T, width, from, to int, column func(j int) []T) {
	columns := make([][]T, min(width, simd.MostInterleaved))
	for j := from; j < to; j += len(columns) {
		for i := range columns {
			columns[i] = column(j + i)
		}
		if len(columns[0]) == 0 { // Rows without columns have no panel to start in.
			return
		}
		routines.Interleave(dst[j/width*width*len(columns[0])+j%width:], width, columns)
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
