package prove

import (
	"math/big"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// maxHead bounds the leading coefficients that are checked one by one.
const maxHead = 300

func (p *prover) isPolynomial(n expr.Node) bool {
	if !n.Varies() || !p.hasDegrees() {
		return !n.Varies()
	}
	_, ok := zonal.PolynomialDegree(n)
	return ok
}

// polynomial finds the last negative coefficient of a polynomial exactly. It returns nil if n is too long for that.
func (p *prover) polynomial(n expr.Node) *Proof {
	if n == cosine {
		return &Proof{}
	}
	parts, ok := p.rationalParts(n)
	if !ok {
		return nil
	}
	from := p.lastNegative(parts) + 1
	if from == 0 || p.dim == 0 {
		return p.conclude(n, Goal(from), "its coefficients as a polynomial show it")
	}
	for i, part := range parts {
		parts[i].Polynomial = zonal.Exact(p.ctx, part.Polynomial, p.dim, from-1)
	}
	return p.conclude(n, Goal(p.lastNegative(parts)+1), "its exact Gegenbauer coefficients in dimension %d show it", p.dim)
}

// onTwoPoints decides a kernel on the sphere in R¹, whose matrix has the eigenvalues k(1) ± k(−1).
func (p *prover) onTwoPoints(n expr.Node) *Proof {
	same, ok := p.diagonal.Value(n)
	opposite, alsoOK := p.Place(map[expr.Node]algebra.End{cosine: {Value: minusOne}}).Value(n)
	if !ok || !alsoOK || !p.Signs(same.Minus(opposite)).Nonnegative() {
		return nil
	}
	if !p.Signs(same.Plus(opposite)).Nonnegative() {
		return p.conclude(n, Conditional, "on a line there are two directions, and k(1) ≥ k(−1)")
	}
	return p.conclude(n, Valid, "on a line there are two directions, and k(1) ≥ |k(−1)|")
}

// A multiple is a constant times a list of rationals.
type multiple struct {
	constant expr.Node
	algebra.Polynomial
}

// rationalParts writes n as a sum of multiples of rational polynomials.
func (p *prover) rationalParts(n expr.Node) ([]multiple, bool) {
	if coefficients, ok := zonal.Polynomial(p.ctx, n); ok {
		return []multiple{{one, coefficients}}, true
	}
	var parts []multiple
	for _, term := range p.Of(n) {
		constant, power := term.Split(func(f algebra.Factor) bool { return !f.Varies() })
		degree, ok := algebra.Whole(power.PowerOf(cosine))
		if !ok || degree < 0 || degree > maxHead || len(power.Factors) != min(degree, 1) {
			return nil, false
		}
		parts = append(parts, multiple{constant.Node(), algebra.Polynomial{}.Add(degree, power.Coefficient)})
	}
	return parts, true
}

// entry returns the sum of the parts at one degree.
func entry(parts []multiple, degree int) expr.Node {
	sum := zero
	for _, part := range parts {
		if degree < len(part.Polynomial) && part.Polynomial[degree].Sign() != 0 {
			sum = sum.Plus(expr.Rational(part.Polynomial[degree]).Times(part.constant))
		}
	}
	return sum
}

// lastNegative returns the last degree at which the sum of the parts may be negative, or −1.
func (p *prover) lastNegative(parts []multiple) int {
	degree := -1
	for _, part := range parts {
		degree = max(degree, len(part.Polynomial)-1)
	}
	for degree >= 0 && p.Signs(entry(parts, degree)).Nonnegative() {
		degree--
	}
	return degree
}

// withHead certifies the coefficients between the goal and those that the tail's proof covers.
func (p *prover) withHead(n expr.Node, tail *Proof, goal Goal) *Proof {
	if !p.hasDegrees() || p.level == quick || tail.from > maxHead {
		return nil
	}
	last, kind, nonnegative := int(tail.from)-1, "Taylor", p.taylorHead
	if p.dim > 0 {
		kind, nonnegative = "Gegenbauer", p.gegenbauerHead
	}
	known, tried := p.heads[head{n, int(goal), last}]
	if !tried {
		known = nonnegative(n, int(goal), last)
		p.heads[head{n, int(goal), last}] = known
	}
	switch {
	case !known:
		return nil
	case last == int(goal):
		return p.conclude(n, goal, "its %s coefficient of degree %d is certified not to be negative", kind, last).given(tail)
	}
	return p.conclude(n, goal, "its %s coefficients of degrees %d to %d are certified not to be negative", kind, goal, last).given(tail)
}

// A head is a range of the coefficients of a formula.
type head struct {
	n           expr.Node
	first, last int
}

func isNonnegative(b ball.Ball) bool { return b.IsFinite() && b.Sign() > 0 || b.IsZero() }

func (p *prover) taylorHead(n expr.Node, first, last int) bool {
	const maxDerivatives = 4
	coefficients := zonal.SeriesAt(p.ctx, n, expr.T, ball.Prec(256+4*last), new(big.Rat), last+1).Coefficients
	origin := p.Place(map[expr.Node]algebra.End{cosine: {Value: zero}})
	for degree := first; degree <= last; degree++ {
		c := coefficients[degree]
		if isNonnegative(c) {
			continue
		}
		if !c.IsFinite() || c.Sign() < 0 || degree > maxDerivatives {
			return false
		}
		derivative := n
		for range degree {
			derivative = expr.Derivative(derivative, cosine)
		}
		if value, ok := origin.Value(derivative); !ok || !p.Signs(value).Nonnegative() {
			return false
		}
	}
	return true
}

func (p *prover) gegenbauerHead(n expr.Node, first, last int) bool {
	x, err := zonal.Expand(p.ctx, n, p.dim, last, zonal.Options{Bits: 1, Work: 1e6})
	if err != nil {
		return false
	}
	for degree := first; degree <= last; degree++ {
		if b := x.B[degree]; !isNonnegative(b) && (b.Sign() < 0 || degree > 0 || !p.hasNonnegativeMean(n)) {
			return false
		}
	}
	return true
}

// hasNonnegativeMean settles b_0 exactly for a sum of polynomials, multiples of asin t and half-integer
// powers of 1 ± t. With a = (d−1)/2, the mean of (1±t)^q is 2^q Γ(a+q) Γ(2a) / (Γ(a) Γ(2a+q)).
func (p *prover) hasNonnegativeMean(n expr.Node) bool {
	mean := zero
	for _, term := range p.Of(n) {
		varying, constant := term.Split(algebra.Factor.Varies)
		base, q := asPower(varying.Node())
		twice, isHalved := two.Times(q).Int()
		if coefficients, ok := expr.Polynomial(varying.Node(), cosine); ok {
			mean = mean.Plus(constant.Node().Times(expr.Rational(zonal.Exact(p.ctx, coefficients, p.dim, 0)[0])))
		} else if isHalved && twice > 0 && twice+p.dim < maxHead && (base == one.Minus(cosine) || base == one.Plus(cosine)) {
			d := p.dim - 1
			moment := two.To(q).Times(halfGamma(d + twice)).Times(halfGamma(2 * d)).Over(halfGamma(d)).Over(halfGamma(2*d + twice))
			mean = mean.Plus(constant.Node().Times(moment))
		} else if varying.Node() != expr.Unary(expr.Asin, cosine) {
			return false
		}
	}
	return p.Signs(mean).Nonnegative()
}

// halfGamma returns Γ(n/2).
func halfGamma(n int) expr.Node {
	value := one
	for ; n > 2; n -= 2 {
		value = value.Times(expr.Int(n - 2).Over(two))
	}
	if n == 1 {
		return value.Times(pi.To(half))
	}
	return value
}
