// Package prepare does what every learner does first. It checks the input, drops the rows of weight 0, fits the
// scaling, fills in the kernel's defaults, refuses a kernel that the rows refute, and chooses a basis.
// It gives one view of the rows, whether they are in memory or come from a stream.
package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/check"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// Options are those that the learners share.
type Options struct {
	Weights         []float64
	Scale           data.Scale
	AllowIndefinite bool
	// AllowConstant lets a formula ignore the rows, which is otherwise taken for a mistake.
	AllowConstant bool
	// Conditional is set by a learner whose exact fit needs only a conditionally valid kernel.
	Conditional bool
	// Learns is set by a learner that finds the kernel's parameters or the columns' scales, and then calls [Problem.Settle].
	Learns bool

	Basis basis.Choice
	Seed  uint64
	// ExactRows is the most rows for which an exact fit is the default. 0 means any number.
	ExactRows int
}

// A Problem is the input of a learner, ready for its solver.
type Problem struct {
	Options
	Kernel *kernel.Kernel // with its defaults filled in
	Schema *data.Schema
	Len    int // rows of positive weight
	// Rows are scaled, and Weights positive. Both are nil if the rows are not in memory, and Survey describes them.
	Rows    *data.Rows
	Weights []float64
	Survey  *functions.Survey
	Lengths []fitted.Length // that were learned for the kernel

	raw    *data.Rows // Rows, unscaled
	given  int        // rows, before any were dropped
	kept   []int      // nil if all were
	stream data.Stream
}

// ErrNoRows reports that there is nothing to train on.
var ErrNoRows = errors.New("there are no rows to train on")

func newProblem(ctx context.Context, k *kernel.Kernel, opts Options) (*Problem, error) {
	p := &Problem{Options: opts, Kernel: cmp.Or(k, kernel.MustParse("rbf"))}
	err := cmp.Or(ctx.Err(), CheckBasis(opts.Basis))
	if err == nil && !opts.AllowConstant {
		err = lang.CheckLearnable(p.Kernel)
	}
	if err == nil && !opts.Learns {
		err = lang.CheckBound(p.Kernel)
	}
	if dataset.IsLearned(opts.Scale) { // The omitted widths are learned with the scales.
		p.Kernel, p.Learns = lang.Free(p.Kernel), true
	}
	return p, err
}

// New prepares rows that are in memory, and debits them and their scaled copy. A nil kernel stands for rbf.
func New(ctx context.Context, k *kernel.Kernel, x *data.Rows, opts Options) (*Problem, error) {
	if x == nil || x.Len() == 0 {
		return nil, ErrNoRows
	}
	p, err := newProblem(ctx, k, opts)
	if err := cmp.Or(err, dataset.CheckWeights(opts.Weights, x.Len())); err != nil {
		return nil, err
	}
	p.raw, p.given, p.Weights = x, x.Len(), opts.Weights
	bytes := x.Bytes()
	if slices.Contains(opts.Weights, 0) {
		p.kept, p.Weights = positive(opts.Weights)
		p.raw = x.Select(p.kept)
		bytes += p.raw.Bytes()
	}
	p.Len = p.raw.Len()
	job, scaled := "holding", dataset.FitBytes(p.raw, opts.Scale)
	if scaled > 0 {
		job = "scaling"
	}
	if err := resource.Take(ctx, fmt.Sprintf("%s %d rows of %d columns", job, p.Len, x.Columns()), bytes+scaled); err != nil {
		return nil, err
	}
	if p.Schema, p.Rows, err = data.Fit(p.raw, p.Weights, ScaleFor(p.Kernel, dataset.RowsOf(x).Layout(), opts.Scale)); err != nil {
		return nil, err
	}
	if p.Kernel, p.Schema, err = lang.Adapt(p.Kernel, p.Schema, p.Rows, p.Weights); err != nil {
		return nil, err
	}
	if p.Kernel, err = p.Kernel.For(p.Rows, p.Weights); err != nil {
		return nil, err
	}
	if p.Weights == nil {
		p.Weights = slices.Repeat([]float64{1}, p.Len)
	}
	if p.Learns {
		return p, nil
	}
	return p, p.Settle(ctx, p.Kernel, p.Schema)
}

// ScaleFor returns the scaling to fit for a kernel. A table's default leaves a stray value far out, which a function
// of distances ignores. A function of inner products would grow without bound there, so it gets the standard scaling.
func ScaleFor(k *kernel.Kernel, layout dataset.Layout, scale data.Scale) data.Scale {
	if expr.Of(k).Uses(expr.T, expr.S, expr.Overlap) {
		return cmp.Or(scale, layout.Scale)
	}
	return scale
}

// positive lists the rows of positive weight, and their weights.
func positive(all []float64) (rows []int, weights []float64) {
	rows, weights = []int{}, []float64{}
	for i, w := range all {
		if w > 0 {
			rows, weights = append(rows, i), append(weights, w)
		}
	}
	return rows, weights
}

// Read makes the first pass over a stream.
func Read(ctx context.Context, k *kernel.Kernel, stream data.Stream, opts Options) (*Problem, error) {
	if stream == nil {
		return nil, ErrNoRows
	}
	if err := opts.checkStreamed(); err != nil {
		return nil, err
	}
	sampling, release := resource.Scope(ctx)
	defer release()
	survey := basis.NewSurvey(opts.Basis, opts.Seed)
	for set, err := range stream(nil) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if set == nil || set.Rows == nil {
			return nil, errNilBatch
		}
		// The sample is held as it is read, and once more in each step of its scaling.
		const copies = 4
		more := max(0, min(set.Rows.Len(), functions.SurveyRows(opts.Basis.Size, opts.Basis.Select == basis.Pivoted)-functions.SurveyOf(survey).Rows))
		if err := resource.Take(sampling, "a sample of the rows", copies*int64(more)*set.Rows.Bytes()/int64(max(1, set.Rows.Len()))); err != nil {
			return nil, err
		}
		if err := survey.Add(set.Rows, set.Target, set.Weights); err != nil {
			return nil, err
		}
	}
	release()
	p, err := Surveyed(ctx, k, survey, opts)
	if err == nil {
		p.stream = stream
	}
	return p, err
}

func (o *Options) checkStreamed() error {
	switch {
	case o.Basis.All:
		return errors.New("a basis of all rows needs them in memory: choose a size or give points")
	case o.Weights != nil:
		return errors.New("the weights of streamed rows come with each batch, and not in the options")
	}
	return CheckBasis(o.Basis)
}

// Surveyed prepares for the rows that a survey describes.
func Surveyed(ctx context.Context, k *kernel.Kernel, survey *basis.Survey, opts Options) (*Problem, error) {
	if survey == nil || functions.SurveyOf(survey).Rows == 0 {
		return nil, ErrNoRows
	}
	p, err := newProblem(ctx, k, opts)
	if err := cmp.Or(err, opts.checkStreamed()); err != nil {
		return nil, err
	}
	p.Survey = functions.SurveyOf(survey)
	schema, err := p.Survey.Totals.Schema(ScaleFor(p.Kernel, p.Survey.Totals.Layout(), opts.Scale))
	if err != nil {
		return nil, err
	}
	p.Schema, p.Len = (*data.Schema)(schema), p.Survey.Rows
	sample, err := p.Survey.Sample.Rows(p.Schema)
	if err != nil {
		return nil, err
	}
	if p.Kernel, p.Schema, err = lang.Adapt(p.Kernel, p.Schema, sample, nil); err != nil {
		return nil, err
	}
	variances, exact := p.Survey.Totals.Variances(schema)
	if !exact || len(variances) != p.Schema.Columns() {
		variances = dataset.RowsOf(sample).Variances(nil)
	}
	if p.Kernel, err = lang.WithVariances(p.Kernel, variances); err != nil || p.Learns {
		return p, err
	}
	return p, p.Settle(ctx, p.Kernel, p.Schema)
}

// Settle takes a kernel with a value for every parameter and a final scaling, and tests the kernel on the rows.
func (p *Problem) Settle(ctx context.Context, k *kernel.Kernel, schema *data.Schema) (err error) {
	rows := p.Rows
	if p.Survey != nil {
		rows, err = p.Survey.Sample.Rows(schema)
	} else if schema != p.Schema {
		rows, err = schema.Apply(p.raw)
		p.Rows = rows
	}
	if err != nil {
		return err
	}
	if k, schema, err = lang.Adapt(k, schema, rows, p.Weights); err != nil {
		return err
	}
	if p.Kernel, p.Schema = k, schema; p.AllowIndefinite {
		return nil
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	return p.Renumber(check.Guard(ctx, k, rows, p.Conditional && p.IsExact()))
}

// Target returns the part of y that belongs to the problem's rows.
func (p *Problem) Target(y data.Target) (data.Target, error) {
	if y.Len() != p.given {
		return y, fmt.Errorf("there are %d rows but %d targets", p.given, y.Len())
	}
	if p.kept != nil {
		y = y.Select(p.kept)
	}
	return y, nil
}

// A renumbered error names rows as the caller counts them.
type renumbered struct{ error }

func (e renumbered) Unwrap() error { return e.error }

// Renumber makes an error about the problem's rows name them as the caller counts them. It does so only once.
func (p *Problem) Renumber(err error) error {
	if _, done := errors.AsType[renumbered](err); done || err == nil || p.kept == nil {
		return err
	}
	if undefined, ok := errors.AsType[*gram.UndefinedError](err); ok && max(undefined.Row, undefined.Column) < p.Len {
		undefined.Row, undefined.Column = p.Given(undefined.Row), p.Given(undefined.Column)
	}
	if indefinite, ok := errors.AsType[*check.IndefiniteError](err); ok {
		indefinite.Witness.Renumber(p.Given)
	}
	return renumbered{err}
}

// Given returns the caller's number for one of the problem's rows.
func (p *Problem) Given(row int) int {
	if p.kept == nil {
		return row
	}
	return p.kept[row]
}
