package solve

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/kernel"
)

func TestACacheOfAnySizeGivesTheSameProduct(t *testing.T) {
	const n = 2*tileSide + 7 // six tiles
	rng, v := rand.New(rand.NewPCG(1, 2)), linalg.Vectors(2, n)
	for i := range n {
		v[0][i], v[1][i] = rng.NormFloat64(), rng.NormFloat64()
	}
	x, _ := data.FromFlat(n, 1, v[1])
	matrix, err := gram.New(t.Context(), kernel.MustParse("exp(-r^2)"), x)
	if err != nil {
		t.Fatal(err)
	}
	var first []float64
	for _, tiles := range []int{0, 2, 6} {
		cache := make(tileCache[float32], tiles)
		for range 2 {
			got := linalg.Vectors(1, n)
			if err := cache.products(t.Context(), matrix, got, v[:1]); err != nil {
				t.Fatal(err)
			}
			if first == nil {
				first = got[0]
			}
			if !slices.Equal(got[0], first) {
				t.Errorf("a cache of %d tiles changes the product", tiles)
			}
		}
	}
	for i, got := range first {
		want := 0.0
		for j, weight := range v[0] {
			want += weight * math.Exp(-math.Pow(v[1][i]-v[1][j], 2))
		}
		if !(math.Abs(got-want) <= n*1e-6) { // n values in float32
			t.Fatalf("row %d: got %g, want %g", i, got, want)
		}
	}
}
