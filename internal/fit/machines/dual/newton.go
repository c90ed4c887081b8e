package dual

import (
	"context"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// damping is the share of the kernel's size that is added to the diagonal of the Hessian.
// Where that is singular, it makes the direction run along the null space until it meets a bound.
const damping = 0x1p-44

// newton is an active-set method. It alternates a few steps on pairs, which free variables, with
// Newton steps on all the free ones, which put variables on their bounds. Every step lowers the
// objective. It gives up if the kernel proves indefinite, and leaves the rest to later rounds.
func newton(ctx context.Context, p *subproblem[float64], tolerance float64) error {
	h := newHessian(p)
	f := &p.factor
	f.reset(p.routines)
	for range 2 * len(p.slots) {
		for k := len(f.members) - 1; k >= 0; k-- {
			if !p.isFree(f.members[k]) {
				f.remove(k)
			}
		}
		for i := range p.slots {
			if p.isFree(i) && !slices.Contains(f.members, i) && (ctx.Err() != nil || !f.add(i, h.at)) {
				return ctx.Err()
			}
		}
		for ctx.Err() == nil {
			blocked := h.step(h.direction())
			if blocked < 0 {
				break
			}
			f.remove(blocked)
		}
		if p.pairSteps(4+len(f.members)/8, tolerance) || ctx.Err() != nil {
			break
		}
	}
	return ctx.Err()
}

// A hessian is a positive definite matrix that agrees with the kernel on every feasible direction,
// apart from the damping. It is the kernel centred on one point, which a conditionally valid kernel
// needs, plus a constant within each group.
type hessian struct {
	*subproblem[float64]
	origin   int
	constant float64
	change   []float64 // of the gradient along a direction
}

func newHessian(p *subproblem[float64]) *hessian {
	h := &hessian{subproblem: p, origin: slices.Index(p.diagonal, slices.Min(p.diagonal)), change: make([]float64, len(p.slots))}
	spreads := make([]float64, len(p.slots))
	for i := range spreads {
		spreads[i] = h.centred(i, i)
	}
	slices.Sort(spreads)
	h.constant = max(spreads[len(spreads)/2], 1e-6*spreads[len(spreads)-1], p.floor)
	return h
}

func (h *hessian) centred(i, j int) float64 {
	origin := h.row(h.origin)
	return h.row(i)[j] - origin[i] - origin[j] + origin[h.origin]
}

func (h *hessian) span(i int) int {
	if i >= h.ranges[0][1] {
		return 1
	}
	return 0
}

func (h *hessian) at(i, j int) float64 {
	v := h.centred(i, j)
	if h.span(i) == h.span(j) {
		v += h.constant
	}
	if i == j {
		v += damping * (v + math.Abs(h.diagonal[i]) + math.Abs(h.diagonal[h.origin]))
	}
	return v
}

// centre subtracts its group's mean from each free variable's entry.
func (h *hessian) centre(x []float64) {
	var sum, count [2]float64
	for k, i := range h.factor.members {
		sum[h.span(i)] += x[k]
		count[h.span(i)]++
	}
	for k, i := range h.factor.members {
		x[k] -= sum[h.span(i)] / count[h.span(i)]
	}
}

// direction returns the Newton step of the free variables that keeps each group's sum.
// With H = LLᵀ, it is −L⁻ᵀ of the part of L⁻¹g that is orthogonal to L⁻¹ of the groups' indicators.
func (h *hessian) direction() (d, grad []float64) {
	f := &h.factor
	grad = make([]float64, len(f.members))
	for k, i := range f.members {
		grad[k] = h.grad[i]
	}
	h.centre(grad)
	d = slices.Clone(grad)
	f.forward(d)
	var normals [][]float64
	for span := range h.ranges {
		normal := make([]float64, len(d))
		for k, i := range f.members {
			if h.span(i) == span {
				normal[k] = 1
			}
		}
		f.forward(normal)
		for _, earlier := range normals {
			h.reject(normal, earlier)
		}
		h.reject(d, normal)
		normals = append(normals, normal)
	}
	f.backward(d)
	h.centre(d)
	for k := range d {
		d[k] = -d[k]
	}
	return d, grad
}

// reject removes from x its component along the normal.
func (h *hessian) reject(x, normal []float64) {
	if square := h.routines.Dot(normal, normal); square > 0 {
		h.routines.Axpy(x, -h.routines.Dot(x, normal)/square, normal)
	}
}

// step moves the free variables to the least objective along d within their bounds.
// It returns the member of the factor that stopped it, or −1.
func (h *hessian) step(d, grad []float64) (blocked int) {
	slope, members := h.routines.Dot(d, grad), h.factor.members
	if !(slope < 0) {
		return -1
	}
	clear(h.change)
	for k, i := range members {
		h.routines.Axpy(h.change, d[k], h.row(i))
	}
	curvature := 0.0
	for k, i := range members {
		curvature += d[k] * h.change[i]
	}
	length, blocked := -slope/max(curvature, 0), -1
	bound := func(k int) float64 {
		if d[k] > 0 {
			return h.upper[members[k]]
		}
		return h.lower[members[k]]
	}
	for k, i := range members {
		if room := (bound(k) - h.beta[i]) / d[k]; d[k] != 0 && room < length {
			length, blocked = room, k
		}
	}
	for k, i := range members {
		h.set(i, moved(h.beta[i], length*d[k], bound(k)))
	}
	h.routines.Axpy(h.grad, length, h.change)
	return blocked
}

// A factor is the Cholesky factor L of a matrix on a changing set of members.
type factor struct {
	routines *simd.Routines[float64]
	members  []int
	rows     [][]float64 // row k has k+1 entries; those past the last keep their memory
}

func (f *factor) reset(routines *simd.Routines[float64]) {
	f.routines, f.members = routines, f.members[:0]
}

// forward replaces x by L⁻¹x.
func (f *factor) forward(x []float64) {
	for k, row := range f.rows[:len(x)] {
		x[k] = (x[k] - f.routines.Dot(row[:k], x)) / row[k]
	}
}

// backward replaces x by L⁻ᵀx.
func (f *factor) backward(x []float64) {
	for k, row := range slices.Backward(f.rows[:len(x)]) {
		x[k] /= row[k]
		f.routines.Axpy(x[:k], -x[k], row)
	}
}

// add appends a member, unless the matrix would not be positive definite with it.
func (f *factor) add(i int, entry func(i, j int) float64) bool {
	k := len(f.members)
	if k == len(f.rows) {
		f.rows = append(f.rows, nil)
	}
	row := f.rows[k][:0]
	for _, j := range f.members {
		row = append(row, entry(i, j))
	}
	f.forward(row)
	diagonal := entry(i, i)
	pivot := diagonal - f.routines.Dot(row, row)
	if !(pivot > -0x1p-20*diagonal) {
		return false
	}
	// Rounding can eat the damping of a dependent row, and then that row gets more.
	f.rows[k], f.members = append(row, math.Sqrt(max(math.Abs(pivot), damping*diagonal))), append(f.members, i)
	return true
}

// remove deletes member k. Each later row then has one entry too many, which a rotation folds away.
func (f *factor) remove(k int) {
	n, spare := len(f.members)-1, f.rows[k]
	f.members = slices.Delete(f.members, k, k+1)
	copy(f.rows[k:n], f.rows[k+1:])
	f.rows[n] = spare
	for j := k; j < n; j++ {
		row := f.rows[j]
		norm := math.Sqrt(row[j]*row[j] + row[j+1]*row[j+1])
		cos, sin := row[j]/norm, row[j+1]/norm
		for _, later := range f.rows[j:n] {
			pair := (*[2]float64)(later[j:])
			pair[0], pair[1] = cos*pair[0]+sin*pair[1], cos*pair[1]-sin*pair[0]
		}
		f.rows[j] = row[:j+1]
	}
}
