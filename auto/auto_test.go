package auto_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/auto"
	"github.com/mercer-kernels/mercer/check"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// draw returns standard normal rows, and a target for each.
func draw(seed uint64, n, columns int, target func(x []float64, rng *rand.Rand) float64) (*data.Rows, []float64) {
	rng, values, y := rand.New(rand.NewPCG(seed, 7)), make([]float64, n*columns), make([]float64, n)
	for i := range y {
		row := values[i*columns:][:columns]
		for j := range row {
			row[j] = rng.NormFloat64()
		}
		y[i] = target(row, rng)
	}
	return must(data.FromFlat(n, columns, values)), y
}

func predict(t *testing.T, m *model.Model, x *data.Rows, opts model.Options) *model.Predictions {
	return must(m.Predict(t.Context(), x, opts))
}

func rms(a, b []float64) float64 { return floats.Distance(a, b, 2) / math.Sqrt(float64(len(a))) }

func TestIrrelevantColumnsFadeAndIntervalsCover(t *testing.T) {
	const noise = 0.2
	f := func(x []float64, rng *rand.Rand) float64 {
		return math.Sin(2*x[0]) + math.Abs(x[1]) + noise*rng.NormFloat64()
	}
	x, y := draw(1, 250, 12, f)
	m := must(auto.Fit(t.Context(), x, data.Numbers(y), auto.Options{}))
	fresh, truth := draw(2, 2000, 12, f)
	p, s := predict(t, m, fresh, model.Options{Interval: 0.9}), m.Summary()
	if got := rms(p.Values, truth); !(got < 1.3*noise) || math.Abs(s.HeldOut.Score/got-1) > 0.2 || !s.HeldOut.Better {
		t.Errorf("RMSE %.3f with a noise of %g; held out %+v", got, noise, s.HeldOut)
	}
	if share := s.Relevance["1"] + s.Relevance["2"]; !(share > 0.9) {
		t.Errorf("the two columns that matter have %.2f of the relevance: %v", share, s.Relevance)
	}
	covered := 0.0
	for i, v := range truth {
		if p.Lower[i] <= v && v <= p.Upper[i] {
			covered += 1 / float64(len(truth))
		}
	}
	if math.Abs(covered-0.9) > 3*math.Sqrt(0.9*0.1/250) {
		t.Errorf("90%% intervals cover %.3f", covered)
	}
	if report := must(check.Kernel(t.Context(), m.Kernel(), check.Options{})); report.Verdict != check.Valid {
		t.Errorf("%s is %v", m.Kernel(), report.Verdict)
	}
	var saved bytes.Buffer
	must(m.WriteTo(&saved))
	if again := predict(t, must(model.Read(&saved)), fresh, model.Options{Interval: 0.9}); !slices.Equal(again.Upper, p.Upper) {
		t.Error("a saved model predicts differently")
	}
}

func TestAMultiplicativeTargetKeepsItsMean(t *testing.T) {
	const noise = 0.5
	x, y := draw(3, 300, 2, func(x []float64, rng *rand.Rand) float64 { return 1e6 * math.Exp(x[0]/2+noise*rng.NormFloat64()) })
	m := must(auto.Fit(t.Context(), x, data.Numbers(y), auto.Options{}))
	// The mean of a log-normal lies 13% above its median here, and 300 rows fix it to about 4%.
	got, want := must(m.PredictRow([]float64{0, 0})).Value, 1e6*math.Exp(noise*noise/2)
	if power := m.Summary().Settings["power"]; power > 0.25 || math.Abs(got/want-1) > 0.08 {
		t.Errorf("power %g predicts %.4g, want a logarithm and %.4g", power, got, want)
	}
}

func TestProbabilitiesAreTheTrueOnes(t *testing.T) {
	for _, count := range []int{2, 3} {
		chances := func(x []float64) []float64 {
			p := []float64{math.Exp(1.5), math.Exp(2 * x[0]), math.Exp(2 * x[1])}[:count]
			floats.Scale(1/floats.Sum(p), p)
			return p
		}
		f := func(x []float64, rng *rand.Rand) float64 {
			p := chances(x)
			k, _ := slices.BinarySearch(floats.CumSum(p, p)[:count-1], rng.Float64())
			return float64(k)
		}
		x, y := draw(4, 300, 3, f)
		fresh, _ := draw(5, 500, 3, f)
		var want []float64
		for i := range fresh.Len() {
			want = append(want, chances(fresh.Row(i).Value)...)
		}
		m := must(auto.Fit(t.Context(), x, data.Numbers(y), auto.Options{Classify: true}))
		p := predict(t, m, fresh, model.Options{Probability: true})
		// On such samples, gradient boosting is off by 0.12, and the true logistic model, when fitted, by 0.04.
		if got := rms(p.Probabilities, want); !(got < 0.1) {
			t.Errorf("%d classes: the probabilities are off by %.3f", count, got)
		}
		if !slices.Equal(p.Class, predict(t, m, fresh, model.Options{}).Class) {
			t.Errorf("%d classes: the label is not the likeliest", count)
		}
		if count == 2 {
			weighted := must(auto.Fit(t.Context(), x, data.Numbers(y), auto.Options{Classify: true, ClassWeights: map[string]float64{"1": 3}}))
			q := predict(t, weighted, fresh, model.Options{Probability: true}).Probabilities
			if odds := q[1] / q[0] / (p.Probabilities[1] / p.Probabilities[0]); math.Abs(odds-3) > 1e-6 {
				t.Errorf("a weight of 3 multiplies the odds by %g", odds)
			}
		}
	}
}

// Forty columns of noise give a search plenty to overfit, and each row is there three times.
func TestAScoreOfNoiseIsNoBetterThanAGuess(t *testing.T) {
	x, y := draw(6, 100, 40, func(_ []float64, rng *rand.Rand) float64 { return rng.NormFloat64() })
	var notes []string
	ctx := resource.With(t.Context(), resource.Options{Note: func(note string) { notes = append(notes, note) }})
	h := must(auto.Fit(ctx, data.Concat(x, x, x), data.Numbers(slices.Repeat(y, 3)), auto.Options{})).Summary().HeldOut
	if h.Better || h.Score < 0.95*h.Constant || len(notes) != 1 || !strings.Contains(notes[0], "no better") {
		t.Errorf("held out %+v, with the notes %q", h, notes)
	}
}

func TestWeightsAreCopiesInAnyOrderOnAnyThreads(t *testing.T) {
	x, y := draw(7, 40, 3, func(x []float64, rng *rand.Rand) float64 { return x[0]*x[1] + 0.1*rng.NormFloat64() })
	var weights []float64
	var copies []int
	for i := range y {
		weights, copies = append(weights, float64(i%3)), append(slices.Repeat([]int{i}, i%3), copies...)
	}
	weighted := must(auto.Fit(resource.With(t.Context(), resource.Options{Threads: 1}), x, data.Numbers(y), auto.Options{Weights: weights}))
	copied := must(auto.Fit(t.Context(), x.Select(copies), data.Numbers(y).Select(copies), auto.Options{}))
	if a, b := predict(t, weighted, x, model.Options{}).Values, predict(t, copied, x, model.Options{}).Values; !slices.Equal(a, b) {
		t.Errorf("predictions differ by %g", rms(a, b))
	}
}

// Equal rows of a few flags are no copies, and no flag says anything by itself.
func TestExclusiveOrOfTwoFlags(t *testing.T) {
	x, y := draw(8, 200, 2, func(x []float64, _ *rand.Rand) float64 {
		x[0], x[1] = max(0, math.Copysign(1, x[0])), max(0, math.Copysign(1, x[1]))
		return math.Abs(x[0] - x[1])
	})
	m := must(auto.Fit(t.Context(), x, data.Numbers(y), auto.Options{Classify: true}))
	if h := m.Summary().HeldOut; h.Score != 1 || must(m.PredictRow([]float64{1, 0})).Label != "1" {
		t.Errorf("held out %+v", h)
	}
}

func TestAStrayTargetIsLeftOut(t *testing.T) {
	x, y := draw(10, 100, 1, func(x []float64, rng *rand.Rand) float64 { return x[0] + 0.1*rng.NormFloat64() })
	y[7] = -9999
	m := must(auto.Fit(t.Context(), x, data.Numbers(y), auto.Options{}))
	if got := must(m.PredictRow([]float64{0.5})).Value; math.Abs(got-0.5) > 0.1 || m.Summary().Rows != 99 {
		t.Errorf("%d rows predict %g, want 99 and 0.5", m.Summary().Rows, got)
	}
}

func TestALargeTableIsFittedOnceWithoutASmallFold(t *testing.T) {
	if testing.Short() {
		t.Skip("large")
	}
	const rows, noise = 12_100, 0.3
	f := func(x []float64, rng *rand.Rand) float64 { return math.Sin(3*x[0])*x[1] + noise*rng.NormFloat64() }
	x, y := draw(11, rows, 2, f)
	m := must(auto.Fit(t.Context(), x, data.Numbers(y), auto.Options{}))
	fresh, truth := draw(12, 2000, 2, f)
	s, got := m.Summary(), rms(predict(t, m, fresh, model.Options{}).Values, truth)
	if s.Rows+s.HeldOut.Rows != rows || s.Support != s.Rows || s.HeldOut.Rows > rows/10 || !(got < 1.06*noise) {
		t.Errorf("%d rows and %d points give an RMSE of %.3f; held out %+v", s.Rows, s.Support, got, s.HeldOut)
	}
}

func TestDegenerateTables(t *testing.T) {
	for name, c := range map[string]struct {
		rows [][]float64
		y    []float64
		want float64
	}{
		"one row":           {[][]float64{{1, 2}}, []float64{5}, 5},
		"a constant target": {[][]float64{{1}, {2}, {3}, {4}}, []float64{-7, -7, -7, -7}, -7},
		"constant columns":  {[][]float64{{0, 3}, {0, 3}, {0, 3}, {0, 3}}, []float64{1e200, 3e200, 1e200, 3e200}, 2e200},
	} {
		m, err := auto.Fit(t.Context(), must(data.FromSlices(c.rows)), data.Numbers(c.y), auto.Options{})
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if got := must(m.PredictRow(c.rows[0])).Value; !(math.Abs(got/c.want-1) < 0.1) {
			t.Errorf("%s: got %g, want %g", name, got, c.want)
		}
	}
}

func TestFaultsAreErrors(t *testing.T) {
	x, y := draw(9, 20, 2, func(x []float64, _ *rand.Rand) float64 { return max(0, math.Copysign(1, x[0])) })
	for want, opts := range map[string]auto.Options{
		"no classes":    {Balanced: true},
		"no row has":    {Classify: true, ClassWeights: map[string]float64{"2": 1}},
		"does not suit": {Classify: true, Metric: "rmse"},
		"21 folds":      {Folds: 21},
	} {
		if _, err := auto.Fit(t.Context(), x, data.Numbers(y), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := auto.Fit(ctx, x, data.Numbers(y), auto.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}
