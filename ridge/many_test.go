package ridge_test

import (
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/ridge"
)

func TestEveryRowAsANeighbourGivesTheExactFit(t *testing.T) {
	x, test := fittest.Normals(1, 70, 3), fittest.Normals(2, 20, 3)
	x = data.Concat(x, x.Slice(0, 5))
	y := []data.Target{data.Numbers(fittest.Wave(x, 0.1)), data.Numbers(fittest.Wave(x, 1))}
	k, opts := kernel.MustParse("laplace"), ridge.Options{Lambda: 0.1, NoIntercept: true, Weights: fittest.Weights(x.Len())}
	exact := fittest.Must(ridge.FitMany(t.Context(), k, x, y, opts))
	opts.Basis = basis.Choice{Select: basis.Neighbours, Size: 70}
	m := fittest.Reloaded(t, fittest.Must(ridge.FitMany(t.Context(), k, x, y, opts)))
	if got := m.Summary().Basis; got != "the 70 nearest neighbours of each row" {
		t.Fatal(got)
	}
	fittest.Near(t, "prediction", fittest.Values(t, m, test), fittest.Values(t, exact, test), 1e-7)
}

func TestDefaultChoosesFromTheData(t *testing.T) {
	if testing.Short() {
		t.Skip("large")
	}
	x, test := fittest.Normals(1, 50_001, 2), fittest.Normals(2, 300, 2)
	y, k := fittest.Wave(x, 0), kernel.MustParse("laplace")
	m := fittest.Must(ridge.Fit(t.Context(), k, x, data.Numbers(y), ridge.Options{}))
	if got, miss := m.Summary().Basis, fittest.RMSE(fittest.Values(t, m, test), fittest.Wave(test, 0)); !strings.Contains(got, "nearest neighbours") || miss > 0.02 {
		t.Errorf("a rough kernel took %s, and misses by %g", got, miss)
	}
	streamed := fittest.Must(ridge.FitStream(t.Context(), k, fittest.Stream(x, y, 7000), ridge.Options{}))
	fittest.Near(t, "streamed", fittest.Values(t, streamed, test), fittest.Values(t, m, test), 1e-8)

	smooth := fittest.Must(ridge.Fit(t.Context(), nil, x.Slice(0, 20_001), data.Numbers(y[:20_001]), ridge.Options{Lambda: 0.5}))
	if got := smooth.Summary().Basis; got != "4000 rows drawn uniformly" {
		t.Errorf("a smooth kernel took %s", got)
	}
}

// Nearly every row of the exact fit is fitted closely, so its own errors would give intervals far too narrow.
func TestIntervalsCoverWithEverySolver(t *testing.T) {
	const trained, tested = 1500, 3000
	x := fittest.Normals(1, trained+tested, 3)
	y, k := fittest.Wave(x, 0.3), kernel.MustParse("laplace")
	for _, choice := range []basis.Choice{{}, {Size: 600}, {Select: basis.Neighbours, Size: 10}} {
		m := fittest.Must(ridge.Fit(t.Context(), k, x.Slice(0, trained), data.Numbers(y[:trained]), ridge.Options{Lambda: 0.01, Basis: choice}))
		p, covered := fittest.Must(m.Predict(t.Context(), x.Slice(trained, x.Len()), model.Options{Interval: 0.9})), 0.0
		for i, truth := range y[trained:] {
			if p.Lower[i] <= truth && truth <= p.Upper[i] {
				covered += 1.0 / tested
			}
		}
		// A thousand held-out rows and the tested ones leave a deviation of 0.011.
		fittest.Near(t, m.Summary().Basis, []float64{covered}, []float64{0.9}, 0.033)
	}
}
