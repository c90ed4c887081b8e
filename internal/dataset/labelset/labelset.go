// Package labelset gathers the different labels of a target, and tells from them whether it is classes or a quantity.
package labelset

import (
	"maps"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
)

// A Tally sums up a target that comes in batches or shards. The zero value has no rows.
type Tally struct {
	Labels   map[string]bool // the different ones, until there are more than [dataset.MaxClasses]
	Rows     int             // of positive weight
	Verbatim bool            // the target is of [data.Categories]
}

// Add takes in the rows of positive weight. Nil weights are all 1.
func (t *Tally) Add(y data.Target, weights []float64) {
	t.Merge(&Tally{Verbatim: y.IsVerbatim()})
	for i := range y.Len() {
		if i < len(weights) && !(weights[i] > 0) {
			continue
		}
		t.Rows++
		if len(t.Labels) <= dataset.MaxClasses {
			t.Labels[y.Label(i)] = true
		}
	}
}

// Merge takes in the rows of other.
func (t *Tally) Merge(other *Tally) {
	if t.Labels == nil {
		t.Labels = map[string]bool{}
	}
	if len(t.Labels) <= dataset.MaxClasses {
		maps.Copy(t.Labels, other.Labels)
	}
	t.Rows, t.Verbatim = t.Rows+other.Rows, t.Verbatim || other.Verbatim
}

// Distinct returns a target that has each label once.
func (t *Tally) Distinct() data.Target {
	labels := slices.Sorted(maps.Keys(t.Labels))
	if t.Verbatim {
		return data.Categories(labels)
	}
	return data.Labels(labels)
}

// IsCategorical reports whether the target is classes and not a quantity: text, [data.Categories], or at most
// 30 whole numbers that repeat. They must occur five times each on average, or twice if they lie as
// close together as codes do. A pair such as 0 and 1, or −1 and 1, need not repeat.
func (t *Tally) IsCategorical() bool {
	const few, repeats, codeRepeats = 30, 5, 2
	y := t.Distinct()
	values, err := y.Values()
	if err != nil || len(values) == 0 {
		return y.Len() > 0
	}
	names, _, err := y.Classes()
	if err != nil || len(names) > few || slices.ContainsFunc(values, func(v float64) bool { return v != math.Trunc(v) }) {
		return false
	}
	n := len(names)
	areCodes := slices.Max(values)-slices.Min(values) <= float64(n)
	return t.Rows >= repeats*n || areCodes && (n <= 2 || t.Rows >= codeRepeats*n)
}

// Of returns the tally of one target.
func Of(y data.Target, weights []float64) *Tally {
	t := new(Tally)
	t.Add(y, weights)
	return t
}

// HasFraction reports whether a target is numbers of which one that has weight is not whole. It is then a quantity, which takes no tally to tell.
func HasFraction(y data.Target, weights []float64) bool {
	values, err := y.Values()
	for i := 0; i < len(values) && err == nil && !y.IsVerbatim(); i++ {
		if values[i] != math.Trunc(values[i]) && (i >= len(weights) || weights[i] > 0) {
			return true
		}
	}
	return false
}
