package ridge

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/corpus"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/formula/vector"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// A form is all of a model but its coefficients.
type form struct {
	kernel *kernel.Kernel
	schema *data.Schema
	basis  *basis.Basis // nil for all rows
	outline
}

// An outline is the part of a form that is saved as it is.
type outline struct {
	Basis   string
	Outputs int
	Classes []string // nil for numbers
	Names   []string
}

// newForm settles the basis, and the outputs for some targets of which the first has the given labels.
func newForm(ctx context.Context, c *corpus.Corpus, labels data.Target, targets int, opts Options) (f *form, err error) {
	f = &form{kernel: c.Kernel, schema: c.Schema, outline: outline{Outputs: targets, Names: slices.Clone(opts.Names)}}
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
		if f.Outputs, f.Names = len(f.Classes), nil; f.Outputs < 2 {
			return nil, fmt.Errorf("the target has only the labels %q: classifying needs two or more", f.Classes)
		} else if f.Outputs == 2 {
			f.Outputs = 1
		}
	}
	if f.basis, err = c.ChooseBasis(ctx); err != nil {
		return nil, err
	}
	if f.Basis = c.Describe(f.basis); c.Held != nil {
		err = c.Resources.Reserve(fmt.Sprintf("fitting %d outputs to %d rows", f.Outputs, c.Len), 16*int64(f.Outputs)*int64(c.Len))
	}
	return f, err
}

// encode returns the values that each output should take.
func (f *form) encode(targets []data.Target) (y [][]float64, err error) {
	y = make([][]float64, f.Outputs)
	if f.Classes == nil {
		for c := 0; c < len(y) && err == nil; c++ {
			y[c], err = targets[c].Values()
		}
		return y, err
	}
	names, classes, err := targets[0].Classes()
	if err != nil {
		return nil, err
	}
	outputs := make([]int, len(names))
	for i, name := range names {
		if outputs[i] = data.FindClass(f.Classes, name); outputs[i] < 0 {
			return nil, fmt.Errorf("the label %q is not among the classes that the survey found", name)
		}
		outputs[i] -= len(f.Classes) - f.Outputs // Of two classes, only the later has an output.
	}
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

func (f *form) model(s *solve.Solution, rows int) (*model.Model, error) {
	parts := corpus.Parts(f.kernel, f.schema, f.basis, s.Coefficients, s.Bias)
	parts.Classes, parts.Names = f.Classes, f.Names
	if len(f.Classes) == 2 {
		parts.Readout = model.Votes
	} else if f.Classes != nil {
		parts.Readout = model.Largest
	}
	parts.Summary = model.Summary{
		Method: "ridge", Rows: rows, Settings: map[string]float64{"lambda": s.Lambda}, Basis: f.Basis, Solver: s.Solver,
		Residual: corpus.Figure(s.Residual), Regulariser: corpus.Figure(s.Regulariser),
	}
	if s.Jitter > 0 {
		parts.Summary.Jitter = new(s.Jitter)
	}
	if slope, offset, linear := vector.Linear(f.kernel.Tree()); linear && slope > 0 && parts.Features != nil && !parts.Features.Harmonics {
		if err := collapse(&parts, slope, offset); err != nil {
			return nil, err
		}
	}
	return model.New(parts)
}

// collapse turns weights on the features √offset and √slope·x of a linear kernel into one point for each output.
func collapse(p *model.Parts, slope, offset float64) (err error) {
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
