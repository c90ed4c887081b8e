package series

import (
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/expr/exprtest"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/kernel"
)

const prec ball.Prec = 256

func compile(formula string) *Program {
	return Compile(expr.Of(kernel.MustParse(formula)), expr.T, prec)
}

func TestKnownSeriesAreExact(t *testing.T) {
	for formula, want := range map[string]string{
		"exp(t)":                 "1 1 1/2 1/6 1/24 1/120",
		"tanh(t)":                "0 1 0 -1/3 0 2/15",
		"log(1+t)":               "0 1 -1/2 1/3 -1/4 1/5",
		"sqrt(4+4*t)":            "2 1 -1/4 1/8 -5/64 7/128",
		"asin(t)":                "0 1 0 1/6 0 3/40",
		"atan(t) + cosh(t)":      "1 1 1/2 -1/3 1/24 1/5",
		"t/(exp(t)-1)":           "1 -1/2 1/12 0 -1/720 0",
		"(1-cos(t))/t^2":         "1/2 0 -1/24 0 1/720 0",
		"abs(t-2) + max(t,1)":    "3 -1 0 0 0 0",
		"gegenbauer(3,0,0,0,1)":  "0 -3/2 0 5/2 0 0",
		"sin(t)^2 + cos(t)^2 -1": "0 0 0 0 0 0",
	} {
		var got []string
		for _, c := range compile(formula).Taylor(new(big.Rat), 6).Exact {
			if c != nil {
				got = append(got, c.RatString())
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s has the series %v, want %s", formula, got, want)
		}
	}
}

func TestSingularitiesHaveNoSeries(t *testing.T) {
	for _, formula := range []string{"abs(t)", "sqrt(t)", "1/t", "log(t)", "max(t,0)", "acos(1-t)", "r"} {
		if c := compile(formula).Taylor(new(big.Rat), 3).Coefficients; c[1].IsFinite() {
			t.Errorf("%s has the series %v", formula, c)
		}
	}
	// Each of these has a singularity at distance 1 from the origin.
	for _, formula := range []string{"1/(1+t^2)", "atan(t)", "log(1+t)", "sqrt(1-t)", "asin(t)", "tanh(pi*t/2)", "abs(t-1)"} {
		spread := compile(formula).Bound(ball.Ball{}, 16, []ball.Mag{ball.MagOf(0.4), ball.MagOf(1.01)}).Spread
		if spread[0].IsInf() || !spread[1].IsInf() {
			t.Errorf("%s has the spreads %v and %v", formula, spread[0].Float64(), spread[1].Float64())
		}
	}
}

// Inside a disc with a finite spread, the sizes of the terms sum to at most that spread,
// and the series converges to the value that ball arithmetic gives.
func TestRandomSeriesConvergeWithinTheirBounds(t *testing.T) {
	const terms, formulas = 32, 150
	rng, checked := rand.New(rand.NewPCG(1, 2)), 0
	radii := []ball.Mag{ball.Pow2(-6), ball.Pow2(-3), ball.Pow2(-1), ball.Pow2(1)}
	for i := range formulas {
		formula, centre := exprtest.Formula(rng, 3, "t"), big.NewRat(int64(rng.IntN(33)-16), 16)
		if i%10 == 0 {
			formula = "whittle(" + formula + ", " + []string{"0.3", "2", "4.7"}[i%3] + ")"
		}
		program, direct := compile(formula), expr.CompileBall(expr.Of(kernel.MustParse(formula)), prec)
		a, disc := program.Taylor(centre, terms).Coefficients, program.Bound(prec.Rat(centre), 4+rng.IntN(12), radii)
		for j, r := range radii {
			if disc.Spread[j].IsInf() {
				continue
			}
			checked++
			z := r.Scale(-2).Ball()
			var sum, size ball.Ball
			for k := terms - 1; k > 0; k-- {
				sum, size = prec.Mul(prec.Add(sum, a[k]), z), prec.Mul(prec.Add(size, a[k].Abs()), r.Ball())
			}
			sum = prec.Add(sum, a[0]).Widen(disc.Spread[j].Scale(-2 * terms))
			want := direct.Eval(expr.BallPoint{T: prec.Add(prec.Rat(centre), z)})
			if !sum.IsFinite() || !prec.Overlaps(sum, want) || disc.Spread[j].Less(size.AbsLower()) {
				t.Fatalf("%s about %v, radius %v: the sum is %v, want %v; the terms have the size %v, bounded by %v",
					formula, centre, r.Float64(), sum, want, size, disc.Spread[j].Float64())
			}
		}
	}
	if checked < 2*formulas {
		t.Errorf("only %d discs had a bound", checked)
	}
}
