// Package gram is the engine under every learner: it computes blocks of a kernel matrix K, and products K·v, for any formula.
//
// Each selection of columns in the formula has its rows packed once. A tile routine sums their products
// or differences, and the formula is applied while the tile is still in the cache, so a product K·v
// never stores K. Rows are kept in the narrowest form that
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

// levelKey marks the instruction set that a test puts on a context.
type levelKey struct{}

func instructions(ctx context.Context) simd.Level {
	if level, ok := ctx.Value(levelKey{}).(simd.Level); ok {
		return level
	}
	return simd.Best()
}

// An UndefinedError reports a pair of rows at which the kernel has no finite value, or a row that it does not take.
type UndefinedError struct {
	Kernel      string
	Row, Column int     // counted from 0; Column is a row of the matrix or a point of the basis
	Value       float64 // NaN, infinite, or too large for float32
	// Negative names the feature, if the fault is that Value is negative in Row and the variable Kernel takes none such.
	Negative string

	variables           string // their values there
	sameRows, overflows bool
}

// Overflows reports whether the kernel is too large there, and not outside its domain.
func (e *UndefinedError) Overflows() bool { return e.overflows }

func (e *UndefinedError) Error() string {
	if e.Negative != "" {
		return fmt.Sprintf("%s takes no negative values, but row %d has one in %s", e.Kernel, e.Row+1, e.Negative)
	}
	place, fault := fmt.Sprintf("row %d", e.Row+1), "is undefined"
	if e.sameRows {
		place = fmt.Sprintf("rows %d and %d", e.Row+1, e.Column+1)
	}
	if e.overflows {
		fault = "overflows or has a pole"
	}
	if e.variables != "" {
		place += ", where " + e.variables
	}
	return fmt.Sprintf("kernel %s %s at %s", e.Kernel, fault, place)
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
