package check

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/kernel"
)

func ask(t *testing.T, formula string, opts Options) *Report {
	t.Helper()
	r, err := Kernel(t.Context(), kernel.MustParse(formula), opts)
	if err != nil {
		t.Fatalf("%s: %v", formula, err)
	}
	return r
}

// expect checks a verdict, its evidence and, unless degree is −1, the first negative degree.
func expect(t *testing.T, formula string, opts Options, verdict Verdict, degree int) *Report {
	t.Helper()
	k := kernel.MustParse(formula)
	r := newInquiry(t.Context(), k, opts).answer(opts.Domain)
	switch {
	case r.Verdict != verdict:
		t.Errorf("%s %+v is %s, want %s: %s", formula, opts, r.Verdict, verdict, r.Reason)
	case verdict == Valid && len(r.Proof) == 0:
		t.Errorf("%s %+v has no proof", formula, opts)
	case degree >= 0 && (r.FirstNegativeDegree == nil || *r.FirstNegativeDegree != degree || r.Coefficient[0] != '-'):
		t.Errorf("%s %+v: %s, want degree %d", formula, opts, r.Reason, degree)
	case r.Witness == nil && opts.Domain == Sphere && degree >= 0 && degree <= 6 && (opts.Dim == 2 || opts.Dim == 3):
		t.Errorf("%s %+v has no witness", formula, opts)
	case r.Witness != nil && len(r.Witness.Weights) <= 50 && witnessSign(t, k, opts, r.Witness) >= 0:
		t.Errorf("%s %+v has a witness that does not hold", formula, opts)
	}
	return r
}

// eachKnown calls use with the lines of a file of verdicts, or in a short run with some.
func eachKnown(t *testing.T, file string, use func(formula string, opts Options, verdict Verdict, degree int)) {
	t.Helper()
	text, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	for i, line := range strings.Split(strings.TrimSpace(string(text)), "\n") {
		if line[0] == '#' || testing.Short() && i%6 != 0 {
			continue
		}
		fields := strings.SplitN(line, " ", 5)
		dim, _ := strconv.Atoi(fields[2])
		degree, err := strconv.Atoi(fields[3])
		if err != nil {
			degree = -1
		}
		use(fields[4], Options{Domain: Domain(fields[1]), Dim: dim}, Verdict(fields[0]), degree)
	}
}

func TestKnownVerdicts(t *testing.T) {
	for _, file := range []string{"verdicts.txt", "variants.txt"} {
		eachKnown(t, file, func(formula string, opts Options, verdict Verdict, degree int) {
			expect(t, formula, opts, verdict, degree)
		})
	}
}

// The five examples of Smola, Óvári and Williamson. The failing degrees follow from the closed forms of the coefficients.
func TestPaperExamples(t *testing.T) {
	dims := []int{2, 3, 10, 784}
	if testing.Short() {
		dims = dims[1:2]
	}
	for _, dim := range dims {
		in := Options{Domain: Sphere, Dim: dim}
		for _, p := range []int{1, 2, 3, 4, 7, 12} {
			expect(t, fmt.Sprintf("t^%d", p), in, Valid, -1)
			expect(t, fmt.Sprintf("(1+t)^%d", p), in, Valid, -1)
			expect(t, fmt.Sprintf("(1-t^%d)/(1-t)", p), in, Valid, -1)
			expect(t, fmt.Sprintf("abs(t)^%d", 2*p), in, Valid, -1)
		}
		for _, p := range []float64{0.5, 1.5, 2.01, 3.99, 6.5, 11.25} {
			expect(t, fmt.Sprintf("abs(t)^%v", p), in, Invalid, 2*int(p/2)+4)
			expect(t, fmt.Sprintf("abs(t)^%v", 2*int(p)+1), in, Invalid, 2*int(p)+4)
			expect(t, fmt.Sprintf("(1+t)^%v", p), in, Invalid, int(math.Ceil(p))+1)
		}
		for _, rho := range []float64{0.01, 0.5, 0.999999} {
			expect(t, fmt.Sprintf("1/(1-%v*t)", rho), in, Valid, -1)
		}
		if r := expect(t, "1/(1-t)", in, Invalid, -1); r.FirstNegativeDegree != nil || !strings.Contains(r.Reason, "unbounded") {
			t.Errorf("1/(1-t): %s", r.Reason)
		}
		for a, degree := range map[float64]int{-3: 0, -0.1: 0, 0: 3, 0.1: 2, 0.6585: 2, 5: 2} {
			for _, gamma := range []float64{0.05, 1} {
				expect(t, fmt.Sprintf("tanh(%v+%v*t)", a, gamma), in, Invalid, degree)
			}
		}
	}
}

func TestCoefficientMatchesClosedForm(t *testing.T) {
	// For |t|³ in dimension 3, b_6 = 13 ∫₀¹ t³ P_6 = −13/640.
	if r := ask(t, "abs(t)^3", Options{Dim: 3}); r.Coefficient != "-0.0203125" {
		t.Errorf("b_6 = %s", r.Coefficient)
	}
}

func TestLateFailureIsNotValid(t *testing.T) {
	// The first negative coefficient is near degree 8582.
	if r := ask(t, "exp(-acos(t)^1.5)", Options{Dim: 2}); r.Verdict != Undecided || *r.CheckedToDegree < 100 {
		t.Error(r)
	}
}

func TestAdvice(t *testing.T) {
	for _, c := range []struct {
		formula     string
		dim, upTo   int
		conditional bool
	}{
		{"t^2 - 0.01", 0, 100, true}, // b_0 = 1/d − 0.01
		{"t^2 - 0.01", 101, 100, true},
		{"exp(t) - 1.1", 10, 5, true}, // the mean of exp(t) is 1.1036 for d = 5 and 1.0860 for d = 6
		{"max(1 - theta, 0)^2", 10, 4, false},
		{"max(1 - r, 0)", 2, 1, false},
		{"-r^1.5", 2, 0, true},
		{"-r^2.5", 2, 0, false},
		{"-log(1 + r^2)", 0, 0, true},
		{"tanh(t)", 3, 0, false},
	} {
		if r := ask(t, c.formula, Options{Dim: c.dim}); r.Verdict != Invalid || r.ValidToDim != c.upTo || r.ConditionallyValid != c.conditional {
			t.Errorf("want valid up to %d and conditional %v:\n%v", c.upTo, c.conditional, r)
		}
	}
	// 1 + t − t² is 2/3 + P_1 − (2/3) P_2 in dimension 3, where P_2 has the mean square 1/5.
	nearest := ask(t, "1 + t - t^2", Options{Dim: 3}).Nearest
	if nearest.Kernel != "gegenbauer(3, 0.6666667, 1)" || !(math.Abs(nearest.Distance-2/(3*math.Sqrt(5))) < 1e-5) {
		t.Errorf("nearest is %+v", nearest)
	}
}

func TestDomains(t *testing.T) {
	for _, c := range []struct {
		formula string
		opts    Options
		want    string
	}{
		{"exp(t) - 0.52*t^2", Options{Dim: 3}, "sphere valid map[ball:invalid space:invalid]"},
		{"1/(1 - t/2)", Options{}, "sphere valid map[ball:valid space:invalid]"},
		{"1/(1 - t/2)", Options{Radius: 1.4}, "sphere valid map[ball:valid space:invalid]"},
		{"1/(1 - t/2)", Options{Radius: 1.5}, "sphere invalid map[ball:invalid space:invalid]"},
		{"1/(1 - t)", Options{Radius: 0.9, Domain: Ball}, "ball valid map[space:invalid sphere:valid]"},
		{"1 - r^2/2", Options{Dim: 3}, "space invalid map[ball:invalid sphere:valid]"},
		{"1 - r^2/2", Options{Dim: 3, Domain: Sphere, Radius: 2}, "sphere invalid map[ball:invalid space:invalid]"},
		{"rbf", Options{}, "space valid map[ball:valid sphere:valid]"},
		{"2*t^2 - 1", Options{Dim: 1}, "space invalid map[ball:invalid sphere:valid]"},
	} {
		r := ask(t, c.formula, c.opts)
		if got := fmt.Sprintf("%s %s %v", r.Domain, r.Verdict, r.Elsewhere); got != c.want {
			t.Errorf("%s %+v: got %s, want %s", c.formula, c.opts, got, c.want)
		}
	}
}

// Each of these simplifies to a valid kernel by a step that does not hold everywhere.
func TestFalseIdentitiesProveNothing(t *testing.T) {
	for _, formula := range []string{
		"sqrt(t)^2", "sqrt(t^2)", "exp(log(t))", "sin(asin(2*t))", "t + sqrt(t - 2) - sqrt(t - 2)", "max(t, 0)/max(t, 0)",
		"(t + abs(t))/(t + abs(t))", "(t^2)^1.5", "1/(1/(1/(1 - t)))", "(1 - t)^-0.01", "t/(t - t)", "acos(cos(4*t))", "t^t/t^t",
		"exp(t)/t - 1/t^2", "1/(1 - t^2)", "-log(1 - t)/t", "asin(t)/sqrt(1 - t^2)", "1/cos(pi*t/2)", "t/s^2", "s^-1", "acos(t/s/s)",
		"t/s/(t + r^2)", "t/(t + r^2)^2", "1/(r^2 + 2*t)", "sqrt(r^2 + 2*t - 3*s) - r",
	} {
		k := kernel.MustParse(formula)
		for _, domain := range domains {
			if domain == Sphere && expr.Of(k).Uses(expr.S, expr.R) { // These fail at the origin.
				continue
			}
			if proof := newInquiry(t.Context(), k, Options{Dim: 3}).proveWithin(domain, 1, proofWork); proof != nil {
				t.Errorf("%s on the %s: %v", formula, domain, proof.Lines())
			}
		}
	}
}

func TestBadQuestions(t *testing.T) {
	for want, opts := range map[string]Options{
		"no domain": {Domain: "torus"}, "dimension is -1": {Dim: -1}, "at least 2": {Domain: Sphere, Dim: 1},
		"radius is NaN": {Radius: math.NaN()}, "radius is -1": {Radius: -1}, "dimension is 100001": {Dim: maxDim + 1},
	} {
		if _, err := Kernel(t.Context(), kernel.MustParse("t"), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", opts, err, want)
		}
	}
	if _, err := Kernel(t.Context(), kernel.MustParse("g*t"), Options{}); err == nil {
		t.Error("a free parameter was accepted")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Kernel(ctx, kernel.MustParse("tanh(t)"), Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}

type recorder struct{ failure string }

func (*recorder) Helper()                             {}
func (r *recorder) Fatalf(format string, args ...any) { r.failure = fmt.Sprintf(format, args...) }

func TestRequire(t *testing.T) {
	Require(t, "rbf(gamma=2) + 0.1*linear", Options{})
	for formula, want := range map[string]string{"tanh(t)": "a_3", "t +": "column"} {
		var r recorder
		if Require(&r, formula, Options{}); !strings.Contains(r.failure, want) {
			t.Errorf("%s: got %q", formula, r.failure)
		}
	}
}

// Without a limit on work, each of these takes minutes.
func TestCostlyFormulasEndWithoutAFalseVerdict(t *testing.T) {
	if testing.Short() {
		t.Skip("each uses up the limit")
	}
	for formula, wrong := range map[string]Verdict{"vovk(degree=2000) - 1.0001*t^1999": Valid, "arccos(order=50, depth=20)": Invalid} {
		if r := ask(t, formula, Options{Dim: 3}); r.Verdict == wrong {
			t.Error(r)
		}
	}
}
