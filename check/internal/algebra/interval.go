package algebra

import (
	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// An End is one end of an interval: a constant formula, so that π/π is exactly 1, or an infinity.
type End struct {
	Value    expr.Node
	Infinite int  // −1 or 1, in place of Value
	Open     bool // the end itself is never reached
}

// An Interval holds all the values of a formula.
type Interval struct{ Lo, Hi End }

// Infinity is the upper end of an unbounded interval.
var Infinity = End{Infinite: 1, Open: true}

var everything = Interval{Infinity.negated(), Infinity}

// Closed returns [lo, hi].
func Closed(lo, hi expr.Node) Interval { return Interval{End{Value: lo}, End{Value: hi}} }

func (e End) negated() End {
	if e.Infinite != 0 {
		return End{Infinite: -e.Infinite, Open: true}
	}
	return End{Value: expr.Unary(expr.Neg, e.Value), Open: e.Open}
}

func (i Interval) negated() Interval { return Interval{i.Hi.negated(), i.Lo.negated()} }

func (e End) plus(f End) End {
	switch {
	case e.Infinite != 0:
		return e
	case f.Infinite != 0:
		return f
	}
	return End{Value: e.Value.Plus(f.Value), Open: e.Open || f.Open}
}

func (a *Algebra) endSign(e End) Signs {
	if e.Infinite != 0 {
		return signOf(e.Infinite)
	}
	return a.Signs(e.Value)
}

// compare returns the sign of e − f.
func (a *Algebra) compare(e, f End) Signs {
	if e.Infinite != 0 && e.Infinite == f.Infinite {
		return Zero
	}
	return a.endSign(e.plus(f.negated()))
}

// lowest returns the least of the ends, or −∞ if two cannot be compared.
func (a *Algebra) lowest(ends ...End) End {
	least := ends[0]
	for _, e := range ends[1:] {
		switch a.compare(e, least) {
		case Negative:
			least = e
		case Zero:
			least.Open = least.Open && e.Open
		case Positive:
		default:
			return everything.Lo
		}
	}
	return least
}

func (a *Algebra) highest(ends ...End) End {
	negated := make([]End, len(ends))
	for i, e := range ends {
		negated[i] = e.negated()
	}
	return a.lowest(negated...).negated()
}

// Range encloses the values of n where it is defined, by interval arithmetic on the tree as it stands.
func (a *Algebra) Range(n expr.Node) Interval {
	if !n.Varies() {
		return Closed(n, n)
	}
	i, known := a.ranges[n]
	if !known {
		effort.Spend(a.ctx, 60)
		i = a.enclose(n)
		a.ranges[n] = i
	}
	return i
}

// Assume records that the values of n lie in an interval. It has no effect on ranges that were already found.
func (a *Algebra) Assume(n expr.Node, i Interval) { a.ranges[n] = i }

func (a *Algebra) enclose(n expr.Node) Interval {
	op := n.Op()
	if op.Arity() == 0 {
		if v, ok := a.variables[op]; ok {
			return v
		}
		return everything
	}
	x := a.Range(n.A())
	switch op {
	case expr.Neg:
		return x.negated()
	case expr.Add, expr.Sub:
		y := a.Range(n.B())
		if op == expr.Sub {
			y = y.negated()
		}
		return Interval{x.Lo.plus(y.Lo), x.Hi.plus(y.Hi)}
	case expr.Mul:
		return a.productRange(x, a.Range(n.B()))
	case expr.Div:
		return a.productRange(x, a.reciprocalRange(a.Range(n.B())))
	case expr.Pow:
		return a.powerRange(x, n.B())
	case expr.Sqrt:
		return a.powerRange(x, half)
	case expr.Abs:
		return a.absRange(x)
	case expr.Cosh:
		return a.increasing(op, a.absRange(x))
	case expr.Sin, expr.Cos:
		return Closed(expr.Int(-1), one)
	case expr.Matern:
		return Closed(zero, one)
	case expr.Max:
		return a.maxRange(x, a.Range(n.B()))
	case expr.Min:
		return a.maxRange(x.negated(), a.Range(n.B()).negated()).negated()
	case expr.Acos:
		return a.Range(halfPi.Minus(expr.Unary(expr.Asin, n.A())))
	case expr.Asin:
		return a.increasing(op, a.atLeast(a.atLeast(x, expr.Int(-1)).negated(), expr.Int(-1)).negated())
	case expr.Log:
		return a.increasing(op, a.atLeast(x, zero))
	case expr.Exp, expr.Sinh, expr.Tanh, expr.Atan, expr.Erf:
		return a.increasing(op, x)
	default:
		return everything
	}
}

// atLeast cuts off the part of i that lies below a function's domain.
func (a *Algebra) atLeast(i Interval, bound expr.Node) Interval {
	if !a.compare(i.Lo, End{Value: bound}).Nonnegative() {
		i.Lo = End{Value: bound}
	}
	return i
}

func (a *Algebra) increasing(op expr.Op, i Interval) Interval {
	return Interval{a.apply(op, i.Lo), a.apply(op, i.Hi)}
}

// limitsAtInfinity holds the finite limits of the increasing functions at +∞. All are odd.
var limitsAtInfinity = map[expr.Op]expr.Node{expr.Tanh: one, expr.Erf: one, expr.Atan: halfPi}

// apply returns an increasing function's value or limit at e.
func (a *Algebra) apply(op expr.Op, e End) End {
	limit, saturates := limitsAtInfinity[op]
	switch {
	case op == expr.Log && a.endSign(e) == Zero:
		return everything.Lo
	case e.Infinite == 0:
		return End{Value: expr.Unary(op, e.Value), Open: e.Open}
	case op == expr.Exp && e.Infinite < 0:
		return End{Value: zero, Open: true}
	case saturates:
		return End{Value: expr.Int(e.Infinite).Times(limit), Open: true}
	}
	return e
}

func (a *Algebra) absRange(i Interval) Interval {
	switch signs := a.signsIn(i); {
	case signs.Nonnegative():
		return i
	case signs.Nonpositive():
		return i.negated()
	}
	return Interval{End{Value: zero}, a.highest(i.Hi, i.Lo.negated())}
}

func (a *Algebra) maxRange(x, y Interval) Interval {
	lo := x.Lo
	if a.compare(y.Lo, lo).Nonnegative() {
		lo = y.Lo
	}
	return Interval{lo, a.highest(x.Hi, y.Hi)}
}

func (a *Algebra) productRange(x, y Interval) Interval {
	var corners []End
	for _, e := range []End{x.Lo, x.Hi} {
		for _, f := range []End{y.Lo, y.Hi} {
			u, v := a.endSign(e), a.endSign(f)
			switch {
			case u == anySign || v == anySign:
				return everything
			case u == Zero || v == Zero:
				corners = append(corners, End{Value: zero, Open: (u != Zero || e.Open) && (v != Zero || f.Open)})
			case e.Infinite == 0 && f.Infinite == 0:
				corners = append(corners, End{Value: e.Value.Times(f.Value), Open: e.Open || f.Open})
			case u == v:
				corners = append(corners, Infinity)
			default:
				corners = append(corners, everything.Lo)
			}
		}
	}
	return Interval{a.lowest(corners...), a.highest(corners...)}
}

func (a *Algebra) reciprocalRange(i Interval) Interval {
	switch signs := a.signsIn(i); {
	case signs == Zero || !signs.Nonnegative() && !signs.Nonpositive():
		return everything
	case signs.Nonpositive():
		return a.reciprocalRange(i.negated()).negated()
	}
	result := Interval{End{Value: zero, Open: true}, Infinity}
	if i.Hi.Infinite == 0 && a.endSign(i.Hi) == Positive {
		result.Lo = End{Value: one.Over(i.Hi.Value), Open: i.Hi.Open}
	}
	if a.endSign(i.Lo) == Positive {
		result.Hi = End{Value: one.Over(i.Lo.Value), Open: i.Lo.Open}
	}
	return result
}

func (a *Algebra) powerRange(base Interval, exponent expr.Node) Interval {
	if exponent.Varies() {
		if a.signsIn(base) != Positive {
			return everything
		}
		return a.increasing(expr.Exp, a.productRange(a.Range(exponent), a.increasing(expr.Log, base)))
	}
	switch a.Signs(exponent) {
	case Negative:
		return a.reciprocalRange(a.powerRange(base, expr.Unary(expr.Neg, exponent)))
	case Positive:
	default:
		return everything
	}
	switch p := a.Of(exponent).Rat(); {
	case p == nil && !a.signsIn(base).Nonnegative():
		return everything // the exponent may be an integer in disguise
	case p == nil || !p.IsInt():
		base = a.atLeast(base, zero)
	case p.Num().Bit(0) == 0:
		base = a.absRange(base)
	}
	for _, e := range []*End{&base.Lo, &base.Hi} {
		if a.endSign(*e) == Zero {
			e.Value = zero
		} else if e.Infinite == 0 {
			e.Value = e.Value.To(exponent)
		}
	}
	return base
}
