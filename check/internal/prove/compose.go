package prove

import (
	"math/bits"
	"slices"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// argument is what a proof calls the variable of an outer function.
var argument = expr.Parameter("u")

// operands lists, outermost first, the nodes h such that root is a function of h alone, and those of them that it uses more than once.
func operands(root expr.Node) (all, shared []expr.Node) {
	pending := map[expr.Node]int{root: 1}
	for _, n := range slices.Backward(expr.Nodes(root)) {
		if !n.Varies() {
			continue
		}
		if len(pending) == 1 && n != root {
			all = append(all, n)
			if pending[n] > 1 {
				shared = append(shared, n)
			}
		}
		if n.Op().Arity() == 0 {
			break
		}
		delete(pending, n)
		for _, operand := range []expr.Node{n.A(), n.B()} {
			if operand != missing && operand.Varies() {
				pending[operand]++
			}
		}
	}
	return all, shared
}

func (p *prover) bySharedOperand(n expr.Node, goal Goal) *Proof {
	if _, shared := operands(n); len(shared) > 0 {
		return p.composed(n, shared[0], goal)
	}
	return nil
}

func (p *prover) byOperand(n expr.Node, goal Goal) *Proof {
	if p.level < exhaustive {
		return nil
	}
	all, _ := operands(n)
	for i, h := range all {
		if i < 3 || i == len(all)-1 {
			if proof := p.composed(n, h, goal); proof != nil {
				return proof
			}
		}
	}
	return nil
}

// composed proves f(h) for a valid h, and an f whose Taylor series has no negative coefficient and converges as far as h reaches.
func (p *prover) composed(n, h expr.Node, goal Goal) *Proof {
	if _, parts := factors(h); h == distance || len(parts) == 1 && parts[0] == cosine {
		return nil
	}
	inner := p.prove(h, Valid)
	if inner == nil {
		return nil
	}
	outer, f, scaled := region{shape: anyReal, t: argument}, replace(n, h, cosine), h
	if most, ok := p.bound(h); ok && p.Signs(most) == algebra.Positive {
		outer.shape, f, scaled = sphere, replace(n, h, most.Times(cosine)), h.Over(most)
	}
	premise := p.in(outer).proveDefined(f, min(goal, Conditional))
	if premise == nil {
		return nil
	}
	return p.conclude(n, premise.from, "it is that power series at the valid kernel u = %s", scaled).given(inner, premise)
}

// byRegrouping joins the parts of a sum or product that fail alone with some of those that do not.
func (p *prover) byRegrouping(n expr.Node, goal Goal) *Proof {
	const maxParts = 6
	if p.level < exhaustive {
		return nil
	}
	op, parts, each := expr.Add, summands(n), min(goal, Conditional)
	if len(parts) == 1 {
		var constant expr.Node
		constant, parts = factors(n)
		op, each = expr.Mul, Valid
		if p.Signs(constant) != algebra.Positive {
			parts = append(parts, constant)
		}
	}
	if len(parts) < 3 || len(parts) > maxParts {
		return nil
	}
	good, bad := partition(parts, func(part expr.Node) bool { return p.prove(part, each) != nil })
	parts = slices.Concat(bad, good)
	for size := 2; size < len(parts) && len(bad) > 0; size++ {
		for set := uint(1); set < 1<<len(parts); set += 2 { // the odd sets hold the first part that fails
			if bits.OnesCount(set) != size {
				continue
			}
			var halves [2][]expr.Node
			for i, part := range parts {
				halves[set>>i&1] = append(halves[set>>i&1], part)
			}
			rest, group := join(op, halves[0]), join(op, halves[1])
			if first := p.prove(group, each); first != nil {
				if second := p.prove(rest, each); second != nil {
					return p.conclude(n, max(first.from, second.from), "so are %s and the rest of it", group).given(first, second)
				}
			}
		}
	}
	return nil
}

// byNormalForm proves an equal formula, and looks for the known families once there is no other to try.
func (p *prover) byNormalForm(n expr.Node, goal Goal) *Proof {
	if p.level == quick && p.isLong(n) || !isShort(n) {
		return nil
	}
	s := p.Of(n)
	p.steps -= len(s) / 2
	if normal := p.Node(s); normal != n {
		return p.equal(n, normal, goal)
	}
	if proof := p.family(n, s); proof != nil || p.level == quick {
		return proof
	}
	var best *Proof
	for _, attempt := range []func() *Proof{
		func() *Proof { return p.dominantTerm(n, s) },
		func() *Proof { return p.equal(n, p.gathered(s, isInAngle), goal) },
		func() *Proof { return p.equal(n, p.gathered(s, isPowerOrCutOff), goal) },
		func() *Proof { return p.equal(n, p.Node(p.Reduce(s)), goal) },
		func() *Proof { return p.logarithm(n, s) },
		func() *Proof { return p.derivative(n, s, goal) },
	} {
		if proof := attempt(); proof != nil && (best == nil || proof.from < best.from) {
			best = proof
			if best.from <= goal {
				break
			}
		}
	}
	return best
}

// equal proves n by way of another form of it.
func (p *prover) equal(n, other expr.Node, goal Goal) *Proof {
	if other == n {
		return nil
	}
	premise := p.nearest(other, goal)
	if premise == nil {
		return nil
	}
	step := *premise
	step.subject = n
	if premise.where != p.region || premise.reason == "" {
		return p.conclude(n, premise.from, "it equals %s", other).given(premise)
	}
	if step.form == missing && len(step.premises) > 0 {
		step.form = premise.subject
	}
	return &step
}

func isInAngle(f algebra.Factor) bool { return !f.Base.Uses(expr.R, expr.S) }

func isPowerOrCutOff(f algebra.Factor) bool {
	return !f.Varies() || f.Base == distance || f.Base == cosine || f.Base.Op() == expr.Max
}

// gathered adds up the terms that differ only in the factors that match, and multiplies each such sum by the other factors.
func (p *prover) gathered(s algebra.Sum, match func(algebra.Factor) bool) expr.Node {
	var commons []expr.Node
	sums := map[expr.Node]expr.Node{}
	for _, term := range s {
		outer, inner := term.Split(func(f algebra.Factor) bool { return !match(f) })
		common := one
		for _, f := range outer.Factors {
			common = common.Times(algebra.Term{Coefficient: unit, Factors: []algebra.Factor{f}}.Node())
		}
		if sums[common] == missing {
			commons, sums[common] = append(commons, common), zero
		}
		sums[common] = sums[common].Plus(inner.Node())
	}
	whole := zero
	for _, common := range commons {
		whole = whole.Plus(p.Normal(sums[common]).Times(common))
	}
	return whole
}
