package prove

import (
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

var profiles = sync.OnceValue(func() []profile {
	var list []profile
	add := func(dim int, reason string, formulas ...string) {
		for _, formula := range formulas {
			list = append(list, profile{expr.Of(kernel.MustParse(formula)), dim, reason})
		}
	}
	add(1, "on a line it is cos x cos y + sin x sin y", "cos(r)")
	add(2, "its Fourier transform in the plane is nowhere negative", "exp(-r)*cos(r)")
	add(3, "it is the mean of the plane waves of one length in dimension 3", "sin(r)/r")
	add(0, "it is a product of factors 1/(1 + c*r^2)", "1/cosh(r)", "r/sinh(r)")
	add(0, "it is a mixture of kernels 1/(1 + c*r^2)", "tanh(r)/r", "atan(r)/r", "log(1+r^2)/r^2")
	add(0, "it is a mixture of Gaussians", "erf(r)/r", "(1-exp(-r^2))/r^2", "(1-exp(-r))/r", "log(1+r)/r")
	return list
})

// byProfile looks for a positive multiple of a profile, at each scale that the formula mentions.
func (p *prover) byProfile(n expr.Node, _ Goal) *Proof {
	const maxNodes = 24
	if p.shape != euclidean || n.Uses(expr.T, expr.S) || len(expr.Nodes(n)) > maxNodes {
		return nil
	}
	for _, rate := range p.rates(n) {
		scaled := p.Of(replace(n, distance, distance.Over(rate)))
		for _, known := range profiles() {
			if (known.dim == 0 || p.dim > 0 && p.dim <= known.dim) && p.isMultiple(scaled, p.Of(known.f)) {
				return p.conclude(n, Valid, known.reason)
			}
		}
	}
	return nil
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
func (p *prover) isMultiple(s, base algebra.Sum) bool {
	return len(s) == len(base) && slices.ContainsFunc(s, func(term algebra.Term) bool {
		varying, own := term.Split(algebra.Factor.Varies)
		wanted, other := base[0].Split(algebra.Factor.Varies)
		c := p.Normal(own.Node().Over(other.Node()))
		return varying.Node() == wanted.Node() && p.Signs(c) == algebra.Positive && len(p.Of(p.Node(s).Minus(c.Times(p.Node(base))))) == 0
	})
}
