package gram

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/kernel"
)

func total(x, y []float64, term func(a, b float64) float64) (sum float64) {
	for j := range x {
		sum += term(x[j], y[j])
	}
	return sum
}

func dot(x, y []float64) float64 { return total(x, y, func(a, b float64) float64 { return a * b }) }

func squared(x, y []float64) float64 {
	return total(x, y, func(a, b float64) float64 { return math.Pow(a-b, 2) })
}

func manhattan(x, y []float64) float64 {
	return total(x, y, func(a, b float64) float64 { return math.Abs(a - b) })
}

func chi2(x, y []float64) float64 {
	return total(x, y, func(a, b float64) float64 { return math.Pow(a-b, 2) / max(a+b, 1e-300) })
}

// The definitions are written out here, so that nothing is shared with the evaluators.
var definitions = []struct {
	formula string
	signed  bool
	value   func(x, y []float64) float64
}{
	{"exp(-manhattan/4)", true, func(x, y []float64) float64 { return math.Exp(-manhattan(x, y) / 4) }},
	{"sqrt(manhattan) + t", true, func(x, y []float64) float64 { return math.Sqrt(manhattan(x, y)) + dot(x, y) }},
	{"exp(-sqrt(chi2))*overlap", false, func(x, y []float64) float64 { return math.Exp(-math.Sqrt(chi2(x, y))) * total(x, y, math.Min) }},
	{"rbf(0.5)[1:2]*laplace(1)[...] + t[2]", true, func(x, y []float64) float64 {
		return math.Exp(-squared(x[:2], y[:2])/2-math.Sqrt(squared(x[2:], y[2:]))) + x[1]*y[1]
	}},
	{"same + same[1]*manhattan[1/2, 3/0.5]", true, func(x, y []float64) float64 {
		if slices.Equal(x, y) {
			return 1
		} else if x[0] != y[0] {
			return 0
		}
		return 2 * math.Abs(x[2]-y[2])
	}},
	{"(log(1+r^2)/r^2)[1]*(s + t - r)[2:]", true, func(x, y []float64) float64 {
		u, factor := squared(x[:1], y[:1]), 1.0
		if u > 0 {
			factor = math.Log1p(u) / u
		}
		x, y = x[1:], y[1:]
		return factor * (math.Sqrt(dot(x, x)*dot(y, y)) + dot(x, y) - math.Sqrt(squared(x, y)))
	}},
	{"exp(-theta[2:])*(1 + r[1])", true, func(x, y []float64) float64 {
		return math.Exp(-kernel.MustParse("theta").Eval(x[1:], y[1:])) * (1 + math.Abs(x[0]-y[0]))
	}},
}

func TestSelectionsAndMetricsMatchTheirDefinitions(t *testing.T) {
	const n, points = 70, 66
	for _, s := range samples(n) {
		if testing.Short() && len(s.x[0]) > 700 {
			continue
		}
		for _, d := range definitions {
			s := sample{s.name, slices.Clone(s.x), s.sparse, s.storage}
			for i := 0; !d.signed && i < n; i++ {
				s.x[i] = slices.Clone(s.x[i])
				for j, v := range s.x[i] {
					s.x[i][j] = math.Abs(v)
				}
			}
			formula := d.formula
			if s.sparse { // whose indices count from 0
				formula = strings.NewReplacer("[1:2]", "[0:1]", "[1", "[0", "[2", "[1", "3/", "2/").Replace(formula)
			}
			k, name, rows := kernel.MustParse(formula), s.name+", "+d.formula, s.rows()
			var want []float64
			for _, a := range s.x {
				for _, b := range s.x[:points] {
					want = append(want, d.value(a, b))
				}
			}
			everyLevel(t, func(t *testing.T, ctx context.Context) {
				m, basis := must(New(ctx, k, rows)), must(NewBasis[float64](ctx, k, rows.Slice(0, points)))
				e := must(NewExpansion(ctx, k, rows.Slice(0, points), 1, []Term{{From: 1, Weights: []float64{1}}}, Double))
				single, double, alone := make([]float32, n*n), make([]float64, len(want)), []float64{0}
				columns := make([]int, points)
				for j := range columns {
					columns[j] = j
				}
				err := errors.Join(Block(ctx, m, single, points, nil, columns), basis.Block(ctx, double, points, rows),
					e.EvaluateRow(alone, rows.Row(n-1)))
				if err != nil {
					t.Fatalf("%s: %v", name, err)
				}
				checkBlock(t, name, single, want, 2e-4)
				checkBlock(t, name, double, want, 1e-11)
				checkBlock(t, name+" alone", alone, want[(n-1)*points+1:][:1], 1e-11)
				checkBlock(t, name+" diagonal", []float64{m.Diagonal(5)}, want[5*points+5:][:1], 1e-11)
			})
		}
	}
}

func TestFurtherColumnsCountInEveryDistance(t *testing.T) {
	points, query := [][]float64{{1, 2}, {0, 0.5}}, [][]float64{{1, 2, 0.25}}
	for _, formula := range []string{"r", "manhattan", "chi2", "overlap", "same"} {
		k, got := kernel.MustParse(formula), make([]float64, 2)
		if err := must(NewBasis[float64](t.Context(), k, must(data.FromSlices(points)))).Block(t.Context(), got, 2, must(data.FromSlices(query))); err != nil {
			t.Fatal(err)
		}
		checkBlock(t, formula, got, direct(k, query, points), 1e-15)
	}
}

// Neighbours in a long series differ by less than float32 resolves there, and same must tell any two values apart.
func TestSinglePrecisionTellsCloseRowsApart(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	x := table(40, 1, func() float64 { return 1e7*float64(rng.IntN(3)) + float64(rng.IntN(9))/7 })
	for _, formula := range []string{"rbf(1)", "exp(-manhattan)", "same"} {
		k, got := kernel.MustParse(formula), make([]float32, 1600)
		if err := Block(t.Context(), must(New(t.Context(), k, must(data.FromSlices(x)))), got, 40, nil, nil); err != nil {
			t.Fatal(err)
		}
		checkBlock(t, formula, got, direct(k, x, x), 1e-6)
	}
}

func TestNegativeValuesAreNamed(t *testing.T) {
	good, bad := must(data.FromSlices([][]float64{{-1, 2, 3}})), must(data.FromSlices([][]float64{{-1, 2, 3}, {-1, 2, -0.5}}))
	for _, variable := range []string{"chi2", "overlap"} {
		k := kernel.MustParse(variable + "[2:3]")
		_, training := New(t.Context(), k, bad)
		later := must(NewBasis[float32](t.Context(), k, good)).Block(t.Context(), make([]float32, 2), 1, bad)
		for _, err := range []error{training, later} {
			if want := variable + " takes no negative values, but row 2 has one in column 3"; fmt.Sprint(err) != want {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}
