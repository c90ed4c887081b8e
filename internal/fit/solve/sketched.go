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
	"github.com/mercer-kernels/mercer/internal/resource"
)

// sketchSteps is about how many products a sketch needs.
const sketchSteps = 28

// Sketched finds the coefficients on a basis of points without forming the normal equations, for rows in memory.
// It returns nil if forming them is faster, or if its iteration fails.
//
// It runs conjugate gradients, preconditioned by the equations of a sketch with a few more rows than the basis.
// Where memory allows, the steps read the kernel values rounded to 32 bits, and only the residuals compute them afresh.
func Sketched(ctx context.Context, b *functions.Basis, batch Batch, lambda float64, opts Options) (*Solution, error) {
	if b.Points() == nil {
		return nil, nil
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	points, err := gram.New(ctx, b.Kernel(), b.Points())
	if err != nil {
		return nil, err
	}
	n, m := batch.Rows.Len(), b.Len()
	bytes, storing := batch.Rows.Bytes()+8*int64(m)*int64(m+3*sketchBand), linalg.FixedBytes(n, m)
	spare := resource.Spare(ctx)*9/10 - bytes - NormalBytes(Features{Basis: b})
	// The work is for each kernel value, of which the sums take m.
	const passes = 3
	stores, entry := storing <= spare/2, perNanosecond*points.EntryCost(gram.Double)
	step := entry
	if stores {
		step = perStored
	}
	step += 2 * perTarget * float64(len(batch.Targets))
	if spare < 0 || float64(m)*float64(sketchRows(n, m))/float64(n)+passes*entry+sketchSteps*step > float64(m) {
		return nil, nil
	}
	weight := floats.Sum(batch.Weights)
	orthonormal, err := jitterHides(ctx, points, weight, lambda)
	if err == nil && orthonormal {
		orthonormal, err = NeedsOrthonormal(ctx, b, weight, lambda)
	}
	stores = stores && !orthonormal // They would magnify the rounding.
	if stores {
		bytes += storing
	}
	if err := cmp.Or(err, Take(ctx, b, bytes)); err != nil {
		return nil, err
	}
	features, err := NewFeatures(ctx, b, orthonormal)
	if err != nil {
		return nil, err
	}
	y, means, units := standardise(batch.Targets, func(v []float64) float64 {
		if opts.NoIntercept {
			return 0
		}
		return centre(v, batch.Weights)
	})
	batch.Targets = y
	s := &sketch{Batch: batch, features: features, seed: opts.Seed, centred: !opts.NoIntercept, mean: make([]float64, b.Len())}
	for _, v := range linalg.Clone(y) {
		centre(v, batch.Weights)
		s.spreads = append(s.spreads, max(weightedNorm(v, batch.Weights), 0x1p-500))
	}
	solution, halves, err := s.solve(ctx, lambda, stores)
	// The sums take what the sketch cannot, and name the row if the kernel is undefined.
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
	centred  bool // there is an intercept
	normal   *Normal
	design   design
	mean     []float64              // of each function, or 0 unless centred
	spreads  []float64              // the weighted norm of each target about its mean
	errs     linalg.Matrix[float64] // for each target, the rows' weighted errors in the latest product
}

// precondition factors the equations of the sketch, and returns their right sides.
func (s *sketch) precondition(ctx context.Context, lambda float64, stores bool) (sides [][]float64, err error) {
	s.design.rows, s.design.blocks.New = s.Rows, func() any { return new(linalg.Matrix[float64]) }
	if s.design.points, err = gram.NewBasis[float64](ctx, s.features.Kernel(), s.features.Points()); err != nil {
		return nil, err
	}
	if s.normal, err = NewNormal(ctx, s.features); err != nil {
		return nil, err
	}
	if stores {
		s.design.rounded = linalg.NewFixed(s.Rows.Len(), len(s.mean))
	}
	cells, err := s.survey(ctx)
	if err == nil {
		sides, err = s.gather(ctx, cells)
	}
	if err == nil && s.features.Factor != nil {
		err = s.features.Factor.Forward(ctx, sides)
	}
	if err == nil {
		_, err = s.normal.factor(ctx, lambda, leastJitter(len(s.mean)))
	}
	return sides, err
}

// solve also returns ½‖g − b‖² for each target.
func (s *sketch) solve(ctx context.Context, lambda float64, stores bool) (solution *Solution, halves []float64, err error) {
	const (
		maxSteps, rounds, roundedRounds = 4 * sketchSteps, 7, 3
		// These bound the errors of fitted values: of a target, of a probe, and as far as rounded kernel values lead.
		fitTolerance, probeFit, roundedFit = 2e-6, 3e-3, 1e-5
	)
	r, err := s.precondition(ctx, lambda, stores)
	if err != nil {
		return nil, nil, err
	}
	x, sizes := linalg.Vectors(len(r), len(s.mean)), make([]float64, len(r))
	solution = &Solution{Coefficients: x, Lambda: lambda, Solver: "conjugate gradients"}
	gradient := func(dst, x, y [][]float64, rounded bool) (err error) {
		if err = s.scatter(ctx, rounded, dst, x, y); err == nil {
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
	round, steps := 0, 0
	stop := func(c int, r []float64, energy float64) bool {
		sizes[c] = cmp.Or(sizes[c], floats.Norm(r, 2), 1)
		// The energy's root is about the error of the fitted values, which a small residual alone does not bound.
		residual, fit := floats.Norm(r, 2)/sizes[c], math.Sqrt(energy)/s.spreads[c]
		if c == 0 {
			resource.Report(ctx, math.Log(residual)/math.Log(Tolerance))
		}
		switch {
		case c >= len(s.Targets)-s.Probes:
			return fit <= probeFit
		case stores && round == 0:
			return fit <= roundedFit
		}
		return residual <= 0.9*Tolerance && fit <= fitTolerance
	}
	// Each further round starts from the true residual, which rounding has moved the iteration's own away from.
	for ; round < rounds && steps < maxSteps && (round <= 1 || steps > 0) && err == nil; round++ {
		multiply := func(dst, x [][]float64) error { return gradient(dst, x, nil, stores && round < roundedRounds) }
		steps, err = linalg.ConjugateGradients(multiply, precondition, x, r, maxSteps, stop)
		if err == nil && (round == 0 || steps > 0) {
			err = gradient(r, x, s.Targets, false)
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
func (s *sketch) scatter(ctx context.Context, rounded bool, dst, x, y [][]float64) error {
	n, means, x := s.Rows.Len(), make([]float64, len(x)), linalg.Clone(x)
	if err := s.features.Expand(ctx, x); err != nil {
		return err
	}
	for c := range x {
		means[c] = linalg.Dot(s.mean, x[c])
	}
	s.errs.Resize(len(x), n)
	s.errs.Clear()
	errs := s.errs.Vectors()
	for _, v := range dst {
		clear(v)
	}
	err := linalg.AddShards(ctx, dst, shards, func(shard int, sums [][]float64) error {
		return s.design.eachBand(ctx, rounded, shard*n/shards, (shard+1)*n/shards, func(block band, top, bottom int) {
			part := linalg.Parts(errs, top, bottom)
			block.AddProducts(part, x)
			for c := range part {
				for k := range part[c] {
					if part[c][k] -= means[c]; y != nil {
						part[c][k] -= y[c][top+k]
					}
					part[c][k] *= s.Weights[top+k]
				}
			}
			block.AddTransposedProducts(sums, 1, part)
		})
	})
	for c, v := range dst {
		linalg.Axpy(v, -floats.Sum(errs[c]), s.mean)
	}
	if err == nil && s.features.Factor != nil {
		err = s.features.Factor.Forward(ctx, dst)
	}
	return err
}
