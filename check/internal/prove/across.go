package prove

import (
	"fmt"
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
)

// A formula on selections is proved as if each had columns of its own. Rows that share
// columns between them are among such points, so the proof holds for those too.

// Across is [Search.InSpace] for any variables on any selections. The function gives the
// number of coordinates that a variable sees, or 0 for any number.
func (s *Search) Across(k expr.Node, dims func(leaf expr.Node) int, goal Goal) *Proof {
	s.dims = dims
	diagonal := map[expr.Node]algebra.End{}
	for _, n := range expr.Nodes(k) {
		switch op := n.Op(); {
		case op == expr.Same || n.IsCosine():
			diagonal[n] = algebra.End{Value: one}
		case op == expr.T:
			diagonal[n] = algebra.End{Value: expr.Variable(expr.S, n.Selection())}
		case op == expr.R || op == expr.Theta || op == expr.Manhattan || op == expr.Chi2:
			diagonal[n] = algebra.End{Value: zero}
		}
	}
	p := s.in(region{shape: across})
	p.diagonal = p.Place(diagonal)
	return s.start(p.region, zero, func() expr.Node { return k }, goal)
}

// several is the source of a formula that has more than one.
var several = expr.Parameter("several")

// source returns a variable that stands for the one space in which n measures the points. It is missing for a constant.
func (p *prover) source(n expr.Node) expr.Node {
	if n == missing || !n.Varies() {
		return missing
	}
	switch n.Op() {
	case expr.T, expr.R, expr.S, expr.Theta:
		return expr.Variable(expr.R, n.Selection())
	case expr.Manhattan, expr.Overlap:
		return expr.Variable(expr.Manhattan, n.Selection())
	case expr.Chi2, expr.Same:
		return n
	}
	if p.sources[n] == missing {
		a, b := p.source(n.A()), p.source(n.B())
		switch {
		case a == missing:
			a = b
		case b != missing && b != a:
			a = several
		}
		p.sources[n] = a
	}
	return p.sources[n]
}

func (p *prover) inSpace(dim int) *prover {
	return p.in(region{shape: euclidean, dim: dim, t: expr.Cosine(), r: distance})
}

// alone writes a formula of one source in t, r and s, for the prover that it returns, and says why that is right.
// A value v has the indicator function of [0, v] as a point of a Hilbert space, where manhattan is r² and overlap is t.
func (p *prover) alone(n expr.Node) (sub *prover, f expr.Node, reason string) {
	zonal.SpendOnSimplifying(p.ctx, n)
	source := p.source(n)
	dim, squared := p.dims(source), distance.To(two)
	switch {
	case source.Op() == expr.R && dim == 0:
		return p.inSpace(0), algebra.Polar(expr.Simplify(expr.Unselect(n))), "so is the same formula in every dimension"
	case source.Op() == expr.R:
		return p.inSpace(dim), algebra.Polar(expr.Simplify(expr.Unselect(n))), fmt.Sprintf("so is the same formula in dimension %d", dim)
	case source.Op() == expr.Same:
		return p.in(region{shape: sphere, t: cosine}), replace(n, source, cosine), "same is t between unit vectors, one for each value"
	case source.Op() == expr.Chi2:
		return p.inSpace(0), replace(n, source, squared), "chi2 is r^2 between points of a Hilbert space"
	case dim == 1 && !n.Uses(expr.Overlap):
		return p.inSpace(1), replace(n, source, distance), "on one column, manhattan is r"
	}
	f = algebra.Replace(n, map[expr.Node]expr.Node{source: squared, expr.Variable(expr.Overlap, source.Selection()): norms.Times(cosine)})
	return p.inSpace(0), f, "manhattan is r^2 and overlap is t between points of a Hilbert space"
}

// isDefinedAcross is [prover.isDefined], which leaves each part of one source to that source's prover.
func (p *prover) isDefinedAcross(n expr.Node) bool {
	switch source := p.source(n); {
	case n == missing || p.defined[n]:
		return true
	case source == missing:
		return p.isDefined(n)
	case source == several:
		p.defined[n] = p.isDefinedAcross(n.A()) && p.isDefinedAcross(n.B()) && p.applies(n)
	default:
		sub, f, _ := p.alone(n)
		p.defined[n] = sub.isDefined(f)
	}
	return p.defined[n]
}

func (p *prover) bySource(n expr.Node, goal Goal) *Proof {
	sub, f, reason := p.alone(n)
	premise := sub.proveDefined(f, goal)
	if premise == nil || n.IsPlain() {
		return premise
	}
	return p.conclude(n, premise.from, reason).given(premise)
}

// byParts takes a sum or a product apart as it is written, and leaves each part of one source whole.
func (p *prover) byParts(n expr.Node, goal Goal) *Proof {
	var parts []expr.Node
	var split func(expr.Node)
	split = func(part expr.Node) {
		if part.Op() == n.Op() && p.source(part) == several && len(parts) < mostParts {
			split(part.A())
			split(part.B())
		} else {
			parts = append(parts, part)
		}
	}
	if n.Op() != expr.Add && n.Op() != expr.Mul {
		return nil
	}
	split(n)
	return p.combined(n, n.Op(), parts, goal)
}

// bySources takes a sum or a product wholly apart, and joins the parts of each source.
func (p *prover) bySources(n expr.Node, goal Goal) *Proof {
	op, parts := expr.Add, summands(n)
	if len(parts) == 1 {
		constant, varying := factors(n)
		op, parts = expr.Mul, append(varying, constant)
	}
	var joined []expr.Node
	for _, part := range parts {
		source := p.source(part)
		if i := slices.IndexFunc(joined, func(m expr.Node) bool { return p.source(m) == source }); i >= 0 && source != several {
			joined[i] = expr.Binary(op, joined[i], part)
		} else {
			joined = append(joined, part)
		}
	}
	if len(joined) == len(parts) {
		return nil
	}
	return p.combined(n, op, joined, goal)
}

func (p *prover) combined(n expr.Node, op expr.Op, parts []expr.Node, goal Goal) *Proof {
	if op == expr.Add {
		return p.sum(n, parts, goal)
	}
	var premises []*Proof
	for _, part := range parts {
		premise := p.prove(part, Valid)
		if premise == nil {
			return nil
		}
		premises = append(premises, premise)
	}
	return p.conclude(n, Valid, "it is a product of valid kernels").given(premises...)
}

// byEmbedding proves a function of one variogram g, which is its constant diagonal plus r² between points of a
// Hilbert space (Schoenberg). That space has a known dimension if g is a sum of squared distances.
func (p *prover) byEmbedding(n expr.Node, goal Goal) *Proof {
	all, _ := operands(n)
	if len(all) == 0 || !isShort(n) {
		return nil
	}
	g := all[len(all)-1]
	value, ok := p.diagonal.Value(g)
	if !ok || p.Normal(value).Varies() {
		return nil
	}
	value = p.Normal(value)
	variogram := p.prove(neg(g), Conditional)
	if variogram == nil {
		return nil
	}
	dim := 0
	for _, term := range p.Of(g.Minus(value)) {
		varying, constant := term.Split(algebra.Factor.Varies)
		base, power := asPower(varying.Node())
		if base.Op() != expr.R || power != two || p.dims(base) == 0 || p.Signs(constant.Node()) != algebra.Positive {
			dim = 0
			break
		}
		dim += p.dims(base)
	}
	premise := p.inSpace(dim).proveDefined(replace(n, g, value.Plus(distance.To(two))), goal)
	if premise == nil {
		return nil
	}
	return p.conclude(n, premise.from, "%s is r^2 between other points", p.Normal(g.Minus(value))).given(variogram, premise)
}

// byGneiting proves φ(r/√ψ)/ψ^(d/2), for a distance r in d dimensions, a positive variogram ψ and a φ that is valid in every
// dimension (Gneiting, JASA 97, 2002). For a Gaussian φ that is the Fourier transform of exp(−ψ‖ω‖²), and any other is a mixture of those.
func (p *prover) byGneiting(n expr.Node, _ Goal) *Proof {
	if p.level == quick && p.isLong(n) || !isShort(n) {
		return nil
	}
	for _, m := range expr.Nodes(p.Normal(n)) {
		if m.Op() != expr.Mul || p.source(m) != several || len(p.Of(m)) != 1 {
			continue
		}
		varying, _ := p.Of(m)[0].Split(algebra.Factor.Varies)
		space, width := varying.Split(func(f algebra.Factor) bool { return f.Base.Op() == expr.R && f.Power.Sign() > 0 })
		if len(space.Factors) != 1 || len(width.Factors) != 1 || width.Factors[0].Power.Sign() > 0 {
			continue
		}
		exponent := expr.Rational(new(big.Rat).Quo(width.Factors[0].Power, space.Factors[0].Power)).Times(expr.Int(-2))
		if proof := p.gneiting(n, space.Factors[0].Base, width.Factors[0].Base, exponent); proof != nil {
			return proof
		}
	}
	return nil
}

// gneiting tries one distance, and ψ = base^exponent. Factors that do not fit the form must be valid by themselves.
func (p *prover) gneiting(n, space, base, exponent expr.Node) *Proof {
	rest, parts := factors(n)
	core, sub := one, p.inSpace(0)
	for _, part := range parts {
		normal := p.Normal(part)
		if !slices.Contains(expr.Nodes(normal), base) || algebra.Replace(normal, map[expr.Node]expr.Node{base: several, space: several}).Varies() {
			rest = rest.Times(part)
			continue
		}
		core = core.Times(algebra.Replace(normal, map[expr.Node]expr.Node{base: norms, space: distance.Times(norms.To(exponent.Over(two)))}))
	}
	dim, s := p.dims(space), sub.Of(core)
	if dim == 0 || len(s) == 0 {
		return nil
	}
	decay := neg(expr.Rational(s[0].PowerOf(norms)))
	profile, psi := sub.Normal(core.Times(norms.To(decay))), base.To(exponent)
	if profile.Uses(expr.S) || !p.Signs(two.Times(decay).Minus(exponent.Times(expr.Int(dim)))).Nonnegative() {
		return nil
	}
	return p.conclude(n, Valid, "it is of Gneiting's class: a kernel that is valid in every dimension, at %s over the root of %s, "+
		"and divided by that to a power of at least %v", space, psi, float64(dim)/2).
		given(p.variogram(psi, true), sub.proveDefined(profile, Valid), p.prove(rest, Valid))
}
