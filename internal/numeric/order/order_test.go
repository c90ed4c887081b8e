package order

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func ExampleBy() {
	heights := []float64{1.8, -0.5, 1.6}
	By(heights, func(v *float64) uint64 { return Key(*v) })
	fmt.Println(heights)
	// Output: [-0.5 1.6 1.8]
}

func TestByAgreesWithAStableSort(t *testing.T) {
	type item struct {
		value float64
		place int
	}
	rng := rand.New(rand.NewPCG(1, 2))
	edges := []float64{math.Inf(-1), -math.MaxFloat64, math.Copysign(0, -1), 0, math.SmallestNonzeroFloat64, math.Inf(1)}
	for name, draw := range map[string]func() float64{
		"normal":   rng.NormFloat64,
		"ties":     func() float64 { return float64(rng.IntN(7) - 3) },
		"all size": func() float64 { return math.Ldexp(rng.NormFloat64(), rng.IntN(2000)-1000) },
		"close":    func() float64 { return 1 + float64(rng.IntN(300))*0x1p-52 },
		"edges":    func() float64 { return edges[rng.IntN(len(edges))] },
	} {
		for _, n := range []int{0, 1, 24, 25, 700, 20_000} {
			got := make([]item, n)
			for i := range got {
				got[i] = item{draw(), i}
			}
			want := slices.Clone(got)
			slices.SortStableFunc(want, func(a, b item) int { return cmp.Compare(a.value, b.value) })
			if By(got, func(it *item) uint64 { return Key(it.value) }); !slices.Equal(got, want) {
				t.Errorf("%d %s values are out of order", n, name)
			}
		}
	}
}
