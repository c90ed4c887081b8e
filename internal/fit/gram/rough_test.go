package gram

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/kernel"
)

// Weights of one sign make the rounding of a row add up, and so do equal values in many columns.
func TestSumsInHalvesStayWithinTheirBound(t *testing.T) {
	const points, rows = 100, 100
	rng := rand.New(rand.NewPCG(1, 2))
	twoValues := func() float64 { return []float64{-0.123, 0.377}[rng.IntN(2)] }
	for _, c := range []struct {
		formula string
		columns int
		value   func() float64
	}{
		{"exp(-r^2/60)", 32, rng.NormFloat64},
		{"(1 + t/60)^4", 65, rng.Float64},
		{"exp(-r/4)", 127, twoValues},
		{"exp(-r^2/200)", 1100, func() float64 { return 50 + rng.Float64() }},
	} {
		values := table(points+rows, c.columns, c.value)
		values[points] = slices.Repeat([]float64{1000}, c.columns)
		z, x := must(data.FromSlices(values[:points])), must(data.FromSlices(values[points:]))
		terms := []Term{{0, 0, table(1, points, rng.NormFloat64)[0]}, {1, 30, slices.Repeat([]float64{1, 0, 1}, 20)}}
		everyLevel(t, func(t *testing.T, ctx context.Context) {
			e := must(NewExpansion(ctx, kernel.MustParse(c.formula), z, 2, terms, Double))
			r, bound, err := e.InHalves(ctx)
			if _, faster := simd.Halves(instructions(ctx)); err != nil || (r != nil) != faster {
				t.Fatalf("%s: in 16 bits: %v; error %v", c.formula, r != nil, err)
			}
			if r == nil {
				return
			}
			want := make([]float64, 2*rows)
			if err := e.Evaluate(ctx, want, x); err != nil {
				t.Fatal(err)
			}
			for _, term := range terms {
				r.room.Store(int64(term.Output) << 30) // the first is packed for each use, and the second kept
				got, settled := make([]float64, 2*rows), 0
				if err := r.Sums(2, []Term{term}).Evaluate(ctx, got, x, nil); err != nil || !math.IsNaN(got[0]) {
					t.Fatalf("%s: the far row gives %v; error %v", c.formula, got[0], err)
				}
				for i := term.Output; i < len(got); i += 2 {
					if math.Abs(got[i]-want[i]) > bound/2 {
						t.Errorf("%s: got %v, want %v within half of %v", c.formula, got[i], want[i], bound)
					} else if !math.IsNaN(got[i]) {
						settled++
					}
				}
				if settled < rows*9/10 || bound > 1e-3*max(1, slices.Max(want[2:])) {
					t.Errorf("%s: %d rows have sums, and the bound is %v", c.formula, settled, bound)
				}
			}
		})
	}
}
