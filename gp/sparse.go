package gp

import (
	"cmp"
	"context"
	"math"

	"gonum.org/v1/gonum/floats"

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
	*process
	moments    *solve.Moments // of the features, the trend and the target
	normal     *solve.Normal
	logWeights float64 // Σ log wᵢ
	trace      float64 // Σ wᵢ k(xᵢ, xᵢ)
	missed     float64 // the part of it that the features miss
}

func (p *process) newBound(ctx context.Context, f solve.Features) (*bound, error) {
	b := &bound{process: p, moments: solve.NewMoments(f.Len() + len(p.trend) + 1)}
	err := p.Each(ctx, func(ctx context.Context, batch prepare.Batch) error {
		rows, err := batch.Numbers()
		if err != nil {
			return err
		}
		b.trace += floats.Dot(kernelmatrix.Diagonal(p.Kernel, rows.Rows), rows.Weights)
		for _, w := range rows.Weights {
			b.logWeights += math.Log(w)
		}
		rows.Targets = append(marginal.Design(rows.Rows, p.trend), rows.Targets[0])
		return b.moments.Add(ctx, f, rows)
	}, p.y)
	if err := cmp.Or(err, b.moments.Check()); err != nil {
		return nil, err
	}
	mean := b.moments.Mean[:f.Len()]
	b.missed = max(0, b.trace-floats.Sum(b.moments.Scatter.Diagonal()[:f.Len()])-b.moments.Weight*floats.Dot(mean, mean))
	b.normal, err = solve.NewNormal(ctx, f)
	return b, err
}

// at returns the posterior on the features, with the bound as its likelihood, for a noise ratio and an amplitude, of which 0 stands for the best.
func (b *bound) at(ctx context.Context, ratio, amplitude float64) (*posterior, error) {
	m, size, last := b.moments, b.normal.Factor.Len(), len(b.trend)
	s, err := b.normal.Solve(ctx, m, ratio)
	if err != nil {
		return nil, err
	}
	// A residual is a column of the trend, or the target, less its fit by the constant and the features.
	residuals, images := linalg.Vectors(last+1, len(m.Mean)), linalg.Vectors(last+1, len(m.Mean))
	for c, r := range residuals {
		floats.ScaleTo(r[:size], -1, s.Coefficients[c])
		r[size+c] = 1
	}
	// The solver factors the features' scatter about their mean, and the covariance needs that about zero.
	mean := linalg.Clone([][]float64{m.Mean[:size]})
	if err := cmp.Or(m.Scatter.MulVec(ctx, images, residuals), b.normal.Factor.Solve(ctx, mean)); err != nil {
		return nil, err
	}
	inner := linalg.Vectors(last+1, last+1)
	for c, r := range residuals {
		for d, other := range residuals {
			inner[c][d] = floats.Dot(r, images[d])/ratio + floats.Dot(r[:size], other[:size])
		}
	}
	// combined returns a sum of the residuals, without the target itself.
	combined := func(shares []float64) function {
		f := make(function, 1+last+size)
		for c, share := range shares {
			f[0] -= share * s.Bias[c]
			floats.AddScaled(f[1+last:], share, residuals[c][:size])
		}
		copy(f[1:1+last], shares)
		return f
	}
	axes := linalg.Axes(linalg.Parts(inner[:last], 0, last))
	beta := linalg.Project(axes, inner[last][:last])
	post := &posterior{fit: combined(append(beta[:last:last], -1)), jitter: s.Jitter}
	lift := 1 + m.Weight*floats.Dot(mean[0], m.Mean[:size])
	constant := make(function, 1+last+size)
	constant[0] = math.Sqrt(ratio * lift / m.Weight)
	floats.ScaleTo(constant[1+last:], -constant[0]*m.Weight/lift, mean[0])
	post.errors = append(post.errors, constant)
	for _, axis := range axes {
		post.errors = append(post.errors, combined(axis))
	}
	rounding := 0.0 // of the scatter, which keeps the form from reaching 0
	for j, v := range m.Scatter.Diagonal() {
		rounding += 0x1p-52 * v * residuals[last][j] * residuals[last][j] / ratio
	}
	form := max(0, inner[last][last]-floats.Dot(beta, inner[last][:last])) + rounding + b.fixMean(post)
	rows := float64(b.Len)
	logDeterminant := b.normal.Factor.LogDeterminant() + math.Log(lift) + (rows-float64(size))*math.Log(ratio) - b.logWeights
	post.variance.Amplitude, post.logLikelihood = marginal.Profile(amplitude, form, logDeterminant, rows)
	post.variance.Noise, post.logLikelihood = post.variance.Amplitude*ratio, post.logLikelihood-b.missed/(2*ratio)
	post.regulariser = floats.Dot(post.fit[1+last:], post.fit[1+last:]) / 2
	return post, nil
}

// factorPrecision sets l to the Cholesky factor of I + ΨᵀWΨ/ratio, given the moments of the rows' features Ψ.
func factorPrecision(ctx context.Context, l *linalg.Lower[float64], m *solve.Moments, ratio, jitter float64) error {
	for i := range l.Len() {
		row := l.Row(i)
		floats.ScaleTo(row, 1/ratio, m.Scatter.Row(i))
		linalg.Axpy(row, m.Weight*m.Mean[i]/ratio, m.Mean)
		row[i] = (1 + row[i]) * (1 + jitter)
	}
	return l.Cholesky(ctx)
}

// basisPosterior conditions on all the rows through a basis. It fits the noise again, which must also cover what the basis misses.
// The variance keeps the part of the prior that the basis cannot express, so far from the points it returns to the prior's.
func (p *process) basisPosterior(ctx context.Context, basis *functions.Basis) (*posterior, error) {
	if err := solve.Take(ctx, basis, solve.MomentsBytes(basis.Len()+len(p.trend)+1)); err != nil {
		return nil, err
	}
	f, err := solve.Orthonormal(ctx, basis)
	if err != nil {
		return nil, err
	}
	b, err := p.newBound(ctx, f)
	if err != nil {
		return nil, err
	}
	floor, ratio, amplitude := marginal.Floor(max(b.trace, 0x1p-500), 1), p.Ratio, p.Amplitude
	if p.given.LearnsRatio() && !(p.Flat && b.moments.Scatter.Diagonal()[f.Len()+len(p.trend)] == 0) {
		ratio, err = solve.Minimise(func(ratio float64) (float64, error) {
			_, amplitude := p.given.At(ratio)
			post, err := b.at(ctx, ratio, amplitude)
			if solve.IsUnsolved(err) {
				return math.Inf(1), nil
			} else if err != nil {
				return 0, err
			}
			return -post.logLikelihood, nil
		}, min(max(ratio, floor)+b.missed/float64(p.Len), 1e6*b.trace), floor, 1e6*b.trace, 2)
		if err != nil {
			return nil, err
		}
		_, amplitude = p.given.At(ratio)
	}
	lifted := max(ratio, floor)
	post, err := b.at(ctx, lifted, amplitude)
	if err == nil {
		err = factorPrecision(ctx, b.normal.Factor, b.moments, lifted, post.jitter)
	}
	if err != nil {
		return nil, err
	}
	if lifted > 1.01*ratio {
		noteJitter(ctx, (lifted-ratio)*post.variance.Amplitude)
	}
	post.basis, post.jitter = basis, max(f.JitterShare, post.jitter)
	post.variance.Diagonal, post.variance.Factor = f.Jitter, b.normal.Factor.Packed()
	var weights [][]float64
	for _, g := range append(post.errors, post.fit) {
		weights = append(weights, g[1+len(p.trend):])
	}
	return post, f.Expand(ctx, weights)
}
