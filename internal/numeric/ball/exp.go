package ball

import (
	"math"
	"math/big"
)

// guard is the number of extra bits that a function works with.
const guard = 24

// increasing encloses a nondecreasing f on a. It calls f on exact numbers only. A narrow a costs one
// call and slope, which bounds f′ on a given the value at the midpoint.
func (p Prec) increasing(a Ball, wide bool, f func(Prec, Ball) Ball, slope func(value Ball) Mag) Ball {
	switch {
	case !a.IsFinite():
		return a
	case a.IsExact():
		return p.Round(f(p+guard, a))
	case wide:
		lo, hi := p.Ends(a)
		if !lo.IsFinite() || !hi.IsFinite() {
			return Indeterminate()
		}
		return p.Union(f(p+guard, lo), f(p+guard, hi))
	}
	value := p.Round(f(p+guard, a.Mid()))
	return value.Widen(a.rad.Mul(slope(value)))
}

// isLong reports whether the radius of a is large on the scale of exp and sin.
func (a *Ball) isLong() bool { return Pow2(-8).Less(a.rad) }

// longGrowth exceeds exp(2^-8), the most by which exp grows across a ball that is not long.
var longGrowth = MagOf(1.004)

func slopeOne(Ball) Mag { return Pow2(0) }

// nearZero serves a function f(x) = x + O(x³) at an exact x. It returns the precision that keeps p
// bits of so small a value, or done and the value when x itself is accurate enough.
func (p Prec) nearZero(x Ball) (q Prec, value Ball, done bool) {
	if x.IsZero() || 2*x.top() < -int(p) {
		return p, x.Widen(x.AbsUpper().Pow(3)), true
	}
	return p + Prec(max(0, -x.top())), x, false
}

// taylorSums returns the even and odd parts of the series of exp(x), or of cos x and sin x if
// circular, for |x| ≤ 1/2, with an absolute error near 2^-p.
func (p Prec) taylorSums(x Ball, circular bool) (even, odd Ball) {
	w := int(p)
	fixed := x.Fixed(w)
	var square, product, divisor, part, rest big.Int
	if square.Rsh(square.Mul(fixed, fixed), uint(w)); circular {
		square.Neg(&square)
	}
	even.exp, odd.exp = -w, -w
	term := Int(1).Fixed(w)
	k := int64(0)
	for ; term.Sign() != 0; k += 2 {
		even.man.Add(&even.man, term)
		part.QuoRem(term, divisor.SetInt64(k+1), &rest)
		odd.man.Add(&odd.man, &part)
		product.Rsh(product.Mul(&part, &square), uint(w))
		term.QuoRem(&product, divisor.SetInt64(k+2), &rest)
	}
	// Each of the k/2 terms of a sum is off by under 5 units, and its tail is under 6.
	slack := newMag(float64(3*k+8), -w).Add(x.rad.Scale(1))
	return even.Widen(slack), p.Mul(odd.Widen(slack), x)
}

// halvings returns how often to halve an argument below 1 before summing its series.
func (p Prec) halvings() int { return 2 + int(math.Sqrt(float64(p))/2) }

// Exp returns e^a.
func (p Prec) Exp(a Ball) Ball {
	return p.increasing(a, a.isLong(), Prec.exp, func(v Ball) Mag { return v.AbsUpper().Mul(longGrowth) })
}

func (p Prec) exp(x Ball) Ball {
	if x.IsZero() {
		return Int(1)
	}
	if x.top() > 28 {
		if x.Sign() > 0 {
			return Indeterminate()
		}
		return upTo(Pow2(-1 << 28))
	}
	halvings := p.halvings()
	q := p + Prec(halvings)
	n := int(math.Round(x.Float64() / math.Ln2))
	if n != 0 {
		x = q.Sub(x, (q+32).MulInt(ln2.at(q+32), n))
	}
	z := q.Add(q.taylorSums(x.Scale(-halvings), false))
	for range halvings {
		z = q.Mul(z, z)
	}
	return z.Scale(n)
}

// Log returns the natural logarithm of a, which is indeterminate unless a is positive.
func (p Prec) Log(a Ball) Ball {
	if a.Sign() <= 0 {
		return Indeterminate()
	}
	return p.increasing(a, a.isWide(), Prec.log, func(Ball) Mag { return Pow2(0).Div(a.AbsLower()) })
}

// log corrects a float64 guess y by log(x e^-y) = 2 atanh((x − e^y)/(x + e^y)).
func (p Prec) log(x Ball) Ball {
	if x.Sign() <= 0 {
		return Indeterminate()
	}
	if top := x.top(); top < 0 || top > 1 {
		return p.Add(p.log(x.Scale(-top)), p.MulInt(ln2.at(p), top))
	}
	q, guess := p+32, Float(math.Log(x.Float64()))
	if guess.top() < -32 {
		guess = Ball{}
	}
	near := q.exp(guess)
	return p.Add(guess, p.oddSeries(p.Div(p.Sub(x, near), p.Add(x, near)), false).Scale(1))
}

// oddSeries returns atanh z, or atan z if circular, for a small z.
func (p Prec) oddSeries(z Ball, circular bool) Ball {
	if !z.AbsUpper().Less(Pow2(-4)) {
		return Indeterminate()
	}
	square := p.Mul(z, z)
	if circular {
		square = square.Neg()
	}
	sum, power, negligible := z, p.Mul(z, square), z.AbsUpper().Scale(-int(p)).Max(Pow2(2-maxExp))
	for k := 3; negligible.Less(power.AbsUpper()); k += 2 {
		sum = p.Add(sum, p.DivInt(power, k))
		power = p.Mul(power, square)
	}
	return sum.Widen(power.AbsUpper())
}

// Pow returns a^b. A base that may be negative needs an exact integer exponent.
func (p Prec) Pow(a, b Ball) Ball {
	if !a.IsFinite() || !b.IsFinite() {
		return Indeterminate()
	}
	fractionBits := -b.exp - int(b.man.TrailingZeroBits())
	switch sign := a.Sign(); {
	case b.IsZero() || b.IsExact() && fractionBits <= 0 && b.top() < 31:
		return p.PowInt(a, int(b.Float64()))
	case b.IsExact() && fractionBits == 1 && b.top() < 30:
		return p.PowInt((p + guard).Sqrt(a), int(2*b.Float64()))
	case b.IsExact() && fractionBits <= 0 && sign <= 0 && !a.IsZero():
		power := p.powPositive(a.Abs(), b)
		if fractionBits == 0 {
			return p.Mul(power, a.Signum())
		}
		return power
	case sign == 0 && b.Sign() > 0 && !b.IsExact() && p.Overlaps(b, Float(math.Round(b.Float64()))):
		// The exponent may be an integer, for which the negative part of the base counts too.
		return Ball{rad: p.powPositive(a.Abs(), b).AbsUpper()}
	}
	return p.powPositive(a, b)
}

// powPositive returns a^b on the nonnegative part of a.
func (p Prec) powPositive(a, b Ball) Ball {
	if a.Sign() == 0 && b.Sign() > 0 {
		most := p.above(a)
		if most.Sign() <= 0 && most.IsFinite() {
			return Ball{}
		}
		return upTo(Prec(64).powPositive(most, b).AbsUpper())
	}
	q := p + guard
	return p.Exp(q.Mul(b, q.Log(a)))
}

// Sinh returns the hyperbolic sine of a.
func (p Prec) Sinh(a Ball) Ball {
	return p.increasing(a, a.isLong(), Prec.sinh, func(v Ball) Mag { return v.AbsUpper().Add(Pow2(0)).Mul(longGrowth) })
}

func (p Prec) sinh(x Ball) Ball {
	q, x, done := p.nearZero(x)
	if done {
		return x
	}
	e := q.exp(x.Abs())
	return q.Mul(q.Sub(e, q.Div(Int(1), e)).Scale(-1), x.Signum())
}

// Cosh returns the hyperbolic cosine of a, as 1 + 2 sinh²(a/2).
func (p Prec) Cosh(a Ball) Ball { return p.Add(Int(1), p.PowInt(p.Sinh(a.Scale(-1)), 2).Scale(1)) }

// Tanh returns the hyperbolic tangent of a.
func (p Prec) Tanh(a Ball) Ball { return p.increasing(a, a.isLong(), Prec.tanh, slopeOne) }

func (p Prec) tanh(x Ball) Ball {
	q, x, done := p.nearZero(x)
	if done {
		return x
	}
	e := q.Exp(x.Abs().Neg().Scale(1))
	return q.Mul(q.Div(q.Sub(Int(1), e), q.Add(Int(1), e)), x.Signum())
}

// Erf returns the error function of a.
func (p Prec) Erf(a Ball) Ball {
	return p.increasing(a, a.isLong(), Prec.erf, func(Ball) Mag { return MagOf(1.13) })
}

// erf sums 2/√π · e^(−x²) Σ 2^n x^(2n+1)/(2n+1)!!, whose terms have one sign.
func (p Prec) erf(x Ball) Ball {
	if x.IsZero() {
		return x
	}
	size := x.Float64() * x.Float64()
	if size > 0.7*float64(p) {
		return x.Signum().Widen(Pow2(-int(p))) // 1 − erf |x| < e^(−x²)
	}
	q := p + guard
	square := q.Mul(x, x)
	sum, term := Int(1), Int(1)
	// Past n = 2x² each term is under half the one before, so the last bounds the tail.
	for n := 1; float64(n) < 2*size+2 || sum.AbsUpper().Scale(-int(p)).Less(term.AbsUpper()); n++ {
		term = q.DivInt(q.Mul(term, square).Scale(1), 2*n+1)
		sum = q.Add(sum, term)
	}
	sum = q.Mul(sum.Widen(term.AbsUpper()), x).Scale(1)
	return q.Div(q.Mul(sum, q.Exp(square.Neg())), q.Sqrt(q.Pi()))
}
