package zonal

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/series"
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

func (o Options) budget(ctx context.Context) *budget { return &budget{cmp.Or(o.Work, 5e7), ctx} }

// A budget counts work rather than time, so that a result does not depend on the machine.
type budget struct {
	left float64
	ctx  context.Context
}

// ErrExhausted reports that the work ran out.
var ErrExhausted = errors.New("the limit on work is reached")

// spend charges for some products at a precision, and reports whether to stop.
func (b *budget) spend(p ball.Prec, products int) error {
	work := weighted(p, products)
	b.left -= work
	if b.left < 0 {
		effort.Spend(b.ctx, max(0, work+b.left))
		return ErrExhausted
	}
	effort.Spend(b.ctx, work)
	return b.ctx.Err()
}

// weighted counts products at a precision in short ones.
func weighted(p ball.Prec, products int) float64 {
	return float64(products) * (1 + math.Pow(float64(p)/640, 1.7))
}

// evaluationWork estimates the products in one evaluation of a program.
func evaluationWork(program *expr.BallProgram, p ball.Prec) int {
	function := 5 * int(math.Sqrt(float64(p)))
	work := function
	for _, step := range program.Steps() {
		switch {
		case !step.Varies:
		case step.Op == expr.Matern:
			work += 20 * function
		case step.Op > expr.Neg && step.Op < expr.Gegenbauer, step.Op == expr.Pow && step.Node.B().Op() != expr.Const:
			work += function
		default:
			work += 4 + 4*len(step.Series)
		}
	}
	return work
}

// SpendOnValues announces the work of evaluating a program some times.
func SpendOnValues(ctx context.Context, program *expr.BallProgram, p ball.Prec, count int) {
	effort.Spend(ctx, weighted(p, count*evaluationWork(program, p)))
}

// seriesWork estimates the products in expanding a tree to some terms, or only its parts that are polynomials.
func seriesWork(k expr.Node, terms int64, onlyPolynomials bool) (work float64) {
	expr.Fold(k, func(n expr.Node, a, b int64) int64 {
		work += 4
		switch {
		case !n.Varies():
			return 0
		case n.Op().Arity() == 0:
			return 1
		}
		degree := min(degreeOf(n, a, b), unbounded)
		if onlyPolynomials && n.Op() == expr.Div && b < unbounded {
			degree = a // if it leaves no remainder
		}
		if onlyPolynomials && degree == unbounded {
			return degree
		}
		length, first, second := min(degree+1, terms), min(a+1, terms), min(b+1, terms)
		switch n.Op() {
		case expr.Add, expr.Sub, expr.Neg:
			work += float64(2 * length)
		case expr.Mul, expr.Div:
			work += float64(length * (2 + min(first, second)/2))
		case expr.Gegenbauer:
			_, b := n.Series()
			work += float64(int64(len(b)) * length * 4 * (8 + first))
		default:
			work += float64(length * (4 + first))
		}
		return degree
	})
	return work
}

// SpendOnSimplifying announces the work of [expr.Simplify], and so of [OnSphere].
func SpendOnSimplifying(ctx context.Context, k expr.Node) {
	nodes := expr.Nodes(k)
	effort.Spend(ctx, 50*float64(len(nodes)))
	if slices.ContainsFunc(nodes, func(n expr.Node) bool { return n.Op() == expr.Div && n != expr.Cosine() && n.B().Varies() }) {
		SpendOnPolynomials(ctx, k)
	}
}

// SpendOnPolynomials announces the work of [expr.Polynomial], which has a limit of its own.
func SpendOnPolynomials(ctx context.Context, k expr.Node) {
	const perRational, most = 3, 5e6
	words := 1.0
	for _, n := range expr.Nodes(k) {
		if n.Op() == expr.Const {
			v := n.Rat()
			words = max(words, float64(v.Num().BitLen()+v.Denom().BitLen())/128)
		}
	}
	effort.Spend(ctx, min(perRational*words*words*seriesWork(k, unbounded, true), most))
}

// Polynomial is [expr.Polynomial] in T, with its work announced.
func Polynomial(ctx context.Context, k expr.Node) ([]*big.Rat, bool) {
	SpendOnPolynomials(ctx, k)
	return expr.Polynomial(k, dot)
}

// SeriesAt is [series.Program.Taylor], with its work announced.
func SeriesAt(ctx context.Context, k expr.Node, variable expr.Op, p ball.Prec, at *big.Rat, terms int) series.Series {
	const exactTerms, perRational = 24, 8
	effort.Spend(ctx, weighted(p, 1)*seriesWork(k, int64(terms), false)+perRational*seriesWork(k, int64(min(terms, exactTerms)), false))
	return series.Compile(k, variable, p).Taylor(at, terms)
}
