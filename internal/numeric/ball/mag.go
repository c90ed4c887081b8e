package ball

import (
	"math"
	"math/big"
	"math/bits"
)

// A Mag is a nonnegative bound of about 50 bits with a wide exponent, or infinity.
// Its operations round up, unless they say otherwise. The zero Mag is 0.
type Mag struct {
	frac float64 // 0, +Inf, or in [1/2, 1)
	exp  int
}

const (
	// maxExp bounds binary exponents. Above it a value is indeterminate, and below −maxExp it joins the radius.
	maxExp = 1 << 29

	// Each factor covers a few float64 roundings.
	up   = 1 + 0x1p-50
	down = 1 - 0x1p-50
)

var infinity = Mag{frac: math.Inf(1)}

// newMag returns f·2^e, for f zero or normal and positive.
func newMag(f float64, e int) Mag {
	if f == 0 {
		return Mag{}
	}
	b := math.Float64bits(f)
	field := int(b >> 52)
	e += field - 1022
	if field >= 0x7ff || e > maxExp {
		return infinity
	}
	return Mag{math.Float64frombits(b&(1<<52-1) | 1022<<52), max(e, -4*maxExp+1)}
}

// Pow2 returns 2^e.
func Pow2(e int) Mag { return newMag(1, e) }

// MagOf returns |v|. NaN gives infinity.
func MagOf(v float64) Mag { return newMag(math.Frexp(math.Abs(v))) }

// leading returns |m|·2^e multiplied by the factor up or down, which makes it a bound on that side.
func leading(m *big.Int, e int, side float64) Mag {
	words := m.Bits()
	n := len(words)
	if n == 0 {
		return Mag{}
	}
	const base = 1 << bits.UintSize
	f := float64(words[n-1])
	if n == 1 && f < 0x1p53 {
		return newMag(f, e)
	}
	for taken := 0; taken < 64 && n > 1; taken += bits.UintSize {
		n--
		f = f*base + float64(words[n-1])
	}
	return newMag(f*side, e+(n-1)*bits.UintSize)
}

// IsZero reports whether m is 0.
func (m Mag) IsZero() bool { return m.frac == 0 }

// IsInf reports whether m is infinite.
func (m Mag) IsInf() bool { return m.frac > 1 }

// Less reports whether m < n.
func (m Mag) Less(n Mag) bool {
	if m.exp == n.exp || m.IsZero() || n.IsZero() || m.IsInf() || n.IsInf() {
		return m.frac < n.frac
	}
	return m.exp < n.exp
}

// Max returns the larger of m and n.
func (m Mag) Max(n Mag) Mag {
	if m.Less(n) {
		return n
	}
	return m
}

// aligned returns n/2^e for n ≤ 2^e, or an upper bound on it where that is below 2^-60.
func (m Mag) aligned(e int) float64 {
	return m.frac * math.Float64frombits(uint64(1023-min(e-m.exp, 60))<<52)
}

// Add returns m + n.
func (m Mag) Add(n Mag) Mag {
	if m.Less(n) {
		m, n = n, m
	}
	if n.IsZero() || m.IsInf() {
		return m
	}
	return newMag((m.frac+n.aligned(m.exp))*up, m.exp)
}

// SubDown returns a lower bound on max(m−n, 0).
func (m Mag) SubDown(n Mag) Mag {
	switch {
	case !n.Less(m):
		return Mag{}
	case n.IsZero() || m.IsInf():
		return m
	}
	return newMag((m.frac-n.aligned(m.exp))*down, m.exp)
}

// Mul returns m·n. Zero times infinity is infinite.
func (m Mag) Mul(n Mag) Mag { return newMag(m.frac*n.frac*up, m.exp+n.exp) }

// Div returns m/n, which bounds a quotient from above when n bounds its divisor from below.
func (m Mag) Div(n Mag) Mag { return newMag(m.frac/n.frac*up, m.exp-n.exp) }

// Scale returns m·2^e.
func (m Mag) Scale(e int) Mag { return newMag(m.frac, m.exp+e) }

// Pow returns m^n for n ≥ 0.
func (m Mag) Pow(n int) Mag {
	result := Pow2(0)
	for ; n > 0; n, m = n>>1, m.Mul(m) {
		if n&1 == 1 {
			result = result.Mul(m)
		}
	}
	return result
}

// Sqrt returns √m.
func (m Mag) Sqrt() Mag { return m.sqrt(up) }

func (m Mag) sqrt(side float64) Mag {
	return newMag(math.Sqrt(m.frac*float64(1+m.exp&1))*side, m.exp>>1)
}

// SqrtDown returns a lower bound on √m.
func (m Mag) SqrtDown() Mag { return m.sqrt(down) }

// Exp returns e^m, with a relative excess below m/1000.
func (m Mag) Exp() Mag {
	if m.IsInf() || m.exp > 28 {
		return infinity
	}
	halvings := max(0, m.exp+10)
	x := m.Scale(-halvings)
	e := Pow2(0).Add(x).Add(x.Mul(x))
	for range halvings {
		e = e.Mul(e)
	}
	return e
}

// Min returns the smaller of m and n.
func (m Mag) Min(n Mag) Mag {
	if m.Less(n) {
		return m
	}
	return n
}

// Log2 returns about log₂ m, for choosing precisions and orders. It is not a bound.
func (m Mag) Log2() float64 { return math.Log2(m.frac) + float64(m.exp) }

// Float64 returns m, or +Inf above the range of float64 and 0 below it.
func (m Mag) Float64() float64 { return math.Ldexp(m.frac, m.exp) }

// Ball returns m as an exact ball.
func (m Mag) Ball() Ball { return Float(m.frac).Scale(m.exp) }
