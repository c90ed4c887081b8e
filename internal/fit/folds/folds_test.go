package folds

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mercer-kernels/mercer/data"
)

func TestStratifiedBalancesEveryClass(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for seed := range uint64(200) {
		class, count := make([]int, 1+rng.IntN(100)), 1+rng.IntN(7)
		for i := range class {
			class[i] = rng.IntN(1 + rng.IntN(6))
		}
		split, sizes := stratified(class, count, seed), map[int][]int{}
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
		if !slices.Equal(split, stratified(class, count, seed)) {
			t.Fatalf("seed %d gives two splits", seed)
		}
	}
}

func TestStratifiedSpreadsAQuantity(t *testing.T) {
	const n, count = 1000, 5
	split := stratified(Every(n), count, 1)
	if slices.Equal(split, stratified(Every(n), count, 2)) {
		t.Error("the seed changes nothing")
	}
	for fold := range count {
		kept, held := Split{Fold: split}.Rows(fold)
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

func TestCopiesStayTogetherAndCoincidencesDoNot(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	var copied, discrete [][]float64
	var class []int
	for range 100 {
		row, c := []float64{rng.NormFloat64(), 0, rng.NormFloat64()}, rng.IntN(2)
		for range 3 {
			copied, class = append(copied, row), append(class, c)
			discrete = append(discrete, []float64{float64(rng.IntN(2)), float64(rng.IntN(3)), float64(c)})
		}
	}
	x, _ := data.FromSlices(copied)
	split, err := New(x, class, Options{})
	if err != nil {
		t.Fatal(err)
	}
	var sizes [2][5]int
	for row, fold := range split.Fold {
		sizes[class[row]][fold]++
		if fold != split.Fold[row/3*3] {
			t.Fatalf("row %d is apart from its copies", row)
		}
	}
	for _, perFold := range sizes {
		if slices.Max(perFold[:])-slices.Min(perFold[:]) > 3 {
			t.Errorf("the classes are dealt as %v", sizes)
		}
	}
	if split, err := New(x, class, Options{Count: 300}); err != nil || split.Count != 100 {
		t.Errorf("leaving one out gives %d folds, %v", split.Count, err)
	}
	x, _ = data.FromSlices(discrete)
	if groups := Copies(x, class); groups != nil {
		t.Errorf("rows that agree by chance are grouped as %v", groups)
	}
}

func TestGroupsStayTogetherAndNoFoldIsEmpty(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for seed := range uint64(200) {
		n := 20 + rng.IntN(100)
		class, groups := make([]int, n), make([]int, n)
		for i := range n {
			class[i], groups[i] = rng.IntN(3), -7*max(i%5, rng.IntN(1+rng.IntN(12))*min(1, i/5))
		}
		split, err := New(nil, class, Options{Groups: groups, Seed: seed})
		if err != nil || len(members(split.Fold)) != 5 || len(members(Join(groups, split.Fold))) != 5 {
			t.Fatalf("seed %d: the groups %v are dealt as %v, %v", seed, groups, split.Fold, err)
		}
	}
	if _, err := New(nil, Every(4), Options{Groups: []int{1, 1, 2, 2}, Count: 3}); err == nil {
		t.Error("two groups fill three folds")
	}
}

func TestOrderedFoldsSeeOnlyThePast(t *testing.T) {
	times := []float64{9, 1, 1, 1, 1, 1, 3, 2, 9}
	split, err := New(nil, times, Options{Order: times})
	if want := []int{2, -1, -1, -1, -1, -1, 1, 0, 2}; err != nil || !slices.Equal(split.Fold, want) {
		t.Fatalf("got %+v, %v", split, err)
	}
	if kept, held := split.Rows(1); !slices.Equal(kept, []int{1, 2, 3, 4, 5, 7}) || !slices.Equal(held, []int{6}) {
		t.Errorf("the second fold keeps %v and holds %v", kept, held)
	}
	for _, opts := range []Options{{Order: times, Count: 4}, {Order: times[1:]}, {Order: times, Groups: Every(9)}, {Order: append(times[1:], math.NaN())}} {
		if _, err := New(nil, times, opts); err == nil {
			t.Errorf("%+v is accepted", opts)
		}
	}
}
