package gp_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gp"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
)

func neighbouring(count int) basis.Choice { return basis.Choice{Select: basis.Neighbours, Size: count} }

func TestEveryRowAsANeighbourGivesTheExactProcess(t *testing.T) {
	x, test := fittest.Normals(1, 50, 3), fittest.Normals(2, 9, 3)
	x = data.Concat(x, x.Slice(0, 5)) // repeated places
	y := data.Numbers(fittest.Wave(x, 0.2))
	for name, c := range map[string]struct {
		formula   string
		opts      gp.Options
		tolerance float64
	}{
		"given":       {"laplace(gamma=0.5)", gp.Options{Noise: new(0.1), Amplitude: new(2.0), Weights: fittest.Weights(x.Len())}, 1e-7},
		"trend":       {"rbf(gamma=1)[1:2] + laplace(gamma=1)[3]", gp.Options{Noise: new(0.1), Amplitude: new(2.0), Trend: []string{"2", "3"}}, 1e-7},
		"given mean":  {"laplace(gamma=0.5)", gp.Options{Noise: new(0.1), Amplitude: new(2.0), Mean: new(-1.0)}, 1e-7},
		"all learned": {"matern", gp.Options{Scale: data.ScaleLearn}, 0.05}, // The two searches stop at different places near the top.
	} {
		k := kernel.MustParse(c.formula)
		exact := fittest.Must(gp.Fit(t.Context(), k, x, y, c.opts))
		c.opts.Basis = neighbouring(60)
		m := fittest.Reloaded(t, fittest.Must(gp.Fit(t.Context(), k, x, y, c.opts)))
		if got := m.Summary().Basis; got != "the 60 nearest neighbours of each row" {
			t.Fatal(got)
		}
		got, want := spread(t, m, test), spread(t, exact, test)
		fittest.Near(t, name+", likelihood", []float64{*m.Summary().LogLikelihood}, []float64{*exact.Summary().LogLikelihood}, 2*c.tolerance)
		fittest.Near(t, name+", mean", got.Values, want.Values, c.tolerance)
		fittest.Near(t, name+", deviation", got.Std, want.Std, c.tolerance)
		fittest.Near(t, name+", interval", got.Upper, want.Upper, 2*c.tolerance)
		fittest.Near(t, name+", covariance", fittest.Must(m.Covariance(t.Context(), test, model.Options{})), fittest.Must(exact.Covariance(t.Context(), test, model.Options{})), c.tolerance)
		fittest.Near(t, name+", one row", []float64{fittest.Must(m.PredictRow(test.Row(4).Value)).Value}, got.Values[4:5], 0)
	}
}

// rough returns a smooth function with noise, plus waves of all lengths.
func rough(x *data.Rows, noise float64) []float64 {
	rng, y := rand.New(rand.NewPCG(1, 1)), fittest.Wave(x, noise)
	for range 300 {
		// These frequencies make the covariance exp(−r).
		size := 1 / math.Abs(rng.NormFloat64())
		a, b, phase := size*rng.NormFloat64(), size*rng.NormFloat64(), 2*math.Pi*rng.Float64()
		for i := range y {
			y[i] += math.Cos(a*x.Row(i).Value[0]+b*x.Row(i).Value[1]+phase) / 12
		}
	}
	return y
}

func TestDefaultTakesNeighboursForARoughField(t *testing.T) {
	if testing.Short() {
		t.Skip("large")
	}
	const trained, tested = 12_000, 2000
	x := fittest.Normals(1, trained+tested, 2)
	y, k := rough(x, 0.05), kernel.MustParse("laplace")
	m := fittest.Must(gp.Fit(t.Context(), k, x.Slice(0, trained), data.Numbers(y[:trained]), gp.Options{}))
	if got := m.Summary().Basis; !strings.Contains(got, "nearest neighbours") || strings.Contains(got, "all rows") {
		t.Fatal(got)
	}
	p, covered := spread(t, m, x.Slice(trained, x.Len())), 0.0
	for i, truth := range y[trained:] {
		if p.Lower[i] <= truth && truth <= p.Upper[i] {
			covered += 1.0 / tested
		}
	}
	fittest.Near(t, "coverage", []float64{covered}, []float64{0.95}, 0.025)
	alone := resource.With(t.Context(), resource.Options{Threads: 1})
	streamed := fittest.Must(gp.FitStream(alone, k, fittest.Stream(x.Slice(0, trained), y[:trained], 5000), gp.Options{}))
	fittest.Near(t, "streamed on one thread", spread(t, streamed, x.Slice(trained, x.Len())).Upper, p.Upper, 1e-5)
}
