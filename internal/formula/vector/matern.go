package vector

import (
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// matern returns M_ν(u) as the exponential of a polynomial in a root of u.
func (c *compiler) matern(u value, nu float64) value {
	fit := expr.FitMatern(nu, c.double)
	w, power := c.square(u), 2.0
	if _, isDistance := c.squares[u.register]; isDistance && u.isMonomial() && u.at(1) > 0 && fit.Power < 2 {
		w, power = u, 1
	}
	switch fit.Power {
	case 2, 1, 0.5, 0.25:
		for ; power > fit.Power; power /= 2 {
			w = c.unary(simd.Sqrt, w)
		}
	default:
		w = c.exp(c.unary(simd.Log, c.square(u)).affine(fit.Power/2, 0))
	}
	x := c.binary(simd.Min, w, constant(fit.Top)).affine(1/fit.Centre, -1)
	return c.exp(c.multiply(w, c.apply(simd.Polynomial, x, fit.Terms, 0)))
}
