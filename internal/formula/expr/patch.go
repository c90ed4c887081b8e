package expr

import (
	"math"
	"math/big"
	mathbits "math/bits"
	"slices"

	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

const (
	// usualRoundings is the error at which a formula as written takes over from its polynomial.
	usualRoundings = 32
	maxZeros       = 4
	maxNodes       = 28
	fitTolerance   = 0x1p-50
)

// patch covers the removable singularities of n, which is a function of each subtree in r.through.
func (s *stabilizer) patch(n Node, r *rewritten) {
	var x Node
	within := func(divisor Node) bool { return divisor == x || slices.Contains(s.rewrite(divisor).through, x) }
	if !slices.ContainsFunc(r.through, func(through Node) bool { x = through; return slices.ContainsFunc(r.divisors, within) }) {
		return
	}
	t := Leaf(T)
	f := newCurve(s.replace(n, x, t), s.roundoff(s.replace(n, x, t)))
	covered, open := map[float64]bool{}, []Node(nil)
	for _, divisor := range r.divisors {
		if !within(divisor) {
			open = append(open, divisor)
			continue
		}
		zeros, complete := s.solve(divisor, x, 0)
		if !complete {
			at := compileFloat(s.replace(divisor, x, t))
			zeros = append(zeros, slices.DeleteFunc([]float64{0, 1, -1}, func(v float64) bool { return !(math.Abs(at.along(v)[0]) < 1e-15) })...)
		}
		for _, zero := range zeros {
			if _, tried := covered[zero]; !tried && len(covered) < maxZeros {
				covered[zero] = zero < 0 && s.isNonnegative(x) || s.cover(r, f, x, zero)
			}
			complete = complete && covered[zero]
		}
		if !complete {
			open = append(open, divisor)
		}
	}
	r.divisors, r.risky = open, r.risky && len(open) > 0
}

// cover patches r.tree around one zero, and reports whether a polynomial fitted.
// Failing that, it puts in the limit at the zero itself, if there is one.
func (s *stabilizer) cover(r *rewritten, f *curve, x Node, zero float64) bool {
	sides := []float64{1, -1}
	if zero == 0 && s.isNonnegative(x) {
		sides = sides[:1]
	}
	sides = slices.DeleteFunc(sides, func(side float64) bool { return !f.isBounded(zero, side) })
	if len(sides) == 0 {
		return false
	}
	x, width := s.rewrite(x).tree, 0.0
	for _, side := range sides {
		width = max(width, f.reach(zero, side))
	}
	centre, radius := zero, width
	if len(sides) == 1 {
		centre, radius = zero+sides[0]*width/2, width/2
	}
	offset := x.Minus(number(zero))
	if terms := f.interpolate(zero, sides[0]*width, len(sides) == 2); terms != nil {
		// The ramp is so steep that no float lies on it. The margin keeps a rounded zero inside.
		beyond := Unary(Abs, x.Minus(number(centre))).Minus(number(radius * (1 + 0x1p-20)))
		mask := Binary(Min, Binary(Max, beyond, Int(0)).Times(number(0x1p56/radius)), one)
		near := Horner(terms, one.Minus(mask).Times(offset.Over(number(sides[0]*width))))
		s.exact[near] = true
		r.tree = s.choose(mask, x, zero+sides[0]*width, r.tree, near)
		return true
	}
	if limit := newLimits(f.tree).twoSided([]Point{{T: zero, S: math.MaxFloat64}}); isFinite(limit) {
		r.tree = s.choose(Unary(Sign, Unary(Abs, offset)), x, zero+sides[0]*max(width, 0x1p-10), r.tree, number(limit))
	}
	return false
}

// A curve is a function of t alone.
type curve struct {
	tree  Node
	float *floatProgram // gives the value and its error bound
	exact []*BallProgram
}

func newCurve(tree, roundoff Node) *curve {
	return &curve{tree: tree, float: compileFloat(tree, roundoff)}
}

// at returns the value at zero + h to well beyond float64, or an indeterminate ball.
func (f *curve) at(zero, h float64) ball.Ball {
	for i, prec := range []ball.Prec{192, 768} {
		if i == len(f.exact) {
			f.exact = append(f.exact, CompileBall(f.tree, prec))
		}
		if v := f.exact[i].Eval(BallPoint{T: prec.Add(ball.Float(zero), ball.Float(h))}); isSharp(v) {
			return v
		}
	}
	return ball.Indeterminate()
}

// closest returns the exponent of the least distance from a zero that is looked at.
func closest(zero float64) int { return max(-50, math.Ilogb(zero)-20) }

// isBounded reports whether the curve is defined on one side of a zero, and has no pole there.
func (f *curve) isBounded(zero, side float64) bool {
	h := math.Ldexp(side, closest(zero))
	return math.Abs(f.at(zero, h/256).Float64()) <= 1.01*math.Abs(f.at(zero, h).Float64())
}

// reach returns the distance from a zero, a power of 2, beyond which the formula as written can be trusted.
// That is no nearer than where it stops being constant, so that its parts do not underflow.
func (f *curve) reach(zero, side float64) float64 {
	var values, errors []float64
	for e := closest(zero); e <= 40; e++ {
		v := f.float.along(zero + math.Ldexp(side, e))
		relative := v[1] / math.Abs(v[0])
		if !isFinite(relative) {
			relative = math.Inf(1)
		}
		values, errors = append(values, v[0]), append(errors, relative)
	}
	allowed, i := max(usualRoundings, 2*slices.Min(errors)), 1
	for i < len(values)-1 && (errors[i] > allowed || math.Abs(values[i]-values[i-1]) <= 0x1p-14*math.Abs(values[i])) {
		i++
	}
	return math.Ldexp(1, closest(zero)+i)
}

// interpolate returns a polynomial in h that matches the curve at zero + h·width for h in [0, 1],
// or in [−1, 1], to the last place. It returns nil if none of moderate degree does.
// It takes Chebyshev points in Leja's order, until three in a row are predicted by those before.
func (f *curve) interpolate(zero, width float64, bothSides bool) []*big.Rat {
	const prec = ball.Prec(128)
	evaluate := func(p []ball.Ball, h ball.Ball) (sum ball.Ball) {
		for _, c := range slices.Backward(p) {
			sum = prec.Add(prec.Mul(sum, h), c)
		}
		return sum
	}
	var sum []ball.Ball
	basis, size, predicted := []ball.Ball{ball.Int(1)}, 0.0, 0
	for j := 0; predicted < 3; j++ {
		node := lejaPoint(j, bothSides)
		h, v := ball.Float(node), f.at(zero, node*width)
		if j == maxNodes || !isFinite(v.Float64()) {
			return nil
		}
		residual := prec.Sub(v, evaluate(sum, h))
		size = max(size, math.Abs(v.Float64()))
		if j > 0 && math.Abs(residual.Float64()) <= fitTolerance*size {
			predicted++
			continue
		}
		weight := prec.Div(residual, evaluate(basis, h)).Mid()
		sum, basis, predicted = append(sum, ball.Ball{}), append([]ball.Ball{{}}, basis...), 0
		for k := range sum {
			sum[k] = prec.Add(sum[k], prec.Mul(weight, basis[k+1]))
			basis[k] = prec.Sub(basis[k], prec.Mul(h, basis[k+1]))
		}
	}
	terms := make([]*big.Rat, len(sum))
	for k, c := range sum {
		terms[k] = new(big.Rat)
		if v := c.Float64(); !(math.Abs(v) <= 1024*size) {
			return nil // the powers of h would cancel
		} else if math.Abs(v) > 0x1p-56*size {
			terms[k].SetFloat64(v)
		}
	}
	return terms
}

// lejaPoint returns the Chebyshev points so that each is far from those before, starting beside 0.
func lejaPoint(j int, bothSides bool) float64 {
	angle := math.Pi * float64(mathbits.Reverse8(uint8(max(j-1, 0)))) / 256 // 0, 0, π/2, π/4, 3π/4, …
	switch {
	case j == 0:
		return 0x1p-12
	case !bothSides:
		return (1 + math.Cos(angle)) / 2
	case j == 2:
		return -1
	}
	return math.Cos(angle)
}
