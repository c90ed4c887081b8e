package check

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/check/internal/definite"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/resource"
)

func cloud(count, dim int, domain Domain) [][]float64 {
	rng, points := rand.New(rand.NewPCG(7, uint64(count))), make([][]float64, count)
	for i := range points {
		for range dim {
			points[i] = append(points[i], rng.NormFloat64())
		}
		if domain == Sphere {
			floats.Scale(1/floats.Norm(points[i], 2), points[i])
		}
	}
	return points
}

func rowsOf(t testing.TB, points [][]float64) *data.Rows {
	t.Helper()
	x, err := data.FromSlices(points)
	if err != nil {
		t.Fatal(err)
	}
	return x
}

// formOn returns c′Kc and the sum of the weights.
func formOn(w *Witness, entry func(i, j int) float64) (form, sum float64) {
	for i, u := range w.Weights {
		a, _ := strconv.ParseFloat(u, 64)
		sum += a
		for j, v := range w.Weights {
			b, _ := strconv.ParseFloat(v, 64)
			form += a * b * entry(w.Rows[i]-1, w.Rows[j]-1)
		}
	}
	return form, sum
}

func TestRowsAndGuard(t *testing.T) {
	for _, c := range []struct {
		formula            string
		dim                int
		domain             Domain
		valid, conditional bool
	}{
		{"exp(-r^2)", 3, Space, true, true},
		{"exp(-2*sin(2*r)^2)", 1, Space, true, true},
		{"exp(-2*sin(2*r)^2)", 2, Space, false, false},
		{"-r", 2, Space, false, true},
		{"-r^2", 2, Space, false, true},
		{"-r^2.5", 2, Space, false, false},
		{"t - 5", 2, Space, false, true},
		{"tanh(t/4)", 4, Space, false, false},
		{"exp(-r^3)", 2, Space, false, false},
		{"exp(t) - 0.52*t^2", 3, Sphere, true, true},
		{"exp(-acos(t))", 3, Sphere, true, true},
		{"ntk(depth=4)", 2, Space, true, true},
		{"exp(-r^2/4)*cos(r/1e6)", 1, Space, true, true},
		{"asin(sin(exp(-r^2/100)))", 2, Space, true, true}, // no rule knows it, and it has a low numerical rank
	} {
		for _, count := range []int{33, 300} {
			k, points := kernel.MustParse(c.formula), cloud(count, c.dim, c.domain)
			points[count-1] = points[0]
			x, name := rowsOf(t, points), fmt.Sprintf("%s on %d rows", c.formula, count)
			entry := func(i, j int) float64 { return k.Eval(points[i], points[j]) }
			r, err := Rows(t.Context(), k, x)
			if err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if (r.Verdict == Valid) != c.valid || r.Verdict == Undecided || r.ConditionallyValid != (c.conditional && !c.valid) {
				t.Errorf("%s: %v", name, r)
			}
			if r.Witness != nil {
				if form, _ := formOn(r.Witness, entry); !(form < 0) {
					t.Errorf("%s: the witness gives %g", name, form)
				}
			}
			for conditional, accepts := range map[bool]bool{false: c.valid, true: c.conditional} {
				err := Guard(t.Context(), k, x, conditional)
				refusal, refused := errors.AsType[*IndefiniteError](err)
				if accepts && err != nil || !accepts && !refused {
					t.Errorf("%s, conditional %v: %v", name, conditional, err)
				} else if refused {
					if form, sum := formOn(&refusal.Witness, entry); !(form < 0) || conditional && math.Abs(sum) > 1e-12 {
						t.Errorf("%s: the guard's witness gives %g, with weights that sum to %g", name, form, sum)
					}
				}
			}
		}
	}
}

func TestRowsBeyondTheBudgetAreUndecided(t *testing.T) {
	r, err := Rows(resource.With(t.Context(), resource.Options{Memory: 8 << 20}), kernel.MustParse("asin(sin(exp(-r)))"), rowsOf(t, cloud(900, 2, Space)))
	if err != nil || r.Verdict != Undecided {
		t.Error(r, err)
	}
}

func TestGuardPointsToTheSphere(t *testing.T) {
	err := Guard(t.Context(), kernel.MustParse("exp(-acos(t))"), rowsOf(t, cloud(1000, 3, Space)), false)
	if !gram.IsUndefined(err) {
		t.Error(err)
	}
}

func TestMatrixTellsRoundingFromFaults(t *testing.T) {
	points, k := cloud(120, 2, Space), kernel.MustParse("exp(-r^2/8)") // most eigenvalues are below 1e-10
	printed := func(format string) func(float64) float64 {
		return func(v float64) float64 {
			v, _ = strconv.ParseFloat(fmt.Sprintf(format, v), 64)
			return v
		}
	}
	single := func(v float64) float64 { return float64(float32(v)) }
	for _, c := range []struct {
		name  string
		round func(float64) float64
		fault float64 // the least that must be seen
	}{
		{"float64", func(v float64) float64 { return v }, 1e-9},
		{"float32", single, 2e-3},
		{"float32 as text", func(v float64) float64 { return printed("%.8g")(single(v)) }, 2e-3},
		{"float32 in twelve places", func(v float64) float64 { return printed("%.12f")(single(v)) }, 2e-3},
		{"six digits", printed("%.6g"), 0.01},
		{"five places", printed("%.5f"), 0.05},
	} {
		for _, fault := range []float64{0, c.fault} {
			m := make([][]float64, len(points))
			for i, x := range points {
				for j, y := range points {
					m[i] = append(m[i], c.round(k.Eval(x, y)+fault*map[bool]float64{true: 1}[i+j == 57 && i*j == 350]))
				}
			}
			r, err := Matrix(t.Context(), rowsOf(t, m), MatrixOptions{})
			if err != nil || r.Verdict != map[bool]Verdict{true: Valid, false: Invalid}[fault == 0] {
				t.Fatalf("%s with a fault of %g: %v, %v", c.name, fault, r, err)
			}
			if fault > 0 {
				form, _ := formOn(r.Witness, func(i, j int) float64 { return m[i][j] })
				if !(form < 0) || !slices.Contains(r.Witness.Rows, 8) || !slices.Contains(r.Witness.Rows, 51) {
					t.Errorf("%s: the witness gives %g on rows %v, want 8 and 51 among them", c.name, form, r.Witness.Rows)
				}
			}
		}
	}
}

func TestSmallMatrices(t *testing.T) {
	for want, m := range map[string][][]float64{
		"row 1 has 0.5 in column 2, and row 2 has 0.4 in column 1": {{1, 0.5}, {0.4, 1}},
		"the diagonal is -1 at row 2":                              {{1, 0}, {0, -1}},
		"rows 1 and 2":                                             {{1, 2}, {2, 1}},
		"rows 2 and 3":                                             {{1e12, 0, 0}, {0, 1, 1.01}, {0, 1.01, 1}},
		"conditionally valid":                                      {{0, -1}, {-1, 0}},
		"c'Kc = -2.4":                                              {{1, 0.9, 0.9}, {0.9, 1, -0.9}, {0.9, -0.9, 1}},
		"valid      on 2 rows":                                     {{0, 0}, {0, 0}},
		"valid      on 3 rows":                                     {{1, 2, 3}, {2, 4, 6}, {3, 6, 9}},
		"valid      on 1 row":                                      {{1e308}},
		"is square":                                                {{1, 2}},
	} {
		if r, err := Matrix(t.Context(), rowsOf(t, m), MatrixOptions{}); !strings.Contains(fmt.Sprint(r, err), want) || strings.HasPrefix(want, "valid") && r.Verdict != Valid {
			t.Errorf("%v: got %v, %v, want %q", m, r, err, want)
		}
	}
}

func TestFunc(t *testing.T) {
	matern := func(norm float64) func(x, y []float64) float64 {
		return func(x, y []float64) float64 {
			r := floats.Distance(x, y, norm)
			return (1 + r) * math.Exp(-r)
		}
	}
	for name, c := range map[string]struct {
		k    func(x, y []float64) float64
		opts Options
		want Verdict
	}{
		"Matérn":             {matern(2), Options{Dim: 2}, Undecided},
		"Matérn in float32":  {func(x, y []float64) float64 { return float64(float32(matern(2)(x, y))) }, Options{Dim: 1}, Undecided},
		"Matérn of L1":       {matern(1), Options{Dim: 2}, Invalid},
		"asymmetric":         {func(x, y []float64) float64 { return math.Exp(x[0] - 2*y[0]) }, Options{Dim: 3}, Invalid},
		"the last column":    {func(x, y []float64) float64 { return floats.Dot(x, y) - 2*x[29]*y[29] }, Options{Dim: 30}, Invalid},
		"sigmoid":            {kernel.MustParse("tanh(t)").Eval, Options{Dim: 5, Domain: Sphere}, Invalid},
		"valid on the ball":  {kernel.MustParse("1/(1 - t/2)").Eval, Options{Dim: 1, Domain: Ball}, Undecided},
		"but not beyond it":  {kernel.MustParse("1/(1 - t/2)").Eval, Options{Dim: 1}, Invalid},
		"only on the sphere": {kernel.MustParse("1 - r^2/2").Eval, Options{Dim: 3, Domain: Sphere}, Undecided},
	} {
		r, err := Func(t.Context(), c.k, c.opts)
		if err != nil || r.Verdict != c.want || c.want == Invalid && len(r.Witness.Points[0]) != c.opts.Dim {
			t.Errorf("%s: %v, %v", name, r, err)
		}
	}
}

func BenchmarkGuard(b *testing.B) {
	for _, formula := range []string{"rbf(gamma=0.1)", "(1 + t/16)^4", "matern(nu=2.5, length=3)", "ntk(depth=2)", "1/cosh(r)"} {
		for _, count := range []int{300, 20000} {
			k, x := kernel.MustParse(formula), rowsOf(b, cloud(count, 16, Space))
			b.Run(fmt.Sprintf("%s/%d", formula, count), func(b *testing.B) {
				for b.Loop() {
					if err := Guard(b.Context(), k, x, true); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// The matrix is grossly wrong, as after a fault of float64. Ball arithmetic contradicts it for the
// first kernel, and has no value on the diagonal for the second.
func TestAnUncertifiedWitnessRefutesNothing(t *testing.T) {
	for _, formula := range []string{"exp(-r)", "sin(1/r)"} {
		wrong := linalg.Matrix[float64]{Rows: 2, Columns: 2, Stride: 2, Data: []float64{1, 5, 5, 1}}
		b := block{kernel.MustParse(formula), rowsOf(t, [][]float64{{2}, {3}}), []int{0, 1}, wrong}
		if outcome, d, err := b.search(effort.Metered(t.Context()), 1e-14, false); outcome != definite.Doubtful || d != nil || err != nil {
			t.Errorf("%s: outcome %v, direction %v, error %v", formula, outcome, d, err)
		}
	}
}
