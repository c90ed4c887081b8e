package gram

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/kernel"
)

// The shape of a block chooses the routines: a row or a tile, fused or not, written in place or copied.
func TestAnEntryIsTheSameInEveryBlock(t *testing.T) {
	const n = 40
	rng := rand.New(rand.NewPCG(1, 2))
	for _, s := range samples(n) {
		for _, formula := range []string{"rbf(0.3)", "(1+t)^3", "t"} {
			everyLevel(t, func(t *testing.T, ctx context.Context) {
				m := must(New(ctx, kernel.MustParse(formula), s.rows()))
				if !sameInEveryBlock[float32](t, rng, m) || !sameInEveryBlock[float64](t, rng, m) {
					t.Errorf("%s, %s: an entry depends on its block", s.name, formula)
				}
			})
		}
	}
}

func sameInEveryBlock[T Float](t *testing.T, rng *rand.Rand, m *Matrix) bool {
	draw := func(count int) (list []int) {
		for range count {
			list = append(list, rng.IntN(m.n))
		}
		return list
	}
	whole := make([]T, m.n*m.n)
	err, same := Block(t.Context(), m, whole, m.n, nil, nil), true
	for _, shape := range [][2]int{{1, 1}, {1, 600}, {7, 3}, {8, 700}} {
		rows, columns := draw(shape[0]), draw(shape[1])
		got := make([]T, len(rows)*len(columns))
		err = errors.Join(err, Block(t.Context(), m, got, len(columns), rows, columns))
		for at, v := range got {
			same = same && v == whole[rows[at/len(columns)]*m.n+columns[at%len(columns)]]
		}
	}
	if err != nil {
		t.Fatal(err)
	}
	return same
}

func TestSparseSymmetricSpansBands(t *testing.T) {
	rng, s := rand.New(rand.NewPCG(3, 4)), samples(30)[4]
	m, rows := must(New(t.Context(), kernel.MustParse("rbf(0.3)"), s.rows())), make([]int, sparseChunk/2+21)
	for i := range rows {
		rows[i] = rng.IntN(m.n)
	}
	n := len(rows)
	got, want := make([]float32, n*n), make([]float32, n*n)
	if err := errors.Join(Symmetric(t.Context(), m, got, n, rows), Block(t.Context(), m, want, n, rows, rows)); err != nil {
		t.Fatal(err)
	}
	if s.storage != sparseStorage || !slices.Equal(got, want) {
		t.Error("the mirrored block differs")
	}
}

func TestARowBeyondThePointsIsCheckedForOverflow(t *testing.T) {
	points := must(data.FromSlices(table(leastDirect, 9, rand.New(rand.NewPCG(5, 6)).Float64)))
	b := must(NewBasis[float32](t.Context(), kernel.MustParse("(1+t)^4"), points))
	if !b.engine.staysFinite {
		t.Fatal("the points themselves are checked")
	}
	x := must(data.FromSlices([][]float64{slices.Repeat([]float64{0.5}, 9), slices.Repeat([]float64{1e12}, 9)}))
	if err := b.Block(t.Context(), make([]float32, 2*b.Len()), b.Len(), x); !IsUndefined(err) {
		t.Errorf("got %v, want an overflow", err)
	}
}
