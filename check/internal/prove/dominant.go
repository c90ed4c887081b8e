package prove

import (
	"math/big"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// A progression is constant · t^shift · Σ c_m t^m, where c_start is first and c_{m+1} = c_m (a + b·m)/(m+1).
// That covers a power of t times exp(at), (1−bt)^p or log(1−bt).
type progression struct {
	constant     expr.Node
	shift, start int
	first, a, b  *big.Rat
}

func (p *prover) progressionOf(term algebra.Term) (progression, bool) {
	varying, constant := term.Split(algebra.Factor.Varies)
	shift, ok := algebra.Whole(varying.PowerOf(cosine))
	_, rest := varying.Split(func(f algebra.Factor) bool { return f.Base == cosine })
	g := progression{constant: constant.Node(), shift: shift, first: unit, a: new(big.Rat), b: new(big.Rat)}
	if !ok || max(shift, -shift) > maxHead || len(rest.Factors) > 1 {
		return g, false
	}
	if len(rest.Factors) == 0 {
		return g, true
	}
	f := rest.Factors[0]
	base := f.Base
	switch {
	case base == expr.Unary(expr.Exp, cosine):
		g.a = f.Power
		return g, true
	case base.Op() == expr.Log && f.Power.Cmp(unit) == 0:
		base = base.A()
	}
	line, ok := expr.Polynomial(base, cosine)
	if !ok || p.shape != openBall || len(line) != 2 || line[0].Cmp(unit) != 0 || new(big.Rat).Abs(line[1]).Cmp(unit) > 0 {
		return g, false
	}
	if g.b.Neg(line[1]); base == f.Base {
		g.a.Mul(line[1], f.Power)
	} else {
		g.start, g.first = 1, line[1]
	}
	return g, true
}

// ratio returns the numerator and the denominator of the ratio of the coefficients of degrees n+1 and n, as polynomials in n.
func (g progression) ratio() (above, below algebra.Polynomial) {
	shift := big.NewRat(int64(-g.shift), 1)
	return algebra.Polynomial{g.a, g.b}.Add(0, new(big.Rat).Mul(shift, g.b)), algebra.Polynomial{unit, unit}.Add(0, shift)
}

// coefficients returns those of the degrees from lowest to highest.
func (g progression) coefficients(lowest, highest int) multiple {
	list, c := algebra.Polynomial{}.Add(highest-lowest, new(big.Rat)), g.first
	for m := g.start; m+g.shift <= highest; m++ {
		list[m+g.shift-lowest] = c
		step := new(big.Rat).Mul(g.b, big.NewRat(int64(m), 1))
		step.Add(step, g.a).Quo(step, big.NewRat(int64(m+1), 1))
		c = step.Mul(step, c)
	}
	return multiple{g.constant, list}
}

// dominantTerm proves a sum of progressions in which one that is positive outweighs, from some degree on, all that are not.
func (p *prover) dominantTerm(n expr.Node, s algebra.Sum) *Proof {
	const maxTerms = 16
	proof, tried := p.dominated[n]
	if !tried && p.isTaylor() && len(s) <= maxTerms {
		proof = p.findDominant(n, s)
		p.dominated[n] = proof
	}
	return proof
}

func (p *prover) findDominant(n expr.Node, s algebra.Sum) *Proof {
	const maxBits = 1500 // of a coefficient
	terms, lowest, start, growth := make([]progression, len(s)), 0, 0, 8
	for i, term := range s {
		var ok bool
		if terms[i], ok = p.progressionOf(term); !ok {
			return nil
		}
		lowest, start = min(lowest, terms[i].shift), max(start, terms[i].shift+1)
		growth = max(growth, 8+terms[i].a.Denom().BitLen()+terms[i].b.Denom().BitLen())
	}
	for degree := start; degree <= maxHead && degree*growth <= max(maxBits, 4*start*growth); degree = 2*degree + 4 {
		parts := make([]multiple, len(terms))
		for i, g := range terms {
			parts[i] = g.coefficients(lowest, degree)
		}
		for pole := range -lowest {
			if len(p.Of(entry(parts, pole))) > 0 {
				return nil
			}
		}
		if p.isOutweighed(terms, parts, degree, degree-lowest) {
			return p.conclude(n, Goal(max(0, p.lastNegative(parts)+1+lowest)),
				"its Taylor coefficients are exact up to degree %d, and from there a positive term outweighs the others", degree)
		}
	}
	return nil
}

// isOutweighed reports whether no coefficient is negative from a degree on, which is at the given index of the parts.
func (p *prover) isOutweighed(terms []progression, parts []multiple, degree, index int) bool {
	var positive, others []int
	deficit := zero
	for i, g := range terms {
		above, _ := g.ratio()
		c := entry(parts[i:i+1], index)
		if c == zero || p.Signs(c) == algebra.Positive && above.NonnegativeFrom(degree) {
			positive = append(positive, i)
		} else {
			others, deficit = append(others, i), deficit.Plus(expr.Unary(expr.Abs, c))
		}
	}
	surplus := zero
	for _, i := range positive {
		above, below := terms[i].ratio()
		decaysSlowest := true
		for _, j := range others {
			otherAbove, otherBelow := terms[j].ratio()
			own, other := above.Times(otherBelow), otherAbove.Times(below)
			decaysSlowest = decaysSlowest && own.Plus(other).NonnegativeFrom(degree) && own.Plus(other.By(minusOne.Rat())).NonnegativeFrom(degree)
		}
		if decaysSlowest {
			surplus = surplus.Plus(entry(parts[i:i+1], index))
		}
	}
	return p.Signs(surplus.Minus(deficit)).Nonnegative()
}
