package solve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// Options adjust an [Exact] system.
type Options struct {
	Seed            uint64
	AllowIndefinite bool
	NoIntercept     bool    // b is 0, and α need not sum to zero
	Tolerance       float64 // 0 means [Tolerance]
}

// An Exact system is (K + λW⁻¹)α + b = y with Σα = 0, for the diagonal matrix W of the rows' weights.
//
// On coefficients that sum to zero, K acts as any K − m1ᵀ − 1mᵀ + c does, up to a constant. Factorisations
// take that centred matrix: it is positive definite even for a conditionally valid kernel, and it lacks
// the large eigenvalue that costs float32 its digits.
type Exact struct {
	Options
	kernel   *kernel.Kernel
	rows     *data.Rows
	weights  []float64
	matrix   *gram.Matrix
	rounding gram.Rounding
	offsets  []float64                  // the centred entry is K[i][j] + offsets[i] + offsets[j]
	diagonal []float64                  // of the centred matrix
	single   *linalg.Symmetric[float32] // while an iteration runs
}

// NewExact returns the system of some scaled rows with positive weights.
func NewExact(ctx context.Context, k *kernel.Kernel, x *data.Rows, weights []float64, opts Options) (*Exact, error) {
	const anchors = 64
	n := x.Len()
	e := &Exact{Options: opts, kernel: k, rows: x, weights: weights, offsets: make([]float64, n), diagonal: kernelmatrix.Diagonal(k, x)}
	e.Tolerance = cmp.Or(opts.Tolerance, Tolerance)
	var err error
	if e.matrix, err = gram.New(ctx, k, x); err != nil {
		return nil, err
	}
	if e.rounding, err = e.matrix.Rounding(ctx); err != nil {
		return nil, err
	}
	if opts.NoIntercept {
		return e, nil
	}
	columns := make([]int, min(n, anchors))
	for j := range columns {
		columns[j] = j * n / len(columns)
	}
	shares := slices.Repeat([]float64{-1 / float64(len(columns))}, len(columns))
	if err := e.matrix.Multiply(ctx, gram.Double, e.offsets, nil, columns, shares); err != nil {
		return nil, err
	}
	constant := 0.0
	for j, i := range columns {
		constant += shares[j] * e.offsets[i]
	}
	// Centring leaves one eigenvalue at zero, and a small constant lifts it.
	constant += math.Abs(stat.Mean(e.diagonal, nil)+2*stat.Mean(e.offsets, nil)+constant) / anchors
	floats.AddConst(constant/2, e.offsets)
	floats.AddScaled(e.diagonal, 2, e.offsets)
	return e, nil
}

// centre subtracts from v the intercept that fits it, which it returns.
func (e *Exact) centre(v []float64) float64 {
	if e.NoIntercept {
		return 0
	}
	return centre(v, e.weights)
}

// centredBlocks returns a function that gives blocks of the centred matrix.
func centredBlocks[T linalg.Float](ctx context.Context, e *Exact) linalg.BlockFunc[T] {
	offsets := func(rows []int, count int) []T {
		picked := make([]T, count)
		for k := range picked {
			if rows == nil {
				picked[k] = T(e.offsets[k])
			} else {
				picked[k] = T(e.offsets[rows[k]])
			}
		}
		return picked
	}
	return func(dst linalg.Matrix[T], rows, columns []int) error {
		err := gram.Block(ctx, e.matrix, dst.Data, dst.Stride, rows, columns)
		dst.AddOuter(offsets(rows, dst.Rows), offsets(columns, dst.Columns))
		return err
	}
}

// takeVectors debits what solving for some targets takes besides a factor.
func (e *Exact) takeVectors(ctx context.Context, targets int) error {
	const vectorsEach = 10
	return resource.Take(ctx, e.job(), 8*int64(len(e.weights))*int64(16+vectorsEach*targets))
}

func (e *Exact) job() string { return fmt.Sprintf("solving for %d rows", len(e.weights)) }

// Solve returns the coefficients for each target. Their residual, weighted as the rows are and relative
// to the target's spread, is confirmed afresh with an allowance for rounding. A small λ can lift that
// allowance above the tolerance, and the solution is then as good as float64 can tell.
func (e *Exact) Solve(ctx context.Context, y [][]float64, lambda float64) (*Solution, error) {
	return e.solve(ctx, y, 0, lambda)
}

// solve asks less of the last targets, which are probes.
func (e *Exact) solve(ctx context.Context, y [][]float64, probes int, lambda float64) (*Solution, error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	if err := e.takeVectors(ctx, len(y)); err != nil {
		return nil, err
	}
	y, means, units := standardise(y, e.centre)
	methods, iterative, err := e.methods(ctx, lambda, len(y))
	if err != nil {
		return nil, err
	}
	r := &refinement{Exact: e, y: y, targets: len(y) - probes, r: linalg.Vectors(len(y), len(e.weights))}
	failure := &ConvergenceError{Lambda: lambda, Residual: 1, Iterative: iterative}
	for i := 0; i < len(methods); i++ {
		r.Solution = Solution{Lambda: lambda, Solver: methods[i].name, Coefficients: linalg.Vectors(len(y), len(e.weights)), Bias: make([]float64, len(y))}
		err := r.run(ctx, methods[i])
		last := i == len(methods)-1
		switch failure.Indefinite = linalg.IsIndefinite(err); {
		case err == nil && r.solved():
			r.restore(means, units, r.regularisers())
			return &r.Solution, nil
		case err == nil:
			failure.Residual = min(failure.Residual, r.Residual)
		case failure.Indefinite && last && e.AllowIndefinite && methods[i].name != "LU":
			methods = append(methods, method{name: "LU", build: direct(newLU)})
		case !failure.Indefinite && (last || !gram.IsUndefined(err)): // An overflow may be only that of float32.
			return nil, err
		}
	}
	return nil, failure
}

// A refinement is a solution on its way to the tolerance.
type refinement struct {
	*Exact
	Solution
	y, r    [][]float64 // the standard targets and their residuals
	targets int         // that are not probes
	// The weighted sizes of the targets, and of the residuals at which a round ends. The last goal is for a vector of ones.
	spreads, goals []float64
	// improvable is whether a residual is above both the tolerance and the rounding of the product that measures it.
	improvable bool
	// nearFloor is whether each such residual is within a few times the rounding of float64, where a round may gain nothing.
	nearFloor bool
	exhausted bool // the latest round ran out of steps
}

// solved judges a refinement that has stopped.
func (r *refinement) solved() bool {
	return (!r.improvable || r.nearFloor) && r.Residual <= mostRounding
}

// run improves the coefficients from zero, in rounds, until they meet the tolerance or stop gaining.
func (r *refinement) run(ctx context.Context, m method) error {
	ctx, release := resource.Scope(ctx)
	defer release()
	raw, err := m.build(ctx, r, m)
	if err != nil {
		return err
	}
	precondition, _ := r.constrained(raw)
	if m.precision == gram.Single && m.steps > 0 && !r.matrix.IsLinear() {
		defer func() { r.single = nil }()
		if r.single, err = kernelmatrix.Kept(ctx, r.matrix); err != nil {
			return err
		}
	}
	r.spreads, r.goals = make([]float64, len(r.y)), make([]float64, len(r.y)+1)
	for c, y := range r.y {
		copy(r.r[c], y)
		r.spreads[c] = weightedNorm(y, r.weights)
	}
	for before := 1.0; ; before = r.Residual {
		r.setGoals(m)
		err := r.improve(ctx, m, precondition)
		if err == nil {
			err = r.confirm(ctx)
		}
		if err != nil || !r.improvable || !(r.Residual < before/2) || r.exhausted && r.Residual > before/1000 {
			return err
		}
	}
}

// A round in float32 can reduce a residual by these factors: on the whole matrix, and on a Schur complement.
const singleGain, schurGain = 5e-5, 4e-4

// setGoals shares out what is left to gain among the fewest rounds. A rounded matrix is only so close to the true one.
func (r *refinement) setGoals(m method) {
	const leastGain = 0.25 // A round that does not halve the residual is the last.
	gain := 0x1p-1000
	if m.precision == gram.Single && m.inner > 0 {
		gain = schurGain
	} else if m.precision == gram.Single {
		gain = singleGain
	}
	least := 1.0
	for c, spread := range r.spreads {
		size := weightedNorm(r.r[c], r.weights)
		r.goals[c] = probeTolerance * spread
		if c < r.targets {
			r.goals[c] = r.Tolerance / 2 * spread
		}
		if wanted := r.goals[c] / size; wanted < 1 {
			each := min(leastGain, math.Pow(wanted, 1/math.Ceil(math.Log(wanted)/math.Log(gain))))
			r.goals[c], least = size*each, min(least, each)
		}
	}
	r.goals[len(r.y)] = least * math.Sqrt(floats.Sum(r.weights))
}

// reached reports whether a system's residual of some weighted size ends its round.
func (r *refinement) reached(ctx context.Context, c int, size float64) bool {
	if c == 0 && size < r.spreads[c] {
		resource.Report(ctx, math.Log(size/r.spreads[c])/math.Log(r.Tolerance))
	}
	return size <= r.goals[c]
}

func (r *refinement) improve(ctx context.Context, m method, precondition linalg.Operator) error {
	r.exhausted = false
	if m.steps == 0 {
		change := linalg.Vectors(len(r.r), len(r.weights))
		err := precondition(change, r.r)
		for c := range change {
			floats.Add(r.Coefficients[c], change[c])
		}
		return err
	}
	reporting := ctx
	if m.name != byNeighbours { // A factorisation has reported its own progress.
		reporting = resource.Quiet(ctx)
	}
	steps, err := linalg.ConjugateGradients(func(dst, x [][]float64) error {
		_, err := r.multiply(ctx, m.precision, r.Lambda, dst, x)
		return err
	}, precondition, r.Coefficients, r.r, m.steps, func(c int, residual []float64, _ float64) bool {
		return r.reached(reporting, c, weightedNorm(residual, r.weights))
	})
	r.exhausted = steps == m.steps
	return err
}

// confirm computes the residuals afresh, and with them the intercepts.
func (r *refinement) confirm(ctx context.Context) error {
	precision, roundings := r.confirming()
	means, err := r.multiply(ctx, precision, r.Lambda, r.r, r.Coefficients)
	if err != nil {
		return err
	}
	r.Residual, r.improvable, r.nearFloor = 0, false, precision == gram.Double
	for c, rounding := range roundings {
		floats.SubTo(r.r[c], r.y[c], r.r[c])
		r.Bias[c] = -means[c]
		if size := weightedNorm(r.r[c], r.weights); r.spreads[c] > 0 && c < r.targets {
			r.Residual = max(r.Residual, (size+rounding)/r.spreads[c])
			if !(size+rounding <= r.Tolerance*r.spreads[c] || size <= rounding && rounding > r.Tolerance*r.spreads[c]/2) {
				r.improvable, r.nearFloor = true, r.nearFloor && size <= 4*rounding
			}
		}
	}
	return nil
}

// confirming returns the precision for a confirmation, and the most by which that rounds each residual.
// Float32 serves a tolerance so loose that it has room for this.
func (r *refinement) confirming() (gram.Precision, []float64) {
	const summing = 0x1p-21 // the error that sums in float32 add to an entry's
	single, sizes := r.rounding.Relative[gram.Single]+summing, make([]float64, len(r.y))
	serves := r.Tolerance > Tolerance && r.singleServes(r.Lambda) && !r.matrix.IsLinear()
	for c, alpha := range r.Coefficients {
		// The errors of a row's kernel values are unrelated, so their squares add.
		terms := floats.MulTo(make([]float64, len(alpha)), alpha, r.rounding.Scale)
		sizes[c] = floats.Norm(terms, 2) * weightedNorm(r.rounding.Scale, r.weights)
		serves = serves && single*sizes[c] <= 0.4*r.Tolerance*r.spreads[c]
	}
	if serves {
		return gram.Single, floats.ScaleTo(sizes, single, sizes)
	}
	return gram.Double, floats.ScaleTo(sizes, r.rounding.Relative[gram.Double], sizes)
}

// regularisers returns ½αᵀKα for each target.
func (r *refinement) regularisers() []float64 {
	halves := make([]float64, len(r.y))
	for c, alpha := range r.Coefficients {
		for i, a := range alpha {
			halves[c] += a * (r.y[c][i] - r.r[c][i] - r.Lambda*a/r.weights[i]) / 2
		}
	}
	return halves
}

// IsUnsolved reports whether err is a [*ConvergenceError].
func IsUnsolved(err error) bool {
	_, ok := errors.AsType[*ConvergenceError](err)
	return ok
}
