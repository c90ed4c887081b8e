package prove

import (
	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// wave proves a formula, given in units of its frequency, that is the mean of the plane waves of one length
// in an odd dimension 2m+3. That is a multiple of w_m, where w_−1 = cos R, w_0 = sin R/R and R²·w_m = (2m−1) w_{m−1} − w_{m−2}.
func (p *prover) wave(n expr.Node, scaled algebra.Sum) *Proof {
	const mostOrder = 32
	pole := 0
	for _, term := range scaled {
		power, _ := algebra.Whole(term.PowerOf(distance))
		pole = max(pole, -power)
	}
	order := (pole+1)/2 - 1
	if p.dim == 0 || p.dim > 2*order+3 || order > mostOrder {
		return nil
	}
	w, next := expr.Unary(expr.Cos, distance), expr.Unary(expr.Sin, distance).Over(distance)
	for m := 1; m <= order+1; m++ {
		w, next = next, p.Normal(expr.Int(2*m-1).Times(next).Minus(w).Over(distance.To(two)))
	}
	switch {
	case !isMultiple(p.Algebra, scaled, p.Of(w)):
		return nil
	case order < 0:
		return p.conclude(n, Valid, "on a line it is cos x cos y + sin x sin y")
	}
	return p.conclude(n, Valid, "it is the mean of the plane waves of one length in dimension %d", 2*order+3)
}

// dampedWave proves exp(−aR)·cos R, given in units of its frequency. With z = a − i, its Fourier transform is a positive multiple
// of Re z/(z² + ω²)^((d+1)/2), whose argument is largest in size at ω = 0, where it is d·atan(1/a).
func (p *prover) dampedWave(n expr.Node, scaled algebra.Sum) *Proof {
	envelope := p.Of(p.Node(scaled).Over(expr.Unary(expr.Cos, distance)))
	if p.dim == 0 || len(envelope) != 1 {
		return nil
	}
	varying, constant := envelope[0].Split(algebra.Factor.Varies)
	if len(varying.Factors) != 1 || varying.Factors[0].Base.Op() != expr.Exp || p.Signs(constant.Node()) != algebra.Positive {
		return nil
	}
	rate, q, ok := p.monomial(neg(varying.Node().A()))
	if !ok || q.Cmp(unit) != 0 || p.Signs(rate) != algebra.Positive {
		return nil
	}
	least := expr.Unary(expr.Cos, pi.Over(expr.Int(2*p.dim))).Over(expr.Unary(expr.Sin, pi.Over(expr.Int(2*p.dim))))
	if p.dim <= 3 { // where the bound can be met exactly
		least = []expr.Node{zero, one, expr.Int(3).To(half)}[p.dim-1]
	}
	if !p.Signs(rate.Minus(least)).Nonnegative() {
		return nil
	}
	return p.conclude(n, Valid, "it is damped enough for its Fourier transform in dimension %d to be nowhere negative", p.dim)
}
