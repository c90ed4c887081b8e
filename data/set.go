package data

import "iter"

// A Set is what a file, or one batch of it, holds.
type Set struct {
	Rows    *Rows
	Target  Target    // empty if the file has none; a row without one has the label ""
	Weights []float64 // nil unless asked for
	Lines   []int     // for each of Rows, its line in a text file or else its row number, from 1

	// Dropped lists the rows of the file that Rows leaves out because of a missing cell,
	// counted from 0 at the first row of this set.
	Dropped []int
	IDs     []TextColumn // those of [ReadOptions.IDs], dropped rows included
	Whole   bool         // the set is known to be all of the file
}

// A TextColumn is a column as the file has it.
type TextColumn struct {
	Name  string
	Cells []string
}

// FileRows yields, for each row of the file in turn, its number from 0 and its position in Rows,
// which is −1 if it was dropped.
func (s *Set) FileRows() iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		dropped := 0
		for i := range s.Rows.Len() + len(s.Dropped) {
			row := i - dropped
			if dropped < len(s.Dropped) && s.Dropped[dropped] == i {
				row, dropped = -1, dropped+1
			}
			if !yield(i, row) {
				return
			}
		}
	}
}

// Split yields the set in order, in parts of at most the given number of the file's rows.
func (s *Set) Split(rows int) iter.Seq[*Set] {
	return func(yield func(*Set) bool) {
		total, dropped, from := s.Rows.Len()+len(s.Dropped), s.Dropped, 0
		for first, step := 0, max(rows, 1); first < total; first += step {
			end := min(first+step, total)
			p := &Set{Whole: s.Whole && total <= step}
			for _, id := range s.IDs {
				p.IDs = append(p.IDs, TextColumn{id.Name, id.Cells[first:end]})
			}
			for ; len(dropped) > 0 && dropped[0] < end; dropped = dropped[1:] {
				p.Dropped = append(p.Dropped, dropped[0]-first)
			}
			to := from + end - first - len(p.Dropped)
			p.Rows, p.Target = s.Rows.Slice(from, to), s.Target.slice(from, to)
			p.Weights, p.Lines = part(s.Weights, from, to), part(s.Lines, from, to)
			if from = to; !yield(p) {
				return
			}
		}
	}
}

// part slices a list that may be absent.
func part[T any](all []T, from, to int) []T {
	if len(all) == 0 {
		return nil
	}
	return all[from:to]
}

// pick copies some elements of a list that may be absent.
func pick[T any](all []T, rows []int) []T {
	if len(all) == 0 {
		return nil
	}
	out := make([]T, len(rows))
	for k, i := range rows {
		out[k] = all[i]
	}
	return out
}
