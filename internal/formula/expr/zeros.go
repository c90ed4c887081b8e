package expr

import "math"

// forms remembers what the form of each node says about its values.
type forms struct {
	signs      map[Node]int
	cancelling map[Node]bool
}

func (f forms) isNonnegative(n Node) bool { return f.leastSign(n) >= 0 }

// leastSign returns 1 if the form of n keeps it positive, 0 if it may also be zero, and otherwise −1.
func (f forms) leastSign(root Node) int {
	return foldInto(f.signs, root, func(n Node, a, b int) int {
		if !n.Varies() {
			if v := n.Value(); v >= 0 {
				return int(sign(v))
			}
			return -1
		}
		switch n.Op() {
		case Exp, Cosh, Matern:
			return 1
		case R, S, Theta, Manhattan, Chi2, Overlap, Same, Acos:
			return 0
		case Abs, Sqrt:
			return max(a, 0)
		case Tanh, Sinh, Asin, Atan, Erf:
			return a
		case Add:
			if isUnion(n) {
				return 0
			}
			if min(a, b) >= 0 {
				return max(a, b)
			}
		case Mul, Div, Min:
			if n.A() == n.B() {
				return max(a, 0)
			}
			return min(a, b)
		case Max:
			return max(a, b)
		case Pow:
			if power, whole := n.B().Int(); !whole || power%2 == 0 {
				return max(a, 0)
			}
			return a
		default:
		}
		return -1
	})
}

// isUnion reports whether n is t + r², which is ‖x‖² + ‖y‖² − t and so never less than |t|.
func isUnion(n Node) bool {
	is := func(t, square Node) bool { return t.Op() == T && square == Variable(R, t.Selection()).To(two) }
	return n.Op() == Add && (is(n.A(), n.B()) || is(n.B(), n.A()))
}

// foldInto is [Fold] with results that outlast the call.
func foldInto[V any](results map[Node]V, n Node, visit func(n Node, a, b V) V) V {
	v, done := results[n]
	if !done && n != (Node{}) {
		v = visit(n, foldInto(results, n.A(), visit), foldInto(results, n.B(), visit))
		results[n] = v
	}
	return v
}

// mayCancel reports whether n can lose its relative accuracy where it is small.
func (f forms) mayCancel(root Node) bool {
	return foldInto(f.cancelling, root, func(n Node, a, b bool) bool {
		switch op := n.Op(); {
		case !n.Varies() || isAtom(n) || isUnion(n) || op == Exp || op == Cosh:
			return false
		case op == Add:
			return !f.isNonnegative(n) || a || b
		case op == Log:
			return !isAtom(n.A())
		default:
			return a || b || op == Sub || op == Sin || op == Cos || op == Acos || op == Gegenbauer
		}
	})
}

// solve returns the values of the subtree x at which n, a function of x alone, equals y.
// It undoes one operator at a time, and reports false where it cannot be sure to have found them all.
func (f forms) solve(n, x Node, y float64) (roots []float64, complete bool) {
	switch {
	case n == x:
		return []float64{y}, true
	case !isFinite(y) || y <= 0 && f.leastSign(n) > 0:
		return nil, true
	case n.Op().Arity() == 1:
		return f.solveUnary(n, x, y)
	case n.A().Varies() != n.B().Varies():
		return f.solveWithConstant(n, x, y)
	case y == 0 && n.Op() == Mul && n.A() != n.B():
		left, allLeft := f.solve(n.A(), x, 0)
		right, allRight := f.solve(n.B(), x, 0)
		return append(left, right...), allLeft && allRight
	case y == 0 && (n.Op() == Mul || n.Op() == Div || n.Op() == Pow):
		return f.solve(n.A(), x, 0)
	}
	return nil, false
}

var inverses = map[Op]func(float64) float64{
	Neg: func(y float64) float64 { return -y }, Sqrt: func(y float64) float64 { return y * y },
	Exp: math.Log, Log: math.Exp, Tanh: math.Atanh, Sinh: math.Asinh, Erf: math.Erfinv,
	Asin: math.Sin, Acos: math.Cos, Atan: math.Tan,
}

func (f forms) solveUnary(n, x Node, y float64) ([]float64, bool) {
	switch inverse := inverses[n.Op()]; {
	case inverse != nil:
		return f.solve(n.A(), x, inverse(y))
	case n.Op() == Abs:
		return f.solveEither(n.A(), x, y)
	case n.Op() == Cosh:
		return f.solveEither(n.A(), x, math.Acosh(y))
	}
	return nil, false
}

// solveEither solves n = ±y.
func (f forms) solveEither(n, x Node, y float64) ([]float64, bool) {
	roots, complete := f.solve(n, x, y)
	if y == 0 || f.isNonnegative(n) {
		return roots, complete
	}
	more, all := f.solve(n, x, -y)
	return append(roots, more...), complete && all
}

func (f forms) solveWithConstant(n, x Node, y float64) ([]float64, bool) {
	operand, constant, first := n.A(), n.B(), n.A().Varies()
	if !first {
		operand, constant = constant, operand
	}
	switch op, c := n.Op(), constant.Value(); {
	case op == Add:
		return f.solve(operand, x, y-c)
	case op == Mul:
		return f.solve(operand, x, y/c)
	case op == Sub && first:
		return f.solve(operand, x, y+c)
	case op == Sub:
		return f.solve(operand, x, c-y)
	case op == Div && first:
		return f.solve(operand, x, y*c)
	case op == Div:
		return f.solve(operand, x, c/y)
	case op == Pow && !first:
		return f.solve(operand, x, math.Log(y)/math.Log(c))
	case op == Pow && math.Mod(c, 2) == 0:
		return f.solveEither(operand, x, math.Pow(y, 1/c))
	case op == Pow:
		return f.solve(operand, x, math.Copysign(math.Pow(math.Abs(y), 1/c), y))
	}
	return nil, false
}
