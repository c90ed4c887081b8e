package ridge

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/calibrate"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/marginal"
	"github.com/mercer-kernels/mercer/internal/fit/neighbours"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// A training is a fit on its way.
type training struct {
	*prepare.Problem
	form    *form
	opts    Options
	targets []data.Target // as the caller gave them; a stream has its own
}

// hold prepares for rows in memory.
func hold(ctx context.Context, k *kernel.Kernel, x *data.Rows, targets []data.Target, opts Options) (*training, error) {
	if len(targets) == 0 {
		return nil, errors.New("there is no target")
	}
	if err := opts.weighClasses(targets[0]); err != nil {
		return nil, err
	}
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
	t, err := newTraining(ctx, p, rows.Targets[0], targets, opts)
	if err != nil {
		return nil, err
	}
	return t, resource.Take(ctx, fmt.Sprintf("fitting %d outputs to %d rows", t.form.Outputs, p.Len), 16*int64(t.form.Outputs)*int64(p.Len))
}

// newTraining settles the outputs for targets of which the first has the given labels, and any scales that are learned.
func newTraining(ctx context.Context, p *prepare.Problem, labels data.Target, targets []data.Target, opts Options) (*training, error) {
	f, err := newForm(p, labels, len(targets), opts)
	if err == nil {
		err = marginal.LearnScales(ctx, p, targets, f.Classes != nil)
	}
	if err != nil {
		return nil, err
	}
	f.kernel, f.schema, f.lengths = p.Kernel, p.Schema, p.Lengths
	return &training{p, f, opts, targets}, nil
}

// collect returns up to some rows as a solver takes them, and unscaled.
func (t *training) collect(ctx context.Context, size int) (solve.Batch, *data.Rows, error) {
	b, err := t.Collect(ctx, size, t.targets...)
	if err != nil {
		return solve.Batch{}, nil, err
	}
	rows, err := t.form.encode(b)
	return rows, b.Raw, err
}

func (t *training) solverOptions() solve.Options {
	return solve.Options{Seed: t.Seed, AllowIndefinite: t.AllowIndefinite, NoIntercept: t.opts.NoIntercept, Tolerance: t.opts.Tolerance}
}

// hasIntervals reports whether the model gets intervals.
func (t *training) hasIntervals() bool {
	return t.form.Classes == nil && t.form.Outputs == 1 && t.opts.Tolerance <= solve.Tolerance
}

// A plan is the way to fit: on a basis, on neighbours, or with neither exactly.
type plan struct {
	basis *functions.Basis
	local *local
}

// plan chooses for a λ, which may be 0. Past exactRows the default takes inducing points if they lose nothing.
// Past one block it takes neighbours if they lose nothing. Otherwise it stays exact, in blocks if need be.
func (t *training) plan(ctx context.Context, lambda float64) (p plan, err error) {
	const trialRows = 800
	if t.Basis.Select == basis.Neighbours {
		p.local, _, err = t.newLocal(ctx, lambda)
		return p, err
	}
	if !t.IsOpen() || t.Len <= exactRows {
		p.basis, err = t.ChooseBasis(ctx)
		return p, err
	}
	sample, _, err := t.collect(ctx, trialRows)
	guess := lambda
	if err == nil && lambda == 0 {
		guess, err = solve.Guess(ctx, t.Kernel, sample, t.solverOptions())
	}
	if gram.IsUndefined(err) { // The fit names the row.
		return p, nil
	} else if err != nil {
		return p, err
	}
	if p.basis, err = t.Lossless(ctx, t.Kernel, sample, guess); p.basis != nil && p.basis.Points() != nil {
		t.NoteChoice(ctx, t.Describe(p.basis))
	}
	if p.basis != nil || err != nil || t.Len <= solve.BlockRows || neighbours.Columns(t.Kernel, t.Schema.Columns()) > solve.LocalColumns {
		return p, err
	}
	trial, release := resource.Scope(ctx)
	l, enough, err := t.newLocal(trial, lambda)
	release()
	if enough {
		p.local = l
		t.NoteChoice(ctx, t.Among(l.Describe(), len(l.rows.Weights)))
	}
	return p, err
}

func (t *training) fit(ctx context.Context) (*model.Model, error) {
	p, err := t.plan(ctx, t.opts.Lambda)
	switch {
	case err != nil:
		return nil, err
	case p.local != nil:
		return t.localModel(ctx, p.local, t.hasIntervals())
	case p.basis != nil:
		return t.fitOnBasis(ctx, p.basis)
	}
	return t.fitExactly(ctx, t.opts.Lambda, t.hasIntervals())
}

// distinct returns the rows of an exact fit, those with their copies merged, and where each of these first occurs.
// It makes the distinct rows the form's basis.
func (t *training) distinct(ctx context.Context) (all, merged solve.Batch, firsts []int, err error) {
	size := t.Len
	if t.IsOpen() {
		size = max(solve.BlockRows, min(solve.MostBlocked, t.MostCollected()))
	}
	if all, _, err = t.collect(ctx, size); err == nil {
		merged, firsts = all.MergeCopies()
		t.form.basis, t.form.Basis = functions.OnPoints(t.Kernel, merged.Rows), t.Describe(nil)
	}
	return all, merged, firsts, err
}

// unmerged makes an error about merged rows name the first of each.
func unmerged(err error, firsts []int) error {
	if undefined, ok := errors.AsType[*gram.UndefinedError](err); ok {
		undefined.Row, undefined.Column = firsts[undefined.Row], firsts[undefined.Column]
	}
	return err
}

func (t *training) fitExactly(ctx context.Context, lambda float64, intervals bool) (*model.Model, error) {
	all, rows, firsts, err := t.distinct(ctx)
	if err != nil {
		return nil, err
	}
	size := t.Len
	if t.IsOpen() {
		size = solve.BlockRows
	}
	b, err := solve.Blocks(ctx, t.Kernel, rows, size, lambda, intervals, t.solverOptions())
	if err != nil {
		return nil, unmerged(err, firsts)
	}
	t.form.Basis = t.Among(b.Describe(size), len(all.Weights))
	if b.Blocks > 1 || len(all.Weights) < t.Len {
		t.NoteChoice(ctx, t.form.Basis)
	}
	noteLambda(ctx, b.Lambda, b.How)
	parts, err := t.form.parts(b.Solution, t.Len)
	if intervals {
		for at, row := range b.HeldOut.Rows {
			b.HeldOut.Rows[at] = firsts[row]
		}
		parts.Intervals = newIntervals(all, b.HeldOut)
	}
	return newModel(parts, err)
}

func noteLambda(ctx context.Context, lambda float64, how string) {
	if how != "" {
		resource.Notef(ctx, "lambda %.3g was chosen by %s", lambda, how)
	}
}

func newIntervals(rows solve.Batch, h *solve.HeldOut) *fitted.Intervals {
	held := rows.Select(h.Rows)
	return calibrate.Intervals(held.Rows, h.Predicted, held.Targets[0], held.Weights)
}

func newModel(parts fitted.Parts, err error) (*model.Model, error) {
	if err != nil {
		return nil, err
	}
	return fitted.New[model.Model](parts)
}

// path fits the way that suits the least λ.
func (t *training) path(ctx context.Context, lambdas []float64) (models []*model.Model, err error) {
	p, err := t.plan(ctx, slices.Min(lambdas))
	var each func(i int) (*model.Model, error)
	var solutions []*solve.Solution
	switch {
	case err != nil:
	case p.local != nil:
		each = func(i int) (*model.Model, error) {
			p.local.lambda = lambdas[i]
			return t.localModel(ctx, p.local, false)
		}
	case p.basis != nil:
		solutions, _, err = t.sum(ctx, p.basis, lambdas, solve.Probes{})
	case t.IsOpen() && t.Len > solve.BlockRows:
		each = func(i int) (*model.Model, error) { return t.fitExactly(ctx, lambdas[i], false) }
	default:
		solutions, err = t.exactPath(ctx, lambdas)
	}
	if each == nil {
		each = func(i int) (*model.Model, error) { return newModel(t.form.parts(solutions[i], t.Len)) }
	}
	models = make([]*model.Model, len(lambdas))
	for i := 0; i < len(models) && err == nil; i++ {
		models[i], err = each(i)
	}
	if err != nil {
		return nil, err
	}
	return models, nil
}

func (t *training) exactPath(ctx context.Context, lambdas []float64) (solutions []*solve.Solution, err error) {
	_, rows, firsts, err := t.distinct(ctx)
	if err != nil {
		return nil, err
	}
	system, err := solve.NewExact(ctx, t.Kernel, rows.Rows, rows.Weights, t.solverOptions())
	if err == nil {
		solutions, err = system.Path(ctx, rows.Targets, lambdas)
	}
	return solutions, unmerged(err, firsts)
}
