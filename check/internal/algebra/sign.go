package algebra

import (
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// Signs is the set of signs that a formula has not been shown to avoid.
type Signs uint8

// The members of a set of signs.
const (
	Negative Signs = 1 << iota
	Zero
	Positive
	anySign = Negative | Zero | Positive
)

// Nonnegative reports whether the formula is certainly never below zero.
func (s Signs) Nonnegative() bool { return s&Negative == 0 }

// Nonpositive reports whether the formula is certainly never above zero.
func (s Signs) Nonpositive() bool { return s&Positive == 0 }

// Nonzero reports whether the formula is certainly never zero.
func (s Signs) Nonzero() bool { return s&Zero == 0 }

func signOf(sign int) Signs { return 1 << (sign + 1) }

// Signs returns the signs that n may take on the region, wherever it is defined.
func (a *Algebra) Signs(n expr.Node) Signs {
	if n.Op() == expr.Const {
		return signOf(n.Rat().Sign())
	}
	signs, known := a.signs[n]
	if known {
		return signs
	}
	effort.Spend(a.ctx, 30)
	a.signs[n] = anySign // in case the normal form asks again
	if !n.Varies() {
		signs = a.constantSign(n)
	} else if signs = a.signsIn(a.Range(n)); signs&(signs-1) != 0 {
		a.signs[n] = signs
		normal := a.Normal(n)
		signs &= a.signsIn(a.Range(normal))
		if signs&(signs-1) != 0 {
			signs &= a.polynomialSigns(a.Of(n)) & a.factoredSigns(a.Of(n))
		}
	}
	a.signs[n] = signs
	return signs
}

// IsNonnegative is Signs(n).Nonnegative(), but does without the normal form if the range of n settles it.
func (a *Algebra) IsNonnegative(n expr.Node) bool {
	return a.signsIn(a.Range(n)).Nonnegative() || a.Signs(n).Nonnegative()
}

// factoredSigns takes out a power of r or s that is common to all terms.
func (a *Algebra) factoredSigns(s Sum) Signs {
	if len(s) < 2 {
		return anySign
	}
	if content, rest := a.content(s); slices.ContainsFunc(content.Factors, Factor.Varies) {
		return a.Signs(a.Node(rest)) | Zero
	}
	return anySign
}

func (a *Algebra) constantSign(n expr.Node) Signs {
	s := a.Of(n)
	switch {
	case len(s) == 0:
		return Zero
	case len(s) == 1 && !slices.ContainsFunc(s[0].Factors, func(f Factor) bool { return !f.isPositive() }):
		return signOf(s[0].Coefficient.Sign())
	}
	for _, prec := range []ball.Prec{64, 1024} {
		effort.Spend(a.ctx, float64(len(expr.Nodes(a.Node(s)))*int(prec))/4)
		if sign := expr.ConstantBall(a.Node(s), prec).Sign(); sign != 0 {
			return signOf(sign)
		}
	}
	return anySign
}

func (a *Algebra) signsIn(i Interval) Signs {
	signs := anySign
	if lo := a.endSign(i.Lo); lo == Positive || lo == Zero && i.Lo.Open {
		signs = Positive
	} else if lo == Zero {
		signs &^= Negative
	}
	if hi := a.endSign(i.Hi); hi == Negative || hi == Zero && i.Hi.Open {
		signs = Negative
	} else if hi == Zero {
		signs &^= Positive
	}
	return signs
}

// polynomialSigns decides a short rational polynomial in one base that has a rational lower bound.
func (a *Algebra) polynomialSigns(s Sum) Signs {
	const maxDegree = 32
	if len(s) < 2 {
		return anySign
	}
	x := s[1].Factors[0].Base
	var p Polynomial
	for _, t := range s {
		degree, ok := Whole(t.PowerOf(x))
		if !ok || degree < 0 || degree > maxDegree || len(t.Factors) != min(degree, 1) {
			return anySign
		}
		p = p.Add(degree, t.Coefficient)
	}
	span := a.Range(x)
	if span.Lo.Infinite != 0 || span.Lo.Value.Op() != expr.Const {
		return anySign
	}
	p = p.shifted(span.Lo.Value.Rat())
	if span.Hi.Infinite == 0 && span.Hi.Value.Op() == expr.Const {
		p = p.scaled(new(big.Rat).Sub(span.Hi.Value.Rat(), span.Lo.Value.Rat())).unitToHalfLine()
	}
	if signs := p.halfLineSigns(maxSplits); signs != anySign {
		return signs
	}
	negated := p.By(big.NewRat(-1, 1)).halfLineSigns(maxSplits)
	return negated&Zero | negated&Positive>>2 | negated&Negative<<2
}
