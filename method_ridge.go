package mercer

import (
	"context"
	"errors"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/kpca"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/ridge"
	"github.com/mercer-kernels/mercer/tune"
)

var ridgeMethod = method{
	name: Ridge, tasks: []Task{Regress, Classify}, options: []string{"basis", "lambda", "targets", "no-intercept", "probability", "class-weight"},
	streams: true, calibrate: calibrateRidge,
	fit: func(ctx context.Context, j *job) (*model.Model, error) {
		if j.stream != nil {
			return ridge.FitStream(ctx, j.Kernel, j.stream, j.ridgeOptions())
		}
		return ridge.FitMany(ctx, j.Kernel, j.Rows, append([]data.Target{j.Target}, j.MoreTargets...), j.ridgeOptions())
	},
	learner: func(j *job) (tune.Learner, error) {
		if len(j.MoreTargets) > 0 {
			return tune.Learner{}, errors.New("a cross-validation scores one target, and there are several")
		}
		return tune.Ridge(j.ridgeOptions()), nil
	},
}

func (j *job) ridgeOptions() ridge.Options {
	return ridge.Options{
		Lambda: j.Lambda, Basis: j.Basis, Classify: j.Task == Classify, Names: j.Targets, NoIntercept: j.NoIntercept,
		Weights: j.Weights, ClassWeights: j.ClassWeights, Balanced: j.Balanced, Scale: j.Scale, AllowIndefinite: j.AllowIndefinite, Seed: j.Seed,
	}
}

var pcaMethod = method{
	name: PCA, options: []string{"basis", "components"}, streams: true,
	fit: func(ctx context.Context, j *job) (*model.Model, error) {
		opts := kpca.Options{
			Components: j.Components, Basis: j.Basis,
			Weights: j.Weights, Scale: j.Scale, AllowIndefinite: j.AllowIndefinite, Seed: j.Seed,
		}
		if j.stream != nil {
			return kpca.FitStream(ctx, j.Kernel, j.stream, opts)
		}
		return kpca.Fit(ctx, j.Kernel, j.Rows, opts)
	},
}
