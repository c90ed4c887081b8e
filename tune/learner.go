package tune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/svm"
)

// A Learner is a method with its options, among them the weights, scaling, resources and progress.
type Learner struct {
	name       string
	classifies bool
	ifText     bool // it also classifies a target that is not all numbers
	settings   []setting
	// predict returns each cell's predictions for the held-out rows.
	predict func(ctx context.Context, v *validation, cells []*Cell, progress func(float64)) ([]svm.Outcome, error)
	fit     func(ctx context.Context, c *Cell, set *data.Set, progress func(float64)) (*model.Model, error)
	err     error // why there is no fit

	weights  []float64
	scale    data.Scale
	threads  int
	memory   int64
	progress func(float64)
}

// A setting is a number of a learner's that can be searched.
type setting struct {
	name        string
	main, given bool // it is searched by default; the learner's options fix it
	zero        bool // is a value of its own, and not the default
	limit       float64
	choose      func(v *validation, size float64) []float64 // given the size of the kernel's values
}

// part returns the function that reports progress from one share of the work to another.
func (l Learner) part(from, to float64) func(float64) {
	return func(share float64) {
		if l.progress != nil {
			l.progress(from + share*(to-from))
		}
	}
}

// SVM searches cost, nu and epsilon, as far as the type has them. Only the refitted model is calibrated.
func SVM(opts svm.Options) Learner {
	kind := opts.Type
	if kind == svm.OneClass {
		return Learner{err: errors.New("one-class has no target by which held-out rows could be scored")}
	}
	l := Learner{name: kind.String(), classifies: kind.Classifies(),
		weights: opts.Weights, scale: opts.Scale, threads: opts.Threads, memory: opts.Memory, progress: opts.Progress}
	if kind == svm.SVR {
		l.settings = append(l.settings, setting{name: "epsilon", given: opts.Epsilon != nil, zero: true, choose: epsilons})
	}
	if kind.HasNu() {
		l.settings = append(l.settings, setting{name: "nu", main: kind == svm.NuSVC, given: opts.Nu != 0, limit: 1, choose: nus})
	}
	if kind.HasCost() {
		l.settings = append(l.settings, setting{name: "cost", main: true, given: opts.Cost != 0, choose: costs})
	}
	with := func(c *Cell, set *data.Set, progress func(float64)) svm.Options {
		o := opts
		o.Weights, o.Progress = set.Weights, progress
		o.Cost, o.Nu = cmp.Or(c.settings["cost"], o.Cost), cmp.Or(c.settings["nu"], o.Nu)
		if epsilon, ok := c.settings["epsilon"]; ok {
			o.Epsilon = &epsilon
		}
		return o
	}
	l.fit = func(ctx context.Context, c *Cell, set *data.Set, progress func(float64)) (*model.Model, error) {
		return svm.Fit(ctx, c.Kernel, set.Rows, set.Target, with(c, set, progress))
	}
	l.predict = func(ctx context.Context, v *validation, cells []*Cell, progress func(float64)) ([]svm.Outcome, error) {
		trials := make([]svm.Trial, len(cells))
		for i, c := range cells {
			o := with(c, v.Set, nil)
			trials[i] = svm.Trial{Kernel: c.Kernel, Cost: o.Cost, Nu: o.Nu, Epsilon: o.Epsilon}
		}
		return svm.CrossPredict(ctx, trials, v.Rows, v.Target, v.split, with(&Cell{}, v.Set, progress))
	}
	return l
}

// A FitFunc trains a model on the rows, targets and weights of a set.
type FitFunc func(ctx context.Context, k *kernel.Kernel, set *data.Set) (*model.Model, error)

// CustomOptions describe a [Custom] learner.
type CustomOptions struct {
	Classify bool // its models predict labels, and not one number
	Weights  []float64
	Scale    data.Scale // that it applies, from which the ranges of parameters are chosen
	Progress func(done float64)
}

// Custom is any other learner. It is trained from nothing for each fold and cell, and only the
// kernel's parameters can be searched.
func Custom(fit FitFunc, opts CustomOptions) Learner {
	l := Learner{name: "this method", classifies: opts.Classify, weights: opts.Weights, scale: opts.Scale, progress: opts.Progress}
	l.fit = func(ctx context.Context, c *Cell, set *data.Set, _ func(float64)) (*model.Model, error) {
		return fit(ctx, c.Kernel, set)
	}
	l.predict = refitting(func(ctx context.Context, cells []*Cell, set *data.Set) ([]*model.Model, error) {
		m, err := fit(ctx, cells[0].Kernel, set)
		return slices.Repeat([]*model.Model{m}, len(cells)), err
	})
	return l
}

// refitting predicts each fold with the models that fit trains for a run of cells with the same kernel.
func refitting(fit func(context.Context, []*Cell, *data.Set) ([]*model.Model, error)) func(context.Context, *validation, []*Cell, func(float64)) ([]svm.Outcome, error) {
	return func(ctx context.Context, v *validation, cells []*Cell, progress func(float64)) ([]svm.Outcome, error) {
		n := v.Rows.Len()
		job := fmt.Sprintf("cross-validating %d cells on %d rows", len(cells), n)
		if err := (gram.Options{Memory: v.memory}).Reserve(job, 2*v.Rows.Bytes()+16*int64(n)*int64(len(cells))); err != nil {
			return nil, err
		}
		outcomes := make([]svm.Outcome, len(cells))
		for fold := range v.folds {
			kept, held := folds.Rows(v.split, fold)
			training, x := v.subset(kept), v.Rows.Select(held)
			for from, to := 0, 0; from < len(cells); from = to {
				for to < len(cells) && cells[to].Kernel == cells[from].Kernel {
					to++
				}
				v.predictRun(ctx, outcomes[from:to], x, held, func(first, last int) ([]*model.Model, error) {
					return fit(ctx, cells[from+first:from+last], training)
				})
				if ctx.Err() != nil {
					return nil, ctx.Err()
				}
				progress((float64(fold) + float64(to)/float64(len(cells))) / float64(v.folds))
			}
		}
		return outcomes, nil
	}
}

// predictRun adds the predictions for some held-out rows to the outcomes of a run of cells.
// If the cells cannot be fitted together, it leaves out the first, which is the least regularised.
func (v *validation) predictRun(ctx context.Context, outcomes []svm.Outcome, x *data.Rows, held []int, fit func(first, last int) ([]*model.Model, error)) {
	for first := range outcomes {
		if outcomes[first].Err != nil || ctx.Err() != nil {
			continue
		}
		models, err := fit(first, len(outcomes))
		if outcomes[first].Err = err; err != nil {
			continue
		}
		for i, m := range models {
			o := &outcomes[first+i]
			o.Err = cmp.Or(o.Err, v.record(ctx, o, m, x, held))
		}
		return
	}
}

func (v *validation) record(ctx context.Context, o *svm.Outcome, m *model.Model, x *data.Rows, held []int) error {
	classes, outputs := m.Classes(), m.Outputs()
	if v.classifies != (classes != nil) || !v.classifies && outputs != 1 {
		return errors.New("the model does not predict the kind of target that is scored")
	}
	p, err := m.Predict(ctx, x, model.Options{Decision: v.metric == metrics.AUC})
	if err != nil {
		return err
	}
	if o.Values == nil {
		o.Values, o.Class = make([]float64, len(v.split)), make([]int, len(v.split))
	}
	position := make([]int, len(classes)) // a fold can lack some
	for c, label := range classes {
		if position[c] = data.FindClass(v.classes, label); position[c] < 0 {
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
