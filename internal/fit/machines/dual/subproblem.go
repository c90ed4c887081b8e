package dual

import (
	"context"
	"math"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A subproblem is a working set with its block of the kernel matrix.
type subproblem[T gram.Float] struct {
	state[T]
	block[T]
	earlier  block[T] // from which it inherited
	packed   gram.Columns[T]
	isPacked bool
	routines *simd.Routines[T]
	floor    T      // the least curvature that rounding lets a pair show
	rising   [2]int // for each range, the variable that can rise with the least gradient
	factor   factor
	// plainSteps is about how many steps for each variable a well-conditioned kernel needs.
	plainSteps float64

	waiting  [2][2][]int32 // for each range, the variables without a row that could rise, and those that could fall
	entering []int
}

var level = simd.Best()

// singleRange bounds the kernel values, and their reciprocals, for which steps are chosen in float32.
const singleRange = 0x1p40

// solve brings the gap within the run's working set down to the tolerance, or else as far as is cheap.
func (p *subproblem[T]) solve(ctx context.Context, r *run, e extremes, tolerance float64) error {
	p.routines = simd.For[T](level)
	p.load(r, e)
	p.plainSteps = 0.7 * max(1, math.Log10(e.gap()/tolerance))
	tolerance /= p.unit
	err := p.start(ctx, r)
	if err == nil {
		err = p.takeSteps(ctx, r, tolerance)
	}
	if double, ok := any(p).(*subproblem[float64]); ok && err == nil && p.stalled {
		r.used |= NewtonSteps
		if err = p.admitAll(ctx, r); err == nil {
			err = newton(ctx, double, tolerance)
		}
	}
	if err != nil {
		p.forget()
	}
	return err
}

// takeSteps alternates between admitting variables and steps on pairs, until the gap is within the tolerance or the steps stall.
func (p *subproblem[T]) takeSteps(ctx context.Context, r *run, tolerance float64) error {
	n, least := len(p.slots), r.largest
	for _, v := range r.working {
		if scale := r.scale[r.row(v)]; 0 < scale && scale < least {
			least = scale
		}
	}
	if p.floor = T(max(1e-150, 0x1p-50*least*least)); simd.Size[T]() == 4 {
		p.floor = T(0x1p-30 * max(1/singleRange, least*least))
	}
	limit := 20 * n
	if r.pairsStall {
		limit = 4 * n
	}
	for count, solved := 16, p.held() == 0; ctx.Err() == nil; solved = p.pairSteps(count, tolerance) {
		admitted, err := p.admit(ctx, r, tolerance)
		if err != nil || solved && admitted == 0 {
			return err
		}
		if count = min(n, 2*count); admitted > 0 {
			count = max(admitted, 24)
		}
		if p.steps >= limit {
			// Newton's method costs about as much as f²/2 steps, for f free variables.
			free := 0
			for i := range n {
				if p.isFree(i) {
					free++
				}
			}
			if p.stalled = p.steps >= limit+free*free/2; p.stalled {
				return nil
			}
		}
	}
	return ctx.Err()
}

// overRelaxation lengthens the steps once there are more than a well-conditioned kernel needs, as they then zigzag.
const overRelaxation = 1.45

// pairSteps takes up to count steps, and reports whether the gap is then within the tolerance.
// Each raises the variable with the least gradient, and lowers the one with which it gains the most.
func (p *subproblem[T]) pairSteps(count int, tolerance float64) bool {
	p.move(p.slot(0), p.slot(0), 0)
	for range count {
		var i, j int
		var gap, gain, delta float64
		for k, span := range p.ranges {
			from, to, up := span[0], span[1], p.rising[k]
			if p.noRise[up] != 0 {
				continue
			}
			row := p.row(up)
			down, groupGap := p.routines.Partner(p.grad[from:to], p.noFall[from:], p.diagonal[from:], row[from:], p.grad[up], p.diagonal[up], p.floor)
			down += from
			rise := float64(p.grad[down] - p.grad[up])
			step := rise / max(float64(p.diagonal[up])+float64(p.diagonal[down])-2*float64(row[down]), float64(p.floor))
			gap = max(gap, float64(groupGap))
			if rise > 0 && p.noFall[down] == 0 && rise*step > gain {
				i, j, gain, delta = up, down, rise*step, step
			}
		}
		if gap <= tolerance || gain == 0 {
			return true
		}
		if float64(p.steps) > p.plainSteps*float64(p.held()) {
			delta *= overRelaxation
		}
		delta = min(delta*p.unit, p.upper[i]-p.beta[i], p.beta[j]-p.lower[j])
		p.set(i, moved(p.beta[i], delta, p.upper[i]))
		p.set(j, moved(p.beta[j], -delta, p.lower[j]))
		p.move(p.row(i), p.row(j), T(delta/p.unit))
		p.steps++
	}
	return false
}

// moved returns beta + delta, or the bound if only rounding keeps the sum from it.
func moved(beta, delta, bound float64) float64 {
	if sum := beta + delta; math.Abs(sum-bound) > 0x1p-51*(math.Abs(beta)+math.Abs(delta)) {
		return sum
	}
	return bound
}

// move updates the gradients for a rise of one variable and a fall of another by delta, given their rows.
func (p *subproblem[T]) move(ki, kj []T, delta T) {
	for k, span := range p.ranges {
		from, to := span[0], span[1]
		p.rising[k] = from + p.routines.Step(p.grad[from:to], p.noRise[from:], ki[from:], kj[from:], delta)
	}
}
