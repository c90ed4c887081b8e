package gram

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/kernel"
)

func TestColumnsGiveTheSameEntriesHoweverTheyArePacked(t *testing.T) {
	const n, width = 150, 20_000
	rng, values := rand.New(rand.NewPCG(1, 2)), make([]float64, n*width)
	for i := range values {
		values[i] = rng.Float64() - 0.5
	}
	x, _ := data.FromFlat(n, width, values)
	m, err := New(t.Context(), kernel.MustParse("rbf(gamma=0.001)"), x)
	if err != nil {
		t.Fatal(err)
	}
	rows, list := []int{7, 149}, rng.Perm(n)
	want := make([]float32, len(rows)*n)
	if err := Block(t.Context(), m, want, n, rows, list); err != nil {
		t.Fatal(err)
	}
	for bytes, parts := range map[int64]int{0: 0, 1 << 30: 2} {
		var c Columns[float32]
		got := make([]float32, len(want))
		if err := c.Set(t.Context(), m, list, bytes); err != nil || len(c.parts) != parts {
			t.Fatalf("%d bytes give %d parts (error %v)", bytes, len(c.parts), err)
		}
		if err := c.Block(t.Context(), got, n, rows); err != nil || !slices.Equal(got, want) {
			t.Errorf("%d parts give other entries (error %v)", parts, err)
		}
	}
}
