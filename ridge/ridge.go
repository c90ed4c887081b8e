// Package ridge fits regularisation networks, which are also called kernel ridge regression.
//
// A model g(x) = Σ αⱼ k(xⱼ, x) + b minimises Σ wᵢ(yᵢ − g(xᵢ))² + λ‖g − b‖², so its intercept b is not
// penalised. On all rows that means (K + λW⁻¹)α + b = y with Σα = 0. A smaller basis confines g to
// fewer functions, and lets [Sums] fit any number of rows in fixed memory. With nearest neighbours,
// the problem is solved for each row that is predicted, on the training rows near it.
package ridge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/classweight"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// exactRows is the most rows that are always fitted exactly when no basis is chosen.
const exactRows = 20_000

// Options adjust [Fit]. The zero value regresses, and chooses λ and the basis.
type Options struct {
	// Lambda is λ. If it is 0, the one with the least squared error on rows that are left out is chosen.
	Lambda float64
	Basis  basis.Choice
	// Classify takes numbers as the labels of classes. Text always is. Each class is fitted as +1 against −1 for the rest.
	Classify bool
	// Tolerance is the relative residual of an exact fit, from 1e-8, which 0 stands for, to 0.01.
	// A looser fit of many rows is several times faster, and has no intervals.
	Tolerance float64
	// NoIntercept keeps b at 0, as scikit-learn's KernelRidge does.
	NoIntercept bool
	// Names has one for each of several targets. [NewSums] learns their number from it.
	Names []string

	// Weights has one for each row: weight k equals k copies of it. Nil means all 1.
	Weights []float64
	// ClassWeights multiplies the weights of the rows with a label, and Balanced does so that every class
	// has the same weight in all. Both need the rows in memory.
	ClassWeights map[string]float64
	Balanced     bool
	Scale        data.Scale
	// AllowIndefinite trains even if the kernel is shown not to be valid on the rows.
	// The result is then a stationary point, which need not be the optimum.
	AllowIndefinite bool
	Seed            uint64 // for the basis and the hold-out
}

func (o *Options) preparation() prepare.Options {
	return prepare.Options{
		Basis: o.Basis, Weights: o.Weights, Scale: o.Scale, AllowIndefinite: o.AllowIndefinite, Seed: o.Seed,
		ExactRows: exactRows, Conditional: !o.NoIntercept,
	}
}

// weighClasses moves the weights of the classes into those of the rows.
func (o *Options) weighClasses(y data.Target) (err error) {
	if !o.Balanced && len(o.ClassWeights) == 0 {
		return nil
	}
	if _, err := y.Values(); err == nil && !o.Classify {
		return classweight.ErrQuantity
	}
	o.Weights, err = classweight.Rows(y, o.Weights, o.ClassWeights, o.Balanced)
	o.ClassWeights, o.Balanced = nil, false
	return err
}

func (o *Options) check() error {
	if o.Balanced || len(o.ClassWeights) > 0 {
		return errors.New("class weights need the rows in memory: weight the rows instead")
	}
	if o.Tolerance != 0 && !(o.Tolerance >= solve.Tolerance && o.Tolerance <= 0.01) {
		return fmt.Errorf("the tolerance is %v, but must lie between 1e-8 and 0.01", o.Tolerance)
	}
	return checkLambda(o.Lambda)
}

func checkLambda(lambda float64) error {
	if !(lambda >= 0 && lambda <= 1e300) {
		return fmt.Errorf("lambda is %v, but must be positive and at most 1e300", lambda)
	}
	return nil
}

// Fit trains on the rows x and their targets y. A nil kernel stands for rbf.
// A model of one quantity has intervals, from the errors on rows that are left out.
func Fit(ctx context.Context, k *kernel.Kernel, x *data.Rows, y data.Target, opts Options) (*model.Model, error) {
	return FitMany(ctx, k, x, []data.Target{y}, opts)
}

// FitMany is [Fit] for several numeric targets, which share λ and the factorisation. Each is one output of the model.
func FitMany(ctx context.Context, k *kernel.Kernel, x *data.Rows, targets []data.Target, opts Options) (*model.Model, error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	t, err := hold(ctx, k, x, targets, opts)
	if err != nil {
		return nil, err
	}
	m, err := t.fit(ctx)
	return m, t.Renumber(err)
}

// FitStream is [Fit] for rows that need not fit in memory. On a basis of some size or of given points it reads
// them twice, in fixed memory. Otherwise it holds as many as [Fit] would use. The basis cannot be all rows.
func FitStream(ctx context.Context, k *kernel.Kernel, stream data.Stream, opts Options) (*model.Model, error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	if err := opts.check(); err != nil {
		return nil, err
	}
	p, err := prepare.Read(ctx, k, stream, opts.preparation())
	if err != nil {
		return nil, err
	}
	t, err := newTraining(ctx, p, p.Survey.Target.Distinct(), make([]data.Target, 1), opts)
	if err != nil {
		return nil, err
	}
	return t.fit(ctx)
}

// Path returns a model for each λ, for little more than the work of one. They serve to compare the
// values of λ: on all rows they are good to about four digits, where [Fit] gives eight, and they have no intervals.
func Path(ctx context.Context, k *kernel.Kernel, x *data.Rows, y data.Target, lambdas []float64, opts Options) ([]*model.Model, error) {
	if len(lambdas) == 0 || slices.ContainsFunc(lambdas, func(v float64) bool { return v == 0 || checkLambda(v) != nil }) {
		return nil, fmt.Errorf("a path needs positive, finite values of lambda, and has %v", lambdas)
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	t, err := hold(ctx, k, x, []data.Target{y}, opts)
	if err != nil {
		return nil, err
	}
	models, err := t.path(ctx, lambdas)
	return models, t.Renumber(err)
}
