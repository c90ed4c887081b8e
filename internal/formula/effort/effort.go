// Package effort limits a search by counting its work, so that its result does not depend on the machine.
//
// The unit is a short product of balls, of which about ten million take a second. A routine announces
// its work with [Spend] before it does it. If that is over the limit, the innermost [Within] returns at once,
// so no routine in between sees a partial result. A metered context serves one goroutine.
package effort

import (
	"context"
	"math"
)

type meter struct{ spent, limit float64 }

type meterKey struct{}

// exhausted unwinds the stack from [Spend] to [Within].
type exhausted struct{}

// Metered returns a context that counts work, with no limit so far.
func Metered(ctx context.Context) context.Context {
	return context.WithValue(ctx, meterKey{}, &meter{limit: math.Inf(1)})
}

// Within returns the result of a task, or the zero T if the task would spend more than work or than
// a limit around it, or if ctx ends. The context must be metered.
func Within[T any](ctx context.Context, work float64, task func() T) (result T) {
	m := ctx.Value(meterKey{}).(*meter)
	outer := m.limit
	m.limit = min(outer, m.spent+work)
	defer func() {
		m.limit = outer
		if cause := recover(); cause != nil && cause != (exhausted{}) {
			panic(cause)
		}
	}()
	return task()
}

// Spend announces some work. It does nothing outside [Within].
func Spend(ctx context.Context, work float64) {
	m, _ := ctx.Value(meterKey{}).(*meter)
	if m == nil || math.IsInf(m.limit, 1) {
		return
	}
	if m.spent+work > m.limit || ctx.Err() != nil {
		panic(exhausted{})
	}
	m.spent += work
}
