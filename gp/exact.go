package gp

import (
	"context"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/marginal"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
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
	factor, err := marginal.NewLower(ctx, p.Len)
	if err != nil {
		return nil, err
	}
	matrix, err := gram.New(ctx, p.Kernel, p.Rows)
	if err != nil {
		return nil, err
	}
	d := p.newDesign(rows)
	size := marginal.Size(p.Kernel, p.Rows, p.Weights)
	floor := marginal.Floor(size, p.Len)
	if !p.given.LearnsRatio() { // Only a factor is needed, and no inverse.
		floor /= 100
	}
	var c *solve.Conditioned
	var ratio float64
	_, err = linalg.Jitter(floor, 1e6*floor, func(jitter float64) (err error) {
		ratio = max(p.Ratio, jitter)
		c, err = solve.Condition(ctx, factor, kernelmatrix.Blocks[float64](ctx, matrix), p.Weights, ratio, [][]float64{d.y}, d.columns)
		return err
	})
	if linalg.IsIndefinite(err) {
		return nil, marginal.NoCovariance(p.Kernel)
	} else if err != nil {
		return nil, err
	}
	floats.Scale(d.unit, c.Alpha[0])
	post := &posterior{basis: functions.OnPoints(p.Kernel, p.Rows), fit: d.fit(c.Beta[0], c.Alpha[0])}
	// An error is an axis of the design less what the process makes of it (Rasmussen and Williams, equation 2.42).
	weights := linalg.Vectors(len(c.Axes), p.Len)
	for q, axis := range c.Axes {
		for j, v := range axis {
			linalg.Axpy(weights[q], -v, d.columns[j])
		}
	}
	if err := factor.Solve(ctx, weights); err != nil {
		return nil, err
	}
	for q, axis := range c.Axes {
		post.errors = append(post.errors, d.restored(axis, weights[q]))
	}
	form := c.Form*d.unit*d.unit + p.fixMean(post)
	v := &post.variance
	v.Amplitude, post.logLikelihood = marginal.Profile(p.Amplitude, form, c.LogDeterminant, float64(p.Len))
	v.Noise, v.Cholesky, post.regulariser = v.Amplitude*ratio, factor, form/2
	for i, alpha := range post.fit[len(d.columns):] {
		v.Diagonal = append(v.Diagonal, ratio/p.Weights[i])
		post.regulariser -= alpha * alpha * v.Diagonal[i] / 2
	}
	if ratio > p.Ratio {
		post.jitter = (ratio - p.Ratio) / size
		noteJitter(ctx, (ratio-p.Ratio)*v.Amplitude)
	}
	return post, nil
}
