package solve

import (
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
)

// A Batch is some scaled rows with their targets and their weights, which are not negative.
type Batch struct {
	Rows    *data.Rows
	Targets [][]float64
	Weights []float64
	Probes  int // how many of the last targets are [Probes]
	First   int // the number of its first row, for errors
}

func pick(v []float64, rows []int) []float64 {
	picked := make([]float64, len(rows))
	for k, i := range rows {
		picked[k] = v[i]
	}
	return picked
}

// Select returns a copy of some of the rows.
func (b Batch) Select(rows []int) Batch {
	out := Batch{Rows: b.Rows.Select(rows), Weights: pick(b.Weights, rows), First: b.First, Probes: b.Probes}
	for _, y := range b.Targets {
		out.Targets = append(out.Targets, pick(y, rows))
	}
	return out
}

// Concat returns the rows of some batches as one.
func Concat(parts []Batch) (all Batch) {
	if len(parts) == 0 {
		return all
	}
	rows := make([]*data.Rows, len(parts))
	all = Batch{Targets: make([][]float64, len(parts[0].Targets)), Probes: parts[0].Probes}
	for i, part := range parts {
		rows[i], all.Weights = part.Rows, append(all.Weights, part.Weights...)
		for c, y := range part.Targets {
			all.Targets[c] = append(all.Targets[c], y...)
		}
	}
	all.Rows = data.Concat(rows...)
	return all
}

// MergeCopies makes equal rows one, with their total weight and mean targets, and returns where each first occurs.
// The fit is the same, and leaving a row out no longer leaves its copies in.
func (b Batch) MergeCopies() (merged Batch, firsts []int) {
	position := make(map[uint64]int, b.Rows.Len())
	merged.Targets = make([][]float64, len(b.Targets))
	var buffers [2][]float64
	same := func(i, j int) bool {
		a, b := b.Rows.RowIn(&buffers[0], i), b.Rows.RowIn(&buffers[1], j)
		return slices.Equal(a.Value, b.Value) && slices.Equal(a.Index, b.Index)
	}
	for i, key := range dataset.RowsOf(b.Rows).Keys(0) {
		if at, seen := position[key]; seen && same(firsts[at], i) {
			merged.Weights[at] += b.Weights[i]
			for c, y := range merged.Targets {
				y[at] += (b.Targets[c][i] - y[at]) * (b.Weights[i] / merged.Weights[at])
			}
			continue
		}
		position[key], firsts, merged.Weights = len(firsts), append(firsts, i), append(merged.Weights, b.Weights[i])
		for c, y := range b.Targets {
			merged.Targets[c] = append(merged.Targets[c], y[i])
		}
	}
	if len(firsts) == b.Rows.Len() {
		return b, firsts
	}
	merged.Rows = b.Rows.Select(firsts)
	return merged, firsts
}
