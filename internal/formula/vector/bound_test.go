package vector_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/expr/exprtest"
	"github.com/mercer-kernels/mercer/internal/formula/vector"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

func isFinite(tree expr.Node, size float64) bool {
	return vector.Compile(simd.For[float32](simd.Best()), tree).IsFinite(func(leaf expr.Node) (lo, hi float64) {
		if leaf.Op() == expr.R {
			return 0, size * size
		}
		return -size, size
	})
}

func TestBoundedProgramsGiveFiniteValues(t *testing.T) {
	for formula, want := range map[string]bool{"exp(-r^2)": true, "(1+t)^4": true, "exp(t)": false, "(1+t)^13": false, "1/(1+t)": false} {
		if got := isFinite(parse(formula), 1000); got != want {
			t.Errorf("%s: got %v, want %v", formula, got, want)
		}
	}
	rng, bounded := rand.New(rand.NewPCG(1, 2)), 0
	for range 600 {
		formula, size := exprtest.Formula(rng, 2, "t", "r^2"), math.Ldexp(1, rng.IntN(40))
		if !isFinite(parse(formula), size) {
			continue
		}
		bounded++
		points := make([]expr.Point, simd.Block)
		for i := range points {
			shares := []float64{0, 1, rng.Float64()}
			points[i] = expr.Point{T: size * (2*shares[i%3] - 1), R: size * shares[i/3%3]}
		}
		if slices.ContainsFunc(run[float32](simd.Best(), parse(formula), points), func(v float64) bool { return math.IsNaN(v - v) }) {
			t.Errorf("%s is not finite within %v", formula, size)
		}
	}
	if bounded < 30 {
		t.Errorf("only %d formulas were bounded", bounded)
	}
}
