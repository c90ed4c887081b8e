package marginal

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
)

// A climber maximises by BFGS. It keeps its curvature from one set of rows to the next, which gonum's
// optimisers cannot, so that all the rows are visited only a few times.
type climber struct {
	point   []float64
	value   float64
	inverse *mat.SymDense // of minus the Hessian; nil until a step has measured it
	settled bool          // the latest climb ended at a maximum, and not for lack of steps
	// frozen lists coordinates that stay as they are, which confines the climber to a simpler model.
	frozen []int
}

const (
	// enough is the gain in log likelihood that is not worth another step.
	enough   = 0.01
	maxSteps = 300
	// reach is how many times its latest gain a climb can still be expected to make.
	reach = 30
	// maxStride bounds a step's change in any logarithm, and maxLogarithm the logarithms themselves.
	maxStride, maxLogarithm = 2, 705
)

// direction returns the quasi-Newton step.
func (c *climber) direction(gradient []float64) []float64 {
	step := slices.Clone(gradient)
	if c.inverse == nil {
		floats.Scale(0.5/max(floats.Norm(step, math.Inf(1)), enough), step)
		return step
	}
	mat.NewVecDense(len(step), step).MulVec(c.inverse, mat.NewVecDense(len(step), gradient))
	return step
}

// update takes in a step and the fall in the gradient along it.
func (c *climber) update(step, fall []float64) {
	n, bend := len(step), floats.Dot(step, fall)
	if !(bend > 1e-9*floats.Norm(step, 2)*floats.Norm(fall, 2)) {
		if c.inverse != nil { // The slope did not fall, so the steps are too short.
			c.inverse.ScaleSym(3, c.inverse)
		}
		return
	}
	if c.inverse == nil {
		c.inverse = mat.NewSymDense(n, nil)
		for i := range n {
			c.inverse.SetSym(i, i, bend/floats.Dot(fall, fall))
		}
	}
	var image mat.VecDense
	s, y := mat.NewVecDense(n, step), mat.NewVecDense(n, fall)
	image.MulVec(c.inverse, y)
	c.inverse.RankTwo(c.inverse, -1/bend, s, &image)
	c.inverse.SymRankOne(c.inverse, (1+mat.Dot(y, &image)/bend)/bend, s)
}

// climb goes uphill from the point, unless the objective has no value there. It gives up once a rival's value is out of reach.
func (c *climber) climb(ctx context.Context, o *objective, rival float64) error {
	value, slope, err := o.value(ctx, c.point)
	c.value, c.settled = value, true
	if slope == nil {
		return err
	}
	gradient, err := slope(c.frozen)
	gain := math.Inf(1)
	for steps := 0; err == nil; steps++ {
		step := c.direction(gradient)
		rise := floats.Dot(step, gradient)
		c.settled = !(rise > 2*enough || rise > enough/100 && gain > 10*enough)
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
		if c.inverse != nil && rise < 20*enough && math.Abs(gain-rise/2) < rise/10 && len(step) <= 4 {
			c.settled = true
			break
		}
		fall := gradient
		if gradient, err = slope(c.frozen); err == nil {
			c.update(step, floats.SubTo(fall, fall, gradient))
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
