package mercer_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/classweight"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/tune"
)

func TestClassWeightsAreRowWeightsOutsideTheScore(t *testing.T) {
	rng, rows, y, weights := rand.New(rand.NewPCG(1, 2)), make([][]float64, 100), make([]float64, 100), make([]float64, 100)
	for i := range rows {
		if weights[i] = 50.0 / 90; i%10 == 0 {
			y[i], weights[i] = 1, 5
		}
		rows[i] = []float64{1.2*y[i] + rng.NormFloat64()}
	}
	x, _ := data.FromSlices(rows)
	plain, weighted := mercer.Rows(data.Set{Rows: x, Target: data.Numbers(y)}), mercer.Rows(data.Set{Rows: x, Target: data.Numbers(y), Weights: weights})
	for _, opts := range []mercer.Options{{Method: mercer.Ridge, Lambda: 1}, {Method: mercer.GP, Amplitude: new(1.0)}} {
		opts.Kernel, opts.Folds, opts.Metric = kernel.MustParse("rbf(gamma=0.2)"), 2, metrics.BalancedAccuracy
		byRows, balanced, named := opts, opts, opts
		byRows.Task, balanced.Balanced, named.ClassWeights = mercer.Classify, true, map[string]float64{"0": 50.0 / 90, "1": 5}
		want, _ := trained(t, weighted, byRows).Predict(t.Context(), x, model.Options{Decision: true})
		balanced.Metric = "" // It is the default there.
		for _, o := range []mercer.Options{balanced, named} {
			r := trained(t, plain, o)
			got, _ := r.Predict(t.Context(), x, model.Options{Decision: true})
			for i, v := range want.Values {
				if math.Abs(got.Values[i]-v) > 1e-6 {
					t.Fatalf("%s: row %d has %v, and %v with row weights", o.Method, i, got.Values[i], v)
				}
			}
			if unweighted := trained(t, plain, byRows).HeldOut.Value; r.HeldOut.Metric != metrics.BalancedAccuracy || r.HeldOut.Value < unweighted+0.05 {
				t.Errorf("%s: a balanced accuracy of %v, and %v without class weights", o.Method, r.HeldOut.Value, unweighted)
			}
		}
		named.ClassWeights = map[string]float64{"7": 2}
		if _, err := mercer.Tune(t.Context(), plain, tune.Space{}, named); err == nil || !strings.Contains(err.Error(), "no row has") {
			t.Errorf("%s with an unknown label: %v", opts.Method, err)
		}
		balanced.Task = mercer.Regress
		if _, err := mercer.Train(t.Context(), plain, balanced); !errors.Is(err, classweight.ErrQuantity) {
			t.Errorf("%s on a quantity: %v", opts.Method, err)
		}
	}
}

func TestAFoldMayLackAWeightedClass(t *testing.T) {
	d := drawn(t, 1, "x,y", 30, func(rng *rand.Rand, i int) []any {
		return []any{rng.Float64(), []string{"once", "a", "b"}[min(i, 1+i%2)]}
	})
	for _, method := range []mercer.Method{mercer.SVC, mercer.Ridge, mercer.GP} {
		trained(t, d, mercer.Options{Method: method, Folds: 2, ClassWeights: map[string]float64{"once": 3}})
	}
}

// The classes are unit normals 2 apart. With equal weights, the log odds are 2x − 2, whatever the classes' sizes.
func TestProbabilitiesCountClassWeights(t *testing.T) {
	for _, n := range []int{300, 1000} { // The first has a class of under 50 rows.
		d := drawn(t, 1, "x,y", n, func(rng *rand.Rand, i int) []any {
			if i%10 == 0 {
				return []any{2 + rng.NormFloat64(), "rare"}
			}
			return []any{rng.NormFloat64(), "common"}
		})
		for _, opts := range []mercer.Options{
			{Method: mercer.SVC, Balanced: true}, {Method: mercer.SVC, ClassWeights: map[string]float64{"rare": 9}},
			{Method: mercer.Ridge, Balanced: true}, {Method: mercer.Ridge, ClassWeights: map[string]float64{"rare": 9}},
		} {
			opts.Kernel, opts.Probability = kernel.MustParse("linear"), true
			x, _ := data.FromSlices([][]float64{{0}, {1}, {2}})
			p, err := trained(t, d, opts).Predict(t.Context(), x, model.Options{Probability: true})
			if err != nil {
				t.Fatal(err)
			}
			for i, want := range []float64{0.119, 0.5, 0.881} {
				if got := p.Probabilities[2*i+1]; math.Abs(got-want) > 0.15 {
					t.Errorf("%s on %d rows: P(rare) at %d is %.3f, want about %v", opts.Method, n, i, got, want)
				}
			}
		}
	}
}
