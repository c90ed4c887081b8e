package gram

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr/exprtest"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/resource"
)

func must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

func table(n, columns int, value func() float64) [][]float64 {
	x := make([][]float64, n)
	for i := range x {
		for range columns {
			x[i] = append(x[i], value())
		}
	}
	return x
}

func sparseRows(x [][]float64) *data.Rows {
	rows := make([]data.SparseRow, len(x))
	for i := range x {
		for j, v := range x[i] {
			if v != 0 || i == 0 { // the first row names every column
				rows[i].Index, rows[i].Value = append(rows[i].Index, uint64(j)), append(rows[i].Value, v)
			}
		}
	}
	return must(data.FromSparse(rows))
}

// A sample is a table that should be given a certain storage.
type sample struct {
	name    string
	x       [][]float64
	sparse  bool
	storage storage
}

func (s sample) rows() *data.Rows {
	if s.sparse {
		return sparseRows(s.x)
	}
	return must(data.FromSlices(s.x))
}

// samples have rows about 1 long, with a zero row and a repeated one among them.
func samples(n int) []sample {
	rng := rand.New(rand.NewPCG(1, 2))
	sometimes := func(p float64, value func() float64) func() float64 {
		return func() float64 {
			if rng.Float64() < p {
				return value()
			}
			return 0
		}
	}
	normal := func(size float64) func() float64 { return func() float64 { return size * rng.NormFloat64() } }
	text := table(n, 700, sometimes(0.01, normal(0.3)))
	for i := range text {
		text[i][3] = rng.Float64()
	}
	list := []sample{
		{"narrow floats", table(n, 3, normal(0.5)), false, floatStorage},
		{"wide floats", table(n, 530, normal(0.04)), false, floatStorage},
		{"off centre", table(n, 17, func() float64 { return 0.2 + 0.05*rng.NormFloat64() }), false, floatStorage},
		{"half sparse", table(n, 20, sometimes(0.3, normal(0.4))), true, floatStorage},
		{"text", text, true, sparseStorage},
		{"rare words", table(n, 100*n, sometimes(0.1/float64(n), normal(0.3))), true, sparseStorage},
		{"bits", table(n, 1100, sometimes(0.2, func() float64 { return 0.0625 })), false, narrowStorage},
		{"sparse bits", table(n, 70, sometimes(0.03, func() float64 { return 1 })), true, narrowStorage},
		{"few ones", table(n, 90, sometimes(0.03, func() float64 { return 0.5 })), false, narrowStorage},
		{"dark pixels", table(n, 230, sometimes(0.04, func() float64 { return float64(1+rng.IntN(127)) / 256 })), false, narrowStorage},
		{"pixels", table(n, 17, func() float64 { return float64(rng.IntN(256)) / 255 }), false, narrowStorage},
		{"signed bytes", table(n, 33, func() float64 { return float64(rng.IntN(200)-100) / 256 }), false, narrowStorage},
	}
	for _, s := range list {
		if copy(s.x[2], s.x[1]); s.name != "off centre" {
			clear(s.x[4])
		}
	}
	return list
}

func atLevel(ctx context.Context, level simd.Level) context.Context {
	return context.WithValue(ctx, levelKey{}, level)
}

func oneThread(ctx context.Context) context.Context {
	return resource.With(ctx, resource.Options{Threads: 1})
}

func everyLevel(t *testing.T, test func(t *testing.T, ctx context.Context)) {
	t.Helper()
	for _, level := range simd.Supported() {
		t.Run(level.String(), func(t *testing.T) { test(t, atLevel(t.Context(), level)) })
	}
}

func checkBlock[T Float](t *testing.T, name string, got []T, want []float64, tolerance float64) {
	t.Helper()
	for at, v := range want {
		if !(math.Abs(float64(got[at])-v) <= tolerance*max(1, math.Abs(v))) {
			t.Errorf("%s: entry %d in %T is %v, want %v", name, at, got, got[at], v)
			return
		}
	}
}

func direct(k *kernel.Kernel, x, y [][]float64) (values []float64) {
	for _, a := range x {
		for _, b := range y {
			width := max(len(a), len(b))
			values = append(values, k.Eval(append(slices.Clip(a), make([]float64, width-len(a))...), append(slices.Clip(b), make([]float64, width-len(b))...)))
		}
	}
	return values
}

func TestBlocksAndProductsMatchDirectEvaluation(t *testing.T) {
	const n = 71
	rng := rand.New(rand.NewPCG(3, 4))
	v := table(2, n, rng.NormFloat64)
	for _, s := range samples(n) {
		formulas := []string{"2*t+1", "rbf(0.3)", "laplace(0.6)", "ntk(depth=2)", "sin(r)/r", "t*exp(-r^2)+s", "theta-r"}
		for range 4 {
			formulas = append(formulas, exprtest.Formula(rng, 2, "t", "r", "s", "theta"))
		}
		for _, formula := range formulas {
			k, name := kernel.MustParse(formula), s.name+", "+formula
			want, product := direct(k, s.x, s.x), make([]float64, 2*n)
			for at, entry := range want {
				product[at/n*2] += entry * v[0][at%n]
				product[at/n*2+1] += entry * v[1][at%n]
			}
			everyLevel(t, func(t *testing.T, ctx context.Context) {
				m := must(New(ctx, k, s.rows()))
				if got := m.source.(*computed).views[0].storage; got != s.storage {
					t.Fatalf("%s: storage %d, want %d", name, got, s.storage)
				}
				single, double, sums := make([]float32, n*n), make([]float64, n*n), make([]float64, 2*n)
				if err := errors.Join(Block(t.Context(), m, single, n, nil, nil), Block(t.Context(), m, double, n, nil, nil),
					m.Multiply(t.Context(), Double, sums, nil, nil, v...)); err != nil {
					t.Fatalf("%s: %v", name, err)
				}
				// Next to the entries that are recomputed, r and the angle err by ε/√closeness.
				checkBlock(t, name, single, want, 2e-4)
				checkBlock(t, name, double, want, 1e-11)
				checkBlock(t, name+" product", sums, product, 1e-10)
				checkBlock(t, name+" diagonal", []float64{m.Diagonal(5)}, want[5*n+5:][:1], 1e-12)
			})
		}
	}
}

func TestListedRowsAcrossChunksAndThreads(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	k := kernel.MustParse("rbf(0.5)")
	for _, s := range samples(30) {
		rows, columns := make([]int, 200), make([]int, 2200)
		for _, list := range [][]int{rows, columns} {
			for i := range list {
				list[i] = rng.IntN(30)
			}
		}
		v, full, want := table(1, len(columns), rng.NormFloat64)[0], direct(k, s.x, s.x), make([]float64, len(rows))
		for i, row := range rows {
			for j, column := range columns {
				want[i] += full[row*30+column] * v[j]
			}
		}
		var results [3][]float64
		for i, m := range []*Matrix{
			must(New(oneThread(t.Context()), k, s.rows())), must(New(t.Context(), k, s.rows())), must(Precomputed(30, full)),
		} {
			results[i] = make([]float64, len(rows))
			ctx := resource.With(t.Context(), resource.Options{Threads: 1 + i})
			block := make([]float32, 3*2201)
			if err := errors.Join(m.Multiply(ctx, Single, results[i], rows, columns, v), Block(t.Context(), m, block, 2201, rows[:3], columns)); err != nil {
				t.Fatal(err)
			}
			checkBlock(t, s.name, results[i], want, 1e-3)
			checkBlock(t, s.name, block[2201+2199:], []float64{full[rows[1]*30+columns[2199]], 0}, 1e-5)
		}
		if !slices.Equal(results[0], results[1]) {
			t.Errorf("%s: the product depends on the thread count", s.name)
		}
	}
}

func TestAStoredProductIsRightForFewRowsAndForMany(t *testing.T) {
	const n = 100
	rng := rand.New(rand.NewPCG(3, 4))
	x, v := table(n, 3, rng.NormFloat64), table(1, 20, rng.NormFloat64)[0]
	full, columns := direct(kernel.MustParse("rbf(0.5)"), x, x), rng.Perm(n)[:len(v)]
	for _, count := range []int{1, 3, 4, n} {
		rows, got, want := rng.Perm(n)[:count], make([]float64, count), make([]float64, count)
		for i, row := range rows {
			for j, column := range columns {
				want[i] += full[row*n+column] * v[j]
			}
		}
		if err := must(Precomputed(n, full)).Multiply(t.Context(), Double, got, rows, columns, v); err != nil {
			t.Fatal(err)
		}
		checkBlock(t, fmt.Sprint(count, " rows"), got, want, 1e-13)
	}
}

func TestSymmetricIsTheSameAsBlock(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 10))
	m := must(New(t.Context(), kernel.MustParse("rbf(0.01)"), must(data.FromSlices(table(50, 90, rng.NormFloat64)))))
	for _, n := range []int{1, 127, 129, 1030} {
		rows, stride := make([]int, n), n+3
		for i := range rows {
			rows[i] = rng.IntN(50)
		}
		got, want := make([]float64, n*stride), make([]float64, n*stride)
		if err := errors.Join(Symmetric(t.Context(), m, got, stride, rows), Block(t.Context(), m, want, stride, rows, rows)); err != nil {
			t.Fatal(err)
		}
		checkBlock(t, fmt.Sprint(n, " rows"), got, want, 1e-14)
		rounded := make([]float32, n*stride)
		if err := SymmetricRounded(t.Context(), m, rounded, stride, rows); err != nil {
			t.Fatal(err)
		}
		for i, v := range rounded {
			if !(math.Abs(float64(v)-want[i]) <= 0x1p-24*want[i]) {
				t.Fatalf("of %d rows, entry %d is %v, which is not the float32 nearest to %v", n, i, v, want[i])
			}
		}
	}
}

func TestExpansionTakesAnyRowAndIgnoresItsNeighbours(t *testing.T) {
	rng := rand.New(rand.NewPCG(7, 8))
	for _, s := range samples(150) {
		basis, queries := sample{x: s.x[:131], sparse: s.sparse}, s.x[131:]
		for i := range queries { // one more column, and values that no narrow coding holds
			if queries[i] = append(queries[i], float64(i%2)); i%5 > 2 {
				queries[i][1] = rng.Float64()
			}
		}
		terms := []Term{{1, 0, table(1, 131, rng.NormFloat64)[0]}, {0, 61, table(1, 9, rng.NormFloat64)[0]}, {0, 3, []float64{2}}}
		for _, formula := range []string{"matern(1.5, 2) + arccos", "t - 1"} {
			k := kernel.MustParse(formula)
			values, want := direct(k, queries, basis.x), make([]float64, 2*len(queries))
			for i := range queries {
				for _, term := range terms {
					for j, w := range term.Weights {
						want[2*i+term.Output] += w * values[i*131+term.From+j]
					}
				}
			}
			x := sample{x: queries, sparse: s.sparse}.rows()
			everyLevel(t, func(t *testing.T, ctx context.Context) {
				block := make([]float64, len(values))
				if err := must(NewBasis[float64](ctx, k, basis.rows())).Block(t.Context(), block, 131, x); err != nil {
					t.Fatal(err)
				}
				checkBlock(t, s.name, block, values, 1e-11)
				for precision, tolerance := range []float64{Double: 1e-10, Single: 1e-3} {
					e := must(NewExpansion(ctx, k, basis.rows(), 2, terms, Precision(precision)))
					batch, alone := make([]float64, len(want)), make([]float64, len(want))
					err := e.Evaluate(t.Context(), batch, x)
					for i := range queries {
						err = errors.Join(err, e.EvaluateRow(alone[2*i:], x.Row(i)))
					}
					if checkBlock(t, s.name, batch, want, tolerance); err != nil || !slices.Equal(batch, alone) {
						t.Errorf("%s, %s: rows alone give %v, and together %v: %v", s.name, formula, alone, batch, err)
					}
				}
			})
		}
	}
}

func TestAwkwardGeometryKeepsItsDigits(t *testing.T) {
	rng := rand.New(rand.NewPCG(9, 10))
	sphere := table(40, 3, rng.NormFloat64)
	for _, x := range sphere {
		for j, norm := 0, math.Hypot(x[0], math.Hypot(x[1], x[2])); j < 3; j++ {
			x[j] /= norm
		}
	}
	for formula, x := range map[string][][]float64{
		"rbf(0.5)":                    table(40, 2, func() float64 { return 1e7 + rng.NormFloat64() }),
		"rbf(0.25)":                   table(40, 1, func() float64 { return 1e7*float64(rng.IntN(2)) + rng.NormFloat64() }),
		"rbf(1e-300)":                 table(40, 2, func() float64 { return 1e150 * rng.NormFloat64() }),
		"laplace(1)":                  table(40, 1, func() float64 { return float64(rng.IntN(3)) + 1e-9*rng.NormFloat64() }),
		"exp(-acos(t))":               sphere,
		"exp(-sqrt(2-2*t))":           sphere,
		"(1-t^2.5)/(1-t)":             {{1, 0}, {0.6, 0.8}},
		"1/(1+r^2) + arccos(order=0)": {{}, {}},
	} {
		k, got := kernel.MustParse(formula), make([]float64, len(x)*len(x))
		if err := Block(t.Context(), must(New(t.Context(), k, must(data.FromSlices(x)))), got, len(x), nil, nil); err != nil {
			t.Fatal(err)
		}
		checkBlock(t, formula, got, direct(k, x, x), 1e-11)
	}
}

func TestFaultsAreNamed(t *testing.T) {
	x := must(data.FromSlices([][]float64{{0.1}, {0.2}, {40}}))
	for formula, want := range map[string]string{"acos(t)": "undefined at rows 1 and 3", "exp(t)": "overflows or has a pole at rows 3 and 3"} {
		err := must(New(t.Context(), kernel.MustParse(formula), x)).Multiply(t.Context(), Double, make([]float64, 3), nil, nil, []float64{1, 1, 1})
		if !IsUndefined(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", formula, err, want)
		}
	}
	if _, err := New(resource.With(t.Context(), resource.Options{Memory: 10}), kernel.MustParse("t"), x); !errors.As(err, new(*resource.MemoryError)) {
		t.Errorf("over the budget: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	m := must(New(ctx, kernel.MustParse("rbf"), x))
	cancel()
	if err := Block(ctx, m, make([]float32, 9), 3, nil, nil); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}

// BenchmarkMultiply reports the rate of K·v for rbf on one core, and its share of the rate of
// a loop of nothing but multiply-adds, which it measures alongside.
func BenchmarkMultiply(b *testing.B) {
	const n = 4096
	rng := rand.New(rand.NewPCG(1, 2))
	for _, level := range simd.Supported()[1:] {
		for _, columns := range []int{8, 128, 512, 2048} {
			m := must(New(atLevel(b.Context(), level), kernel.MustParse("rbf"), must(data.FromSlices(table(n, columns, rng.NormFloat64)))))
			dst, v := make([]float64, n), table(1, n, rng.NormFloat64)[0]
			for precision, peak := range []func(int) int{Double: simd.For[float64](level).Peak, Single: simd.For[float32](level).Peak} {
				b.Run(fmt.Sprintf("%v/%v/columns=%d", level, Precision(precision), columns), func(b *testing.B) {
					for b.Loop() {
						if err := m.Multiply(oneThread(b.Context()), Precision(precision), dst, nil, nil, v); err != nil {
							b.Fatal(err)
						}
					}
					each := float64(b.Elapsed().Nanoseconds()) / float64(b.N*n*n)
					start := time.Now()
					best := float64(peak(1<<24)) / float64(time.Since(start).Nanoseconds())
					b.ReportMetric(each, "ns/entry")
					b.ReportMetric(2*float64(columns)/each, "GFLOP/s")
					b.ReportMetric(200*float64(columns)/each/best, "%peak")
				})
			}
		}
	}
}

func TestCachedProductsKeepTheirBound(t *testing.T) {
	const n, columns = 150, 700
	rng := rand.New(rand.NewPCG(1, 2))
	x, k := table(n, columns, rng.NormFloat64), kernel.MustParse("rbf(1/700)")
	rows, v := rng.Perm(n)[:140], table(1, 140, rng.NormFloat64)[0]
	full, want, total := direct(k, x, x), make([]float64, len(rows)), 0.0
	for i, row := range rows {
		for j, column := range rows {
			want[i] += full[row*n+column] * v[j]
		}
		total += math.Abs(v[i])
	}
	everyLevel(t, func(t *testing.T, ctx context.Context) {
		m := must(New(ctx, k, must(data.FromSlices(x))))
		rounding := must(m.Rounding(ctx))
		stored, relative, err := m.Cached(ctx, rows, rounding.Scale)
		got, entry := make([]float64, len(rows)), []float32{0}
		if err := errors.Join(err, stored.Multiply(ctx, Single, got, rows, rows, v), Block(ctx, stored, entry, 1, rows[3:4], rows[9:10])); err != nil {
			t.Fatal(err)
		}
		if relative > rounding.Relative[Single]/8 {
			t.Errorf("the stored entries err by %g, and those in float32 by %g", relative, rounding.Relative[Single])
		}
		for i := range want {
			if !(math.Abs(got[i]-want[i]) <= relative*total) {
				t.Fatalf("row %d sums to %v, want %v within %g", i, got[i], want[i], relative*total)
			}
		}
		checkBlock(t, "entry", entry, full[rows[3]*n+rows[9]:][:1], 1e-7)
	})
}

func TestManyShortTermsAreSummedInPlace(t *testing.T) {
	const points, outputs = 600, mostPadded + 1
	rng := rand.New(rand.NewPCG(1, 2))
	x, k := table(points, 5, rng.NormFloat64), kernel.MustParse("rbf(0.1)")
	values, weights := direct(k, x[:1], x), table(1, 11, rng.NormFloat64)[0]
	terms, got, want := make([]Term, outputs), make([]float64, outputs), make([]float64, outputs)
	for o := range terms {
		terms[o] = Term{o, rng.IntN(points - len(weights)), weights[:1+rng.IntN(len(weights))]}
		want[o] = dot(terms[o].Weights, values[terms[o].From:])
	}
	// A padded copy of the terms would take over 4 MB.
	ctx := resource.With(t.Context(), resource.Options{Memory: 1 << 20})
	if err := must(NewExpansion(ctx, k, must(data.FromSlices(x)), outputs, terms, Double)).EvaluateRow(got, data.Row{Value: x[0]}); err != nil {
		t.Fatal(err)
	}
	checkBlock(t, "sums", got, want, 1e-12)
}
