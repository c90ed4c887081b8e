package vector

import (
	"math"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A span holds every value that a slot can take.
type span struct{ lo, hi float64 }

func (s span) size() float64 { return max(-s.lo, s.hi) }

// widened allows for the rounding of a step.
func (s span) widened() span {
	const slack = 0x1p-10
	return span{s.lo - slack*math.Abs(s.lo), s.hi + slack*math.Abs(s.hi)}
}

func (s span) affine(a, b float64) span {
	product := span{min(a*s.lo, a*s.hi), max(a*s.lo, a*s.hi)}.widened()
	return span{product.lo + b, product.hi + b}.widened()
}

// IsFinite reports whether every result is sure to be finite while each input lies within its bounds.
func (p *Program[T]) IsFinite(bounds func(leaf expr.Node) (lo, hi float64)) bool {
	const most = 1e30 // well within float32
	spans := make([]span, p.slots)
	for _, input := range p.inputs {
		lo, hi := bounds(input.Leaf)
		if spans[input.Slot] = (span{lo, hi}); !(spans[input.Slot].size() < most) {
			return false
		}
	}
	for _, s := range p.steps {
		if s.blank {
			spans[s.x] = span{}
		}
		u, v := spans[s.x].affine(float64(s.affine[0]), float64(s.affine[1])), spans[s.y].affine(float64(s.affine[2]), float64(s.affine[3]))
		spans[s.dst] = s.bound(u, v).widened()
		if !(max(u.size(), v.size(), spans[s.dst].size()) < most) {
			return false
		}
	}
	return true
}

// bound returns the span of a step's result from those of its operands. It is infinite for a map that has a singular point.
func (s step[T]) bound(u, v span) span {
	size := math.Inf(1)
	switch s.op {
	case simd.Affine:
		return u
	case simd.Exp2:
		return span{0, math.Exp2(u.hi)}
	case simd.Add:
		return span{u.lo + v.lo, u.hi + v.hi}
	case simd.Max:
		return span{max(u.lo, v.lo), max(u.hi, v.hi)}
	case simd.Min:
		return span{min(u.lo, v.lo), min(u.hi, v.hi)}
	case simd.Polynomial:
		size = 0
		for _, c := range s.terms {
			size = size*max(1, u.size()) + math.Abs(float64(c)) // which also bounds each step of Horner's rule
		}
	case simd.Power:
		size = math.Pow(u.size(), float64(s.power))
	case simd.Fraction:
		size = 0.5
	case simd.Mul:
		size = u.size() * v.size()
	case simd.CopySign:
		size = u.size()
	}
	return span{-size, size}
}
