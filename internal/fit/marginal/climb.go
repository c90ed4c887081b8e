package marginal

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// A climber maximises by limited-memory BFGS. It keeps its curvature from one set of rows to the next, which
// gonum's optimisers cannot, so that all the rows are visited only a few times.
type climber struct {
	point   []float64
	value   float64
	settled bool // the latest climb ended at a maximum, and not for lack of steps
	// frozen lists coordinates that stay as they are, which confines the climber to a simpler model.
	frozen []int
	// slack is a gain in log likelihood that is not worth another step, if it is more than [enough].
	slack float64

	history []secant
	first   float64 // times the metric, it is the inverse of minus the Hessian before any of the history
}

// A secant is a step, the fall in the gradient along it, and their inner product.
type secant struct {
	step, fall []float64
	bend       float64
}

const (
	// enough is the gain in log likelihood that is not worth another step.
	enough = 0.01
	// maxSteps bounds a climb, and maxHistory the steps that it remembers.
	maxSteps, maxHistory = 300, 100
	// reach is how many times its latest gain a climb can still be expected to make.
	reach = 30
	// maxStride bounds a step's change in any logarithm, and maxLogarithm the logarithms themselves.
	maxStride, maxLogarithm = 2, 705
)

// direction returns the quasi-Newton step. The metric has the square of each coordinate's natural step.
func (c *climber) direction(gradient, metric []float64) []float64 {
	step, shares := slices.Clone(gradient), make([]float64, len(c.history))
	for k, s := range slices.Backward(c.history) {
		shares[k] = floats.Dot(s.step, step) / s.bend
		floats.AddScaled(step, -shares[k], s.fall)
	}
	size := c.first
	if c.history == nil {
		steepest := enough
		for i, m := range metric {
			steepest = max(steepest, math.Abs(gradient[i])*math.Sqrt(m))
		}
		size = 0.5 / steepest
	}
	floats.Mul(step, metric)
	floats.Scale(size, step)
	for k, s := range c.history {
		floats.AddScaled(step, shares[k]-floats.Dot(s.fall, step)/s.bend, s.step)
	}
	return step
}

// update takes in a step and the fall in the gradient along it.
func (c *climber) update(step, fall, metric []float64) {
	bend := floats.Dot(step, fall)
	if !(bend > 1e-9*floats.Norm(step, 2)*floats.Norm(fall, 2)) {
		c.steepen(1.0 / 3) // The slope did not fall, so the steps are too short.
		return
	}
	c.first = max(c.first, bend/floats.Dot(fall, floats.MulTo(make([]float64, len(fall)), fall, metric)))
	c.history = append(c.history[max(0, len(c.history)+1-maxHistory):], secant{step, fall, bend})
}

// steepen multiplies the curvature that the climber expects.
func (c *climber) steepen(factor float64) {
	c.first /= factor
	for k := range c.history {
		floats.Scale(factor, c.history[k].fall)
		c.history[k].bend *= factor
	}
}

// climb goes uphill from the point, unless the objective has no value there. It gives up once a rival's value is out of reach.
func (c *climber) climb(ctx context.Context, o *objective, rival float64) error {
	value, slope, err := o.value(ctx, c.point)
	c.value, c.settled = value, true
	if slope == nil {
		return err
	}
	gradient, err := slope(c.frozen)
	gain, metric := math.Inf(1), o.metric(c.point)
	least := max(enough, c.slack)
	for steps := 0; err == nil; steps++ {
		step := c.direction(gradient, metric)
		rise := floats.Dot(step, gradient)
		c.settled = !(rise > 2*least || rise > enough/100 && gain > 10*least)
		if c.settled || steps == maxSteps || steps > 2 && c.value+reach*max(rise, gain) < rival {
			break
		}
		before := c.value
		if slope, err = c.search(ctx, o, step, rise); slope == nil {
			c.settled = true // Rounding hides any further gain.
			break
		}
		// A small step that gained what was foretold has reached the top of a parabola.
		gain = c.value - before
		if c.history != nil && rise < 20*least && math.Abs(gain-rise/2) < rise/10 && len(step) <= 4 {
			c.settled = true
			break
		}
		fall := gradient
		if gradient, err = slope(c.frozen); err == nil {
			c.update(step, floats.SubTo(fall, fall, gradient), metric)
		}
	}
	return err
}

// search shortens a step, along which the objective starts to rise at the given rate, until it gains enough (Armijo).
// It then moves there and returns the function for the gradient, or else returns nil.
func (c *climber) search(ctx context.Context, o *objective, step []float64, rise float64) (slopeFunc, error) {
	const tries = 10
	shrink := min(1, maxStride/floats.Norm(step, math.Inf(1)))
	for range tries {
		floats.Scale(shrink, step)
		rise *= shrink
		trial := floats.AddTo(make([]float64, len(step)), c.point, step)
		if floats.Norm(trial, math.Inf(1)) > maxLogarithm || rise < enough/1000 {
			break
		}
		value, slope, err := o.value(ctx, trial)
		if err != nil || value >= c.value+1e-4*rise {
			c.point, c.value = trial, value
			return slope, err
		}
		shrink = max(0.1, min(0.5, rise/(2*(rise+c.value-value))))
	}
	return nil, nil
}
