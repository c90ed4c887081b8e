package ball

import "math/big"

// Gegenbauer returns P_0(x) to P_degree(x), the Gegenbauer polynomials of the sphere in R^dim with
// P_n(1) = 1. Inside (−1, 1) the error is near 2^-p however small a value is.
func (p Prec) Gegenbauer(dim, degree int, x Ball) []Ball {
	if x.AbsUpper().Less(Pow2(0)) {
		return p.gegenbauerInside(dim, degree, x)
	}
	q := p + Prec(degree+degree/3+guard) // the recurrence widens a ball by up to 1.27 bits a degree
	values := []Ball{Int(1), x}
	for n := 1; n < degree; n++ {
		next := q.Sub(q.MulInt(q.Mul(x, values[n]), 2*n+dim-2), q.MulInt(values[n-1], n))
		values = append(values, q.DivInt(next, n+dim-2))
	}
	return values[:degree+1]
}

// gegenbauerInside runs the recurrence in fixed point. With w_n = x P_n − P_{n−1}, a step takes
// (P_n, w_n/√(1−x²)) through a contraction and a rotation, so an error grows at most linearly with
// the steps after it. The radius of x enters through |P_n′| ≤ n².
func (p Prec) gegenbauerInside(dim, degree int, x Ball) []Ball {
	w := int(p) + guard
	fixed := x.Fixed(w)
	unit := Pow2(2 - w).Add(x.rad) // a step errs by under 3 units, and the argument by 1
	values := make([]Ball, max(2, degree+1))
	values[0], values[1] = Ball{man: *Int(1).Fixed(w), exp: -w}, Ball{*fixed, -w, unit}
	var product, left, right, small, rest big.Int
	for n := 1; n < degree; n++ {
		product.Rsh(product.Mul(fixed, &values[n].man), uint(w))
		left.Mul(&product, small.SetInt64(int64(2*n+dim-2)))
		right.Mul(&values[n-1].man, small.SetInt64(int64(n)))
		next := &values[n+1]
		next.man.QuoRem(left.Sub(&left, &right), small.SetInt64(int64(n+dim-2)), &rest)
		next.exp, next.rad = -w, unit.Mul(newMag(float64(n+1)*float64(n+1), 0))
	}
	return values[:degree+1]
}

// maxGamma bounds the argument of Gamma, whose cost grows with it.
const maxGamma = 1 << 17

// Gamma returns Γ(x) for a rational x between 0 and 131,072, and is indeterminate elsewhere.
func (p Prec) Gamma(x *big.Rat) Ball {
	if x.Sign() <= 0 || x.Cmp(big.NewRat(maxGamma, 1)) > 0 {
		return Indeterminate()
	}
	q := p + guard
	whole := new(big.Int).Quo(x.Num(), x.Denom())
	if x.IsInt() {
		return p.Round(q.Rising(Int(1), int(whole.Int64())-1))
	}
	fraction := new(big.Rat).Sub(x, new(big.Rat).SetInt(whole))
	f := q.Rat(fraction)
	return p.Mul(q.gammaOfFraction(f), q.Rising(f, int(whole.Int64())))
}

// gammaOfFraction sums Γ(x) = N^x e^-N Σ N^k/(x)_{k+1} + ∫_N^∞ u^(x−1) e^-u du, for 0 < x < 1.
func (p Prec) gammaOfFraction(x Ball) Ball {
	if p.Sub(x, Float(0.5)).IsZero() {
		return p.Sqrt(p.Pi())
	}
	n := 7*int(p)/10 + 1
	term := p.Div(Int(1), x)
	sum := term
	// Past k = 2N each term is under half the one before, so the last bounds the tail.
	for k := 1; k <= 2*n || sum.AbsUpper().Scale(-int(p)).Less(term.AbsUpper()); k++ {
		term = p.Div(p.MulInt(term, n), p.Add(x, Int(k)))
		sum = p.Add(sum, term)
	}
	factor := p.Exp(p.Sub(p.Mul(x, p.Log(Int(n))), Int(n)))
	return p.Mul(factor, sum.Widen(term.AbsUpper())).Widen(Pow2(-int(p)))
}

// Rising returns x(x+1)…(x+n−1).
func (p Prec) Rising(x Ball, n int) Ball {
	product := Int(1)
	for k := range n {
		product = p.Mul(product, p.Add(x, Int(k)))
	}
	return product
}
