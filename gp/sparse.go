package gp

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/marginal"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
)

// A bound is Titsias's lower bound on the log likelihood ("Variational learning of inducing variables in sparse
// Gaussian processes"): that of the process confined to some orthonormal features, less a charge for the variance that they miss.
type bound struct {
	moments    *solve.Moments
	normal     *solve.Normal
	rows       float64
	logWeights float64 // Σ log wᵢ
	trace      float64 // Σ wᵢ k(xᵢ, xᵢ)
	missed     float64 // the part of it that the features miss
}

func newBound(ctx context.Context, c *prepare.Problem, y data.Target, f solve.Features) (*bound, error) {
	b := &bound{moments: solve.NewMoments(f.Len() + 1), rows: float64(c.Len)}
	err := c.Each(ctx, func(ctx context.Context, rows prepare.Batch) error {
		values, err := rows.Targets[0].Values()
		if err != nil {
			return err
		}
		b.trace += floats.Dot(kernelmatrix.Diagonal(c.Kernel, rows.Scaled), rows.Weights)
		for _, w := range rows.Weights {
			b.logWeights += math.Log(w)
		}
		return b.moments.Add(ctx, f, solve.Batch{Rows: rows.Scaled, Targets: [][]float64{values}, Weights: rows.Weights, First: rows.First})
	}, y)
	if err := cmp.Or(err, b.moments.Check()); err != nil {
		return nil, err
	}
	mean := b.moments.Mean[:f.Len()]
	b.missed = max(0, b.trace-floats.Sum(b.moments.Scatter.Diagonal()[:f.Len()])-b.moments.Weight*floats.Dot(mean, mean))
	b.normal, err = solve.NewNormal(ctx, f)
	return b, err
}

// at returns the mean function, the amplitude and the bound for a noise ratio and an amplitude, of which 0 stands for the best.
func (b *bound) at(ctx context.Context, ratio, amplitude float64) (s *solve.Solution, used, value float64, err error) {
	if s, err = b.normal.Solve(ctx, b.moments, ratio); err != nil {
		return nil, 0, 0, err
	}
	// The solver factors the features' scatter about their mean, and the covariance needs that about zero.
	size := b.normal.Factor.Len()
	mean := linalg.Clone([][]float64{b.moments.Mean[:size]})
	errs, err := b.moments.SquaredErrors(ctx, s)
	if err := cmp.Or(err, b.normal.Factor.Forward(ctx, mean)); err != nil {
		return nil, 0, 0, err
	}
	logDeterminant := b.normal.Factor.LogDeterminant() + math.Log1p(b.moments.Weight*floats.Dot(mean[0], mean[0])) +
		(b.rows-float64(size))*math.Log(ratio) - b.logWeights
	used, value = marginal.Profile(amplitude, errs[0]/ratio+2*s.Regulariser, logDeterminant, b.rows)
	return s, used, value - b.missed/(2*ratio), nil
}

// factor returns the rows of the Cholesky factor of I + ΨᵀWΨ/ratio, for the features Ψ of the rows.
func (b *bound) factor(ctx context.Context, ratio, jitter float64) ([]float64, error) {
	l, m := b.normal.Factor, b.moments
	for i := range l.Len() {
		row := l.Row(i)
		floats.ScaleTo(row, 1/ratio, m.Scatter.Row(i))
		linalg.Axpy(row, m.Weight*m.Mean[i]/ratio, m.Mean)
		row[i] = (1 + row[i]) * (1 + jitter)
	}
	err := l.Cholesky(ctx)
	return l.Packed(), err
}

// basisPosterior conditions on all the rows through a basis. It fits the noise again, which must also cover what the basis misses.
// The variance keeps the part of the prior that the basis cannot express, so far from the points it returns to the prior's.
func (p *process) basisPosterior(ctx context.Context, basis *functions.Basis) (*posterior, error) {
	if err := solve.Take(ctx, basis, solve.MomentsBytes(basis.Len()+1)); err != nil {
		return nil, err
	}
	f, err := solve.Orthonormal(ctx, basis)
	if err != nil {
		return nil, err
	}
	b, err := newBound(ctx, p.Problem, p.y, f)
	if err != nil {
		return nil, err
	}
	floor, ratio, amplitude := marginal.Floor(max(b.trace, 0x1p-500), 1), p.Ratio, p.Amplitude
	if p.given.LearnsRatio() && !(p.Flat && b.moments.Scatter.Row(f.Len())[f.Len()] == 0) {
		ratio, err = solve.Minimise(func(ratio float64) (float64, error) {
			_, amplitude := p.given.At(ratio)
			_, _, value, err := b.at(ctx, ratio, amplitude)
			if solve.IsUnsolved(err) {
				return math.Inf(1), nil
			}
			return -value, err
		}, min(max(ratio, floor)+b.missed/b.rows, 1e6*b.trace), floor, 1e6*b.trace, 2)
		if err != nil {
			return nil, err
		}
		_, amplitude = p.given.At(ratio)
	}
	post, lifted := &posterior{basis: basis}, max(ratio, floor)
	s, amplitude, value, err := b.at(ctx, lifted, amplitude)
	if err != nil {
		return nil, err
	}
	if lifted > 1.01*ratio {
		noteJitter(ctx, (lifted-ratio)*amplitude)
	}
	post.coefficients, post.mean, post.logLikelihood = s.Coefficients[0], s.Bias[0], value
	post.regulariser, post.jitter = s.Regulariser, max(f.JitterShare, s.Jitter)
	post.variance.Amplitude, post.variance.Noise, post.variance.Diagonal = amplitude, amplitude*lifted, f.Jitter
	if post.variance.Factor, err = b.factor(ctx, lifted, s.Jitter); err != nil {
		return nil, err
	}
	return post, f.Expand(ctx, s.Coefficients)
}
