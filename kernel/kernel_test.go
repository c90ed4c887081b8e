package kernel_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/kernel"
)

func near(got, want, tolerance float64) bool {
	return math.Abs(got-want) <= tolerance*max(1, math.Abs(want))
}

func TestFormulasMatchClosedForms(t *testing.T) {
	x, y := []float64{1, 2, 2}, []float64{0, 3, -4}
	const dot, norms = -2.0, 15.0
	r, theta := math.Sqrt(38), math.Acos(dot/norms)
	kappa0 := func(c float64) float64 { return 1 - math.Acos(c)/math.Pi }
	kappa1 := func(c float64) float64 { return math.Sqrt(1-c*c)/math.Pi + c*kappa0(c) }
	sin, cos := math.Sincos(theta)
	ntk1 := cos*kappa0(cos) + kappa1(cos)
	u3, u5 := math.Sqrt(3)*r/4, math.Sqrt(5)*r/4
	for formula, want := range map[string]float64{
		"1+t^2":                      5,
		"-t^2":                       -4,
		"2^3^2":                      512,
		"2**-1*t":                    -1,
		"1-2-3 + 8/4/2":              -3,
		"+t*-1.5e-1 + .5 + 2. + 010": 12.8,
		"max(t, 0, -1) + min(r, s)":  r,
		"acos(t/s) + theta":          2 * theta,
		"erf(t)*atan(r)/cosh(1)":     math.Erf(dot) * math.Atan(r) / math.Cosh(1),
		"rbf(gamma=0.1) + 2*linear":  math.Exp(-3.8) - 4,
		"laplace(0.5)":               math.Exp(-r / 2),
		"poly":                       -1,
		"poly(2, gamma=3, coef0=1)":  25,
		"sigmoid(gamma=0.25)":        math.Tanh(-0.5),
		"matern(nu=0.5, length=4)":   math.Exp(-r / 4),
		"matern(length=4)":           (1 + u3) * math.Exp(-u3),
		"matern(nu=2.5, length=4)":   (1 + u5 + u5*u5/3) * math.Exp(-u5),
		"vovk(degree=4)":             1 - 2 + 4 - 8,
		"vovk(rho=0.25)":             1 / 1.5,
		"arccos(order=0)":            kappa0(cos),
		"arccos":                     norms * kappa1(cos),
		"arccos(depth=2)":            norms * kappa1(kappa1(cos)),
		"arccos(2)":                  norms * norms * (3*sin*cos + (math.Pi-theta)*(1+2*cos*cos)) / (3 * math.Pi),
		"ntk":                        norms * ntk1,
		"ntk(depth=2)":               norms * (ntk1*kappa0(kappa1(cos)) + kappa1(kappa1(cos))),
		"gegenbauer(3, 1, 2, pi, 1)": 1 + 2*dot + math.Pi*(3*dot*dot-1)/2 + (5*dot*dot*dot-3*dot)/2,
		"gegenbauer(2, 0, 0, 1)":     2*dot*dot - 1,
	} {
		k, err := kernel.Parse(formula)
		if err != nil {
			t.Errorf("%s: %v", formula, err)
		} else if got := k.Eval(x, y); !near(got, want, 1e-14) {
			t.Errorf("%s = %v, want %v", formula, got, want)
		} else if again := kernel.MustParse(expr.Of(k).String()); expr.Of(again) != expr.Of(k) {
			t.Errorf("%s is written %s, which parses to %s", formula, expr.Of(k), expr.Of(again))
		}
	}
}

func TestSyntaxErrorsPointAtTheirColumn(t *testing.T) {
	for _, c := range []struct {
		formula string
		column  int
		message string
	}{
		{"", 1, "ends"},
		{"  1 +", 6, "ends"},
		{"exp(-r^2", 4, "never closed"},
		{"1 + epx(t)", 5, "did you mean exp?"},
		{"gaussian(1)", 1, "did you mean rbf?"},
		{"rbf(gama=2)", 5, "did you mean gamma?"},
		{"rbf(1, 2)", 8, "too many"},
		{"poly(2, degree=3)", 9, "twice"},
		{"2t", 2, "product with *"},
		{"0,5*t", 2, "point"},
		{"γ*x", 3, "t = x·y"},
		{"e^t", 1, "exp(u)"},
		{"t/(1-1)", 2, "division by zero"},
		{"t+log(-1)", 3, "undefined"},
		{"arccos(t)", 8, "acos"},
		{"matern(nu=0)", 8, "from 0.1"},
		{"ntk(depth=1e9)", 5, "whole number"},
		{"vovk", 1, "degree and rho"},
		{"1e99999999", 1, "limit"},
		{strings.Repeat("(", 1000), 201, "nested"},
		{strings.Repeat("t+", 20000) + "t", 20003, "operations"},
	} {
		_, err := kernel.Parse(c.formula)
		syntax, ok := errors.AsType[*kernel.SyntaxError](err)
		if !ok || syntax.Column != c.column || !strings.Contains(syntax.Error(), c.message) {
			t.Errorf("%.20q: got %v, want column %d and %q", c.formula, err, c.column, c.message)
		}
	}
}

func TestBindingRewritesTheFormula(t *testing.T) {
	k := kernel.MustParse("a^2*rbf + ntk(depth=n)*laplace() + poly(a+3)*matern")
	if got := k.Params(); !slices.Equal(got, []string{"a", "n"}) {
		t.Fatalf("parameters %v", got)
	}
	var uses []string
	for _, a := range lang.Arguments(lang.Free(k)) {
		uses = append(uses, fmt.Sprint(a.Param, " ", a.Kernel, " ", a.Whole, " ", a.Default(4)))
	}
	if got := strings.Join(uses, ", "); got != "gamma rbf false 0.25, n ntk true 1, gamma2 laplace false 0.5, gamma3 poly false 0.25, length matern false 2" {
		t.Errorf("arguments: %s", got)
	}
	k, err := k.Bind(map[string]float64{"a": -1, "n": 2})
	if err == nil {
		k, err = lang.WithVariances(k, []float64{1, 3})
	}
	const want = "(-1)^2*rbf(gamma=0.25) + ntk(depth=2)*laplace(gamma=0.5) + poly((-1)+3, gamma=0.25)*matern(length=2)"
	if err != nil || k.String() != want || lang.CheckBound(k) != nil || lang.Free(k) != k || expr.Of(k) != expr.Of(kernel.MustParse(want)) {
		t.Errorf("got %v, %v; want %s", k, err, want)
	}
	if k, _ := kernel.MustParse("g*t").Bind(map[string]float64{"g": math.Pi}); k.Eval([]float64{1}, []float64{1}) != math.Pi {
		t.Errorf("binding rounds: %s", k)
	}
	for _, bad := range [][2]string{{"h", "1"}, {"g", "t"}, {"g", "1)+(2"}} {
		if _, err := lang.BindText(kernel.MustParse("g*t"), bad[0], bad[1]); err == nil {
			t.Errorf("bound %s=%s", bad[0], bad[1])
		}
	}
}

func TestMisspeltKernelsAreNotLearned(t *testing.T) {
	for formula, want := range map[string]string{
		"RBF": "rbf?", "matern52": "matern?", "rbf + lineer": "linear?", "a*rbf_kernel + t": "rbf?", "t + Gaussian": "rbf?",
		"exp(-R^2)": "r?", "c": "ignores the rows", "0*rbf + 1": "ignores the rows",
		"rbf + c": "", "sigma*exp(-r/scale) + bias": "", "rbf(gamma=rbf1)": "", "ntk(depth=n)": "",
	} {
		if err := lang.CheckLearnable(kernel.MustParse(formula)); (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", formula, err, want)
		}
	}
}

func TestSumsAndProductsReadBackAlike(t *testing.T) {
	a, b := kernel.MustParse(" rbf - a*t"), kernel.MustParse("t/2")
	sum, _ := kernel.Sum(a, b, a)
	product, _ := kernel.Product(b, a, b)
	for k, want := range map[*kernel.Kernel]string{sum: "rbf - a*t + t/2 + (rbf - a*t)", product: "t/2*(rbf - a*t)*(t/2)"} {
		if k.String() != want || expr.Of(k) != expr.Of(kernel.MustParse(want)) {
			t.Errorf("got %s, want %s", k, want)
		}
	}
}

func TestDerivativesMatchFiniteDifferences(t *testing.T) {
	x, y := []float64{0.3, 0.5}, []float64{0.6, -0.1}
	at := func(k *kernel.Kernel, g float64) float64 {
		bound, err := k.Bind(map[string]float64{"g": g})
		if err != nil {
			t.Fatal(err)
		}
		return bound.Eval(x, y)
	}
	for _, formula := range []string{
		"rbf(g)", "matern(2.5, g)", "poly(g, g, g)", "sigmoid(g)", "vovk(rho=g)", "g*ntk", "gegenbauer(4, g, 1, g^2)",
		"log(g+r)*sqrt(g*s)", "sinh(g)/cosh(g*t)", "sin(g*r)-cos(g*theta)", "asin(g*t)+acos(g*r)+atan(g)",
		"erf(g*r)*abs(t-g)", "max(g*r, t)+2*min(g, s)", "r^g",
	} {
		k := kernel.MustParse(formula)
		d := expr.With(k, expr.Derivative(expr.Of(k), expr.Parameter("g")))
		const g, h = 0.7, 1e-5 // a central difference errs by about h² + ε/h
		if got, want := at(d, g), (at(k, g+h)-at(k, g-h))/(2*h); !near(got, want, 1e-8) {
			t.Errorf("d/dg %s = %v, want %v", formula, got, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"exp(-g*r^2)", "(1-t^5)/(1-t)", "ntk(depth=2)+matern(2.5)", "gegenbauer(3, 1, pi)", "-max(t,1e-7)**-s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, formula string) {
		k, err := kernel.Parse(formula)
		if err != nil {
			if _, ok := errors.AsType[*kernel.SyntaxError](err); !ok || err.Error() == "" {
				t.Fatalf("%q: %v", formula, err)
			}
			return
		}
		k.Eval([]float64{1, 0}, []float64{1, 0})
		if again, err := kernel.Parse(k.String()); err != nil || expr.Of(again) != expr.Of(k) {
			t.Fatalf("%q changes when written as %q: %v", formula, k, err)
		}
	})
}

func TestRemovableSingularitiesGiveTheLimit(t *testing.T) {
	unit, long, zero := []float64{0.6, 0.8}, []float64{1, 3}, []float64{0, 0}
	across, opposite := []float64{-3, 1}, []float64{-0.3, -0.9}
	for _, c := range []struct {
		formula string
		x, y    []float64
		want    float64
	}{
		{"(1-t^5)/(1-t)", unit, unit, 5},
		{"(1-t^5)/(1-t)", []float64{1 + 1e-12}, []float64{1}, 5 + 1e-11},
		{"(1-t^2.5)/(1-t)", unit, unit, 2.5},
		{"(exp(t)-1)/t", long, across, 1},
		{"sin(3*r)/r", long, long, 3},
		{"(1-cos(r))/r^2", long, long, 0.5},
		{"r^2*log(r)", long, long, 0},
		{"s*sin(theta)/theta", long, long, 10},
		{"acos(t)/sqrt(1-t^2)", unit, unit, 1},
		{"acos(t) + sqrt(2-2*t)", unit, unit, 0},
		{"theta", []float64{1, 0}, []float64{1, 1e-12}, 1e-12},
		{"acos(t/s)", long, opposite, math.Pi},
		{"arccos(order=2, depth=3)", long, long, 100},
		{"ntk(depth=20)", long, long, 210},
		{"ntk(depth=2) + arccos", long, zero, 0},
		{"arccos(order=0)", zero, zero, 1},
		{"sqrt(s^2-t^2) + t*(pi-acos(t/s))", long, long, 10 * math.Pi},
	} {
		if got := kernel.MustParse(c.formula).Eval(c.x, c.y); !near(got, c.want, 1e-14) {
			t.Errorf("%s at %v, %v = %v, want %v", c.formula, c.x, c.y, got, c.want)
		}
	}
	for _, formula := range []string{"1/t", "1/t^2", "abs(t)/t", "log(t^2)", "sin(1/t)", "acos(r)", "exp(1000*r)"} {
		if got := kernel.MustParse(formula).Eval(long, across); !math.IsNaN(got) && !math.IsInf(got, 0) {
			t.Errorf("%s = %v where it has no limit", formula, got)
		}
	}
}
