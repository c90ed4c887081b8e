package ball

import (
	"math"
	"math/big"
	"math/bits"
)

// finish rounds a result whose mantissa nobody else holds.
func (p Prec) finish(z *Ball) Ball {
	if extra := z.man.BitLen() - int(p); extra > 0 {
		if z.man.TrailingZeroBits() < uint(extra) {
			z.rad = z.rad.Add(Pow2(z.exp + extra))
		}
		z.man.Rsh(&z.man, uint(extra))
		z.exp += extra
	}
	return z.inRange()
}

// Round returns a with its midpoint cut to p bits.
func (p Prec) Round(a Ball) Ball {
	if a.man.BitLen() <= int(p) {
		return a
	}
	z := Ball{exp: a.exp, rad: a.rad}
	z.man.Set(&a.man)
	return p.finish(&z)
}

// Add returns a + b.
func (p Prec) Add(a, b Ball) Ball {
	if a.man.Sign() == 0 || b.man.Sign() != 0 && a.top() < b.top() {
		a, b = b, a
	}
	if b.man.Sign() == 0 || b.top() < a.top()-int(p)-2 {
		return p.Round(a).Widen(b.AbsUpper())
	}
	if a.exp < b.exp {
		a, b = b, a
	}
	z := Ball{exp: b.exp, rad: a.rad.Add(b.rad)}
	z.man.Lsh(&a.man, uint(a.exp-b.exp))
	z.man.Add(&z.man, &b.man)
	return p.finish(&z)
}

// Sub returns a − b.
func (p Prec) Sub(a, b Ball) Ball { return p.Add(a, b.Neg()) }

// Mul returns a·b.
func (p Prec) Mul(a, b Ball) Ball {
	z := Ball{exp: a.exp + b.exp, rad: productRadius(&a, &b)}
	z.man.Mul(&a.man, &b.man)
	return p.finish(&z)
}

func productRadius(a, b *Ball) Mag {
	return a.midUpper().Add(a.rad).Mul(b.rad).Add(b.midUpper().Mul(a.rad))
}

// MulInt returns a·n.
func (p Prec) MulInt(a Ball, n int) Ball { return p.Mul(a, Int(n)) }

// DivInt returns a/n.
func (p Prec) DivInt(a Ball, n int) Ball { return p.Div(a, Int(n)) }

// Div returns a/b, which is indeterminate if b may be zero.
func (p Prec) Div(a, b Ball) Ball {
	least := b.AbsLower()
	if least.IsZero() {
		return Indeterminate()
	}
	by := max(0, int(p)+2+b.man.BitLen()-a.man.BitLen())
	z := Ball{exp: a.exp - b.exp - by}
	var rest big.Int
	z.man.QuoRem(z.man.Lsh(&a.man, uint(by)), &b.man, &rest)
	if rest.Sign() != 0 {
		z.rad = Pow2(z.exp)
	} else if zeros := z.man.TrailingZeroBits(); zeros > 0 {
		z.man.Rsh(&z.man, zeros)
		z.exp += int(zeros)
	}
	// |a/b − a₀/b₀| ≤ (rad a + |a₀/b₀| rad b)/|b|.
	z.rad = z.rad.Add(a.rad.Add(z.AbsUpper().Mul(b.rad)).Div(least))
	return p.finish(&z)
}

// Dot returns Σ a[i]·b[i] over the length of a, rounding once.
func (p Prec) Dot(a, b []Ball) Ball { return p.dot(a, b, 0, 1) }

// Convolve returns Σ a[i]·b[n−i] over the length of a, rounding once.
func (p Prec) Convolve(a, b []Ball, n int) Ball { return p.dot(a, b, n, -1) }

// dot sums a[i]·b[start+step·i] in fixed point, a little below the precision of the largest term.
func (p Prec) dot(a, b []Ball, start, step int) Ball {
	var z Ball
	top, last := math.MinInt32, math.MaxInt32
	for i := range a {
		x, y := &a[i], &b[start+step*i]
		if x.man.Sign() != 0 && y.man.Sign() != 0 {
			top, last = max(top, x.top()+y.top()), min(last, x.exp+y.exp)
		}
		z.rad = z.rad.Add(productRadius(x, y))
	}
	if top < last {
		return z.inRange()
	}
	z.exp = max(last, top-int(p)-bits.Len(uint(len(a)))-4)
	var term big.Int
	truncated := 0
	for i := range a {
		x, y := &a[i], &b[start+step*i]
		if x.man.Sign() == 0 || y.man.Sign() == 0 {
			continue
		}
		by := x.exp + y.exp - z.exp
		if by < 0 {
			truncated++
		}
		if x.top()+y.top() > z.exp {
			z.man.Add(&z.man, shift(&term, term.Mul(&x.man, &y.man), by))
		}
	}
	z.rad = z.rad.Add(newMag(float64(truncated), z.exp))
	return p.finish(&z)
}

// isWide reports whether a is better treated as an interval, by its ends, than by a derivative at its midpoint.
func (a *Ball) isWide() bool { return a.midUpper().Scale(-8).Less(a.rad) }

// Ends returns two exact numbers between which a lies. Both are indeterminate if a is.
func (p Prec) Ends(a Ball) (lo, hi Ball) {
	if a.IsExact() || !a.IsFinite() {
		return a, a
	}
	return p.above(a.Neg()).Neg(), p.above(a)
}

// above returns an exact number that is at least a.
func (p Prec) above(a Ball) Ball {
	sum := p.Add(a.Mid(), a.rad.Ball())
	if sum.IsExact() || !sum.IsFinite() {
		return sum
	}
	// The rounding of the next sum is below an eighth of what is added.
	slack := sum.rad.Max(sum.midUpper().Scale(-int(p))).Max(Pow2(8 - maxExp)).Scale(1)
	end := (p + 8).Add(sum.Mid(), slack.Ball())
	if !end.IsFinite() {
		return end
	}
	return end.Mid()
}

// Union returns a ball that holds both a and b.
func (p Prec) Union(a, b Ball) Ball {
	mid := p.Add(a.Mid(), b.Mid()).Scale(-1).Mid()
	return mid.Widen(p.Sub(a, mid).AbsUpper().Max(p.Sub(b, mid).AbsUpper()))
}

// upTo returns the interval from 0 to m.
func upTo(m Mag) Ball { return m.Ball().Scale(-1).Widen(m.Scale(-1)) }

// Overlaps reports whether a and b may have a point in common.
func (p Prec) Overlaps(a, b Ball) bool { return p.Sub(a, b).Sign() == 0 }

// Abs returns |a|.
func (a Ball) Abs() Ball {
	switch a.Sign() {
	case 1:
		return a
	case -1:
		return a.Neg()
	}
	return upTo(a.AbsUpper())
}

// Signum returns −1, 0 or 1, or a ball that holds all three.
func (a Ball) Signum() Ball {
	if !a.IsFinite() {
		return a
	}
	if a.Sign() == 0 && !a.IsZero() {
		return Ball{rad: Pow2(0)}
	}
	return Int(a.Sign())
}

// Max returns the larger of a and b.
func (p Prec) Max(a, b Ball) Ball {
	difference := p.Sub(a, b)
	switch {
	case !difference.IsFinite():
		return difference
	case difference.Sign() > 0 || difference.IsZero():
		return a
	case difference.Sign() < 0:
		return b
	}
	if a.rad.Less(b.rad) {
		return p.Add(a, upTo(p.above(difference.Neg()).AbsUpper()))
	}
	return p.Add(b, upTo(p.above(difference).AbsUpper()))
}

// Min returns the smaller of a and b.
func (p Prec) Min(a, b Ball) Ball { return p.Max(a.Neg(), b.Neg()).Neg() }

// PowInt returns a^n.
func (p Prec) PowInt(a Ball, n int) Ball {
	switch {
	case !a.IsFinite() || n == 1:
		return a
	case n == 0:
		return Int(1)
	case n < 0:
		return p.PowInt((p+32).Div(Int(1), a), -n)
	case a.isWide() && n%2 == 0:
		return p.Union(p.PowInt(a.AbsLower().Ball(), n), p.PowInt(a.AbsUpper().Ball(), n))
	case a.isWide():
		lo, hi := p.Ends(a)
		return p.Union(p.PowInt(lo, n), p.PowInt(hi, n))
	}
	length := bits.Len(uint(n))
	z, q := a, p+Prec(length)
	for i := length - 2; i >= 0; i-- {
		if z = q.Mul(z, z); n>>i&1 == 1 {
			z = q.Mul(z, a)
		}
	}
	return p.Round(z)
}

// Sqrt returns √a.
func (p Prec) Sqrt(a Ball) Ball {
	switch sign := a.Sign(); {
	case sign < 0 || !a.IsFinite():
		return Indeterminate()
	case sign == 0:
		return upTo(p.above(a).AbsUpper().Sqrt())
	case a.isWide():
		return p.Union(a.AbsLower().SqrtDown().Ball(), a.AbsUpper().Sqrt().Ball())
	}
	by := max(0, 2*int(p)+4-a.man.BitLen())
	by += (a.exp - by) & 1
	var square, check big.Int
	square.Lsh(&a.man, uint(by))
	z := Ball{man: *nearRoot(&square), exp: (a.exp - by) / 2}
	if check.Mul(&z.man, &z.man).Cmp(&square) != 0 {
		z.rad = Pow2(z.exp)
	}
	z.rad = z.rad.Add(a.rad.Div(a.AbsLower().SqrtDown()).Scale(-1))
	return p.finish(&z)
}

// nearRoot returns an integer that differs from √n by less than 1. Each Newton step doubles the
// length of the root of n's leading bits, which is several times faster than [big.Int.Sqrt].
func nearRoot(n *big.Int) *big.Int {
	if n.BitLen() <= 52 {
		return big.NewInt(int64(math.Sqrt(float64(n.Int64()))))
	}
	k := uint((n.BitLen()-1)/2-1) / 2
	var part big.Int
	root := nearRoot(part.Rsh(n, 2*k+2))
	part.Quo(part.Rsh(n, k+2), root)
	return root.Add(root.Lsh(root, k), &part)
}
