// Package fitted holds what a model is made of: its parts, their checks, the model file, and LIBSVM's form of them.
// Learners fill in [Parts] and call [New], exporters read them through [Of], and package model predicts from them.
package fitted

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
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

	// A learned kernel has each column's share of the effects on the fit, and a score that it took no part in.
	Relevance map[string]float64 `json:"relevance,omitempty"`
	HeldOut   *HeldOut           `json:"held_out,omitempty"`

	// An SVM that was just fitted also has the caller's row for each point, and the solver's steps for each output. They are not saved.
	SupportRows, Steps []int `json:"-"`
}

// HeldOut is a score on rows that were left out of all learning, beside that of a constant guess.
type HeldOut struct {
	Metric   string  `json:"metric"`
	Score    float64 `json:"score"`
	Spread   float64 `json:"spread"` // the standard deviation among the folds
	Constant float64 `json:"constant"`
	Better   bool    `json:"better"` // than the guess, by more than chance explains
	Rows     int     `json:"rows"`
	Folds    int     `json:"folds"`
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
	Features    *functions.Explicit
	Link        *Link        // optional
	Calibration *Calibration // optional
	Intervals   *Intervals   // optional
	Neighbours  *Neighbours  // optional
	Variance    *Variance    // optional
	Trend       *Trend       // optional
	// Latent, if not nil, has the variance of each output of a Gaussian process classifier, on the functions that its terms weight.
	// The calibration is then given the logit of the mean probability in place of the output.
	Latent []*Variance
}

// A Holder is embedded in a model, which so has parts without showing them to its users.
type Holder struct{ parts Parts }

func (h *Holder) held() *Parts { return &h.parts }

type holder interface{ held() *Parts }

// A model is a pointer to model.Model, whose package imports this one.
type model[M any] interface {
	*M
	holder
}

// Of returns a model's parts, which must not change while the model is in use.
func Of(m holder) *Parts { return m.held() }

// New checks that the parts fit together and returns their model. The caller must not change them afterwards.
func New[M any, P model[M]](parts Parts) (P, error) {
	if parts.Kernel == nil || parts.Schema == nil || parts.Points == nil {
		return nil, errors.New("a model needs a kernel, a schema and points")
	}
	if err := lang.CheckBound(parts.Kernel); err != nil {
		return nil, err
	}
	k, err := lang.Resolve(parts.Kernel, parts.Schema)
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
	parts.Summary.Kernel, parts.Summary.Support = parts.Kernel.String(), parts.Functions()
	m := P(new(M))
	*m.held() = parts
	return m, nil
}

// Bytes returns the memory that the points and the terms take.
func (p *Parts) Bytes() int64 {
	bytes := p.Points.Bytes() + 8*int64(len(p.Bias))
	for _, term := range p.Terms {
		bytes += int64(unsafe.Sizeof(term)) + 8*int64(len(term.Weights))
	}
	return bytes
}

// HasProbabilities reports whether the model gives a probability for each class.
func (p *Parts) HasProbabilities() bool { return p.Calibration != nil && p.Readout != Values }

// HasVariance reports whether the model is a Gaussian process for a quantity.
func (p *Parts) HasVariance() bool { return p.Variance != nil }

// HasIntervals reports whether the model gives prediction intervals.
func (p *Parts) HasIntervals() bool { return p.Intervals != nil || p.HasVariance() }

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
	finite := AllFinite(p.Bias)
	for _, term := range p.Terms {
		if err := term.Check(p.Functions(), len(p.Bias)); err != nil {
			return err
		}
		finite = finite && AllFinite(term.Weights)
	}
	if !finite {
		return errors.New("a coefficient of the model is not finite")
	}
	return nil
}

// AllFinite reports whether no value is infinite or NaN.
func AllFinite(values []float64) bool {
	return !slices.ContainsFunc(values, func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat64) })
}

// Functions returns the number of points, or of explicit features, which the first term covers.
func (p *Parts) Functions() int {
	if p.Features != nil && len(p.Terms) > 0 {
		return len(p.Terms[0].Weights)
	}
	return p.Points.Len()
}
