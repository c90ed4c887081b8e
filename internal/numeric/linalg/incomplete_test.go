package linalg

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// gaussian returns a Gaussian kernel's matrix on random points of a plane, and its blocks.
func gaussian[T Float](n int) (*mat.Dense, BlockFunc[T]) {
	_, x := normals[float64](rand.New(rand.NewPCG(1, 2)), n, 2)
	k := mat.NewDense(n, n, nil)
	k.Apply(func(i, j int, _ float64) float64 {
		a, b := x.At(i, 0)-x.At(j, 0), x.At(i, 1)-x.At(j, 1)
		return math.Exp(-3 * (a*a + b*b))
	}, k)
	return k, func(dst Matrix[T], rows, columns []int) error {
		for i, row := range rows {
			for j, column := range columns {
				dst.Row(i)[j] = T(k.At(row, column))
			}
		}
		return nil
	}
}

func testSymmetric[T Float](t *testing.T, eps float64) {
	for _, n := range []int{1, 191, 2*taskRows + 7} {
		k, block := gaussian[T](n)
		for _, count := range []int{1, fewVectors, 17} {
			x, denseX := normals[float64](rand.New(rand.NewPCG(3, 4)), count, n)
			var want mat.Dense
			want.Mul(denseX, k)
			var first []float64
			for threads, bytes := range []int64{0, SymmetricBytes[T](n) / 2, math.MaxInt64} {
				s, got := NewSymmetric(n, block, bytes), NewMatrix[float64](count, n)
				for range 2 {
					must(t, s.Mul(parallel.Limit(t.Context(), threads), got.Vectors(), x.Vectors()))
					checkRows(t, "product", got.Row, &want, 4*eps*float64(n))
					if first == nil {
						first = slices.Clone(got.Data)
					}
					if !slices.Equal(got.Data, first) {
						t.Fatalf("keeping %d bytes changes the product of %d rows", bytes, n)
					}
				}
			}
		}
	}
}

func TestSymmetricProductsIgnoreWhatIsKept(t *testing.T) {
	everyPath(t, testSymmetric[float32], testSymmetric[float64])
}

func TestWideSquaresCoverTheMatrix(t *testing.T) {
	if testing.Short() {
		t.Skip("large")
	}
	const n = 24*taskRows + 5
	s := NewSymmetric(n, func(dst Matrix[float32], rows, columns []int) error {
		for i, row := range rows {
			for j, column := range columns {
				dst.Row(i)[j] = float32(row + column)
			}
		}
		return nil
	}, SymmetricBytes[float32](n)/2)
	for _, count := range []int{1, fewVectors + 1} {
		got := Vectors(count, n)
		must(t, s.Mul(t.Context(), got, slices.Repeat([][]float64{slices.Repeat([]float64{1}, n)}, count)))
		for i, v := range got[count-1] {
			if want := float64(n*i + n*(n-1)/2); v != want || s.side == taskRows { // A tile's sums are exact.
				t.Fatalf("row %d in squares of %d: got %g, want %g", i, s.side, v, want)
			}
		}
	}
}

func testIncomplete[T Float](t *testing.T, eps float64) {
	const n = 3*StripWidth + 37
	ctx := t.Context()
	k, block := gaussian[T](n)
	b, denseB := normals[float64](rand.New(rand.NewPCG(3, 4)), 2, n)
	noise := make([]float64, n)
	for i := range noise {
		noise[i] = 0.1 * float64(1+i%3)
	}
	worst := func(x [][]float64) (share float64) {
		for c, v := range x {
			var image mat.VecDense
			image.MulVec(k, mat.NewVecDense(n, v))
			r := floats.MulTo(make([]float64, n), noise, v)
			floats.Add(r, image.RawVector().Data)
			share = max(share, floats.Distance(r, b.Row(c), 2)/mat.Norm(denseB.RowView(c), 2))
		}
		return share
	}
	_, faster := simd.Halves(level)
	for _, harmless := range []float64{0, 1} {
		// The factor is exact if one cluster holds the rest.
		for _, size := range []int{StripWidth, 3 * StripWidth} {
			f := NewIncomplete(block, slices.Repeat([]float64{1}, n), noise, harmless)
			must(t, f.Extend(ctx))
			must(t, f.Finish(ctx, size))
			// Each of about √n entries near a row errs by a unit, and the solution is up to ten times the right side.
			unit, narrow := 4*eps, f.strips[0].isNarrow()
			if narrow {
				unit = 1.0 / narrowLength
			}
			x := Clone(b.Vectors())
			steps, err := f.Schur(math.MaxInt64).Solve(ctx, x, 100, func(_ int, size float64) bool { return size < 100*eps })
			must(t, err)
			if got := worst(x); !(got < 10*math.Sqrt(n)*unit) || (steps > 0) != (size == StripWidth) || steps == 100 || narrow != (faster && harmless > 0 && simd.Size[T]() == 4) {
				t.Errorf("clusters of %d, narrow %v: %d steps leave a residual of %g", size, narrow, steps, got)
			}
		}
	}
}

func TestIncompleteFactorsSolveTheSystem(t *testing.T) {
	if testing.Short() {
		testIncomplete[float32](t, 0x1p-24)
		return
	}
	everyPath(t, testIncomplete[float32], testIncomplete[float64])
}

func TestFixedKeepsThirtyOneBits(t *testing.T) {
	defer func() { level = simd.Best() }()
	rng := rand.New(rand.NewPCG(1, 2))
	for _, level = range simd.Supported() {
		for _, size := range [][2]int{{1, 1}, {5, 63}, {6, 73}} {
			rows, columns := size[0], size[1]
			m, dense := normals[float64](rng, rows, columns)
			x, denseX := normals[float64](rng, 2, columns)
			y, denseY := normals[float64](rng, 2, rows)
			f, down, across := NewFixed(1+rows, columns), NewMatrix[float64](2, rows), NewMatrix[float64](2, columns)
			for i, row := range m.Vectors() {
				f.SetRow(1+i, row)
			}
			FixedBand{f, 1, 1 + rows}.AddProducts(down.Vectors(), x.Vectors())
			FixedBand{f, 1, 1 + rows}.AddTransposedProducts(across.Vectors(), 1, y.Vectors())
			var buffer Matrix[float64]
			var wantDown, wantAcross mat.Dense
			wantDown.Mul(denseX, dense.T())
			wantAcross.Mul(denseY, dense)
			const rounding = 5 * 0x1p-32 // No entry exceeds 5.
			checkRows(t, "row", func(i int) []float64 { return f.Row(&buffer, 1+i) }, dense, rounding)
			checkRows(t, "product", down.Row, &wantDown, rounding*float64(columns))
			checkRows(t, "transposed product", across.Row, &wantAcross, rounding*5*float64(rows))
		}
	}
}

func TestInvertRoughlyKeepsFiveDigits(t *testing.T) {
	const n = taskRows + 31
	k, _ := gaussian[float64](n)
	l := NewLower[float64](n)
	for i := range n {
		k.Set(i, i, 2)
		copy(l.Row(i), k.RawRowView(i))
	}
	must(t, l.Cholesky(t.Context()))
	must(t, InvertRoughly(t.Context(), l))
	var want mat.Dense
	must(t, want.Inverse(k))
	checkRows(t, "inverse", l.Row, &want, 1e-5)
}
