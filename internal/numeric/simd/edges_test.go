package simd

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func normals[T Float](rng *rand.Rand, n int) []T {
	x := make([]T, n)
	for i := range x {
		x[i] = T(rng.NormFloat64())
	}
	return x
}

func TestRowsRoundAsTilesDo(t *testing.T) { everyPath(t, rowsRoundAsTiles, rowsRoundAsTiles) }

func rowsRoundAsTiles[T Float](t *testing.T, r *Routines[T], _ float64) {
	const depth = 5 * SumBlock
	rng, width := rand.New(rand.NewPCG(9, 10)), r.Product.Width
	x, b, weights := normals[T](rng, TileRows*depth), normals[T](rng, depth*width), normals[float64](rng, depth)
	a := [TileRows][]T(slices.Collect(slices.Chunk(x, depth)))
	tile, rows := make([]T, TileRows*width), make([]T, TileRows*width)
	var tileSums, rowSums [TileRows]float64
	r.Product.Tile(tile, width, &a, b, 0, 1, false)
	r.SumTile(tileSums[:], 1, x, depth, weights)
	for i, row := range a {
		r.Product.Row(rows[i*width:], width, &[TileRows][]T{row}, b, 0, 1, false)
		r.SumRow(rowSums[i:], 1, row, depth, weights)
	}
	if !slices.Equal(tile, rows) || tileSums != rowSums {
		t.Errorf("tiles give %v and %v, but rows %v and %v", tile, tileSums, rows, rowSums)
	}
}

func TestDistanceTilesRoundAsTwoPassesDo(t *testing.T) { everyPath(t, distanceTiles, distanceTiles) }

func distanceTiles[T Float](t *testing.T, r *Routines[T], _ float64) {
	const depth, width = 11, 2 * Block
	rng, panel := rand.New(rand.NewPCG(9, 10)), r.Product.Width
	b, rows, columns := normals[T](rng, depth*width), normals[T](rng, TileRows), normals[T](rng, width)
	a := [TileRows][]T(slices.Collect(slices.Chunk(normals[T](rng, TileRows*depth), depth)))
	got, want := make([]T, TileRows*width), make([]T, TileRows*width)
	r.DistanceTile(got, width, &a, b, depth*panel, width/panel, rows, columns)
	r.Product.Tile(want, width, &a, b, depth*panel, width/panel, false)
	r.OuterSum(want, want, -2, rows, columns)
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestOutersAndConversionsAreExact(t *testing.T) { everyPath(t, outers, outers) }

func outers[T Float](t *testing.T, r *Routines[T], _ float64) {
	const height, width, guard = 3, 2 * Block, 7
	rng := rand.New(rand.NewPCG(11, 12))
	src, rows, columns := wholes[T](rng, height*width, 50), wholes[T](rng, height, 50), wholes[T](rng, width, 50)
	integers := wholes[uint32](rng, len(src), 1<<24)
	for i := range integers {
		integers[i] -= 1 << 23
	}
	check := func(name string, run func(dst []T), want func(at int) T) {
		dst := slices.Repeat([]T{guard}, len(src)+1)
		run(dst[:len(src)])
		for at, got := range dst[:len(src)] {
			if got != want(at) {
				t.Fatalf("%s: entry %d is %v, want %v", name, at, got, want(at))
			}
		}
		if dst[len(src)] != guard {
			t.Errorf("%s wrote past its end", name)
		}
	}
	check("sum", func(dst []T) { r.OuterSum(dst, src, -2, rows, columns) },
		func(at int) T { return -2*src[at] + rows[at/width] + columns[at%width] })
	check("product", func(dst []T) { r.OuterProduct(dst, src, -2, rows, columns) },
		func(at int) T { return -2 * src[at] * rows[at/width] * columns[at%width] })
	check("integers", func(dst []T) { r.OuterSumOfIntegers(dst, integers, -1, rows, columns) },
		func(at int) T { return rows[at/width] + columns[at%width] - T(int32(integers[at])) })
	check("bytes", func(dst []T) { r.OuterSumOfBytes(dst, integers, -2, rows, columns) },
		func(at int) T { return rows[at/width] + columns[at%width] - 2*T(AsBytes(integers)[at]) })
}

func TestPowersAndPolynomialsOfEveryDegree(t *testing.T) { everyPath(t, degrees, degrees) }

func degrees[T Float](t *testing.T, r *Routines[T], _ float64) {
	x, power, sum := slices.Repeat([]T{-2}, Block), make([]T, Block), make([]T, Block)
	for n := 1; n <= 20; n++ {
		r.Maps[Power](power, x, nil, &[4]T{1}, nil, n)
		r.Maps[Polynomial](sum, x, nil, &[4]T{1}, slices.Repeat([]T{3}, n), 0) // a geometric series
		want := T(math.Pow(-2, float64(n)))
		if slices.Min(power) != want || slices.Max(power) != want || slices.Min(sum) != 1-want || slices.Max(sum) != 1-want {
			t.Errorf("n = %d: got %v and %v, want %v and %v", n, power, sum, want, 1-want)
		}
	}
}

func TestLogAtTheEndsOfItsRange(t *testing.T) { everyPath(t, logEnds, logEnds) }

func logEnds[T Float](t *testing.T, r *Routines[T], eps float64) {
	tiny, huge := 0x1p-1022, math.MaxFloat64
	if Size[T]() == 4 {
		tiny, huge = 0x1p-126, math.MaxFloat32
	}
	x, got := make([]T, Block), make([]T, Block)
	copy(x, []T{T(tiny), T(huge), T(tiny / 2), T(tiny / 1024)})
	r.Maps[Log](got, x, nil, &[4]T{1}, nil, 0)
	for i, v := range x[:4] {
		want, flushed := math.Ln2*math.Log2(float64(v)), float64(v) < tiny && math.IsInf(float64(got[i]), -1)
		if !flushed && !(math.Abs(float64(got[i])-want) <= 6*eps*math.Abs(want)) {
			t.Errorf("log %v: got %v, want %v", v, got[i], want)
		}
	}
}

func TestScansPassOverNaN(t *testing.T) { everyPath(t, scansWithNaN, scansWithNaN) }

func scansWithNaN[T Float](t *testing.T, r *Routines[T], _ float64) {
	const n = 2 * ScanBlock
	zeros, k := make([]T, n), make([]T, n)
	for at := range n {
		grad := slices.Repeat([]T{T(math.NaN())}, n)
		grad[at] = 3
		i := r.Step(grad, zeros, k, k, 1)
		if j, gap := r.Partner(grad, zeros, zeros, k, 1, 1, 1); i != at || j != at || gap != 2 {
			t.Errorf("with one number at %d: got %d, %d and a gap of %v", at, i, j, gap)
		}
	}
	// With nothing to choose, the index must still be one that the caller can look up.
	for _, v := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		grad := slices.Repeat([]T{T(v)}, n)
		i := r.Step(grad, zeros, k, k, 1)
		if j, _ := r.Partner(grad, zeros, zeros, k, 1, 1, 1); i >= n || j >= n {
			t.Errorf("with only %v: got %d and %d", v, i, j)
		}
	}
}
