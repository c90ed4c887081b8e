// Package svm trains support vector machines with any kernel formula.
//
// It solves the same five problems as LIBSVM, to the same stopping rule, and confirms that rule
// with a bound that covers rounding. Many classes are told apart one against one.
package svm

import (
	"context"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	engine "github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/machines"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// A Type is a kind of support vector machine.
type Type int

// The types, numbered as in LIBSVM.
const (
	SVC      Type = iota // classification, with a cost for each margin error
	NuSVC                // classification, with a bound nu on the share of margin errors
	OneClass             // novelty detection: it predicts 1 for about 1 − nu of the rows, and −1 outside them
	SVR                  // regression, which ignores errors up to epsilon
	NuSVR                // regression, with epsilon such that at most a share nu of the errors exceed it
)

// String returns the name that the command line gives the type.
func (t Type) String() string { return machines.Type(t).String() }

// Options adjust [Fit]. The zero value trains a classifier with LIBSVM's defaults.
// For regression, the default cost, epsilon and tolerance are multiplied by a robust spread of the target,
// which for a normal one is its standard deviation. Setting an option that the type does not have is an error.
type Options struct {
	Type      Type
	Cost      float64  // C, for SVC, SVR and NuSVR; 0 means 1, and +Inf a hard margin
	Nu        float64  // in (0, 1], for NuSVC, OneClass and NuSVR; 0 means 0.5
	Epsilon   *float64 // for SVR; nil means 0.1
	Tolerance float64  // on the optimality conditions; 0 means 0.001

	// Weights has one for each row: weight k equals k copies of it. Nil means all 1.
	Weights []float64
	// ClassWeights multiplies the weights of the rows with a label, for SVC and NuSVC, and so the odds of its class.
	ClassWeights map[string]float64
	// Balanced also multiplies them so that every class has the same weight in all.
	Balanced bool
	Scale    data.Scale
	// AllowIndefinite trains even if the kernel is shown not to be valid on the rows.
	// The result is then a stationary point, which need not be the optimum.
	AllowIndefinite bool

	// Probability adds a [fitted.Calibration], and to a regression [fitted.Intervals], fitted to the outputs for held-out rows.
	// OneClass fits its own to the training rows, and gets none unless five of them lie on each side.
	Probability bool
	Seed        uint64 // for the folds of the calibration
	// Groups, if not nil, has a number for each row, and rows with the same one stay in one of those folds.
	// Order, if not nil, has a time for each row, and a fold is then predicted from earlier rows only.
	Groups []int
	Order  []float64

	Memory int64 // in bytes; if not 0, a budget within that of the context
	Cache  int64 // the most of the budget that goes to keeping kernel values; 0 means all that is spare
}

func (o *Options) internal() machines.Options {
	return machines.Options{
		Type: machines.Type(o.Type), Cost: o.Cost, Nu: o.Nu, Epsilon: o.Epsilon, Tolerance: o.Tolerance,
		Weights: o.Weights, ClassWeights: o.ClassWeights, Balanced: o.Balanced, Scale: o.Scale, AllowIndefinite: o.AllowIndefinite,
		Probability: o.Probability, Seed: o.Seed, Groups: o.Groups, Order: o.Order, Memory: o.Memory, Cache: o.Cache,
	}
}

// Fit trains on the rows x and their targets y, which OneClass ignores. A nil kernel stands for rbf.
func Fit(ctx context.Context, k *kernel.Kernel, x *data.Rows, y data.Target, opts Options) (*model.Model, error) {
	return machines.Fit(ctx, k, x, y, opts.internal())
}

// FitMatrix trains on a kernel matrix, such as one from [gram.Precomputed], which it takes to be valid.
// The model predicts from rows of kernel values, with one column for each row of the matrix.
func FitMatrix(ctx context.Context, matrix *gram.Matrix, y data.Target, opts Options) (*model.Model, error) {
	return machines.FitMatrix(ctx, (*engine.Matrix)(matrix), y, opts.internal())
}
