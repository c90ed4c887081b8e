package refute

import (
	"fmt"
	"iter"
	"math"
	"math/big"
	"strconv"

	"github.com/mercer-kernels/mercer/check/internal/algebra"
	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

// InSpace searches the ball of a radius in R^dim, or all of space if that is nil. A dim of 0 stands for every
// dimension. It returns nil if it finds no fault.
func (s *Search) InSpace(dim int, radius *big.Rat) *Fault {
	space := Space{Dim: dim, Radius: math.Inf(1)}
	if radius != nil {
		space.Radius, _ = radius.Float64()
	}
	float := meteredFloat(s.ctx, s.k)
	h := spaceSearch{s, space, radius, func(x, y []float64) float64 { return float(expr.Between(x, y)) }, Whole}
	small := firstFault(s.ctx, func() *Fault { return h.among(space.Small()) })
	if small != nil && (small.IsSingular || s.brief) {
		return small
	}
	// The powers of t are independent near the origin in every dimension, so none may have a negative coefficient.
	if !s.k.Uses(expr.R, expr.S, expr.Theta) {
		var found *negative
		if found, s.Checked = s.scan(s.k, 0, s.stages(0)); found != nil {
			fault := found.fault(0)
			if small != nil {
				fault.Witness = small.Witness
			} else if !s.Bare {
				fault.Witness = effort.Within(s.ctx, witnessWork, func() *Witness { return h.byDifferences(found.degree) })
			}
			return fault
		}
	}
	if small != nil {
		return small
	}
	reach := space.Reach(h.float)
	return firstFault(s.ctx,
		func() *Fault { return h.among(space.Large(reach, s.brief)) },
		h.atInfinity,
		func() *Fault { return h.onInfiniteLattice(reach) },
		func() *Fault { return h.onSpheres(reach) },
	)
}

// A spaceSearch is a search of a ball or of all space.
type spaceSearch struct {
	*Search
	Space
	radius *big.Rat
	float  Func
	view   func(points [][]*big.Rat) View
}

func shortest(values []float64, digits int) []string {
	texts := make([]string, len(values))
	for i, v := range values {
		texts[i] = strconv.FormatFloat(number.Round(v, digits), 'g', -1, 64)
	}
	return texts
}

// certify returns the witness if its points lie in the region and its form is negative.
func (h spaceSearch) certify(w *Witness, prec ball.Prec) *Witness {
	return w.certified(func(points [][]*big.Rat, weights []*big.Rat) ball.Ball {
		if !h.holds(points...) {
			return ball.Indeterminate()
		}
		return Form(h.ctx, h.k, h.view(points), weights, prec)
	})
}

func product(x, y []*big.Rat) *big.Rat {
	sum := new(big.Rat)
	for i, v := range x {
		sum.Add(sum, new(big.Rat).Mul(v, y[i]))
	}
	return sum
}

func (h spaceSearch) holds(points ...[]*big.Rat) bool {
	for _, x := range points {
		if h.radius != nil && product(x, x).Cmp(new(big.Rat).Mul(h.radius, h.radius)) > 0 {
			return false
		}
	}
	return true
}

// among looks for a singular pair or a negative direction in each set of points.
func (h spaceSearch) among(sets iter.Seq[[][]float64]) *Fault {
	gaps, misses := 8, 4 // how often floating point may mislead
	for points := range sets {
		if misses == 0 {
			break
		}
		m, singular := gramOf(h.float, points)
		if singular != nil {
			gaps--
			if gaps >= 0 {
				if fault := h.singularAt(singular[0], singular[1]); fault != nil {
					return fault
				}
			}
			continue
		}
		d := negativeDirection(h.ctx, m)
		if d == nil || len(d.Rows) > maxScattered && h.k.Uses(expr.T, expr.S, expr.Theta) {
			continue
		}
		for _, digits := range []int{4, 17} {
			w := &Witness{Weights: shortest(d.Weights, digits)}
			for _, row := range d.Rows {
				w.Points = append(w.Points, shortest(points[row], 17))
			}
			if w = h.certify(w, 160); w != nil {
				return w.fault()
			}
		}
		misses--
	}
	return nil
}

func (h spaceSearch) singularAt(first, second []float64) *Fault {
	x, y := parseAll(shortest(first, 17)), parseAll(shortest(second, 17))
	what := pairAt(measuresOf(h.k, h.view([][]*big.Rat{x, y})), 0, 1).singularity(h.ctx, algebra.Polar(h.k))
	if what == "" || !h.holds(x, y) {
		return nil
	}
	return &Fault{Reason: fmt.Sprintf("the kernel is %s at x = %v and y = %v", what, first, second), IsSingular: true}
}

// byDifferences isolates a power of t: the nth difference of close points on a line is blind to the lower ones.
func (h spaceSearch) byDifferences(n int) *Witness {
	for e := int(math.Floor(math.Log10(min(h.Radius, 10) / float64(n+1)))); e*n > -smallestBits/3 && e > -smallestBits/6; e -= 1 - e/4 {
		w := &Witness{}
		for j := range n + 1 {
			weight := new(big.Int).Binomial(int64(n), int64(j))
			if j%2 == 1 {
				weight.Neg(weight)
			}
			w.Points, w.Weights = append(w.Points, []string{fmt.Sprintf("%de%d", 2*j-n, e)}), append(w.Weights, weight.String())
		}
		if w = h.certify(w, 2*smallestBits); w != nil {
			return w
		}
	}
	return nil
}

// onSpheres looks for a negative coefficient on spheres inside the region.
func (h spaceSearch) onSpheres(reach float64) *Fault {
	sizes, stages := []float64{reach / 2, 2 * reach, reach / 8, 8 * reach, reach / 64}, []stage{{16, 2e5}, {64, 6e5}}
	if h.brief {
		sizes, stages = sizes[:2], briefStages
	}
	for _, size := range sizes {
		radius := parse(shortest([]float64{min(size, 0.99*h.Radius)}, 3)[0])
		if h.Dim == 1 || radius == nil || radius.Sign() == 0 || !h.holds([]*big.Rat{radius}) {
			continue
		}
		zonal.SpendOnSimplifying(h.ctx, h.k)
		f := zonal.OnSphere(h.k, radius)
		found, checked := h.scan(f, h.Dim, stages)
		h.Checked = max(h.Checked, checked)
		if found == nil {
			continue
		}
		fault := &Fault{Reason: fmt.Sprintf("on the sphere of radius %s, %s", expr.Rational(radius), found.describe(h.Dim))}
		if w := (designer{h.Search, f, radius, 0}).witness(h.Dim, found); w != nil && len(w.Weights) <= maxScattered {
			prec := ball.Prec(128 + 4*len(w.Points[len(w.Points)/3][0]))
			fault.Witness = effort.Within(h.ctx, witnessWork, func() *Witness { return h.certify(w, prec) })
		}
		return fault
	}
	return nil
}
