package solve

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

const (
	// looRows is the most rows on which λ is chosen by leave-one-out.
	looRows = 2500
	// guessRows give a first λ for more.
	guessRows = 800
)

// Names of the ways in which λ is chosen.
const (
	LeaveOneOut     = "leave-one-out"
	HoldOut         = "a hold-out"
	CrossValidation = "cross-validation"
)

// lambdaRange returns where a search starts and ends, given the weighted trace of the kernel matrix.
func lambdaRange(trace float64) (start, low, high float64) {
	if !(trace > 1e-290 && trace < 1e290) {
		trace = 1
	}
	return 1e-4 * trace, 1e-13 * trace, 100 * trace
}

func (e *Exact) trace() float64 { return math.Abs(floats.Dot(e.diagonal, e.weights)) }

// ChooseLambda returns the λ with the least squared error on rows that were left out, and how they were.
// The targets count alike, whatever their units.
func (e *Exact) ChooseLambda(ctx context.Context, y [][]float64) (lambda float64, how string, err error) {
	y, _, _ = standardise(y, e.centre)
	for _, v := range y {
		floats.Scale(1/max(weightedNorm(v, e.weights), 0x1p-500), v)
	}
	ctx, release := resource.Scope(resource.Quiet(ctx))
	defer release()
	n := len(e.weights)
	if n <= looRows {
		lambda, err = e.bestLeftOut(ctx, y)
		return lambda, LeaveOneOut, err
	}
	order := e.order()
	few, fewY, err := e.subset(ctx, order[:guessRows], y)
	if err != nil {
		return 0, "", err
	}
	guess, err := few.bestLeftOut(ctx, fewY)
	if err != nil {
		return 0, "", err
	}
	// Two fifths of the rows take a sixteenth of the work of a factorisation.
	const leastKept, mostKept, mostHeld = 3000, 10_000, 4000
	kept := max(min(n*3/4, leastKept), min(n*2/5, mostKept))
	lambda, err = e.holdOut(ctx, y, order[:kept], order[kept:min(n, kept+mostHeld)], guess)
	// Where the best λ fell as the rows grew, it goes on falling, though not faster than they grow.
	power := max(-1, min(0, math.Log(lambda/guess)/math.Log(float64(kept)/guessRows)))
	return threeDigits(lambda * math.Pow(float64(n)/float64(kept), power)), HoldOut, err
}

// Guess returns a λ from a few of some rows, or a lower one, as more rows would want.
func Guess(ctx context.Context, k *kernel.Kernel, rows Batch, opts Options) (float64, error) {
	rows, _ = rows.MergeCopies()
	ctx, release := resource.Scope(ctx)
	defer release()
	e, err := NewExact(ctx, k, rows.Rows, rows.Weights, opts)
	if err != nil {
		return 0, err
	}
	lambda, _, err := e.ChooseLambda(ctx, rows.Targets)
	return lambda / 10, err
}

func (e *Exact) subset(ctx context.Context, rows []int, y [][]float64) (*Exact, [][]float64, error) {
	picked := Batch{Rows: e.rows, Targets: y, Weights: e.weights}.Select(rows)
	part, err := NewExact(ctx, e.kernel, picked.Rows, picked.Weights, e.Options)
	return part, picked.Targets, err
}

// leftOutMisses uses that row i, when left out, is missed by αᵢ/Cᵢᵢ, where C is the matrix that maps y to α. It works in l.
func (e *Exact) leftOutMisses(ctx context.Context, l *linalg.Lower[float64], y [][]float64, lambda float64) ([][]float64, error) {
	if err := factor(ctx, l, centredBlocks[float64](ctx, e), e.weights, lambda); err != nil {
		return nil, err
	}
	solve, u := e.constrained(func(v [][]float64) error { return l.Solve(ctx, v) })
	misses := linalg.Vectors(len(y), l.Len())
	if err := solve(misses, y); err != nil {
		return nil, err
	}
	diagonal, err := l.InverseDiagonal(ctx)
	for _, alpha := range misses {
		for i := range alpha {
			alpha[i] /= diagonal[i] - u[i]*u[i]
		}
	}
	return misses, err
}

// bestLeftOut returns the λ with the least squared error on each row when it is left out.
func (e *Exact) bestLeftOut(ctx context.Context, y [][]float64) (float64, error) {
	n := len(e.weights)
	start, low, high := lambdaRange(e.trace())
	if n < 3 {
		return start, nil
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	if err := resource.Take(ctx, fmt.Sprintf("choosing lambda on %d rows", n), linalg.LowerBytes[float64](n)); err != nil {
		return 0, err
	}
	l := linalg.NewLower[float64](n)
	return Minimise(func(lambda float64) (sum float64, err error) {
		misses, err := e.leftOutMisses(ctx, l, y, lambda)
		if linalg.IsIndefinite(err) {
			return math.Inf(1), nil
		}
		for _, miss := range misses {
			size := weightedNorm(miss, e.weights)
			sum += size * size
		}
		return sum, err
	}, start, low, high, 10)
}

// holdOut fits the kept rows along a path around the guess, and moves the path while its best lies at an end.
func (e *Exact) holdOut(ctx context.Context, y [][]float64, kept, held []int, guess float64) (float64, error) {
	const side, perDecade, accuracy = 3, 3.0, 1e-2
	part, keptY, err := e.subset(ctx, kept, y)
	if err != nil {
		return 0, err
	}
	_, low, high := lambdaRange(part.trace())
	scores, best := map[int]float64{}, 0
	lambdaAt := func(step int) float64 { return guess * math.Pow(10, float64(step)/perDecade) }
	// More rows mostly want less regularisation, so the path leans that way.
	for middle := -1; ; middle = best + side*min(1, max(-1, best-middle)) {
		var lambdas []float64
		for step := middle - side; step <= middle+side; step++ {
			lambdas = append(lambdas, lambdaAt(step))
		}
		solutions, err := part.nearby(ctx, keptY, lambdas, accuracy)
		if err != nil {
			return 0, err
		}
		misses, err := e.misses(ctx, y, kept, held, solutions)
		if err != nil {
			return 0, err
		}
		for i, miss := range misses {
			scores[middle-side+i] = miss
		}
		for step := middle - side; step <= middle+side; step++ {
			if score, known := scores[step]; known && score < scores[best] {
				best = step
			}
		}
		_, below := scores[best-1]
		_, above := scores[best+1]
		if below && above || solutions == nil || lambdaAt(best) < low || lambdaAt(best) > high {
			return lambdaAt(best), nil
		}
	}
}

// misses returns each solution's weighted squared error on the held rows.
func (e *Exact) misses(ctx context.Context, y [][]float64, kept, held []int, solutions []*Solution) ([]float64, error) {
	var alphas [][]float64
	for _, s := range solutions {
		alphas = append(alphas, s.Coefficients...)
	}
	sums, misses := make([]float64, len(held)*len(alphas)), make([]float64, len(solutions))
	if len(alphas) == 0 {
		return nil, nil
	}
	err := e.matrix.Multiply(ctx, gram.Double, sums, held, kept, alphas...)
	for k, i := range held {
		for j, sum := range sums[k*len(alphas):][:len(alphas)] {
			s, c := j/len(y), j%len(y)
			miss := sum + solutions[s].Bias[c] - y[c][i]
			misses[s] += e.weights[i] * miss * miss
		}
	}
	return misses, err
}

// Path returns a solution for each λ, good to about four digits, from one factorisation for every three decades.
func (e *Exact) Path(ctx context.Context, y [][]float64, lambdas []float64) ([]*Solution, error) {
	solved := map[float64]*Solution{}
	for rest := slices.Compact(slices.Sorted(slices.Values(lambdas))); len(rest) > 0; {
		count, _ := slices.BinarySearch(rest, 1001*rest[0])
		count = max(1, count)
		group, err := e.nearby(ctx, y, rest[:count], 1e-4)
		if _, tight := errors.AsType[*resource.MemoryError](err); tight {
			err = nil
		}
		for i, lambda := range rest[:count] {
			if group != nil {
				solved[lambda] = group[i]
			} else if err == nil {
				solved[lambda], err = e.Solve(ctx, y, lambda)
			}
		}
		if rest = rest[count:]; err != nil {
			return nil, err
		}
	}
	path := make([]*Solution, len(lambdas))
	for i, lambda := range lambdas {
		path[i] = solved[lambda]
	}
	return path, nil
}

// nearby solves for ascending λ from one factor at their geometric mean λ₀. It returns nil if there is no such factor.
//
// If C maps y to α at λ₀, then α(λ) = (I + (λ − λ₀)CW⁻¹)⁻¹Cy. The eigenvalues of CW⁻¹ lie in [0, 1/λ₀], so this
// inverse has a Chebyshev series with geometric coefficients, and every λ sums the same vectors.
func (e *Exact) nearby(ctx context.Context, y [][]float64, lambdas []float64, accuracy float64) ([]*Solution, error) {
	n, middle := len(e.weights), math.Sqrt(lambdas[0])*math.Sqrt(lambdas[len(lambdas)-1])
	ctx, release := resource.Scope(ctx)
	defer release()
	if err := e.takeVectors(ctx, len(y)*(1+len(lambdas)/4)); err != nil {
		return nil, err
	}
	build := newCholesky[float64]
	if e.singleServes(lambdas[0] * min(1, 100*accuracy)) {
		build = newCholesky[float32]
	}
	raw, err := build(ctx, e, middle)
	if linalg.IsIndefinite(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	solve, _ := e.constrained(raw)
	y, means, units := standardise(y, e.centre)
	previous, current, next := linalg.Vectors(len(y), n), linalg.Vectors(len(y), n), linalg.Vectors(len(y), n)
	err = solve(current, y)
	// With x = 2λ₀θ − 1 and q = √(λ/λ₀), 1/(1 + (λ − λ₀)θ) = (1 + 2Σ ρᵏTₖ(x))/q for ρ = (1 − q)/(1 + q).
	solutions, widest := make([]*Solution, len(lambdas)), math.Sqrt(middle/lambdas[0])
	for i, lambda := range lambdas {
		solutions[i] = &Solution{Lambda: lambda, Solver: "Cholesky", Coefficients: linalg.Vectors(len(y), n), Bias: make([]float64, len(y))}
	}
	for k := 0.0; err == nil; k++ {
		for _, s := range solutions {
			q := math.Sqrt(s.Lambda / middle)
			for c := range y {
				linalg.Axpy(s.Coefficients[c], min(k+1, 2)*math.Pow((1-q)/(1+q), k)/q, current[c])
			}
		}
		if widest*widest*math.Pow((widest-1)/(widest+1), k+1) < accuracy {
			break
		}
		for c := range y {
			floats.DivTo(next[c], current[c], e.weights)
		}
		err = solve(next, next)
		for c := range y {
			for i, v := range next[c] {
				next[c][i] = min(k+1, 2)*(2*middle*v-current[c][i]) - previous[c][i]
			}
		}
		previous, current, next = current, next, previous
	}
	if err == nil {
		err = e.complete(ctx, y, solutions, means, units)
	}
	return solutions, err
}

// complete finds the intercepts and residuals of solutions for standard targets, from one product, and restores their units.
func (e *Exact) complete(ctx context.Context, y [][]float64, solutions []*Solution, means, units []float64) error {
	var alphas [][]float64
	for _, s := range solutions {
		alphas = append(alphas, s.Coefficients...)
	}
	products := linalg.Vectors(len(alphas), len(e.weights))
	offsets, err := e.multiply(ctx, gram.Double, 0, products, alphas)
	if err != nil {
		return err
	}
	for i, s := range solutions {
		halves := make([]float64, len(y))
		for c, alpha := range s.Coefficients {
			r := products[i*len(y)+c]
			halves[c], s.Bias[c] = linalg.Dot(alpha, r)/2, -offsets[i*len(y)+c]
			for j, w := range e.weights {
				r[j] += s.Lambda*alpha[j]/w - y[c][j]
			}
			e.centre(r)
			s.Residual = max(s.Residual, weightedNorm(r, e.weights)/max(weightedNorm(y[c], e.weights), 0x1p-500))
		}
		s.restore(means, units, halves)
	}
	return nil
}
