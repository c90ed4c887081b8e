package ridge

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/vector"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// A form is all of a model but its coefficients.
type form struct {
	kernel  *kernel.Kernel
	schema  *data.Schema
	lengths []fitted.Length // that were learned
	basis   *functions.Basis
	// features are what the sums are taken of. After decoding, the first call that needs them sets them.
	features *solve.Features
	mutex    sync.Mutex
	outline
}

// An outline is the part of a form that is saved as it is.
type outline struct {
	Basis   string
	Outputs int
	Classes []string // nil for numbers
	Names   []string
	// Orthonormal is whether the sums are of orthonormal features, and not of the basis's own functions.
	Orthonormal bool
	NoIntercept bool
}

func (f *form) loadFeatures(ctx context.Context) (solve.Features, error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.features == nil {
		features, err := solve.NewFeatures(ctx, f.basis, f.Orthonormal)
		if err != nil {
			return features, err
		}
		f.features = &features
	}
	return *f.features, nil
}

// newForm settles the outputs for some targets of which the first has the given labels.
func newForm(p *prepare.Problem, labels data.Target, targets int, opts Options) (f *form, err error) {
	f = &form{kernel: p.Kernel, schema: p.Schema, outline: outline{Outputs: targets, Names: slices.Clone(opts.Names), NoIntercept: opts.NoIntercept}}
	if f.Names != nil && len(f.Names) != targets {
		return nil, fmt.Errorf("there are %d names for %d targets", len(f.Names), targets)
	}
	if opts.Classify && targets > 1 {
		return nil, errors.New("several targets must all be quantities: classify one at a time")
	}
	numbers := 0
	for i := range labels.Len() {
		if _, ok := labels.Value(i); ok {
			numbers++
		}
	}
	// A word among mostly numbers is a mistake, which encode reports.
	if opts.Classify || targets == 1 && 2*numbers < labels.Len() {
		if f.Classes, _, err = labels.Classes(); err != nil {
			return nil, err
		}
		f.Outputs, f.Names = len(f.Classes), nil
		if f.Outputs < 2 {
			return nil, fmt.Errorf("the target has only the labels %q: classifying needs two or more", f.Classes)
		} else if f.Outputs == 2 {
			f.Outputs = 1
		}
	}
	return f, nil
}

// encode returns a batch whose targets are the values that each output should take.
func (f *form) encode(b prepare.Batch) (solve.Batch, error) {
	if f.Classes == nil {
		return b.Numbers()
	}
	y, err := f.signs(b.Targets[0])
	return solve.Batch{Rows: b.Scaled, Targets: y, Weights: b.Weights, First: b.First}, err
}

// signs returns for each output +1 at the rows of its class, and −1 at the others.
func (f *form) signs(labels data.Target) ([][]float64, error) {
	names, classes, err := labels.Classes()
	if err != nil {
		return nil, err
	}
	outputs := make([]int, len(names))
	for i, name := range names {
		if outputs[i] = spelling.Find(f.Classes, name); outputs[i] < 0 {
			return nil, fmt.Errorf("the label %q is not among the classes that the survey found", name)
		}
		outputs[i] -= len(f.Classes) - f.Outputs // Of two classes, only the later has an output.
	}
	y := make([][]float64, f.Outputs)
	for c := range y {
		y[c] = slices.Repeat([]float64{-1}, len(classes))
	}
	for i, class := range classes {
		if c := outputs[class]; c >= 0 {
			y[c][i] = 1
		}
	}
	return y, nil
}

func (f *form) parts(s *solve.Solution, rows int) (fitted.Parts, error) {
	parts := prepare.Parts(f.kernel, f.schema, f.basis, s.Coefficients, s.Bias)
	parts.Classes, parts.Names = f.Classes, f.Names
	if len(f.Classes) == 2 {
		parts.Readout = fitted.Votes
	} else if f.Classes != nil {
		parts.Readout = fitted.Largest
	}
	parts.Summary = model.Summary{
		Method: "ridge", Rows: rows, Settings: map[string]float64{"lambda": s.Lambda}, Lengths: f.lengths, Basis: f.Basis, Solver: s.Solver,
		Residual: prepare.Figure(s.Residual), Regulariser: prepare.Figure(s.Regulariser),
	}
	if s.Jitter > 0 {
		parts.Summary.Jitter = new(s.Jitter)
	}
	if slope, offset, linear := vector.Linear(expr.Of(f.kernel)); linear && slope > 0 && parts.Features != nil && !parts.Features.Harmonics {
		err := collapse(&parts, slope, offset)
		return parts, err
	}
	return parts, nil
}

// collapse turns weights on the features √offset and √slope·x of a linear kernel into one point for each output.
func collapse(p *fitted.Parts, slope, offset float64) (err error) {
	var points []float64
	columns := p.Schema.Columns()
	p.Bias = slices.Clone(p.Bias)
	for output, term := range p.Terms {
		constant, weights := term.Weights[:len(term.Weights)-columns], term.Weights[len(term.Weights)-columns:]
		p.Bias[output] += floats.Sum(constant)*math.Sqrt(offset) - offset
		points = append(points, weights...)
		p.Terms[output] = gram.Term{Output: output, From: output, Weights: []float64{1}}
	}
	floats.Scale(1/math.Sqrt(slope), points)
	p.Points, err = data.FromFlat(len(p.Terms), columns, points)
	p.Features = nil
	return err
}
