package marginal

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// absent is how far below its balanced size the logarithm of a weight lies while its term is left out.
const absent = 40

// The steps that are tried along a direction: from the origin for a width (finely on few rows) and for any other parameter, and from a maximum.
var (
	widths = []float64{-1.5, -0.5, 0.4, 1.2, 2.1, 3, 4.2, 5.5}
	fine   = []float64{-2, -1.4, -0.8, -0.3, 0.2, 0.6, 1, 1.4, 1.8, 2.2, 2.6, 3, 3.5, 4, 5, 6}
	others = []float64{-6, -3, -1.5, 0, 1.5, 3, 6}
	hops   = []float64{-3, -1.5, 0, 1.5, 2.5, 3.5}
)

// A direction is a line along which the likelihood may have several peaks.
type direction struct {
	step   []float64
	shifts []float64
	places []float64 // in place of shifts, the values of its one coordinate
}

// from returns the shifts to try from a point.
func (d direction) from(point []float64) []float64 {
	if d.places == nil {
		return d.shifts
	}
	shifts := slices.Clone(d.places)
	floats.AddConst(-floats.Dot(d.step, point), shifts)
	return shifts
}

func (s *space) along(size float64, shifts []float64, coordinates ...int) direction {
	d := direction{step: make([]float64, len(s.origin)), shifts: shifts}
	for _, i := range coordinates {
		d.step[i] = size
	}
	return d
}

// directions returns those of the parameters and the scales that are neither frozen nor given a start. Periods come first.
func (s *space) directions(frozen []int) (list []direction) {
	for i, p := range s.params {
		switch {
		case p.weight || p.started || p.argument.Keyword == "alpha" || p.argument.Keyword == "nu" || slices.Contains(frozen, i):
		case p.candidates != nil:
			list = slices.Insert(list, 0, direction{step: s.along(1, nil, i).step, places: p.candidates})
		case p.finer != 0:
			list = append(list, s.along(p.finer, s.widths, i))
		default:
			list = append(list, s.along(1, others, i))
		}
	}
	if s.scales == nil || slices.Contains(frozen, s.scales[0]) {
		return list
	}
	return append(list, s.scaleDirections()...)
}

// scaleDirections returns one for all the scales of a selection that has no free width, and one for each of a few scales.
func (s *space) scaleDirections() (list []direction) {
	const fewScales = 6
	for _, g := range s.groups {
		var all []int
		for _, f := range g.fields {
			all = append(all, f.scale)
			if len(g.fields) > 1 && len(s.scales) <= fewScales {
				list = append(list, s.along(1, s.widths, f.scale))
			}
		}
		if !slices.ContainsFunc(s.params, func(p parameter) bool { return p.on != expr.Node{} && p.on.Selection() == g.on }) {
			list = slices.Insert(list, 0, s.along(1, s.widths, all...))
		}
	}
	return list
}

// shares returns the shares of noise that the search starts from.
func (s *space) shares() []float64 {
	switch {
	case s.Noise != nil || s.start("noise") > 0:
		return []float64{1, 1}
	case len(s.widths) == len(fine):
		return []float64{0.3, 0.003, 0.04, 1e-5}
	}
	return []float64{0.3, 0.003}
}

// start returns that of the noise or the amplitude, or 0 if it has none.
func (s *space) start(name string) float64 {
	if slices.ContainsFunc(s.params, func(p parameter) bool { return p.name == name }) {
		return 0
	}
	return s.Start[name]
}

// withNoise returns a copy of a point in which the noise is a share of the signal. A noise or an amplitude
// that is given or has a start is kept, and the signal is otherwise as large as the target.
func (o *objective) withNoise(point []float64, share float64) []float64 {
	point = slices.Clone(point)
	size, logSpread := o.size(o.at(o.tree, point)), math.Log(o.spread)+2*math.Log(o.units[0])
	logNoise, logAmplitude := logSpread+math.Log(share), logSpread-math.Log(size)
	if noise := *cmp.Or(o.Noise, new(o.start("noise"))); noise > 0 {
		logNoise = math.Log(noise)
	}
	if amplitude := *cmp.Or(o.Amplitude, new(o.start("amplitude"))); amplitude > 0 {
		logAmplitude = math.Log(amplitude)
	}
	point[len(point)-1] = max(-maxLogarithm/2, min(maxLogarithm/2, logNoise-logAmplitude))
	return point
}

// balanced returns the logarithm of the weight at which its term is as large as the rest of the kernel.
func (o *objective) balanced(weight int, point []float64) float64 {
	rest := expr.Bind(o.tree, map[string]float64{o.params[weight].name: 0})
	return math.Log(o.size(o.at(rest, point)) / o.size(o.at(o.params[weight].derivative, point)))
}

// line returns the values at some steps from a point, with a share of noise, or with the point's own if that is 0.
func (o *objective) line(ctx context.Context, from, step, shifts []float64, share float64) (line []*climber, err error) {
	for _, shift := range shifts {
		c := &climber{point: floats.AddScaledTo(make([]float64, len(from)), from, shift, step)}
		if share > 0 {
			c.point = o.withNoise(c.point, share)
		}
		if c.value, _, err = o.evaluate(ctx, c.point, true); err != nil {
			return nil, err
		}
		line = append(line, c)
	}
	return line, nil
}

// scan moves to the best place along each direction in turn, with a share of noise, or with the point's own if that is 0.
func (c *climber) scan(ctx context.Context, o *objective, directions []direction, share float64) error {
	c.value = math.Inf(-1)
	if directions == nil {
		directions = []direction{o.along(0, []float64{0})}
	}
	for _, d := range directions {
		line, err := o.line(ctx, c.point, d.step, d.from(c.point), share)
		if err != nil {
			return err
		}
		c.takeBest(line...)
	}
	return nil
}

func (c *climber) takeBest(others ...*climber) {
	for _, other := range others {
		if other.value > c.value {
			c.point, c.value = other.point, other.value
		}
	}
}

// scanScales tries the scales with the noise that the point has, and with little.
func (c *climber) scanScales(ctx context.Context, o *objective) error {
	quiet := &climber{point: c.point}
	err := cmp.Or(c.scan(ctx, o, o.scaleDirections(), 0), quiet.scan(ctx, o, o.scaleDirections(), 0.1))
	c.takeBest(quiet)
	return err
}

// withTerm returns starts that bring in the term of a weight, the best first. They have the best widths for several
// sizes of the term, from that of the other terms to that of the noise.
func (o *objective) withTerm(ctx context.Context, from []float64, weight int) (starts []*climber, err error) {
	owned := o.params[weight].owned
	directions := o.directions(slices.DeleteFunc(kernelmatrix.Span(0, len(from)), func(i int) bool { return slices.Contains(owned, i) }))
	even := o.balanced(weight, from)
	noise := from[len(from)-1] - math.Log(o.size(o.at(o.params[weight].derivative, from)))
	for _, size := range []float64{even, (even + noise) / 2, noise} {
		c := &climber{point: slices.Clone(from)}
		c.point[weight] = size
		for _, i := range owned {
			c.point[i] = o.origin[i]
		}
		if err := c.scan(ctx, o, directions, 0); err != nil {
			return nil, err
		}
		starts = append(starts, c)
	}
	slices.SortStableFunc(starts, highestFirst)
	return starts, nil
}

// withOtherPeriods adds a start at which the other terms' periods are chosen again with the term of a weight in place.
// Chosen without it, a period may have been spent on what that term explains.
func (o *objective) withOtherPeriods(ctx context.Context, starts []*climber, weight int) ([]*climber, error) {
	periods := slices.DeleteFunc(o.directions(o.params[weight].owned), func(d direction) bool { return d.places == nil })
	if len(periods) == 0 {
		return starts, nil
	}
	c := &climber{point: slices.Clone(starts[0].point)}
	c.point[weight] = o.balanced(weight, c.point)
	return append(starts, c), c.scan(ctx, o, periods, 0.1)
}

func highestFirst(a, b *climber) int { return cmp.Compare(b.value, a.value) }
