package mercer

import (
	"cmp"
	"context"

	"github.com/mercer-kernels/mercer/auto"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/metrics"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/tune"
)

var autoMethod = method{
	name: Auto, tasks: []Task{Regress, Classify}, options: []string{"probability", "class-weight"},
	fit: func(ctx context.Context, j *job) (*model.Model, error) {
		return auto.Fit(ctx, j.Rows, j.Target, auto.Options{
			Classify: j.Task == Classify, Weights: j.Weights, ClassWeights: j.ClassWeights, Balanced: j.Balanced, Scale: j.Scale, Seed: j.Seed,
			Folds: j.Folds, Groups: j.folding.Groups, Order: j.folding.Order, Metric: j.Metric,
		})
	},
}

// leavesAllOpen reports whether the options ask for no kernel and for nothing that [Auto] lacks.
func (o *Options) leavesAllOpen() bool {
	_, err := o.find(Auto)
	return err == nil && o.Method == "" && o.Kernel == nil && !o.AllowIndefinite
}

// learnKernel settles the job on [Auto], which takes a table with its missing cells.
func (j *job) learnKernel(reading *data.ReadOptions) {
	j.Method, j.method = Auto, &autoMethod
	reading.Missing = cmp.Or(reading.Missing, data.MissingFill)
	reading.StreamIf = func(int, int64, data.Target, []float64) bool { return false }
}

// ownScore returns the held-out score that a model's method found, if any.
func ownScore(m *model.Model) *tune.Score {
	s := m.Summary().HeldOut
	if s == nil {
		return nil
	}
	return &tune.Score{Metric: metrics.Metric(s.Metric), Value: s.Score, Spread: s.Spread, Folds: s.Folds}
}
