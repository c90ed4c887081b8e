package prove

import (
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// maxFamilyDegree bounds the polynomial in a member of a family.
const maxFamilyDegree = 64

func rat(a, b int) *big.Rat { return big.NewRat(int64(a), int64(b)) }

// family recognises Dagum's function, and a polynomial in the distance times an exponential or a cut-off that every term shares.
func (p *prover) family(n expr.Node, s algebra.Sum) *Proof {
	if p.hasDegrees() || n.Uses(expr.T, expr.S) {
		return nil
	}
	if proof := p.dagum(n, s); proof != nil {
		return proof
	}
	var envelopes []algebra.Factor
	for _, term := range s {
		envelope, _ := term.Split(func(f algebra.Factor) bool { return f.Varies() && f.Base != distance })
		if len(envelope.Factors) != 1 || envelopes != nil && envelope.Factors[0].Base != envelopes[0].Base {
			return nil
		}
		envelopes = append(envelopes, envelope.Factors[0])
	}
	if envelopes[0].Base.Op() != expr.Exp {
		return p.cutOff(n, s, envelopes)
	}
	if slices.ContainsFunc(envelopes, func(f algebra.Factor) bool { return f.Power.Cmp(envelopes[0].Power) != 0 }) {
		return nil
	}
	return p.damped(n, s, envelopes[0])
}

// monomial returns c and q if n is c·R^q.
func (p *prover) monomial(n expr.Node) (c expr.Node, q *big.Rat, ok bool) {
	s := p.Of(n)
	if len(s) != 1 {
		return missing, nil, false
	}
	power, rest := s[0].Split(algebra.Factor.Varies)
	return rest.Node(), power.PowerOf(distance), len(power.Factors) == 1 && power.Factors[0].Base == distance
}

// inUnits writes each term of s, without its envelope, as a polynomial in u = rate·R^q.
// All are divided by one positive constant, which must leave them rational.
func (p *prover) inUnits(s algebra.Sum, rate expr.Node, q *big.Rat) ([]algebra.Polynomial, bool) {
	var terms []algebra.Polynomial
	var scale expr.Node
	for _, term := range s {
		degree, ok := algebra.Whole(new(big.Rat).Quo(term.PowerOf(distance), q))
		if !ok || degree < 0 || degree > maxFamilyDegree {
			return nil, false
		}
		_, constant := term.Split(algebra.Factor.Varies)
		c := constant.Node().Times(rate.To(expr.Int(-degree)))
		if scale == missing {
			scale = p.Normal(expr.Unary(expr.Abs, c))
		}
		ratio := p.Of(c.Over(scale)).Rat()
		if ratio == nil || p.Signs(scale) != algebra.Positive {
			return nil, false
		}
		terms = append(terms, algebra.Polynomial{}.Add(degree, ratio))
	}
	return terms, true
}

// damped decides P(u)·e^−u, for u = rate·R^q, by the sign of a transform that is a polynomial too.
func (p *prover) damped(n expr.Node, s algebra.Sum, envelope algebra.Factor) *Proof {
	rate, q, ok := p.monomial(neg(expr.Rational(envelope.Power)).Times(envelope.Base.A()))
	if !ok || q.Sign() <= 0 || p.Signs(rate) != algebra.Positive {
		return nil
	}
	terms, ok := p.inUnits(s, rate, q)
	if !ok {
		return nil
	}
	var polynomial algebra.Polynomial
	for _, term := range terms {
		polynomial = polynomial.Plus(term)
	}
	isHilbertian := q.Cmp(rat(1, 2)) <= 0 || p.shape == euclidean && q.Cmp(unit) <= 0 // R^q is a distance in Hilbert space
	weights := maternWeights(polynomial)
	switch {
	case isHilbertian && weights.NonnegativeFrom(0):
		return p.conclude(n, Valid, "it is of Matérn's type, and a mixture of Gaussians with no negative weight")
	case p.shape != euclidean || p.dim == 0:
	case q.Cmp(unit) == 0 && maternSpectrum(weights, p.dim).NonnegativeOnUnit(),
		q.Cmp(rat(2, 1)) == 0 && gaussianSpectrum(polynomial, p.dim).NonnegativeFrom(0):
		return p.conclude(n, Valid, "its Fourier transform in dimension %d is nowhere negative", p.dim)
	}
	return nil
}

// maternWeights writes P as Σ c_j θ_j, in the reverse Bessel polynomials θ_j = (2j−1) θ_{j−1} + u² θ_{j−2}.
// As θ_j(u) e^−u is a fixed multiple of ∫ (2w)^j w^−½ exp(−w − u²/4w) dw, the Gaussians in P(u) e^−u have the signs of Σ c_j x^j.
func maternWeights(polynomial algebra.Polynomial) algebra.Polynomial {
	bessel := []algebra.Polynomial{{unit}, {unit, unit}}
	for j := 2; j < len(polynomial); j++ {
		bessel = append(bessel, bessel[j-1].By(rat(2*j-1, 1)).Plus(bessel[j-2].Times(algebra.Polynomial{}.Add(2, unit))))
	}
	weights := make(algebra.Polynomial, len(polynomial))
	for j := range slices.Backward(weights) {
		weights[j] = polynomial[j]
		polynomial = polynomial.Plus(bessel[j].By(new(big.Rat).Neg(weights[j])))
	}
	return weights
}

// maternSpectrum returns Σ c_j (d+1)(d+3)…(d+2j−1) y^j, which has the sign of the Fourier transform at y = 1/(1+ω²).
func maternSpectrum(weights algebra.Polynomial, dim int) algebra.Polynomial {
	spectrum, factor := make(algebra.Polynomial, len(weights)), rat(1, 1)
	for j, c := range weights {
		spectrum[j] = new(big.Rat).Mul(c, factor)
		factor.Mul(factor, rat(dim+2*j+1, 1))
	}
	return spectrum
}

// gaussianSpectrum uses that u^j e^−u, for u = R², has the transform j! L_j(x) e^−x, with Laguerre's polynomial of order d/2 − 1.
func gaussianSpectrum(polynomial algebra.Polynomial, dim int) algebra.Polynomial {
	var spectrum, previous algebra.Polynomial
	current := algebra.Polynomial{unit}
	for j, c := range polynomial {
		spectrum = spectrum.Plus(current.By(c))
		next := current.Times(algebra.Polynomial{rat(4*j+dim, 2), rat(-1, 1)}).Plus(previous.By(rat(-j*(2*j+dim-2), 2)))
		previous, current = current, next
	}
	return spectrum
}

// cutOff proves h^τ·Q(h) for h = max(1 − rate·R, 0).
func (p *prover) cutOff(n expr.Node, s algebra.Sum, envelopes []algebra.Factor) *Proof {
	line, power := envelopes[0].Base, envelopes[0].Power
	if line.Op() == expr.Max && line.B() == zero {
		line = line.A()
	} else if power.IsInt() { // a fractional power needs no cut-off, as it is undefined beyond
		return nil
	}
	rate, q, ok := p.monomial(one.Minus(line))
	if !ok || q.Cmp(unit) != 0 || p.Signs(rate) != algebra.Positive || p.dim == 0 {
		return nil
	}
	terms, ok := p.inUnits(s, rate, q)
	if !ok {
		return nil
	}
	for _, f := range envelopes {
		if f.Power.Cmp(power) < 0 {
			power = f.Power
		}
	}
	var polynomial algebra.Polynomial
	for i, term := range terms {
		extra, ok := algebra.Whole(new(big.Rat).Sub(envelopes[i].Power, power))
		if !ok || extra > maxFamilyDegree || power.Sign() <= 0 {
			return nil
		}
		inHinge := algebra.Polynomial{}.Add(extra, term[len(term)-1])
		for range len(term) - 1 {
			inHinge = inHinge.Times(algebra.Polynomial{unit, rat(-1, 1)})
		}
		polynomial = polynomial.Plus(inHinge)
	}
	if p.shape == euclidean {
		if name := compactFamily(power, polynomial, p.dim, true); name != "" {
			return p.conclude(n, Valid, "it is %s, and the dimension is at most %d", name, p.dim)
		}
		return nil
	}
	// A kernel of R^m that vanishes beyond π is one of the angle on the sphere in R^(m+1), for an odd m
	// (Gneiting, Bernoulli 19, 2013; Lu and Ma, arXiv:1905.07312). Some for m = 3 may reach further.
	m, isNarrow := (p.dim-1)|1, p.Signs(rate.Times(pi).Minus(one)).Nonnegative()
	if !isNarrow {
		m = max(m, 3)
	}
	if name := compactFamily(power, polynomial, m, isNarrow); name != "" && (isNarrow || m == 3) {
		return p.conclude(n, Valid, "it is %s in the angle, which holds up to dimension %d", name, m+1)
	}
	return nil
}

// compactFamily names the family in which h^power·q(h), with h = max(1−u, 0), is valid in R^dim, or returns "".
// With smooth set it also uses that f is valid in R^d if −f′(u)/u is in R^(d+2).
func compactFamily(power *big.Rat, q algebra.Polynomial, dim int, smooth bool) string {
	for len(q) > 0 && q[0].Sign() == 0 {
		power, q = new(big.Rat).Add(power, unit), q[1:]
	}
	if len(q) == 0 || q[0].Sign() < 0 || power.Cmp(rat(dim+1, 2)) < 0 {
		return ""
	}
	if !slices.ContainsFunc(q, func(c *big.Rat) bool { return c.Sign() < 0 }) {
		return "a truncated power of Askey's"
	}
	slope, quotient, total := make(algebra.Polynomial, len(q)), make(algebra.Polynomial, len(q)), new(big.Rat)
	for i, c := range q {
		slope[i] = new(big.Rat).Mul(c, new(big.Rat).Add(power, rat(i, 1)))
		total = new(big.Rat).Add(total, slope[i])
		quotient[i] = total
	}
	lower := new(big.Rat).Sub(power, unit)
	// The overlap of two balls in R^(2m+1) has a slope proportional to (1−u²)^m = h^m (2−h)^m.
	if m, ok := algebra.Whole(lower); ok && m <= maxFamilyDegree {
		overlap := algebra.Polynomial{new(big.Rat).Neg(slope[0])}
		for range m {
			overlap = overlap.Times(algebra.Polynomial{unit, rat(-1, 2)})
		}
		if !slices.ContainsFunc(slope.Plus(overlap), func(c *big.Rat) bool { return c.Sign() != 0 }) {
			return "the overlap of two balls (the spherical model)"
		}
	}
	if smooth && total.Sign() == 0 && compactFamily(lower, quotient, dim+2, true) != "" {
		return "a function of Wendland's"
	}
	return ""
}

// dagum proves c − a·(u/(1+u))^γ, for u a multiple of R^β. As a function of x = R², its derivative is minus a multiple of
// x^(βγ/2−1)·(1+u)^(−γ−1), which is completely monotone if β and βγ are at most 2. In the angle, x is R.
func (p *prover) dagum(n expr.Node, s algebra.Sum) *Proof {
	term := p.Of(p.Node(s).Minus(p.Node(s.Constant())))
	if len(term) != 1 {
		return nil
	}
	varying, constant := term[0].Split(algebra.Factor.Varies)
	i := slices.IndexFunc(varying.Factors, algebra.Factor.IsSum)
	if i < 0 {
		return nil
	}
	gamma := expr.Rational(new(big.Rat).Neg(varying.Factors[i].Power))
	c, beta, ok := p.monomial(varying.Factors[i].Base.Minus(one))
	if !ok || p.Signs(c) != algebra.Positive || p.Signs(gamma) != algebra.Positive || p.Signs(constant.Node()) != algebra.Negative {
		return nil
	}
	// With a negative β the formula is the same, written as (1 + 1/u)^−γ.
	form, height := varying.Factors[i].Base.To(neg(gamma)), neg(constant.Node())
	if beta.Sign() > 0 {
		form, height = form.Times(distance.To(expr.Rational(beta).Times(gamma))), height.Times(c.To(neg(gamma)))
	}
	limit, exponent := two, expr.Binary(expr.Max, gamma, one).Times(expr.Rational(new(big.Rat).Abs(beta)))
	if p.shape == geodesic {
		limit = one
	}
	if p.Normal(form) != p.Normal(varying.Node()) || !p.Signs(limit.Minus(exponent)).Nonnegative() {
		return nil
	}
	from := Conditional
	if p.Signs(p.Node(s.Constant()).Minus(height)).Nonnegative() {
		from = Valid
	}
	return p.conclude(n, from, "it is Dagum's function, which is completely monotone, plus a constant")
}
