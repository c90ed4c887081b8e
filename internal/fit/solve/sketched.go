package solve

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// sketchSteps is about how many products a sketch needs.
const sketchSteps = 20

// Sketched finds the coefficients on a basis of points without forming the normal equations, for rows in memory.
// It returns nil if forming them is faster, or if its iteration fails.
//
// It runs conjugate gradients, preconditioned by the equations of a sketch with twice as many rows as the basis.
func Sketched(ctx context.Context, b *functions.Basis, batch Batch, lambda float64, seed uint64) (*Solution, error) {
	if b.Points() == nil {
		return nil, nil
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	points, err := gram.New(ctx, b.Kernel(), b.Points())
	if err != nil {
		return nil, err
	}
	// Times are in nanoseconds of one core.
	const multiplyAdd, perTarget = 1.0 / 40, 0.2
	n, m := float64(batch.Rows.Len()), float64(b.Len())
	iterating := m*m*m*multiplyAdd + sketchSteps*n*m*(points.EntryCost(gram.Double)+perTarget*float64(len(batch.Targets)))
	bytes := batch.Rows.Bytes() + 8*int64(b.Len())*int64(b.Len()+3*sketchBand)
	if iterating > n*m*m/2*multiplyAdd || bytes+NormalBytes(Features{Basis: b}) > resource.Spare(ctx)*9/10 {
		return nil, nil
	}
	weight := floats.Sum(batch.Weights)
	orthonormal, err := jitterHides(ctx, points, weight, lambda)
	if err == nil && orthonormal {
		orthonormal, err = NeedsOrthonormal(ctx, b, weight, lambda)
	}
	if err := cmp.Or(err, Take(ctx, b, bytes)); err != nil {
		return nil, err
	}
	features, err := NewFeatures(ctx, b, orthonormal)
	if err != nil {
		return nil, err
	}
	y, means, units := Standardise(batch.Targets, batch.Weights)
	batch.Targets = y
	s := &sketch{Batch: batch, features: features, seed: seed, mean: make([]float64, b.Len())}
	solution, halves, err := s.solve(ctx, lambda)
	// The sums take what float32 or the sketch cannot, and name the row if the kernel is undefined.
	if linalg.IsIndefinite(err) || gram.IsUndefined(err) || err == nil && !(solution.Residual <= Tolerance) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	solution.restore(means, units, halves)
	return solution, nil
}

// jitterHides reports whether the jitter of a sketch of the points' own functions is so far above their least
// penalty that the iteration would not see the error in some directions.
func jitterHides(ctx context.Context, points *gram.Matrix, weight, lambda float64) (bool, error) {
	const tried, mostRatio = 32, 30
	values := linalg.NewMatrix[float64](min(tried, points.Len()), points.Len())
	err := gram.Block(ctx, points, values.Data, values.Stride, kernelmatrix.Span(0, values.Rows), nil)
	return leastJitter(points.Len())*weight*stat.Variance(values.Data, nil) > mostRatio*basisJitter*lambda*slices.Max(values.Data), err
}

type sketch struct {
	Batch    // with standard targets
	features Features
	seed     uint64
	normal   *Normal
	design   *design[float64]
	mean     []float64 // of each function
}

// solve also returns ½‖g − b‖² for each target.
func (s *sketch) solve(ctx context.Context, lambda float64) (solution *Solution, halves []float64, err error) {
	const maxSteps, fitTolerance = 4 * sketchSteps, 2e-6
	if s.normal, err = NewNormal(ctx, s.features); err != nil {
		return nil, nil, err
	}
	r, err := s.gather(ctx)
	if err == nil && s.features.Factor != nil {
		err = s.features.Factor.Forward(ctx, r)
	}
	if err != nil {
		return nil, nil, err
	}
	x, sizes := linalg.Vectors(len(r), len(s.mean)), make([]float64, len(r))
	solution = &Solution{Coefficients: x, Lambda: lambda, Solver: "conjugate gradients"}
	if _, err := s.normal.factor(ctx, lambda, leastJitter(len(s.mean))); err != nil {
		return nil, nil, err
	}
	gradient := func(dst, x, y [][]float64) (err error) {
		if err = s.scatter(ctx, dst, x, y); err == nil {
			halves, err = s.normal.addPenalty(ctx, lambda, make([]float64, len(s.mean)), dst, x)
		}
		return err
	}
	precondition := func(dst, r [][]float64) error {
		for c := range r {
			copy(dst[c], r[c])
		}
		return s.normal.Factor.Solve(ctx, dst)
	}
	stop := func(c int, r []float64, energy float64) bool {
		sizes[c] = cmp.Or(sizes[c], floats.Norm(r, 2), 1)
		residual := floats.Norm(r, 2) / sizes[c]
		if c == 0 {
			resource.Report(ctx, math.Log(residual)/math.Log(Tolerance))
		}
		if c >= len(s.Targets)-s.Probes {
			return residual <= 10*probeTolerance
		}
		// The energy's root is about the error of the fitted values, which a small residual alone does not bound.
		return residual <= 0.9*Tolerance && math.Sqrt(energy) <= fitTolerance*weightedNorm(s.Targets[c], s.Weights)
	}
	// Orthonormal features magnify the rounding of the right sides, so each further round starts from the true residual.
	steps := 0
	for round := 0; round < 5 && steps < maxSteps && (round == 0 || steps > 0) && err == nil; round++ {
		steps, err = linalg.ConjugateGradients(func(dst, x [][]float64) error { return gradient(dst, x, nil) }, precondition, x, r, maxSteps, stop)
		if err == nil && (round == 0 || steps > 0) {
			err = gradient(r, x, s.Targets)
			for _, v := range r {
				floats.Scale(-1, v)
			}
		}
	}
	if err == nil {
		err = s.features.Expand(ctx, x)
	}
	for c := range r {
		solution.Bias = append(solution.Bias, -linalg.Dot(s.mean, x[c]))
		if c < len(r)-s.Probes {
			solution.Residual = max(solution.Residual, floats.Norm(r[c], 2)/sizes[c])
		}
	}
	if steps == maxSteps {
		solution.Residual = 1
	}
	return solution, halves, err
}

// scatter sets each dst[c] to Σ w(φ − mean)((φ − mean)·x[c] − y[c]) over the rows' features φ. A nil y stands for zeros.
func (s *sketch) scatter(ctx context.Context, dst, x, y [][]float64) error {
	n, means, x := s.Rows.Len(), make([]float64, len(x)), linalg.Clone(x)
	if err := s.features.Expand(ctx, x); err != nil {
		return err
	}
	for c := range x {
		means[c] = linalg.Dot(s.mean, x[c])
	}
	sums, errs := make([][][]float64, shards), linalg.Vectors(len(x), n)
	err := parallel.For(ctx, shards, func(shard int) error {
		sums[shard] = linalg.Vectors(len(x), len(s.mean))
		return s.design.eachBlock(ctx, nil, shard*n/shards, (shard+1)*n/shards, func(block linalg.Matrix[float64], top int) {
			part := linalg.Parts(errs, top, top+block.Rows)
			block.AddProducts(part, x)
			for c := range part {
				for k := range part[c] {
					if part[c][k] -= means[c]; y != nil {
						part[c][k] -= y[c][top+k]
					}
					part[c][k] *= s.Weights[top+k]
				}
			}
			block.AddTransposedProducts(sums[shard], 1, part)
		})
	})
	for c := 0; c < len(dst) && err == nil; c++ {
		floats.ScaleTo(dst[c], -floats.Sum(errs[c]), s.mean)
		for _, sum := range sums {
			floats.Add(dst[c], sum[c])
		}
	}
	if err == nil && s.features.Factor != nil {
		err = s.features.Factor.Forward(ctx, dst)
	}
	return err
}
