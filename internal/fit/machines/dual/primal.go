package dual

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

const (
	mostPrimalColumns = 1000
	hessianRows       = 12  // free variables for each column, beyond which a Hessian may be summed over a sample
	mostPrimalSteps   = 400 // after which the other methods take over
	sharpening        = 4   // the factor by which the smoothing falls in a round
)

// primalPays reports whether the kernel is linear, with so few columns that a Newton step costs about as much as a few passes over the rows.
func (r *run) primalPays() bool {
	x, slope := r.matrix.LinearRows()
	d, entries := float64(x.Columns()), 1+float64(dataset.RowsOf(x).Entries())/float64(x.Len())
	return slope > 0 && d <= mostPrimalColumns && d*d*d/24+hessianRows*d*entries*entries/16 <= 8*float64(len(r.beta))*entries
}

// A primal solves for the weights u of a linear kernel and for the groups' levels, by the semismooth Newton
// augmented Lagrangian method.
//
// A round adds to the dual the term Σ width·(β − centre)²/(2·range), which rounds off the hinge over that width. With z = u·x + p − level,
// each β is then centre − z·range/width within its bounds, and the primal is piecewise quadratic with the gradient u/slope − Σβx.
// The next round takes those β as its centres, and a smaller width.
type primal struct {
	*run
	*design
	slope   float64
	theta   []float64 // u, and then the two levels
	pull    []float64 // Σβx, and then what each group's sum lacks
	hessian *linalg.Lower[float64]
	all     []smoothed
	near    []*smoothed // those that may move in this round
	moving  []*smoothed // those of them that do not stay at a bound along this step
	free    []*smoothed
	steps   int
}

// A smoothed is one variable of a primal.
type smoothed struct {
	z, change                  float64 // the latter along the Newton step
	centre, rate, lower, upper float64 // rate is range/width
	beta                       float64
	row, variable              int32
}

// at returns β for a value of z, and whether it is free.
func (s *smoothed) at(z float64) (beta float64, free bool) {
	beta = s.centre - s.rate*z
	switch {
	case beta <= s.lower:
		return s.lower, false
	case beta >= s.upper:
		return s.upper, false
	}
	return beta, true
}

// rests reports whether β stays at its bound from the present z to another. Which bound that is takes no branch.
func (s *smoothed) rests(z float64) bool {
	beta := s.centre - s.rate*z
	return min(max(beta, s.lower), s.upper) == s.beta && beta != s.beta
}

// canMove reports whether β has room in a direction that z favours, or opposes by less than a radius.
func (s *smoothed) canMove(z, radius float64) bool {
	return max(min(radius-z, s.upper-s.beta), min(radius+z, s.beta-s.lower)) > 0
}

// solvePrimal brings the gap to about the target, or as far as it can, and leaves every row set aside.
// All variables must be active.
func (r *run) solvePrimal(ctx context.Context, target float64) error {
	r.used |= PrimalNewton
	p, width := newPrimal(r), r.scan(false).gap()/2
	levels, free := r.levels()
	radius, d := math.Inf(1), p.x.Columns()
	// From a cold start, a sample is solved until few of its variables are free.
	if stride := len(r.Rows) / max(2000, 24*d); stride > 1 && free <= 2 {
		r.used |= Sampling
		p.load(stride, levels)
		for p.round(ctx, width, radius, 0) && width > target && 5*len(p.free) > len(p.all) {
			width /= sharpening
			p.refresh(ctx)
		}
		p.extend(ctx, width)
	} else {
		p.load(1, levels)
	}
	for {
		exact := 0.0
		if width <= target {
			exact = target
		}
		if !p.round(ctx, width, radius, exact) {
			break
		}
		moved, violation := p.refresh(ctx)
		if width <= target && violation <= target/2 {
			break
		}
		radius, width = moved+width, max(min(width, max(width, violation)/sharpening), target)
	}
	for _, s := range p.all {
		r.beta[s.variable] = s.beta
	}
	r.steps += p.steps
	r.adopt([2]float64{-p.pull[d], -p.pull[d+1]})
	return ctx.Err()
}

func newPrimal(r *run) *primal {
	x, slope := r.matrix.LinearRows()
	d := x.Columns()
	n := len(r.beta)
	return &primal{
		run: r, design: newDesign(x, r.Rows, r.memory.packedBytes()), slope: slope, theta: make([]float64, d+2), pull: make([]float64, d+2), hessian: linalg.NewLower[float64](d + 2),
		all: make([]smoothed, n), near: make([]*smoothed, 0, n),
	}
}

// list takes the run's variables for one row in stride, each of which then stands for that many.
func (p *primal) list(stride int) {
	variables, copies := p.sampled(0, stride), float64(stride)
	p.all = p.all[:len(variables)]
	clear(p.pull)
	for i, v := range variables {
		s := &p.all[i]
		*s = smoothed{lower: copies * p.Lower[v], upper: copies * p.Upper[v], beta: copies * p.beta[v], row: int32(p.row(int(v))), variable: v}
		if s.beta != 0 {
			p.addTo(p.pull, s.beta, int(s.row))
		}
	}
}

// load starts from the run's own weights and levels.
func (p *primal) load(stride int, levels [2]float64) {
	p.list(1)
	d := p.x.Columns()
	linalg.Axpy(p.theta[:d], p.slope, p.pull[:d])
	constant := p.output[0] - p.dotsWith(p.theta)(0) // from the kernel's offset
	p.theta[d], p.theta[d+1] = levels[0]-constant, levels[1]-constant
	if stride > 1 {
		p.list(stride)
	}
	for i := range p.all {
		v := int(p.all[i].variable)
		p.all[i].z = p.gradient(v) - levels[p.group(v)]
	}
}

// extend goes from a sample to all variables, each of which starts where the sample's weights put it.
func (p *primal) extend(ctx context.Context, width float64) {
	p.list(1)
	p.refresh(ctx)
	for i := range p.all {
		s := &p.all[i]
		s.centre, s.rate = s.lower/2+s.upper/2, (s.upper-s.lower)/width
		beta, _ := s.at(s.z)
		p.move(s, beta)
	}
}

// round minimises over the variables whose z lies within a radius of where they are free. It reports whether the method still works.
func (p *primal) round(ctx context.Context, width, radius, exact float64) bool {
	p.near = p.near[:0]
	for i := range p.all {
		s := &p.all[i]
		if s.canMove(s.z, radius) {
			s.centre, s.rate = s.beta, (s.upper-s.lower)/width
			p.near = append(p.near, s)
		}
	}
	return p.minimise(ctx, width/2, exact) && p.steps < mostPrimalSteps
}

func (p *primal) move(s *smoothed, beta float64) {
	if beta != s.beta {
		p.addTo(p.pull, beta-s.beta, int(s.row))
		p.pull[p.level(s)] -= beta - s.beta
		s.beta = beta
	}
}

// inPieces cuts n variables into pieces for the threads. It returns the sum of the first figure of each, and the largest second.
func (p *primal) inPieces(ctx context.Context, n int, task func(from, to int) (sum, most float64)) (sum, most float64) {
	size := 1 + (1<<15)/(8+dataset.RowsOf(p.x).Entries()/p.x.Len())
	figures := make([][2]float64, n/size+1)
	// The tasks cannot fail, and the caller looks at the context.
	_ = parallel.Ranges(ctx, n, size, func(from, to int) error {
		figures[from/size][0], figures[from/size][1] = task(from, to)
		return nil
	})
	for _, f := range figures {
		sum, most = sum+f[0], max(most, f[1])
	}
	return sum, most
}

// differentiate sets the change in each near variable's z when theta falls by a step, and returns the sum of their squares.
func (p *primal) differentiate(ctx context.Context, step []float64) float64 {
	squares, _ := p.inPieces(ctx, len(p.near), func(from, to int) (squares, _ float64) {
		dot := p.dotsWith(step)
		for _, s := range p.near[from:to] {
			s.change = step[p.level(s)] - dot(int(s.row))
			squares += s.change * s.change
		}
		return squares, 0
	})
	return squares
}

// level returns the position of a variable's level in theta.
func (p *primal) level(s *smoothed) int { return len(p.theta) - 2 + p.group(int(s.variable)) }

// refresh ends a round. It returns the root mean square by which z has moved in it, and the largest violation of the optimality conditions.
func (p *primal) refresh(ctx context.Context) (moved, violation float64) {
	moved, violation = p.inPieces(ctx, len(p.all), func(from, to int) (moved, violation float64) {
		dot := p.dotsWith(p.theta)
		for i := from; i < to; i++ {
			s := &p.all[i]
			z := dot(int(s.row)) + p.Linear[s.variable] - p.theta[p.level(s)]
			moved += (z - s.z) * (z - s.z)
			s.z = z
			if s.canMove(z, -violation) {
				violation = math.Abs(z)
			}
		}
		return moved, violation
	})
	return math.Sqrt(moved / float64(len(p.all))), violation
}

// minimise takes Newton steps until one moves z by little enough, in root mean square. If exact is not 0, it goes on until
// the weights that β gives are the same to within that. It reports whether the method still works.
func (p *primal) minimise(ctx context.Context, enough float64, exact float64) bool {
	d := p.x.Columns()
	gradient := make([]float64, d+2)
	p.moving = append(p.moving[:0], p.near...)
	for length, moved := 0.0, math.Inf(1); ; p.steps++ {
		p.advance(length)
		for j := range gradient {
			gradient[j] = -p.pull[j]
		}
		linalg.Axpy(gradient[:d], 1/p.slope, p.theta[:d])
		residual := math.Sqrt(p.slope*linalg.Dot(gradient[:d], gradient[:d]))*p.largest + (math.Abs(gradient[d])+math.Abs(gradient[d+1]))*p.largest*p.largest
		if moved <= enough && exact == 0 || residual <= exact/8 {
			p.steps++
			return true
		}
		step := slices.Clone(gradient)
		if p.steps >= mostPrimalSteps || p.factor(ctx) != nil || p.hessian.Solve(ctx, [][]float64{step}) != nil {
			return false
		}
		moved = p.differentiate(ctx, step)
		length = p.search(-linalg.Dot(gradient, step), linalg.Dot(step[:d], step[:d])/p.slope)
		if !(length > 0 && length*moved < math.MaxFloat64) {
			return false
		}
		moved = math.Sqrt(moved/float64(len(p.near))) * max(length, 1)
		linalg.Axpy(p.theta, -length, step)
	}
}

// advance moves the variables along the last step, and lists the free ones.
func (p *primal) advance(length float64) {
	p.free = p.free[:0]
	for _, s := range p.near {
		s.z += length * s.change
	}
	for _, s := range p.moving {
		beta, isFree := s.at(s.z)
		p.move(s, beta)
		if isFree {
			p.free = append(p.free, s)
		}
	}
}

// factor forms and factors the Hessian, from an even sample if many variables are free.
func (p *primal) factor(ctx context.Context) error {
	h, d, free := p.hessian, p.x.Columns(), p.free
	rows := make([][]float64, d+2)
	for j := range rows {
		rows[j] = h.Row(j)
		clear(rows[j])
		rows[j][j] = 1 / p.slope
	}
	rows[d][d], rows[d+1][d+1] = 0, 0
	count := min(len(free), max(4000, hessianRows*d))
	for k := range count {
		s := free[(k*len(free)+p.steps%len(free))/count]
		weight, level := s.rate*float64(len(free))/float64(count), p.level(s)
		p.addTo(rows[level], -weight, int(s.row))
		rows[level][level] += weight
		p.addSquareTo(rows, weight, int(s.row))
	}
	for j, row := range rows {
		// Without a free variable, a level moves as if it had one. The rest covers the rounding, and the columns that a sample misses.
		row[j] = cmp.Or(row[j], p.all[0].rate) * (1 + 1e-13)
		if count < len(free) {
			row[j] += 0.1 * row[j] / float64(count)
		}
	}
	return h.Cholesky(ctx)
}

// findMoving lists the near variables that a step of up to some length moves.
func (p *primal) findMoving(reach float64) {
	p.moving = p.moving[:0]
	for _, s := range p.near {
		if !s.rests(s.z + reach*s.change) {
			p.moving = append(p.moving, s)
		}
	}
}

// search returns the length of step at which the objective is about least, given its slope at 0 and the curvature of its first term.
// The slope is piecewise linear and rising, so it takes Newton steps within a bracket.
func (p *primal) search(start, curvature float64) float64 {
	length, low, high, reach := 1.0, 0.0, math.Inf(1), 0.0
	for range 30 {
		if length > reach {
			reach = length
			p.findMoving(reach)
		}
		slope, bend := start+length*curvature, curvature
		for _, s := range p.moving {
			beta, free := s.at(s.z + length*s.change)
			slope -= (beta - s.beta) * s.change
			if free {
				bend += s.rate * s.change * s.change
			}
		}
		switch {
		case math.Abs(slope) <= 0.05*math.Abs(start):
			return length
		case slope < 0:
			low = length
		default:
			high = length
		}
		length = min(length-slope/bend, 8*length)
		if !(low < length && length < high) {
			length = (low + high) / 2
		}
	}
	return low
}
