package marginal

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/neighbours"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// Current returns the kernel so far, for the problem's rows as they are before [Result.Settle], and its noise ratio.
func (r *Result) Current() (*kernel.Kernel, float64) {
	ratio, _ := r.space.At(math.Exp(r.point[len(r.point)-1]))
	return r.space.at(r.space.tree, r.point), ratio
}

// IsGiven reports whether the kernel and its noise ratio were given in full.
func (r *Result) IsGiven() bool { return r.space.isGiven() }

func (s *space) isGiven() bool { return len(s.origin) == 1 && !s.LearnsRatio() }

// learnsNothing reports whether there is nothing to learn.
func (s *space) learnsNothing() bool { return s.isGiven() || s.spread == 0 }

// rowGain is a gain in log likelihood for each row that is too small to matter to predictions.
const rowGain = 1e-4

// Refine climbs on from what was learned, under the exact likelihood of ever more of some shuffled rows.
func (r *Result) Refine(ctx context.Context, rows solve.Batch) error {
	c := &climber{point: slices.Clone(r.point)}
	sizes := []int{rows.Rows.Len()}
	for sizes[0] >= growth*cheapRows/2 {
		sizes = slices.Insert(sizes, 0, sizes[0]/growth)
	}
	for i := 0; i < len(sizes) && !r.space.learnsNothing(); i++ {
		level, release := resource.Scope(ctx)
		if i > 0 && i+1 == len(sizes) { // Steps are dearest here, and their curvature is of no further use.
			c.slack = rowGain * float64(sizes[i])
		}
		o, err := r.space.objective(level, first(rows, sizes[i]), Exact)
		if err == nil {
			err = c.climb(level, o, math.Inf(-1))
		}
		release()
		if err != nil {
			return err
		}
		c.steepen(growth)
		resource.Report(ctx, float64(i+1)/float64(len(sizes)))
	}
	r.point = c.point
	return nil
}

// RefineLocally climbs on from what was learned, under the likelihood of some rows that are each conditioned on count
// earlier neighbours. Unlike a sample of the rows, that shows the finest scale of the data.
//
// Each round finds the neighbours anew, and takes so many of the conditional densities. If it is
// to explore, the first also looks for other peaks.
func (r *Result) RefineLocally(ctx context.Context, rows solve.Batch, keys []uint64, count int, explore bool, rounds ...int) error {
	s := r.space
	if s.learnsNothing() {
		return nil
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	if err := resource.Take(ctx, "the rows to learn from", rows.Rows.Bytes()+8*int64(len(keys))*int64(2+2*len(s.Trend))); err != nil {
		return err
	}
	k, _ := r.Current()
	standard := s.sample(rows)
	places, err := neighbours.NewPlaces(ctx, k, rows.Rows, keys, rows.Weights, slices.Concat(standard.Targets, standard.Trend)...)
	if err != nil {
		return err
	}
	points, tops := rows.Rows.Select(places.First), pool{{point: slices.Clone(r.point)}}
	round := func(size int, explore bool) error {
		ctx, release := resource.Scope(ctx)
		defer release()
		k, _ := r.Current()
		sample, err := places.Sample(ctx, k, points, size, count)
		if err != nil {
			return err
		}
		x := rows.Rows.Select(sample.Rows)
		o := &objective{s, Sample{Batch: solve.Batch{Rows: x, Weights: sample.Weights}}, local(sample, x)}
		if explore {
			return tops.reconsider(ctx, o)
		}
		return tops.carry(ctx, o)
	}
	for i, size := range rounds {
		if i > 0 {
			tops[0].steepen(float64(size) / float64(rounds[i-1]))
		}
		if err := round(size, explore && i == 0); err != nil || len(tops) == 0 {
			return err
		}
		tops, r.point = tops[:1], slices.Clone(tops[0].point)
		resource.Report(ctx, float64(i+1)/float64(len(rounds)))
	}
	return nil
}

// reconsider carries the best point of a sparse sample to dense rows. A term or noise that has vanished cannot
// come back by its gradient, so more is tried first.
func (p *pool) reconsider(ctx context.Context, o *objective) (err error) {
	p.loosen(o.space, 0)
	start := (*p)[0]
	for i, w := range o.params {
		if w.weight {
			start.point[i] = max(start.point[i], o.balanced(i, start.point)-3)
		}
	}
	start.value, _, err = o.value(ctx, start.point)
	for share := 1e-6; share < 1 && err == nil && o.LearnsRatio(); share *= 10 {
		point := o.withNoise(start.point, share)
		var value float64
		if value, _, err = o.value(ctx, point); value > start.value-1 {
			start.point, start.value = point, max(value, start.value)
		}
	}
	if err := cmp.Or(err, p.carry(ctx, o)); err != nil || len(*p) == 0 {
		return err
	}
	flat, err := o.noiseAlone(ctx)
	if err == nil {
		err = p.hop(ctx, o, flat)
	}
	return cmp.Or(err, p.release(ctx, o, true))
}

// local returns the likelihood of a sample of conditional densities, whose rows are x.
func local(sample *neighbours.Sample, x *data.Rows) Likelihood {
	slopes, entries := neighbours.Slopes{}, make([]float64, sample.Pairs())
	return func(ctx context.Context, c Covariance) (float64, func(context.Context, *Gradient) error, error) {
		fit, slope, err := sample.Condition(ctx, c.Kernel, x, c.Ratio)
		if err != nil {
			return 0, nil, err
		}
		amplitude, value := Profile(c.Amplitude, fit.Form, fit.LogDeterminant, fit.Count)
		return value, func(ctx context.Context, g *Gradient) error {
			if err := slope(ctx, amplitude, &slopes); err != nil {
				return err
			}
			g.Ratio, g.LogAmplitude = slopes.Ratio, (fit.Form/amplitude-fit.Count)/2
			return g.AddPairs(ctx, slopes.I, slopes.J, slopes.Weights, func(k *kernel.Kernel) ([]float64, error) {
				return entries, sample.Entries(ctx, entries, k, x)
			})
		}, nil
	}
}
