package spectrum_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/spectrum"
)

// A regression is kernel ridge on uniform points, for a target with the mean square power[n] in degree n.
type regression struct {
	formula       string
	dim           int
	lambda, noise float64
	power         []float64
}

// simulate fits once, and returns the error on new points and the degrees of freedom.
func (r regression) simulate(rng *rand.Rand, rows int) (testError, freedom float64) {
	const tests = 100
	k, points := kernel.MustParse(r.formula), spherePoints(rng, rows+tests, r.dim)
	axes, y := spherePoints(rng, len(r.power), r.dim), make([]float64, len(points))
	for n, v := range r.power {
		scale := math.Sqrt(v * multiplicity(r.dim, n))
		for i, x := range points {
			y[i] += scale * spectrum.Gegenbauer(r.dim, n, floats.Dot(x, axes[n]))[n]
		}
	}
	g := gramMatrix(k, points[:rows])
	for i := range rows {
		y[i] += math.Sqrt(r.noise) * rng.NormFloat64()
		g.SetSym(i, i, g.At(i, i)+r.lambda)
	}
	var inverse mat.Dense
	must(0, inverse.Inverse(g))
	var alpha mat.VecDense
	alpha.MulVec(&inverse, mat.NewVecDense(rows, y[:rows]))
	for i := rows; i < len(points); i++ {
		miss := y[i]
		for j := range rows {
			miss -= alpha.AtVec(j) * k.Eval(points[i], points[j])
		}
		testError += miss * miss / tests
	}
	return testError, float64(rows) - r.lambda*inverse.Trace()
}

func TestLearningCurveMatchesSimulation(t *testing.T) {
	rng, trials := rand.New(rand.NewPCG(7, 8)), 30
	if testing.Short() {
		trials = 8
	}
	for _, r := range []regression{
		{"ntk", 10, 0.01, 0.1, []float64{0, 1, 0.5, 0.1}},
		{"exp(2*t)", 5, 1, 0.2, []float64{1, 1, 1}},
		{"exp(-r)", 4, 0, 0, []float64{0, 0, 0, 1}},
	} {
		learning := must(onSphere(t, r.formula, r.dim, 16, spectrum.Options{}).Learning(t.Context(), r.lambda))
		for _, rows := range []int{10, 40, 160} {
			errors, freedoms := make([]float64, trials), make([]float64, trials)
			for i := range trials {
				errors[i], freedoms[i] = r.simulate(rng, rows)
			}
			stage, what := learning.At(float64(rows)), fmt.Sprintf("%s at %d rows: the predicted ", r.formula, rows)
			// Allow three standard errors, and a few percent for the approximation, which is worst in low dimension.
			mean, deviation := stat.MeanStdDev(errors, nil)
			near(t, what+"error", stage.TestError(r.power, r.noise), mean, 3*deviation/math.Sqrt(float64(trials))+0.05*mean)
			near(t, what+"degrees of freedom", stage.DegreesOfFreedom, stat.Mean(freedoms, nil), 0.03*float64(rows))
		}
	}
}

func TestRowsToLearnLieOnTheCurve(t *testing.T) {
	for _, c := range []struct {
		formula string
		dim     int
	}{{"ntk", 3}, {"exp(-r)", 3}, {"exp(t)", 3}, {"ntk", 784}, {"exp(-100*r^2)", 3}} {
		long := must(onSphere(t, c.formula, c.dim, 160, spectrum.Options{Digits: 6}).Learning(t.Context(), 0))
		for _, n := range []int{2, 10, 20} {
			rows, _ := long.RowsToLearn(n, 0.9)
			near(t, fmt.Sprintf("%+v: the share of degree %d", c, n), long.At(rows.Float64()).Learned[n], 0.9, 1e-9)
			// The last degree of a short spectrum leans on the extrapolated tail.
			early, _ := must(onSphere(t, c.formula, c.dim, n, spectrum.Options{}).Learning(t.Context(), 0)).RowsToLearn(n, 0.9)
			near(t, fmt.Sprintf("%+v: the rows for degree %d from a short spectrum", c, n), early.Float64()/rows.Float64(), 1, 0.05)
		}
	}
}

// (1+t)² has 9 features on S². Without a ridge, more rows than that determine every target of its degrees.
func TestFiniteRankIsLearnedExactly(t *testing.T) {
	learning := must(onSphere(t, "(1+t)^2", 3, 4, spectrum.Options{}).Learning(t.Context(), 0))
	stage := learning.At(18)
	near(t, "the degrees of freedom", stage.DegreesOfFreedom, 9, 1e-9)
	near(t, "the error in degree 2", stage.Errors[2], 0, 1e-9)
	near(t, "the error in degree 3", stage.Errors[3], 18.0/(18-9), 1e-9)
	if rows, ok := learning.RowsToLearn(3, 0.5); ok {
		t.Errorf("degree 3 is learned from %v rows", rows)
	}
	near(t, "the error of the zero kernel", must(onSphere(t, "0", 3, 1, spectrum.Options{}).Learning(t.Context(), 0)).At(5).Errors[1], 1, 1e-9)
	if _, err := onSphere(t, "tanh(1+t)", 3, 4, spectrum.Options{}).Learning(t.Context(), 0); err == nil {
		t.Error("an invalid kernel has a learning curve")
	}
}

func TestDecay(t *testing.T) {
	for formula, want := range map[string]spectrum.Decay{
		"exp(-r)":          {Law: "power", Exponent: 2},
		"ntk":              {Law: "power", Exponent: 2},
		"arccos":           {Law: "power", Exponent: 4},
		"max(1-theta,0)^2": {Law: "power"},
		"1/sqrt(1.25 - t)": {Law: "geometric", Ratio: 0.5}, // Legendre's generating function
		"exp(t)":           {Law: "faster"},
		"(1+t)^3":          {Law: "finite", To: 3},
		"exp(-1e4*r^2)":    {Law: "unknown"},
	} {
		got := onSphere(t, formula, 3, 60, spectrum.Options{}).Decay()
		if got.Law != want.Law || want.Exponent != 0 && math.Abs(got.Exponent-want.Exponent) > 0.15 ||
			want.Ratio != 0 && math.Abs(got.Ratio-want.Ratio) > 1e-9 || want.To != 0 && got.To != want.To {
			t.Errorf("%s: got %v, want %+v", formula, got, want.Law)
		}
	}
}
