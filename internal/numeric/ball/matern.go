package ball

import (
	"math"
	"sync"
)

// maxMaternOrder bounds ν, with which the cost grows.
const maxMaternOrder = 1 << 12

// Matern returns M_ν(u) = 2^(1−ν)/Γ(ν) · |u|^ν K_ν(|u|) for a positive ν.
//
// Its bounds follow from M_ν(u) = E exp(−u²/4G), with G of the law Gamma(ν): it falls with |u|,
// |u ∂M/∂u| ≤ 2/e, |∂M/∂ν| ≤ 1 + 1/ν, and M ≤ 2^ν exp(−|u|/√2).
func (p Prec) Matern(u, nu Ball) Ball {
	switch u = u.Abs(); {
	case !u.IsFinite() || nu.Sign() <= 0 || !nu.AbsUpper().Less(MagOf(maxMaternOrder)):
		return Indeterminate()
	case u.IsZero():
		return Int(1)
	}
	order, slack := nu.Mid(), nu.rad
	if p.fromWhole(order).IsZero() { // the series have poles there, which cancel
		nudge := Pow2(-int(p))
		order, slack = (2*p+64).Add(order, nudge.Ball()).Mid(), slack.Add(nudge.Scale(1))
	}
	slack = slack.Mul(Pow2(0).Add(Pow2(0).Div(nu.AbsLower())))
	if u.Sign() <= 0 || u.isWide() {
		lo, hi := p.Ends(u)
		return p.Union(p.matern(lo, order), p.matern(hi, order)).Widen(slack)
	}
	return p.matern(u.Mid(), order).Widen(slack.Add(u.rad.Div(u.AbsLower())))
}

// fromWhole returns how far an exact x is from the nearest integer.
func (p Prec) fromWhole(x Ball) Ball { return p.Sub(x, Float(math.Round(x.Float64()))) }

// matern takes exact arguments, with ν no integer. For z = u²/4 it sums
//
//	₀F₁(; 1−ν; z) − Γ(1−ν)/Γ(1+ν) · z^ν ₀F₁(; 1+ν; z)
func (p Prec) matern(u, nu Ball) Ball {
	if !u.IsFinite() {
		return u
	} else if u.Sign() <= 0 {
		return Int(1)
	}
	size := min(u.Float64(), 1<<27)
	if bits := int(size - nu.Float64() - 2); bits > 2*int(p)+64 {
		return upTo(Pow2(-bits))
	}
	// The two terms can be e^2u times their difference, and more beside a pole.
	q := (p + guard + Prec(3*size-p.fromWhole(nu).AbsLower().Log2())) | 63
	z := q.Mul(u, u).Scale(-2)
	singular := q.Mul(q.Mul(q.gammaRatio(nu), q.Pow(z, nu)), q.hypergeometric(nu, z))
	return p.Round(q.Sub(q.hypergeometric(nu.Neg(), z), singular))
}

// hypergeometric returns ₀F₁(; 1+a; z) = Σ z^k/(k!·(1+a)…(k+a)).
func (p Prec) hypergeometric(a, z Ball) Ball {
	// From here on each term is under half the one before, so the last bounds the tail.
	falling := int(max(0, -a.Float64())+math.Sqrt(2*z.Float64())) + 2
	sum, term := Int(1), Int(1)
	for k := 1; k <= falling || term.IsFinite() && Pow2(-int(p)).Less(term.AbsUpper()); k++ {
		term = p.Div(p.Mul(term, z), p.MulInt(p.Add(a, Int(k)), k))
		sum = p.Add(sum, term)
	}
	return sum.Widen(term.AbsUpper())
}

type gammaKey struct {
	nu   string
	prec Prec
}

var gammaRatios struct {
	sync.Mutex
	known map[gammaKey]Ball
}

// gammaRatio returns Γ(1−ν)/Γ(1+ν) = π/(ν Γ(ν)² sin πν). It costs more than the series, and a matrix asks it for each entry.
func (p Prec) gammaRatio(nu Ball) Ball {
	exact, _ := nu.BigFloat().Rat(nil)
	key := gammaKey{exact.RatString(), p}
	gammaRatios.Lock()
	defer gammaRatios.Unlock()
	ratio, ok := gammaRatios.known[key]
	if !ok {
		if len(gammaRatios.known)%256 == 0 {
			gammaRatios.known = map[gammaKey]Ball{}
		}
		q := p + Prec(max(0, -p.fromWhole(nu).AbsLower().Log2()))
		ratio = p.Div(p.Pi(), p.Mul(p.Mul(nu, p.PowInt(p.Gamma(exact), 2)), q.Sin(q.Mul(q.Pi(), nu))))
		gammaRatios.known[key] = ratio
	}
	return ratio
}
