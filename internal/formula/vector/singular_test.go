package vector_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// beside returns points at which a variable is at every distance from a value, starting with none.
func beside(variable string, at float64) []expr.Point {
	rng := rand.New(rand.NewPCG(5, 6))
	points := make([]expr.Point, simd.Block)
	for i := range points {
		p := expr.Point{T: 0.3, R: 0.75, S: 1.25}
		v := at + float64(min(i, 1))*math.Ldexp(rng.Float64()-0.5, -i/2)
		if variable == "t" {
			p.T = float64(float32(v))
		} else {
			p.R = math.Sqrt(float64(float32(v * v)))
		}
		points[i] = p
	}
	return points
}

// A NaN would be mended one entry at a time, so these must do without.
func TestPolynomialsCoverRemovableSingularities(t *testing.T) {
	for _, c := range []struct {
		formula, variable string
		at, limit         float64
	}{
		{"log(1+r^2)/r^2", "r", 0, 1}, {"(1-exp(-r))/r", "r", 0, 1}, {"2*(1-cos(r))/r^2", "r", 0, 1},
		{"(1+r)^(1/r)", "r", 0, math.E}, {"3*(sin(r)-r*cos(r))/r^3", "r", 0, 1}, {"1/r - 1/(exp(r)-1)", "r", 0, 0.5},
		{"(1-exp(-r^0.7))/r^0.7", "r", 0, 1}, {"(1-sin(r)/r)/r^2", "r", 0, 1.0 / 6}, {"1 + r^2*log(r)", "r", 0, 1},
		{"1e8*(1-cos(r/1e4))/r^2", "r", 0, 0.5}, {"log(1+1e6*r^2)/r^2/1e6", "r", 0, 1}, {"cos(pi*r)/(1-4*r^2)", "r", 0.5, math.Pi / 4},
		{"sinh(t)/t", "t", 0, 1}, {"exp(0.75-r)*(exp(t)-1)/t", "t", 0, 1}, {"(exp(t*r)-1)/(t*r)", "t", 0, 1},
		{"log(t)/(t-1)", "t", 1, 1}, {"(1-t^2.5)/(1-t)", "t", 1, 2.5}, {"sin(t)^4/t^4", "t", 0, 1},
	} {
		points, tree := beside(c.variable, c.at), parse(c.formula)
		if got := expr.NewFloat(tree).At(points[0]); !(math.Abs(got-c.limit) < 1e-14) {
			t.Errorf("%s has the limit %v, want %v", c.formula, got, c.limit)
		}
		for _, got := range []float64{run[float32](simd.Best(), tree, points)[0], run[float64](simd.Best(), tree, points)[0]} {
			if !(math.Abs(got-c.limit) < 1e-6) {
				t.Errorf("%s has the limit %v in a vector, want %v", c.formula, got, c.limit)
			}
		}
		for i, singular := 0, points[0]; i < len(points); i++ {
			if points[i] == singular { // where ball arithmetic has no value
				points[i] = points[1]
			}
		}
		compare(t, c.formula, points, 128, 0.1)
	}
}

func TestQuotientsInSeveralVariablesHaveTheirLimitInAVector(t *testing.T) {
	for formula, limit := range map[string]float64{"(exp(t*r)-1)/t": 0.75, "(cosh(t*r)-1)/t^2": 0.75 * 0.75 / 2, "sin(t*s)/sinh(t*r)": 1.25 / 0.75} {
		if got := run[float32](simd.Best(), parse(formula), beside("t", 0))[0]; !(math.Abs(got-limit) < 1e-6) {
			t.Errorf("%s has the limit %v, want %v", formula, got, limit)
		}
	}
}

func TestFactorsThatCancelStayInTheVector(t *testing.T) {
	for _, formula := range []string{"(exp(t*r/9)-1)/t", "(1-cos(t*r))/t^2", "exp(-r)*log(1+t^2*s)/t"} {
		points := beside("t", 0)
		points[0].T, points[1].T = -7, 7
		compare(t, formula, points, 128, 0.1)
	}
}

func TestPolesAndJumpsStayUndefined(t *testing.T) {
	for formula := range strings.FieldsSeq("1/t (1-cos(t))/t^3 abs(t)/t sin(t)/abs(t) exp(t*r)/t log(t^2)") {
		points := beside("t", 0)
		for _, got := range []float64{expr.NewFloat(parse(formula)).At(points[0]), run[float64](simd.Best(), parse(formula), points)[0]} {
			if math.Abs(got) <= math.MaxFloat64 {
				t.Errorf("%s has the value %v at 0", formula, got)
			}
		}
	}
}
