// Package folds deals rows into the folds of a cross-validation.
//
// A split is a list with each row's fold, counted from 0. It depends only on the arguments.
package folds

import (
	"cmp"
	"math/rand/v2"
	"slices"
)

// Stratified splits rows into count folds whose sizes differ by at most one, as do their numbers
// of rows with each value. Rows are dealt in the order of their values, so that each fold also
// covers the whole range of a quantity. It panics unless count is positive.
func Stratified[T cmp.Ordered](values []T, count int, seed uint64) []int {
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

// Rows returns the rows outside one fold, and those in it.
func Rows(split []int, fold int) (kept, held []int) {
	for row, f := range split {
		if f == fold {
			held = append(held, row)
		} else {
			kept = append(kept, row)
		}
	}
	return kept, held
}

// Without returns a copy of the weights in which those of one fold are 0.
func Without(weights []float64, split []int, fold int) []float64 {
	weights = slices.Clone(weights)
	for row, f := range split {
		if f == fold {
			weights[row] = 0
		}
	}
	return weights
}

// Pick returns the values at the given rows, or nil if there are no values.
func Pick[T any](values []T, rows []int) []T {
	if values == nil {
		return nil
	}
	picked := make([]T, len(rows))
	for i, row := range rows {
		picked[i] = values[row]
	}
	return picked
}

// Every lists the rows from 0 to n−1.
func Every(n int) []int {
	rows := make([]int, n)
	for i := range rows {
		rows[i] = i
	}
	return rows
}

// Spaced lists up to count of n rows, at even distances.
func Spaced(n, count int) []int {
	rows := make([]int, min(n, count))
	for i := range rows {
		rows[i] = int(int64(i) * int64(n) / int64(len(rows)))
	}
	return rows
}
