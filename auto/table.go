package auto

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/robust"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// A table is unscaled rows of positive weight, with all that is known of each.
type table struct {
	rows    *data.Rows
	y       []float64 // a quantity, or the position of a class
	weights []float64
	split   folds.Options
	labels  []string // nil for a quantity
	given   int      // rows, with their copies
}

// newTable puts the rows in an order that depends only on their values, and makes the copies of a row one row with
// their total weight. A copy would otherwise predict its twin perfectly, and teach the kernel that there is no noise.
func newTable(ctx context.Context, x *data.Rows, y data.Target, opts Options) (*table, error) {
	if x == nil || x.Len() == 0 {
		return nil, prepare.ErrNoRows
	}
	if y.Len() != x.Len() {
		return nil, fmt.Errorf("there are %d rows but %d targets", x.Len(), y.Len())
	}
	t := &table{rows: x, weights: opts.Weights, split: folds.Options{Count: opts.Folds, Seed: opts.Seed, Groups: opts.Groups, Order: opts.Order}}
	if err := cmp.Or(dataset.CheckWeights(opts.Weights, x.Len()), t.split.Check(x.Len())); err != nil {
		return nil, err
	}
	if err := resource.Take(ctx, fmt.Sprintf("holding %d rows of %d columns", x.Len(), x.Columns()), 2*x.Bytes()); err != nil {
		return nil, err
	}
	// A row that cannot be scaled is named now, while it has the caller's number.
	if _, _, err := data.Fit(x, opts.Weights, opts.Scale); err != nil {
		return nil, err
	}
	if t.weights == nil {
		t.weights = slices.Repeat([]float64{1}, x.Len())
	}
	counted := slices.DeleteFunc(folds.Every(x.Len()), func(i int) bool { return t.weights[i] == 0 })
	if err := t.readTarget(y, counted, opts.Classify); err != nil {
		return nil, err
	}
	if t.labels == nil {
		counted = t.withoutStrays(ctx, counted)
	}
	keys, copies := dataset.RowsOf(x).Keys(0), folds.Copies(x, t.y)
	compare := func(i, j int) int {
		order := cmp.Or(cmp.Compare(keys[i], keys[j]), cmp.Compare(t.y[i], t.y[j]))
		if opts.Groups != nil {
			order = cmp.Or(order, opts.Groups[i]-opts.Groups[j])
		}
		if opts.Order != nil {
			order = cmp.Or(order, cmp.Compare(opts.Order[i], opts.Order[j]))
		}
		return order
	}
	slices.SortFunc(counted, func(i, j int) int { return cmp.Or(compare(i, j), cmp.Compare(t.weights[i], t.weights[j])) })
	t.weights = slices.Clone(t.weights)
	var distinct []int
	for _, i := range counted {
		if last := len(distinct) - 1; last >= 0 && copies != nil && copies[i] == copies[distinct[last]] && compare(i, distinct[last]) == 0 {
			t.weights[distinct[last]] += t.weights[i]
		} else {
			distinct = append(distinct, i)
		}
	}
	picked := t.pick(distinct)
	picked.given = len(counted)
	return picked, nil
}

// readTarget takes the classes from the counted rows alone.
func (t *table) readTarget(y data.Target, counted []int, classify bool) (err error) {
	if !classify {
		t.y, err = y.Values()
		return err
	}
	labels, class, err := y.Select(counted).Classes()
	if err != nil {
		return err
	}
	if len(labels) < 2 {
		return fmt.Errorf("the target has only the one class %q: classifying needs two or more", labels)
	}
	t.labels, t.y = labels, make([]float64, y.Len())
	for at, i := range counted {
		t.y[i] = float64(class[at])
	}
	return nil
}

// withoutStrays leaves out the few rows whose target lies far beyond all others, as a code for "unknown" or a slip of
// the keyboard does. No tail is that heavy, and one such value would drag every prediction with it.
func (t *table) withoutStrays(ctx context.Context, rows []int) []int {
	const gap, mostShare, leastRows = 30, 0.02, 20
	weights := folds.Pick(t.weights, rows)
	sorted := robust.Sort(folds.Pick(t.y, rows), weights)
	median, distances := sorted.At(sorted.Weight()/2), make([]float64, len(rows))
	for at, i := range rows {
		distances[at] = math.Abs(t.y[i] - median)
	}
	order, limit, weight := descending(distances), math.Inf(1), 0.0
	for k := 0; k+leastRows < len(order); k++ {
		if weight += weights[order[k]]; k > 0 && weight > mostShare*sorted.Weight() {
			break
		}
		// Beside a target that is nearly always one value, the exceptions are what is to be learned.
		if next := distances[order[k+1]]; distances[order[k]] > gap*next && distances[order[k+leastRows/2]] > 0 {
			limit = next
		}
	}
	kept := slices.DeleteFunc(slices.Clone(rows), func(i int) bool { return math.Abs(t.y[i]-median) > limit })
	if strays := len(rows) - len(kept); strays > 0 {
		first := rows[order[0]]
		resource.Notef(ctx, "%d of %d targets lie over %d times as far from the median as any other, and are left out: row %d has %g",
			strays, len(rows), gap, first+1, t.y[first])
	}
	return kept
}

func (t *table) len() int { return len(t.y) }

func (t *table) pick(rows []int) *table {
	return &table{t.rows.Select(rows), folds.Pick(t.y, rows), folds.Pick(t.weights, rows), t.split.Select(rows), t.labels, len(rows)}
}

// forLearning returns no more rows than the search for a kernel could visit.
func (t *table) forLearning() *table {
	const most = 50_000
	if t.len() <= most {
		return t
	}
	return t.pick(folds.Spaced(t.len(), most))
}

// keepRare moves to the kept rows those held ones whose class has too few rows to spare any.
func (t *table) keepRare(kept, held []int) (_, spared []int) {
	const few = 10
	counts := map[float64]int{}
	for _, i := range kept {
		counts[t.y[i]]++
	}
	for _, i := range held {
		if t.labels != nil && counts[t.y[i]] < few && len(t.labels)*few < t.len()/2 {
			kept = append(kept, i)
		} else {
			spared = append(spared, i)
		}
	}
	return kept, spared
}

func (t *table) meanWeight() float64 { return floats.Sum(t.weights) / float64(t.len()) }

func (t *table) class() []int {
	class := make([]int, t.len())
	for i, v := range t.y {
		class[i] = int(v)
	}
	return class
}

func (t *table) newTarget() target {
	if t.labels == nil {
		return newQuantity(t.y, t.weights)
	}
	return newClasses(t.class(), len(t.labels), t.weights)
}
