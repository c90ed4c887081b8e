package features_test

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/features"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/resource"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func monomials(t testing.TB, formula string, columns int) *features.Map {
	return must(features.Monomials(t.Context(), kernel.MustParse(formula), columns))
}

// points draws rows of the given length.
func points(rng *rand.Rand, rows, columns int, length float64) *data.Rows {
	values := make([]float64, rows*columns)
	for row := range slices.Chunk(values, columns) {
		for j := range row {
			row[j] = rng.NormFloat64()
		}
		floats.Scale(length/floats.Norm(row, 2), row)
	}
	return must(data.FromFlat(rows, columns, values))
}

// worstError returns the largest |k(x,y) − Φ(x)·Φ(y)|, and k(x,x) of the first row.
func worstError(t *testing.T, m *features.Map, k *kernel.Kernel, x *data.Rows) (worst, size float64) {
	phi := must(m.Apply(t.Context(), x))
	if names := slices.Compact(slices.Sorted(slices.Values(m.Names()))); len(names) != m.Len() {
		t.Errorf("%v has %d names for %d features", k, len(names), m.Len())
	}
	for i := range x.Len() {
		for j := range i + 1 {
			worst = max(worst, math.Abs(k.Eval(x.Row(i).Value, x.Row(j).Value)-floats.Dot(phi.Row(i).Value, phi.Row(j).Value)))
		}
	}
	return worst, k.Eval(x.Row(0).Value, x.Row(0).Value)
}

// The expected values are eq 2-4 and 10-13 of Wiskott's notes on the kernel trick.
func TestWiskottsMaps(t *testing.T) {
	const a, b = 3, -5
	r2, r3, r6 := math.Sqrt(2), math.Sqrt(3), math.Sqrt(6)
	for _, c := range []struct {
		formula, names string
		want           []float64
	}{
		{"(1+t)^2", "const x1 x2 x1^2 x1*x2 x2^2", []float64{1, r2 * a, r2 * b, a * a, r2 * (a * b), b * b}},
		{"(1+t)^3", "const x1 x2 x1^2 x1*x2 x2^2 x1^3 x1^2*x2 x1*x2^2 x2^3",
			[]float64{1, r3 * a, r3 * b, r3 * (a * a), r6 * (a * b), r3 * (b * b), a * a * a, r3 * (a * a * b), r3 * (a * b * b), b * b * b}},
	} {
		m := monomials(t, c.formula, 2)
		got := must(m.Apply(t.Context(), must(data.FromSlices([][]float64{{a, b}})))).Row(0).Value
		if names := strings.Join(m.Names(), " "); names != c.names || !slices.Equal(got, c.want) {
			t.Errorf("%s gives %s = %v, want %s = %v", c.formula, names, got, c.names, c.want)
		}
	}
}

func TestNamesSayWhichMonomial(t *testing.T) {
	m, primes := monomials(t, "t^4", 3), map[string]float64{"a": 2, "b": 3, "c": 5}
	at := must(m.Apply(t.Context(), must(data.FromSlices([][]float64{{2, 3, 5}, {1, 1, 1}}))))
	for j, name := range m.Names("a", "b", "c") {
		want := must(kernel.Parse(strings.NewReplacer("a", "2", "b", "3", "c", "5").Replace(name))).Eval(nil, nil)
		if got := at.Row(0).Value[j] / at.Row(1).Value[j]; !(math.Abs(got-want) < 1e-12) {
			t.Errorf("%s at %v is %v, want %v", name, primes, got, want)
		}
	}
}

func TestMonomialsGiveTheKernel(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	type example struct {
		formula string
		columns int
		length  float64
	}
	examples := []example{
		{"7", 3, 1}, {"t", 1, 2}, {"t^9", 1, 2}, {"pi*t + sqrt(2)*t^3", 4, 1}, {"(1-t^5)/(1-t)", 3, 0.9}, {"poly", 17, 1},
		{"(1+t)^2 - 2*t", 3, 1}, {"(1 + t/1e6)^150", 2, 1000}, {"(1e-100*t)^8", 2, 1e50}, {"gegenbauer(3, 1, 0, 1)", 3, 1},
	}
	for range 30 {
		formula := fmt.Sprintf("(%d + %.2f*t)^%d + %d*t^%d", rng.IntN(3), 0.1+rng.Float64(), 1+rng.IntN(4), rng.IntN(3), rng.IntN(7))
		examples = append(examples, example{formula, 1 + rng.IntN(7), 3 * rng.Float64()})
	}
	for _, e := range examples {
		k, m := kernel.MustParse(e.formula), monomials(t, e.formula, e.columns)
		if worst, size := worstError(t, m, k, points(rng, 5, e.columns, e.length)); !(worst <= 1e-13*size) || m.Truncation() != 0 {
			t.Errorf("%+v: the error is %g of %g", e, worst, size)
		}
		if count := must(features.CountMonomials(t.Context(), k, e.columns)); count.Int64() != int64(m.Len()) {
			t.Errorf("%+v: counted %v of %d features", e, count, m.Len())
		}
	}
}

func TestSparseRowsGiveTheSameFeatures(t *testing.T) {
	sparse := must(data.FromSparse([]data.SparseRow{{Index: []uint64{1, 9}, Value: []float64{0.6, 0.8}}, {Index: []uint64{5}, Value: []float64{1}}}))
	dense := must(data.FromSlices([][]float64{{0.6, 0, 0.8}, {0, 1, 0}}))
	for _, m := range []*features.Map{monomials(t, "poly", 3), must(features.Harmonics(t.Context(), kernel.MustParse("rbf"), 3, 3))} {
		for i := range 2 {
			if got, want := must(m.Apply(t.Context(), sparse)).Row(i), must(m.Apply(t.Context(), dense)).Row(i); !slices.Equal(got.Value, want.Value) {
				t.Errorf("row %d is %v, want %v", i, got, want)
			}
		}
	}
}

// The error on the diagonal is the whole tail, so the bound is reached.
func TestHarmonicsErrByTheirTruncation(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, c := range []struct {
		formula            string
		dim, degree, count int
	}{{"exp(t)", 2, 5, 11}, {"exp(t)", 3, 20, 441}, {"ntk", 5, 5, 1 + 5 + 14 + 55}, {"exp(-r)", 3, 9, 100}, {"t^2", 4, 100, 10}} {
		k := kernel.MustParse(c.formula)
		m := must(features.Harmonics(t.Context(), k, c.dim, c.degree))
		if worst, _ := worstError(t, m, k, points(rng, 8, c.dim, 1)); !(math.Abs(worst-m.Truncation()) < 1e-13) || m.Len() != c.count {
			t.Errorf("%+v: %d features err by %g, and say %g", c, m.Len(), worst, m.Truncation())
		}
	}
}

func TestRefusals(t *testing.T) {
	refused := func(want string) func(any, error) {
		return func(_ any, err error) {
			t.Helper()
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want an error with %q", err, want)
			}
		}
	}
	ctx, parse := t.Context(), kernel.MustParse
	for _, formula := range []string{"exp(t)", "1 + r^2", "s*t", "t^1.5"} {
		if _, err := features.Monomials(ctx, parse(formula), 2); !errors.Is(err, features.ErrNotPolynomial) {
			t.Errorf("%s: got %v", formula, err)
		}
	}
	refused("t^1 is -2")(features.Monomials(ctx, parse("(1-t)^2"), 2))
	refused("is zero")(features.Monomials(ctx, parse("t - t"), 2))
	refused("limit is 1000")(features.Monomials(ctx, parse("t^100000"), 1))
	refused("2515874132157 features")(features.Monomials(ctx, parse("(1+t)^5"), 784))
	refused("fits in no memory")(features.Harmonics(ctx, parse("exp(t)"), 784, 10))
	refused("degree 2 is -")(features.Harmonics(ctx, parse("tanh(1+t)"), 3, 4))
	refused("degree 4 is -")(features.Harmonics(ctx, parse("(1+t)^2.5"), 3, 1))

	x := must(data.FromSlices([][]float64{{1, 0}, {1e200, 0}}))
	refused("row 2: feature 1 overflows")(monomials(t, "t^2", 2).Apply(ctx, x))
	refused("have 2 columns")(monomials(t, "t^2", 3).Apply(ctx, x))
	refused("row 2: the length is 1e+200")(must(features.Harmonics(ctx, parse("exp(t)"), 2, 2)).Apply(ctx, x))
	small := must(features.Monomials(ctx, parse("t^2"), 2))
	refused("3 features on 100 rows")(small.Apply(resource.With(ctx, resource.Options{Memory: 1000}), must(data.FromFlat(100, 2, make([]float64, 200)))))
}

func BenchmarkMonomials(b *testing.B) {
	for _, c := range [][2]int{{16, 4}, {100, 2}, {3, 20}} {
		b.Run(fmt.Sprintf("columns=%d/degree=%d", c[0], c[1]), func(b *testing.B) {
			m, x := monomials(b, fmt.Sprint("(1+t)^", c[1]), c[0]), points(rand.New(rand.NewPCG(1, 2)), 256, c[0], 1)
			dst := make([]float64, x.Len()*m.Len())
			for b.Loop() {
				must(0, m.Evaluate(b.Context(), dst, x, 0))
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(dst)), "ns/value")
		})
	}
}
