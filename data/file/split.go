package file

import (
	"iter"

	"github.com/mercer-kernels/mercer/data"
)

// split yields a set in order, in parts of at most the given number of the file's rows.
func split(s *data.Set, rows int) iter.Seq[*data.Set] {
	return func(yield func(*data.Set) bool) {
		total, dropped, from := s.Rows.Len()+len(s.Dropped), s.Dropped, 0
		for first := 0; first < total; first += rows {
			end := min(first+rows, total)
			p := &data.Set{Whole: s.Whole && total <= rows}
			for _, id := range s.IDs {
				p.IDs = append(p.IDs, data.TextColumn{Name: id.Name, Cells: id.Cells[first:end]})
			}
			for ; len(dropped) > 0 && dropped[0] < end; dropped = dropped[1:] {
				p.Dropped = append(p.Dropped, dropped[0]-first)
			}
			kept := make([]int, end-first-len(p.Dropped))
			for k := range kept {
				kept[k] = from + k
			}
			to := from + len(kept)
			p.Rows, p.Target, p.Lines = s.Rows.Slice(from, to), s.Target.Select(kept), s.Lines[from:to]
			for _, y := range s.MoreTargets {
				p.MoreTargets = append(p.MoreTargets, y.Select(kept))
			}
			if s.Weights != nil {
				p.Weights = s.Weights[from:to]
			}
			if from = to; !yield(p) {
				return
			}
		}
	}
}
