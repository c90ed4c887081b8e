// Package gram computes blocks of a kernel matrix K, and products K·v, for any formula.
//
// A block is a matrix product of packed rows, to which the formula is applied while each tile is
// still in the cache, so a product K·v never stores K. Rows are kept in the narrowest form that
// is exact: bits, bytes, floats or an inverted index. An entry depends only on its two rows and
// on the precision: never on the thread count, nor on what else is computed in the same call.
//
// A [Matrix] is K over one set of rows, a [Basis] gives the kernel values between new rows and
// fixed points, and an [Expansion] gives weighted sums of those.
package gram

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// Float is a type that kernel values are computed in.
type Float interface{ float32 | float64 }

// A Precision is the arithmetic for kernel values. Sums of them are always taken in float64.
type Precision uint8

// The precisions.
const (
	Double Precision = iota // float64
	Single                  // float32, about twice as fast
)

func (p Precision) String() string { return [...]string{"float64", "float32"}[p] }

// Options are the resources for a computation. The zero value suits the machine.
type Options struct {
	Threads int   // 0 means all
	Memory  int64 // in bytes; 0 means half of what the machine or its control group has
}

// Budget returns the memory in bytes that the options allow.
func (o Options) Budget() int64 {
	if o.Memory > 0 {
		return o.Memory
	}
	return machineBudget()
}

var machineBudget = sync.OnceValue(func() int64 {
	total := uint64(math.MaxInt)
	for _, limit := range []memlimit.Provider{memlimit.FromSystem, memlimit.FromCgroup} {
		if bytes, err := limit(); err == nil && bytes > 0 {
			total = min(total, bytes)
		}
	}
	return int64(total / 2)
})

// Reserve returns an error that gives the estimate if a job needs more bytes than the budget.
func (o Options) Reserve(job string, bytes int64) error {
	if budget := o.Budget(); bytes > budget {
		return fmt.Errorf("%s needs about %d MB, which is over the budget of %d MB: raise --memory, or use fewer rows or columns",
			job, bytes/1e6+1, budget/1e6)
	}
	return nil
}

// levelKey marks the instruction set that a test puts on a context.
type levelKey struct{}

func instructions(ctx context.Context) simd.Level {
	if level, ok := ctx.Value(levelKey{}).(simd.Level); ok {
		return level
	}
	return simd.Best()
}

// An UndefinedError reports a pair of rows at which the kernel has no finite value.
type UndefinedError struct {
	Kernel      string
	Row, Column int     // counted from 0; Column is a row of the matrix or a point of the basis
	T, R        float64 // the variables there
	Value       float64 // NaN, infinite, or too large for float32
	sameRows    bool
}

// Overflows reports whether the kernel is too large there, and not outside its domain.
func (e *UndefinedError) Overflows() bool {
	return !math.IsNaN(e.Value) || !isFinite(e.T) || !isFinite(e.R*e.R)
}

func (e *UndefinedError) Error() string {
	place, fault := fmt.Sprintf("row %d", e.Row+1), "is undefined"
	if e.sameRows {
		place = fmt.Sprintf("rows %d and %d", e.Row+1, e.Column+1)
	}
	if e.Overflows() {
		fault = "overflows or has a pole"
	}
	return fmt.Sprintf("kernel %s %s at %s, where t = %.6g and r = %.6g", e.Kernel, fault, place, e.T, e.R)
}

// IsUndefined reports whether err is an [*UndefinedError]. One that [Single] gives may be only its overflow.
func IsUndefined(err error) bool {
	_, ok := errors.AsType[*UndefinedError](err)
	return ok
}

// indices are row numbers. Without a list, they count up from an offset.
type indices struct {
	list     []int
	from, to int
}

func listed(list []int, all int) indices {
	if list == nil {
		return indices{to: all}
	}
	return indices{list: list, to: len(list)}
}

func (x indices) len() int { return x.to - x.from }

func (x indices) at(i int) int {
	if x.list == nil {
		return x.from + i
	}
	return x.list[x.from+i]
}

func (x indices) slice(from, to int) indices { return indices{x.list, x.from + from, x.from + to} }

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }
