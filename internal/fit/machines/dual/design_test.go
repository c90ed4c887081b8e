package dual

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mercer-kernels/mercer/data"
)

// The memory budget decides whether the columns are listed, and so must not change a digit.
func TestListedOnesGiveTheSumsOfTheirRows(t *testing.T) {
	const columns = 20
	rng := rand.New(rand.NewPCG(1, 2))
	starts, indices, u := []int{0}, []int32{}, make([]float64, columns)
	for i := range 30 {
		for j := range int32(columns) {
			if u[j] = rng.NormFloat64(); rng.IntN(30) < i {
				indices = append(indices, j)
			}
		}
		starts = append(starts, len(indices))
	}
	values := slices.Repeat([]float64{1}, len(indices))
	values[len(values)-1] = 2
	x, err := data.FromCSR(columns, starts, indices, values)
	if err != nil {
		t.Fatal(err)
	}
	rows := rng.Perm(29)
	listed, plain := newDesign(x, rows, math.MaxInt64), newDesign(x, rows, 0)
	if listed.starts == nil || plain.starts != nil || newDesign(x, append(rows, 29), math.MaxInt64).starts != nil {
		t.Fatal("columns must be listed just where they fit the budget and all entries are 1")
	}
	sums := func(d *design) []float64 {
		triangle, all := make([][]float64, columns), slices.Clone(u)
		for j := range triangle {
			triangle[j] = make([]float64, j+1)
		}
		for i := range rows {
			weight := d.dotsWith(u)(i)
			d.addTo(all, weight, i)
			d.addSquareTo(triangle, weight, i)
		}
		return append(all, slices.Concat(triangle...)...)
	}
	if !slices.Equal(sums(listed), sums(plain)) {
		t.Error("the sums differ")
	}
}
