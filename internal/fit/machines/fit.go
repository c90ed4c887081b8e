// Package machines trains, calibrates and cross-validates support vector machines, for the packages svm and tune and for svm-train.
package machines

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/machines/dual"
	"github.com/mercer-kernels/mercer/internal/fit/marginal"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// A Type is a kind of support vector machine.
type Type int

// The types, numbered as in LIBSVM.
const (
	SVC Type = iota
	NuSVC
	OneClass
	SVR
	NuSVR
)

// String returns the name that the command line gives the type.
func (t Type) String() string {
	if t < SVC || t > NuSVR {
		return fmt.Sprintf("Type(%d)", int(t))
	}
	return [...]string{"svc", "nu-svc", "one-class", "svr", "nu-svr"}[t]
}

// Options are those that package svm describes, and one more.
type Options struct {
	Type                                   Type
	Cost, Nu, Tolerance                    float64
	Epsilon                                *float64
	Weights, Order                         []float64
	Groups                                 []int
	ClassWeights                           map[string]float64
	Balanced, AllowIndefinite, Probability bool
	Scale                                  data.Scale
	Seed                                   uint64
	Memory, Cache                          int64

	// LIBSVM, if not nil, keeps that program's conventions where they differ.
	LIBSVM *LIBSVM
}

// LIBSVM leaves a OneClass boundary exactly at the free support vectors, so that rounding decides their side,
// and calibrates by Platt's method alone, on the given folds and to the full tolerance.
type LIBSVM struct {
	// Split is called for each machine in turn with its number of rows, which are in their given order
	// within each class, and returns each one's fold.
	Split func(rows int) []int
	// Reports receives one for each machine in order, and in a cross-validation for each trial and fold.
	Reports []Report
}

// A Report describes one machine: that of a pair of classes, or the only one.
type Report struct {
	Classes [2]int // positions among the sorted labels
	Steps   int    // that the solver took on pairs of variables

	Objective, Bias  float64
	Support, Bounded int // the coefficients that are not 0, and those that are as large as they may be
	// Cost, Nu and Epsilon are the values at which the type's twin has the same solution.
	Cost, Nu, Epsilon float64

	used dual.Technique
}

// A ConvergenceError reports that rounding keeps the solver from reaching the tolerance.
type ConvergenceError struct {
	Gap, Tolerance float64
	LargestKernel  float64
}

func (e *ConvergenceError) Error() string {
	gap := "its gap"
	if e.Gap <= math.MaxFloat64 {
		gap = fmt.Sprintf("its gap of %.3g", e.Gap)
	}
	return fmt.Sprintf("the solver cannot bring %s within the tolerance %.3g, as rounding outweighs its steps with kernel values up to %.3g",
		gap, e.Tolerance, e.LargestKernel)
}

// Fit trains on the rows x and their targets y, which OneClass ignores. A nil kernel stands for rbf.
func Fit(ctx context.Context, k *kernel.Kernel, x *data.Rows, y data.Target, opts Options) (*model.Model, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	ctx, release := opts.scope(ctx)
	defer release()
	p, err := opts.prepare(ctx, k, x, y)
	if err != nil {
		return nil, err
	}
	if opts.Type != OneClass {
		if y, err = p.Target(y); err != nil {
			return nil, err
		}
	}
	t, err := newTask(ctx, y, p.Weights, opts)
	if err != nil {
		return nil, err
	}
	matrix, err := gram.New(ctx, p.Kernel, p.Rows)
	if err != nil {
		return nil, err
	}
	given := folds.Every(p.Len)
	for i := range given {
		given[i] = p.Given(i)
	}
	if err := t.setFolds(p.Rows, given, x.Len()); err != nil {
		return nil, err
	}
	parts, support, err := t.fit(ctx, matrix)
	if err != nil {
		return nil, p.Renumber(err)
	}
	bytes := p.Rows.Bytes() / int64(p.Rows.Len()) * int64(len(support))
	if err := resource.Take(ctx, fmt.Sprintf("keeping %d support vectors", len(support)), bytes); err != nil {
		return nil, err
	}
	if bytes > 32<<20 {
		runtime.GC() // The solver's memory then serves the points, which is faster than fresh pages and lowers the peak.
	}
	parts.Kernel, parts.Schema, parts.Points = p.Kernel, opts.schema(p.Schema), p.Rows.Select(support)
	parts.Summary.SupportRows, parts.Summary.Lengths = folds.Pick(given, support), p.Lengths
	return fitted.New[model.Model](parts)
}

// FitMatrix trains on a kernel matrix.
func FitMatrix(ctx context.Context, matrix *gram.Matrix, y data.Target, opts Options) (*model.Model, error) {
	if matrix == nil {
		return nil, errors.New("there is no kernel matrix to train on")
	}
	n := matrix.Len()
	if err := cmp.Or(opts.check(), dataset.CheckWeights(opts.Weights, n)); err != nil {
		return nil, err
	}
	if opts.Type != OneClass && y.Len() != n {
		return nil, fmt.Errorf("the matrix has %d rows but there are %d targets", n, y.Len())
	}
	if opts.Scale > data.ScaleNone {
		return nil, errors.New("a kernel matrix has no columns to scale: leave the scaling out")
	}
	ctx, release := opts.scope(ctx)
	defer release()
	weights := opts.rowWeights(n)
	kept := slices.DeleteFunc(folds.Every(n), func(row int) bool { return weights[row] == 0 })
	t, err := newTask(ctx, y.Select(kept), folds.Pick(weights, kept), opts)
	if err != nil {
		return nil, err
	}
	if err := t.setFolds(nil, kept, n); err != nil {
		return nil, err
	}
	t.matrixRows = kept
	parts, support, err := t.fit(ctx, matrix)
	if err != nil {
		return nil, err
	}
	parts.Summary.SupportRows = folds.Pick(kept, support)
	return fitted.Precomputed[model.Model](parts, parts.Summary.SupportRows, n)
}

func (o *Options) rowWeights(rows int) []float64 {
	if o.Weights == nil {
		return slices.Repeat([]float64{1}, rows)
	}
	return o.Weights
}

func (o *Options) scope(ctx context.Context) (scoped context.Context, release func()) {
	return resource.Scope(resource.With(ctx, resource.Options{Memory: o.Memory}))
}

// prepare fits the scaling and the kernel's defaults to the rows that have weight.
func (o *Options) prepare(ctx context.Context, k *kernel.Kernel, x *data.Rows, y data.Target) (*prepare.Problem, error) {
	p, err := prepare.New(ctx, k, x, o.preparation())
	if err != nil {
		return nil, err
	}
	return p, marginal.LearnScales(ctx, p, []data.Target{y}, o.Type.Classifies())
}

func (o *Options) preparation() prepare.Options {
	return prepare.Options{Weights: o.Weights, Scale: o.Scale, AllowIndefinite: o.AllowIndefinite, AllowConstant: o.LIBSVM != nil, Conditional: true}
}

// schema returns the scaling for new rows. To OneClass, a new value in a column that was constant is a novelty.
func (o *Options) schema(fitted *data.Schema) *data.Schema {
	if o.Type == OneClass {
		return dataset.Unsupervised(fitted)
	}
	return fitted
}

// cache returns the bytes that a solver may keep, out of those that are spare.
func (o *Options) cache(spare int64) int64 { return max(0, min(spare, cmp.Or(o.Cache, spare))) }

func (o *Options) check() error {
	if o.Type < SVC || o.Type > NuSVR {
		return fmt.Errorf("there is no SVM of type %d", int(o.Type))
	}
	number := func(name string, v, most float64, applies bool) error {
		switch {
		case v != 0 && !applies:
			return fmt.Errorf("%s has no %s: leave it out, or choose another method", o.Type, name)
		case !(v >= 0 && v <= most):
			return fmt.Errorf("%s is %v, but must be positive and at most %v", name, v, most)
		}
		return nil
	}
	const huge = 1e300
	cost := o.Cost
	if math.IsInf(cost, 1) && o.Type != NuSVR {
		cost = huge
	}
	weighted := 0.0
	if o.Balanced || len(o.ClassWeights) > 0 {
		weighted = 1
	}
	epsilon := *cmp.Or(o.Epsilon, new(0.0))
	faults := []error{
		number("cost", cost, huge, o.Type.HasCost()),
		number("nu", o.Nu, 1, o.Type.HasNu()),
		number("epsilon", epsilon, huge, o.Type == SVR),
		number("tolerance", o.Tolerance, huge, true),
		number("class weights", weighted, 1, o.Type.Classifies()),
		number("memory", float64(o.Memory), huge, true),
		number("cache", float64(o.Cache), huge, true),
	}
	if dataset.IsLearned(o.Scale) && o.Type == OneClass {
		faults = append(faults, errors.New("scales are learned from a target, which one-class lacks: choose another scaling"))
	}
	return cmp.Or(faults...)
}

// Classifies reports whether the type is SVC or NuSVC.
func (t Type) Classifies() bool { return t == SVC || t == NuSVC }

// Regresses reports whether the type is SVR or NuSVR.
func (t Type) Regresses() bool { return t == SVR || t == NuSVR }

// HasCost reports whether the type takes [Options.Cost].
func (t Type) HasCost() bool { return t == SVC || t == SVR || t == NuSVR }

// HasNu reports whether the type takes [Options.Nu].
func (t Type) HasNu() bool { return t == NuSVC || t == OneClass || t == NuSVR }
