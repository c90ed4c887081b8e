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
	build     func(ctx context.Context, r *refinement, m method) (inverse, error)
	precision gram.Precision // of the products while it iterates
	steps     int            // the most in one round; 0 for plain iterative refinement
	inner     int            // the most that an inverse takes if it iterates itself
}

// direct adapts an inverse that needs only the system.
func direct(build func(context.Context, *Exact, float64) (inverse, error)) func(context.Context, *refinement, method) (inverse, error) {
	return func(ctx context.Context, r *refinement, _ method) (inverse, error) {
		return build(ctx, r.Exact, r.Lambda)
	}
}

// The most steps in a round with a factor, and without one to fall back on.
const factorSteps, iterativeSteps = 40, 5000

// The names of the solvers.
const (
	byNeighbours = "conjugate gradients with nearest neighbours"
	byIncomplete = "conjugate gradients"
	byCholesky   = "Cholesky"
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

// methods lists those that fit in memory, from the fastest to the surest. An iteration gives way once it has taken
// several times the work of a factorisation.
func (e *Exact) methods(ctx context.Context, lambda float64, targets int) (list []method, iterative bool, err error) {
	n, spare, digits := len(e.weights), e.spare(ctx), -math.Log10(e.Tolerance)
	iterative = linalg.LowerBytes[float64](n) > spare
	if n < leastIterated && !iterative {
		// With a λ well above the rounding, one solution by the factor needs no steps to follow it.
		switch {
		case e.singleServes(lambda) && e.Tolerance > schurGain:
			list = append(list, method{byCholesky, direct(newCholesky[float32]), gram.Double, 0, 0})
		case e.singleServes(lambda):
			return []method{{byCholesky, direct(newCholesky[float64]), gram.Double, 0, 0}}, false, nil
		}
		return append(list, method{byCholesky, direct(newCholesky[float64]), gram.Double, factorSteps, 0}), false, nil
	}
	precision, work := gram.Double, 2.0
	if e.singleServes(lambda) {
		precision, work = gram.Single, perNarrow
	}
	steps := work * float64(n) / 3 / e.productWork(precision, targets, spare) // that cost as much as a factorisation
	most := int(max(factorSteps, 4*steps))
	if iterative {
		steps, most = iterativeSteps, iterativeSteps
	}
	if steps > leastSteps*digits && n > leastLocalRows && neighbours.InverseBytes(n, preconditioningNeighbours)+2*e.rows.Bytes() < spare/2 {
		local, err := e.localSteps(ctx, lambda)
		if err != nil {
			return nil, false, err
		}
		if local*digits < steps/2 && local < incompleteSteps {
			list = append(list, method{byNeighbours, direct(newNeighbours), precision, int(5 * local * digits), 0})
		}
	}
	// A round of steps in float32 gains the less, the nearer λ is to their rounding. Its factor can still precondition.
	if precision == gram.Single {
		leastShare := 1e-5 // of √n kernel values
		if e.Tolerance > schurGain {
			leastShare = 2e-7 // A loose solution needs only one round.
		}
		if lambda/stat.Mean(e.weights, nil) > leastShare*floats.Dot(e.rounding.Scale, e.rounding.Scale)/math.Sqrt(float64(n)) {
			list = append(list, method{byIncomplete, newSchur[float32], gram.Single, 0, most})
		}
		list = append(list, method{byIncomplete, newSchur[float32], gram.Double, most, 0})
	}
	if iterative || precision == gram.Double && steps > 2*incompleteSteps*digits {
		list = append(list, method{byIncomplete, newSchur[float64], gram.Double, 0, most})
	}
	if !iterative {
		list = append(list, method{byCholesky, direct(newCholesky[float64]), gram.Double, factorSteps, 0})
	}
	return list, iterative, nil
}

const (
	// Each digit takes about the work of so many steps: with neighbours at best, and with an incomplete factor.
	leastSteps, incompleteSteps = 3, 9
	leastLocalRows              = 1000
	leastIterated               = 1800 // rows, under which a whole factor takes less time than setting up an iteration
	preconditioningNeighbours   = 60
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
