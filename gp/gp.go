// Package gp fits Gaussian process regression.
//
// The targets are taken to be a constant, plus a function whose covariance is an amplitude times the
// kernel, plus independent noise. The constant is fitted by generalised least squares. The amplitude, the
// noise and any parameter that the formula leaves free maximise the marginal likelihood.
//
// A fitted [model.Model] predicts the posterior mean, and on request standard deviations, intervals
// and covariances. [Sample] draws functions from it.
package gp

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
)

const (
	// ExactRows is the most rows that are fitted exactly when no basis is chosen.
	ExactRows = 10_000
	// LearningRows is about how many rows the kernel's parameters are learned on when the basis is not all rows.
	LearningRows = 4000
)

// Options adjust [Fit]. The zero value learns the noise and the amplitude.
type Options struct {
	// Noise is the variance of an observation about the function. If it is given, the amplitude is 1.
	Noise *float64
	Basis basis.Choice

	// Weights has one for each row, and divides its noise variance: weight k makes it the mean of k observations.
	// Nil means all 1.
	Weights []float64
	// Scale may be [data.ScaleLearn], which standardises the columns and then learns a factor for each.
	Scale data.Scale
	// AllowIndefinite skips the test of the kernel on the rows. The noise must then make up for any negative eigenvalue.
	AllowIndefinite bool
	Seed            uint64 // for the basis and the subsets of rows

	Threads int   // 0 means all; it never changes the result
	Memory  int64 // in bytes; 0 means half of the machine's
	// Progress, if not nil, is told now and then what share of the work is done.
	Progress func(done float64)
	// Note, if not nil, hears of each approximation and of any jitter, in a sentence.
	Note func(string)
}

func (o *Options) shared() prepare.Options {
	return prepare.Options{
		Basis: o.Basis, Weights: o.Weights, Scale: o.Scale, AllowIndefinite: o.AllowIndefinite, Seed: o.Seed,
		ExactRows: ExactRows, Learns: true,
	}
}

func (o *Options) kernel(k *kernel.Kernel) *kernel.Kernel {
	if k == nil && o.Noise == nil && o.Scale != data.ScaleLearn {
		return kernel.MustParse("rbf(gamma=gamma)")
	}
	return k
}

// Fit trains on the rows x and their targets y. The kernel's free parameters are kept positive.
// A nil kernel stands for rbf, whose gamma is learned too unless the noise is given or the columns' scales are learned.
func Fit(ctx context.Context, k *kernel.Kernel, x *data.Rows, y data.Target, opts Options) (*model.Model, error) {
	return fit(ctx, y, opts, func(ctx context.Context) (*prepare.Problem, error) {
		return prepare.New(ctx, opts.kernel(k), x, opts.shared())
	})
}

// FitStream is [Fit] for rows that need not fit in memory, which it reads three times. The basis cannot be all rows.
func FitStream(ctx context.Context, k *kernel.Kernel, stream data.Stream, opts Options) (*model.Model, error) {
	return fit(ctx, data.Target{}, opts, func(ctx context.Context) (*prepare.Problem, error) {
		return prepare.Read(ctx, opts.kernel(k), stream, opts.shared())
	})
}

// A posterior is a fitted process.
type posterior struct {
	basis         *basis.Basis
	coefficients  []float64
	mean          float64
	variance      model.Variance
	logLikelihood float64
	regulariser   float64
	jitter        float64 // as a share of the diagonal
}

func fit(ctx context.Context, y data.Target, opts Options, open func(context.Context) (*prepare.Problem, error)) (*model.Model, error) {
	if opts.Noise != nil && !(*opts.Noise >= 0 && *opts.Noise <= 1e300) {
		return nil, fmt.Errorf("the noise is %v, but must be a variance from 0 to 1e300", *opts.Noise)
	}
	ctx, release := resource.Scope(resource.With(ctx, resource.Options{Threads: opts.Threads, Memory: opts.Memory, Progress: opts.Progress, Note: opts.Note}))
	defer release()
	c, err := open(ctx)
	if err != nil {
		return nil, err
	}
	l, err := learn(ctx, c, y, opts.Noise)
	if err != nil {
		return nil, c.Renumber(err)
	}
	b, err := c.ChooseBasis(ctx)
	var p *posterior
	if err == nil && b == nil {
		p, err = l.exactPosterior(ctx, c, y)
	} else if err == nil {
		p, err = l.basisPosterior(ctx, c, y, b)
	}
	if err != nil {
		return nil, c.Renumber(err)
	}
	if !(p.variance.Amplitude+p.variance.Noise <= math.MaxFloat64) {
		return nil, errors.New("the target's variance overflows: use a larger unit")
	}
	parts := prepare.Parts(c.Kernel, c.Schema, p.basis, [][]float64{p.coefficients}, []float64{p.mean})
	parts.Variance, parts.Summary = &p.variance, model.Summary{
		Method: "gp", Rows: c.Len, Settings: l.values, Basis: c.Describe(b), Solver: "Cholesky",
		LogLikelihood: prepare.Figure(p.logLikelihood), Regulariser: prepare.Figure(p.regulariser),
	}
	l.values["amplitude"], l.values["noise"] = p.variance.Amplitude, p.variance.Noise
	if p.jitter > 0 {
		parts.Summary.Jitter = &p.jitter
	}
	return model.New(parts)
}

// shuffled returns the rows that hyperparameters are learned on, in random order: all of them, or about limit.
func shuffled(ctx context.Context, c *prepare.Problem, y data.Target, limit int) (solve.Batch, error) {
	var parts []*data.Rows
	rng, all := rand.New(rand.NewPCG(c.Seed, 4)), solve.Batch{Targets: make([][]float64, 1)}
	wanted, left := min(limit, c.Len), c.Len
	err := c.Each(ctx, func(ctx context.Context, b prepare.Batch) error {
		values, err := b.Targets[0].Values()
		if err != nil {
			return err
		}
		var taken []int
		for i := range values {
			if left > 0 && rng.IntN(left) < wanted {
				taken, wanted = append(taken, i), wanted-1
				all.Targets[0], all.Weights = append(all.Targets[0], values[i]), append(all.Weights, b.Weights[i])
			}
			left--
		}
		if b.Scaled.Columns() != c.Schema.Columns() {
			return errors.New("a later pass over the data has columns that the first lacked")
		}
		parts = append(parts, b.Scaled.Select(taken))
		return nil
	}, y)
	if err != nil {
		return all, err
	}
	all.Rows = data.Concat(parts...)
	return all.Select(rng.Perm(all.Rows.Len())), nil
}
