package marginal

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/resource"
)

const (
	// The search starts on fewer than firstRows rows, or twice that for many parameters, and multiplies their number by growth.
	firstRows, growth = 400, 3
	// cheapRows are few enough that the likelihood can be tried at many points, and scannedRows that it can if it must.
	cheapRows, scannedRows = 1200, 3600
	// margin is the lead in log likelihood that more rows seldom overturn.
	margin = 8
)

// A pool holds local maxima and the maxima of simpler models, with the highest first.
type pool []*climber

// search returns the best point that it finds for some shuffled rows, or nil if none has a likelihood.
func (s *space) search(ctx context.Context, rows solve.Batch) ([]float64, error) {
	if len(s.origin) == 1 && !s.LearnsRatio() || s.spread == 0 {
		return s.origin, nil
	}
	sizes := []int{rows.Rows.Len()}
	for sizes[0] >= firstRows*min(2, 1+len(s.params)/4) {
		sizes = slices.Insert(sizes, 0, sizes[0]/growth)
	}
	n := rows.Rows.Len()
	if err := resource.Take(ctx, fmt.Sprintf("a Gaussian process on %d rows", n), linalg.LowerBytes[float64](n)); err != nil {
		return nil, err
	}
	var tops pool
	blind := true
	for level, size := range sizes {
		o := &objective{space: s, rows: rows.Select(kernelmatrix.Span(0, size))}
		o.likelihood = exact(o.rows)
		err := tops.carry(ctx, o)
		if err == nil && (len(tops) == 0 || blind && size <= scannedRows) {
			err = tops.explore(ctx, o)
		}
		if err != nil || len(tops) == 0 {
			return nil, err
		}
		if size <= cheapRows || level+1 < len(sizes) {
			flat, err := o.noiseAlone(ctx)
			if err == nil && size <= cheapRows {
				err = tops.hop(ctx, o, flat)
			}
			if err != nil {
				return nil, err
			}
			// So few rows may have shown nothing but noise, from which no gradient leads away.
			blind = tops[0].value < flat+margin
		}
		if level+1 < len(sizes) {
			tops.loosen(o)
		}
		resource.Report(ctx, float64(level+1)/float64(len(sizes)))
	}
	if !tops[0].settled {
		resource.Notef(ctx, "the likelihood was still rising after %d steps, so the parameters may not be the best", maxSteps)
	}
	return tops[0].point, nil
}

// noiseAlone returns the log likelihood of the mean and noise.
func (o *objective) noiseAlone(ctx context.Context) (float64, error) {
	free := *o.space
	free.Noise, free.Amplitude = nil, nil
	alone := &objective{&free, o.rows, o.likelihood}
	value, _, err := alone.value(ctx, alone.withNoise(o.origin, 1e6))
	return value, err
}

// add climbs from a start, and keeps the result unless it is far behind or no different from another.
func (p *pool) add(ctx context.Context, o *objective, c *climber) error {
	rival := math.Inf(-1)
	if len(*p) > 0 {
		rival = (*p)[0].value - margin
	}
	err := c.climb(ctx, o, rival)
	same := slices.IndexFunc(*p, func(other *climber) bool {
		return math.Abs(other.value-c.value) < 10*enough && slices.Equal(other.frozen, c.frozen)
	})
	if same < 0 {
		*p = append(*p, c)
	} else if c.value > (*p)[same].value {
		(*p)[same] = c
	}
	p.sort()
	return err
}

// sort also drops those that are far behind. Each coordinate that a simpler model lacks has won the others about ½ by chance.
func (p *pool) sort() {
	slices.SortStableFunc(*p, func(a, b *climber) int { return cmp.Compare(b.value, a.value) })
	if len(*p) > 0 {
		least := (*p)[0].value - margin
		*p = slices.DeleteFunc(*p, func(c *climber) bool { return !(c.value > least-float64(len(c.frozen))) })
	}
}

// release lets the best go on with every coordinate, if it belongs to a simpler model.
func (p *pool) release(ctx context.Context, o *objective) error {
	if len(*p) == 0 || (*p)[0].frozen == nil {
		return nil
	}
	return p.add(ctx, o, &climber{point: (*p)[0].point})
}

// carry takes the maxima that fewer rows had to those of these rows.
func (p *pool) carry(ctx context.Context, o *objective) (err error) {
	starts := *p
	for i := 0; i < len(starts) && len(starts) > 1 && err == nil; i++ {
		starts[i].value, _, err = o.value(ctx, starts[i].point)
	}
	starts.sort()
	*p = nil
	for i := 0; i < len(starts) && err == nil; i++ {
		err = p.add(ctx, o, starts[i])
	}
	if err != nil {
		return err
	}
	return p.release(ctx, o)
}

// loosen prepares for more rows. The few may not have shown that a column matters, and one that has vanished cannot come back.
func (p pool) loosen(o *objective) {
	for _, c := range p {
		if c.inverse != nil {
			c.inverse.ScaleSym(1.0/growth, c.inverse)
		}
		scales := c.point[len(o.params) : len(c.point)-1]
		for j := 0; j < len(scales) && o.rows.Rows.Len() < cheapRows; j++ {
			scales[j] = max(scales[j], slices.Max(scales)-3)
		}
	}
}

// explore climbs from much noise and from little. It begins with the simplest model, and adds the weighted terms
// one at a time and then the columns' scales, so that no model ends below one that it contains.
func (p *pool) explore(ctx context.Context, o *objective) error {
	for _, share := range o.shares() {
		c := &climber{point: slices.Clone(o.origin), frozen: o.scales()}
		var weights []int
		for i, w := range o.params {
			if w.weight {
				c.point[i] = o.balanced(i, o.origin) - absent
				weights, c.frozen = append(weights, i), slices.Concat(c.frozen, w.owned, []int{i})
			}
		}
		err := c.scan(ctx, o, o.directions(c.frozen), share)
		for _, i := range weights {
			if err = cmp.Or(err, p.add(ctx, o, c)); err != nil {
				return err
			}
			term := append(slices.Clone(o.params[i].owned), i)
			c = &climber{point: slices.Clone(c.point), frozen: slices.DeleteFunc(slices.Clone(c.frozen), func(j int) bool { return slices.Contains(term, j) })}
			err = c.addTerm(ctx, o, i)
		}
		if len(c.frozen) == 0 {
			c.frozen = nil
		}
		if err = cmp.Or(err, p.add(ctx, o, c)); err == nil && c.frozen != nil {
			err = p.add(ctx, o, &climber{point: slices.Clone(c.point)})
		}
		if err != nil {
			return err
		}
	}
	return p.release(ctx, o)
}

// hop looks along each direction from the best point for other peaks, and climbs the highest. Among them
// is structure at a finer scale than fewer rows could show, which those took for noise.
func (p *pool) hop(ctx context.Context, o *objective, flat float64) error {
	from := (*p)[0]
	var peaks pool
	for _, d := range o.directions(nil) {
		line, err := o.line(ctx, from.point, d.step, hops, 0.01)
		if err != nil {
			return err
		}
		for i, c := range line {
			if math.Abs(hops[i]) > 1 && c.value > flat+1 && c.value >= max(line[max(0, i-1)].value, line[min(len(line)-1, i+1)].value) {
				peaks = append(peaks, c)
			}
		}
	}
	slices.SortStableFunc(peaks, func(a, b *climber) int { return cmp.Compare(b.value, a.value) })
	for _, c := range peaks[:min(len(peaks), 2)] {
		if err := p.add(ctx, o, c); err != nil {
			return err
		}
	}
	return nil
}
