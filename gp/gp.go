// Package gp fits Gaussian processes, for regression and for classification.
//
// A quantity is taken to be a constant or a linear trend, plus a function whose covariance is an amplitude times the
// kernel, plus independent noise. The mean is fitted by generalised least squares. The amplitude, the
// noise, and any parameter or width that the formula leaves open maximise the marginal likelihood.
// A fitted [model.Model] predicts the posterior mean, and on request standard deviations, intervals
// and covariances. [Sample] draws functions from it.
//
// On many rows the default conditions on nearest neighbours (Vecchia's approximation) or on inducing points, whichever loses nothing.
//
// For each pair of classes, such a function gives the log odds. Its posterior is found by Laplace's
// approximation, and the model has probabilities.
package gp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/dataset/labelset"
	"github.com/mercer-kernels/mercer/internal/fit/classweight"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/marginal"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

const (
	// exactRows is the most rows that are fitted exactly when no basis is chosen.
	exactRows = 10_000
	// With a basis, the kernel is learned on twice as many rows as it has functions, within these bounds.
	leastLearningRows, mostLearningRows = 1200, 4000
	// learningShare is about the share of a fit's work that the search takes.
	learningShare = 0.8
)

// Options adjust [Fit]. The zero value learns the noise and the amplitude.
type Options struct {
	// Noise is the variance of an observation about the function, and Amplitude the factor of the kernel.
	// Each is learned if it is nil.
	Noise, Amplitude *float64
	// Mean fixes the constant, which is otherwise fitted. For classes it is the prior's log odds.
	Mean *float64
	// Trend names the columns in which the mean is linear.
	Trend []string
	// Start says where the search begins for some parameters, or for "noise" or "amplitude". It finds the maximum near them.
	Start map[string]float64
	// Classify takes numbers as the labels of classes. Text always is.
	Classify bool
	Basis    basis.Choice

	// Weights has one for each row, and divides its noise variance: weight k makes it the mean of k observations.
	// Nil means all 1.
	Weights []float64
	// ClassWeights multiplies the weights of the rows with a label, and Balanced does so that every class has the same weight in all.
	ClassWeights map[string]float64
	Balanced     bool
	// Scale may be [data.ScaleLearn] or [data.ScaleRotate], which learn a scale for each column or a linear map of them.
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

func (o *Options) check() error {
	switch {
	case o.Noise != nil && !(*o.Noise >= 0 && *o.Noise <= 1e300):
		return fmt.Errorf("the noise is %v, but must be a variance from 0 to 1e300", *o.Noise)
	case o.Amplitude != nil && !(*o.Amplitude >= 1e-300 && *o.Amplitude <= 1e300):
		return fmt.Errorf("the amplitude is %v, but must lie between 1e-300 and 1e300", *o.Amplitude)
	case o.Mean != nil && (!(math.Abs(*o.Mean) <= 1e300) || o.Trend != nil):
		return errors.New("a given mean must be finite, and leaves no room for a trend")
	case !o.Classify && (o.Balanced || len(o.ClassWeights) > 0):
		return classweight.ErrQuantity
	case o.Classify && (o.Noise != nil || o.Trend != nil):
		return errors.New("classes have no noise and no trend: for a linear effect, add a term such as c*linear[column] to the kernel")
	}
	return nil
}

// Fit trains on the rows x and their targets y. The kernel's free parameters are kept positive. A nil kernel stands for rbf.
// If the noise is learned, a row that only copies another and its target is left out.
func Fit(ctx context.Context, k *kernel.Kernel, x *data.Rows, y data.Target, opts Options) (*model.Model, error) {
	values, err := y.Values()
	opts.Classify = opts.Classify || err != nil && labelset.Of(y, nil).IsCategorical()
	if opts.Classify && (opts.Balanced || len(opts.ClassWeights) > 0) {
		if opts.Weights, err = classweight.Rows(y, opts.Weights, opts.ClassWeights, opts.Balanced); err != nil {
			return nil, err
		}
	}
	return fit(ctx, k, y, opts, func(ctx context.Context, k *kernel.Kernel) (*prepare.Problem, error) {
		if !opts.Classify && opts.Noise == nil && x != nil && x.Len() == len(values) && dataset.CheckWeights(opts.Weights, x.Len()) == nil {
			if weights, copies := marginal.WithoutCopies(x, values, opts.Weights); copies > 0 {
				opts.Weights = weights
				resource.Notef(ctx, "%d of the %d rows only copy another row and its target, and are left out", copies, x.Len())
			}
		}
		return prepare.New(ctx, k, x, opts.shared())
	})
}

// FitStream is [Fit] for a quantity and rows that need not fit in memory, which it reads several times. On a basis
// of some size or of given points it takes fixed memory. Otherwise it holds as many rows as [Fit] would use. The basis cannot be all rows.
func FitStream(ctx context.Context, k *kernel.Kernel, stream data.Stream, opts Options) (*model.Model, error) {
	if opts.Classify {
		return nil, errors.New("a Gaussian process for classes needs its rows in memory")
	}
	return fit(ctx, k, data.Target{}, opts, func(ctx context.Context, k *kernel.Kernel) (*prepare.Problem, error) {
		return prepare.Read(ctx, k, stream, opts.shared())
	})
}

// A process is a problem, and what has been learned about it.
type process struct {
	*prepare.Problem
	*marginal.Result
	opts  Options
	given marginal.Variances
	y     data.Target

	trend      []int // coordinates of a scaled row
	trendNames []string
}

// A posterior is a process that has been conditioned on its rows.
type posterior struct {
	basis *functions.Basis
	fit   function
	// errors are what the uncertainty of the mean adds to the covariance: the amplitude times the sum of their products.
	errors        []function
	variance      fitted.Variance
	logLikelihood float64
	regulariser   float64
	jitter        float64 // as a share of the diagonal
}

func fit(ctx context.Context, k *kernel.Kernel, y data.Target, opts Options, open func(context.Context, *kernel.Kernel) (*prepare.Problem, error)) (m *model.Model, err error) {
	k = cmp.Or(k, kernel.MustParse("rbf"))
	if err := cmp.Or(opts.check(), lang.CheckLearnable(k)); err != nil {
		return nil, err
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	p := &process{opts: opts, given: marginal.Variances{Noise: opts.Noise, Amplitude: opts.Amplitude}, y: y}
	if p.Problem, err = open(ctx, lang.Free(k)); err != nil {
		return nil, err
	}
	if opts.Classify {
		m, err = p.classify(ctx)
	} else {
		m, err = p.regress(ctx)
	}
	return m, p.Renumber(err)
}

func (p *process) regress(ctx context.Context) (*model.Model, error) {
	if err := p.findTrend(); err != nil {
		return nil, err
	}
	if p.hasMany(ctx) {
		return p.regressMany(ctx)
	}
	if err := p.learn(ctx, p.learning(ctx)); err != nil {
		return nil, err
	}
	return p.condition(resource.Stage(ctx, learningShare, 1))
}

// hasShapes reports whether more is learned than the noise and the amplitude.
func (p *process) hasShapes() bool {
	return len(p.Kernel.Params()) > 0 || dataset.IsLearned(p.Schema.Scale())
}

// learning returns the options for a regression's search. With a basis it sees a sample, and the noise is then fitted again to all the rows.
func (p *process) learning(ctx context.Context) marginal.Options {
	opts := marginal.Options{
		Likelihood: marginal.Exact, Rows: p.Len, DropCopies: p.Rows == nil && p.opts.Noise == nil,
		Variances: p.given, Mean: p.opts.Mean, Trend: p.trend, Start: p.opts.Start,
	}
	shapes := p.hasShapes()
	if p.IsExact() && (shapes || functions.Monomials(ctx, p.Kernel, p.Schema.Columns(), p.Len/3) == nil) {
		return opts
	}
	size := cmp.Or(p.Basis.Size, mostLearningRows)
	if p.Basis.Points != nil {
		size = p.Basis.Points.Len()
	}
	opts.Rows = leastLearningRows
	if shapes {
		opts.Rows = max(leastLearningRows, min(mostLearningRows, 2*size))
	}
	return opts
}

// learn settles the problem on the kernel and the scaling with the highest likelihood.
func (p *process) learn(ctx context.Context, opts marginal.Options) (err error) {
	if opts.Rows < p.Len && p.hasShapes() {
		resource.Notef(ctx, "the kernel's parameters are learned on %d of the %d rows", opts.Rows, p.Len)
	}
	if p.Result, err = marginal.Learn(resource.Stage(ctx, 0, learningShare), p.Problem, []data.Target{p.y}, opts); err != nil {
		return err
	}
	return p.settle(ctx)
}

func (p *process) settle(ctx context.Context) error {
	err := p.Result.Settle(ctx, p.Problem)
	if p.Flat && p.opts.Amplitude == nil {
		resource.Notef(ctx, "the target never varies, so the deviations are only a guess from its size")
	}
	return err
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
	parts, err := p.parts(post, b)
	if err != nil {
		return nil, err
	}
	return fitted.New[model.Model](parts)
}

// parts returns those of a posterior, whose basis the summary describes as b.
func (p *process) parts(post *posterior, b *functions.Basis) (fitted.Parts, error) {
	v := &post.variance
	v.Noise = *cmp.Or(p.given.Noise, &v.Noise)
	if !(v.Amplitude+v.Noise <= math.MaxFloat64) {
		return fitted.Parts{}, errors.New("the target's variance overflows: use a larger unit")
	}
	p.centreCategories(post.fit)
	for _, e := range post.errors {
		p.centreCategories(e)
		v.Mean = append(v.Mean, e)
	}
	parts := prepare.Parts(p.Kernel, p.Schema, post.basis, [][]float64{post.fit[1+len(p.trend):]}, post.fit[:1:1])
	parts.Variance, parts.Summary = v, p.summary(b, post.logLikelihood)
	parts.Summary.Settings["amplitude"], parts.Summary.Settings["noise"] = v.Amplitude, v.Noise
	parts.Summary.Regulariser = prepare.Figure(post.regulariser)
	if post.jitter > 0 {
		parts.Summary.Jitter = &post.jitter
	}
	p.addTrend(&parts, post.fit)
	return parts, nil
}

func (p *process) summary(b *functions.Basis, logLikelihood float64) model.Summary {
	return model.Summary{
		Method: "gp", Rows: p.Len, Settings: p.Values, Lengths: p.Lengths, Basis: p.Describe(b), Solver: "Cholesky", LogLikelihood: prepare.Figure(logLikelihood),
	}
}

// noteJitter reports a variance that was added to the noise.
func noteJitter(ctx context.Context, variance float64) {
	resource.Notef(ctx, "the noise is below the kernel's rounding, so a jitter of %.2g is added to its variance", variance)
}
