package folds

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestStratifiedBalancesEveryClass(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for seed := range uint64(200) {
		class, count := make([]int, 1+rng.IntN(100)), 1+rng.IntN(7)
		for i := range class {
			class[i] = rng.IntN(1 + rng.IntN(6))
		}
		split, sizes := Stratified(class, count, seed), map[int][]int{}
		for row, fold := range split {
			for _, key := range []int{class[row], -1} { // −1 stands for all classes
				if sizes[key] == nil {
					sizes[key] = make([]int, count)
				}
				sizes[key][fold]++
			}
		}
		for key, perFold := range sizes {
			if slices.Max(perFold)-slices.Min(perFold) > 1 {
				t.Fatalf("seed %d: class %d is dealt as %v", seed, key, perFold)
			}
		}
		if !slices.Equal(split, Stratified(class, count, seed)) {
			t.Fatalf("seed %d gives two splits", seed)
		}
	}
}

func TestStratifiedSpreadsAQuantity(t *testing.T) {
	const n, count = 1000, 5
	split := Stratified(Every(n), count, 1)
	if slices.Equal(split, Stratified(Every(n), count, 2)) {
		t.Error("the seed changes nothing")
	}
	for fold := range count {
		kept, held := Rows(split, fold)
		mean := 0.0
		for _, row := range held {
			mean += float64(row) / float64(len(held))
		}
		// Each of 200 rounds adds a variance of 2/200², so 0.5 is five standard deviations.
		if len(kept) != n-n/count || math.Abs(mean-(n-1)/2.0) > 0.5 {
			t.Errorf("fold %d keeps %d rows, and holds a mean of %v", fold, len(kept), mean)
		}
	}
}
