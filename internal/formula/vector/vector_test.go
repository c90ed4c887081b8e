package vector_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/expr/exprtest"
	"github.com/mercer-kernels/mercer/internal/formula/vector"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/kernel"
)

func parse(formula string) expr.Node { return expr.Of(kernel.MustParse(formula)) }

func run[T simd.Float](level simd.Level, tree expr.Node, points []expr.Point) []float64 {
	p := vector.Compile(simd.For[T](level), tree)
	slots := make([][]T, p.Slots())
	for i := range slots {
		slots[i] = make([]T, len(points))
	}
	for i, at := range points {
		values := map[expr.Op]float64{expr.T: at.T, expr.R: at.R * at.R, expr.S: at.S, expr.Div: at.Cosine}
		for _, input := range p.Inputs() {
			slots[input.Slot][i] = T(values[input.Leaf.Op()])
		}
	}
	var results []float64
	for _, v := range p.Run(slots, len(points)) {
		results = append(results, float64(v))
	}
	return results
}

// compare holds every evaluator to ball arithmetic, within a number of roundings of max(|value|, floor).
func compare(t *testing.T, formula string, points []expr.Point, roundings, floor float64) {
	t.Helper()
	tree := parse(formula)
	exact, finer, scalar := expr.CompileBall(tree, 100), expr.CompileBall(tree, 400), expr.NewFloat(tree)
	var want, got []float64
	for _, p := range points {
		at := expr.BallPoint{T: ball.Float(p.T), R: ball.Float(p.R), S: ball.Float(p.S), Theta: ball.Float(p.Theta)}
		v := exact.Eval(at)
		if !v.IsFinite() || v.Accuracy() < 60 {
			v = finer.Eval(at)
		}
		want, got = append(want, v.Float64()), append(got, scalar.At(p))
	}
	check := func(name string, got []float64, eps float64) {
		for i := range got {
			if !(math.Abs(got[i]-want[i]) <= roundings*eps*max(floor, math.Abs(want[i]))) {
				t.Errorf("%s: %s at %+v = %v, want %v", name, formula, points[i], got[i], want[i])
				return
			}
		}
	}
	check("scalar", got, 0x1p-53)
	for _, level := range simd.Supported() {
		check(level.String()+" float32", run[float32](level, tree, points), 0x1p-24)
		check(level.String()+" float64", run[float64](level, tree, points), 0x1p-53)
	}
}

func TestFunctionsAreAccurateOverTheirRange(t *testing.T) {
	for formula, c := range map[string]struct{ top, floor float64 }{
		"exp(t)": {8, 0}, "log(abs(t))": {1e9, 0}, "tanh(t)": {100, 0}, "sinh(t)": {8, 0}, "cosh(t)": {8, 0},
		"sin(t)": {1, 0}, "sin(3*t)": {3, 1}, "cos(t)": {9, 1}, "asin(t)": {1, 0}, "acos(t)": {1, 1}, "atan(t)": {1e6, 0},
		"erf(t)": {9, 0}, "abs(t)^2.5": {9, 0}, "(t^2)^0.1": {9, 0}, "t^-3": {9, 0}, "2^t": {9, 0},
	} {
		points := make([]expr.Point, 4*simd.Block)
		rng := rand.New(rand.NewPCG(1, 2))
		for i := range points {
			points[i].T = float64(float32(c.top * (2*rng.Float64() - 1) * math.Pow(0.7, float64(i%2*rng.IntN(50)))))
		}
		compare(t, formula, points, 32, c.floor)
	}
}

func randomPoints(rng *rand.Rand) []expr.Point {
	points := make([]expr.Point, simd.Block)
	for i := range points {
		var xy [12]float64
		for j := range xy {
			xy[j] = rng.Float64() - 0.5
		}
		points[i] = expr.Between(xy[:6], xy[6:])
	}
	return points
}

func TestEvaluatorsAgreeOnRandomFormulas(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	points := randomPoints(rng)
	for range 300 {
		// Each of three levels can multiply an error by about 8, on top of the functions' own.
		compare(t, exprtest.Formula(rng, 3, "t", "r", "s", "theta", "(t/s)"), points, 2000, 1)
	}
	for _, formula := range []string{
		"ntk(depth=3)", "arccos(3, 2)", "matern(4.5, 0.7)", "vovk(40)", "(1-t^9)/(1-t)", "3", "r^3-r^2",
		"gegenbauer(3" + strings.Repeat(", 0.1", 60) + ")", "gegenbauer(2, 1, pi)", "(r*1e-12)^2*1e24",
	} {
		compare(t, formula, points, 200, 1)
	}
}

func TestHandWrittenFormulasCompileAsShortAsNamedOnes(t *testing.T) {
	for steps, formulas := range map[int][]string{
		1: {"rbf(0.5)", "exp(-r^2/2)", "exp(-(r/3)^2)", "exp(-0.5*r*r)", "2^(-r**2)", "poly(4, 1/16)", "(1+t/16)^4", "vovk(5)", "(1-t^5)/(1-t)", "1+t+t^2+t^3+t^4"},
		2: {"rbf(0.5)[1:4]*rbf(2)[5:8]", "laplace(2)"},
		4: {"matern(2.5, 2)", "(1 + sqrt(5)*r/2 + 5*r^2/12) * exp(-sqrt(5)*r/2)"},
	} {
		for _, formula := range formulas {
			if got := vector.Compile(simd.For[float32](simd.Portable), parse(formula)).Steps(); got != steps {
				t.Errorf("%s takes %d steps, want %d", formula, got, steps)
			}
		}
	}
	if slope, offset, ok := vector.Linear(parse("poly(1, 2) + t/2")); !ok || slope != 2.5 || offset != 1 {
		t.Errorf("linear form %v·t + %v, %v", slope, offset, ok)
	}
}

func TestSeveralTreesShareTheirSteps(t *testing.T) {
	p := vector.Compile(simd.For[float64](simd.Best()), parse("exp(-r^2)"), parse("g*exp(-r^2)"), parse("2"))
	slots := make([][]float64, p.Slots())
	for i := range slots {
		slots[i] = slices.Repeat([]float64{math.NaN()}, simd.Block)
	}
	slots[p.Slot(parse("r"))][0], slots[p.Slot(parse("g"))][0] = 0, 3
	p.Run(slots, simd.Block)
	got := [...]float64{p.Result(slots, 0)[0], p.Result(slots, 1)[0], p.Result(slots, 2)[0]}
	if got != [...]float64{1, 3, 2} || p.Steps() != 3 {
		t.Errorf("got %v in %d steps", got, p.Steps())
	}
}
