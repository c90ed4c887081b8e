package gram

import (
	"slices"

	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A copier stores tiles in a block whose first row is the first query's.
type copier[T Float] struct {
	dst             []T
	stride, columns int
}

func (c *copier[T]) take(tile []T, first, rows, column, width int) {
	for i := range rows {
		copy(c.dst[(first+i)*c.stride+column:][:min(width, c.columns-column)], tile[i*width:])
	}
}

// A rounder is a [copier] of float64 tiles to a float32 block.
type rounder copier[float32]

func (r *rounder) take(tile []float64, first, rows, column, width int) {
	for i := range rows {
		dst := r.dst[(first+i)*r.stride+column:][:min(width, r.columns-column)]
		round(dst, tile[i*width:][:len(dst)])
	}
}

// storeDirectly runs the program into the block, if the tile has no padding and nothing to mend.
// Otherwise it reports false, and the tile's inputs are in place.
func (w *worker[T]) storeDirectly(c *copier[T], t tile[T], careful bool) bool {
	if t.column+t.width > c.columns || w.program.Singular() || len(w.suspects) > 0 {
		return false
	}
	dst := c.dst[t.first*c.stride+t.column:]
	w.program.RunInto(dst, c.stride, w.slots, t.rows, t.width)
	for i := 0; careful && i < t.rows; i++ {
		if w.routines.FirstOutside(dst[i*c.stride:][:t.width], -w.largest, w.largest) < t.width {
			w.fillInputs(t)
			return false
		}
	}
	return true
}

// store writes the block of the worker's queries against p to dst.
func (w *worker[T]) store(p *panels[T], dst []T, stride int, careful bool) error {
	w.copier = copier[T]{dst, stride, p.columns.len()}
	err := w.run(p, &w.copier, careful)
	w.copier.dst = nil
	return err
}

// A plan holds terms cut at the chunks' ends, and padded with zeros to whole vectors.
type plan struct {
	outputs, chunk int
	pieces         [][]Term // for each chunk; From counts from its start
}

func newPlan(terms []Term, outputs, columns, chunk int) *plan {
	p := &plan{outputs, chunk, make([][]Term, (columns+chunk-1)/chunk)}
	for _, term := range terms {
		from := term.From & -simd.SumBlock
		padded := make([]float64, simd.RoundUp(term.From+len(term.Weights), simd.SumBlock)-from)
		copy(padded[term.From-from:], term.Weights)
		for len(padded) > 0 {
			n := min(len(padded), chunk-from%chunk)
			if slices.ContainsFunc(padded[:n], func(w float64) bool { return w != 0 }) {
				p.pieces[from/chunk] = append(p.pieces[from/chunk], Term{term.Output, from % chunk, padded[:n]})
			}
			from, padded = from+n, padded[n:]
		}
	}
	return p
}

// terms returns the pieces, with From counted from the first column.
func (p *plan) terms() []Term {
	var terms []Term
	for i, pieces := range p.pieces {
		for _, piece := range pieces {
			piece.From += i * p.chunk
			terms = append(terms, piece)
		}
	}
	return terms
}

// A summer adds the weighted sums of tiles to a row of outputs for each query.
type summer[T Float] struct {
	*plan
	routines *simd.Routines[T]
	dst      []float64
}

func (s *summer[T]) take(tile []T, first, rows, column, width int) {
	for i := 0; i < rows; {
		sum, count := s.routines.SumTile, simd.TileRows
		if rows-i < count {
			sum, count = s.routines.SumRow, 1
		}
		for _, piece := range s.pieces[column/s.chunk] {
			sum(s.dst[(first+i)*s.outputs+piece.Output:], s.outputs, tile[i*width+piece.From:], width, piece.Weights)
		}
		i += count
	}
}

// sum adds the plan's sums for each of the worker's queries to dst.
func (w *worker[T]) sum(p *panels[T], plan *plan, dst []float64) error {
	dst = dst[:len(w.queries)*plan.outputs]
	w.before = append(w.before[:0], dst...)
	w.summer = summer[T]{plan, w.routines, dst}
	err := w.run(p, &w.summer, false)
	if err == nil && slices.ContainsFunc(dst, func(v float64) bool { return !isFinite(v) }) {
		copy(dst, w.before)
		err = w.run(p, &w.summer, true)
	}
	w.summer.dst = nil
	return err
}
