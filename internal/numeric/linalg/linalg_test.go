package linalg

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// everyPath runs a test for each level of the processor, in both types. Its eps is the unit of rounding.
func everyPath(t *testing.T, single, double func(*testing.T, float64)) {
	t.Helper()
	defer func() { level = simd.Best() }()
	for _, level = range simd.Supported() {
		t.Run(level.String()+"/float32", func(t *testing.T) { single(t, 0x1p-24) })
		t.Run(level.String()+"/float64", func(t *testing.T) { double(t, 0x1p-53) })
	}
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

// normals returns a matrix with a padded stride, and the same numbers for gonum.
func normals[T Float](rng *rand.Rand, rows, columns int) (Matrix[T], *mat.Dense) {
	m, dense := NewMatrix[T](rows, columns+3).Slice(0, rows, 0, columns), mat.NewDense(rows, columns, nil)
	for i := range rows {
		for j := range columns {
			m.Row(i)[j] = T(rng.NormFloat64())
			dense.Set(i, j, float64(m.Row(i)[j]))
		}
	}
	return m, dense
}

func checkRows[T Float](t *testing.T, what string, row func(int) []T, want mat.Matrix, tolerance float64) {
	t.Helper()
	rows, _ := want.Dims()
	for i := range rows {
		for j, v := range row(i) {
			if !(math.Abs(float64(v)-want.At(i, j)) <= tolerance) {
				t.Fatalf("%s, entry (%d, %d) of %d rows: got %g, want %g ± %g", what, i, j, rows, v, want.At(i, j), tolerance)
			}
		}
	}
}

func testProducts[T Float](t *testing.T, eps float64) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, size := range [][3]int{{1, 1, 1}, {5, 63, 7}, {7, 65, 385}, {193, 20, 9}, {12, 390, 3}, {2, 3, 16*maxDepth + 1}} {
		c, want := normals[T](rng, size[0], size[1])
		a, denseA := normals[T](rng, size[0], size[2])
		b, denseB := normals[T](rng, size[2], size[1])
		bt, denseBT := normals[T](rng, size[1], size[2])
		must(t, errors.Join(Mul(t.Context(), c, a, b), MulTransposed(t.Context(), c, -1, a, bt)))
		var difference, product mat.Dense
		difference.Sub(denseB, denseBT.T())
		product.Mul(denseA, &difference)
		want.Add(want, &product)
		checkRows(t, "product", c.Row, want, 30*eps*float64(size[2]))
	}
}

func TestProducts(t *testing.T) { everyPath(t, testProducts[float32], testProducts[float64]) }

// decay returns the matrix ρ^|i−j|, whose factor, inverse and determinant have closed forms.
func decay[T Float](n int, rho float64) *Lower[T] {
	l, powers := NewLower[T](n), make([]T, n)
	for k := range powers {
		powers[k] = T(math.Pow(rho, float64(k)))
	}
	_ = l.EachStrip(context.Background(), func(strip Matrix[T], top int) error {
		for i := range strip.Rows {
			for j := range strip.Columns {
				strip.Row(i)[j] = powers[max(top+i-j, j-top-i)]
			}
		}
		return nil
	})
	return l
}

func testCholesky[T Float](t *testing.T, eps float64) {
	rng, ctx := rand.New(rand.NewPCG(3, 4)), t.Context()
	sizes := []int{1, 5, 63, 193, 401}
	if testing.Short() {
		sizes = []int{1, 5, 197}
	}
	for _, n := range sizes {
		// ρ^|i−j| + bᵀb has its eigenvalues between 1/3 and about 3 + 3n.
		l, tolerance := decay[T](n, 0.5), 100*eps*float64(n)
		b, denseB := normals[T](rng, 3, n)
		x, denseX := normals[T](rng, 7, n)
		dense := mat.NewSymDense(n, nil)
		for i := range n {
			for j, v := range l.Row(i) {
				dense.SetSym(i, j, float64(v))
			}
		}
		var want mat.Dense
		must(t, l.AddGram(ctx, b))
		dense.SymRankK(dense, 1, denseB.T())
		checkRows(t, "AddGram", l.Row, dense, tolerance)
		vectors, sums := NewMatrix[float64](x.Rows, n), NewMatrix[float64](x.Rows, n)
		Convert(vectors, x)
		must(t, l.MulVec(ctx, sums.Vectors(), vectors.Vectors()))
		want.Mul(denseX, dense)
		checkRows(t, "MulVec", sums.Row, &want, tolerance)

		var factor mat.Cholesky
		var triangle mat.TriDense
		factor.Factorize(dense)
		factor.LTo(&triangle)
		must(t, l.Cholesky(ctx))
		checkRows(t, "Cholesky", l.Row, &triangle, tolerance)
		if got := l.LogDeterminant(); !(math.Abs(got-factor.LogDet()) <= tolerance) {
			t.Errorf("log determinant of %d rows: got %g, want %g", n, got, factor.LogDet())
		}
		must(t, l.Solve(ctx, sums.Vectors()))
		checkRows(t, "Solve", sums.Row, denseX, 10*tolerance)
		var solved mat.Dense
		must(t, errors.Join(l.ForwardRows(ctx, x), solved.Solve(&triangle, denseX.T())))
		checkRows(t, "ForwardRows", x.Row, solved.T(), tolerance)

		var inverse mat.SymDense
		other := NewLower[T](n)
		other.Set(l)
		diagonal, err := other.InverseDiagonal(ctx)
		must(t, errors.Join(err, l.Invert(ctx), factor.InverseTo(&inverse)))
		checkRows(t, "Invert", l.Row, &inverse, tolerance)
		for i, v := range diagonal {
			if !(math.Abs(v-inverse.At(i, i)) <= tolerance) {
				t.Fatalf("inverse diagonal %d of %d: got %g, want %g", i, n, v, inverse.At(i, i))
			}
		}
	}
}

func TestCholesky(t *testing.T) { everyPath(t, testCholesky[float32], testCholesky[float64]) }

func TestTallStripsMatchClosedFormOnAnyThreads(t *testing.T) {
	if testing.Short() || level == simd.Portable {
		t.Skip("large")
	}
	const n, rho = 6100, 0.9
	var determinants []float64
	for threads := 1; threads <= 2; threads++ {
		l := decay[float32](n, rho)
		must(t, l.Cholesky(parallel.Limit(t.Context(), threads)))
		determinants = append(determinants, l.LogDeterminant())
	}
	if want := (n - 1) * math.Log(1-rho*rho); !(math.Abs(determinants[0]-want) < 0.01) || determinants[0] != determinants[1] {
		t.Errorf("log determinants %v, want %g", determinants, want)
	}
}

func TestCholeskyNamesTheBadPivot(t *testing.T) {
	l := decay[float64](300, 0.5)
	l.Row(250)[250] = 0.125 // The earlier rows explain ρ² of it.
	pivot, ok := errors.AsType[*PivotError](l.Cholesky(t.Context()))
	if !ok || pivot.Row != 250 || math.Abs(pivot.Pivot+0.125) > 1e-12 {
		t.Errorf("got %v", pivot)
	}
}

func TestPivotedCholeskyFindsTheRank(t *testing.T) {
	const n, rank = 300, 40
	rng := rand.New(rand.NewPCG(5, 6))
	_, x := normals[float64](rng, n, rank)
	var a mat.Dense
	a.Mul(x, x.T())
	diagonal := make([]float64, n)
	for i := range diagonal {
		diagonal[i] = a.At(i, i)
	}
	p, err := PivotedCholesky(t.Context(), diagonal, func(dst Matrix[float64], rows, columns []int) error {
		for k := range dst.Rows {
			i := k
			if rows != nil {
				i = rows[k]
			}
			for c, j := range columns {
				dst.Row(k)[c] = a.At(i, j)
			}
		}
		return nil
	}, 100, rng)
	must(t, err)
	if len(p.Pivots) != rank || slices.Max(p.Residual) != 0 {
		t.Fatalf("%d pivots leave %g", len(p.Pivots), slices.Max(p.Residual))
	}
	product := NewMatrix[float64](n, n)
	must(t, MulTransposed(t.Context(), product, 1, p.Factor, p.Factor))
	checkRows(t, "FFᵀ", product.Row, &a, 1e-9)
}

func TestConjugateGradientsSolveSeveralSystems(t *testing.T) {
	const n = 50
	a := decay[float64](n, 0.8)
	want, dense := normals[float64](rand.New(rand.NewPCG(7, 8)), 3, n)
	multiply := func(dst, x [][]float64) error {
		for _, v := range dst {
			clear(v)
		}
		return a.MulVec(t.Context(), dst, x)
	}
	identity := func(dst, x [][]float64) error {
		for c := range x {
			copy(dst[c], x[c])
		}
		return nil
	}
	x, r := NewMatrix[float64](3, n), Vectors(3, n)
	must(t, multiply(r, want.Vectors()))
	_, err := ConjugateGradients(multiply, identity, x.Vectors(), r, 200, func(_ int, _ []float64, energy float64) bool { return energy < 1e-24 })
	must(t, err)
	checkRows(t, "solution", x.Row, dense, 1e-10)
}

func TestLanczosFindsRepeatedEigenvalues(t *testing.T) {
	for _, n := range []int{3, 20, 400} {
		value := func(i int) float64 { return 1 / float64(1+i/2) }
		start, _ := normals[float64](rand.New(rand.NewPCG(9, 10)), 6, n)
		pairs, err := Lanczos(t.Context(), func(dst, x Matrix[float64]) error {
			for c := range x.Rows {
				for i, v := range x.Row(c) {
					dst.Row(c)[i] = value(i) * v
				}
			}
			return nil
		}, start, func(p *Eigenpairs) bool { return slices.Max(p.Residuals) < 1e-12 })
		must(t, err)
		for c := range min(n, start.Rows) {
			if !(math.Abs(pairs.Values[c]-value(c)) < 1e-12) {
				t.Errorf("n = %d: eigenvalue %d is %g, want %g", n, c, pairs.Values[c], value(c))
			}
		}
	}
}

func benchmarkFactor[T Float](b *testing.B, n int, invert bool) {
	b.Run(fmt.Sprintf("%T/%d/invert=%v", T(0), n, invert), func(b *testing.B) {
		a, l, flops := decay[T](n, 0.99), NewLower[T](n), math.Pow(float64(n), 3)/3
		for b.Loop() {
			b.StopTimer()
			l.Set(a)
			b.StartTimer()
			if must(b, l.Cholesky(b.Context())); invert {
				must(b, l.Invert(b.Context()))
			}
		}
		if invert {
			flops *= 3
		}
		b.ReportMetric(flops*float64(b.N)/float64(b.Elapsed().Nanoseconds()), "GFLOP/s")
	})
}

func BenchmarkCholesky(b *testing.B) {
	benchmarkFactor[float32](b, 10000, false)
	benchmarkFactor[float32](b, 3000, true)
	benchmarkFactor[float64](b, 4000, false)
	benchmarkFactor[float64](b, 3000, true)
}
