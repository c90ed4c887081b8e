// Package prepare does what every learner does first: it checks the input, drops the rows of
// weight 0, fits the scaling, fills in the kernel's defaults and refuses a kernel that the rows refute.
package prepare

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/check"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/kernel"
)

// Options are those that the learners share.
type Options struct {
	Weights         []float64
	Scale           data.Scale
	Resources       gram.Options
	AllowIndefinite bool
	// Conditional is set by a learner for which a conditionally valid kernel is enough.
	Conditional bool
}

// A Problem is the input of a learner, ready for its solver.
type Problem struct {
	Kernel  *kernel.Kernel // with its defaults filled in
	Schema  *data.Schema
	Rows    *data.Rows // scaled
	Weights []float64  // positive, and never nil
	// Held is the memory of the caller's rows, if Rows is a copy. It counts against the budget too.
	Held int64

	given int   // rows, before any were dropped
	kept  []int // nil if all were
}

// New prepares the rows x. A nil kernel stands for rbf.
func New(ctx context.Context, k *kernel.Kernel, x *data.Rows, opts Options) (*Problem, error) {
	if k == nil {
		k = kernel.MustParse("rbf")
	}
	if x == nil || x.Len() == 0 {
		return nil, errors.New("there are no rows to train on")
	}
	if err := errors.Join(ctx.Err(), k.CheckBound(), data.CheckWeights(opts.Weights, x.Len())); err != nil {
		return nil, err
	}
	p := &Problem{Kernel: k, Weights: opts.Weights, given: x.Len()}
	given := x.Bytes()
	if slices.Contains(p.Weights, 0) {
		p.Weights = nil
		for i, w := range opts.Weights {
			if w > 0 {
				p.kept, p.Weights = append(p.kept, i), append(p.Weights, w)
			}
		}
		x = x.Select(p.kept)
	}
	scaled := data.FitBytes(x, opts.Scale)
	if scaled > 0 {
		job := fmt.Sprintf("scaling %d rows of %d columns, which --scale none avoids,", x.Len(), x.Columns())
		if err := opts.Resources.Reserve(job, x.Bytes()+scaled); err != nil {
			return nil, err
		}
	}
	if scaled > 0 || p.kept != nil {
		p.Held = given
	}
	var err error
	if p.Schema, p.Rows, err = data.Fit(x, p.Weights, opts.Scale); err != nil {
		return nil, err
	}
	if k.NeedsVariance() {
		if p.Kernel, err = k.WithVariance(p.Rows.Variance(p.Weights)); err != nil {
			return nil, err
		}
	}
	if p.Weights == nil {
		p.Weights = slices.Repeat([]float64{1}, x.Len())
	}
	if !opts.AllowIndefinite {
		if err := check.Guard(ctx, p.Kernel, p.Rows, opts.Conditional, opts.Resources); err != nil {
			return nil, p.Renumber(err)
		}
	}
	return p, nil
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

// Renumber makes an error about the problem's rows name them as the caller counts them.
func (p *Problem) Renumber(err error) error {
	if undefined, ok := errors.AsType[*gram.UndefinedError](err); ok {
		undefined.Row, undefined.Column = p.Given(undefined.Row), p.Given(undefined.Column)
	}
	if indefinite, ok := errors.AsType[*check.IndefiniteError](err); ok {
		indefinite.Witness.Renumber(p.Given)
	}
	return err
}

// Given returns the caller's number for one of the problem's rows.
func (p *Problem) Given(row int) int {
	if p.kept == nil {
		return row
	}
	return p.kept[row]
}
