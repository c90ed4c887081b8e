package model

import (
	"context"
	"errors"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/logistic"
	"github.com/mercer-kernels/mercer/resource"
)

// latentSection has a payload for each of [Parts.Latent].
var latentSection = section{
	tag: "LTNT", repeats: true,
	write: func(p *Parts, emit func([]byte)) error {
		for _, v := range p.Latent {
			emit(v.encode())
		}
		return nil
	},
	read: func(d *decoding, payload []byte) error {
		v, err := decodeVariance(payload)
		d.Latent = append(d.Latent, v)
		return err
	},
	check: func(p *Parts) error {
		if p.Latent == nil {
			return nil
		}
		fits := p.Readout == Votes && p.Calibration != nil && len(p.Latent) == len(p.Bias)
		sizes := make([]int, len(p.Bias))
		for i := 0; fits && i < len(p.Terms); i++ {
			sizes[p.Terms[i].Output] += len(p.Terms[i].Weights)
		}
		for o := 0; fits && o < len(sizes); o++ {
			fits = p.Latent[o].fits(sizes[o], p.Features != nil) && (p.Features == nil || sizes[o] == p.functions())
		}
		if !fits {
			return errors.New("the latent variances do not fit the model")
		}
		return nil
	},
}

// latentBasis returns the functions that the terms of one output weight.
func (p *Parts) latentBasis(ctx context.Context, output int) (*functions.Basis, error) {
	if p.Features != nil {
		return p.basis(ctx)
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
	latent, bytes := m.parts.Latent, int64(0)
	for _, v := range latent {
		bytes += v.bytes()
	}
	keep := bytes <= resource.Spare(ctx)/2 && resource.Take(ctx, "the variances", bytes) == nil
	all := make([]float64, x.Len()*len(latent))
	one := func(output int) error {
		ctx, release := resource.Scope(ctx)
		defer release()
		v, cache := latent[output], &m.posteriors[output]
		if !keep {
			cache = new(lazy[*posterior])
			if err := v.take(ctx); err != nil {
				return err
			}
		}
		p, err := cache.get(func() (*posterior, error) {
			b, err := m.parts.latentBasis(ctx, output)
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
