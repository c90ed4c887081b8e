// Package folds deals rows into the folds of a cross-validation. A split depends only on the arguments.
package folds

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/mercer-kernels/mercer/data"
)

// Options adjust [New]. The zero value is ready to use.
type Options struct {
	Count int // 0 means 5, or as many as there can be if that is less
	Seed  uint64
	// Groups, if not nil, has a number for each row. Rows with the same one stay in one fold.
	Groups []int
	// Order, if not nil, has a time for each row. Each fold is then predicted from earlier rows only.
	Order []float64
}

// Select returns the options for some of the rows.
func (o Options) Select(rows []int) Options {
	o.Groups, o.Order = Pick(o.Groups, rows), Pick(o.Order, rows)
	return o
}

// Check reports whether the options suit the given number of rows.
func (o Options) Check(rows int) error {
	switch {
	case o.Groups != nil && o.Order != nil:
		return errors.New("folds can follow groups or an order, but not both")
	case o.Groups != nil && len(o.Groups) != rows, o.Order != nil && len(o.Order) != rows:
		return fmt.Errorf("there are %d rows but %d groups or times", rows, len(o.Groups)+len(o.Order))
	case slices.ContainsFunc(o.Order, func(t float64) bool { return t-t != 0 }):
		return errors.New("a time in the order of the rows is not finite")
	}
	return nil
}

// A Split gives each row's fold.
type Split struct {
	Fold    []int // counted from 0; −1 for a row that is never held out
	Count   int
	Ordered bool // a fold is predicted from the lower folds only, and not from all others
}

// New splits rows so that each fold has its share of each class, or covers the whole range of a quantity:
// the strata are those. [Copies] of a row of x, which may be nil, stay in one fold.
func New[T cmp.Ordered](x *data.Rows, strata []T, opts Options) (Split, error) {
	n := len(strata)
	if err := opts.Check(n); err != nil {
		return Split{}, err
	}
	if opts.Order != nil {
		return ordered(opts.Order, opts.Count)
	}
	most, unit := n, "rows"
	if opts.Groups != nil {
		most, unit = len(members(opts.Groups)), "groups"
	}
	count := cmp.Or(opts.Count, min(5, most))
	if count < 2 || count > most {
		return Split{}, fmt.Errorf("%d %s cannot be cut into %d folds: there must be at least 2, and none can be empty", most, unit, cmp.Or(opts.Count, 2))
	}
	groups := members(opts.Groups)
	if joined := members(Join(opts.Groups, Copies(x, strata))); len(joined) >= 2 {
		groups, count = joined, min(count, len(joined))
	}
	if groups == nil {
		return Split{Fold: stratified(strata, count, opts.Seed), Count: count}, nil
	}
	return Split{Fold: grouped(strata, groups, count, opts.Seed), Count: count}, nil
}

// Trains reports whether a row is among those that a fold is predicted from.
func (s Split) Trains(row, fold int) bool {
	return s.Fold[row] < fold || s.Fold[row] > fold && !s.Ordered
}

// Rows returns the rows that a fold is predicted from, and those in it.
func (s Split) Rows(fold int) (kept, held []int) {
	for row, f := range s.Fold {
		if f == fold {
			held = append(held, row)
		} else if s.Trains(row, fold) {
			kept = append(kept, row)
		}
	}
	return kept, held
}

// Without returns a copy of the weights, with 0 for the rows that a fold is not predicted from.
func (s Split) Without(weights []float64, fold int) []float64 {
	weights = slices.Clone(weights)
	for row := range s.Fold {
		if !s.Trains(row, fold) {
			weights[row] = 0
		}
	}
	return weights
}

// Select returns the split of some of the rows.
func (s Split) Select(rows []int) Split {
	s.Fold = Pick(s.Fold, rows)
	return s
}

// stratified splits rows into count folds whose sizes differ by at most one, as do their numbers
// of rows with each value. Rows are dealt in the order of their values, so that each fold also
// covers the whole range of a quantity.
func stratified[T cmp.Ordered](values []T, count int, seed uint64) []int {
	rng := rand.New(rand.NewPCG(seed, 0xf01d5))
	order := Every(len(values))
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(values[a], values[b]), a-b) })
	for from, at := 0, 1; at < len(order); at++ { // shuffles each run of equal values
		if values[order[at]] != values[order[from]] {
			from = at
		}
		other := from + rng.IntN(at-from+1)
		order[at], order[other] = order[other], order[at]
	}
	fold, turns := make([]int, len(values)), rng.Perm(count)
	for at, row := range order {
		// A new order for a round keeps one fold from always getting the round's largest value.
		// It would unbalance a value that runs on from the round before.
		if at%count == 0 && at > 0 && values[row] != values[order[at-1]] {
			rng.Shuffle(count, func(i, j int) { turns[i], turns[j] = turns[j], turns[i] })
		}
		fold[row] = turns[at%count]
	}
	return fold
}

// grouped takes the groups in the order of their median strata, and gives each to the fold that has
// the fewest rows, counting twice those of the stratum at hand.
func grouped[T cmp.Ordered](strata []T, groups [][]int, count int, seed uint64) []int {
	type group struct {
		rows    []int
		stratum T
	}
	rng, list := rand.New(rand.NewPCG(seed, 0xf01d5)), make([]group, len(groups))
	for at, g := range rng.Perm(len(groups)) {
		own := Pick(strata, groups[g])
		slices.Sort(own)
		list[at] = group{groups[g], own[len(own)/2]}
	}
	slices.SortStableFunc(list, func(a, b group) int { return cmp.Or(cmp.Compare(a.stratum, b.stratum), len(b.rows)-len(a.rows)) })
	// Groups of a quarter of a fold or more go first, so that the others can even them out.
	quarters := func(g group) int { return len(g.rows) * 4 * count / len(strata) }
	slices.SortStableFunc(list, func(a, b group) int { return quarters(b) - quarters(a) })

	fold, turns := make([]int, len(strata)), Every(count)
	sizes, alike := make([]int, count), make([]int, count)
	for at, g := range list {
		if at > 0 && g.stratum != list[at-1].stratum {
			clear(alike)
		}
		if at%count == 0 {
			rng.Shuffle(count, func(i, j int) { turns[i], turns[j] = turns[j], turns[i] })
		}
		f := slices.MinFunc(turns, func(a, b int) int { return cmp.Or(sizes[a]+alike[a]-sizes[b]-alike[b], sizes[a]-sizes[b]) })
		sizes[f] += len(g.rows)
		alike[f] += len(g.rows)
		for _, row := range g.rows {
			fold[row] = f
		}
	}
	return fold
}

// ordered cuts the rows, by time, into a first stretch that is never held out and one for each fold.
// They are as nearly equal in size as they can be while rows of one time stay together.
func ordered(times []float64, count int) (Split, error) {
	sorted := slices.Sorted(slices.Values(times))
	distinct := slices.Compact(slices.Clone(sorted))
	folds := cmp.Or(count, min(5, len(distinct)-1))
	if folds < 1 || folds >= len(distinct) {
		return Split{}, fmt.Errorf("%d different times cannot be cut into a start and %d later folds", len(distinct), max(folds, 1))
	}
	starts, last := make([]float64, folds), 0
	for f := range starts {
		at, _ := slices.BinarySearch(distinct, sorted[int64(f+1)*int64(len(times))/int64(folds+1)])
		last = min(max(at, last+1), len(distinct)-folds+f)
		starts[f] = distinct[last]
	}
	s := Split{Fold: make([]int, len(times)), Count: folds, Ordered: true}
	for row, t := range times {
		at, found := slices.BinarySearch(starts, t)
		if !found {
			at--
		}
		s.Fold[row] = at
	}
	return s, nil
}
