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
	"github.com/mercer-kernels/mercer/internal/fit/corpus"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// ExactRows is the most rows that are fitted exactly when no basis is chosen.
const ExactRows = 20_000

// Options adjust [Fit]. The zero value regresses, and chooses λ and the basis.
type Options struct {
	// Lambda is λ. If it is 0, the one with the least squared error on rows that are left out is chosen.
	Lambda float64
	Basis  basis.Choice
	// Classify takes numbers as the labels of classes. Text always is. Each class is fitted as +1 against −1 for the rest.
	Classify bool
	// Names has one for each of several targets. [NewSums] learns their number from it.
	Names []string

	// Weights has one for each row: weight k equals k copies of it. Nil means all 1.
	Weights []float64
	Scale   data.Scale
	// AllowIndefinite trains even if the kernel is shown not to be valid on the rows.
	// The result is then a stationary point, which need not be the optimum.
	AllowIndefinite bool
	Seed            uint64 // for the basis and the hold-out

	Threads int   // 0 means all; it never changes the result
	Memory  int64 // in bytes; 0 means half of the machine's
	// Progress, if not nil, is told now and then what share of the work is done.
	Progress func(done float64) `json:"-"`
	// Note, if not nil, hears of each approximation and choice that the options left open, in a sentence.
	Note func(string) `json:"-"`
}

// A ConvergenceError reports that a system cannot be solved to a relative residual of 1e-8.
type ConvergenceError = solve.ConvergenceError

func (o *Options) shared() corpus.Options {
	return corpus.Options{
		Basis: o.Basis, Weights: o.Weights, Scale: o.Scale, AllowIndefinite: o.AllowIndefinite, Seed: o.Seed,
		Resources: gram.Options{Threads: o.Threads, Memory: o.Memory}, Progress: o.Progress, Note: o.Note,
		ExactRows: ExactRows, Conditional: true,
	}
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
	ctx = parallel.Limit(ctx, opts.Threads)
	if err := checkLambda(opts.Lambda); err != nil {
		return nil, err
	}
	c, err := corpus.Hold(ctx, k, x, opts.shared())
	if err != nil {
		return nil, err
	}
	rows, err := c.Whole(targets...)
	if err != nil {
		return nil, err
	}
	f, err := newForm(ctx, c, rows.Targets[0], len(targets), opts)
	if err != nil {
		return nil, err
	}
	y, err := f.encode(rows.Targets)
	if err != nil {
		return nil, err
	}
	var solutions []*solve.Solution
	if f.basis == nil {
		solutions, err = f.solveExactly(ctx, c, solve.Batch{Rows: rows.Scaled, Targets: y, Weights: rows.Weights}, path, opts.Lambda)
	} else {
		solutions, err = f.solveOnBasis(ctx, c, rows, y, path, opts.Lambda)
	}
	models := make([]*model.Model, len(solutions))
	for i := 0; i < len(models) && err == nil; i++ {
		models[i], err = f.model(solutions[i], c.Len)
	}
	if err != nil {
		return nil, c.Renumber(err)
	}
	return models, nil
}

func solverOptions(c *corpus.Corpus) solve.Options {
	return solve.Options{Resources: c.Resources, Held: c.Held.Held, Seed: c.Seed, AllowIndefinite: c.AllowIndefinite, Progress: c.Progress}
}

// solveExactly also makes the distinct rows the form's basis.
func (f *form) solveExactly(ctx context.Context, c *corpus.Corpus, rows solve.Batch, path []float64, lambda float64) (_ []*solve.Solution, err error) {
	rows, firsts := mergeCopies(rows)
	defer func() {
		if undefined, ok := errors.AsType[*gram.UndefinedError](err); ok {
			undefined.Row, undefined.Column = firsts[undefined.Row], firsts[undefined.Column]
		}
	}()
	f.basis = basis.OnPoints(f.kernel, rows.Rows)
	system, err := solve.NewExact(ctx, f.kernel, rows.Rows, rows.Weights, solverOptions(c))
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
	s, err := settle(c.Options, lambda, how, func(lambda float64) (*solve.Solution, error) { return system.Solve(ctx, rows.Targets, lambda) })
	return []*solve.Solution{s}, err
}

// settle solves for a λ. If how says that it was chosen, it is raised until the system can be solved, and reported.
func settle(o corpus.Options, lambda float64, how string, solveFor func(lambda float64) (*solve.Solution, error)) (*solve.Solution, error) {
	const tries = 12
	s, err := solveFor(lambda)
	for i := 0; i < tries && how != "" && solve.IsUnsolved(err); i++ {
		lambda *= 10
		s, err = solveFor(lambda)
	}
	if err == nil && how != "" {
		o.Notef("lambda %.3g was chosen by %s", lambda, how)
	}
	return s, err
}

// mergeCopies makes equal rows one, with their total weight and mean targets, and returns where each first occurs.
// The fit is the same, and leaving a row out no longer leaves its copies in.
func mergeCopies(b solve.Batch) (merged solve.Batch, firsts []int) {
	position := make(map[uint64]int, b.Rows.Len())
	merged.Targets = make([][]float64, len(b.Targets))
	var buffers [2][]float64
	same := func(i, j int) bool {
		a, b := b.Rows.RowIn(&buffers[0], i), b.Rows.RowIn(&buffers[1], j)
		return slices.Equal(a.Value, b.Value) && slices.Equal(a.Index, b.Index)
	}
	for i, key := range b.Rows.Keys(0) {
		if at, seen := position[key]; seen && same(firsts[at], i) {
			merged.Weights[at] += b.Weights[i]
			for c, y := range merged.Targets {
				y[at] += (b.Targets[c][i] - y[at]) * (b.Weights[i] / merged.Weights[at])
			}
			continue
		}
		position[key], firsts, merged.Weights = len(firsts), append(firsts, i), append(merged.Weights, b.Weights[i])
		for c, y := range b.Targets {
			merged.Targets[c] = append(merged.Targets[c], y[i])
		}
	}
	if len(firsts) == b.Rows.Len() {
		return b, firsts
	}
	merged.Rows = b.Rows.Select(firsts)
	return merged, firsts
}

func (f *form) solveOnBasis(ctx context.Context, c *corpus.Corpus, rows corpus.Batch, y [][]float64, path []float64, lambda float64) ([]*solve.Solution, error) {
	if path == nil && lambda > 0 {
		s, err := solve.Sketched(ctx, f.basis, solve.Batch{Rows: rows.Scaled, Targets: y, Weights: rows.Weights}, lambda, solverOptions(c))
		if s != nil || err != nil && !gram.IsUndefined(err) { // The sums name the right row.
			return []*solve.Solution{s}, err
		}
	}
	if path == nil {
		path = []float64{lambda}
	}
	sums, err := newSums(f, c.Options, path[0])
	if err == nil {
		err = sums.add(ctx, rows, y, c.Counter(rows))
	}
	if err != nil {
		return nil, err
	}
	return sums.solve(ctx, c.Options, path)
}

// FitStream is [Fit] for rows that need not fit in memory, which it reads twice. The basis cannot be all rows.
func FitStream(ctx context.Context, k *kernel.Kernel, stream data.Stream, opts Options) (*model.Model, error) {
	ctx = parallel.Limit(ctx, opts.Threads)
	if err := checkLambda(opts.Lambda); err != nil {
		return nil, err
	}
	c, err := corpus.Read(ctx, k, stream, opts.shared())
	if err != nil {
		return nil, err
	}
	sums, err := sumsFor(ctx, c, opts)
	if err == nil {
		err = c.Each(func(b corpus.Batch) error { return sums.addBatch(ctx, b, c.Counter(b)) }, data.Target{})
	}
	if err != nil {
		return nil, err
	}
	return sums.Solve(ctx, opts)
}
