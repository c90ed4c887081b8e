package zonal

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// Options tune [Expand] and [OnBall].
type Options struct {
	// Bits is the relative accuracy sought for each value. The default is 64, and 1 asks only for the signs.
	Bits int
	// Work caps the effort, counted in short ball products, of which about ten million take a second.
	// The default is 50 million.
	Work float64
}

func (o Options) bits() int { return cmp.Or(o.Bits, 64) }

func (o Options) budget(ctx context.Context) *budget { return &budget{cmp.Or(o.Work, 5e7), ctx.Err} }

// A budget counts work rather than time, so that a result does not depend on the machine.
type budget struct {
	left     float64
	canceled func() error
}

// ErrExhausted reports that the work ran out.
var ErrExhausted = errors.New("the limit on work is reached")

// spend charges for some products at a precision, and reports whether to stop.
func (b *budget) spend(p ball.Prec, products int) error {
	if b.left -= float64(products) * (1 + math.Pow(float64(p)/640, 1.7)); b.left < 0 {
		return ErrExhausted
	}
	return b.canceled()
}

// evaluationWork estimates the products in one evaluation of a program.
func evaluationWork(program *expr.BallProgram, p ball.Prec) int {
	function := 5 * int(math.Sqrt(float64(p)))
	work := function
	for _, step := range program.Steps() {
		switch {
		case !step.Varies:
		case step.Op > expr.Neg && step.Op < expr.Gegenbauer, step.Op == expr.Pow && step.Node.B().Op() != expr.Const:
			work += function
		default:
			work += 4 + 4*len(step.Series)
		}
	}
	return work
}
