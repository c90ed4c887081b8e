package scoring_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/internal/fit/scoring"
	"github.com/mercer-kernels/mercer/metrics"
)

func ExampleTally() {
	t := scoring.NewTally([]string{"-1", "+1"})
	for _, label := range []string{"1", "1.0", "+1", "-1"} {
		t.AddClass(t.Class(label), 1, 1)
	}
	fmt.Println(t.Score(metrics.Accuracy))
	fmt.Println(t.Score(metrics.BalancedAccuracy))
	t.AddClass(t.Class("7"), 0, 1)
	fmt.Println(t.Score(metrics.Accuracy))
	fmt.Println(t.Count(2, 0), t.Weight())
	// Output:
	// 0.75 true
	// 0.5 true
	// 0.6 true
	// 1 5
}

func expect(t *testing.T, tally *scoring.Tally, m metrics.Metric, want, tolerance float64) {
	t.Helper()
	if got, ok := tally.Score(m); !ok || !(math.Abs(got-want) <= tolerance*want) {
		t.Errorf("%s is %v, want %v", m, got, want)
	}
}

func TestWeightedClasses(t *testing.T) {
	tally := scoring.NewTally([]string{"a", "b"})
	for i, p := range []float64{0.8, 0.2, 0.8, 0.4} {
		class, weight := i/2, []float64{1, 3, 1, 1}[i]
		tally.AddClass(class, int(math.Round(p)), weight)
		tally.AddDecision(class, p, weight)
		tally.AddProbabilities(class, []float64{1 - p, p}, weight)
	}
	for m, want := range map[metrics.Metric]float64{
		metrics.Accuracy: 4.0 / 6, metrics.BalancedAccuracy: (0.75 + 0.5) / 2, metrics.F1: (0.75 + 0.5) / 2, metrics.AUC: 6.5 / 8,
		scoring.LogLoss: -math.Log(0.2*0.8*0.8*0.8*0.8*0.4) / 6, scoring.Brier: (0.64 + 4*0.04 + 0.36) / 6,
	} {
		expect(t, tally, m, want, 1e-14)
		if _, ok := scoring.NewTally([]string{"a", "b"}).Score(m); ok {
			t.Errorf("no rows have a %s", m)
		}
	}
}

func TestErrorsInAnyUnitAndOffset(t *testing.T) {
	truths, predicted, weights := []float64{5, 0, 10, 20}, []float64{9, 0, 7, 24}, []float64{0, 1, 2, 1}
	correlation := stat.Correlation(truths, predicted, weights)
	for _, c := range []struct{ unit, offset float64 }{{1, 0}, {1e-200, 0}, {1e200, 0}, {1, 1e9}} {
		tally := scoring.NewTally(nil)
		for i, w := range weights {
			tally.AddValue(truths[i]*c.unit+c.offset, predicted[i]*c.unit+c.offset, w)
		}
		// A mean near 1e9 is rounded by 1e-7, on a spread of 10.
		for m, want := range map[metrics.Metric]float64{
			metrics.RMSE: math.Sqrt(34.0/4) * c.unit, metrics.MAE: 2.5 * c.unit, metrics.R2: 1 - 34.0/200, scoring.SquaredCorrelation: correlation * correlation,
		} {
			expect(t, tally, m, want, 1e-14+1e-16*c.offset)
		}
	}
	constant := scoring.NewTally(nil)
	constant.AddValue(1, 2, 1)
	if _, ok := constant.Score(metrics.R2); ok {
		t.Error("a constant target has no R²")
	}
}

func TestAreaOfMoreRowsThanAreKept(t *testing.T) {
	rng, tally := rand.New(rand.NewPCG(1, 2)), scoring.NewTally([]string{"a", "b"})
	// With a density of 2v for class 1 and a uniform one for class 0, the area is 2/3.
	const n = 200_000
	for _, i := range rng.Perm(n) {
		tally.AddDecision(0, (float64(i)+0.5)/n, 1)
		tally.AddDecision(1, math.Sqrt((float64(i)+0.5)/n), 0.1)
	}
	expect(t, tally, metrics.AUC, 2.0/3, 1e-4)
}
