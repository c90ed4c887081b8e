package marginal

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// absent is how far below its balanced size the logarithm of a weight lies while its term is left out.
const absent = 40

// The steps that are tried along a direction: from the origin for a width and for any other parameter, and from a maximum.
var (
	widths = []float64{-1.5, -0.7, 0, 0.7, 1.5, 2.2, 3, 4, 5, 6}
	others = []float64{-6, -3, -1.5, 0, 1.5, 3, 6}
	hops   = []float64{-3, -1.5, 0, 1.5, 2.5, 3.5}
)

// A direction is a line along which the likelihood may have several peaks.
type direction struct {
	step   []float64
	shifts []float64
}

// directions returns one for each parameter that is not frozen, and for the scales: all together, and each of a few.
func (s *space) directions(frozen []int) (list []direction) {
	const fewScales = 8
	add := func(size float64, shifts []float64, coordinates ...int) {
		if len(coordinates) > 0 && !slices.Contains(frozen, coordinates[0]) {
			d := direction{make([]float64, len(s.origin)), shifts}
			for _, i := range coordinates {
				d.step[i] = size
			}
			list = append(list, d)
		}
	}
	for i, p := range s.params {
		if p.finer != 0 {
			add(p.finer, widths, i)
		} else if !p.weight {
			add(1, others, i)
		}
	}
	if !slices.ContainsFunc(s.params, func(p parameter) bool { return p.finer != 0 }) {
		add(1, widths, s.scales()...)
	}
	for _, i := range s.scales() {
		if len(s.columns) > 1 && len(s.columns) <= fewScales {
			add(1, widths, i)
		}
	}
	return list
}

// shares returns the shares of noise that the search starts from.
func (s *space) shares() []float64 {
	if s.Noise != nil {
		return []float64{1}
	}
	return []float64{0.3, 0.003}
}

// size returns the [Size] of a tree at a point.
func (o *objective) size(tree expr.Node, point []float64) float64 {
	k, x, err := o.apply(point, o.rows.Rows)
	if err != nil {
		return 1
	}
	return Size(expr.With(k, expr.Bind(tree, o.values(point))), x, o.rows.Weights)
}

// withNoise returns a copy of a point in which the noise is a share of the signal, or is the given noise
// beside a signal as large as the target.
func (o *objective) withNoise(point []float64, share float64) []float64 {
	point = slices.Clone(point)
	ratio := share * o.size(expr.Of(o.kernel), point)
	if o.Noise != nil {
		ratio = *o.Noise / o.unit / o.unit / o.spread * o.size(expr.Of(o.kernel), point)
	} else if o.Amplitude != nil {
		ratio = share * o.spread * o.unit / *o.Amplitude * o.unit
	}
	point[len(point)-1] = max(-maxLogarithm/2, min(maxLogarithm/2, math.Log(ratio)))
	return point
}

// balanced returns the logarithm of the weight at which its term is as large as the rest of the kernel.
func (o *objective) balanced(weight int, point []float64) float64 {
	rest := expr.Bind(expr.Of(o.kernel), map[string]float64{o.params[weight].name: 0})
	return math.Log(o.size(rest, point) / o.size(o.params[weight].derivative, point))
}

// line returns the values at some steps from a point, with a share of noise, or with the point's own if that is 0.
func (o *objective) line(ctx context.Context, from, step, shifts []float64, share float64) (line []*climber, err error) {
	for _, shift := range shifts {
		c := &climber{point: floats.AddScaledTo(make([]float64, len(from)), from, shift, step)}
		if share > 0 {
			c.point = o.withNoise(c.point, share)
		}
		if c.value, _, err = o.value(ctx, c.point); err != nil {
			return nil, err
		}
		line = append(line, c)
	}
	return line, nil
}

// scan moves to the best place along each direction in turn.
func (c *climber) scan(ctx context.Context, o *objective, directions []direction, share float64) error {
	c.point, c.value = o.withNoise(c.point, share), math.Inf(-1)
	for _, d := range directions {
		line, err := o.line(ctx, c.point, d.step, d.shifts, share)
		if err != nil {
			return err
		}
		c.takeBest(line)
	}
	return nil
}

func (c *climber) takeBest(line []*climber) {
	for _, other := range line {
		if other.value > c.value {
			c.point, c.value = other.point, other.value
		}
	}
}

// addTerm brings in the term of a weight, at the best of several widths and sizes: that of the other terms, and that of the noise.
func (c *climber) addTerm(ctx context.Context, o *objective, weight int) error {
	last, from := len(c.point)-1, c.point
	directions := o.directions(slices.DeleteFunc(kernelmatrix.Span(0, len(from)), func(i int) bool { return slices.Contains(o.params[weight].owned, i) }))
	directions = append(directions, direction{make([]float64, len(from)), []float64{0}})
	even := o.balanced(weight, from)
	noise := from[last] - math.Log(o.size(o.params[weight].derivative, from))
	c.value = math.Inf(-1)
	for _, size := range []float64{even, (even + noise) / 2, noise} {
		trial := &climber{point: slices.Clone(from), value: math.Inf(-1)}
		trial.point[weight] = size
		for _, d := range directions {
			line, err := o.line(ctx, trial.point, d.step, d.shifts, 0)
			if err != nil {
				return err
			}
			trial.takeBest(line)
		}
		c.takeBest([]*climber{trial})
	}
	return nil
}
