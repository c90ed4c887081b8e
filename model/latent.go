package model

import (
	"context"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/lazy"
	"github.com/mercer-kernels/mercer/internal/numeric/logistic"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// latentBasis returns the functions that the terms of one output weight.
func latentBasis(ctx context.Context, p *fitted.Parts, output int) (*functions.Basis, error) {
	if p.Features != nil {
		return basisOf(ctx, p)
	}
	var points []int
	for _, term := range p.Terms {
		if term.Output == output {
			points = append(points, kernelmatrix.Span(term.From, term.From+len(term.Weights))...)
		}
	}
	return functions.OnPoints(p.Kernel, p.Points.Select(points)), nil
}

// latentVariances returns the variance of each output of a Gaussian process classifier, laid out as the outputs are.
// The factors of all outputs are kept if the budget has room, and are otherwise computed again for each call.
func (m *Model) latentVariances(ctx context.Context, x *data.Rows) ([]float64, error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	latent, bytes := m.parts().Latent, int64(0)
	for _, v := range latent {
		bytes += factorBytes(v)
	}
	keep := bytes <= resource.Spare(ctx)/2 && resource.Take(ctx, "the variances", bytes) == nil
	all := make([]float64, x.Len()*len(latent))
	one := func(output int) error {
		ctx, release := resource.Scope(ctx)
		defer release()
		v, cache := latent[output], &m.posteriorCache()[output]
		if !keep {
			cache = new(lazy.Value[*posterior])
			if err := takeFactors(ctx, v); err != nil {
				return err
			}
		}
		p, err := cache.Get(func() (*posterior, error) {
			b, err := latentBasis(ctx, m.parts(), output)
			if err != nil {
				return nil, err
			}
			return newPosterior(ctx, b, v, nil)
		})
		if err != nil {
			return err
		}
		variances, err := p.variances(ctx, x)
		for i, variance := range variances {
			all[i*len(latent)+output] = variance
		}
		return err
	}
	for output := range latent {
		if err := one(output); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// moderate replaces each variance by the logit for it and its mean.
func moderate(means, variances []float64) []float64 {
	for o, mean := range means {
		variances[o] = logistic.Moderated(mean, variances[o])
	}
	return variances
}
