package prove

import (
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// A formula can mention the length of each point, since ‖x‖² + ‖y‖² = r² + 2t and ‖x‖‖y‖ = s. The rules here write it
// in those lengths. As every formula is symmetric, they may take x to be the longer. T is still the cosine.
var longer, shorter, apart = expr.Leaf(expr.R), expr.Leaf(expr.S), expr.Leaf(expr.Theta)

var squaredApart = longer.To(two).Plus(shorter.To(two)).Minus(two.Times(longer).Times(shorter).Times(cosine))

// A lengthAlgebra is the algebra of formulas in the lengths.
type lengthAlgebra struct {
	*algebra.Algebra
	of    *prover
	forms map[expr.Node]expr.Node
}

// lengthsOf returns the algebra of the lengths if n is a short formula that may hide them, and otherwise nil.
func (p *prover) lengthsOf(n expr.Node) *lengthAlgebra {
	if p.shape != euclidean || !n.Uses(expr.R) || !n.Uses(expr.S) || p.level == quick && p.isLong(n) || !isShort(n) {
		return nil
	}
	if p.lengths == nil {
		variables := region{shape: euclidean}.variables(false)
		variables[expr.Theta] = variables[expr.R]
		p.lengths = &lengthAlgebra{algebra.New(p.ctx, variables), p, map[expr.Node]expr.Node{}}
	}
	return p.lengths
}

// write returns the normal form of n in the lengths. Only an even power of the distance is expanded.
func (l *lengthAlgebra) write(n expr.Node) expr.Node {
	if n == missing || !n.Varies() {
		return n
	}
	if l.forms[n] == missing {
		effort.Spend(l.of.ctx, stepWork)
		sum := zero
		for _, term := range l.of.Of(n) {
			varying, constant := term.Split(algebra.Factor.Varies)
			product := constant.Node()
			for _, f := range varying.Factors {
				product = product.Times(l.factor(f))
			}
			sum = sum.Plus(product)
		}
		l.forms[n] = l.Normal(sum)
	}
	return l.forms[n]
}

func (l *lengthAlgebra) factor(f algebra.Factor) expr.Node {
	power := expr.Rational(f.Power)
	switch whole, _ := algebra.Whole(f.Power); {
	case f.Base == distance && whole > 0 && whole%2 == 0:
		return squaredApart.To(expr.Int(whole / 2))
	case f.Base == distance:
		return apart.To(power)
	case f.Base == norms:
		return longer.To(power).Times(shorter.To(power))
	case f.IsSum():
		base := l.write(f.Base)
		if c, root, ok := l.asSquare(base); ok {
			return c.To(power).Times(root.To(two.Times(power)))
		}
		return base.To(power)
	}
	return algebra.Rebuild(f.Base, l.write(f.Base.A()), l.write(f.Base.B())).To(power)
}

// asSquare writes n as c·root², for a positive c and root = ‖x‖^p ± ‖y‖^p, which is not negative.
func (l *lengthAlgebra) asSquare(n expr.Node) (c, root expr.Node, ok bool) {
	s := l.Of(n)
	i := slices.IndexFunc(s, func(term algebra.Term) bool { return isPowerOf(term, longer) })
	if len(s) != 3 || i < 0 {
		return missing, missing, false
	}
	_, constant := s[i].Split(algebra.Factor.Varies)
	c, power := constant.Node(), expr.Rational(s[i].PowerOf(longer)).Over(two)
	for _, op := range []expr.Op{expr.Add, expr.Sub} {
		root = expr.Binary(op, longer.To(power), shorter.To(power))
		if len(l.Of(n.Minus(c.Times(root.To(two))))) == 0 {
			return c, root, l.Signs(c) == algebra.Positive
		}
	}
	return missing, missing, false
}

// isPowerOf reports whether a term is a constant times a positive power of one variable.
func isPowerOf(term algebra.Term, variable expr.Node) bool {
	varying, _ := term.Split(algebra.Factor.Varies)
	return len(varying.Factors) == 1 && term.PowerOf(variable).Sign() > 0
}

// signsInLengths returns the signs of a formula, which may be plain only in the lengths.
func (p *prover) signsInLengths(n expr.Node) algebra.Signs {
	l := p.lengthsOf(n)
	if l == nil {
		return p.Signs(n)
	}
	signs := p.Signs(n) & l.Signs(l.write(n))
	if _, _, isSquare := l.asSquare(l.write(n)); isSquare {
		signs &^= algebra.Negative
	}
	return signs
}

// byLengths proves a kernel that is built from a function of x and the same function of y.
func (p *prover) byLengths(n expr.Node, goal Goal) *Proof {
	l := p.lengthsOf(n)
	if l == nil {
		return nil
	}
	if l.hasRankOne(n) {
		return p.conclude(n, Valid, "it is f(x)*f(y), for a function f of the length")
	}
	if parts := summands(n); len(parts) > 2 {
		good, bad := partition(parts, func(part expr.Node) bool { return p.prove(part, Valid) != nil })
		if len(good) > 0 && len(bad) > 0 {
			if proof := p.sum(n, append(good, join(expr.Add, bad)), goal); proof != nil {
				return proof
			}
		}
	}
	rest, ok := l.withoutAdditive(l.write(n))
	if !ok {
		return nil
	}
	conditional := p.conclude(n, Conditional, "it is %s plus f(x) + f(y), which weights that sum to zero ignore", rest).given(p.prove(rest, Conditional))
	if conditional == nil {
		return nil
	}
	// For a conditionally valid k, k(x,y) − k(x,0) − k(0,y) + k(0,0) is valid.
	atOrigin, ok := l.Place(map[expr.Node]algebra.End{shorter: {Value: zero}, apart: {Value: longer}}).Value(l.write(n))
	if ok && !l.Normal(atOrigin).Varies() && l.Signs(l.Normal(atOrigin)).Nonnegative() {
		return p.conclude(n, Valid, "it is conditionally valid, and is the constant %s where one point is the origin", l.Normal(atOrigin)).given(conditional)
	}
	return conditional
}

// hasRankOne reports whether n is a power of g, where g(x,y)² = g(x,x)·g(y,y) and g is a sum of powers of the lengths.
func (l *lengthAlgebra) hasRankOne(n expr.Node) bool {
	mayVanish := true
	for base, exponent := asPower(n); base != n; base, exponent = asPower(n) {
		n, mayVanish = base, mayVanish && l.Signs(exponent) == algebra.Positive
	}
	g := l.write(n)
	for _, term := range l.Of(g) {
		if slices.ContainsFunc(term.Factors, func(f algebra.Factor) bool {
			return f.Varies() && (f.Base != longer && f.Base != shorter || f.Power.Sign() < 0)
		}) {
			return false
		}
	}
	if signs := l.Signs(g); signs != algebra.Positive && (!mayVanish || !signs.Nonnegative()) {
		return false
	}
	return len(l.Of(g.To(two).Minus(replace(g, shorter, longer).Times(replace(g, longer, shorter))))) == 0
}

// withoutAdditive takes f(‖x‖) + f(‖y‖) out of a formula in the lengths, and returns the rest in the region's variables.
// It reports false unless there is such an f, a sum of positive powers, and the rest has the lengths only in their product.
func (l *lengthAlgebra) withoutAdditive(n expr.Node) (rest expr.Node, ok bool) {
	rest, first, second := zero, zero, zero
	for _, term := range l.Of(n) {
		_, others := term.Split(func(f algebra.Factor) bool { return f.Base == longer || f.Base == shorter })
		switch power := term.PowerOf(longer); {
		case isPowerOf(term, longer):
			first = first.Plus(term.Node())
		case isPowerOf(term, shorter):
			second = second.Plus(replace(term.Node(), shorter, longer))
		case power.Cmp(term.PowerOf(shorter)) != 0 || power.Sign() < 0 || others.Node().Uses(expr.R, expr.S):
			return missing, false
		default:
			rest = rest.Plus(norms.To(expr.Rational(power)).Times(replace(others.Node(), apart, distance)))
		}
	}
	return rest, first != zero && len(l.Of(first.Minus(second))) == 0
}

// poleAtOrigin proves that −g is conditionally valid, and returns the q > 0 for which g(x,x) is a positive multiple of s^q.
// Then g is positive unless x = y = 0.
func (p *prover) poleAtOrigin(g expr.Node) (*Proof, *big.Rat) {
	if p.lengthsOf(g) == nil {
		return nil, nil
	}
	value, ok := p.diagonal.Value(g)
	if !ok || len(p.Of(value)) != 1 || !isPowerOf(p.Of(value)[0], norms) || p.Signs(replace(p.Normal(value), norms, one)) != algebra.Positive {
		return nil, nil
	}
	return p.prove(neg(g), Conditional), p.Of(value)[0].PowerOf(norms)
}

// byPoleAtOrigin proves a product like Tanimoto's t/(t + r²). Its divisors give valid kernels away from the origin,
// and its powers of s keep it bounded there, and zero between the origin and any other point.
func (p *prover) byPoleAtOrigin(n expr.Node, _ Goal) *Proof {
	if p.lengthsOf(n) == nil {
		return nil
	}
	constant, parts := factors(n)
	var premises []*Proof
	var others []expr.Node
	excess := zero // the power of s in k(x,x) near the origin
	for _, part := range parts {
		base, exponent := asPower(part)
		switch premise, order := p.poleAtOrigin(base); {
		case premise != nil && p.Signs(exponent) == algebra.Negative:
			premises, excess = append(premises, premise), excess.Plus(exponent.Times(expr.Rational(order)))
		case base == norms:
			excess = excess.Plus(exponent)
		default:
			others = append(others, part)
		}
	}
	if premises == nil || !p.Signs(excess).Nonnegative() {
		return nil
	}
	premises = append(premises, p.prove(constant.Times(join(expr.Mul, others)), Valid))
	return p.conclude(n, Valid, "it is 0 between the origin and another point, and elsewhere it is a valid kernel "+
		"over powers of positive kernels whose negatives are conditionally valid").given(premises...)
}

// isAtMostOne reports whether a valid kernel is at most 1 on the diagonal, and so everywhere.
// It compares the squares of the numerator and the denominator.
func (p *prover) isAtMostOne(h expr.Node) bool {
	above, parts := factors(h)
	below := one
	for _, part := range parts {
		if base, exponent := asPower(part); p.Signs(exponent) == algebra.Negative {
			below = below.Times(base.To(neg(exponent)))
		} else {
			above = above.Times(part)
		}
	}
	gap, ok := p.diagonal.Value(below.To(two).Minus(above.To(two)))
	return ok && below != one && p.Signs(gap).Nonnegative()
}
