package data

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/dataset/store"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
)

// A Target holds the value to be predicted for each row. It is immutable; the zero value has no rows.
type Target struct {
	labels   []string  // as written; nil if given as numbers
	values   []float64 // nil if a label is not a number
	verbatim bool      // each spelling is a class
}

// Numbers returns a numeric target. The caller must not change y afterwards.
func Numbers(y []float64) Target { return Target{values: y} }

// Labels returns a target that keeps its spelling. If every label is a number it can serve for
// regression too. The caller must not change y afterwards.
func Labels(y []string) Target {
	var values []float64
	for i, label := range y {
		v, ok := number.Parse(label)
		if !ok {
			return Target{labels: y}
		}
		values = append(slices.Grow(values, len(y)-i), v)
	}
	return Target{labels: y, values: values}
}

// Categories is [Labels] for a target of classes, with one for each spelling: "1.1" and "1.10" are two.
func Categories(y []string) Target {
	target := Labels(y)
	target.verbatim = true
	return target
}

// IsVerbatim reports whether the target was made by [Categories].
func (y Target) IsVerbatim() bool { return y.verbatim }

// Len returns the number of rows.
func (y Target) Len() int { return max(len(y.labels), len(y.values)) }

// Label returns the target of row i as it was written.
func (y Target) Label(i int) string {
	if y.labels != nil {
		return y.labels[i]
	}
	return string(number.Append(nil, y.values[i], 64))
}

// Value returns the target of row i, and whether it is a number.
func (y Target) Value(i int) (float64, bool) {
	if y.values == nil {
		return number.Parse(y.labels[i])
	}
	return y.values[i], true
}

// Values returns the target as finite numbers, which must not be changed.
func (y Target) Values() ([]float64, error) {
	if y.verbatim {
		return nil, errors.New("the target was declared to hold categories, so it is no quantity")
	}
	if y.values == nil {
		for i, label := range y.labels {
			if _, ok := number.Parse(label); !ok {
				return nil, fmt.Errorf("the target of row %d is %q, not a number: correct it, or classify instead", i+1, label)
			}
		}
	}
	if i := store.FirstNonFinite(y.values); i >= 0 {
		return nil, fmt.Errorf("the target of row %d is %v: replace it or leave the row out", i+1, y.values[i])
	}
	return y.values, nil
}

// Classes returns the distinct labels in sorted order, and the position among them of each row's.
// If all labels are numbers they are compared as numbers, so that "+1", "1" and "1.0" are one
// class, spelled as it first occurs. So are "true" and "TRUE".
func (y Target) Classes() (names []string, class []int, err error) {
	if y.labels == nil {
		if _, err := y.Values(); err != nil {
			return nil, nil, err
		}
	}
	position := map[classKey]int{}
	var firsts []int // the first row of each class
	class = make([]int, y.Len())
	for i := range class {
		key := y.key(i)
		c, ok := position[key]
		if !ok {
			if c = len(firsts); c == dataset.MaxClasses {
				return nil, nil, fmt.Errorf("the target has more than %d classes: choose another column, or a regression method", dataset.MaxClasses)
			}
			position[key] = c
			firsts = append(firsts, i)
		}
		class[i] = c
	}
	slices.SortFunc(firsts, func(i, j int) int {
		a, b := y.key(i), y.key(j)
		return cmp.Or(cmp.Compare(a.value, b.value), cmp.Compare(a.text, b.text))
	})
	names, rank := make([]string, len(firsts)), make([]int, len(firsts))
	for c, i := range firsts {
		names[c], rank[class[i]] = y.Label(i), c
	}
	for i, c := range class {
		class[i] = rank[c]
	}
	return names, class, nil
}

// Select returns the target of the given rows. An empty target stays empty.
func (y Target) Select(rows []int) Target {
	return Target{dataset.Pick(y.labels, rows), dataset.Pick(y.values, rows), y.verbatim}
}

type classKey struct {
	value float64
	text  string
}

func (y Target) key(i int) (key classKey) {
	if y.values != nil {
		key.value = y.values[i]
	}
	switch {
	case y.labels == nil:
	case y.verbatim:
		key.text = y.labels[i]
	case y.values == nil:
		if key.text = y.labels[i]; spelling.IsTrueOrFalse(key.text) {
			key.text = strings.ToLower(key.text)
		}
	case math.Abs(key.value) >= 1<<53:
		key.text = spelling.Key(y.labels[i])
	}
	return key
}
