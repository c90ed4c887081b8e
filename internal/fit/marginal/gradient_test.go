package marginal

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/kernel"
)

// checkGradient compares the gradient at a random point with central differences.
func checkGradient(t *testing.T, formula string, scale data.Scale, n int, opts Options, step, tolerance float64) {
	t.Helper()
	raw, rng := fittest.Normals(1, n, 3), rand.New(rand.NewPCG(1, 2))
	values := make([]float64, 0, 3*n)
	for i := range n {
		for _, v := range raw.Row(i % (n - 2)).Value { // Equal rows meet the poles of the slopes.
			values = append(values, math.Exp(v/2))
		}
	}
	schema, x, _ := data.Fit(fittest.Must(data.FromFlat(n, 3, values)), nil, scale)
	y := fittest.Wave(x, 0.2)
	for i := 0; opts.Classes && i < n; i++ {
		y[i] = math.Round(max(2, min(4, y[i])))
	}
	rows := solve.Batch{Rows: x, Targets: [][]float64{y}, Weights: fittest.Weights(n)}
	k := kernel.MustParse(formula)
	s := fittest.Must(newSpace(t.Context(), k, expr.Of(k), schema, rows, opts))
	o, point := fittest.Must(s.objective(t.Context(), rows, opts.Likelihood)), make([]float64, len(s.origin))
	for i := range point {
		point[i] = rng.Float64() - 0.6
	}
	_, slope, err := o.value(t.Context(), point)
	if slope == nil {
		t.Fatal(formula, err)
	}
	got, want := fittest.Must(slope(nil)), make([]float64, len(point))
	for i := range point {
		for _, sign := range []float64{1, -1} {
			moved := slices.Clone(point)
			moved[i] += sign * step
			value, _, _ := o.value(t.Context(), moved)
			want[i] += sign * value / (2 * step)
		}
	}
	fittest.Near(t, fmt.Sprint(formula, " under ", scale), got, want, tolerance*floats.Norm(want, math.Inf(1)))
}

var formulas = []string{
	"rbf(gamma=g)", "laplace(gamma=g)", "matern(nu=2.5, length=l) + c*linear", "exp(-(r/l)^(2/(1+p)))", "(1 + r^2/a)^(-a)",
	"poly(degree=2, gamma=g, coef0=c)", "arccos(order=1) + c", "ntk(depth=4)", "exp(-c*theta)", "s*rbf(gamma=g)", "rbf(gamma=1) + a*sin(r)/r",
	"matern(nu=n, length=l)", "exp(-manhattan/l)", "exp(-chi2) + a*overlap[2:3]", "exp(-r[1/l, 2/l])*periodic(period=p, length=w)[3]",
	"laplace(gamma=1)[1]*same[2] + a*rbf(gamma=g)[1:2] + b*linear[...]", "exp(-r[0.5*1 - (c)*2, 3/2]^2)",
}

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	for i, formula := range formulas {
		given := []Variances{{}, {Noise: new(0.3)}, {Amplitude: new(2.0)}}[i%3]
		for _, scale := range []data.Scale{data.ScaleStandard, data.ScaleLearn, data.ScaleRotate} {
			checkGradient(t, formula, scale, 42, Options{Likelihood: Exact, Variances: given, Trend: []int{1}}, 1e-4, 1e-4)
		}
	}
	// These fill several strips and tiles.
	checkGradient(t, "exp(-manhattan[1:2]) + a*rbf(gamma=1)", data.ScaleRotate, 330, Options{Likelihood: Exact, Mean: new(1.0)}, 1e-4, 1e-4)
	checkGradient(t, "rbf(gamma=1)", data.ScaleLearn, 60, Options{Likelihood: indicators, Classes: true, advisory: true}, 1e-4, 1e-4)
}

func TestLaplaceGradientMatchesFiniteDifferences(t *testing.T) {
	// The mode is found to about 1e-3, so the step is long.
	checkGradient(t, "rbf(gamma=g) + c*linear", data.ScaleLearn, 90, Options{Likelihood: Laplace(nil), Classes: true, Variances: Variances{Noise: new(1.0)}}, 0.03, 5e-3)
}

// chained is a made-up likelihood, which adds up the entries between each row and the one at half its number.
func chained(_ context.Context, rows Sample) (Likelihood, error) {
	var i, j []int32
	for row := range int32(rows.Rows.Len()) {
		i, j = append(i, row, row), append(j, row/2, row%(int32(rows.Rows.Len())-2))
	}
	return func(ctx context.Context, c Covariance) (float64, func(context.Context, *Gradient) error, error) {
		values, weights := make([]float64, len(i)), fittest.Weights(len(i))
		entries := func(k *kernel.Kernel) ([]float64, error) {
			all := fittest.Gram(k, rows.Rows, rows.Rows)
			for p := range values {
				values[p] = all.At(int(i[p]), int(j[p]))
			}
			return values, nil
		}
		return floats.Dot(fittest.Must(entries(c.Kernel)), weights), func(ctx context.Context, g *Gradient) error { return g.AddPairs(ctx, i, j, weights, entries) }, nil
	}, nil
}

func TestPairsGiveTheGradient(t *testing.T) {
	for _, formula := range formulas {
		checkGradient(t, formula, data.ScaleRotate, 30, Options{Likelihood: chained}, 1e-4, 1e-4)
	}
}

func TestPeriodsAreFoundUnderATrend(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	for _, period := range []float64{0.37, 2.9, 23} {
		times, values := make([]float64, 600), make([]float64, 600)
		for i := range times {
			times[i] = 100 * rng.Float64()
			values[i] = times[i]*times[i]/500 + math.Sin(2*math.Pi*times[i]/period) + 0.5*rng.NormFloat64()
		}
		// A period is near if it is out by less than a third of a cycle at the end.
		if found := Periods(times, values); !slices.ContainsFunc(found, func(p float64) bool { return math.Abs(100/p-100/period) < 1.0/3 }) {
			t.Errorf("%g is not among %.3g", period, found)
		}
	}
}
