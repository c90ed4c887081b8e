package neighbours

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTheGapToAWideBoxKeepsItsDigits(t *testing.T) {
	s := search{tree: &tree{columns: 1, boxes: []float64{1e-3, 1}}}
	for _, s.query = range [][]float64{{1e-3 - 3e-16}, {1 + 0x1p-52}} {
		want := max(1e-3-s.query[0], s.query[0]-1)
		if got := s.gap(0); got != want*want {
			t.Errorf("the squared gap from %v is %g, want %g", s.query, got, want*want)
		}
	}
}

func TestSearchFindsWhatSortingDoes(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{1, 31, 32, 33, 65, 1000, 9000} {
		for _, columns := range []int{1, 3, 10} {
			// Whole numbers give many ties, and distances without rounding.
			coordinates := make([]float64, (n+20)*columns)
			for i := range coordinates {
				coordinates[i] = float64(rng.IntN(12) << (i / columns % 3 * 3)) // with sparse outskirts, where the last query's reach misleads
			}
			tree, err := newTree(t.Context(), coordinates, n, columns)
			if err != nil {
				t.Fatal(err)
			}
			var s search
			for q := n; q < n+20; q++ {
				query, count, limit, skip := coordinates[q*columns:][:columns], 1+rng.IntN(40), int32(1+rng.IntN(n)), int32(rng.IntN(n))
				var want []int32
				squares := make([]float64, limit)
				for id := range limit {
					for j, v := range query {
						squares[id] += (v - coordinates[int(id)*columns+j]) * (v - coordinates[int(id)*columns+j])
					}
					if id != skip {
						want = append(want, id)
					}
				}
				slices.SortStableFunc(want, func(a, b int32) int { return cmp.Compare(squares[a], squares[b]) })
				if got := s.nearest(nil, tree, query, count, limit, skip); !slices.Equal(got, want[:min(count, len(want))]) {
					t.Fatalf("%d rows of %d columns: got %v, want %v", n, columns, got, want[:min(count, len(want))])
				}
			}
		}
	}
}
