package algebra

import (
	"context"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/expr/exprtest"
	"github.com/mercer-kernels/mercer/kernel"
)

func onSphere() *Algebra {
	return New(context.Background(), map[expr.Op]Interval{
		expr.T: Closed(expr.Int(-1), one),
		expr.R: {End{Value: zero}, Infinity},
	})
}

func tree(formula string) expr.Node { return expr.Of(kernel.MustParse(formula)) }

func TestFormsAndSignsAgreeWithValues(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		formula := exprtest.Formula(rng, 1+rng.IntN(2), "t", "r", "acos(t)", "sqrt(1-t)", "(t*t)")
		a, n := onSphere(), tree(formula)
		signs, span := a.Signs(n), a.Range(n)
		written, normal, reduced := expr.NewFloat(n), expr.NewFloat(a.Normal(n)), expr.NewFloat(a.Node(a.Reduce(a.Of(n))))
		for range 6 {
			at := expr.Point{T: 1.9*rng.Float64() - 0.95, R: 0.1 + 2*rng.Float64()}
			v := written.At(at)
			slack := 1e-7 * (1 + math.Abs(v)) // multiplying out cancels some digits
			if !(math.Abs(normal.At(at)-v) <= slack && math.Abs(reduced.At(at)-v) <= slack) {
				t.Fatalf("%s at %v is %g, but its forms give %g and %g", formula, at, v, normal.At(at), reduced.At(at))
			}
			if signs.Nonnegative() && v < -slack || signs.Nonpositive() && v > slack ||
				span.Lo.Infinite == 0 && v < span.Lo.Value.Value()-slack || span.Hi.Infinite == 0 && v > span.Hi.Value.Value()+slack {
				t.Fatalf("%s at %v is %g, against the signs %b or the range", formula, at, v, signs)
			}
		}
	}
}

func TestSpellingsShareANormalForm(t *testing.T) {
	for _, pair := range [][2]string{
		{"sqrt(8)*sqrt(1-t)", "2*sqrt(2-2*t)"},
		{"acos(-t)", "pi - acos(t)"},
		{"cos(3*acos(t))", "4*t^3 - 3*t"},
		{"1 - min(r, 1)", "(1 - r + abs(1 - r))/2"},
		{"2^t*exp(r)", "exp(r + t*log(2))"},
		{"abs(t)^4", "t^4"},
	} {
		if a := onSphere(); a.Normal(tree(pair[0])) != a.Normal(tree(pair[1])) {
			t.Errorf("%s is %s, and %s is %s", pair[0], a.Normal(tree(pair[0])), pair[1], a.Normal(tree(pair[1])))
		}
	}
}

func TestLimits(t *testing.T) {
	for formula, want := range map[string]string{
		"r^2*log(r) + 3": "3", "exp(-1/r)": "0", "(1-t^2)/(1-t)": "2", "acos(t)/pi": "0",
		"1/(1-t)": "diverges", "log(r)": "diverges", "1/r - 1/(1-t)": "unknown", "sin(1/r)": "unknown",
	} {
		a := onSphere()
		place, got := a.Place(map[expr.Node]End{expr.Leaf(expr.T): {Value: one}, expr.Leaf(expr.R): {Value: zero}}), "unknown"
		if value, ok := place.Value(tree(formula)); ok {
			got = a.Normal(value).String()
		} else if place.Diverges(tree(formula)) {
			got = "diverges"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", formula, got, want)
		}
	}
}
