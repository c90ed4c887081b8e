package machines

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/machines/dual"
	"github.com/mercer-kernels/mercer/internal/fit/robust"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
)

// overlapping returns rows whose first column is their class plus standard normal noise.
// The other columns are noise of about the same size in all.
func overlapping(seed uint64, n, columns, classes int) (*data.Rows, []float64) {
	rng := rand.New(rand.NewPCG(seed, 7))
	values, y := make([]float64, n*columns), make([]float64, n)
	for i := range values {
		values[i] = rng.NormFloat64() / math.Sqrt(float64(columns))
	}
	for i := range y {
		y[i] = float64(i % classes)
		values[i*columns] = 2*y[i] + rng.NormFloat64()
	}
	x, _ := data.FromFlat(n, columns, values)
	return x, y
}

func stratified(labels []float64, count int) []int {
	split, _ := folds.New(nil, labels, folds.Options{Count: count, Seed: 1})
	return split.Fold
}

func oneThread(t *testing.T) context.Context {
	return resource.With(t.Context(), resource.Options{Threads: 1})
}

// TestCrossPredictEqualsSeparateFits holds every kind of sharing against fits that never see the held-out rows.
func TestCrossPredictEqualsSeparateFits(t *testing.T) {
	const n, count = 48, 3
	for name, c := range map[string]struct {
		columns, classes int
		opts             Options
		formulas         []string
		trials           []Trial
	}{
		"costs":             {3, 2, Options{}, []string{"rbf(gamma=0.3)", "linear"}, []Trial{{Cost: 10}, {Cost: 0.1}, {Cost: 1}}},
		"scaled":            {3, 2, Options{Scale: data.ScaleStandard}, []string{"rbf"}, []Trial{{}, {Cost: 5}}},
		"many classes":      {2, 5, Options{Scale: data.ScaleMinMax, ClassWeights: map[string]float64{"1": 3}}, []string{"rbf", "laplace"}, []Trial{{Cost: 3}, {Cost: 9}}},
		"nu":                {3, 2, Options{Type: NuSVC}, []string{"rbf(gamma=1)"}, []Trial{{Nu: 0.4}, {Nu: 0.7}}},
		"one class":         {3, 1, Options{Type: OneClass}, []string{"rbf"}, []Trial{{Nu: 0.2}, {Nu: 0.6}}},
		"regression":        {3, 6, Options{Type: SVR}, []string{"rbf"}, []Trial{{}, {Cost: 8}, {Cost: 8, Epsilon: new(0.0)}, {Cost: 1, Epsilon: new(0.0)}}},
		"nu and cost":       {3, 6, Options{Type: NuSVR}, []string{"rbf"}, []Trial{{Nu: 0.3}, {Cost: 8, Nu: 0.3}, {Cost: 8, Nu: 0.8}}},
		"learned scales":    {3, 2, Options{Scale: data.ScaleLearn}, []string{"rbf"}, []Trial{{}, {Cost: 5}}},
		"selections":        {3, 3, Options{Scale: data.ScaleStandard}, []string{"rbf", "rbf[1]*laplace[2:3]", "linear[1]", "exp(-manhattan[warp(1), 2])"}, []Trial{{Cost: 0.5}, {Cost: 4}}},
		"stored selections": {700, 2, Options{}, []string{"rbf(gamma=0.3)[1:650]", "rbf(gamma=0.3)[50:700]", "rbf(gamma=0.3)"}, []Trial{{Cost: 0.5}, {Cost: 1}, {Cost: 2}, {Cost: 4}}},
		"stored":            {700, 2, Options{}, []string{"rbf(gamma=0.3)", "laplace(gamma=1)", "(1+t/9)^2", "ntk"}, []Trial{{Cost: 0.5}, {Cost: 4}, {Cost: 1e7}}},
		"indefinite":        {3, 6, Options{Type: SVR, AllowIndefinite: true}, []string{"sigmoid(gamma=1, coef0=0)", "sin(t)"}, []Trial{{Cost: 0.1}, {Cost: 1}, {Cost: 10}}},
		"stored pairs":      {700, 3, Options{}, []string{"rbf(gamma=0.3)", "rbf(gamma=1)"}, []Trial{{Cost: 0.5}, {Cost: 4}}},
	} {
		t.Run(name, func(t *testing.T) {
			x, labels := overlapping(1, n, c.columns, c.classes)
			y, split := data.Numbers(labels), stratified(labels, count)
			c.opts.Tolerance, c.opts.Weights = 1e-6, slices.Repeat([]float64{1, 2, 0.5, 1, 1, 1, 3, 1}, n/8)
			var trials []Trial
			for _, formula := range c.formulas {
				for _, trial := range c.trials {
					trial.Kernel = kernel.MustParse(formula)
					trials = append(trials, trial)
				}
			}
			if c.columns > 100 && !isCostly(t.Context(), trials[0].Kernel, x) {
				t.Fatal("the case does not take the path that it is for")
			}
			outcomes, err := CrossPredict(t.Context(), trials, x, y, split, c.opts)
			if err != nil {
				t.Fatal(err)
			}
			if again, _ := CrossPredict(oneThread(t), trials, x, y, split, c.opts); !reflect.DeepEqual(again, outcomes) {
				t.Error("the thread count changes the outcomes")
			}
			for i, trial := range trials {
				for fold := range count {
					kept, held := folds.Split{Fold: split}.Rows(fold)
					opts := c.opts
					opts.Cost, opts.Nu, opts.Epsilon, opts.Weights = trial.Cost, trial.Nu, trial.Epsilon, folds.Pick(opts.Weights, kept)
					m, err := Fit(t.Context(), trial.Kernel, x.Select(kept), y.Select(kept), opts)
					if err := errors.Join(err, outcomes[i].Err); err != nil {
						t.Fatal(err)
					}
					want, _ := m.Predict(t.Context(), x.Select(held), model.Options{Decision: m.Outputs() == 1})
					near := func(a, b float64) bool { return math.Abs(a-b) < 1e-3 } // the tolerance, times a condition number
					if !slices.Equal(folds.Pick(outcomes[i].Class, held), want.Class) || !slices.EqualFunc(folds.Pick(outcomes[i].Values, held), want.Values, near) {
						t.Errorf("trial %d, fold %d: got %v %v, want %+v", i, fold, folds.Pick(outcomes[i].Class, held), folds.Pick(outcomes[i].Values, held), want)
					}
				}
			}
		})
	}
}

func TestCrossPredictWithAClassInOneFold(t *testing.T) {
	x, _ := data.FromSlices([][]float64{{0}, {0.1}, {5}, {5.1}, {6}})
	outcomes, err := CrossPredict(t.Context(), []Trial{{Cost: 10}}, x, data.Labels([]string{"b", "b", "c", "c", "a"}), []int{0, 1, 0, 1, 2}, Options{})
	if err != nil || !slices.Equal(outcomes[0].Class, []int{1, 1, 2, 2, 2}) {
		t.Errorf("got %+v, %v", outcomes, err)
	}
}

func TestCrossPredictFailsTrialsOneByOne(t *testing.T) {
	x, labels := overlapping(2, 30, 2, 3)
	for i, label := range labels {
		labels[i] = min(label, 1)
	}
	y, split := data.Numbers(labels), stratified(labels, 3)
	trials := []Trial{{Nu: 0.9}, {Nu: 0.5}, {Nu: 0.5, Kernel: kernel.MustParse("log(t)")}}
	outcomes, err := CrossPredict(t.Context(), trials, x, y, split, Options{Type: NuSVC})
	if _, infeasible := errors.AsType[*InfeasibleError](outcomes[0].Err); err != nil || !infeasible || outcomes[1].Err != nil || !gram.IsUndefined(outcomes[2].Err) {
		t.Errorf("got %+v, %v", outcomes, err)
	}
	for _, split := range [][]int{nil, make([]int, 30), slices.Repeat([]int{0, -2}, 15)} {
		if _, err := CrossPredict(t.Context(), trials, x, y, split, Options{Type: NuSVC}); err == nil {
			t.Errorf("the split %v is accepted", split)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	if _, err := CrossPredict(resource.With(ctx, resource.Options{Progress: func(float64) { cancel() }}), trials, x, y, split, Options{Type: NuSVC}); !errors.Is(err, context.Canceled) {
		t.Errorf("after its context has ended: %v", err)
	}
	cancel()
}

func TestStartNearIsFeasible(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for range 300 {
		n := 2 + 2*rng.IntN(20)
		targets, weights, coefficients := slices.Repeat([]float64{1}, n), make([]float64, n), make([]float64, n)
		kind := Type(rng.IntN(5))
		for i := range n {
			if weights[i], coefficients[i] = 0.5+rng.Float64(), float64(rng.IntN(3))*rng.NormFloat64(); i < n/2 && kind != OneClass {
				targets[i] = -1
			}
		}
		p, _, err := newSetting(&Options{Type: kind, Nu: 0.3}, robust.Spread{}).problem(targets, weights, 1)
		if err != nil {
			t.Fatal(err)
		}
		sums := func(p *dual.Problem) (sums [2]float64) {
			for v, beta := range p.Start {
				if !(p.Lower[v] <= beta && beta <= p.Upper[v]) {
					t.Fatalf("%s: variable %d is %v, outside [%v, %v]", kind, v, beta, p.Lower[v], p.Upper[v])
				}
				sums[min(1, v/max(1, p.Split))*min(1, p.Split)] += beta
			}
			return sums
		}
		want := sums(p)
		startNear(p, coefficients, 4*rng.Float64())
		if got := sums(p); math.Abs(got[0]-want[0])+math.Abs(got[1]-want[1]) > 1e-11 {
			t.Fatalf("%s: the sums are %v, want %v", kind, got, want)
		}
	}
}

func TestFitMatrixEqualsFit(t *testing.T) {
	const n = 30
	x, labels := overlapping(3, n, 2, 3)
	k, values := kernel.MustParse("laplace(gamma=0.5)"), make([]float64, n*n)
	for at := range values {
		values[at] = k.Eval(x.Row(at/n).Value, x.Row(at%n).Value)
	}
	matrix, _ := gram.Precomputed(n, values)
	rows, _ := data.FromFlat(n, n, values)
	if _, err := FitMatrix(t.Context(), nil, data.Numbers(labels), Options{}); err == nil {
		t.Error("a nil matrix is accepted")
	}
	opts := Options{Tolerance: 1e-7, Weights: slices.Repeat([]float64{0, 1, 2, 1, 0}, n/5)}
	direct, errDirect := Fit(t.Context(), k, x, data.Numbers(labels), opts)
	m, err := FitMatrix(t.Context(), matrix, data.Numbers(labels), opts)
	if err := errors.Join(errDirect, err); err != nil {
		t.Fatal(err)
	}
	want, _ := direct.Predict(t.Context(), x, model.Options{Decision: true})
	got, err := m.Predict(t.Context(), rows, model.Options{Decision: true})
	if err != nil || !slices.EqualFunc(got.Values, want.Values, func(a, b float64) bool { return math.Abs(a-b) < 1e-5 }) {
		t.Errorf("got %v, %v, want %v", got, err, want)
	}
}
