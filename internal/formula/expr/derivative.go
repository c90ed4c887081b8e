package expr

import "math/big"

// Derivative returns the partial derivative of root with respect to the leaf x.
// At a kink of abs, max or min it is the mean of the two one-sided derivatives.
// That by a parameter in a selection is written with variables on further selections.
func Derivative(root, x Node) Node {
	return Fold(root, func(n, da, db Node) Node {
		switch {
		case n == x:
			return one
		case n.Op().IsVariable() && x.Op() == Param && n.Uses(Param):
			return newStretch(n.Selection(), x).of(n)
		case n.Op().Arity() == 0:
			return zero
		case n.Op().Arity() == 1:
			return slope(n).Times(da)
		}
		a, b := n.A(), n.B()
		switch n.Op() {
		case Add, Sub:
			return Binary(n.Op(), da, db)
		case Mul:
			return da.Times(b).Plus(a.Times(db))
		case Div:
			return da.Minus(n.Times(db)).Over(b)
		case Pow:
			return b.Times(a.To(b.Minus(one))).Times(da).Plus(n.Times(Unary(Log, a)).Times(db))
		case Matern:
			return maternSlope(n).Times(da).Plus(maternOrderSlope(n).Times(db))
		case Max:
			return da.Plus(db).Plus(Unary(Sign, a.Minus(b)).Times(da.Minus(db))).Over(two)
		default:
			return da.Plus(db).Minus(Unary(Sign, a.Minus(b)).Times(da.Minus(db))).Over(two)
		}
	})
}

// maternSlope returns M′_ν(u). Only for ν > 1 has it a form without 0/0 at u = 0.
func maternSlope(n Node) Node {
	u, nu := n.A(), n.B()
	if lower := nu.Minus(one); lower.Op() == Const && lower.Value() >= 0.1 {
		return Int(-1).Over(two.Times(lower)).Times(u).Times(Binary(Matern, u, lower))
	}
	return two.Times(nu).Times(n.Minus(Binary(Matern, u, nu.Plus(one)))).Over(u)
}

// maternOrderSlope returns ∂M_ν(u)/∂ν. That has no closed form, so this is a central difference, good to about 1e-9.
func maternOrderSlope(n Node) Node {
	u, nu := n.A(), n.B()
	h := nu.Over(Int(1 << 15))
	return Binary(Matern, u, nu.Plus(h)).Minus(Binary(Matern, u, nu.Minus(h))).Over(two.Times(h))
}

// slope returns f′(a) for the node f(a).
func slope(n Node) Node {
	a := n.A()
	switch n.Op() {
	case Neg:
		return Int(-1)
	case Exp:
		return n
	case Log:
		return one.Over(a)
	case Sqrt:
		return one.Over(two.Times(n))
	case Abs:
		return Unary(Sign, a)
	case Tanh:
		return one.Minus(n.To(two))
	case Sinh:
		return Unary(Cosh, a)
	case Cosh:
		return Unary(Sinh, a)
	case Sin:
		return Unary(Cos, a)
	case Cos:
		return Unary(Neg, Unary(Sin, a))
	case Asin:
		return one.Over(Unary(Sqrt, one.Minus(a.To(two))))
	case Acos:
		return Int(-1).Over(Unary(Sqrt, one.Minus(a.To(two))))
	case Atan:
		return one.Over(one.Plus(a.To(two)))
	case Erf:
		return two.Over(Unary(Sqrt, Leaf(Pi))).Times(Unary(Exp, Unary(Neg, a.To(two))))
	case Gegenbauer:
		// The derivative of P_n^d is n(n+d−2)/(d−1) · P_{n−1}^{d+2}.
		dim, b := n.Series()
		for degree, c := range b {
			c.Mul(c, big.NewRat(int64(degree)*int64(degree+dim-2), int64(dim-1)))
		}
		return Series(dim+2, b[1:], a)
	default:
		return zero
	}
}
