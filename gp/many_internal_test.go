package gp

import (
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// The default takes this way only past 10,000 rows, so the test sets out on it by hand.
func TestExactMeanHasHonestDeviationsFromNeighbours(t *testing.T) {
	if testing.Short() {
		t.Skip("large")
	}
	const trained, tested = 2000, 300
	ctx, x := t.Context(), fittest.Normals(1, trained+tested, 7)
	y, test := fittest.Wave(x, 0.02), x.Slice(trained, x.Len())
	k, opts := kernel.MustParse("rbf(gamma=0.08)"), Options{}
	p := &process{opts: opts, y: data.Numbers(y[:trained])}
	p.Problem = fittest.Must(prepare.New(ctx, k, x.Slice(0, trained), opts.shared()))
	fittest.Must(0, p.learn(ctx, p.learning(ctx)))
	m, exact := fittest.Reloaded(t, fittest.Must(p.conditionLocally(ctx, byExactMean, nil))), fittest.Must(p.condition(ctx))
	if got := m.Summary().Basis; !strings.HasPrefix(got, "all rows, with deviations from") {
		t.Fatal(got)
	}
	got := fittest.Must(m.Predict(ctx, test, model.Options{Interval: 0.95}))
	fittest.Near(t, "mean", got.Values, fittest.Values(t, exact, test), 1e-5)
	covered := 0.0
	for i, truth := range y[trained:] {
		if got.Lower[i] <= truth && truth <= got.Upper[i] {
			covered += 1.0 / tested
		}
	}
	fittest.Near(t, "coverage", []float64{covered}, []float64{0.95}, 0.04)
}
