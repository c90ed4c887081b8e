package dual

import (
	"context"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// state holds the variables of a working set. Each group takes a range of places,
// padded for the vector scans with variables that cannot move.
type state struct {
	ranges [][2]int
	places []int // of each member of the working set
	rows   []int // of the matrix, for each place

	beta, lower, upper []float64
	grad               []float64  // less its group's shift, which keeps it small
	shift              [2]float64 // for each group
	diagonal           []float64
	noRise, noFall     []float64 // simd.Barrier where the variable is at that bound, else 0

	steps   int
	stalled bool
}

func (s *state) place(member int) int { return s.places[member] }

// set moves a variable, putting it exactly on a bound that it has reached.
func (s *state) set(i int, beta float64) {
	s.noRise[i], s.noFall[i] = 0, 0
	if beta >= s.upper[i] {
		beta, s.noRise[i] = s.upper[i], simd.Barrier
	}
	if beta <= s.lower[i] {
		beta, s.noFall[i] = s.lower[i], simd.Barrier
	}
	s.beta[i] = beta
}

func (s *state) isFree(i int) bool { return s.noRise[i] == 0 && s.noFall[i] == 0 }

// load copies the working set of a run.
func (s *state) load(r *run) {
	s.ranges, s.rows, s.steps, s.stalled = s.ranges[:0], s.rows[:0], 0, false
	s.places = append(s.places[:0], r.working...)
	for group := range 2 {
		from := len(s.rows)
		for member, v := range r.working {
			if r.group(v) == group {
				s.places[member], s.rows, s.shift[group] = len(s.rows), append(s.rows, r.Rows[r.row(v)]), r.gradient(v)
			}
		}
		for len(s.rows)%simd.ScanBlock != 0 {
			s.rows = append(s.rows, s.rows[from])
		}
		if len(s.rows) > from {
			s.ranges = append(s.ranges, [2]int{from, len(s.rows)})
		}
	}
	for _, array := range []*[]float64{&s.beta, &s.lower, &s.upper, &s.grad, &s.diagonal, &s.noRise, &s.noFall} {
		*array = simd.Resize(*array, len(s.rows))
		clear(*array)
	}
	for member, v := range r.working {
		i := s.places[member]
		s.beta[i], s.lower[i], s.upper[i], s.grad[i] = r.beta[v], r.Lower[v], r.Upper[v], r.gradient(v)-s.shift[r.group(v)]
	}
	for i, beta := range s.beta {
		s.set(i, beta)
	}
}

// A subproblem is a working set with its block of the kernel matrix.
type subproblem[T gram.Float] struct {
	state
	routines *simd.Routines[T]
	kernel   []T
	spare    []T     // the memory of an earlier block
	before   []int   // the rows of the last block
	floor    float64 // the least curvature that rounding lets a pair show
	rising   [2]int  // for each range, the variable that can rise with the least gradient
	factor   factor
}

func (p *subproblem[T]) row(i int) []T { return p.kernel[i*len(p.rows):][:len(p.rows)] }

// solve brings the gap within the run's working set down to the tolerance, or else as far as is cheap.
func (p *subproblem[T]) solve(ctx context.Context, r *run, tolerance float64) (*state, error) {
	p.before = append(p.before[:0], p.rows...)
	p.load(r)
	if err := p.fill(ctx, r); err != nil {
		p.rows = p.rows[:0]
		return nil, err
	}
	n := len(p.rows)
	least := math.Inf(1)
	for i := range n {
		p.diagonal[i] = float64(p.row(i)[i])
		if p.diagonal[i] > 0 {
			least = min(least, p.diagonal[i])
		}
	}
	p.floor = max(1e-150, 0x1p-50*min(least, r.largest*r.largest))

	stepsEach := 20
	if r.pairsStall {
		stepsEach = 4
	}
	// Newton's method costs about as much as f²/2 steps, for f free variables.
	for free := 0; p.steps < stepsEach*n+free*free/2; {
		if p.pairSteps(n, tolerance) || ctx.Err() != nil {
			return &p.state, ctx.Err()
		}
		free = 0
		for i := range n {
			if p.isFree(i) {
				free++
			}
		}
	}
	p.stalled = true
	if double, ok := any(p).(*subproblem[float64]); ok {
		r.used |= NewtonSteps
		return &p.state, newton(ctx, double, tolerance)
	}
	return &p.state, nil
}

var level = simd.Best()

// gatherCost is about the nanoseconds that picking an entry from a stored block takes.
const gatherCost = 0.4

// fill computes the block of the rows, or takes it from the last block if that holds them all.
func (p *subproblem[T]) fill(ctx context.Context, r *run) error {
	if slices.Equal(p.rows, p.before) {
		return nil
	}
	matrix, rows, n := r.matrix, p.rows, len(p.rows)
	if places := placesIn(p.before, p.rows); places != nil && matrix.EntryCost(r.precision) > gatherCost {
		var err error
		if matrix, err = gram.Precomputed(len(p.before), p.kernel); err != nil {
			return err
		}
		rows, p.kernel, p.spare = places, p.spare, p.kernel
	} else if cap(p.spare) > cap(p.kernel) {
		p.kernel, p.spare = p.spare, p.kernel
	}
	p.routines, p.kernel = simd.For[T](level), simd.Resize(p.kernel, n*n)
	if single, ok := any(p.kernel).([]float32); ok && r.precision == gram.Double {
		return gram.SymmetricRounded(ctx, matrix, single, n, rows)
	}
	return gram.Symmetric(ctx, matrix, p.kernel, n, rows)
}

// placesIn returns where each of the rows stands in a longer list, or nil if one does not.
func placesIn(list, rows []int) []int {
	if len(list) <= len(rows) {
		return nil
	}
	index := make(map[int]int, len(list))
	for place, row := range list {
		index[row] = place
	}
	places := make([]int, len(rows))
	for i, row := range rows {
		var ok bool
		if places[i], ok = index[row]; !ok {
			return nil
		}
	}
	return places
}

// pairSteps takes up to count steps, and reports whether the gap is then within the tolerance.
// Each raises the variable with the least gradient, and lowers the one with which it gains the most.
func (p *subproblem[T]) pairSteps(count int, tolerance float64) bool {
	p.move(0, 0, 0)
	for range count {
		var i, j int
		var gap, gain, delta float64
		for k, span := range p.ranges {
			from, to, up := span[0], span[1], p.rising[k]
			if p.noRise[up] != 0 {
				continue
			}
			row := p.row(up)
			down, groupGap := p.routines.Partner(p.grad[from:to], p.noFall[from:], p.diagonal[from:], row[from:], p.grad[up], p.diagonal[up], p.floor)
			down += from
			rise := p.grad[down] - p.grad[up]
			step := rise / max(p.diagonal[up]+p.diagonal[down]-2*float64(row[down]), p.floor)
			gap = max(gap, groupGap)
			if rise > 0 && p.noFall[down] == 0 && rise*step > gain {
				i, j, gain, delta = up, down, rise*step, step
			}
		}
		if gap <= tolerance || gain == 0 {
			return true
		}
		delta = min(delta, p.upper[i]-p.beta[i], p.beta[j]-p.lower[j])
		p.set(i, moved(p.beta[i], delta, p.upper[i]))
		p.set(j, moved(p.beta[j], -delta, p.lower[j]))
		p.move(i, j, delta)
		p.steps++
	}
	return false
}

// moved returns beta + delta, or the bound if only rounding keeps the sum from it.
func moved(beta, delta, bound float64) float64 {
	if sum := beta + delta; math.Abs(sum-bound) > 0x1p-51*(math.Abs(beta)+math.Abs(delta)) {
		return sum
	}
	return bound
}

// move updates the gradients for a rise of variable i and a fall of variable j by delta.
func (p *subproblem[T]) move(i, j int, delta float64) {
	ki, kj := p.row(i), p.row(j)
	for k, span := range p.ranges {
		from, to := span[0], span[1]
		p.rising[k] = from + p.routines.Step(p.grad[from:to], p.noRise[from:], ki[from:], kj[from:], delta)
	}
}
