// Package ridge fits regularisation networks, which are also called kernel ridge regression.
//
// A model g(x) = Σ αⱼ k(xⱼ, x) + b minimises Σ wᵢ(yᵢ − g(xᵢ))² + λ‖g − b‖², so its intercept b is not
// penalised. On all rows that means (K + λW⁻¹)α + b = y with Σα = 0. A smaller basis confines g to
// fewer functions, and lets [Sums] fit any number of rows in fixed memory.
package ridge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
)

// exactRows is the most rows that are fitted exactly when no basis is chosen.
const exactRows = 20_000

// Options adjust [Fit]. The zero value regresses, and chooses λ and the basis.
type Options struct {
	// Lambda is λ. If it is 0, the one with the least squared error on rows that are left out is chosen.
	Lambda float64
	Basis  basis.Choice
	// Classify takes numbers as the labels of classes. Text always is. Each class is fitted as +1 against −1 for the rest.
	Classify bool
	// NoIntercept keeps b at 0, as scikit-learn's KernelRidge does.
	NoIntercept bool
	// Names has one for each of several targets. [NewSums] learns their number from it.
	Names []string

	// Weights has one for each row: weight k equals k copies of it. Nil means all 1.
	Weights []float64
	Scale   data.Scale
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

func (o *Options) check() error {
	if o.Scale == data.ScaleLearn {
		return errors.New("only gp learns a scale for each column: choose another scaling")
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
func Fit(ctx context.Context, k *kernel.Kernel, x *data.Rows, y data.Target, opts Options) (*model.Model, error) {
	return FitMany(ctx, k, x, []data.Target{y}, opts)
}

// FitMany is [Fit] for several numeric targets, which share λ and the factorisation. Each is one output of the model.
func FitMany(ctx context.Context, k *kernel.Kernel, x *data.Rows, targets []data.Target, opts Options) (*model.Model, error) {
	models, err := fit(ctx, k, x, targets, nil, opts)
	if err != nil {
		return nil, err
	}
	return models[0], nil
}

// Path returns a model for each λ, for little more than the work of one. They serve to compare the
// values of λ: on all rows they are good to about four digits, where [Fit] gives eight.
func Path(ctx context.Context, k *kernel.Kernel, x *data.Rows, y data.Target, lambdas []float64, opts Options) ([]*model.Model, error) {
	if len(lambdas) == 0 || slices.ContainsFunc(lambdas, func(v float64) bool { return v == 0 || checkLambda(v) != nil }) {
		return nil, fmt.Errorf("a path needs positive, finite values of lambda, and has %v", lambdas)
	}
	return fit(ctx, k, x, []data.Target{y}, lambdas, opts)
}

// fit returns a model for each λ of a path, or if that is nil, the one that the options ask for.
func fit(ctx context.Context, k *kernel.Kernel, x *data.Rows, targets []data.Target, path []float64, opts Options) ([]*model.Model, error) {
	if len(targets) == 0 {
		return nil, errors.New("there is no target")
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	if err := opts.check(); err != nil {
		return nil, err
	}
	p, err := prepare.New(ctx, k, x, opts.preparation())
	if err != nil {
		return nil, err
	}
	rows, err := p.Whole(targets...)
	if err != nil {
		return nil, err
	}
	f, err := newForm(ctx, p, rows.Targets[0], len(targets), opts)
	if err != nil {
		return nil, err
	}
	batch, err := f.encode(rows)
	if err != nil {
		return nil, err
	}
	var solutions []*solve.Solution
	if f.basis == nil {
		solutions, err = f.solveExactly(ctx, p, batch, path, opts.Lambda)
	} else {
		solutions, err = f.solveOnBasis(ctx, p, rows.Raw, batch, path, opts.Lambda)
	}
	models := make([]*model.Model, len(solutions))
	for i := 0; i < len(models) && err == nil; i++ {
		models[i], err = f.model(solutions[i], p.Len)
	}
	if err != nil {
		return nil, p.Renumber(err)
	}
	return models, nil
}

// solveExactly also makes the distinct rows the form's basis.
func (f *form) solveExactly(ctx context.Context, p *prepare.Problem, rows solve.Batch, path []float64, lambda float64) (_ []*solve.Solution, err error) {
	rows, firsts := rows.MergeCopies()
	defer func() {
		if undefined, ok := errors.AsType[*gram.UndefinedError](err); ok {
			undefined.Row, undefined.Column = firsts[undefined.Row], firsts[undefined.Column]
		}
	}()
	f.basis = functions.OnPoints(f.kernel, rows.Rows)
	system, err := solve.NewExact(ctx, f.kernel, rows.Rows, rows.Weights, solve.Options{Seed: p.Seed, AllowIndefinite: p.AllowIndefinite, NoIntercept: f.NoIntercept})
	if err != nil {
		return nil, err
	}
	if path != nil {
		return system.Path(ctx, rows.Targets, path)
	}
	var how string
	if lambda == 0 {
		if lambda, how, err = system.ChooseLambda(ctx, rows.Targets); err != nil {
			return nil, err
		}
	}
	s, err := settle(ctx, lambda, how, func(lambda float64) (*solve.Solution, error) { return system.Solve(ctx, rows.Targets, lambda) })
	return []*solve.Solution{s}, err
}

// settle solves for a λ. If how says that it was chosen, it is raised until the tolerance is met, and reported.
func settle(ctx context.Context, lambda float64, how string, solveFor func(lambda float64) (*solve.Solution, error)) (*solve.Solution, error) {
	const tries = 12
	s, err := solveFor(lambda)
	for i := 0; i < tries && how != "" && (solve.IsUnsolved(err) || err == nil && s.Residual > solve.Tolerance); i++ {
		lambda *= 10
		s, err = solveFor(lambda)
	}
	if err == nil && how != "" {
		resource.Notef(ctx, "lambda %.3g was chosen by %s", lambda, how)
	}
	return s, err
}

func (f *form) solveOnBasis(ctx context.Context, p *prepare.Problem, raw *data.Rows, rows solve.Batch, path []float64, lambda float64) ([]*solve.Solution, error) {
	if path == nil && lambda > 0 && !f.NoIntercept {
		s, err := solve.Sketched(ctx, f.basis, rows, lambda, p.Seed)
		if s != nil || err != nil && !gram.IsUndefined(err) { // The sums name the right row.
			return []*solve.Solution{s}, err
		}
	}
	if path == nil {
		path = []float64{lambda}
	}
	sums, err := newSums(ctx, f, p, slices.Min(path))
	if err != nil {
		return nil, err
	}
	if err := sums.take(ctx); err != nil {
		return nil, err
	}
	if err := sums.add(ctx, raw, rows); err != nil {
		return nil, err
	}
	return sums.solve(ctx, path)
}

// FitStream is [Fit] for rows that need not fit in memory, which it reads twice. The basis cannot be all rows.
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
	sums, err := sumsFor(ctx, p, opts)
	if err == nil {
		err = p.Each(ctx, sums.addBatch, data.Target{})
	}
	if err != nil {
		return nil, err
	}
	return sums.model(ctx, opts.Lambda)
}
