package check

import (
	"fmt"
	"math"
	"sort"
	"strings"

	"github.com/mercer-kernels/mercer/check/internal/prove"
	"github.com/mercer-kernels/mercer/internal/formula/effort"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/kernel"
)

// advise adds to an invalid verdict what would be valid instead.
func (q inquiry) advise(r *Report) {
	if r.Verdict != Invalid || r.isSingular {
		return
	}
	r.ValidToDim = effort.Within(q.ctx, asideWork, func() int { return q.largestDimension(r.Domain) })
	if r.Domain == Sphere && q.dim > 0 && r.FirstNegativeDegree != nil {
		r.Nearest = effort.Within(q.ctx, asideWork, func() *Nearest { return q.nearest(*r.FirstNegativeDegree) })
	}
}

// largestDimension returns the largest dimension below the one asked about in which the kernel is proved valid, or 0.
func (q inquiry) largestDimension(domain Domain) int {
	least, limit := 1, q.dim
	if domain == Sphere {
		least = 2
	}
	if limit == 0 {
		limit = maxDim
	}
	fails := func(dim int) bool { return dim >= limit || q.prove(domain, dim, prove.Valid) == nil }
	if fails(least) {
		return 0
	}
	for !fails(2 * least) {
		least *= 2
	}
	return least + sort.Search(least-1, func(i int) bool { return fails(least + 1 + i) })
}

// nearest drops the negative coefficients. Among valid kernels that is the nearest in mean square, as the P_n are orthogonal.
func (q inquiry) nearest(failing int) *Nearest {
	const leastDegree, mostDegree, negligible = 24, 128, 1e-9
	if failing > mostDegree {
		return nil
	}
	zonal.SpendOnSimplifying(q.ctx, q.k)
	f := zonal.OnSphere(q.k, q.radius)
	x, err := zonal.Expand(q.ctx, f, q.dim, max(leastDegree, failing), zonal.Options{Bits: 1, Work: 4e5})
	if err != nil || x.Reached <= failing {
		return nil
	}
	var kept []float64
	total := 0.0
	for _, b := range x.Estimates[:x.Reached] {
		kept = append(kept, 0)
		if b.Sign() > 0 {
			kept[len(kept)-1] = b.Float64()
		}
		total += kept[len(kept)-1]
	}
	for len(kept) > 1 && kept[len(kept)-1] <= negligible*total {
		kept = kept[:len(kept)-1]
	}
	var text strings.Builder
	for _, b := range kept {
		fmt.Fprintf(&text, ", %.7g", b)
	}
	formula := fmt.Sprintf("gegenbauer(%d%s)", q.dim, text.String())
	k, err := kernel.Parse(formula)
	if err != nil || !q.radius.IsInt() || q.radius.Num().BitLen() > 1 { // the named series is one of unit vectors
		return nil
	}
	distance := rootMeanSquare(f.Minus(expr.Of(k)), q.dim)
	if !(distance <= math.MaxFloat64) {
		return nil
	}
	return &Nearest{Kernel: formula, Distance: distance}
}

// rootMeanSquare averages over the sphere by the midpoint rule in the angle.
func rootMeanSquare(f expr.Node, dim int) float64 {
	const nodes = 2000
	float, sum, mass := expr.NewFloat(f), 0.0, 0.0
	for i := range nodes {
		sin, cos := math.Sincos(math.Pi * (float64(i) + 0.5) / nodes)
		weight, v := math.Pow(sin, float64(dim-2)), float.At(expr.OnSphere(cos))
		sum, mass = sum+weight*v*v, mass+weight
	}
	return math.Sqrt(sum / mass)
}
