package prove

import (
	"slices"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
)

// isTaylor reports whether the region's coefficients are those of a series that converges on an open interval.
func (p *prover) isTaylor() bool { return p.shape == openBall || p.shape == anyReal }

// derivative uses that the Taylor coefficients of a function have the signs of its derivative's, a degree later.
func (p *prover) derivative(n expr.Node, s algebra.Sum, goal Goal) *Proof {
	const maxDepth, maxTerms = 2, 24
	if !p.isTaylor() || p.depth >= maxDepth || len(s) > maxTerms || !p.isAnalytic(p.Algebra, n) {
		return nil
	}
	slope := p.slope(n)
	if goal != eventually {
		goal = max(goal-1, Valid)
	}
	p.depth++
	premise := p.nearest(slope, goal)
	p.depth--
	if premise == nil {
		return nil
	}
	return p.conclude(n, premise.from+1, "its derivative is %s", slope).given(premise)
}

func (p *prover) slope(n expr.Node) expr.Node {
	return p.Node(p.Reduce(p.Of(expr.Derivative(n, cosine))))
}

// byArcSine differentiates away the polynomial in front of asin t, which is the form of every arc-cosine and tangent kernel.
func (p *prover) byArcSine(n expr.Node, _ Goal) *Proof {
	arcSine := expr.Unary(expr.Asin, cosine)
	isArc := func(m expr.Node) bool { return m == arcSine || m.Op() == expr.Acos && m.A() == cosine }
	if p.shape != sphere || !isShort(n) || !slices.ContainsFunc(expr.Nodes(n), isArc) {
		return nil
	}
	order := 0
	for _, term := range p.Of(n) {
		if arcs, rest := term.Split(func(f algebra.Factor) bool { return f.Base == arcSine }); len(arcs.Factors) > 0 {
			degree, ok := zonal.PolynomialDegree(rest.Node())
			order = max(order, degree)
			if !ok || arcs.Node() != arcSine {
				return nil
			}
		}
	}
	inside, slope := p.in(region{shape: openBall, t: p.t}), p.Normal(n)
	if _, finite := p.diagonal.Value(n); !finite || order == 0 || order > maxFamilyDegree || !inside.isAnalytic(inside.Algebra, slope) {
		return nil
	}
	for range order {
		slope = inside.slope(slope)
	}
	premise := inside.nearest(slope, Valid)
	if premise == nil {
		return nil
	}
	return p.conclude(n, premise.from+Goal(order), "its derivative of order %d is %s", order, slope).given(premise)
}

// logarithm proves a product of powers as the exponential of a sum.
func (p *prover) logarithm(n expr.Node, s algebra.Sum) *Proof {
	if !p.isTaylor() || len(s) != 1 || len(s[0].Factors) < 2 || p.Signs(n) != algebra.Positive || !p.isAnalytic(p.Algebra, n) {
		return nil
	}
	exponent := p.Normal(expr.Unary(expr.Log, n))
	return p.conclude(n, Valid, "it is the exponential of %s", exponent).given(p.prove(exponent, Conditional))
}
