package solve

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/neighbours"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// A method is one way to reduce a residual.
type method struct {
	name      string
	build     func(ctx context.Context, e *Exact, lambda float64) (inverse, error)
	precision gram.Precision // of the products while it iterates
	steps     int            // the most in one round; 0 for plain iterative refinement
}

// The most steps in a round with a factor, and without one to fall back on.
const factorSteps, iterativeSteps = 40, 5000

// The names of the iterative solvers.
const (
	byNeighbours = "conjugate gradients with nearest neighbours"
	byNystrom    = "conjugate gradients"
)

// singleServes reports whether λ lies well above the error of float32.
func (e *Exact) singleServes(lambda float64) bool {
	const worthwhile = 500 // rows
	size := floats.Dot(e.rounding.Scale, e.rounding.Scale) / float64(len(e.weights))
	return len(e.weights) >= worthwhile && 0x1p-40 < size && size < 0x1p40 && lambda/slices.Max(e.weights) < 0x1p60 &&
		lambda/stat.Mean(e.weights, nil) > 8*e.rounding.Relative[gram.Single]*size
}

// spare returns the memory by which a method may be chosen. A loose solution shows its method, so the budget has no say in that.
func (e *Exact) spare(ctx context.Context) int64 {
	if e.Tolerance > Tolerance {
		return math.MaxInt64
	}
	return resource.Spare(ctx)
}

// methods lists those that fit in memory, from the fastest to the surest. An iteration comes
// before a factorisation if it should take less work, and gives way once it has taken as much.
func (e *Exact) methods(ctx context.Context, lambda float64, targets int) (list []method, iterative bool, err error) {
	// Work is in multiply-adds of float32.
	const perNanosecond, perTarget, perCached = 70, 6, 6
	n, spare, digits := len(e.weights), e.spare(ctx), -math.Log10(e.Tolerance)
	precision, nystrom, bytes, work := gram.Double, newNystrom[float64], linalg.LowerBytes[float64](n), 2.0
	if e.singleServes(lambda) {
		precision, nystrom, bytes, work = gram.Single, newNystrom[float32], linalg.LowerBytes[float32](n), 1
	}
	product := perNanosecond * e.matrix.EntryCost(precision)
	if precision == gram.Single && bytes+bytes/2 <= spare {
		product = min(product, perCached)
	}
	product += perTarget * float64(targets)
	steps := work * float64(n) / 6 / product // that cost as much as a factorisation
	if bytes > spare {
		steps = iterativeSteps
	}
	local := math.Inf(1) // steps with neighbours
	if steps > leastSteps*digits && n > leastLocalRows && neighbours.InverseBytes(n, preconditioningNeighbours)+2*e.rows.Bytes() < spare/2 {
		if local, err = e.localSteps(ctx, lambda); err != nil {
			return nil, false, err
		}
		local *= digits
	}
	rank := float64(e.nystromRank(lambda))
	lowRank := nystromSteps*digits + 2*work*rank*rank/float64(n)/product
	if local < steps && local < lowRank {
		list = append(list, method{byNeighbours, newNeighbours, precision, int(min(steps, 5*local))})
	}
	if bytes > spare || list == nil && 1.5*lowRank < steps {
		list = append(list, method{byNystrom, nystrom, precision, int(steps)})
	}
	if precision == gram.Single && bytes <= spare {
		list = append(list, method{"Cholesky in float32", newCholesky[float32], gram.Double, factorSteps})
	}
	if linalg.LowerBytes[float64](n) <= spare {
		return append(list, method{"Cholesky", newCholesky[float64], gram.Double, factorSteps}), false, nil
	}
	if precision == gram.Single {
		list = append(list, method{byNystrom, newNystrom[float64], gram.Double, iterativeSteps})
	}
	return list, true, nil
}

const (
	// Conjugate gradients take about so many steps for each digit: with neighbours at best, and with a low rank.
	leastSteps, nystromSteps  = 3, 14
	leastLocalRows            = 1000
	preconditioningNeighbours = 60
)

func (e *Exact) order() []int { return rand.New(rand.NewPCG(e.Seed, 1)).Perm(len(e.weights)) }

// localSteps estimates the steps for each digit with neighbours as the preconditioner.
// They are few if a few neighbours tell nearly as much of a row as many do.
func (e *Exact) localSteps(ctx context.Context, lambda float64) (float64, error) {
	const probes, few, many, perExcess = 24, 20, 240, 90
	if neighbours.Columns(e.kernel, e.rows.Columns()) > LocalColumns {
		return math.Inf(1), nil
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	order := e.order()
	p, err := neighbours.NewPredictor(ctx, e.kernel, e.rows.Select(order), nil)
	if _, tight := errors.AsType[*resource.MemoryError](err); tight && e.Tolerance <= Tolerance {
		return math.Inf(1), nil
	} else if err != nil {
		return 0, err
	}
	p.Noise = neighbours.Noise(lambda, pick(e.weights, order))
	errs, err := expectedErrors(ctx, *p, probes, stat.Mean(p.Noise, nil), few, many)
	if err != nil {
		return 0, err
	}
	return leastSteps + perExcess*max(0, errs[0]/errs[1]-1), nil
}

func newNeighbours(ctx context.Context, e *Exact, lambda float64) (inverse, error) {
	v, err := neighbours.NewInverse(ctx, e.kernel, e.rows, e.order(), neighbours.Noise(lambda, e.weights), preconditioningNeighbours)
	return func(x [][]float64) error { return v.Apply(ctx, x) }, err
}

// nystromRank is that beyond which building the factor costs more than the products that it saves.
// They are more for more digits, and for a λ that is small beside the kernel.
func (e *Exact) nystromRank(lambda float64) int {
	n, contrast := len(e.weights), max(0, floats.Dot(e.diagonal, e.weights))/float64(len(e.weights))/lambda
	return min(n, int(max(3, -3*math.Log10(e.Tolerance), min(16, math.Sqrt(contrast)/2))*math.Sqrt(float64(n))))
}
