package gp

import (
	"context"
	"fmt"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/marginal"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/resource"
)

// exactPosterior conditions on every row, with the least jitter that lets their covariance be factored.
func (p *process) exactPosterior(ctx context.Context) (*posterior, error) {
	whole, err := p.Whole(p.y)
	if err != nil {
		return nil, err
	}
	rows, err := whole.Numbers()
	if err != nil {
		return nil, err
	}
	if err := resource.Take(ctx, fmt.Sprintf("a Gaussian process on %d rows", p.Len), linalg.LowerBytes[float64](p.Len)); err != nil {
		return nil, err
	}
	matrix, err := gram.New(ctx, p.Kernel, p.Rows)
	if err != nil {
		return nil, err
	}
	targets, means, units := solve.Standardise(rows.Targets, rows.Weights)
	y, unit, size := targets[0], units[0], marginal.Size(p.Kernel, p.Rows, p.Weights)
	floor := marginal.Floor(size, p.Len)
	if !p.given.LearnsRatio() { // Only a factor is needed, and no inverse.
		floor /= 100
	}
	var fit *solve.Conditioned
	factor, ratio := linalg.NewLower[float64](p.Len), 0.0
	_, err = linalg.Jitter(floor, 1e6*floor, func(jitter float64) (err error) {
		ratio = max(p.Ratio, jitter)
		fit, err = solve.Condition(ctx, factor, kernelmatrix.Blocks[float64](ctx, matrix), p.Weights, ratio, y, nil)
		return err
	})
	if linalg.IsIndefinite(err) {
		return nil, &marginal.CovarianceError{Kernel: p.Kernel}
	} else if err != nil {
		return nil, err
	}
	post := &posterior{basis: functions.OnPoints(p.Kernel, p.Rows), coefficients: fit.Alpha, mean: means[0] + unit*fit.Beta[0]}
	v := &post.variance
	v.Amplitude, post.logLikelihood = marginal.Profile(p.Amplitude, fit.Form*unit*unit, fit.LogDeterminant, float64(p.Len))
	v.Noise = v.Amplitude * ratio
	for i, w := range p.Weights {
		v.Diagonal = append(v.Diagonal, ratio/w)
		post.regulariser += fit.Alpha[i] * (y[i] - fit.Beta[0] - ratio/w*fit.Alpha[i]) * unit * unit / 2
	}
	floats.Scale(unit, post.coefficients)
	if ratio > p.Ratio {
		post.jitter = (ratio - p.Ratio) / size
		noteJitter(ctx, (ratio-p.Ratio)*v.Amplitude)
	}
	return post, nil
}
