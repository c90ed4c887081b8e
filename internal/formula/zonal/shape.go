package zonal

import (
	"context"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// A shape is what the form of a tree says of its parity and degree.
type shape struct {
	parts  [2]bool // whether it may have an even part, and an odd part
	degree int     // an upper bound, or unbounded
}

const unbounded = math.MaxInt32 / 2

var (
	even  = [2]bool{true, false}
	odd   = [2]bool{false, true}
	mixed = [2]bool{true, true}
)

func shapeOf(root expr.Node) shape {
	return expr.Fold(root, func(n expr.Node, a, b shape) shape {
		switch {
		case !n.Varies():
			return shape{even, 0}
		case n.Op().Arity() == 0:
			return shape{odd, 1}
		}
		return shape{partsOf(n, a.parts, b.parts), int(min(degreeOf(n, int64(a.degree), int64(b.degree)), unbounded))}
	})
}

func degreeOf(n expr.Node, a, b int64) int64 {
	switch op := n.Op(); {
	case op == expr.Neg, op == expr.Add, op == expr.Sub, op == expr.Div && b == 0:
		return max(a, b)
	case op == expr.Mul:
		return a + b
	case op == expr.Gegenbauer:
		_, series := n.Series()
		return a * int64(len(series)-1)
	case op == expr.Pow:
		if power, ok := n.B().Int(); ok && power > 0 {
			return a * int64(power)
		}
	}
	return unbounded
}

func partsOf(n expr.Node, a, b [2]bool) [2]bool {
	switch {
	case a == mixed || b == mixed:
		return mixed
	case a == even && b != odd:
		return even
	}
	switch n.Op() {
	case expr.Neg, expr.Sin, expr.Sinh, expr.Tanh, expr.Asin, expr.Atan, expr.Erf, expr.Sign:
		return odd
	case expr.Cos, expr.Cosh, expr.Abs:
		return even
	case expr.Add, expr.Sub:
		return [2]bool{a[0] || b[0], true}
	case expr.Mul, expr.Div:
		return [2]bool{a == b, a != b}
	case expr.Pow:
		power, ok := n.B().Int()
		return [2]bool{!ok || power%2 == 0, !ok || power%2 != 0}
	case expr.Gegenbauer:
		var parts [2]bool
		_, series := n.Series()
		for i, c := range series {
			parts[i%2] = parts[i%2] || c.Sign() != 0
		}
		return parts
	default:
		return mixed
	}
}

// maxMultiplier bounds the degree of the polynomials in a combination, and maxTerms their number.
const (
	maxMultiplier = 128
	maxTerms      = 64
)

// A combination writes a tree as Σ multiplier(t)·atom(t), where an atom is 1 or a subtree that is no such sum.
type combination []term

type term struct {
	atom       expr.Node
	multiplier []ball.Ball
}

func alone(atom expr.Node) combination { return combination{{atom, []ball.Ball{ball.Int(1)}}} }

func (c combination) isPolynomial() bool { return len(c) == 1 && c[0].atom == one }

// combine splits a tree into a combination. It writes acos as π/2 − asin, and max and min by abs,
// which shows the parity of the arc-cosine kernels and of the rectifier.
func combine(ctx context.Context, root expr.Node, p ball.Prec) combination {
	constant := func(v ball.Ball) []ball.Ball { return []ball.Ball{v} }
	plus, minus, halved := constant(ball.Int(1)), constant(ball.Int(-1)), constant(ball.Float(0.5))
	constants := map[expr.Node]ball.Ball{}
	for _, step := range expr.CompileBall(root, p).Steps() {
		constants[step.Node] = step.Value
	}
	return expr.Fold(root, func(n expr.Node, a, b combination) combination {
		var c combination
		switch op := n.Op(); {
		case !n.Varies():
			c = combination{{one, constant(constants[n])}}
		case n == dot:
			c = combination{{one, []ball.Ball{{}, ball.Int(1)}}}
		case op == expr.Neg:
			c = c.add(p, minus, a)
		case op == expr.Add:
			c = a.add(p, plus, b)
		case op == expr.Sub:
			c = a.add(p, minus, b)
		case op == expr.Mul && a.isPolynomial():
			c = c.add(p, a[0].multiplier, b)
		case op == expr.Mul && b.isPolynomial():
			c = c.add(p, b[0].multiplier, a)
		case op == expr.Div && !n.B().Varies():
			c = c.add(p, constant(p.Div(ball.Int(1), b[0].multiplier[0])), a)
		case op == expr.Div && a.isPolynomial() && isEndFactor(n.B()):
			c = c.add(p, a[0].multiplier, alone(n.B().To(expr.Int(-1))))
		case op == expr.Pow && a.isPolynomial() && shapeOf(n).degree <= maxMultiplier:
			power, _ := n.B().Int()
			for c = a; power > 1; power-- {
				c = combination{}.add(p, a[0].multiplier, c)
			}
		case op == expr.Acos:
			c = combination{{one, constant(p.Pi().Scale(-1))}}.add(p, minus, alone(expr.Unary(expr.Asin, n.A())))
		case op == expr.Max:
			c = c.add(p, halved, a.add(p, plus, b).add(p, plus, alone(expr.Unary(expr.Abs, n.A().Minus(n.B())))))
		case op == expr.Min:
			c = c.add(p, halved, a.add(p, plus, b).add(p, minus, alone(expr.Unary(expr.Abs, n.A().Minus(n.B())))))
		}
		for _, t := range c {
			effort.Spend(ctx, float64(len(c)+8*len(t.multiplier)))
		}
		if c == nil || len(c) > maxTerms || slices.ContainsFunc(c, func(t term) bool { return len(t.multiplier) > maxMultiplier+1 }) {
			return alone(n)
		}
		return c
	})
}

// add returns c + factor(t)·other.
func (c combination) add(p ball.Prec, factor []ball.Ball, other combination) combination {
	c = slices.Clone(c)
	for _, t := range other {
		i := slices.IndexFunc(c, func(u term) bool { return u.atom == t.atom })
		if i < 0 {
			i, c = len(c), append(c, term{atom: t.atom})
		}
		sum := make([]ball.Ball, max(len(c[i].multiplier), len(factor)+len(t.multiplier)-1))
		copy(sum, c[i].multiplier)
		for j, x := range factor {
			for k, y := range t.multiplier {
				sum[j+k] = p.Add(sum[j+k], p.Mul(x, y))
			}
		}
		c[i].multiplier = sum
	}
	return c
}

// lastDegrees returns the even and the odd degree above which every b_n of that parity is zero.
func (c combination) lastDegrees() [2]int {
	last := [2]int{-1, -1}
	for _, t := range c {
		s := shapeOf(t.atom)
		for m, coefficient := range t.multiplier {
			for part, present := range s.parts {
				if present && !coefficient.IsZero() {
					last[(part+m)%2] = max(last[(part+m)%2], s.degree+m)
				}
			}
		}
	}
	return last
}

// PolynomialDegree returns a bound on the degree of a tree in T whose form is that of a polynomial.
func PolynomialDegree(k expr.Node) (int, bool) {
	degree := shapeOf(k).degree
	return degree, degree < unbounded
}
