package mercer_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
)

// drawn writes a table whose rows a function draws.
func drawn(t *testing.T, seed uint64, header string, n int, row func(rng *rand.Rand, i int) []any) mercer.Data {
	t.Helper()
	rng, lines := rand.New(rand.NewPCG(seed, 1)), []string{header}
	for i := range n {
		lines = append(lines, strings.ReplaceAll(strings.TrimSpace(fmt.Sprintln(row(rng, i)...)), " ", ","))
	}
	path := filepath.Join(t.TempDir(), "rows.csv")
	if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return mercer.File(path, file.Options{})
}

func trained(t *testing.T, d mercer.Data, opts mercer.Options) *mercer.Result {
	t.Helper()
	r, err := mercer.Train(t.Context(), d, opts)
	if err != nil {
		t.Fatalf("%+v: %v", opts, err)
	}
	return r
}

// coverage returns the share of the targets that lie in their 90% intervals, and the intervals' mean width.
func coverage(t *testing.T, m *model.Model, d mercer.Data) (share, width float64) {
	t.Helper()
	scores, err := mercer.Predict(t.Context(), m, d, model.Options{Interval: 0.9}, func(set *data.Set, p *model.Predictions) error {
		for i := range p.Lower {
			width += p.Upper[i] - p.Lower[i]
			if y, _ := set.Target.Value(i); p.Lower[i] <= y && y <= p.Upper[i] {
				share++
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return share / float64(scores.Rows), width / float64(scores.Rows)
}

func TestIntervalsCoverQuietAndNoisyRows(t *testing.T) {
	rows := func(low, high float64) func(*rand.Rand, int) []any {
		return func(rng *rand.Rand, _ int) []any {
			u, v := 6*rng.Float64(), low+(high-low)*rng.Float64()
			return []any{u, v, math.Sin(u) + (0.05+v/2)*rng.NormFloat64()}
		}
	}
	train, quiet, noisy := drawn(t, 1, "u,v,y", 1200, rows(0, 1)), drawn(t, 2, "u,v,y", 1000, rows(0, 0.4)), drawn(t, 3, "u,v,y", 1000, rows(0.6, 1))
	for _, opts := range []mercer.Options{
		{Method: mercer.Ridge, Lambda: 0.1}, {Method: mercer.Ridge, Basis: basis.Choice{Size: 40}}, {Method: mercer.SVR, Probability: true},
	} {
		m := trained(t, train, opts).Model
		narrowShare, narrow := coverage(t, m, quiet)
		wideShare, wide := coverage(t, m, noisy)
		// 400 held-out and 1,000 new rows fix a coverage to 0.018. The noise differs by a factor of 3.
		if math.Abs(narrowShare-0.9) > 0.055 || math.Abs(wideShare-0.9) > 0.055 || wide < 2*narrow {
			t.Errorf("%+v: widths of %.2f and %.2f cover %.3f and %.3f", opts, narrow, wide, narrowShare, wideShare)
		}
	}
}

func TestAStreamGetsTheSameIntervals(t *testing.T) {
	row := func(rng *rand.Rand, _ int) []any {
		cells := []any{}
		for range 150 {
			cells = append(cells, rng.IntN(10))
		}
		return append(cells, float64(cells[0].(int))+rng.NormFloat64())
	}
	var names []string
	for j := range 151 {
		names = append(names, fmt.Sprint("c", j))
	}
	d, streamed := drawn(t, 1, strings.Join(names, ","), 16000, row), false
	opts := mercer.Options{Method: mercer.Ridge, Basis: basis.Choice{Size: 20}}
	small := resource.With(t.Context(), resource.Options{Memory: 100e6, Note: func(s string) { streamed = streamed || strings.Contains(s, "batches") }})
	r, err := mercer.Train(small, d, opts)
	if err != nil || !streamed {
		t.Fatalf("streamed: %v, error %v", streamed, err)
	}
	share, width := coverage(t, r.Model, d)
	if _, want := coverage(t, trained(t, d, opts).Model, d); math.Abs(width-want) > 1e-6 || math.Abs(share-0.9) > 0.02 {
		t.Errorf("a width of %v covers %v, and held rows give %v", width, share, want)
	}
}

func TestScoresOfRidgeProbabilities(t *testing.T) {
	// Normal classes 2 apart have an AUC of Φ(√2) = 0.921 and, by quadrature, a least log loss of 0.356 for two and 0.479 for three.
	for classes, least := range map[int]float64{2: 0.356, 3: 0.479} {
		row := func(rng *rand.Rand, i int) []any {
			return []any{2*float64(i%classes) + rng.NormFloat64(), fmt.Sprint("c", i%classes)}
		}
		m := trained(t, drawn(t, 1, "u,y", 600, row), mercer.Options{Method: mercer.Ridge, Probability: true}).Model
		s, err := mercer.Score(t.Context(), m, drawn(t, 2, "u,y", 6000, row))
		if err != nil || math.Abs(*s.LogLoss-least) > 0.035 || (s.AUC != nil) != (classes == 2) || s.AUC != nil && math.Abs(*s.AUC-0.921) > 0.015 {
			t.Errorf("%d classes: log loss %v in %+v, %v", classes, *s.LogLoss, s, err)
		}
	}
}

func TestGroupsAndOrderGiveHonestScores(t *testing.T) {
	visits := drawn(t, 1, "u,v,subject,y", 300, func(rng *rand.Rand, i int) []any {
		subject := float64(i / 5)
		return []any{math.Sin(subject*subject) + rng.Float64()/100, math.Cos(7*subject) + rng.Float64()/100, subject, i / 5 % 2}
	})
	opts := mercer.Options{Method: mercer.SVC, Kernel: kernel.MustParse("rbf(gamma=50)"), Folds: 5, Groups: "Subject", Probability: true}
	r := trained(t, visits, opts)
	if r.HeldOut.Value > 0.7 || dataset.SchemaOf(r.Schema()).Inputs() != 2 || fitted.Of(r).Calibration.Slopes[0] > 2 {
		t.Errorf("subjects that cannot be foretold score %+v, with a calibration of %+v", r.HeldOut, fitted.Of(r).Calibration)
	}

	height := 0.0
	walk := drawn(t, 1, "step,y", 300, func(rng *rand.Rand, i int) []any {
		height += rng.NormFloat64()
		return []any{i, height}
	})
	opts = mercer.Options{Method: mercer.Ridge, Kernel: kernel.MustParse("laplace"), Folds: 5}
	between := trained(t, walk, opts)
	opts.Ordered = "step"
	ahead := trained(t, walk, opts)
	_, narrow := coverage(t, between.Model, walk)
	if _, wide := coverage(t, ahead.Model, walk); ahead.HeldOut.Value < 3*between.HeldOut.Value || wide < 2*narrow {
		t.Errorf("a random walk scores %+v ahead and %+v in between, with widths of %v and %v", ahead.HeldOut, between.HeldOut, wide, narrow)
	}
	for _, wrong := range []mercer.Options{{Ordered: "y"}, {Ordered: "time"}, {Groups: "time"}, {Groups: "step", Ordered: "step"}} {
		if _, err := mercer.Train(t.Context(), walk, wrong); err == nil {
			t.Errorf("%+v is accepted", wrong)
		}
	}
}

func TestBalancedClassesEqualTheirWeights(t *testing.T) {
	d := drawn(t, 1, "u,y", 100, func(rng *rand.Rand, i int) []any { return []any{float64(i/80) + rng.NormFloat64(), i / 80} })
	balanced := trained(t, d, mercer.Options{Method: mercer.SVC, Balanced: true})
	weighted := trained(t, d, mercer.Options{Method: mercer.SVC, ClassWeights: map[string]float64{"0": 0.625, "1": 2.5}})
	if got, want := *balanced.Summary().Objective, *weighted.Summary().Objective; got != want {
		t.Errorf("the objective is %v, want %v", got, want)
	}
}
