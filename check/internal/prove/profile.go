package prove

import (
	"cmp"
	"math/big"
	"slices"
	"sync"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/kernel"
)

// A profile is a function of the distance that is valid at any scale, up to a dimension or, for 0, in all.
type profile struct {
	f      expr.Node
	dim    int
	reason string
}

func profilesOf(dim int, reason string, formulas ...string) (list []profile) {
	for _, formula := range formulas {
		list = append(list, profile{expr.Of(kernel.MustParse(formula)), dim, reason})
	}
	return list
}

var profiles = sync.OnceValue(func() []profile {
	return slices.Concat(
		profilesOf(0, "it is a product of factors 1/(1 + c*r^2)", "1/cosh(r)", "r/sinh(r)"),
		profilesOf(0, "it is a mixture of kernels 1/(1 + c*r^2)", "tanh(r)/r", "atan(r)/r", "log(1+r^2)/r^2"),
		profilesOf(0, "it is a mixture of Gaussians", "erf(r)/r", "(1-exp(-r^2))/r^2", "(1-exp(-r))/r", "log(1+r)/r"),
	)
})

// compactProfiles are zero from r = 1 on. Each is the convolution of a function with itself.
var compactProfiles = sync.OnceValue(func() []profile {
	return slices.Concat(
		profilesOf(2, "it is the overlap of two discs (the circular model)", "acos(r) - r*sqrt(1 - r^2)"),
		profilesOf(1, "it is Bohman's function, the convolution of half a cosine wave with itself", "(1 - r)*cos(pi*r) + sin(pi*r)/pi"),
		profilesOf(3, "it is Bohman's function for three dimensions, the convolution of sin(2*pi*r)/r on a ball with itself",
			"((1 - r)*sin(2*pi*r) + (1 - cos(2*pi*r))/pi)/r", "((1 - r)*sin(2*pi*r) + 2*sin(pi*r)^2/pi)/r"),
	)
})

func (f profile) holdsIn(dim int) bool { return f.dim == 0 || dim > 0 && dim <= f.dim }

// byProfile looks for a positive multiple of a profile, at each scale that the formula mentions.
func (p *prover) byProfile(n expr.Node, _ Goal) *Proof {
	const maxNodes = 64
	if p.shape != euclidean || n.Uses(expr.T, expr.S) || p.level == quick && n.Op() != expr.Cos || len(expr.Nodes(n)) > maxNodes {
		return nil
	}
	for _, rate := range p.rates(n) {
		scaled := p.Of(replace(n, distance, distance.Over(rate)))
		for _, known := range profiles() {
			if known.holdsIn(p.dim) && isMultiple(p.Algebra, scaled, p.Of(known.f)) {
				return p.conclude(n, Valid, known.reason)
			}
		}
		if proof := cmp.Or(p.wave(n, scaled), p.dampedWave(n, scaled)); proof != nil {
			return proof
		}
	}
	return nil
}

// byCompactProfile compares a formula with each compact profile on both sides of a kink, however that is written.
func (p *prover) byCompactProfile(n expr.Node, _ Goal) *Proof {
	const maxNodes = 64
	if p.shape != euclidean || p.dim == 0 || n.Uses(expr.T, expr.S) || len(expr.Nodes(n)) > maxNodes {
		return nil
	}
	on := func(lo, hi algebra.End) *algebra.Algebra {
		return algebra.New(p.ctx, map[expr.Op]algebra.Interval{expr.R: {Lo: lo, Hi: hi}})
	}
	for _, reach := range p.kinks(n) {
		inside, outside := on(algebra.End{Value: zero}, algebra.End{Value: one}), on(algebra.End{Value: one}, algebra.Infinity)
		scaled := replace(n, distance, reach.Times(distance))
		if len(outside.Of(scaled)) > 0 {
			continue
		}
		for _, known := range compactProfiles() {
			if known.holdsIn(p.dim) && isMultiple(inside, inside.Reduce(inside.Of(scaled)), inside.Reduce(inside.Of(known.f))) {
				return p.conclude(n, Valid, known.reason)
			}
		}
	}
	return nil
}

// kinks lists the distances at which a max, min or abs of a power of the distance switches.
func (p *prover) kinks(root expr.Node) (kinks []expr.Node) {
	for _, n := range expr.Nodes(root) {
		test := n.A()
		switch n.Op() {
		case expr.Max, expr.Min:
			test = test.Minus(n.B())
		case expr.Abs:
		default:
			continue
		}
		constant := p.Node(p.Of(test).Constant())
		if c, q, ok := p.monomial(test.Minus(constant)); ok && p.Signs(constant.Times(c)) == algebra.Negative {
			if at := p.Normal(neg(constant).Over(c).To(expr.Rational(new(big.Rat).Inv(q)))); !slices.Contains(kinks, at) {
				kinks = append(kinks, at)
			}
		}
	}
	return kinks
}

// rates lists the positive c for which a function in the formula has an operand ±(cR)^q, or 1 plus that.
func (p *prover) rates(root expr.Node) []expr.Node {
	var rates []expr.Node
	for _, n := range expr.Nodes(root) {
		if n.Op().Arity() != 1 || n.Op() == expr.Neg || n.Op() == expr.Sqrt {
			continue
		}
		operand := n.A()
		if n.Op() == expr.Log {
			operand = operand.Minus(one)
		}
		if c, q, ok := p.monomial(operand); ok {
			rate := p.Normal(expr.Unary(expr.Abs, c).To(expr.Rational(new(big.Rat).Inv(q))))
			if p.Signs(rate) == algebra.Positive && !slices.Contains(rates, rate) {
				rates = append(rates, rate)
			}
		}
	}
	return rates
}

// isMultiple reports whether s is a positive constant times base.
func isMultiple(a *algebra.Algebra, s, base algebra.Sum) bool {
	return len(s) == len(base) && slices.ContainsFunc(s, func(term algebra.Term) bool {
		varying, own := term.Split(algebra.Factor.Varies)
		wanted, other := base[0].Split(algebra.Factor.Varies)
		c := a.Normal(own.Node().Over(other.Node()))
		return varying.Node() == wanted.Node() && a.Signs(c) == algebra.Positive && len(a.Of(a.Node(s).Minus(c.Times(a.Node(base))))) == 0
	})
}
