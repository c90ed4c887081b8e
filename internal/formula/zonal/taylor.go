package zonal

import (
	"context"
	"errors"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// ErrNotSmooth reports a kernel without a Taylor series about t = 0.
var ErrNotSmooth = errors.New("the kernel is not smooth at t = 0")

// Taylor encloses a_0 to a_degree of a tree in T, raising the precision until each is accurate or seems to be zero.
// A coefficient that is known to vanish is the exact ball 0.
func Taylor(ctx context.Context, k expr.Node, degree int, opts Options) ([]ball.Ball, error) {
	e := expander{budget: opts.budget(ctx), bits: opts.bits()}
	last := combine(ctx, k, 64).lastDegrees()
	for p := roundUp(e.bits + 48); p <= maxPrecision; p *= 2 {
		taylor := SeriesAt(ctx, k, expr.T, p, half(0), degree+1)
		a, done := taylor.Coefficients, true
		if !a[degree].IsFinite() && int(p) > e.bits+patienceAfter {
			return nil, ErrNotSmooth
		}
		for n := range a {
			if n > last[n%2] && a[n].IsFinite() {
				a[n] = ball.Ball{}
			}
		}
		for n := range a {
			done = done && e.isDone(a, n, patienceAfter)
		}
		if done {
			return a, nil
		}
		if err := e.spend(p, taylor.Work); err != nil {
			return nil, err
		}
	}
	return nil, ErrExhausted
}
