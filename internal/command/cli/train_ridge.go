package cli

import (
	"context"
	"errors"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gp"
	"github.com/mercer-kernels/mercer/internal/fit/corpus"
	"github.com/mercer-kernels/mercer/kpca"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
	"github.com/mercer-kernels/mercer/ridge"
	"github.com/mercer-kernels/mercer/tune"
)

// ridgeFlags holds the flags of ridge, gp and pca: the methods that take a basis.
type ridgeFlags struct {
	lambda     float64
	task       string
	targets    []string
	noise      *float64
	components int
	basis      basis.Choice
	basisFile  string
}

func (f *ridgeFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var((*positive)(&f.lambda), "lambda", "ridge's penalty on roughness (default chosen from the data)")
	choiceFlag(cmd, &f.task, "task", "what ridge does with a target of integers", []option[string]{{"regress", "regress"}, {"classify", "classify"}}...)
	flags.StringSliceVar(&f.targets, "targets", nil, "several `columns` for ridge to predict at once")
	flags.Func("noise", "gp's noise `variance` (default learned, with an amplitude)", func(text string) error {
		v, err := strconv.ParseFloat(text, 64)
		if f.noise = &v; err != nil || !(v >= 0 && v <= math.MaxFloat64) {
			return errors.New("give a number that is 0 or more")
		}
		return nil
	})
	flags.Func("components", "`number` of principal components (default 2)", func(text string) (err error) {
		if f.components, err = strconv.Atoi(text); err != nil || f.components < 1 {
			return errors.New("give a whole number of at least 1")
		}
		return nil
	})
	flags.Func("basis", "`all`, a number of functions, or a file of points (default all while that is affordable)", f.setBasis)
	choiceFlag(cmd, &f.basis.Select, "select", "how a basis of some size is found", []option[basis.Selection]{
		{"uniform", basis.Uniform}, {"pivoted", basis.Pivoted}, {"eigenfunctions", basis.Eigenfunctions},
	}...)
}

func (f *ridgeFlags) setBasis(text string) error {
	size, err := strconv.ParseFloat(text, 64)
	f.basis, f.basisFile = basis.Choice{All: text == "all", Select: f.basis.Select}, ""
	switch {
	case text == "" || err == nil && !(size >= 1 && size <= basis.MaxSize && size == math.Trunc(size)):
		return errors.New("give all, a whole number from 1 to " + strconv.Itoa(basis.MaxSize) + ", or a file")
	case err == nil:
		f.basis.Size = int(size)
	case !f.basis.All:
		f.basisFile = text
	}
	return nil
}

func (f *ridgeFlags) methods() []method {
	return []method{
		{name: "ridge", flags: []string{"basis", "select", "lambda", "task", "targets"}, fit: f.fitRidge, learner: f.ridgeLearner},
		{name: "gp", flags: []string{"basis", "select", "noise"}, fit: f.fitGP},
		{name: "pca", flags: []string{"basis", "select", "components"}, fit: f.fitPCA, unsupervised: true},
	}
}

func (f *ridgeFlags) options(ctx context.Context, t *training) (ridge.Options, error) {
	opts := ridge.Options{
		Lambda: f.lambda, Basis: f.basis, Names: f.targets, Weights: t.Weights, Scale: t.scale, AllowIndefinite: t.allowIndefinite,
		Seed: t.seed, Classify: f.task == "classify",
	}
	if f.task == "regress" {
		_, err := t.Target.Values()
		return opts, err
	}
	if f.task == "" && f.targets == nil {
		rows := t.Target.Len()
		if t.stream != nil {
			rows = math.MaxInt
		}
		opts.Classify = corpus.GuessClasses(t.Target, rows, func(text string) { resource.Notef(ctx, "%s", text) })
	}
	return opts, nil
}

func (f *ridgeFlags) fitRidge(ctx context.Context, t *training) (*model.Model, error) {
	opts, err := f.options(ctx, t)
	switch {
	case err != nil:
		return nil, err
	case t.stream != nil:
		return ridge.FitStream(ctx, t.kernel, t.stream, opts)
	}
	return ridge.FitMany(ctx, t.kernel, t.Rows, append([]data.Target{t.Target}, t.moreTargets...), opts)
}

func (f *ridgeFlags) ridgeLearner(ctx context.Context, t *training) (tune.Learner, error) {
	if len(f.targets) > 1 {
		return tune.Learner{}, errors.New("a cross-validation scores one target: give --target in place of --targets")
	}
	opts, err := f.options(ctx, t)
	return tune.Ridge(opts), err
}

func (f *ridgeFlags) fitGP(ctx context.Context, t *training) (*model.Model, error) {
	opts := gp.Options{
		Noise: f.noise, Basis: f.basis, Weights: t.Weights, Scale: t.scale, AllowIndefinite: t.allowIndefinite,
		Seed: t.seed,
	}
	if t.stream != nil {
		return gp.FitStream(ctx, t.kernel, t.stream, opts)
	}
	return gp.Fit(ctx, t.kernel, t.Rows, t.Target, opts)
}

func (f *ridgeFlags) fitPCA(ctx context.Context, t *training) (*model.Model, error) {
	opts := kpca.Options{
		Components: f.components, Basis: f.basis, Weights: t.Weights, Scale: t.scale, AllowIndefinite: t.allowIndefinite,
		Seed: t.seed,
	}
	if t.stream != nil {
		return kpca.FitStream(ctx, t.kernel, t.stream, opts)
	}
	return kpca.Fit(ctx, t.kernel, t.Rows, opts)
}
