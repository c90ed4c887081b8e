package gram

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/kernel"
)

func TestNarrowRowsGiveTheValuesOfWideOnes(t *testing.T) {
	const rows, columns = 20, 67
	rng := rand.New(rand.NewPCG(1, 2))
	// Decoding stores whole numbers up to 255 as bytes.
	draw := func(values, step int) (both [2]*data.Rows) {
		flat := make([]float64, rows*columns)
		for k := range flat {
			flat[k] = float64(step * rng.IntN(values))
		}
		both[0], _ = data.FromFlat(rows, columns, flat)
		encoded, _ := dataset.RowsOf(both[0]).AppendBinary(nil)
		if both[1], _ = dataset.DecodeRows[data.Rows](encoded); dataset.RowsOf(both[1]).NarrowRow(0) == nil {
			t.Fatal("the rows are not narrow")
		}
		return both
	}
	sets := [][2]*data.Rows{draw(2, 1), draw(2, 255), draw(100, 1), draw(256, 1)}
	for _, level := range simd.Supported() {
		for p, points := range sets {
			for q, queries := range sets {
				var blocks [2][]float64
				for form := range blocks {
					blocks[form] = make([]float64, rows*rows)
					b, err := NewBasis[float64](atLevel(t.Context(), level), kernel.MustParse("t - r"), points[form])
					if err == nil {
						err = b.Block(t.Context(), blocks[form], rows, queries[form])
					}
					if err != nil {
						t.Fatal(err)
					}
				}
				if !slices.Equal(blocks[0], blocks[1]) {
					t.Errorf("%v: points %d and queries %d differ", level, p, q)
				}
			}
		}
	}
}

func TestSingleRowsGiveTheValuesOfWideOnes(t *testing.T) {
	const columns = 1031
	rng := rand.New(rand.NewPCG(1, 2))
	picked := make([]int, 70)
	for _, rows := range []int{100, 4100} { // On either side of the size from which rows are widened each time.
		flat := make([]float64, rows*columns)
		for k := range flat {
			flat[k] = math.Ldexp(float64(rng.IntN(1<<20)-1<<19), -20)
		}
		for i := range picked {
			picked[i] = rng.IntN(rows)
		}
		wide, _ := data.FromFlat(rows, columns, flat)
		encoded, _ := dataset.RowsOf(wide).AppendBinary(nil)
		single, _ := dataset.DecodeRows[data.Rows](encoded)
		if dataset.RowsOf(single).SingleRow(0) == nil {
			t.Fatal("the rows are not float32")
		}
		if !slices.Equal(blockOf[float32](t, single, picked), blockOf[float32](t, wide, picked)) ||
			!slices.Equal(blockOf[float64](t, single, picked), blockOf[float64](t, wide, picked)) {
			t.Errorf("%d rows: the blocks differ", rows)
		}
	}
}

func blockOf[T Float](t *testing.T, x *data.Rows, rows []int) []T {
	block := make([]T, len(rows)*len(rows))
	m, err := New(t.Context(), kernel.MustParse("t - r"), x)
	if err == nil {
		err = Block(t.Context(), m, block, len(rows), rows, rows)
	}
	if err != nil {
		t.Fatal(err)
	}
	return block
}
