// Package gp fits Gaussian process regression.
//
// The targets are taken to be a constant, plus a function whose covariance is an amplitude times the
// kernel, plus independent noise. The constant is fitted by generalised least squares. The amplitude, the
// noise, and any parameter or width that the formula leaves open maximise the marginal likelihood.
//
// A fitted [model.Model] predicts the posterior mean, and on request standard deviations, intervals
// and covariances. [Sample] draws functions from it.
package gp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/marginal"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
)

const (
	// exactRows is the most rows that are fitted exactly when no basis is chosen.
	exactRows = 10_000
	// With a basis, the kernel is learned on twice as many rows as it has functions, within these bounds.
	leastLearningRows, mostLearningRows = 1200, 4000
)

// Options adjust [Fit]. The zero value learns the noise and the amplitude.
type Options struct {
	// Noise is the variance of an observation about the function, and Amplitude the factor of the kernel.
	// Each is learned if it is nil.
	Noise, Amplitude *float64
	Basis            basis.Choice

	// Weights has one for each row, and divides its noise variance: weight k makes it the mean of k observations.
	// Nil means all 1.
	Weights []float64
	// Scale may be [data.ScaleLearn], which standardises the columns and then learns a factor for each.
	Scale data.Scale
	// AllowIndefinite skips the test of the kernel on the rows. The noise must then make up for any negative eigenvalue.
	AllowIndefinite bool
	Seed            uint64 // for the basis and the subsets of rows
}

func (o *Options) shared() prepare.Options {
	return prepare.Options{
		Basis: o.Basis, Weights: o.Weights, Scale: o.Scale, AllowIndefinite: o.AllowIndefinite, Seed: o.Seed,
		ExactRows: exactRows, Learns: true,
	}
}

// Fit trains on the rows x and their targets y. The kernel's free parameters are kept positive. A nil kernel stands for rbf.
// If the noise is learned, a row that only copies another and its target is left out.
func Fit(ctx context.Context, k *kernel.Kernel, x *data.Rows, y data.Target, opts Options) (*model.Model, error) {
	return fit(ctx, k, y, opts, func(ctx context.Context, k *kernel.Kernel) (*prepare.Problem, error) {
		values, err := y.Values()
		if err == nil && opts.Noise == nil && x != nil && x.Len() == len(values) && data.CheckWeights(opts.Weights, x.Len()) == nil {
			if weights, copies := marginal.WithoutCopies(x, values, opts.Weights); copies > 0 {
				opts.Weights = weights
				resource.Notef(ctx, "%d of the %d rows only copy another row and its target, and are left out", copies, x.Len())
			}
		}
		return prepare.New(ctx, k, x, opts.shared())
	})
}

// FitStream is [Fit] for rows that need not fit in memory, which it reads three times. The basis cannot be all rows.
func FitStream(ctx context.Context, k *kernel.Kernel, stream data.Stream, opts Options) (*model.Model, error) {
	return fit(ctx, k, data.Target{}, opts, func(ctx context.Context, k *kernel.Kernel) (*prepare.Problem, error) {
		return prepare.Read(ctx, k, stream, opts.shared())
	})
}

// A process is a problem whose kernel has been learned.
type process struct {
	*prepare.Problem
	*marginal.Result
	given marginal.Variances
	y     data.Target
}

// A posterior is a process that has been conditioned on its rows.
type posterior struct {
	basis         *functions.Basis
	coefficients  []float64
	mean          float64
	variance      model.Variance
	logLikelihood float64
	regulariser   float64
	jitter        float64 // as a share of the diagonal
}

func fit(ctx context.Context, k *kernel.Kernel, y data.Target, opts Options, open func(context.Context, *kernel.Kernel) (*prepare.Problem, error)) (*model.Model, error) {
	if opts.Noise != nil && !(*opts.Noise >= 0 && *opts.Noise <= 1e300) {
		return nil, fmt.Errorf("the noise is %v, but must be a variance from 0 to 1e300", *opts.Noise)
	}
	if opts.Amplitude != nil && !(*opts.Amplitude >= 1e-300 && *opts.Amplitude <= 1e300) {
		return nil, fmt.Errorf("the amplitude is %v, but must lie between 1e-300 and 1e300", *opts.Amplitude)
	}
	k = cmp.Or(k, kernel.MustParse("rbf"))
	if err := k.CheckLearnable(); err != nil {
		return nil, err
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	problem, err := open(ctx, k.Free())
	if err != nil {
		return nil, err
	}
	p := &process{Problem: problem, given: marginal.Variances{Noise: opts.Noise, Amplitude: opts.Amplitude}, y: y}
	p.Result, err = marginal.Learn(resource.Stage(ctx, 0, 0.8), problem, y, marginal.Options{Rows: p.learningRows(ctx), Variances: p.given})
	if err != nil {
		return nil, p.Renumber(err)
	}
	m, err := p.condition(resource.Stage(ctx, 0.8, 1))
	return m, p.Renumber(err)
}

// learningRows says how many rows the likelihood is maximised on. With a basis, the noise is fitted again to all.
func (p *process) learningRows(ctx context.Context) int {
	shapes := len(p.Kernel.Params()) > 0 || p.Schema.Scale() == data.ScaleLearn
	if p.IsExact() && (shapes || functions.Monomials(ctx, p.Kernel, p.Schema.Columns(), p.Len/3) == nil) {
		return p.Len
	}
	if !shapes {
		return leastLearningRows
	}
	size := cmp.Or(p.Basis.Size, mostLearningRows)
	if p.Basis.Points != nil {
		size = p.Basis.Points.Len()
	}
	rows := max(leastLearningRows, min(mostLearningRows, 2*size))
	if rows < p.Len {
		resource.Notef(ctx, "the kernel's parameters are learned on %d of the %d rows", rows, p.Len)
	}
	return rows
}

// condition returns the model of all the rows.
func (p *process) condition(ctx context.Context) (*model.Model, error) {
	b, err := p.ChooseBasis(ctx)
	var post *posterior
	if err == nil && b == nil {
		post, err = p.exactPosterior(ctx)
	} else if err == nil {
		post, err = p.basisPosterior(ctx, b)
	}
	if err != nil {
		return nil, err
	}
	if p.given.Noise != nil {
		post.variance.Noise = *p.given.Noise
	}
	if !(post.variance.Amplitude+post.variance.Noise <= math.MaxFloat64) {
		return nil, errors.New("the target's variance overflows: use a larger unit")
	}
	parts := prepare.Parts(p.Kernel, p.Schema, post.basis, [][]float64{post.coefficients}, []float64{post.mean})
	p.Values["amplitude"], p.Values["noise"] = post.variance.Amplitude, post.variance.Noise
	parts.Variance, parts.Summary = &post.variance, model.Summary{
		Method: "gp", Rows: p.Len, Settings: p.Values, Basis: p.Describe(b), Solver: "Cholesky",
		LogLikelihood: prepare.Figure(post.logLikelihood), Regulariser: prepare.Figure(post.regulariser),
	}
	if post.jitter > 0 {
		parts.Summary.Jitter = &post.jitter
	}
	return model.New(parts)
}

// noteJitter reports a variance that was added to the noise.
func noteJitter(ctx context.Context, variance float64) {
	resource.Notef(ctx, "the noise is below the kernel's rounding, so a jitter of %.2g is added to its variance", variance)
}
