package gram

import (
	"slices"

	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// mostPadded is the most terms whose weights a plan copies. A copy of more would outweigh them, as they are short.
const mostPadded = 1 << 15

// A plan lists the terms that reach into each chunk of the columns.
type plan struct {
	terms          []Term
	outputs, chunk int
	lists          [][]int32
	pieces         [][]Term // what [plan.piece] gives for each entry of the lists, unless there are too many
}

func newPlan(terms []Term, outputs, columns, chunk int) *plan {
	p := &plan{terms: terms, outputs: outputs, chunk: chunk, lists: make([][]int32, (columns+chunk-1)/chunk)}
	for i, term := range terms {
		for at := 0; at < len(term.Weights); {
			c := (term.From + at) / chunk
			end := min(len(term.Weights), (c+1)*chunk-term.From)
			if slices.ContainsFunc(term.Weights[at:end], func(w float64) bool { return w != 0 }) {
				p.lists[c] = append(p.lists[c], int32(i))
			}
			at = end
		}
	}
	if len(terms) <= mostPadded {
		p.pieces = make([][]Term, len(p.lists))
		for c, list := range p.lists {
			for _, i := range list {
				p.pieces[c] = append(p.pieces[c], p.piece(i, c, nil))
			}
		}
	}
	return p
}

// planBytes returns about what a plan of the terms takes.
func planBytes(terms []Term) (bytes int64) {
	if len(terms) > mostPadded {
		return 8 * int64(len(terms))
	}
	for _, term := range terms {
		bytes += 128 + 8*int64(len(term.Weights))
	}
	return bytes
}

// piece returns the part of a term that lies in a chunk, counted from the chunk's start and in whole vectors.
// If the weights need zeros around them for that, they are copied to the buffer.
func (p *plan) piece(i int32, chunk int, buffer []float64) Term {
	term := &p.terms[i]
	start := term.From - chunk*p.chunk
	from, to := max(0, start), min(p.chunk, start+len(term.Weights))
	piece := Term{term.Output, from & -simd.SumBlock, term.Weights[from-start : to-start]}
	if n := simd.RoundUp(to, simd.SumBlock) - piece.From; n > to-from {
		buffer = slices.Grow(buffer[:0], n)[:n]
		clear(buffer)
		copy(buffer[from-piece.From:], piece.Weights)
		piece.Weights = buffer
	}
	return piece
}

// A summer adds the weighted sums of tiles to a row of outputs for each query.
type summer[T Float] struct {
	*plan
	routines *simd.Routines[T]
	dst      []float64
	padded   []float64
}

func (s *summer[T]) take(tile []T, first, rows, column, width int) {
	chunk := column / s.chunk
	for k, term := range s.lists[chunk] {
		var piece Term
		if s.pieces != nil {
			piece = s.pieces[chunk][k]
		} else {
			s.padded = slices.Grow(s.padded[:0], s.chunk)
			piece = s.piece(term, chunk, s.padded)
		}
		for i := 0; i < rows; {
			sum, count := s.routines.SumTile, simd.TileRows
			if rows-i < count {
				sum, count = s.routines.SumRow, 1
			}
			sum(s.dst[(first+i)*s.outputs+piece.Output:], s.outputs, tile[i*width+piece.From:], width, piece.Weights)
			i += count
		}
	}
}

// sum sets dst to the plan's sums for each of the worker's queries.
func (w *worker[T]) sum(p *panels[T], plan *plan, dst []float64) error {
	dst = dst[:len(w.queries)*plan.outputs]
	clear(dst)
	w.summer.plan, w.summer.routines, w.summer.dst = plan, w.routines, dst
	err := w.run(p, &w.summer, false)
	if err == nil && slices.ContainsFunc(dst, func(v float64) bool { return !isFinite(v) }) {
		clear(dst)
		err = w.run(p, &w.summer, true)
	}
	w.summer.plan, w.summer.dst = nil, nil
	return err
}
