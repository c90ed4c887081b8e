package svm

import (
	"math"

	"github.com/mercer-kernels/mercer/svm/internal/dual"
)

// growth returns the factor by which the machine's variables are expected to change under another
// setting. Those at their bound follow it. Where few are, a higher cost changes little.
func (m *machine) growth(next setting) float64 {
	ratio := next.box / m.box
	if ratio > 1 && !m.kind.HasNu() && float64(m.Bounded) < 0.3*float64(m.Support) {
		return 1
	}
	return ratio
}

// startNear moves a problem's start to a feasible point near some coefficients times a factor.
func startNear(p *dual.Problem, coefficients []float64, factor float64) {
	groups := [][2]int{{0, p.Split}, {p.Split, len(p.Start)}}
	for _, group := range groups {
		from, to := group[0], group[1]
		excess := 0.0
		for v := from; v < to; v++ {
			beta := min(max(factor*coefficients[v%len(coefficients)], p.Lower[v]), p.Upper[v])
			if bound := p.Lower[v] + p.Upper[v]; math.Abs(beta-bound) <= 0x1p-48*math.Abs(bound) {
				beta = bound
			}
			excess, p.Start[v] = excess+(beta-p.Start[v]), beta
		}
		dual.RestoreSum(p.Start[from:to], p.Lower[from:to], p.Upper[from:to], excess)
	}
}
