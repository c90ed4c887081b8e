package marginal

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/internal/resource"
)

const (
	// The search starts on fewer than firstRows rows, or twice that for many parameters, and multiplies their number by growth.
	firstRows, growth = 400, 3
	// cheapRows are few enough that the likelihood can be tried at many points, and scannedRows that it can if it must.
	cheapRows, scannedRows = 1200, 3600
	// fewRows cost so little, and so often have several maxima, that the scans are finer.
	fewRows = 120
	// margin is the lead in log likelihood that more rows seldom overturn.
	margin = 8
)

// A pool holds local maxima and the maxima of simpler models, with the highest first.
type pool []*climber

// search returns the best point that it finds for some shuffled rows, or nil if none has a likelihood.
func (s *space) search(ctx context.Context, rows solve.Batch) ([]float64, error) {
	if s.learnsNothing() {
		return s.origin, nil
	}
	sizes := []int{rows.Rows.Len()}
	for sizes[0] >= firstRows*min(2, 1+len(s.params)/4) {
		sizes = slices.Insert(sizes, 0, sizes[0]/growth)
	}
	var tops pool
	blind := true
	level := func(ctx context.Context, size int, last bool) error {
		ctx, release := resource.Scope(ctx)
		defer release()
		o, err := s.objective(ctx, first(rows, size), s.Likelihood)
		if err == nil {
			err = tops.carry(ctx, o)
		}
		explores := len(tops) == 0 || blind && size <= scannedRows
		if err == nil && explores {
			err = tops.explore(ctx, o)
		}
		hops := size <= cheapRows && (!explores || len(s.directions(nil)) > 1)
		if err == nil && len(tops) > 0 && (hops || blind && !last) {
			var flat float64
			flat, err = o.noiseAlone(ctx)
			if err == nil && hops {
				err = tops.hop(ctx, o, flat)
			}
			// So few rows may have shown nothing but noise, from which no gradient leads away.
			blind = tops[0].value < flat+margin
		}
		return cmp.Or(err, tops.release(ctx, o, last || size >= 2*len(s.shears)))
	}
	for i, size := range sizes {
		if err := level(ctx, size, i+1 == len(sizes)); err != nil || len(tops) == 0 {
			return nil, err
		}
		if i+1 < len(sizes) {
			tops.loosen(s, size)
		}
		resource.Report(ctx, float64(i+1)/float64(len(sizes)))
	}
	if !tops[0].settled {
		resource.Notef(ctx, "the likelihood was still rising after %d steps, so the parameters may not be the best", maxSteps)
	}
	return tops[0].point, nil
}

// noiseAlone returns the log likelihood of the mean and noise.
func (o *objective) noiseAlone(ctx context.Context) (float64, error) {
	free := *o.space
	free.Noise, free.Amplitude, free.Start = nil, nil, nil
	alone := &objective{&free, o.rows, o.likelihood}
	value, _, err := alone.value(ctx, alone.withNoise(o.origin, 1e6))
	return value, err
}

// add climbs from a start while the best is within reach, and keeps the result.
func (p *pool) add(ctx context.Context, o *objective, c *climber) error {
	rival := math.Inf(-1)
	if len(*p) > 0 {
		rival = (*p)[0].value - margin
	}
	err := c.climb(ctx, o, rival)
	p.keep(c)
	return err
}

// keep takes in a maximum, unless it is far behind or no different from another.
func (p *pool) keep(c *climber) {
	same := slices.IndexFunc(*p, func(other *climber) bool {
		apart := math.Abs(other.value - c.value)
		return (apart < 10*enough || apart < 1 && floats.Distance(other.point, c.point, math.Inf(1)) < 0.5) && slices.Equal(other.frozen, c.frozen)
	})
	if same < 0 {
		*p = append(*p, c)
	} else if c.value > (*p)[same].value {
		(*p)[same] = c
	}
	p.sort()
}

// sort also drops those that are far behind. Each coordinate that a simpler model lacks has won the others about ½ by chance.
func (p *pool) sort() {
	slices.SortStableFunc(*p, highestFirst)
	if len(*p) > 0 {
		least := (*p)[0].value - margin
		*p = slices.DeleteFunc(*p, func(c *climber) bool { return !(c.value > least-float64(len(c.frozen))) })
	}
}

// release lets the best go on with more coordinates, if it belongs to a simpler model: first all but the shears, and then if wanted those too.
func (p *pool) release(ctx context.Context, o *objective, shears bool) error {
	for _, frozen := range [][]int{o.shears, nil} {
		if len(*p) > 0 && len((*p)[0].frozen) > len(frozen) && (shears || len(frozen) == len(o.shears)) {
			if err := p.add(ctx, o, &climber{point: slices.Clone((*p)[0].point), frozen: frozen}); err != nil {
				return err
			}
		}
	}
	return nil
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
		// Many rows are too dear for a second climb that differs from the first only in its noise.
		last := len(o.origin) - 1
		if i == 0 || o.rows.Rows.Len() <= cheapRows || floats.Distance(starts[i].point[:last], starts[0].point[:last], math.Inf(1)) > 0.3 {
			err = p.add(ctx, o, starts[i])
		}
	}
	return err
}

// loosen prepares for more rows. The few may not have shown that a column matters, and one that has vanished cannot come back.
func (p pool) loosen(s *space, rows int) {
	for _, c := range p {
		c.steepen(growth)
		for _, g := range s.groups {
			largest := slices.MaxFunc(g.fields, func(a, b *field) int { return cmp.Compare(c.point[a.scale], c.point[b.scale]) })
			for i := 0; i < len(g.fields) && rows < cheapRows; i++ {
				c.point[g.fields[i].scale] = max(c.point[g.fields[i].scale], c.point[largest.scale]-3)
			}
		}
	}
}

// explore climbs from much noise and from little. It begins with the simplest model, and adds the weighted terms
// one at a time and then the columns' scales, so that no model ends below one that it contains.
// The second climb takes the terms in the other order.
func (p *pool) explore(ctx context.Context, o *objective) error {
	var seen []float64 // the values at which the simplest model ended
	for try, share := range o.shares() {
		c := &climber{point: slices.Clone(o.origin), frozen: slices.Concat(o.scales, o.shears)}
		var weights []int
		for i, w := range o.params {
			if w.weight {
				c.point[i] = o.balanced(i, o.origin) - absent
				weights, c.frozen = append(weights, i), slices.Concat(c.frozen, w.owned, []int{i})
			}
		}
		if err := cmp.Or(c.scan(ctx, o, o.directions(c.frozen), share), c.climb(ctx, o, math.Inf(-1))); err != nil {
			return err
		}
		if try%2 == 1 {
			slices.Reverse(weights)
		}
		if (len(weights) < 2 || try > 1) && slices.ContainsFunc(seen, func(v float64) bool { return math.Abs(v-c.value) < 10*enough }) {
			continue
		}
		seen = append(seen, c.value)
		p.keep(c)
		for _, i := range weights {
			term := append(slices.Clone(o.params[i].owned), i)
			starts, err := o.withTerm(ctx, c.point, i)
			if err != nil {
				return err
			}
			c = &climber{point: starts[0].point, frozen: slices.DeleteFunc(slices.Clone(c.frozen), func(j int) bool { return slices.Contains(term, j) })}
			if err := c.climb(ctx, o, math.Inf(-1)); err != nil {
				return err
			}
			p.keep(c)
		}
		if o.scales != nil {
			c = &climber{point: slices.Clone(c.point), frozen: o.shears}
			if err := cmp.Or(c.scanScales(ctx, o), p.add(ctx, o, c)); err != nil {
				return err
			}
		}
	}
	return p.revive(ctx, o)
}

// revive starts afresh each term that adds little to the best model. It may have come before those that it needed.
func (p *pool) revive(ctx context.Context, o *objective) error {
	const little = 3
	for i, w := range o.params {
		if !w.weight || len(*p) == 0 {
			continue
		}
		without := slices.Clone((*p)[0].point)
		without[i] -= absent
		value, _, err := o.value(ctx, without)
		var starts []*climber
		if err == nil && value > (*p)[0].value-little {
			if starts, err = o.withTerm(ctx, without, i); err == nil {
				starts, err = o.withOtherPeriods(ctx, starts, i)
			}
		}
		for j := 0; j < len(starts) && err == nil; j++ {
			starts[j].frozen = o.shears
			err = p.add(ctx, o, starts[j])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// hop looks along each direction from the best point for other peaks, and climbs the highest. Among them
// is structure at a finer scale than fewer rows could show, which those took for noise.
func (p *pool) hop(ctx context.Context, o *objective, flat float64) error {
	from := (*p)[0]
	var peaks pool
	for _, d := range o.directions(nil) {
		if d.places != nil {
			continue
		}
		line, err := o.line(ctx, from.point, d.step, hops, 0.01)
		if err != nil {
			return err
		}
		for i, c := range line {
			if math.Abs(hops[i]) > 1 && c.value > flat+1 && c.value >= max(line[max(0, i-1)].value, line[min(len(line)-1, i+1)].value) {
				c.frozen = o.shears
				peaks = append(peaks, c)
			}
		}
	}
	slices.SortStableFunc(peaks, highestFirst)
	for _, c := range peaks[:min(len(peaks), 2)] {
		if err := p.add(ctx, o, c); err != nil {
			return err
		}
	}
	return nil
}
