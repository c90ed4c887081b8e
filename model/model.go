// Package model holds what every learner returns: a kernel expansion g(x) = Σ αⱼ k(xⱼ, x) + b,
// with the scaling, column names and labels of its training data.
//
// A [Model] is immutable and safe for concurrent use. The file docs/model-format.md describes
// how one is saved.
package model

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/kernel"
)

// A Readout says how a model's outputs g₀(x), g₁(x), … become a prediction.
type Readout string

// The readouts.
const (
	// Values predicts the outputs themselves.
	Values Readout = "values"
	// Votes has an output for each pair of classes a < b, in the order (0,1), (0,2), …, (1,2), ….
	// It votes for a if it is negative and otherwise for b. A tie goes to the earliest class.
	Votes Readout = "votes"
	// Largest has an output for each class, and predicts the class with the largest.
	Largest Readout = "largest"
	// Inlier has one output, and predicts the second of two classes where it is positive.
	Inlier Readout = "inlier"
)

// A Summary says how a model was fitted. A figure that does not apply to the method is nil.
type Summary struct {
	Method   string             `json:"method"`
	Kernel   string             `json:"kernel"`
	Rows     int                `json:"rows"`    // that it was trained on
	Support  int                `json:"support"` // points in the expansion
	Settings map[string]float64 `json:"settings,omitempty"`
	// Precomputed marks a model whose input rows hold kernel values: at index i, the one with
	// training row i. Its kernel is then linear, and each of its points picks one index.
	Precomputed bool `json:"precomputed,omitempty"`

	// Objective is the value of an SVM's dual problem, with LIBSVM's sign and summed over the
	// pairs of classes. Gap bounds the largest violation of its optimality conditions.
	Objective *float64 `json:"objective,omitempty"`
	Gap       *float64 `json:"gap,omitempty"`
	// Regulariser is Ω[f] = ½ Σᵢⱼ αᵢαⱼ k(xᵢ, xⱼ), summed over the outputs.
	Regulariser *float64 `json:"regulariser,omitempty"`

	// Basis says what the functions of the expansion are, and Solver how their coefficients were found.
	Basis  string `json:"basis,omitempty"`
	Solver string `json:"solver,omitempty"`
	// Residual is the largest relative residual of a linear system or of an eigenvector.
	Residual *float64 `json:"residual,omitempty"`
	// LogLikelihood is a Gaussian process's log marginal likelihood, or with a basis a lower bound on it.
	LogLikelihood *float64 `json:"log_likelihood,omitempty"`
	// Trend has the coefficients of a Gaussian process's linear mean, for the columns' own units.
	Trend map[string]float64 `json:"trend,omitempty"`
	// Lengths are those that were learned for the kernel.
	Lengths []Length `json:"lengths,omitempty"`
	// Jitter is the share by which a matrix's diagonal was raised so that it could be factored.
	Jitter *float64 `json:"jitter,omitempty"`
	// Eigenvalues are those of the centred kernel matrix, one for each principal component.
	Eigenvalues []float64 `json:"eigenvalues,omitempty"`

	// An SVM that was just fitted also has the caller's row for each point, and the solver's steps for each output. They are not saved.
	SupportRows, Steps []int `json:"-"`
}

// Parts are what a model is made of. Learners fill them in, and exporters read them.
type Parts struct {
	Summary Summary // New fills in its Kernel and Support
	Kernel  *kernel.Kernel
	Schema  *data.Schema
	Points  *data.Rows // in the schema's scaled coordinates
	// Output o is Bias[o] plus the terms for it.
	Terms     []gram.Term
	Bias      []float64
	Precision gram.Precision // of the kernel values in a prediction
	// SingleError, if not 0, bounds how far float32 kernel values move an output for a row like those of training.
	SingleError float64
	Readout     Readout
	Classes     []string // unless the readout is Values

	Names []string // optional: one for each output of the readout Values

	// Features, if not nil, are what the terms weight in place of the points, of which there are then none.
	Features    *basis.Explicit
	Calibration *Calibration // optional
	Intervals   *Intervals   // optional
	Neighbours  *Neighbours  // optional
	Variance    *Variance    // optional
	Trend       *Trend       // optional
	// Latent, if not nil, has the variance of each output of a Gaussian process classifier, on the functions that its terms weight.
	// The calibration is then given the logit of the mean probability in place of the output.
	Latent []*Variance
}

// A Model predicts.
type Model struct {
	parts Parts
	bytes int64 // that its points and terms take

	expansion    lazy[expansion]
	buildScreen  sync.Once
	screen       expansion
	posteriors   []lazy[*posterior] // for the variance, or for each latent one
	local        lazy[local]
	meanAtPoints lazy[[][]float64]
	scratch      sync.Pool // of *rowScratch
}

// New checks that the parts fit together and returns their model. The caller must not change them afterwards.
func New(parts Parts) (*Model, error) {
	if parts.Kernel == nil || parts.Schema == nil || parts.Points == nil {
		return nil, errors.New("a model needs a kernel, a schema and points")
	}
	if err := parts.Kernel.CheckBound(); err != nil {
		return nil, err
	}
	k, err := parts.Kernel.Resolve(parts.Schema)
	if err != nil {
		return nil, err
	}
	parts.Kernel, parts.Schema = k, selection.Schema(k)
	for _, s := range sections {
		if s.check == nil {
			continue
		}
		if err := s.check(&parts); err != nil {
			return nil, err
		}
	}
	parts.Summary.Kernel, parts.Summary.Support = parts.Kernel.String(), parts.functions()
	m := &Model{parts: parts, bytes: parts.Points.Bytes() + 8*int64(len(parts.Bias))}
	m.posteriors = make([]lazy[*posterior], max(1, len(parts.Latent)))
	if n := parts.Neighbours; n != nil {
		m.bytes += 8 * int64(len(n.Noise)) * int64(1+len(n.Values))
	}
	for _, term := range parts.Terms {
		m.bytes += int64(unsafe.Sizeof(term)) + 8*int64(len(term.Weights))
	}
	m.scratch.New = func() any {
		return &rowScratch{outputs: make([]float64, m.Outputs()), votes: make([]int, len(parts.Classes))}
	}
	return m, nil
}

func (p *Parts) checkReadout() error {
	classes, outputs := len(p.Classes), len(p.Bias)
	fits := map[Readout]bool{
		Values:  classes == 0 && outputs > 0,
		Votes:   classes > 0 && outputs == classes*(classes-1)/2,
		Largest: classes > 0 && outputs == classes,
		Inlier:  classes == 2 && outputs == 1,
	}
	if p.Names != nil && (len(p.Names) != outputs || classes > 0) {
		return fmt.Errorf("there are %d names for %d outputs", len(p.Names), outputs)
	}
	if !fits[p.Readout] {
		return fmt.Errorf("the readout %q does not fit %d classes and %d outputs", p.Readout, classes, outputs)
	}
	return nil
}

func (p *Parts) checkTerms() error {
	if p.Points.Columns() != p.Schema.Columns() {
		return fmt.Errorf("the points have %d columns and the schema %d", p.Points.Columns(), p.Schema.Columns())
	}
	if p.Features != nil && (p.Points.Len() > 0 || p.Features.Columns != p.Schema.Columns() || len(p.Terms) == 0) {
		return errors.New("the explicit features do not fit the model")
	}
	finite := allFinite(p.Bias)
	for _, term := range p.Terms {
		if err := term.Check(p.functions(), len(p.Bias)); err != nil {
			return err
		}
		finite = finite && allFinite(term.Weights)
	}
	if !finite {
		return errors.New("a coefficient of the model is not finite")
	}
	return nil
}

func allFinite(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat64) })
}

// Parts returns a copy of the model's parts.
func (m *Model) Parts() Parts {
	p := m.parts
	p.Summary, p.Bias, p.Classes, p.Terms = m.Summary(), slices.Clone(p.Bias), m.Classes(), slices.Clone(p.Terms)
	p.Calibration, p.Names, p.Variance = m.Calibration(), m.Names(), p.Variance.clone()
	p.Intervals, p.Trend, p.Latent = p.Intervals.clone(), p.Trend.clone(), slices.Clone(p.Latent)
	for i, v := range p.Latent {
		p.Latent[i] = v.clone()
	}
	p.Neighbours = p.Neighbours.clone()
	if p.Features != nil {
		p.Features = new(*p.Features)
	}
	for i := range p.Terms {
		p.Terms[i].Weights = slices.Clone(p.Terms[i].Weights)
	}
	return p
}

// Summary says how the model was fitted.
func (m *Model) Summary() Summary {
	s := m.parts.Summary
	s.Settings, s.Eigenvalues = maps.Clone(s.Settings), slices.Clone(s.Eigenvalues)
	s.Trend, s.Lengths = maps.Clone(s.Trend), slices.Clone(s.Lengths)
	s.SupportRows, s.Steps = slices.Clone(s.SupportRows), slices.Clone(s.Steps)
	for _, figure := range []**float64{&s.Objective, &s.Gap, &s.Regulariser, &s.Residual, &s.LogLikelihood, &s.Jitter} {
		if *figure != nil {
			*figure = new(**figure)
		}
	}
	return s
}

// Kernel returns the kernel, with every parameter and default filled in.
func (m *Model) Kernel() *kernel.Kernel { return m.parts.Kernel }

// Schema returns the training columns and their scaling.
func (m *Model) Schema() *data.Schema { return m.parts.Schema }

// Readout says how the outputs become a prediction.
func (m *Model) Readout() Readout { return m.parts.Readout }

// Classes returns the labels that the model can predict, or nil if it predicts numbers.
func (m *Model) Classes() []string { return slices.Clone(m.parts.Classes) }

// Names returns the names of the outputs, or nil if they have none.
func (m *Model) Names() []string { return slices.Clone(m.parts.Names) }

// Outputs returns the number of functions g(x) in the model.
func (m *Model) Outputs() int { return len(m.parts.Bias) }
