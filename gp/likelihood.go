package gp

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/resource"
)

// Below these shares of the weighted trace of K, a noise ratio would be lost in rounding:
// one that is learned needs the inverse for its gradient, and one that is given only a factor.
const learnedFloor, givenFloor = 1e-12, 1e-14

// An evidence is the marginal likelihood of some rows, whose covariance is amplitude·(K + ratio·W⁻¹).
type evidence struct {
	solve.Batch          // with its one target standardised
	mean, unit  float64  // that undo this
	noise       *float64 // nil if it is learned
	factor      *linalg.Lower[float64]
	resources   gram.Options
}

// newEvidence uses the memory of spare, which may be nil, if that has the right size.
func newEvidence(rows solve.Batch, noise *float64, resources gram.Options, spare *linalg.Lower[float64]) *evidence {
	if spare == nil || spare.Len() != rows.Rows.Len() {
		spare = linalg.NewLower[float64](rows.Rows.Len())
	}
	targets, means, units := solve.Standardise(rows.Targets, rows.Weights)
	rows.Targets = targets
	return &evidence{rows, means[0], units[0], noise, spare, resources}
}

// A state is the process for one kernel and noise ratio. All but logLikelihood is in the standard target's units.
type state struct {
	ratio, floor  float64 // the ratio holds the floor
	trace         float64
	alpha         []float64
	mean          float64
	amplitude     float64
	logLikelihood float64
}

// trace returns Σ wᵢ k(xᵢ, xᵢ), or 1 if that is not positive.
func trace(k *kernel.Kernel, x *data.Rows, weights []float64) float64 {
	if sum := floats.Dot(kernelmatrix.Diagonal(k, x), weights); sum > 0 {
		return sum
	}
	return 1
}

// solve factors the covariance on the scaled rows x, and fits the mean and the amplitude (Rasmussen and Williams,
// algorithm 2.1). The noise ratio is the given one, if there is one, and otherwise ratio. Its floor is multiplied by lift.
func (e *evidence) solve(ctx context.Context, k *kernel.Kernel, x *data.Rows, ratio, lift float64) (*state, error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	matrix, err := gram.New(ctx, k, x, e.resources)
	if err != nil {
		return nil, err
	}
	if err := kernelmatrix.Fill(ctx, e.factor, kernelmatrix.Blocks[float64](ctx, matrix)); err != nil {
		return nil, err
	}
	s := &state{trace: trace(k, x, e.Weights)}
	if e.noise == nil {
		s.floor = lift * learnedFloor * s.trace
		s.ratio = ratio + s.floor
	} else {
		s.floor = max(0, lift*givenFloor*s.trace-*e.noise)
		s.ratio = *e.noise + s.floor
	}
	v := linalg.Vectors(2, x.Len())
	for i, w := range e.Weights {
		e.factor.Row(i)[i] += s.ratio / w
		v[0][i], v[1][i] = e.Targets[0][i], 1
	}
	if err := e.factor.Cholesky(ctx); err != nil {
		return nil, err
	}
	err = e.factor.Forward(ctx, v)
	s.mean, s.alpha = floats.Dot(v[0], v[1])/floats.Dot(v[1], v[1]), v[0]
	floats.AddScaled(s.alpha, -s.mean, v[1])
	s.amplitude, s.logLikelihood = profile(floats.Dot(s.alpha, s.alpha), e.factor.LogDeterminant(), float64(x.Len()), e.unit, e.noise == nil)
	return s, errors.Join(err, e.factor.Backward(ctx, v[:1]))
}

// profile returns the amplitude and the log likelihood of n targets, given the quadratic form and the log determinant
// of their covariance at amplitude 1. The form and the amplitude are in the given unit. Unless it is free, the amplitude is 1 in the targets' own.
func profile(form, logDeterminant, n, unit float64, free bool) (amplitude, logLikelihood float64) {
	if !free {
		return 1 / (unit * unit), -(form*unit*unit + logDeterminant + n*math.Log(2*math.Pi)) / 2
	}
	amplitude = max(form/n, 0x1p-900)
	return amplitude, -(n*(1+math.Log(2*math.Pi*amplitude)+2*math.Log(unit)) + logDeterminant) / 2
}

// exactPosterior conditions on every row, with the least jitter that lets their covariance be factored.
func (l *learned) exactPosterior(ctx context.Context, c *prepare.Problem, y data.Target) (*posterior, error) {
	const mostLift = 1e6
	rows, err := c.Whole(y)
	if err != nil {
		return nil, err
	}
	values, err := rows.Targets[0].Values()
	if err != nil {
		return nil, err
	}
	if err := reserve(ctx, c.Len); err != nil {
		return nil, err
	}
	e := newEvidence(solve.Batch{Rows: rows.Scaled, Targets: [][]float64{values}, Weights: rows.Weights}, l.noise, gram.Options{}, l.factor)
	s, err := e.solve(ctx, c.Kernel, rows.Scaled, l.ratio, 1)
	for lift := 10.0; linalg.IsIndefinite(err); lift *= 10 {
		if lift > mostLift {
			return nil, fmt.Errorf("kernel %s is not a covariance on these rows, as %w: check the kernel, or raise --noise", c.Kernel, err)
		}
		s, err = e.solve(ctx, c.Kernel, rows.Scaled, l.ratio, lift)
	}
	if err != nil {
		return nil, err
	}
	p := &posterior{basis: basis.OnPoints(c.Kernel, rows.Scaled), coefficients: s.alpha, mean: e.mean + e.unit*s.mean, logLikelihood: s.logLikelihood}
	p.variance.Amplitude, p.variance.Noise = l.scales(s.amplitude*e.unit*e.unit, s.ratio)
	for i, w := range rows.Weights {
		p.variance.Diagonal = append(p.variance.Diagonal, s.ratio/w)
		p.regulariser += s.alpha[i] * (e.Targets[0][i] - s.mean - s.ratio/w*s.alpha[i]) * e.unit * e.unit / 2
	}
	floats.Scale(e.unit, p.coefficients)
	if s.floor > s.ratio/100 {
		p.jitter = s.floor / s.trace * float64(c.Len)
		resource.Notef(ctx, "the noise is below the kernel's rounding, so a jitter of %.2g is added to its variance", s.floor*p.variance.Amplitude)
	}
	return p, nil
}

// scales returns the amplitude and the noise of a fit that found the given amplitude and noise ratio.
func (l *learned) scales(amplitude, ratio float64) (float64, float64) {
	if l.noise != nil {
		return 1, *l.noise
	}
	return amplitude, amplitude * ratio
}

// reserve returns an error unless the covariance of some rows fits in the budget.
func reserve(ctx context.Context, rows int) error {
	ctx, release := resource.Scope(ctx)
	defer release()
	return resource.Take(ctx, fmt.Sprintf("a Gaussian process on %d rows", rows), linalg.LowerBytes[float64](rows))
}
