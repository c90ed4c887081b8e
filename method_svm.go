package mercer

import (
	"context"

	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/svm"
	"github.com/mercer-kernels/mercer/tune"
)

var svmMethods = []method{
	svmMethod(svm.SVC, []Task{Classify}, "cost", "class-weight"),
	svmMethod(svm.NuSVC, []Task{Classify}, "nu", "class-weight"),
	svmMethod(svm.SVR, []Task{Regress}, "cost", "epsilon"),
	svmMethod(svm.NuSVR, []Task{Regress}, "cost", "nu"),
	svmMethod(svm.OneClass, nil, "nu"),
}

func svmMethod(kind svm.Type, tasks []Task, options ...string) method {
	return method{
		name: Method(kind.String()), tasks: tasks, options: append(options, "tolerance", "probability"),
		fit: func(ctx context.Context, j *job) (*model.Model, error) {
			return svm.Fit(ctx, j.Kernel, j.Rows, j.Target, j.svmOptions(kind))
		},
		learner: func(j *job) (tune.Learner, error) { return tune.SVM(j.svmOptions(kind)), nil },
	}
}

func (j *job) svmOptions(kind svm.Type) svm.Options {
	return svm.Options{
		Type: kind, Cost: j.Cost, Nu: j.Nu, Epsilon: j.Epsilon, Tolerance: j.Tolerance,
		Probability: j.Probability, ClassWeights: j.ClassWeights, Balanced: j.Balanced, Groups: j.folding.Groups, Order: j.folding.Order,
		Weights: j.Weights, Scale: j.Scale, AllowIndefinite: j.AllowIndefinite, Seed: j.Seed,
	}
}
