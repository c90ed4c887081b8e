package kernel_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/kernel"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestSelectionsMatchClosedForms(t *testing.T) {
	x, y := []float64{1, 2, 2, 5}, []float64{4, 6, 2, 0}
	for formula, want := range map[string]float64{
		"r[1, 2]^2 + t[3]":                      29,
		"r[1:2] + manhattan[...]":               10,
		"manhattan[3:]*same[3] + same":          5,
		"(r*t[4] + t)[1]":                       4,
		"r[1/3, 0.25*2]":                        math.Sqrt2,
		"t[2*1 - 2/2 + 0.5*3]":                  2 * 6,
		"chi2 + overlap[2:4]":                   9./5 + 2 + 5 + 4,
		"periodic(period=12, length=2)[1]":      math.Exp(-0.25),
		"rq(alpha=2, length=2.5)[1:2]":          0.25,
		"spherical(10)[1:2] + spherical(1)":     1 - 0.75 + 0.0625,
		"wendland(range=10)[1:2]":               3. / 16,
		"tanimoto[1:2]":                         16. / 41,
		"brownian[2]":                           2,
		"matern(nu=1, length=5*sqrt(2))[1:2]":   0.6019072301972346, // K₁(1)
		"whittle(r[1], 1.5) + whittle(r[3], 2)": 4*math.Exp(-3) + 1,
	} {
		if got := kernel.MustParse(formula).Eval(x, y); !near(got, want, 1e-14) {
			t.Errorf("%s = %v, want %v", formula, got, want)
		}
	}
}

func TestSelectionsReadBackAlike(t *testing.T) {
	for _, formula := range []string{
		`r[x, "net \"mass\"", Sepal.Length, when:year/l, 3:9, 12:, ...]`, "periodic", "periodic[x, 2:3, y/2, ...]",
		"t[-x, x/1, x*2, -0.31*x - y/3 + a*z, (a)*3 + 4/(a*b), 0.7*3:4, 2*e/sqrt(a), -a*b^2*t]",
		"manhattan[scaled(x)/l, warp(y), warp(z)/0.3, scaled(x) - scaled(y), 0*x, 7*2]", "acos(t[a]/s[a]) + same[0]*matern(nu=v)[...]",
	} {
		k := kernel.MustParse(formula)
		values := map[string]float64{}
		for i, name := range k.Params() {
			values[name] = float64(i + 2)
		}
		for _, k := range []*kernel.Kernel{k, must(k.Bind(values))} {
			for _, text := range []string{k.String(), expr.Of(k).String()} {
				if again, err := kernel.Parse(text); err != nil || expr.Of(again) != expr.Of(k) {
					t.Errorf("%s is written %s, which parses to %v, %v", formula, text, again, err)
				}
			}
		}
	}
}

func TestFaultsInBrackets(t *testing.T) {
	for formula, want := range map[string]string{
		"rbf[]": "needs a column", "rbf[a": "never closed", "rbf[net mass]": "double quotes", `rbf["a]`: "never closed",
		"rbf[5:2]": "empty", "rbf[a/r]": "number or a parameter", "rbf[a/0]": "division by zero", "lineer[a]": "linear?",
		"2[a]": "is none", "chi2[a - b]": "not negative", "rbf[0.5]": "needs a column", "periodic(0)": "positive",
		"rbf[warp(1.5)]": "where a column", "rbf[99999999999999999999]": "too large", "whittle(r, t)": "from 0.1",
	} {
		_, err := kernel.Parse(formula)
		if _, ok := errors.AsType[*kernel.SyntaxError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", formula, err, want)
		}
	}
}

func TestDerivativesThroughEntries(t *testing.T) {
	x, y := []float64{0.3, 0.5, 0.9}, []float64{0.6, 0.1, 0.2}
	formulas := []string{"matern(0.8, g)[1:2]", "matern(2.2, g)", "matern(nu=g)", "periodic(g, g)[1]", "rq(g, g)", "wendland(3*g)", "g*same[1/g]", "chi2[1/g, 2]*overlap[(g)*3]"}
	for _, variable := range []string{"t", "r", "s", "theta", "manhattan"} {
		for _, entries := range []string{"1/g, 2/g", "1/g, (g^2)*2, 3", "(g)*1 - 2/g, 3/g, 1 + 2"} {
			formulas = append(formulas, "exp(-g*"+variable+"["+entries+"])")
		}
	}
	for _, formula := range formulas {
		k := kernel.MustParse(formula)
		at := func(k *kernel.Kernel, g float64) float64 { return must(k.Bind(map[string]float64{"g": g})).Eval(x, y) }
		d := expr.With(k, expr.Derivative(expr.Of(k), expr.Parameter("g")))
		const g, h = 0.7, 1e-5 // a central difference errs by about h² + ε/h
		if got, want := at(d, g), (at(k, g+h)-at(k, g-h))/(2*h); !near(got, want, 1e-8) {
			t.Errorf("d/dg %s = %v, want %v", formula, got, want)
		}
	}
}

func TestEachSelectionHasItsOwnWidth(t *testing.T) {
	x := must(dataset.WithLayout(must(data.FromSlices([][]float64{{0, 0, 0}, {2, 4, 8}})), dataset.Layout{Columns: []dataset.Column{{Name: "a"}, {Name: "b"}, {Name: "month"}}}))
	k := kernel.MustParse("rbf[a] + matern[B]*laplace[...] + rq[a/0.5, 2]*periodic(12)[a]")
	var read data.ReadOptions
	if lang.Narrow(&read, k); !slices.Equal(read.Keep, []string{"2", "B", "a"}) || read.Only {
		t.Errorf("it keeps %v, and only those: %v", read.Keep, read.Only)
	}
	const want = "rbf(gamma=1)[a] + matern(length=2)[B]*laplace(gamma=0.25)[...] + rq(alpha=1, length=2.82842712475)[a/0.5, 2]*periodic(12, length=1)[a]"
	if got := must(k.For(x, nil)).String(); got != want {
		t.Errorf("got %s", got)
	}
	for formula, want := range map[string]string{
		"rbf[mnth]": "did you mean month?", "rbf[4]": "from 1 to 3", "rbf[1:3]*rbf[...]": "no feature is left", "periodic[a]": "period=12", "t[1:2 + a]": "not one column",
	} {
		if _, err := kernel.MustParse(formula).For(x, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", formula, err, want)
		}
	}
}

func TestReselectKeepsTheNamedKernels(t *testing.T) {
	for formula, want := range map[string]string{
		"rbf":                             "rbf[:/2]",
		"a*rbf + exp(-r)":                 "(a*rbf + exp(-r))[:/2]",
		"rbf[x]*same[y] + b*periodic*rq":  "rbf[x/2]*same[y] + b*periodic*rq[:/2]",
		"(periodic*laplace)[x] + r[y]^2 ": "(periodic*laplace[x/2])[x] + r[y/2]^2",
	} {
		k, err := lang.Reselect(kernel.MustParse(formula), func(on expr.Selection) string { return on.String() + "/2" })
		if err != nil || k.String() != want || expr.Of(k) != expr.Of(kernel.MustParse(want)) {
			t.Errorf("%s: got %v, %v", formula, k, err)
		}
	}
	schema, _, _ := data.Fit(must(data.FromSlices([][]float64{{1, 2, 3}})), nil, data.ScaleNone)
	k := must(lang.Resolve(kernel.MustParse("rbf + same[...]*periodic[2]"), schema))
	if got := must(lang.Reselect(k, func(expr.Selection) string { return "1:3/2" })).String(); got != "rbf[1:3/2] + same[1, 3]*periodic[2]" {
		t.Errorf("the rest of the columns changes in %s", got)
	}
}
