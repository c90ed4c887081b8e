package algebra

import (
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
)

// Of returns the normal form of n. Its bases are variables, pi, integers, sums, and functions of
// normal forms. It writes sinh and cosh through exp, acos through asin, and max and min through
// the hinge max(u, 0).
func (a *Algebra) Of(n expr.Node) Sum {
	s, known := a.forms[n]
	if !known {
		s = a.expand(n)
		effort.Spend(a.ctx, 10+s.work())
		a.forms[n] = s
	}
	return s
}

func (a *Algebra) expand(n expr.Node) Sum {
	x, y := n.A(), n.B()
	switch op := n.Op(); op {
	case expr.Const:
		return constant(n.Rat())
	case expr.Neg:
		return a.Of(x).negated()
	case expr.Add:
		return add(a.Of(x), a.Of(y))
	case expr.Sub:
		return add(a.Of(x), a.Of(y).negated())
	case expr.Mul:
		return a.multiply(a.Of(x), a.Of(y))
	case expr.Div:
		return a.multiply(a.Of(x), a.raise(y, big.NewRat(-1, 1)))
	case expr.Sqrt:
		return a.raise(x, big.NewRat(1, 2))
	case expr.Pow:
		return a.generalPower(x, y)
	case expr.Exp:
		return a.exp(a.Of(x))
	case expr.Log:
		return a.log(x)
	case expr.Sinh:
		return add(a.exp(a.Of(x)), a.exp(a.Of(x).negated()).negated()).scaled(half.Rat())
	case expr.Cosh:
		return add(a.exp(a.Of(x)), a.exp(a.Of(x).negated())).scaled(half.Rat())
	case expr.Acos:
		return add(a.Of(halfPi), a.asin(a.Of(x)).negated())
	case expr.Asin:
		return a.asin(a.Of(x))
	case expr.Sin, expr.Cos:
		return a.circular(op, a.Of(x))
	case expr.Tanh, expr.Atan, expr.Erf:
		return a.odd(op, a.Of(x))
	case expr.Abs:
		return a.abs(a.Of(x))
	case expr.Max:
		return add(a.Of(y), a.hinge(x.Minus(y)))
	case expr.Min:
		return add(a.Of(x), a.hinge(x.Minus(y)).negated())
	case expr.Gegenbauer:
		return a.series(n)
	case expr.Matern:
		if len(a.Of(x)) == 0 {
			return constant(unit)
		}
		return a.atom(expr.Binary(op, a.Normal(x), a.Normal(y)), unit)
	}
	return a.atom(n, unit)
}

func (a *Algebra) generalPower(base, exponent expr.Node) Sum {
	if p := a.Of(exponent).Rat(); p != nil {
		return a.raise(base, p)
	}
	if exponent.Varies() || !base.Varies() && a.Signs(base) == Positive {
		return a.exp(a.multiply(a.Of(exponent), a.log(base)))
	}
	return a.atom(a.Normal(base).To(a.Normal(exponent)), unit)
}

// exp uses e^(Σ cᵢmᵢ) = Π (e^mᵢ)^cᵢ.
func (a *Algebra) exp(s Sum) Sum {
	result := constant(unit)
	for _, t := range s {
		if m := a.Node(Sum{{unit, t.Factors}}); m.Op() == expr.Log {
			result = a.multiply(result, a.raise(m.A(), t.Coefficient))
		} else {
			result = a.multiply(result, a.atom(expr.Unary(expr.Exp, m), t.Coefficient))
		}
	}
	return result
}

func (a *Algebra) log(n expr.Node) Sum {
	if op := n.Op(); (op == expr.Mul || op == expr.Div) && a.Signs(n.A()).Nonnegative() && a.Signs(n.B()).Nonnegative() {
		if op == expr.Mul {
			return add(a.log(n.A()), a.log(n.B()))
		}
		return add(a.log(n.A()), a.log(n.B()).negated())
	}
	s := a.Of(n)
	if len(s) != 1 || s[0].Coefficient.Sign() < 0 ||
		slices.ContainsFunc(s[0].Factors, func(f Factor) bool { return !a.Signs(f.Base).Nonnegative() }) {
		return a.atom(expr.Unary(expr.Log, a.Node(s)), unit)
	}
	var logs []Sum
	for _, f := range slices.Concat(primeFactors(s[0].Coefficient), s[0].Factors) {
		if f.Base.Op() == expr.Exp {
			logs = append(logs, a.Of(f.Base.A()).scaled(f.Power))
		} else {
			logs = append(logs, a.atom(expr.Unary(expr.Log, f.Base), unit).scaled(f.Power))
		}
	}
	return add(logs...)
}

func (a *Algebra) odd(op expr.Op, s Sum) Sum {
	switch {
	case len(s) == 0:
		return nil
	case s[0].Coefficient.Sign() < 0:
		return a.odd(op, s.negated()).negated()
	case op == expr.Atan && a.Node(s) == one:
		return a.Of(pi).scaled(big.NewRat(1, 4))
	}
	return a.atom(expr.Unary(op, a.Node(s)), unit)
}

func (a *Algebra) asin(s Sum) Sum {
	if len(s) != 1 {
		return a.odd(expr.Asin, s)
	}
	if s[0].Coefficient.Sign() < 0 {
		return a.asin(s.negated()).negated()
	}
	n := a.Node(s)
	switch n {
	case one:
		return a.Of(halfPi)
	case half:
		return a.Of(pi).scaled(big.NewRat(1, 6))
	}
	// asin u = acos(1 − 2u²)/2 for u ≥ 0, which turns the chord's 2·asin(r/2) into the angle.
	isRoot := func(f Factor) bool { return f.IsSum() && f.Power.Cmp(half.Rat()) == 0 }
	if root, rest := s[0].Split(isRoot); len(root.Factors) == 1 && !rest.Node().Varies() && a.Signs(n).Nonnegative() {
		return a.Of(half.Times(expr.Unary(expr.Acos, one.Minus(two.Times(n.To(two))))))
	}
	return a.odd(expr.Asin, s)
}

// circular returns the sine or cosine of s. It is algebraic when s is a multiple of π/2 plus a
// multiple of acos(u)/2, by de Moivre's formula.
func (a *Algebra) circular(op expr.Op, s Sum) Sum {
	turns, multiple, u := new(big.Rat), new(big.Rat), expr.Node{} // s = turns·π + multiple·acos(u)
	for _, t := range s {
		switch m := (Term{unit, t.Factors}).Node(); {
		case m == pi:
			turns.Add(turns, t.Coefficient)
		case m.Op() == expr.Asin && u == (expr.Node{}):
			u = m.A()
			multiple.Neg(t.Coefficient)
			turns.Add(turns, product(t.Coefficient, half.Rat()))
		default:
			return a.opaqueCircular(op, s)
		}
	}
	quarters, ok := Whole(product(turns, two.Rat()))
	halves, alsoOK := Whole(product(multiple, two.Rat()))
	if !ok || !alsoOK || max(halves, -halves) > 2*maxExpanded {
		return a.opaqueCircular(op, s)
	}
	re, im := constant(unit), Sum(nil)
	rotate := func(cos, sin Sum) {
		re, im = add(a.multiply(re, cos), a.multiply(im, sin).negated()), add(a.multiply(re, sin), a.multiply(im, cos))
	}
	if halves%2 != 0 {
		rotate(a.Of(half.Times(one.Plus(u)).To(half)), a.Of(half.Times(one.Minus(u)).To(half)))
	}
	for range max(halves, -halves) / 2 {
		rotate(a.Of(u), a.Of(one.Minus(u.To(two)).To(half)))
	}
	if halves < 0 {
		im = im.negated()
	}
	for range quarters & 3 {
		rotate(nil, constant(unit))
	}
	if op == expr.Cos {
		return re
	}
	return im
}

func (a *Algebra) opaqueCircular(op expr.Op, s Sum) Sum {
	if op == expr.Sin {
		return a.odd(op, s)
	}
	if s[0].Coefficient.Sign() < 0 {
		s = s.negated()
	}
	return a.atom(expr.Unary(op, a.Node(s)), unit)
}

func (a *Algebra) abs(s Sum) Sum {
	switch n := a.Node(s); {
	case a.Signs(n).Nonnegative():
		return s
	case a.Signs(n).Nonpositive():
		return s.negated()
	case len(s) == 1:
		return a.power(a.multiply(s, s), half.Rat())
	default:
		return add(a.hinge(n).scaled(two.Rat()), s.negated())
	}
}

// hinge returns max(n, 0), turned by max(u, 0) = u + max(−u, 0) so that its constant is positive.
func (a *Algebra) hinge(n expr.Node) Sum {
	s := a.Of(n)
	switch signs := a.Signs(n); {
	case signs.Nonnegative():
		return s
	case signs.Nonpositive():
		return nil
	case n.Op() == expr.Pow && n.B().Op() == expr.Const && n.B().Rat().IsInt() && n.B().Rat().Sign() > 0 && n.B().Rat().Num().Bit(0) == 1:
		return a.power(a.hinge(n.A()), n.B().Rat())
	case a.leadsNegative(s):
		return add(s, a.hinge(a.Node(s.negated())))
	}
	content, rest := a.content(s)
	return a.multiply(Sum{content}, a.atom(expr.Binary(expr.Max, a.Node(rest), zero), unit))
}

func (a *Algebra) series(n expr.Node) Sum {
	zonal.SpendOnPolynomials(a.ctx, n)
	coefficients, ok := expr.Polynomial(n, n.A())
	if !ok {
		return a.atom(n, unit)
	}
	terms, power := make([]Sum, len(coefficients)), constant(unit)
	for i, c := range coefficients {
		terms[i], power = power.scaled(c), a.multiply(power, a.Of(n.A()))
	}
	return add(terms...)
}

// Replace puts other trees in the place of subtrees, without looking inside those it replaces.
func Replace(root expr.Node, replacements map[expr.Node]expr.Node) expr.Node {
	return expr.Fold(root, func(n, x, y expr.Node) expr.Node {
		if replacement, ok := replacements[n]; ok {
			return replacement
		}
		return Rebuild(n, x, y)
	})
}

// Rebuild returns n's operator on other operands.
func Rebuild(n, x, y expr.Node) expr.Node {
	switch {
	case x == n.A() && y == n.B():
		return n
	case n.Op() == expr.Gegenbauer:
		dim, coefficients := n.Series()
		return expr.Series(dim, coefficients, x)
	case n.Op().Arity() == 1:
		return expr.Unary(n.Op(), x)
	}
	return expr.Binary(n.Op(), x, y)
}

// Polar writes a kernel with T for the cosine, so that x·y is S·T. The result has no quotient by S,
// since package expr gives T/S a meaning of its own.
func Polar(k expr.Node) expr.Node {
	return expr.Fold(k, func(n, a, b expr.Node) expr.Node {
		switch {
		case n.IsCosine():
			return n.A()
		case n.Op() == expr.T:
			return expr.Variable(expr.S, n.Selection()).Times(n)
		case n.Op() == expr.Theta:
			return expr.Unary(expr.Acos, expr.Variable(expr.T, n.Selection()))
		case n.Op() == expr.Div && b.Op() == expr.S:
			return a.Times(b.To(expr.Int(-1)))
		}
		return Rebuild(n, a, b)
	})
}

// IsPiecewise reports whether a formula has a kink, at which it changes its form.
func IsPiecewise(f expr.Node) bool {
	return slices.ContainsFunc(expr.Nodes(f), func(n expr.Node) bool {
		return n.Varies() && (n.Op() == expr.Abs || n.Op() == expr.Max || n.Op() == expr.Min)
	})
}
