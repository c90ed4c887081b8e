package ball

import (
	"math/big"
	"sync/atomic"
)

// A constant remembers the most precise value computed so far.
type constant struct {
	known   atomic.Pointer[Ball]
	compute func(p Prec) Ball
}

// at returns the constant cut to p bits. The result does not depend on what was asked for before,
// short of a run of 60 equal bits.
func (c *constant) at(p Prec) Ball {
	known := c.known.Load()
	if known == nil || known.Accuracy() < float64(p)+64 {
		fresh := c.compute(2*p + 512)
		known = &fresh
		c.known.Store(known)
	}
	cut := p.Round(*known).Mid()
	return cut.Widen(Pow2(cut.exp + 1))
}

var (
	// Machin: π = 16 atan(1/5) − 4 atan(1/239).
	pi = constant{compute: func(p Prec) Ball {
		return p.Sub(p.inverseTangent(5, true).Scale(4), p.inverseTangent(239, true).Scale(2))
	}}
	// log 2 = 2 atanh(1/3).
	ln2 = constant{compute: func(p Prec) Ball { return p.inverseTangent(3, false).Scale(1) }}
)

// Pi returns π.
func (p Prec) Pi() Ball { return pi.at(p) }

// inverseTangent returns atan(1/n), or atanh(1/n) if not circular, for n ≥ 3.
func (p Prec) inverseTangent(n int64, circular bool) Ball {
	z := Ball{exp: -int(p)}
	square := big.NewInt(n * n)
	if circular {
		square.Neg(square)
	}
	power := Int(1).Fixed(int(p))
	power.Quo(power, big.NewInt(n))
	var term big.Int
	k := int64(1)
	for ; power.Sign() != 0; k += 2 {
		z.man.Add(&z.man, term.Quo(power, big.NewInt(k)))
		power.Quo(power, square)
	}
	// Each of the k/2 terms is off by under 3 units, and the rest sum to under 3.
	return z.Widen(newMag(float64(2*k+3), z.exp))
}
