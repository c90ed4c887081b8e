package algebra

import (
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// A Place is a point or an edge of a region: it gives some variables a value, which may be
// infinite or a formula in the other variables.
type Place struct {
	algebra *Algebra
	limits  map[expr.Node]End
}

// unsigned marks an infinite limit whose sign is unknown.
const unsigned = 2

// Place returns the place at which the given subtrees take the given values.
func (a *Algebra) Place(values map[expr.Node]End) *Place { return &Place{a, values} }

// Value returns the value of n at the place, or the limit there, if that is known and finite.
func (p *Place) Value(n expr.Node) (expr.Node, bool) {
	e := p.anyLimit(n)
	return e.Value, e.Value != expr.Node{}
}

// Diverges reports whether |n| certainly tends to infinity at the place.
func (p *Place) Diverges(n expr.Node) bool { return p.anyLimit(n).Infinite != 0 }

// anyLimit tries each form of n, as one may cancel a 0/0 that another has.
func (p *Place) anyLimit(n expr.Node) End {
	a := p.algebra
	e := p.limit(n)
	if e == (End{}) {
		e = p.limit(a.Normal(n))
	}
	if e == (End{}) {
		e = p.limit(a.Node(slices.DeleteFunc(slices.Clone(a.Reduce(a.Of(n))), p.isFadingLog)))
	}
	return e
}

// isFadingLog reports whether a term is u^p·log(u)^q, with u tending to 0 and p > 0, times something bounded.
func (p *Place) isFadingLog(t Term) bool {
	return slices.ContainsFunc(t.Factors, func(f Factor) bool {
		if f.Base.Op() != expr.Log || p.sign(p.limit(f.Base.A())) != Zero || t.PowerOf(f.Base.A()).Sign() <= 0 {
			return false
		}
		_, rest := t.Split(func(g Factor) bool { return g.Base == f.Base || g.Base == f.Base.A() })
		return p.limit(rest.Node()).Value != expr.Node{}
	})
}

// limit returns the zero End if the limit is unknown.
func (p *Place) limit(n expr.Node) End {
	e, known := p.limits[n]
	switch {
	case known:
		return e
	case !n.Varies() || n.Op().Arity() == 0:
		return End{Value: n}
	}
	e = p.combine(n)
	e.Open = false
	p.limits[n] = e
	return e
}

func (p *Place) combine(n expr.Node) End {
	a, op := p.algebra, n.Op()
	x, y := p.limit(n.A()), End{}
	if op.Arity() == 2 {
		y = p.limit(n.B())
	}
	if x == (End{}) || op.Arity() == 2 && y == (End{}) {
		return End{}
	}
	switch {
	case op == expr.Div:
		return p.times(x, p.inverse(y, n.B()))
	case op == expr.Mul:
		return p.times(x, y)
	case op == expr.Pow:
		return p.power(x, y, n)
	case op == expr.Log && x.Infinite == 0:
		if signs := a.Signs(x.Value); signs != Zero && signs != Positive {
			return End{}
		}
		return a.apply(op, x)
	case x.Infinite == 0 && y.Infinite == 0:
		return End{Value: Rebuild(n, x.Value, y.Value)}
	case op == expr.Add:
		return infiniteSum(x, y)
	case op == expr.Sub:
		return infiniteSum(x, p.times(y, End{Value: expr.Int(-1)}))
	case op == expr.Neg:
		return p.times(x, End{Value: expr.Int(-1)})
	case op == expr.Abs, op == expr.Cosh, op == expr.Sqrt && x.Infinite == 1, op == expr.Log && x.Infinite == 1:
		return Infinity
	case x.Infinite == unsigned || y.Infinite == unsigned:
		return End{}
	case op == expr.Max:
		return a.highest(x, y)
	case op == expr.Min:
		return a.lowest(x, y)
	case op == expr.Exp, op == expr.Sinh, op == expr.Tanh, op == expr.Atan, op == expr.Erf:
		return a.apply(op, x)
	}
	return End{}
}

func infiniteSum(x, y End) End {
	if x.Infinite != 0 && y.Infinite != 0 && (x.Infinite != y.Infinite || x.Infinite == unsigned) {
		return End{}
	}
	return x.plus(y)
}

func (p *Place) sign(e End) Signs {
	switch {
	case e == End{}:
		return anySign
	case e.Infinite == unsigned:
		return Negative | Positive
	}
	return p.algebra.endSign(e)
}

func (p *Place) times(x, y End) End {
	if x.Value != (expr.Node{}) && y.Value != (expr.Node{}) {
		return End{Value: x.Value.Times(y.Value)}
	}
	switch u, v := p.sign(x), p.sign(y); {
	case !(u | v).Nonzero():
		return End{}
	case u == Negative|Positive || v == Negative|Positive:
		return End{Infinite: unsigned}
	case u == v:
		return End{Infinite: 1}
	}
	return End{Infinite: -1}
}

// inverse returns the limit of 1/n, given the limit of n.
func (p *Place) inverse(e End, n expr.Node) End {
	switch signs := p.sign(e); {
	case e.Infinite != 0:
		return End{Value: zero}
	case signs.Nonzero():
		return End{Value: one.Over(e.Value)}
	case signs != Zero:
		return End{}
	case p.algebra.Signs(n).Nonnegative():
		return End{Infinite: 1}
	case p.algebra.Signs(n).Nonpositive():
		return End{Infinite: -1}
	}
	return End{Infinite: unsigned}
}

func (p *Place) power(base, exponent End, n expr.Node) End {
	signs := p.sign(exponent)
	switch {
	case exponent.Infinite != 0:
		return End{}
	case base.Infinite == 0 && (signs == Positive || p.sign(base).Nonzero()):
		return End{Value: base.Value.To(exponent.Value)}
	case signs == Negative && base.Infinite != 0:
		return End{Value: zero}
	case signs == Negative:
		base = p.inverse(base, n.A())
	case signs != Positive:
		return End{}
	}
	if base.Infinite == 0 || base.Infinite == 1 {
		return End{Infinite: base.Infinite}
	}
	return End{Infinite: unsigned}
}
