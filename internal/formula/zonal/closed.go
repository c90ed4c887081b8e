package zonal

import (
	"math/big"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// A closedForm finds μ_0 to μ_degree of the families whose values are ratios of gamma functions.
type closedForm struct {
	p           ball.Prec
	dim, degree int
}

// means returns the μ_n of a combination, or nil if one of its atoms has no closed form.
func (f closedForm) means(c combination) []ball.Ball {
	total := make([]ball.Ball, f.degree+1)
	for _, t := range c {
		mu := closedForm{f.p, f.dim, f.degree + len(t.multiplier)}.atom(t.atom)
		if mu == nil || !mu[0].IsFinite() {
			return nil
		}
		for _, coefficient := range t.multiplier {
			for n := range total {
				total[n] = f.p.Add(total[n], f.p.Mul(coefficient, mu[n]))
			}
			mu = f.timesT(mu)
		}
	}
	return total
}

// timesT returns one fewer μ_n of t·k, from (2n+d−2) t P_n = (n+d−2) P_{n+1} + n P_{n−1}.
func (f closedForm) timesT(mu []ball.Ball) []ball.Ball {
	p, next := f.p, []ball.Ball{mu[1]}
	for n := 1; n+1 < len(mu); n++ {
		next = append(next, p.DivInt(p.Add(p.MulInt(mu[n+1], n+f.dim-2), p.MulInt(mu[n-1], n)), 2*n+f.dim-2))
	}
	return next
}

func (f closedForm) atom(n expr.Node) []ball.Ball {
	p, mu := f.p, make([]ball.Ball, f.degree+1)
	switch {
	case n == one:
		mu[0] = ball.Int(1)
	case n == expr.Unary(expr.Asin, dot):
		// 1/2 + asin(t)/π is twice the sphere's convolution of a step with itself.
		steps := f.rectified(new(big.Rat))
		for i := 1; i < len(mu); i += 2 {
			mu[i] = p.Mul(p.Pi().Scale(1), p.Mul(steps[i], steps[i]))
		}
	case n.Op() == expr.Gegenbauer && n.A() == dot:
		dim, b := n.Series()
		if dim != f.dim {
			return nil
		}
		for i, count := range Multiplicities(dim, min(f.degree, len(b)-1)) {
			mu[i] = p.Div(p.Rat(b[i]), ball.Dyadic(count, 0))
		}
	default:
		return f.power(asPower(n))
	}
	return mu
}

// asPower writes n as base^exponent, looking through a root or a power of one.
func asPower(n expr.Node) (base expr.Node, exponent *big.Rat) {
	exponent = big.NewRat(1, 1)
	if n.Op() == expr.Pow && n.B().Op() == expr.Const {
		n, exponent = n.A(), n.B().Rat()
	}
	if n.Op() == expr.Sqrt {
		return n.A(), exponent.Mul(exponent, half(1))
	}
	return n, exponent
}

// power serves the powers of c(1−t), c(1+t), c(1−t²), |ct| and max(ct, 0).
func (f closedForm) power(base expr.Node, exponent *big.Rat) []ball.Ball {
	var mu []ball.Ball
	var scale *big.Rat
	factors := [2]int{1, 1} // for the even and the odd degrees
	switch ends, _ := factorEnds(base); {
	case base.Op() == expr.Abs:
		if scale = slope(base.A()); scale != nil {
			mu, factors = f.rectified(exponent), [2]int{2, 0}
		}
	case base.Op() == expr.Max && (base.A() == zero || base.B() == zero) && exponent.Sign() > 0:
		if scale = slope(base.A().Plus(base.B())); scale != nil {
			mu, factors[1] = f.rectified(exponent), scale.Sign()
		}
	case len(ends.rest) != 1 || ends.rest[0].Sign() <= 0:
	case ends.atOne == ends.atMinusOne:
		mu, scale = f.bothEnds(times(exponent, ends.atOne)), ends.rest[0]
	case ends.atMinusOne == 0:
		mu, scale = f.oneEnd(times(exponent, ends.atOne)), ends.rest[0]
	case ends.atOne == 0:
		mu, scale, factors[1] = f.oneEnd(times(exponent, ends.atMinusOne)), ends.rest[0], -1
	}
	if mu == nil {
		return nil
	}
	size := f.p.Pow(f.p.Rat(scale).Abs(), f.p.Rat(exponent))
	for n := range mu {
		mu[n] = f.p.Mul(f.p.MulInt(size, factors[n%2]), mu[n])
	}
	return mu
}

// slope returns c if n is c·t with c ≠ 0, and otherwise nil.
func slope(n expr.Node) *big.Rat {
	if shapeOf(n).degree == 1 {
		if a, _ := expr.Polynomial(n, dot); len(a) == 2 && a[0].Sign() == 0 {
			return a[1]
		}
	}
	return nil
}

func times(x *big.Rat, n int) *big.Rat { return new(big.Rat).Mul(x, half(2*n)) }

// plusHalves returns x + n/2.
func plusHalves(x *big.Rat, n int) *big.Rat { return new(big.Rat).Add(x, half(n)) }

// shifted encloses x + n to full relative accuracy, and exactly when that is zero.
func (f closedForm) shifted(x *big.Rat, n int) ball.Ball { return f.p.Rat(plusHalves(x, 2*n)) }

// gammas returns Γ(a)Γ(b)/(Γ(c)Γ(d)).
func (f closedForm) gammas(a, b, c, d *big.Rat) ball.Ball {
	return f.p.Div(f.p.Mul(f.p.Gamma(a), f.p.Gamma(b)), f.p.Mul(f.p.Gamma(c), f.p.Gamma(d)))
}

// oneEnd serves (1−t)^e: μ_n = 2^e Γ(a+e) Γ(2a) (−e)_n / (Γ(a) Γ(2a+e+n)), with a = (d−1)/2.
func (f closedForm) oneEnd(e *big.Rat) []ball.Ball {
	p, d := f.p, f.dim
	mu := []ball.Ball{p.Mul(p.Pow(ball.Int(2), p.Rat(e)), f.gammas(plusHalves(e, d-1), half(2*d-2), half(d-1), plusHalves(e, 2*d-2)))}
	for n := range f.degree {
		mu = append(mu, p.Div(p.Mul(mu[n], f.shifted(e, -n).Neg()), f.shifted(e, n+d-1)))
	}
	return mu
}

// bothEnds serves (1−t²)^e: μ_{n+2}/μ_n = (n+1)(n−2e)/((n+d−1)(n+d+2e)).
func (f closedForm) bothEnds(e *big.Rat) []ball.Ball {
	p, d, twice := f.p, f.dim, times(e, 2)
	mu := []ball.Ball{f.gammas(half(d), plusHalves(e, d-1), half(d-1), plusHalves(e, d)), {}}
	for n := range f.degree - 1 {
		mu = append(mu, p.Div(p.Mul(mu[n], p.MulInt(f.shifted(twice, -n), -n-1)), p.MulInt(f.shifted(twice, n+d), n+d-1)))
	}
	return mu
}

// rectified serves max(t,0)^e: μ_0 and μ_1 are half the means of |t|^e and |t|^(e+1), and μ_{n+2}/μ_n = (e−n)/(e+n+d).
func (f closedForm) rectified(e *big.Rat) []ball.Ball {
	p, d, halved := f.p, f.dim, new(big.Rat).Mul(e, half(1))
	var mu []ball.Ball
	for n := range 2 {
		mu = append(mu, f.gammas(half(d), plusHalves(halved, n+1), half(1), plusHalves(halved, n+d)).Scale(-1))
	}
	for n := range f.degree - 1 {
		mu = append(mu, p.Div(p.Mul(mu[n], f.shifted(e, -n)), f.shifted(e, n+d)))
	}
	return mu
}
