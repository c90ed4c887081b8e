package ball

import "math"

// maxAngleBits bounds the arguments that are reduced modulo π. Beyond it, sin and cos are [−1, 1].
const maxAngleBits = 1 << 12

// Sin returns the sine of a.
func (p Prec) Sin(a Ball) Ball {
	sin, _ := p.SinCos(a)
	return sin
}

// Cos returns the cosine of a.
func (p Prec) Cos(a Ball) Ball {
	_, cos := p.SinCos(a)
	return cos
}

// SinCos returns the sine and the cosine of a.
func (p Prec) SinCos(a Ball) (sin, cos Ball) {
	if !a.IsFinite() {
		return a, a
	}
	unit := Ball{rad: Pow2(0)}
	if a.top() > maxAngleBits || Pow2(1).Less(a.rad) {
		return unit, unit
	}
	sin, cos = (p + guard).sinCos(a.Mid())
	// Taylor's bound |f′|h + h²/2 narrows quadratically at a peak.
	bend := a.rad.Mul(a.rad).Scale(-1)
	enclose := func(value, slope Ball) Ball {
		spread := slope.AbsUpper().Mul(a.rad).Add(bend)
		if unit.rad.Less(spread) {
			return unit
		}
		return p.Round(value).Widen(spread)
	}
	return enclose(sin, cos), enclose(cos, sin)
}

func (p Prec) sinCos(x Ball) (sin, cos Ball) {
	if x.IsZero() {
		return x, Int(1)
	}
	halvings := p.halvings()
	q, quadrant := p+Prec(2*halvings), uint(0)
	if x.top() > 0 {
		wide := q + Prec(x.top())
		quarter := wide.Pi().Scale(-1)
		n := wide.Add(wide.Div(x, quarter), Float(0.5)).Fixed(0)
		x, quadrant = wide.Sub(x, wide.Mul(Dyadic(n, 0), quarter)), n.Bit(0)+2*n.Bit(1)
	}
	cos, sin = q.taylorSums(x.Scale(-halvings), true)
	one := Int(1)
	for range halvings {
		sin, cos = q.Mul(sin, cos).Scale(1), q.Sub(one, q.Mul(sin, sin).Scale(1))
	}
	for range quadrant {
		sin, cos = cos, sin.Neg()
	}
	return sin, cos
}

// Atan returns the arctangent of a.
func (p Prec) Atan(a Ball) Ball {
	return p.increasing(a, a.isLong() && a.isWide(), Prec.atan, func(Ball) Mag {
		least := a.AbsLower().Max(Pow2(0))
		return Pow2(0).Div(least).Div(least)
	})
}

// atan corrects a float64 guess y by atan((x cos y − sin y)/(cos y + x sin y)).
func (p Prec) atan(x Ball) Ball {
	if x.IsZero() || x.top() < -32 {
		return p.oddSeries(x, true)
	}
	guess := Float(math.Atan(x.Float64()))
	sin, cos := p.sinCos(guess)
	return p.Add(guess, p.oddSeries(p.Div(p.Sub(p.Mul(x, cos), sin), p.Add(cos, p.Mul(x, sin))), true))
}

// Asin returns the arcsine of a.
func (p Prec) Asin(a Ball) Ball { return p.onUnitInterval(a, Prec.asin) }

// Acos returns the arccosine of a.
func (p Prec) Acos(a Ball) Ball {
	return p.onUnitInterval(a, func(q Prec, x Ball) Ball { return q.acos(x).Neg() }).Neg()
}

// onUnitInterval encloses an increasing f with f′ = 1/√(1−x²) on the part of a within [−1, 1].
func (p Prec) onUnitInterval(a Ball, f func(Prec, Ball) Ball) Ball {
	one := Int(1)
	gap := p.Sub(one, a.Abs())
	if gap.Sign() < 0 {
		return Indeterminate()
	}
	clamped := func(q Prec, x Ball) Ball {
		if q.Sub(one, x.Abs()).Sign() < 0 {
			x = x.Signum()
		}
		return f(q, x)
	}
	return p.increasing(a, gap.isWide(), clamped, func(Ball) Mag { return Pow2(0).Div(gap.AbsLower().SqrtDown()) })
}

// asin is 2 atan(x/(1 + √(1−x²))).
func (p Prec) asin(x Ball) Ball {
	one := Int(1)
	return p.Atan(p.Div(x, p.Add(one, p.Sqrt(p.Mul(p.Sub(one, x), p.Add(one, x)))))).Scale(1)
}

// acos is 2 atan √((1−x)/(1+x)) for x ≥ 0, which keeps its relative accuracy near 1.
func (p Prec) acos(x Ball) Ball {
	if x.Sign() < 0 {
		return p.Sub(p.Pi(), p.acos(x.Neg()))
	}
	one := Int(1)
	return p.Atan(p.Sqrt(p.Div(p.Sub(one, x), p.Add(one, x)))).Scale(1)
}
