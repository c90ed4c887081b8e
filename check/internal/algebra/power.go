package algebra

import (
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// maxExpanded is the highest power of a sum that is multiplied out.
const maxExpanded = 64

// raise returns n^p. It takes a product apart first, so that its factors stay separate bases.
func (a *Algebra) raise(n expr.Node, p *big.Rat) Sum {
	distributes := func(parts ...expr.Node) bool {
		return p.IsInt() || !slices.ContainsFunc(parts, func(n expr.Node) bool { return !a.Signs(n).Nonnegative() })
	}
	switch op := n.Op(); {
	case op == expr.Mul && distributes(n.A(), n.B()):
		return a.multiply(a.raise(n.A(), p), a.raise(n.B(), p))
	case op == expr.Div && distributes(n.A(), n.B()):
		return a.multiply(a.raise(n.A(), p), a.raise(n.B(), new(big.Rat).Neg(p)))
	case op == expr.Pow && n.B().Op() == expr.Const && distributes(n.A()) && (n.B().Rat().IsInt() || a.Signs(n.A()).Nonnegative()):
		return a.raise(n.A(), product(p, n.B().Rat()))
	}
	return a.power(a.Of(n), p)
}

// power returns s^p. For a fractional p, s must not be negative.
func (a *Algebra) power(s Sum, p *big.Rat) Sum {
	n, isWhole := Whole(p)
	switch {
	case p.Sign() == 0:
		return constant(unit)
	case isWhole && n == 1, len(s) == 0 && p.Sign() > 0:
		return s
	case len(s) == 0:
		return a.atom(one.Over(zero), unit)
	case len(s) == 1:
		return a.termPower(s[0], p)
	case p.IsInt() && p.Sign() > 0 && (!isWhole || n > maxExpanded):
		return a.atom(a.Node(s).To(expr.Rational(p)), unit)
	case isWhole && n > 0:
		root := a.power(s, big.NewRat(int64(n/2), 1))
		square := a.multiply(root, root)
		if n%2 == 0 {
			return square
		}
		return a.multiply(square, s)
	}
	content, rest := a.content(s)
	if p.IsInt() && a.leadsNegative(rest) {
		content.Coefficient, rest = new(big.Rat).Neg(content.Coefficient), rest.negated()
	}
	if len(rest) == 1 {
		return a.multiply(a.termPower(content, p), a.termPower(rest[0], p))
	}
	return a.multiply(a.termPower(content, p), a.atom(a.Node(rest), p))
}

func (a *Algebra) leadsNegative(s Sum) bool {
	if c := s.Constant(); len(c) > 0 {
		return a.Signs(a.Node(c)) == Negative
	}
	return s[0].Coefficient.Sign() < 0
}

// content writes s as a term that is not negative times a sum in which, where possible,
// the constant is ±1 and no power of r or s is common to all terms.
func (a *Algebra) content(s Sum) (Term, Sum) {
	common := Term{Coefficient: unit}
	for _, f := range s[0].Factors {
		if op := f.Base.Op(); op != expr.R && op != expr.S {
			continue
		}
		for _, t := range s {
			if p := t.PowerOf(f.Base); p.Cmp(f.Power) < 0 {
				f.Power = p
			}
		}
		if f.Power.Sign() > 0 {
			common.Factors = append(common.Factors, f)
		}
	}
	s = a.multiply(s, a.termPower(common, big.NewRat(-1, 1)))
	scale := Term{Coefficient: s[0].Coefficient}
	if c := s.Constant(); len(c) == 1 && !slices.ContainsFunc(c[0].Factors, func(f Factor) bool { return !f.isPositive() }) {
		scale = c[0]
	}
	scale.Coefficient = new(big.Rat).Abs(scale.Coefficient)
	return merge(common, scale), a.multiply(s, a.termPower(scale, big.NewRat(-1, 1)))
}

// isPositive reports whether the base is positive by its kind alone.
func (f Factor) isPositive() bool {
	return f.Base.Op() == expr.Pi || f.Base.Op() == expr.Exp || f.Base.Op() == expr.Const
}

// termPower uses (Π bᵉ)^p = Π |b|^(ep) for a fractional p, which holds as the term is not negative.
func (a *Algebra) termPower(t Term, p *big.Rat) Sum {
	result := a.rationalPower(t.Coefficient, p)
	for _, f := range t.Factors {
		power := product(f.Power, p)
		if p.IsInt() || !f.Power.IsInt() || f.isPositive() || a.Signs(f.Base).Nonnegative() {
			result = a.multiply(result, a.atom(f.Base, power))
		} else if a.Signs(f.Base).Nonpositive() && f.IsSum() {
			result = a.multiply(result, a.power(a.Of(f.Base).negated(), power))
		} else {
			result = a.multiply(result, a.atom(expr.Unary(expr.Abs, f.Base), power))
		}
	}
	return result
}

// rationalPower returns v^p, with |v| in place of v if p is a fraction.
func (a *Algebra) rationalPower(v, p *big.Rat) Sum {
	if exact := exactPower(v, p); exact.Sign() != 0 {
		return constant(exact)
	}
	result := constant(unit)
	if p.IsInt() && p.Num().Bit(0) == 1 && v.Sign() < 0 {
		result = result.negated()
	}
	for _, f := range primeFactors(v) {
		result = a.multiply(result, a.atom(f.Base, product(f.Power, p)))
	}
	return result
}

// primeFactors factors |v| as far as trial division by small numbers and a square root go.
func primeFactors(v *big.Rat) []Factor {
	const largestTried = 100
	var factors []Factor
	for i, part := range []*big.Int{v.Num(), v.Denom()} {
		note := func(base *big.Int, count int) {
			factors = append(factors, Factor{Base: expr.Rational(new(big.Rat).SetInt(base)), Power: big.NewRat(int64(count*(1-2*i)), 1)})
		}
		rest := new(big.Int).Abs(part)
		var quotient, remainder big.Int
		for d := int64(2); d < largestTried && rest.BitLen() > 1; d++ {
			count, divisor := 0, big.NewInt(d)
			for ; ; count++ {
				if quotient.QuoRem(rest, divisor, &remainder); remainder.Sign() != 0 {
					break
				}
				rest.Set(&quotient)
			}
			if count > 0 {
				note(divisor, count)
			}
		}
		if root := new(big.Int).Sqrt(rest); rest.BitLen() > 1 && quotient.Mul(root, root).Cmp(rest) == 0 {
			note(root, 2)
		} else if rest.BitLen() > 1 {
			note(rest, 1)
		}
	}
	return factors
}

// Reduce is a second normal form, in which roots and quotients cancel. Wherever a power of
// B = 1 + c·m meets a multiple of the monomial m, it puts (B−1)/c for m, so that t²/√(1−t²) becomes
// 1/√(1−t²) − √(1−t²). It also joins √(1−t)·√(1+t).
func (a *Algebra) Reduce(s Sum) Sum {
	for changed := true; changed && a.work < maxWork; {
		changed = false
		parts := make([]Sum, len(s))
		for i, t := range s {
			reduced, ok := a.reduceTerm(t)
			parts[i], changed = reduced, changed || ok
		}
		s = add(parts...)
	}
	return s
}

func (a *Algebra) reduceTerm(t Term) (Sum, bool) {
	for i, f := range t.Factors {
		if !f.IsSum() || !f.Varies() {
			continue
		}
		base := a.Of(f.Base)
		if len(base) != 2 || len(base[0].Factors) > 0 {
			continue
		}
		conjugate := Sum{base[0], base[1:].negated()[0]}
		for _, g := range t.Factors[i+1:] {
			if g.Power.Cmp(f.Power) == 0 && g.Base == a.Node(conjugate) {
				_, rest := t.Split(func(h Factor) bool { return h.Base == f.Base || h.Base == g.Base })
				return a.multiply(Sum{rest}, a.power(a.multiply(base, conjugate), f.Power)), true
			}
		}
		m, _ := base[1].Split(Factor.Varies)
		if slices.ContainsFunc(m.Factors, func(g Factor) bool { return g.Power.Sign() < 0 || t.PowerOf(g.Base).Cmp(g.Power) < 0 }) {
			continue
		}
		var parts []Sum
		for _, quotient := range a.multiply(Sum{t}, a.termPower(base[1], big.NewRat(-1, 1))) {
			parts = append(parts, a.settle(merge(quotient, a.atom(f.Base, unit)[0])), a.multiply(Sum{quotient}, base[:1].negated()))
		}
		return add(parts...), true
	}
	return Sum{t}, false
}
