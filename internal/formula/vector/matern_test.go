package vector

import (
	"math"
	"math/big"
	"testing"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

func maternValues[T simd.Float](tree expr.Node, distances []float64) []T {
	p := Compile(simd.For[T](simd.Best()), tree)
	slots := make([][]T, p.Slots())
	for i := range slots {
		slots[i] = simd.Make[T](len(distances))
	}
	for i, r := range distances {
		slots[p.Inputs()[0].Slot][i] = T(r * r)
	}
	return p.Run(slots, len(distances))
}

// The three forms of Matérn's function share no code: a series in balls, a quadrature and a fitted polynomial.
func TestMaternOfAnyOrder(t *testing.T) {
	for _, nu := range []float64{0.1, 0.17, 0.3, 0.49, 0.6, 0.8, 1, 1.0000001, 1.3, 2, 3.7, 8, 15.9, 40, 1000} {
		tree := expr.Binary(expr.Matern, expr.Leaf(expr.R), expr.Decimal(nu))
		distances := make([]float64, simd.Block)
		for i := 1; i < len(distances); i++ {
			distances[i] = 60 * max(1, math.Sqrt(nu/8)) * math.Pow(float64(i)/63, 4+8*float64(i%2))
		}
		single, double, scalar := maternValues[float32](tree, distances), maternValues[float64](tree, distances), expr.NewFloat(tree)
		order, _ := new(big.Rat).SetString(expr.Decimal(nu).String())
		var worst [3]float64
		for i, r := range distances {
			want := ball.Prec(80).Matern(ball.Float(r), ball.Prec(80).Rat(order))
			if !want.Radius().Less(ball.Pow2(-70)) {
				t.Fatalf("nu=%v at %v: %v", nu, r, want)
			}
			for j, got := range []float64{scalar.At(expr.Point{R: r}), double[i], float64(single[i])} {
				if j < 2 || r == 0 || r > 1e-18 { // whose square float32 holds
					worst[j] = max(worst[j], math.Abs(got-want.Float64()))
				}
			}
		}
		if !(worst[0] < 4e-15 && worst[1] < 3e-14 && worst[2] < 6e-7) || single[0] != 1 || double[0] != 1 {
			t.Errorf("nu=%v: errors %.1e in the scalar, float64 and float32", nu, worst)
		}
	}
}
