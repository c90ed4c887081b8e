package gram

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/expr/exprtest"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/kernel"
)

// exactly measures two rows in ball arithmetic, and moves t and r off zero by far less than any float64 can tell.
func exactly(prec ball.Prec, x, y []float64) expr.BallPoint {
	t, square := ball.Int(1).Scale(-150), ball.Int(1).Scale(-300)
	for j := range x {
		a, b := ball.Float(x[j]), ball.Float(y[j])
		t, square = prec.Add(t, prec.Mul(a, b)), prec.Add(square, prec.PowInt(prec.Sub(a, b), 2))
	}
	return expr.BallPoint{T: t, R: prec.Sqrt(square)}
}

func TestRandomFormulasBesideTheirSingularities(t *testing.T) {
	const prec, n = 1200, 3
	rng := rand.New(rand.NewPCG(11, 12))
	// Against the first n rows, the others are equal, nearly equal, orthogonal and nearly orthogonal.
	x := [][]float64{{0.3, 0.4, 0}, {0.6, -0.45, 0.2}, {0, 0, 0.7}}
	for _, h := range []float64{1e-16, 1e-12, 1e-8, 1e-5, 1e-3, 0.03} {
		x = append(x, []float64{0.3 + h, 0.4 - h*rng.Float64(), h * rng.Float64()})
	}
	rows, formulas := must(data.FromSlices(x)), 150
	if testing.Short() {
		formulas = 15
	}
	for range formulas {
		formula := exprtest.Singular(rng, "t", "r")
		k := kernel.MustParse(formula)
		exact, want := expr.CompileBall(expr.Of(k), prec), []float64(nil)
		for _, a := range x[:n] {
			for _, b := range x {
				v := exact.Eval(exactly(prec, a, b))
				if want = append(want, v.Float64()); math.IsNaN(v.Float64()) || !v.Radius().Less(ball.Pow2(-60)) {
					t.Fatalf("%s has no reference value at %v and %v", formula, a, b)
				}
			}
		}
		checkBlock(t, formula+" alone", direct(k, x[:n], x), want, 1e-11)
		everyLevel(t, func(t *testing.T, ctx context.Context) {
			m, single, double := must(New(ctx, k, rows)), make([]float32, len(want)), make([]float64, len(want))
			if err := errors.Join(Block(ctx, m, single, len(x), []int{0, 1, 2}, nil), Block(ctx, m, double, len(x), []int{0, 1, 2}, nil)); err != nil {
				t.Fatal(err)
			}
			checkBlock(t, formula, single, want, 1e-4)
			checkBlock(t, formula, double, want, 1e-11)
		})
	}
}
