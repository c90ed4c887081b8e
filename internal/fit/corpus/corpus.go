// Package corpus gives ridge, gp and kpca one view of their training rows, whether these are in
// memory or come from a stream, and settles the basis for them.
package corpus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/kernel"
)

// Options are those that the three learners share.
type Options struct {
	Basis           basis.Choice
	Weights         []float64
	Scale           data.Scale
	AllowIndefinite bool
	Seed            uint64
	Resources       gram.Options
	Progress        func(done float64)
	Note            func(string)

	// ExactRows is the most rows for which an exact fit is the default.
	ExactRows int
	// Conditional is set by a learner whose exact fit needs only a conditionally valid kernel.
	Conditional bool
	// Learns is set by a learner that finds the kernel's parameters or the columns' scales, and then calls [Corpus.Settle].
	Learns bool
}

// A Corpus is some training rows with their scaling and their kernel.
type Corpus struct {
	Options
	Kernel *kernel.Kernel // with its defaults filled in
	Schema *data.Schema
	Len    int // rows of positive weight
	// Held has the rows if they are in memory, and Survey describes them if they are not.
	Held   *prepare.Problem
	Survey *basis.Survey

	raw    *data.Rows // the held rows, unscaled
	stream data.Stream
}

func (o *Options) check() error {
	switch {
	case o.Scale == data.ScaleLearn && !o.Learns:
		return errors.New("only gp learns a scale for each column: choose another scaling")
	case o.Resources.Memory < 0:
		return fmt.Errorf("the memory budget is %d bytes, but must be positive", o.Resources.Memory)
	}
	return o.Basis.Check()
}

// Notef passes a sentence to the caller's Note, if that is set.
func (o *Options) Notef(format string, args ...any) {
	if o.Note != nil {
		o.Note(fmt.Sprintf(format, args...))
	}
}

// counted lists the rows of positive weight.
func counted(weights []float64) (rows []int) {
	for i, w := range weights {
		if w > 0 {
			rows = append(rows, i)
		}
	}
	return rows
}

// Hold prepares rows that are in memory. A nil kernel stands for rbf.
func Hold(ctx context.Context, k *kernel.Kernel, x *data.Rows, opts Options) (c *Corpus, err error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	c = &Corpus{Options: opts, Kernel: cmp.Or(k, kernel.MustParse("rbf")), raw: x}
	if x != nil {
		if len(opts.Weights) == x.Len() && slices.Contains(opts.Weights, 0) {
			c.raw = x.Select(counted(opts.Weights))
		}
		c.Len = c.raw.Len()
	}
	tested := c.Kernel
	if opts.Learns {
		tested = kernel.MustParse("linear")
	}
	if c.Held, err = prepare.New(ctx, tested, x, c.preparation(opts.Weights, opts.Scale)); err != nil {
		return nil, err
	}
	if c.Schema = c.Held.Schema; !opts.Learns {
		c.Kernel = c.Held.Kernel
	} else if c.Kernel.NeedsVariance() {
		c.Kernel, err = c.Kernel.WithVariance(c.Held.Rows.Variance(c.Held.Weights))
	}
	return c, err
}

func (c *Corpus) preparation(weights []float64, scale data.Scale) prepare.Options {
	return prepare.Options{
		Weights: weights, Scale: scale, Resources: c.Resources, AllowIndefinite: c.AllowIndefinite,
		Conditional: c.Conditional && c.IsExact(),
	}
}

// Read makes the first pass over a stream.
func Read(ctx context.Context, k *kernel.Kernel, stream data.Stream, opts Options) (*Corpus, error) {
	if err := opts.checkStreamed(); err != nil {
		return nil, err
	}
	survey := basis.NewSurvey(opts.Basis, opts.Seed)
	for set, err := range stream(nil) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		if err := survey.Add(set.Rows, set.Target, set.Weights); err != nil {
			return nil, err
		}
	}
	c, err := Surveyed(ctx, k, survey, opts)
	if err == nil {
		c.stream = stream
	}
	return c, err
}

func (o *Options) checkStreamed() error {
	switch {
	case o.Basis.All:
		return errors.New("a basis of all rows needs them in memory: choose a size or give points")
	case o.Weights != nil:
		return errors.New("the weights of streamed rows come with each batch, and not in the options")
	}
	return o.check()
}

// Surveyed prepares for the rows that a survey describes.
func Surveyed(ctx context.Context, k *kernel.Kernel, survey *basis.Survey, opts Options) (c *Corpus, err error) {
	if err := opts.checkStreamed(); err != nil {
		return nil, err
	}
	c = &Corpus{Options: opts, Survey: survey, Len: survey.Rows}
	if c.Schema, err = survey.Totals.Schema(opts.Scale); err != nil {
		return nil, err
	}
	variance, exact := survey.Totals.Variance(c.Schema)
	if !exact {
		sample, err := survey.Sample.Rows(c.Schema)
		if err != nil {
			return nil, err
		}
		variance = sample.Variance(nil)
	}
	if c.Kernel, err = cmp.Or(k, kernel.MustParse("rbf")).WithVariance(variance); err != nil || opts.Learns {
		return c, err
	}
	return c, c.Settle(ctx, c.Kernel, c.Schema)
}

// Settle takes a kernel with a value for every parameter and a final scaling, and tests the kernel on the rows.
func (c *Corpus) Settle(ctx context.Context, k *kernel.Kernel, schema *data.Schema) (err error) {
	var rows *data.Rows
	switch {
	case c.Held == nil:
		rows, err = c.Survey.Sample.Rows(schema)
	case schema != c.Schema:
		c.Held.Rows, err = schema.Apply(c.raw)
		fallthrough
	default:
		rows = c.Held.Rows
	}
	if c.Kernel, c.Schema = k, schema; err == nil {
		_, err = prepare.New(ctx, k, rows, c.preparation(nil, data.ScaleNone))
	}
	return err
}

// A Batch is some of the rows, all of positive weight.
type Batch struct {
	Raw, Scaled *data.Rows
	Targets     []data.Target
	Weights     []float64
	First       int // how many rows came before
}

// NewBatch checks and scales some rows, and drops those of weight 0.
func NewBatch(schema *data.Schema, x *data.Rows, targets []data.Target, weights []float64) (b Batch, err error) {
	b = Batch{Raw: x, Targets: slices.Clone(targets), Weights: weights}
	for _, y := range targets {
		if y.Len() != x.Len() {
			return b, fmt.Errorf("there are %d rows but %d targets", x.Len(), y.Len())
		}
	}
	if weights == nil {
		b.Weights = slices.Repeat([]float64{1}, x.Len())
	} else if len(weights) != x.Len() || slices.ContainsFunc(weights, func(w float64) bool { return w != 0 }) {
		err = data.CheckWeights(weights, x.Len())
	}
	if err == nil && slices.Contains(weights, 0) {
		kept := counted(weights)
		b.Raw, b.Weights = x.Select(kept), slices.DeleteFunc(slices.Clone(weights), func(w float64) bool { return w == 0 })
		for c, y := range targets {
			b.Targets[c] = y.Select(kept)
		}
	}
	if err == nil {
		b.Scaled, err = schema.Apply(b.Raw)
	}
	return b, err
}

// Whole returns the held rows as one batch, with the part of each target that belongs to them.
func (c *Corpus) Whole(targets ...data.Target) (b Batch, err error) {
	b = Batch{Raw: c.raw, Scaled: c.Held.Rows, Targets: make([]data.Target, len(targets)), Weights: c.Held.Weights}
	for i := 0; i < len(targets) && err == nil; i++ {
		b.Targets[i], err = c.Held.Target(targets[i])
	}
	return b, err
}

// Each passes over the rows. Held rows have the given targets, and those of a stream their own if any is given.
func (c *Corpus) Each(use func(Batch) error, targets ...data.Target) error {
	if c.Held != nil {
		b, err := c.Whole(targets...)
		if err != nil {
			return err
		}
		return use(b)
	}
	first := 0
	for set, err := range c.stream(c.Schema) {
		if err != nil {
			return err
		}
		b, err := NewBatch(c.Schema, set.Rows, []data.Target{set.Target}[:min(1, len(targets))], set.Weights)
		if b.First = first; err == nil {
			err = use(b)
		}
		if first += len(b.Weights); err != nil {
			return err
		}
	}
	if first != c.Len {
		return fmt.Errorf("the first pass read %d rows and a later one %d: the data must not change while it is learned from", c.Len, first)
	}
	return nil
}

// Counter returns a function that reports progress from the rows done in a batch.
func (c *Corpus) Counter(b Batch) func(rows int) {
	return func(rows int) {
		if c.Progress != nil {
			c.Progress(min(1, float64(b.First+rows)/float64(c.Len)))
		}
	}
}

// Renumber makes an error about the held rows name them as the caller counts them.
func (c *Corpus) Renumber(err error) error {
	if undefined, ok := errors.AsType[*gram.UndefinedError](err); ok && c.Held != nil && max(undefined.Row, undefined.Column) < c.Len {
		return c.Held.Renumber(err)
	}
	return err
}
