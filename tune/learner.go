package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/machines"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/svm"
)

// A Learner is a method with its options, among them the weights and the scaling.
type Learner struct {
	name       string
	classifies bool
	ifText     bool // it also classifies a target that is not all numbers
	settings   []setting
	// settingsAreFree tells that the cells of one kernel together cost little more than one.
	settingsAreFree bool
	// predict returns each cell's predictions for the held-out rows.
	predict func(ctx context.Context, v *validation, cells []*Cell) ([]machines.Outcome, error)
	fit     func(ctx context.Context, c *Cell, v *validation) (*model.Model, error)
	err     error // why there is no fit

	weights []float64
	scale   data.Scale
	memory  int64
}

// A setting is a number of a learner's that can be searched.
type setting struct {
	name        string
	main, given bool // it is searched by default; the learner's options fix it
	zero        bool // is a value of its own, and not the default
	limit       float64
	choose      func(v *validation, size float64) []float64 // given the size of the kernel's values
}

// SVM searches cost, nu and epsilon, as far as the type has them. Only the refitted model is calibrated.
func SVM(opts svm.Options) Learner {
	kind := machines.Type(opts.Type)
	if kind == machines.OneClass {
		return Learner{err: errors.New("one-class has no target by which held-out rows could be scored")}
	}
	l := Learner{name: kind.String(), classifies: kind.Classifies(),
		weights: opts.Weights, scale: opts.Scale, memory: opts.Memory}
	if kind == machines.SVR {
		l.settings = append(l.settings, setting{name: "epsilon", given: opts.Epsilon != nil, zero: true, choose: epsilons})
	}
	if kind.HasNu() {
		l.settings = append(l.settings, setting{name: "nu", main: kind == machines.NuSVC, given: opts.Nu != 0, limit: 1, choose: nus})
	}
	if kind.HasCost() {
		l.settings = append(l.settings, setting{name: "cost", main: true, given: opts.Cost != 0, choose: costs})
	}
	l.fit = func(ctx context.Context, c *Cell, v *validation) (*model.Model, error) {
		o := opts
		o.Weights, o.Groups, o.Order = v.Weights, v.how.Groups, v.how.Order
		o.Cost, o.Nu = cmp.Or(c.settings["cost"], o.Cost), cmp.Or(c.settings["nu"], o.Nu)
		if epsilon, ok := c.settings["epsilon"]; ok {
			o.Epsilon = &epsilon
		}
		return svm.Fit(ctx, c.Kernel, v.Rows, v.Target, o)
	}
	l.predict = func(ctx context.Context, v *validation, cells []*Cell) ([]machines.Outcome, error) {
		trials := make([]machines.Trial, len(cells))
		for i, c := range cells {
			trials[i] = v.trial(c)
		}
		return machines.CrossPredict(ctx, trials, v.Rows, v.Target, v.split.Fold, machines.Options{
			Type: kind, Cost: opts.Cost, Nu: opts.Nu, Epsilon: opts.Epsilon, Tolerance: opts.Tolerance, Cache: opts.Cache,
			Weights: v.Weights, ClassWeights: opts.ClassWeights, Balanced: opts.Balanced, Order: v.how.Order,
			Scale: opts.Scale, AllowIndefinite: opts.AllowIndefinite,
		})
	}
	return l
}

// trial states a cell for an SVM. A value that was chosen from the spread of all targets becomes a
// multiple of the fold's own spread, so that no held-out target has a part in it.
func (v *validation) trial(c *Cell) machines.Trial {
	t := machines.Trial{Kernel: c.Kernel, Cost: c.settings["cost"], Nu: c.settings["nu"]}
	if v.relative["cost"] {
		t.Cost, t.CostFactor = 0, t.Cost/v.spread.Deviation
	}
	if epsilon, ok := c.settings["epsilon"]; ok && v.relative["epsilon"] {
		t.EpsilonFactor = epsilon / (0.1 * v.spread.Core)
	} else if ok {
		t.Epsilon = &epsilon
	}
	return t
}

// CustomOptions describe a [Custom] learner.
type CustomOptions struct {
	Classify bool // its models predict labels, and not one number
	Weights  []float64
	Scale    data.Scale // that it applies, from which the ranges of parameters are chosen
}

// Custom is any other learner: fit trains it on the rows, targets and weights of a set,
// and is told their groups or order for any folds of its own.
// It starts from nothing for each fold and cell, and only the kernel's parameters can be searched.
func Custom(fit func(ctx context.Context, k *kernel.Kernel, set *data.Set, how Options) (*model.Model, error), opts CustomOptions) Learner {
	if fit == nil {
		return Learner{}
	}
	l := Learner{name: "this method", classifies: opts.Classify, weights: opts.Weights, scale: opts.Scale}
	l.fit = func(ctx context.Context, c *Cell, v *validation) (*model.Model, error) {
		return fit(ctx, c.Kernel, v.Set, Options{Seed: v.how.Seed, Groups: v.how.Groups, Order: v.how.Order})
	}
	l.predict = refitting(func(ctx context.Context, cells []*Cell, v *validation) ([]*model.Model, error) {
		m, err := l.fit(ctx, cells[0], v)
		return slices.Repeat([]*model.Model{m}, len(cells)), err
	})
	return l
}

// refitting predicts each fold with the models that fit trains for a run of cells with the same kernel.
func refitting(fit func(context.Context, []*Cell, *validation) ([]*model.Model, error)) func(context.Context, *validation, []*Cell) ([]machines.Outcome, error) {
	return func(ctx context.Context, v *validation, cells []*Cell) ([]machines.Outcome, error) {
		n := v.Rows.Len()
		job := fmt.Sprintf("cross-validating %d cells on %d rows", len(cells), n)
		ctx, release := resource.Scope(ctx)
		defer release()
		if err := resource.Take(ctx, job, v.Rows.Bytes()+16*int64(n)*int64(len(cells))); err != nil {
			return nil, err
		}
		outcomes := make([]machines.Outcome, len(cells))
		for fold := range v.split.Count {
			kept, held := v.split.Rows(fold)
			if held == nil {
				continue
			}
			training, x := &validation{Set: v.subset(kept), how: v.how.Select(kept)}, v.Rows.Select(held)
			for from, to := 0, 0; from < len(cells); from = to {
				for to < len(cells) && cells[to].Kernel == cells[from].Kernel {
					to++
				}
				v.predictRun(resource.Quiet(ctx), outcomes[from:to], x, held, func(first, last int) ([]*model.Model, error) {
					return fit(resource.Quiet(ctx), cells[from+first:from+last], training)
				})
				if ctx.Err() != nil {
					return nil, ctx.Err()
				}
				resource.Report(ctx, (float64(fold)+float64(to)/float64(len(cells)))/float64(v.split.Count))
			}
		}
		return outcomes, nil
	}
}

// predictRun adds the predictions for some held-out rows to the outcomes of a run of cells.
// If the cells cannot be fitted together, it leaves out the first, which is the least regularised.
func (v *validation) predictRun(ctx context.Context, outcomes []machines.Outcome, x *data.Rows, held []int, fit func(first, last int) ([]*model.Model, error)) {
	for first := range outcomes {
		if outcomes[first].Err != nil || ctx.Err() != nil {
			continue
		}
		models, err := fit(first, len(outcomes))
		outcomes[first].Err = err
		if err != nil {
			continue
		}
		for i, m := range models {
			o := &outcomes[first+i]
			o.Err = cmp.Or(o.Err, v.record(ctx, o, m, x, held))
		}
		return
	}
}

func (v *validation) record(ctx context.Context, o *machines.Outcome, m *model.Model, x *data.Rows, held []int) error {
	classes, outputs := m.Classes(), m.Outputs()
	if v.classifies != (classes != nil) || !v.classifies && outputs != 1 {
		return errors.New("the model does not predict the kind of target that is scored")
	}
	p, err := m.Predict(ctx, x, model.Options{Decision: v.metric == metrics.AUC})
	if err != nil {
		return err
	}
	if o.Values == nil {
		o.Values, o.Class = make([]float64, v.Rows.Len()), make([]int, v.Rows.Len())
	}
	position := make([]int, len(classes)) // a fold can lack some
	for c, label := range classes {
		position[c] = spelling.Find(v.classes, label)
		if position[c] < 0 {
			return fmt.Errorf("the model predicts the label %q, which no row has", label)
		}
	}
	for i, row := range held {
		if v.classifies {
			o.Class[row] = position[p.Class[i]]
		}
		switch {
		case len(p.Values) == 0:
		case outputs == 2:
			o.Values[row] = p.Values[2*i+1] - p.Values[2*i]
		default:
			o.Values[row] = p.Values[i]
		}
	}
	return nil
}
