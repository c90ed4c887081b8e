package data

import (
	"iter"
)

// A Set is what a file, or one batch of it, holds.
type Set struct {
	Rows    *Rows
	Target  Target    // empty if the file has none; a row without one has the label ""
	Weights []float64 // nil unless asked for
	Lines   []int     // for each of Rows, its line in a text file or else its row number, from 1

	MoreTargets []Target // those of [ReadOptions.MoreTargets]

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

// A Stream gives the same rows in batches each time that it is called. It should read them with
// the schema as [ReadOptions.Schema], which is nil on the first pass.
type Stream func(schema *Schema) iter.Seq2[*Set, error]
