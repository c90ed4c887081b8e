package refute

import (
	"fmt"
	"math"
	"math/big"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// atInfinity refutes a kernel of the distance with a negative limit: n points that are far apart,
// with equal weights, give about n·k(0) plus n² times that limit.
func (h spaceSearch) atInfinity() *Fault {
	if h.radius != nil || h.k.Uses(expr.T, expr.S, expr.Theta) {
		return nil
	}
	if value, ok := placeOf(h.ctx, map[expr.Node]algebra.End{distance: algebra.Infinity}).Value(h.k); ok {
		if limit := expr.ConstantBall(value, 256); limit.Sign() < 0 {
			return &Fault{Reason: fmt.Sprintf("the kernel tends to %s at long distances, so enough points that are far apart give c'Kc < 0", known(limit))}
		}
	}
	return nil
}

// onInfiniteLattice refutes a kernel of the distance that vanishes beyond some reach, in dimensions where no
// small set of points does. If Σ k(|x|) cos(ωx₁) over a lattice is negative, then so is c′Kc for
// c = exp(iωx₁) on a large enough cube of it, and so for its real or its imaginary part.
func (h spaceSearch) onInfiniteLattice(reach float64) *Fault {
	const steps, frequencies, prec = 60, 480, ball.Prec(128)
	if h.brief || h.radius != nil || h.k.Uses(expr.T, expr.S, expr.Theta) {
		return nil
	}
	support, ok := h.support(reach)
	if !ok {
		return nil
	}
	spacing, program := new(big.Rat).Quo(support, big.NewRat(steps, 1)), expr.CompileBall(h.k, prec)
	zonal.SpendOnValues(h.ctx, program, prec, steps*steps)
	values := make([]ball.Ball, steps*steps+1) // by the squared distance, in steps
	for m := range values {
		values[m] = program.Eval(expr.BallPoint{R: prec.Mul(prec.Rat(spacing), prec.Sqrt(ball.Int(m)))})
	}
	waves := make([]ball.Ball, 2*frequencies)
	for j := range waves {
		waves[j] = prec.Cos(prec.Mul(prec.Pi(), prec.Frac(j, frequencies)))
	}
	counts, dim := make([]big.Int, len(values)), 1 // of the points across the first axis, by their squared length
	counts[0].SetInt64(1)
	for _, next := range dimensionsUpTo(h.Dim, 1, 2, 3, 4, 6, 9, 14, 24) {
		for ; dim < next; dim++ {
			addAxis(counts)
		}
		across, planes := make([]ball.Ball, len(counts)), make([]ball.Ball, steps+1)
		for m := range counts {
			across[m] = ball.Dyadic(new(big.Int).Set(&counts[m]), 0)
		}
		for j := range planes {
			planes[j] = prec.Dot(values[j*j:], across).Scale(min(j, 1))
		}
		wave := make([]ball.Ball, len(planes))
		for frequency := range frequencies + 1 {
			for j := range wave {
				wave[j] = waves[j*frequency%len(waves)]
			}
			if sum := prec.Dot(planes, wave); sum.Sign() < 0 {
				return &Fault{Reason: fmt.Sprintf("over the cubic lattice of spacing %s in dimension %d, the sum of k(r)*cos(%s*pi*x1) is %s",
					expr.Rational(spacing), dim, expr.Rational(big.NewRat(int64(frequency), frequencies)).Over(expr.Rational(spacing)), known(sum))}
			}
		}
	}
	return nil
}

// addAxis turns the numbers of lattice points of each squared length into those for one more dimension.
func addAxis(counts []big.Int) {
	var more big.Int
	for m := len(counts) - 1; m > 0; m-- {
		more.SetInt64(0)
		for j := 1; j*j <= m; j++ {
			more.Add(&more, &counts[m-j*j])
		}
		counts[m].Add(&counts[m], more.Lsh(&more, 1))
	}
}

// support returns a distance from which on the kernel is exactly zero.
func (h spaceSearch) support(reach float64) (*big.Rat, bool) {
	for step := 0; step < 24 && algebra.IsPiecewise(h.k); step++ {
		from := parse(shortest([]float64{reach * math.Exp2(float64(step)/4)}, 2)[0])
		beyond := algebra.Interval{Lo: algebra.End{Value: expr.Rational(from)}, Hi: algebra.Infinity}
		if len(algebra.New(h.ctx, map[expr.Op]algebra.Interval{expr.R: beyond}).Of(h.k)) == 0 {
			return from, true
		}
	}
	return nil, false
}
