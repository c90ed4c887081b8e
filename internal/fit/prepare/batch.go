package prepare

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// A Batch is some of the rows, all of positive weight.
type Batch struct {
	Raw, Scaled *data.Rows
	Targets     []data.Target
	Weights     []float64
	First       int // how many rows came before
}

var errNilBatch = errors.New("a batch of rows is nil")

// NewBatch checks and scales some rows, and drops those of weight 0.
func NewBatch(schema *data.Schema, x *data.Rows, targets []data.Target, weights []float64) (b Batch, err error) {
	if x == nil {
		return b, errNilBatch
	}
	b = Batch{Raw: x, Targets: slices.Clone(targets), Weights: weights}
	for _, y := range targets {
		if y.Len() != x.Len() {
			return b, fmt.Errorf("there are %d rows but %d targets", x.Len(), y.Len())
		}
	}
	if weights == nil {
		b.Weights = slices.Repeat([]float64{1}, x.Len())
	} else if len(weights) != x.Len() || slices.ContainsFunc(weights, func(w float64) bool { return w != 0 }) {
		err = dataset.CheckWeights(weights, x.Len())
	}
	if err == nil && slices.Contains(weights, 0) {
		var kept []int
		kept, b.Weights = positive(weights)
		b.Raw = x.Select(kept)
		for c, y := range targets {
			b.Targets[c] = y.Select(kept)
		}
	}
	if err == nil {
		b.Scaled, err = schema.Apply(b.Raw)
	}
	return b, err
}

// Numbers returns the batch as a solver takes it, or an error if a target is not a quantity.
func (b Batch) Numbers() (out solve.Batch, err error) {
	out = solve.Batch{Rows: b.Scaled, Targets: make([][]float64, len(b.Targets)), Weights: b.Weights, First: b.First}
	for c := 0; c < len(b.Targets) && err == nil; c++ {
		out.Targets[c], err = b.Targets[c].Values()
	}
	return out, err
}

// Whole returns rows that are in memory as one batch, with the part of each target that belongs to them.
func (p *Problem) Whole(targets ...data.Target) (b Batch, err error) {
	b = Batch{Raw: p.raw, Scaled: p.Rows, Targets: make([]data.Target, len(targets)), Weights: p.Weights}
	for i := 0; i < len(targets) && err == nil; i++ {
		b.Targets[i], err = p.Target(targets[i])
	}
	return b, err
}

// Each passes over the rows, and gives each batch its stage of the progress. Rows in memory have
// the given targets, and those of a stream their own if any is given.
func (p *Problem) Each(ctx context.Context, use func(context.Context, Batch) error, targets ...data.Target) error {
	if p.Rows != nil {
		b, err := p.Whole(targets...)
		if err != nil {
			return err
		}
		return use(ctx, b)
	}
	done := 0
	for set, err := range p.stream(p.Schema) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		b, err := NewBatch(p.Schema, set.Rows, []data.Target{set.Target}[:min(1, len(targets))], set.Weights)
		if err != nil {
			return err
		}
		b.First, done = done, done+len(b.Weights)
		if err := use(resource.Stage(ctx, float64(b.First)/float64(p.Len), float64(done)/float64(p.Len)), b); err != nil {
			return err
		}
	}
	if done != p.Len {
		return fmt.Errorf("the first pass read %d rows and a later one %d: the data must not change while it is learned from", p.Len, done)
	}
	return nil
}
