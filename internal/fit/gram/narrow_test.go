package gram

import (
	"context"
	"fmt"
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

func TestListedRowsGiveExactProducts(t *testing.T) {
	const n = 600 // more than a chunk
	rng := rand.New(rand.NewPCG(3, 4))
	draw := func(rows, columns, top int, density float64) [][]float64 {
		return table(rows, columns, func() float64 {
			if rng.Float64() < density {
				return float64(1 + rng.IntN(top))
			}
			return 0
		})
	}
	for _, c := range []struct {
		columns, top int
		density      float64
		crowded      int // a point that is not sampled has this many ones
		want         listing
	}{
		{123, 1, 0.03, 0, listedOnes}, {301, 1, 0.05, mostOnes, listedOnes}, {301, 1, 0.05, mostOnes + 1, unlisted},
		{123, 1, 0.5, 0, unlisted}, {431, 255, 0.2, 0, listedWords}, {431, 255, 0.9, 0, unlisted},
	} {
		points, queries := draw(n, c.columns, c.top, c.density), draw(9, c.columns, c.top, c.density)
		clear(points[6])
		copy(points[6], slices.Repeat([]float64{1}, c.crowded))
		queries[2], queries[3], queries[4] = points[6], slices.Repeat([]float64{1}, c.columns), make([]float64, c.columns)
		k := kernel.MustParse("t + r^2/1024")
		want := direct(k, queries, points)
		everyLevel(t, func(t *testing.T, ctx context.Context) {
			b := must(NewBasis[float64](ctx, k, must(data.FromSlices(points))))
			if v := b.engine.views[0]; v.storage != narrowStorage || v.listing != c.want && (c.top == 1 || v.narrow.List != nil) {
				t.Fatalf("%+v: got storage %d and listing %d", c, v.storage, v.listing)
			}
			got := make([]float64, len(want))
			if err := b.Block(ctx, got, n, must(data.FromSlices(queries))); err != nil {
				t.Fatal(err)
			}
			checkBlock(t, fmt.Sprintf("%+v", c), got, want, 1e-15)
		})
	}
}

func TestWideSparseCountsStaySparse(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, top := range []int{1, 9} {
		x := table(100, 20000, func() float64 { return float64((1 + rng.IntN(top)) * (rng.IntN(700) / 699)) })
		everyLevel(t, func(t *testing.T, ctx context.Context) {
			if got := must(newPoints(ctx, kernel.MustParse("t"), sparseRows(x))).views[0].storage; got != sparseStorage {
				t.Errorf("counts up to %d have storage %d", top, got)
			}
		})
	}
}
