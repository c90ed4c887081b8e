package data

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/mercer-kernels/mercer/data/internal/store"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
)

// MaxClasses bounds the classes of a target.
const MaxClasses = 4096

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

// IsCategorical is [Tally.IsCategorical] for these rows.
func (y Target) IsCategorical() bool {
	var t Tally
	t.Add(y, nil)
	return t.IsCategorical()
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
			if c = len(firsts); c == MaxClasses {
				return nil, nil, fmt.Errorf("the target has more than %d classes: choose another column, or a regression method", MaxClasses)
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
	return Target{pick(y.labels, rows), pick(y.values, rows), y.verbatim}
}

// FindClass returns the position of label among the names that [Target.Classes] gave, or -1.
// A number or a boolean also matches its other spellings, and a word another letter case if only one fits.
func FindClass(names []string, label string) int { return spelling.Find(names, label) }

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

// A Tally sums up a target that comes in batches or shards. The zero value has no rows.
type Tally struct {
	Labels   map[string]bool // the different ones, until there are more than [MaxClasses]
	Rows     int             // of positive weight
	Verbatim bool            // the target is of [Categories]
}

// Add takes in the rows of positive weight. Nil weights are all 1.
func (t *Tally) Add(y Target, weights []float64) {
	t.Merge(&Tally{Verbatim: y.verbatim})
	for i := range y.Len() {
		if i < len(weights) && !(weights[i] > 0) {
			continue
		}
		t.Rows++
		if len(t.Labels) <= MaxClasses {
			t.Labels[y.Label(i)] = true
		}
	}
}

// Merge takes in the rows of other.
func (t *Tally) Merge(other *Tally) {
	if t.Labels == nil {
		t.Labels = map[string]bool{}
	}
	if len(t.Labels) <= MaxClasses {
		maps.Copy(t.Labels, other.Labels)
	}
	t.Rows, t.Verbatim = t.Rows+other.Rows, t.Verbatim || other.Verbatim
}

// Distinct returns a target that has each label once.
func (t *Tally) Distinct() Target {
	y := Labels(slices.Sorted(maps.Keys(t.Labels)))
	y.verbatim = t.Verbatim
	return y
}

// IsCategorical reports whether the target is classes and not a quantity: text, [Categories], or at most
// 30 whole numbers that repeat. They must occur five times each on average, or twice if they lie as
// close together as codes do. A pair such as 0 and 1, or −1 and 1, need not repeat.
func (t *Tally) IsCategorical() bool {
	const few, repeats, codeRepeats = 30, 5, 2
	y := t.Distinct()
	if y.values == nil || y.verbatim {
		return y.Len() > 0
	}
	names, _, err := y.Classes()
	if err != nil || len(names) > few || slices.ContainsFunc(y.values, func(v float64) bool { return v != math.Trunc(v) }) {
		return false
	}
	n := len(names)
	areCodes := slices.Max(y.values)-slices.Min(y.values) <= float64(n)
	return t.Rows >= repeats*n || areCodes && (n <= 2 || t.Rows >= codeRepeats*n)
}
