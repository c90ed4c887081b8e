// Package ball is arithmetic on real numbers with rigorous error bounds.
//
// A [Ball] is a binary midpoint of any length and a short radius. Each operation is a method of the
// precision [Prec], and returns a ball that holds the exact result for every choice of points in its
// operands. Nothing panics, and the cost of a call is bounded by its precision: a result that is
// undefined or too large is the indeterminate ball, which every later operation passes on.
//
// Sqrt, Asin, Acos and Pow have closed domains, whose ends rounding can straddle, as in acos(π/π).
// They enclose the values on the part of the operand that lies inside the domain, and are
// indeterminate only when no part does.
package ball

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// A Ball is the set of reals within a radius of a midpoint. It is immutable, and the zero Ball is exactly 0.
type Ball struct {
	man big.Int // the midpoint is man·2^exp; copies share its words, so it is never written to
	exp int
	rad Mag
}

// A Prec is the number of bits to which an operation rounds its midpoint.
type Prec int

// Indeterminate returns the ball that says nothing of a value, not even that it exists.
func Indeterminate() Ball { return Ball{rad: infinity} }

// Int returns v exactly.
func Int(v int) Ball { return Ball{man: *big.NewInt(int64(v))} }

// Dyadic returns m·2^e exactly.
func Dyadic(m *big.Int, e int) Ball {
	var b Ball
	b.man.Set(m)
	return b.Scale(e)
}

// Float returns v exactly. NaN and the infinities are indeterminate.
func Float(v float64) Ball {
	if math.IsNaN(v) || math.IsInf(v, 0) {
		return Indeterminate()
	}
	frac, e := math.Frexp(v)
	return Ball{man: *big.NewInt(int64(frac * (1 << 53))), exp: e - 53}
}

// Rat encloses v, exactly when it is an integer or a short binary fraction.
func (p Prec) Rat(v *big.Rat) Ball {
	if v.IsInt() {
		return Dyadic(v.Num(), 0)
	}
	return p.Div(Ball{man: *v.Num()}, Ball{man: *v.Denom()})
}

// Frac encloses num/den.
func (p Prec) Frac(num, den int) Ball { return p.Div(Int(num), Int(den)) }

// IsFinite reports whether a is not indeterminate.
func (a Ball) IsFinite() bool { return !a.rad.IsInf() }

// IsExact reports whether a is a single number.
func (a Ball) IsExact() bool { return a.rad.IsZero() }

// IsZero reports whether a is exactly 0.
func (a Ball) IsZero() bool { return a.man.Sign() == 0 && a.rad.IsZero() }

// Sign returns 1 or −1 when all of a has that sign, and 0 when a may hold zero.
func (a Ball) Sign() int {
	if a.AbsLower().IsZero() {
		return 0
	}
	return a.man.Sign()
}

// Mid returns the midpoint as an exact ball.
func (a Ball) Mid() Ball { return Ball{man: a.man, exp: a.exp} }

// Radius returns the radius.
func (a Ball) Radius() Mag { return a.rad }

// Widen returns a with e added to its radius.
func (a Ball) Widen(e Mag) Ball {
	if a.rad = a.rad.Add(e); a.rad.IsInf() {
		return Indeterminate()
	}
	return a
}

// AbsUpper returns an upper bound on |a|.
func (a Ball) AbsUpper() Mag { return a.midUpper().Add(a.rad) }

// AbsLower returns a lower bound on |a|.
func (a Ball) AbsLower() Mag { return leading(&a.man, a.exp, down).SubDown(a.rad) }

func (a *Ball) midUpper() Mag { return leading(&a.man, a.exp, up) }

// top returns the e for which 2^(e−1) ≤ |midpoint| < 2^e, if the midpoint is not zero.
func (a *Ball) top() int { return a.man.BitLen() + a.exp }

// Accuracy returns about log₂(|midpoint|/radius): +Inf for an exact ball, and at most 0 for one that may hold zero.
func (a Ball) Accuracy() float64 {
	if a.IsExact() {
		return math.Inf(1)
	}
	return a.midUpper().Log2() - a.rad.Log2()
}

// Neg returns −a.
func (a Ball) Neg() Ball {
	var m big.Int
	if m.SetBits(a.man.Bits()); a.man.Sign() > 0 {
		m.Neg(&m)
	}
	return Ball{m, a.exp, a.rad}
}

// Scale returns a·2^e.
func (a Ball) Scale(e int) Ball {
	a.exp += e
	a.rad = a.rad.Scale(e)
	return a.inRange()
}

// inRange applies the limits on the exponent.
func (a Ball) inRange() Ball {
	switch top := a.top(); {
	case a.rad.IsInf():
		return Indeterminate()
	case a.man.Sign() == 0:
		return Ball{rad: a.rad}
	case top > maxExp:
		return Indeterminate()
	case top < -maxExp:
		return Ball{rad: a.rad.Add(Pow2(-maxExp))}
	}
	return a
}

// Fixed returns the midpoint times 2^bits, rounded down to an integer.
func (a Ball) Fixed(bits int) *big.Int { return shift(new(big.Int), &a.man, a.exp+bits) }

// shift sets z to ⌊x·2^by⌋.
func shift(z, x *big.Int, by int) *big.Int {
	if by < 0 {
		return z.Rsh(x, uint(-by))
	}
	return z.Lsh(x, uint(by))
}

// BigFloat returns the midpoint exactly.
func (a Ball) BigFloat() *big.Float {
	f := new(big.Float).SetInt(&a.man)
	return f.SetMantExp(f, a.exp)
}

// Float64 returns the float64 nearest the midpoint, or NaN for the indeterminate ball.
func (a Ball) Float64() float64 {
	if !a.IsFinite() {
		return math.NaN()
	}
	v, _ := a.BigFloat().Float64()
	return v
}

// Text returns the midpoint as d.ddde±x with the given number of significant digits, or "0", or "nan".
// Unlike [big.Float.Text], it takes no longer for a huge exponent.
func (a Ball) Text(digits int) string {
	if !a.IsFinite() {
		return "nan"
	}
	if a.man.Sign() == 0 {
		return "0"
	}
	p := Prec(4*digits + 128)
	power := int(a.midUpper().Log2() * (math.Ln2 / math.Ln10))
	scaled := p.Div(a.Mid(), p.PowInt(Int(10), power))
	mantissa, rest, _ := strings.Cut(scaled.BigFloat().Text('e', digits-1), "e")
	carry, _ := strconv.Atoi(rest)
	return fmt.Sprintf("%se%+03d", mantissa, power+carry)
}

// String returns the midpoint and the radius, for reading.
func (a Ball) String() string { return a.Text(20) + " ± " + a.rad.Ball().Text(3) }
