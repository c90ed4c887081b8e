package tune

import (
	"context"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/frame"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/machines"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/ridge"
	"github.com/mercer-kernels/mercer/svm"
)

// waves returns points in a square of the given size, a smooth function of them, and its sign.
func waves(n int, size float64) (x *data.Rows, heights, signs data.Target) {
	rng := rand.New(rand.NewPCG(1, 2))
	rows, h, s := make([][]float64, n), make([]float64, n), make([]float64, n)
	for i := range rows {
		u, v := rng.Float64(), rng.Float64()
		rows[i], h[i] = []float64{size * u, size * v}, math.Sin(7*u)+math.Cos(5*v)
		s[i] = math.Copysign(1, h[i])
	}
	x, _ = data.FromSlices(rows)
	return x, data.Numbers(h), data.Numbers(s)
}

func kernels(formulas ...string) (list []*kernel.Kernel) {
	for _, formula := range formulas {
		list = append(list, kernel.MustParse(formula))
	}
	return list
}

func search(t *testing.T, l Learner, space Space, x *data.Rows, y data.Target, opts Options) *Result {
	t.Helper()
	r, err := Search(t.Context(), l, space, x, y, opts)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func TestRangesSuitAnyUnitAndFormula(t *testing.T) {
	for _, c := range []struct {
		formula string
		size    float64
	}{{"rbf", 1}, {"rbf", 1e6}, {"exp(-r^2/w^2)", 1e-5}, {"matern", 300}, {"1/(1 + g*r^2)", 1e3}} {
		x, _, y := waves(150, c.size)
		if r := search(t, SVM(svm.Options{}), Space{Kernels: kernels(c.formula)}, x, y, Options{Folds: 3}); r.Best.Value < 0.92 {
			t.Errorf("%+v: %v at %v, in %v", c, r.Best.Value, r.Best.Values, r.Grids[0].Axes)
		}
	}
	for formula, want := range map[string][]float64{"ntk(depth=p)": {1, 2, 3, 4}, "poly(degree=p)": {1, 2, 3, 4}, "exp(-r^p)": {0.5, 1, 1.5, 2}, "matern(nu=p)": {0.5, 1.5, 2.5}, "rbf(gamma=p)": nil} {
		if got := wholeValues(kernel.MustParse(formula), "p"); !slices.Equal(got, want) {
			t.Errorf("%s: got %v", formula, got)
		}
	}
}

func TestRangesOfSelections(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	rows, y := make([][]float64, 80), make([]float64, 80)
	for i := range rows {
		rows[i] = []float64{float64(i), 1e5 * rng.Float64(), 1e5 * rng.Float64()}
		y[i] = math.Sin(2*math.Pi*rows[i][0]/7.3) + math.Sin(rows[i][1]/3e4)
	}
	x, _ := data.FromSlices(rows)
	const cycle = "periodic(period=7.3, length=1)[1] + "
	for _, formula := range []string{"periodic[1] + rbf[2]", cycle + "rbf[2]*matern[3]", cycle + "exp(-r[2/a, 3/b]^2)", cycle + "rq[2]"} {
		r := search(t, Ridge(ridge.Options{Lambda: 1e-3}), Space{Kernels: kernels(formula)}, x, data.Numbers(y), Options{Folds: 3})
		if r.Best.Value > 0.15 || len(r.Grids[0].Axes) < 2 {
			t.Errorf("%s: %v at %v, in %v", formula, r.Best.Value, r.Best.Values, r.Grids[0].Axes)
		}
	}
}

func TestRegressionRangesFollowTheTarget(t *testing.T) {
	x, y, _ := waves(100, 1)
	values, _ := y.Values()
	for _, unit := range []float64{1e-6, 1e6} {
		scaled := slices.Clone(values)
		for i := range scaled {
			scaled[i] *= unit
		}
		r := search(t, SVM(svm.Options{Type: svm.SVR}), Space{}, x, data.Numbers(scaled), Options{Folds: 3})
		if r.Best.Metric != metrics.RMSE || r.Best.Value > 0.2*unit {
			t.Errorf("in units of %v: %+v", unit, r.Best)
		}
	}
}

// TestSharingChangesNoScore compares each cell with a learner that is trained from nothing on each fold's rows.
func TestSharingChangesNoScore(t *testing.T) {
	x, _, y := waves(90, 10)
	opts := svm.Options{Tolerance: 1e-6, Scale: data.ScaleStandard, Weights: slices.Repeat([]float64{1, 0, 3}, 30)}
	space := Space{kernels("rbf", "poly(degree=d)"), []Axis{{"cost", []float64{10, 1, 10}}, {"d", []float64{2, 3}}}}
	for _, metric := range []metrics.Metric{metrics.Accuracy, metrics.AUC} {
		r := search(t, SVM(opts), space, x, y, Options{Metric: metric, Seed: 3})
		if len(r.Grids[0].Cells) != 2 || len(r.Grids[1].Cells) != 4 {
			t.Fatalf("the axes are %v and %v", r.Grids[0].Axes, r.Grids[1].Axes)
		}
		for _, c := range slices.Concat(r.Grids[0].Cells, r.Grids[1].Cells) {
			plain := Custom(func(ctx context.Context, k *kernel.Kernel, set *data.Set, _ Options) (*model.Model, error) {
				o := opts
				o.Cost, o.Weights = c.Values["cost"], set.Weights
				return svm.Fit(ctx, k, set.Rows, set.Target, o)
			}, CustomOptions{Classify: true, Weights: opts.Weights})
			if want, err := Validate(t.Context(), plain, c.Kernel, x, y, Options{Metric: metric, Seed: 3}); err != nil || c.Score != want || c.Value > r.Best.Value {
				t.Errorf("%s at %v: got %+v, want %+v, %v", c.Kernel, c.Values, c.Score, want, err)
			}
		}
		if s := r.Model.Summary(); s.Rows != 60 || s.Settings["cost"] != r.Best.Values["cost"] {
			t.Errorf("the best cell is %v, and the model %+v", r.Best.Values, s)
		}
	}
}

func TestRidgeScoresAreThoseOfSeparateFits(t *testing.T) {
	x, heights, signs := waves(80, 10)
	words := make([]string, signs.Len())
	for i := range words {
		words[i] = "sign " + signs.Label(i)
	}
	for metric, y := range map[metrics.Metric]data.Target{metrics.RMSE: heights, metrics.AUC: data.Labels(words)} {
		opts := ridge.Options{Scale: data.ScaleStandard}
		r := search(t, Ridge(opts), Space{}, x, y, Options{Folds: 3, Metric: metric})
		if len(r.Grids[0].Axes) != 2 || r.Model.Summary().Settings["lambda"] != r.Best.Values["lambda"] || r.Best.loss() > map[metrics.Metric]float64{metrics.RMSE: 0.1, metrics.AUC: -0.9}[metric] {
			t.Errorf("the best is %+v, on %v", r.Best, r.Grids[0].Axes)
		}
		for _, c := range r.Grids[0].Cells[14:21] {
			plain := Custom(func(ctx context.Context, k *kernel.Kernel, set *data.Set, _ Options) (*model.Model, error) {
				opts.Lambda = c.Values["lambda"]
				return ridge.Fit(ctx, k, set.Rows, set.Target, opts)
			}, CustomOptions{Classify: metric == metrics.AUC})
			// A path is good to about four digits, and one pair of rows that changes places moves the AUC by 0.002.
			if want, err := Validate(t.Context(), plain, c.Kernel, x, y, Options{Folds: 3, Metric: metric}); err != nil || !(math.Abs(c.Value-want.Value) < 3e-3) {
				t.Errorf("at %v: got %+v, want %+v, %v", c.Values, c.Score, want, err)
			}
		}
	}
}

func TestCopiesDoNotRaiseTheScore(t *testing.T) {
	x, _, _ := waves(100, 1)
	rows := slices.Repeat(folds.Every(100), 3)
	y := data.Numbers(slices.Repeat([]float64{0, 1}, 150))
	s, err := Validate(t.Context(), SVM(svm.Options{}), kernel.MustParse("rbf(gamma=1000)"), x.Select(rows), y, Options{})
	if err != nil || s.Value > 0.65 { // three standard deviations of 100 coin flips
		t.Errorf("got %+v, %v", s, err)
	}
}

// A held-out value would move the mean that fills the missing cells, and with it the scores of the other rows.
func TestMissingCellsAreFilledFromTheOtherFolds(t *testing.T) {
	u, y := make([]float64, 40), make([]float64, 40)
	for i := range u {
		u[i], y[i] = math.Sin(float64(i*i)), float64(i)/7
		if i%4 == 0 {
			u[i] = math.NaN()
		}
	}
	u[1] = 50
	set, err := frame.Read(t.Context(), []frame.Column{{Name: "u", Numbers: u}, {Name: "y", Numbers: y}}, data.ReadOptions{Missing: data.MissingMean})
	if err != nil {
		t.Fatal(err)
	}
	k, opts := kernel.MustParse("rbf(gamma=1)"), svm.Options{Type: svm.SVR, Scale: data.ScaleNone, Tolerance: 1e-7}
	plain := Custom(func(ctx context.Context, k *kernel.Kernel, set *data.Set, _ Options) (*model.Model, error) {
		return svm.Fit(ctx, k, set.Rows, set.Target, opts)
	}, CustomOptions{})
	got, err := Validate(t.Context(), SVM(opts), k, set.Rows, set.Target, Options{})
	if want, _ := Validate(t.Context(), plain, k, set.Rows, set.Target, Options{}); err != nil || !(math.Abs(got.Value-want.Value) < 1e-5) {
		t.Errorf("got %+v, %v, want %+v", got, err, want)
	}
}

func TestHalvingFindsWhatAFullSearchDoes(t *testing.T) {
	x, heights, signs := waves(2400, 1)
	order, _ := heights.Values()
	thirds := make([]float64, len(order))
	for i, h := range order {
		thirds[i] = math.Floor(max(-1, min(h, 1)))
	}
	thirds[0] = 9 // a class that samples and early folds lack
	gammas := Axis{"gamma", []float64{0.01, 0.1, 1, 30}}
	costs := Space{Axes: []Axis{gammas, {"cost", []float64{0.01, 0.1, 3}}}}
	for name, c := range map[string]struct {
		learner Learner
		space   Space
		y       data.Target
		opts    Options
	}{
		"auc":     {SVM(svm.Options{}), costs, signs, Options{Metric: metrics.AUC}},
		"ordered": {SVM(svm.Options{}), costs, data.Numbers(thirds), Options{Order: slices.Repeat([]float64{3, 2, 1, 0}, 600)}},
		"ridge":   {Ridge(ridge.Options{Basis: basis.Choice{Size: 40}}), Space{Axes: []Axis{gammas, {"lambda", []float64{0.01, 1, 100}}}}, heights, Options{}},
	} {
		c.opts.Folds = 3
		got := search(t, c.learner, c.space, x, c.y, c.opts)
		c.opts.Exhaustive = true
		want, dropped := search(t, c.learner, c.space, x, c.y, c.opts), 0
		for i, cell := range got.Grids[0].Cells {
			full := want.Grids[0].Cells[i]
			if cell.Dropped {
				dropped++
			}
			// Another starting point moves a solution within its tolerance.
			if full.Dropped || cell.Err != nil || cell.loss() < got.Best.loss() || !cell.Dropped && !(math.Abs(cell.Value-full.Value) < 2e-3) {
				t.Errorf("%s at %v: got %+v, want %+v", name, cell.Values, cell, full)
			}
		}
		if dropped < 3 || !reflect.DeepEqual(got.Best.Values, want.Best.Values) {
			t.Errorf("%s: %d cells are dropped, and the best is %v, not %v", name, dropped, got.Best.Values, want.Best.Values)
		}
	}
}

func TestEdgesAndFailedCells(t *testing.T) {
	x, _, y := waves(100, 1)
	r := search(t, SVM(svm.Options{}), Space{Axes: []Axis{{"gamma", []float64{1e-4, 10, 1e6}}, {"cost", []float64{1e-3, 10}}}}, x, y, Options{})
	if want := []Edge{{"cost", 10, true}}; !reflect.DeepEqual(r.Edges, want) {
		t.Errorf("the edges at %v are %v", r.Best.Values, r.Edges)
	}
	r = search(t, SVM(svm.Options{Type: svm.NuSVC}), Space{Axes: []Axis{{"nu", []float64{0.5, 1}}}}, x, y, Options{})
	if cells := r.Grids[0].Cells; r.Best != cells[0] || cells[1].Err == nil {
		t.Errorf("the best is %v, and the error at 1 is %v", r.Best.Values, cells[1].Err)
	}
}

func TestSpreadIsThatOfTheFolds(t *testing.T) {
	// The folds score 3/4 and 1/2.
	classes := truth{metric: metrics.Accuracy, counts: []float64{1, 3, 1, 1}, classes: []string{"a", "b"}, class: []int{0, 0, 1, 1}}
	s, err := classes.judge(&machines.Outcome{Class: []int{1, 0, 1, 0}}, [][]int{{0, 1}, {2, 3}})
	if err != nil || s.Value != 4.0/6 || math.Abs(s.Spread-math.Sqrt2/8) > 1e-14 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestRefusals(t *testing.T) {
	x, _, y := waves(20, 1)
	many := make([]float64, 200)
	for i := range many {
		many[i] = float64(i + 1)
	}
	for want, c := range map[string]struct {
		svm.Options
		space Space
		opts  Options
	}{
		`no "lambda" to search`: {space: Space{Axes: []Axis{{Name: "lambda"}}}},
		"two grids":             {space: Space{Axes: []Axis{{Name: "cost"}, {Name: "cost"}}}},
		"cost cannot be 0":      {space: Space{Axes: []Axis{{"cost", []float64{0, 1}}}}},
		"gamma cannot be NaN":   {space: Space{Axes: []Axis{{"gamma", []float64{math.NaN()}}}}},
		"more than 10000 cells": {space: Space{Axes: []Axis{{"gamma", many}, {"cost", many}}}},
		"given and searched":    {Options: svm.Options{Cost: 1}, space: Space{Axes: []Axis{{Name: "cost"}}}},
		"rename the parameter":  {space: Space{Kernels: kernels("rbf(gamma=cost)")}},
		"no cell of the grid":   {space: Space{Kernels: kernels("log(-t)")}},
		"into 21 folds":         {opts: Options{Folds: 21}},
		"rmse does not suit":    {opts: Options{Metric: metrics.RMSE}},
		"auc is undefined":      {opts: Options{Metric: metrics.AUC, Folds: 20}},
		"one-class has no":      {Options: svm.Options{Type: svm.OneClass}},
		"over the budget":       {Options: svm.Options{Memory: 1000}},
	} {
		if _, err := Search(t.Context(), SVM(c.Options), c.space, x, y, c.opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
