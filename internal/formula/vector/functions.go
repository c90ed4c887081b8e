package vector

import (
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// function builds each function of the language from the few that have a routine.
func (c *compiler) function(op expr.Op, x value) value {
	switch op {
	case expr.Exp:
		return c.exp(x)
	case expr.Log:
		return c.unary(simd.Log, x)
	case expr.Sqrt:
		return c.unary(simd.Sqrt, x)
	case expr.Abs:
		return c.abs(x)
	case expr.Sign:
		huge := 0x1p126 // takes every normal number past 1
		if c.double {
			huge = 0x1p1022
		}
		return c.binary(simd.CopySign, c.binary(simd.Min, c.abs(x).affine(huge, 0), constant(1)), x)
	case expr.Tanh:
		e := c.expm1(c.binary(simd.Min, x, constant(20)).affine(2, 0))
		return c.divide(e, e.affine(1, 2))
	case expr.Sinh:
		e := c.expm1(c.abs(x))
		return c.binary(simd.CopySign, c.add(e, c.divide(e, e.affine(1, 1))), x).affine(0.5, 0)
	case expr.Cosh:
		return c.add(c.exp(x), c.exp(x.affine(-1, 0))).affine(0.5, 0)
	case expr.Sin:
		turns := c.unary(simd.Fraction, x.affine(1/(2*math.Pi), 0))
		return c.odd(func(u float64) float64 { return math.Sin(2 * math.Pi * u) }, 0.5, turns)
	case expr.Cos:
		turns := c.unary(simd.Fraction, x.affine(1/(2*math.Pi), 0))
		return c.approximate(func(u float64) float64 { return math.Cos(2 * math.Pi * math.Sqrt(u)) }, 0.25, c.square(turns))
	case expr.Asin:
		return c.angle(x, c.multiply(x.affine(-1, 1), x.affine(1, 1)))
	case expr.Acos:
		return c.acos(x)
	case expr.Atan:
		x = c.clamp(x, 1e18)
		return c.angle(x, c.square(x).affine(1, 1))
	case expr.Erf:
		// erf |x| = 1 − exp(−|x|·q(|x|)) for a slowly varying q, and it rounds to 1 from 6 on.
		size := c.binary(simd.Min, c.abs(x), constant(6))
		q := c.approximate(func(u float64) float64 {
			if u < 1 {
				return math.Log1p(-math.Erf(u)) / u
			}
			return math.Log(math.Erfc(u)) / u
		}, 6, size)
		return c.binary(simd.CopySign, c.expm1(c.multiply(size, q)), x)
	default:
		panic("vector: no routine for " + op.String())
	}
}

func (c *compiler) exp(x value) value    { return c.unary(simd.Exp2, x.affine(math.Log2E, 0)) }
func (c *compiler) expm1(x value) value  { return c.unary(simd.Exp2m1, x.affine(math.Log2E, 0)) }
func (c *compiler) abs(x value) value    { return c.binary(simd.CopySign, x, constant(1)) }
func (c *compiler) square(x value) value { return c.multiply(x, x) }

func (c *compiler) clamp(x value, bound float64) value {
	return c.binary(simd.Max, c.binary(simd.Min, x, constant(bound)), constant(-bound))
}

// angle returns 2·atan(x/(1+√w)): asin x for w = 1−x², and atan x for w = 1+x².
func (c *compiler) angle(x, w value) value {
	return c.odd(math.Atan, 1, c.divide(x, c.unary(simd.Sqrt, w).affine(1, 1))).affine(2, 0)
}

// acos uses that acos(u)/√(1−u) is smooth on [0, 1], and that acos(−u) = π − acos(u).
func (c *compiler) acos(x value) value {
	size := c.abs(x)
	quotient := c.approximate(func(u float64) float64 { return expr.OnSphere(u).Theta / math.Sqrt(1-u) }, 1, size)
	acute := c.multiply(c.unary(simd.Sqrt, size.affine(-1, 1)), quotient)
	return c.binary(simd.CopySign, acute.affine(-1, math.Pi/2), x).affine(-1, math.Pi/2)
}

func (c *compiler) power(base, exponent value) value {
	if base.isConstant() {
		return c.exp(exponent.affine(math.Log(base.at(0)), 0))
	}
	p := exponent.at(0)
	switch {
	case !exponent.isConstant() || math.Mod(p, 0.5) != 0 || math.Abs(p) > 1<<30:
		return c.exp(c.multiply(exponent, c.unary(simd.Log, base)))
	case p < 0:
		return c.divide(constant(1), c.power(base, constant(-p)))
	case p == 0:
		return constant(1)
	case p != math.Floor(p):
		return c.multiply(c.power(base, constant(p-0.5)), c.unary(simd.Sqrt, base))
	case p <= 8 && base.isMonomial():
		result := base
		for range int(p) - 1 {
			result = c.multiply(base, result)
		}
		return result
	case p == 1:
		return base
	}
	return c.apply(simd.Power, base, nil, int(p))
}

// gegenbauer sums the series by Clenshaw's recurrence.
func (c *compiler) gegenbauer(n expr.Node, x value) value {
	dim, b := n.FloatSeries()
	next, afterNext := constant(0), constant(0)
	for degree := len(b) - 1; degree >= 0; degree-- {
		u := 1.0
		if degree > 0 {
			u, _ = expr.GegenbauerStep(dim, degree)
		}
		_, v := expr.GegenbauerStep(dim, degree+1)
		sum := c.add(c.multiply(x.affine(u, 0), next), afterNext.affine(v, b[degree]))
		if len(sum.terms) > 3 { // in powers of x the series would cancel
			sum = held(c.register(sum))
		}
		next, afterNext = sum, next
	}
	return next
}

// odd returns f(x) for an odd f and |x| ≤ bound, keeping its relative accuracy near 0.
func (c *compiler) odd(f func(float64) float64, bound float64, x value) value {
	quotient := func(square float64) float64 { return f(math.Sqrt(square)) / math.Sqrt(square) }
	return c.multiply(x, c.approximate(quotient, bound*bound, c.square(x)))
}

// approximate returns a polynomial in x that matches the analytic f on [0, top] to about the last place.
func (c *compiler) approximate(f func(float64) float64, top float64, x value) value {
	const nodes = 48
	var samples [nodes]float64
	size := 0.0
	for j := range samples {
		samples[j] = f(top / 2 * (1 + math.Cos(math.Pi*float64(2*j+1)/(2*nodes))))
		size = max(size, math.Abs(samples[j]))
	}
	negligible := size * 0x1p-26
	if c.double {
		negligible = size * 0x1p-52
	}
	// Add up the Chebyshev series in powers of u = 2x/top − 1 until two terms in a row are negligible.
	var sum, previous, current [nodes + 1]float64
	current[0], previous[1] = 1, 1 // T_0 and T_−1 = T_1
	degree := 0
	for n := 0; n < nodes && n <= degree+2; n++ {
		coefficient := 0.0
		for j, y := range samples {
			coefficient += y * math.Cos(math.Pi*float64(n*(2*j+1)%(4*nodes))/(2*nodes))
		}
		if coefficient *= float64(min(n+1, 2)) / nodes; math.Abs(coefficient) > negligible {
			degree = n
			for k := range sum {
				sum[k] += coefficient * current[k]
			}
		}
		for k := range previous {
			if previous[k] = -previous[k]; k > 0 {
				previous[k] += 2 * current[k-1]
			}
		}
		previous, current = current, previous
	}
	terms := sum[:degree+1]
	slices.Reverse(terms)
	return c.apply(simd.Polynomial, x.affine(2/top, -1), terms, 0)
}
