package prove

import (
	"slices"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// byForm applies the closure rule for the outermost operator. The rules for conditionally valid kernels are
// those of Berg, Christensen and Ressel, Harmonic Analysis on Semigroups, chapter 3.
func (p *prover) byForm(n expr.Node, goal Goal) *Proof {
	switch n.Op() {
	case expr.T, expr.S:
		return &Proof{}
	case expr.Add, expr.Sub, expr.Neg, expr.Mul, expr.Div:
		if parts := summands(n); len(parts) > 1 {
			return p.sum(n, parts, goal)
		}
		return p.product(n, goal)
	case expr.Exp:
		return p.conclude(n, Valid, "it is the exponential of a conditionally valid kernel").given(p.prove(n.A(), Conditional))
	case expr.Sinh, expr.Cosh, expr.Asin:
		return p.conclude(n, Valid, "%s has no negative Taylor coefficient, and its operand is valid", n.Op()).given(p.prove(n.A(), Valid))
	case expr.Pow, expr.Sqrt:
		return p.power(n)
	case expr.Matern:
		return p.matern(n)
	}
	return nil
}

// matern uses that Matérn's function is completely monotone in u², and up to ν = ½ in u.
func (p *prover) matern(n expr.Node) *Proof {
	premise := p.variogram(p.Normal(n.A().To(two)), false)
	if premise == nil && p.Signs(half.Minus(n.B())).Nonnegative() {
		premise = p.variogram(n.A(), false)
	}
	return p.conclude(n, Valid, "it is Matérn's function, a mixture of exponentials of a conditionally valid kernel").given(premise)
}

// mostParts bounds the parts that a sum or a product is taken into at once.
const mostParts = 512

// summands takes a sum apart, and hands its constant factors down to the parts. It leaves a function of one kernel whole.
func summands(root expr.Node) []expr.Node {
	var parts []expr.Node
	var split func(n, by expr.Node)
	split = func(n, by expr.Node) {
		switch op := n.Op(); {
		case !n.Varies() || len(parts) > mostParts:
			parts = append(parts, by.Times(n))
		case op == expr.Add:
			split(n.A(), by)
			split(n.B(), by)
		case op == expr.Sub:
			split(n.A(), by)
			split(n.B(), neg(by))
		case op == expr.Neg:
			split(n.A(), neg(by))
		case n != root && (op == expr.Mul || op == expr.Div) && n.A().Varies() != n.B().Varies() && (isComposite(n.A()) || isComposite(n.B())):
			parts = append(parts, by.Times(n))
		case op == expr.Mul && !n.A().Varies():
			split(n.B(), by.Times(n.A()))
		case (op == expr.Mul || op == expr.Div) && !n.B().Varies():
			split(n.A(), expr.Binary(op, by, n.B()))
		case by == minusOne:
			parts = append(parts, neg(n))
		default:
			parts = append(parts, by.Times(n))
		}
	}
	split(root, one)
	return parts
}

// isComposite reports whether n is a sum whose terms are functions of one long operand.
func isComposite(n expr.Node) bool {
	const long = 8
	if n.Op() != expr.Add && n.Op() != expr.Sub {
		return false
	}
	_, shared := operands(n)
	return len(shared) > 0 && len(expr.Nodes(shared[0])) > long
}

// factors takes a product apart into a constant and the factors that vary.
func factors(root expr.Node) (constant expr.Node, varying []expr.Node) {
	constant = one
	var split func(n expr.Node)
	split = func(n expr.Node) {
		switch op := n.Op(); {
		case !n.Varies():
			constant = constant.Times(n)
		case len(varying) > mostParts:
			varying = append(varying, n)
		case op == expr.Neg:
			constant = neg(constant)
			split(n.A())
		case op == expr.Mul:
			split(n.A())
			split(n.B())
		case op == expr.Div:
			split(n.A())
			split(n.B().To(minusOne))
		default:
			varying = append(varying, n)
		}
	}
	split(root)
	return constant, varying
}

// join combines formulas by Add or Mul.
func join(op expr.Op, parts []expr.Node) expr.Node {
	whole := zero
	if op == expr.Mul {
		whole = one
	}
	for _, part := range parts {
		whole = expr.Binary(op, whole, part)
	}
	return whole
}

// partition returns the parts that match, and the others.
func partition(parts []expr.Node, match func(expr.Node) bool) (matching, others []expr.Node) {
	for _, part := range parts {
		if match(part) {
			matching = append(matching, part)
		} else {
			others = append(others, part)
		}
	}
	return matching, others
}

func (p *prover) sum(n expr.Node, parts []expr.Node, goal Goal) *Proof {
	// A negative constant or power may be outweighed by another.
	isSimple := func(part expr.Node) bool { return (p.level > quick || !p.isLong(part)) && p.isPolynomial(part) }
	if simple, others := partition(parts, isSimple); len(simple) > 1 && len(others) > 0 {
		parts = append(others, join(expr.Add, simple))
	}
	step := p.conclude(n, Valid, "so is each term")
	for _, part := range parts {
		proof := p.nearest(part, goal)
		if proof == nil {
			return nil
		}
		step.from, step.premises = max(step.from, proof.from), append(step.premises, proof)
	}
	if step.from > Conditional {
		step.reason = "no term has one"
	}
	return step
}

func (p *prover) product(n expr.Node, goal Goal) *Proof {
	constant, parts := factors(n)
	signs := p.Signs(constant)
	switch {
	case len(parts) == 1 && signs.Nonnegative():
		return p.nearest(parts[0], goal)
	case len(parts) == 1 && signs == algebra.Negative:
		return p.negative(parts[0])
	case !signs.Nonnegative():
		return nil
	case n == norms.Times(cosine) || n == cosine.Times(norms):
		return &Proof{}
	}
	var premises []*Proof
	if p.shape == euclidean && p.level != quick && slices.ContainsFunc(parts, p.vanishesAtOrigin) {
		var angular []expr.Node
		angular, parts = partition(parts, func(part expr.Node) bool { return !part.Uses(expr.R, expr.S) })
		premises = append(premises, p.ofDirections(join(expr.Mul, angular), p.dim, Valid))
	}
	for _, part := range parts {
		if slices.Contains(premises, nil) {
			return nil
		}
		if part.Op() == expr.Sin && len(parts) == 2 && slices.Contains(parts, expr.Unary(expr.Cos, part.A()).To(minusOne)) {
			return p.secant(n, part.A())
		}
		premises = append(premises, p.prove(part, Valid))
	}
	return p.conclude(n, Valid, "it is a product of valid kernels").given(premises...)
}

// asPower returns the base and the constant exponent of n, which is n¹ if nothing else.
func asPower(n expr.Node) (base, exponent expr.Node) {
	switch {
	case n.Op() == expr.Sqrt:
		return n.A(), half
	case n.Op() == expr.Pow && !n.B().Varies():
		return n.A(), n.B()
	}
	return n, one
}

func (p *prover) vanishesAtOrigin(n expr.Node) bool {
	base, exponent := asPower(n)
	return base == norms && p.Signs(exponent) == algebra.Positive
}

func (p *prover) power(n expr.Node) *Proof {
	base, exponent := asPower(n)
	if base == n {
		return nil
	}
	rational := p.Of(exponent).Rat()
	isWhole := rational != nil && rational.IsInt()
	switch signs := p.Signs(exponent); {
	case p.vanishesAtOrigin(n):
		return p.conclude(n, Valid, "it has rank one")
	case signs == algebra.Positive && isWhole:
		return p.conclude(n, Valid, "it is a whole power of a valid kernel").given(p.prove(base, Valid))
	case signs != algebra.Negative:
		return nil
	}
	if premise := p.variogram(base, true); premise != nil {
		return p.conclude(n, Valid, "it is a negative power of a positive kernel whose negative is conditionally valid").given(premise)
	}
	if p.level == quick {
		return nil
	}
	if first, second, ok := p.splitQuadratic(base); ok {
		return p.conclude(n, Valid, "the base has two positive factors whose negatives are conditionally valid").
			given(p.variogram(first, true), p.variogram(second, true))
	}
	if base.Op() == expr.Cos {
		return p.secant(n, base.A())
	}
	if isWhole && exponent != minusOne {
		return p.conclude(n, Valid, "it is a whole power of a valid kernel").given(p.prove(base.To(minusOne), Valid))
	}
	return nil
}

// secant proves tan h or a negative power of cos h, by cos h = Π (1 − (2h/((2j+1)π))²) and its logarithmic derivative.
func (p *prover) secant(n, h expr.Node) *Proof {
	premise := p.prove(h, Valid)
	if most, ok := p.bound(h); !ok || p.Signs(pi.Minus(two.Times(most))) != algebra.Positive {
		return nil
	}
	return p.conclude(n, Valid, "below pi/2 it is a power series without negative coefficients in a valid kernel").given(premise)
}

// splitQuadratic writes c(1 + a·m + b·m²), for a monomial m and c > 0, as c(1 + αm)(1 + βm).
func (p *prover) splitQuadratic(n expr.Node) (first, second expr.Node, ok bool) {
	s := p.Of(n)
	if len(s) != 3 || len(s[0].Factors) > 0 || s[0].Coefficient.Sign() < 0 {
		return missing, missing, false
	}
	m := algebra.Term{Coefficient: unit, Factors: s[1].Factors}.Node()
	c := expr.Rational(s[0].Coefficient)
	a, b := expr.Rational(s[1].Coefficient).Over(c), p.Normal(s[2].Node().Over(m.To(two)).Over(c))
	discriminant := a.To(two).Minus(expr.Int(4).Times(b))
	if b.Varies() || !p.Signs(discriminant).Nonnegative() {
		return missing, missing, false
	}
	root := expr.Unary(expr.Sqrt, discriminant)
	return one.Plus(a.Plus(root).Over(two).Times(m)), one.Plus(a.Minus(root).Over(two).Times(m)), true
}

// variogram proves that −g is conditionally valid and that g is nonnegative, or positive, on the diagonal.
// Then it is so everywhere, as 2g(x,y) ≥ g(x,x) + g(y,y).
func (p *prover) variogram(g expr.Node, positive bool) *Proof {
	var signs algebra.Signs
	if p.isTaylor() {
		signs = p.Signs(g)
		if positive && !p.isAnalytic(p.Algebra, g) {
			return nil
		}
	} else if value, ok := p.diagonal.Value(g); ok {
		signs = p.Signs(value)
	} else {
		return nil
	}
	if !signs.Nonnegative() || positive && !signs.Nonzero() {
		return nil
	}
	return p.prove(neg(g), Conditional)
}

// negative proves that −n is conditionally valid, or better.
func (p *prover) negative(n expr.Node) *Proof {
	base, exponent := asPower(n)
	atMost := func(limit expr.Node) bool {
		return p.Signs(exponent) == algebra.Positive && p.Signs(limit.Minus(exponent)).Nonnegative()
	}
	switch {
	case base == distance && p.shape == euclidean && atMost(two):
		return p.conclude(neg(n), Conditional, "it is minus a Euclidean distance to a power of at most 2")
	case base == distance && atMost(one):
		return p.conclude(neg(n), Conditional, "it is minus the angle to a power of at most 1")
	case base != n && atMost(one):
		return p.conclude(neg(n), Conditional, "so is minus the base, and the power is at most 1").given(p.variogram(base, false))
	case n.Op() == expr.Log:
		return p.conclude(neg(n), Conditional, "so is minus the operand, which is positive").given(p.variogram(n.A(), true))
	case n.Op() == expr.Acos:
		return p.conclude(neg(n), Conditional, "asin has no negative Taylor coefficient, and the operand is valid").given(p.prove(n.A(), Valid))
	case n.Op() == expr.Asin || n.Op() == expr.Sinh:
		return p.prove(expr.Unary(n.Op(), neg(n.A())), Valid)
	case base.Op() == expr.Sin && exponent == two:
		return p.prove(expr.Unary(expr.Cos, two.Times(base.A())).Minus(one), Conditional) // twice −n
	}
	return nil
}
