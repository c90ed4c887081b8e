package zonal

import (
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/expr/exprtest"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/kernel"
)

const prec ball.Prec = 256

func tree(formula string) expr.Node {
	return OnSphere(expr.Of(kernel.MustParse(formula)), big.NewRat(1, 1))
}

func expand(t *testing.T, formula string, dim, degree int) *Expansion {
	t.Helper()
	x, err := Expand(t.Context(), tree(formula), dim, degree, Options{})
	if err != nil || x.Reached <= degree {
		t.Fatalf("%s in %d dimensions: %+v, %v", formula, dim, x, err)
	}
	return x
}

// Each pair writes one kernel in two ways, which lead to different methods.
func TestMethodsAgree(t *testing.T) {
	for _, pair := range [][2]string{
		{"(1+t/2)^7", "exp(7*log(1+t/2))"},
		{"(1-t)^0.75", "(2*sin(theta/2)^2)^0.75"},
		{"(1-t^2)^1.5 * t", "sin(theta)^3 * cos(theta)"},
		{"ntk", "(sin(theta) + 2*t*(pi-theta))/pi"},
		{"max(t,0)^3", "max(cos(theta),0)^3"},
		{"exp(t)", "exp(cos(theta))"},
	} {
		for _, dim := range []int{2, 3, 8} {
			const degree = 7
			a, b := expand(t, pair[0], dim, degree), expand(t, pair[1], dim, degree)
			if a.Method == b.Method {
				t.Errorf("%v in %d dimensions: both went by %s", pair, dim, a.Method)
			}
			for n := range a.B {
				if !prec.Overlaps(a.B[n], b.B[n]) || !b.B[n].Radius().Less(ball.Pow2(-60)) {
					t.Errorf("%v in %d dimensions: b_%d is %v by %s and %v by %s", pair, dim, n, a.B[n], a.Method, b.B[n], b.Method)
				}
			}
		}
	}
}

// The midpoint rule in θ errs by O(1/nodes²), also across a kink.
func TestRandomKernelsMatchPlainQuadrature(t *testing.T) {
	const nodes, degree = 4000, 6
	rng, formulas := rand.New(rand.NewPCG(1, 2)), 40
	if testing.Short() {
		formulas = 8
	}
	for range formulas {
		formula, dim := exprtest.Formula(rng, 2, "t", "t", "r", "theta"), 2+rng.IntN(3)*rng.IntN(10)
		f := expr.NewFloat(expr.Of(kernel.MustParse(formula)))
		var want [degree + 1]float64
		var mass, size float64
		for i := range nodes {
			sin, cos := math.Sincos(math.Pi * (float64(i) + 0.5) / nodes)
			w := math.Pow(sin, float64(dim-2))
			value, previous, current := w*f.At(expr.OnSphere(cos)), 1.0, cos
			mass, size, want[0] = mass+w, size+math.Abs(value), want[0]+value
			for n := 1; n <= degree; n++ {
				want[n] += value * current
				previous, current = current, (float64(2*n+dim-2)*cos*current-float64(n)*previous)/float64(n+dim-2)
			}
		}
		counts := Multiplicities(dim, degree)
		for n, b := range expand(t, formula, dim, degree).Estimates {
			if got := prec.Div(b, ball.Dyadic(counts[n], 0)).Float64(); !(math.Abs(got-want[n]/mass) <= 1e-5*size/mass+1e-15) {
				t.Errorf("%s in %d dimensions: μ_%d is %g, want %g", formula, dim, n, got, want[n]/mass)
			}
		}
	}
}

// The mean of t^(2m) over the sphere is the product of (2i+1)/(2i+d) for i < m.
func TestGaussRulesHaveTheSpheresMoments(t *testing.T) {
	for _, dim := range []int{2, 3, 10, 784} {
		for _, count := range []int{1, 2, 7, 32} {
			rule, want := Gauss(prec, dim, count), ball.Int(1)
			for m := range count {
				var got ball.Ball
				for i, x := range rule.Nodes {
					got = prec.Add(got, prec.Mul(rule.Weights[i], prec.PowInt(x, 2*m)))
				}
				if !prec.Overlaps(got, want) || got.Accuracy() < 200 {
					t.Errorf("%d nodes in %d dimensions: moment %d is %v, want %v", count, dim, 2*m, got, want)
				}
				want = prec.Mul(want, prec.Frac(2*m+1, 2*m+dim))
			}
		}
	}
}

func TestKernelsWithoutAMeanAreSingular(t *testing.T) {
	for _, formula := range []string{"1/t", "sqrt(t)", "log(t-0.3)", "1/(1-2*t)"} {
		x, err := Expand(t.Context(), tree(formula), 3, 2, Options{Bits: 8})
		if _, ok := errors.AsType[*SingularError](err); !ok {
			t.Errorf("%s gave %+v, %v", formula, x, err)
		}
	}
}

func TestAtPole(t *testing.T) {
	for formula, want := range map[string]int{"ntk(depth=3)": 4, "sin(r)/r": 1, "(1-t^5)/(1-t)": 5, "theta": 0} {
		if got := AtPole(tree(formula), 64); !prec.Overlaps(got, ball.Int(want)) || !got.Radius().Less(ball.Pow2(-60)) {
			t.Errorf("%s is %v at t = 1, want %d", formula, got, want)
		}
	}
	if got := AtPole(tree("1/(1-t)"), 64); got.IsFinite() {
		t.Errorf("a pole has the value %v", got)
	}
}
