package machines

import (
	"fmt"
	"math"

	"github.com/mercer-kernels/mercer/internal/fit/machines/dual"
)

// An InfeasibleError reports a nu that the sizes of two classes rule out.
type InfeasibleError struct {
	Nu, Most float64
}

func (e *InfeasibleError) Error() string {
	return fmt.Sprintf("nu = %v is infeasible: with so few rows in one class it can be at most %.4g", e.Nu, e.Most)
}

// sideWeights adds up the weights of the negative targets, and of the others.
func sideWeights(targets, weights []float64) (negative, positive float64) {
	for i, w := range weights {
		if targets[i] < 0 {
			negative += w
		} else {
			positive += w
		}
	}
	return negative, positive
}

// problem states the dual but for its rows, whose positions it returns.
// In each, the variables of a negative side come first.
//
//	SVC       p = −y,       0 ≤ yβ ≤ C·w,  Σβ = 0
//	NuSVC     p = 0,        0 ≤ yβ ≤ w,    Σ|β| = ν·Σw/2 in each class
//	OneClass  p = 0,        0 ≤ β ≤ w,     Σβ = ν·Σw
//	SVR       p = ±ε − z,   0 ≤ ±β ≤ C·w,  Σβ = 0, with a variable of each sign for each row
//	NuSVR     p = −z,       0 ≤ ±β ≤ C·w,  Σ|β| = C·ν·Σw/2 for each sign
func (s setting) problem(targets, weights []float64, largestKernel float64) (*dual.Problem, []int, error) {
	positions, negatives := make([]int, 0, len(weights)), 0
	for i, w := range weights {
		if w > 0 {
			positions = append(positions, i)
			if targets[i] < 0 {
				negatives++
			}
		}
	}
	p := &dual.Problem{Tolerance: s.tolerance / s.unit}
	negative, positive := sideWeights(targets, weights)
	budget := 0.0
	if s.kind.HasNu() {
		budget = s.box * s.nu * (negative + positive) / 2
	}
	sides := [2][]int{positions[:negatives], positions[negatives:]}
	switch smaller := min(negative, positive); {
	case s.kind.Regresses():
		sides = [2][]int{positions, positions}
	case s.kind == OneClass:
		// A gradient is about as large as the sum of the variables, so the tolerance must not exceed that.
		budget *= 2
		p.Tolerance *= min(1, budget)
		if !s.exactBoundary && largestKernel > 0 {
			// Under a kernel that is never negative, this is at most a tenth of the depth of a row that is far from all.
			p.Tolerance = min(p.Tolerance, 0.1*largestKernel*budget/float64(len(positions)))
		}
	case budget > smaller*(1+1e-12):
		return nil, nil, &InfeasibleError{s.nu, s.nu * smaller / budget}
	}
	if s.kind.HasNu() {
		p.Split = len(sides[0])
	}
	for _, array := range []*[]float64{&p.Linear, &p.Lower, &p.Upper, &p.Start} {
		*array = make([]float64, 0, len(sides[0])+len(sides[1]))
	}
	// No prediction can come near a target beyond this. All such have the same effect, and a larger one would only cost precision.
	reach := 1e6 + s.epsilon/s.unit + 8*s.box*(negative+positive)*largestKernel
	for side, sign := range []float64{-1, 1} {
		left := budget // fills the first variables
		for _, i := range sides[side] {
			bound := s.box * weights[i]
			start := min(left, bound)
			left -= start
			p.Linear, p.Start = append(p.Linear, min(max(s.linear(sign, targets[i]), -reach), reach)), append(p.Start, sign*start)
			p.Lower, p.Upper = append(p.Lower, min(0, sign*bound)), append(p.Upper, max(0, sign*bound))
		}
	}
	return p, positions, nil
}

func (s setting) linear(sign, target float64) float64 {
	switch s.kind {
	case SVC:
		return -sign
	case SVR:
		return (sign*s.epsilon - (target - s.mean)) / s.unit
	case NuSVR:
		return -(target - s.mean) / s.unit
	default:
		return 0
	}
}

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
