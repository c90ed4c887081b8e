package kpca

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// tolerance bounds ‖Av − λv‖/λ for each component that stands clear of rounding.
const tolerance = 1e-6

// A product sets each row of dst to a symmetric matrix times that row of x.
type product = func(dst, x linalg.Matrix[float64]) error

// A search is for the leading eigenvectors of a symmetric matrix.
type search struct {
	count, block, n int
	seed            uint64
	rounding        float64 // bounds the error of a product in float64
	vectors         linalg.Matrix[float64]
	// guide, if not nil, turns the residuals into better directions.
	guide func(*linalg.Eigenpairs) error
}

func newSearch(p *prepare.Problem, count, n int) *search {
	// Spare vectors keep the last component from stalling next to a close eigenvalue.
	// With the weights, which an exact product takes along, the block fills whole vectors.
	return &search{count: count, block: min(n, simd.RoundUp(count+max(6, count/4), simd.Block/4)-1), n: n, seed: p.Seed}
}

func (s *search) bytes() int64 { return linalg.LanczosBytes(s.block, s.n) }

// improve iterates until the residuals are within a goal, apart from rounding, or stop falling.
// It returns how many times that allowance the worst is.
func (s *search) improve(ctx context.Context, multiply product, goal, rounding float64, patience int) (*linalg.Eigenpairs, float64, error) {
	if s.vectors.Rows == 0 {
		s.vectors = linalg.NewMatrix[float64](s.block, s.n)
		rng := rand.New(rand.NewPCG(s.seed, 3))
		for i := range s.vectors.Data {
			s.vectors.Data[i] = rng.NormFloat64()
		}
	}
	worst, best, idle := 0.0, math.Inf(1), 0
	var failure error
	pairs, err := linalg.Lanczos(ctx, multiply, s.vectors, func(p *linalg.Eigenpairs) bool {
		worst = 0
		for c, value := range p.Values[:min(s.count, len(p.Values))] {
			worst = max(worst, p.Residuals[c]/(goal*math.Abs(value)+rounding+0x1p-1000))
		}
		idle++
		if worst < 0.9*best {
			best, idle = worst, 0
		}
		resource.Report(ctx, 1+math.Log(best)/math.Log(goal))
		done := worst <= 1 || idle > patience
		if !done && s.guide != nil {
			failure = s.guide(p)
		}
		return done || failure != nil
	})
	err = cmp.Or(err, failure)
	if err == nil {
		s.vectors = pairs.Vectors
	}
	return pairs, worst, err
}

// finish confirms the eigenvectors in float64, and returns as coefficients those whose eigenvalues stand clear of rounding.
func (s *search) finish(ctx context.Context, multiply product) (*axes, error) {
	const patience = 50
	pairs, worst, err := s.improve(ctx, multiply, tolerance, s.rounding, patience)
	if err != nil {
		return nil, err
	}
	if !(worst <= 1) {
		return nil, fmt.Errorf("the eigenvectors stop at %.2g times the tolerance, since too many eigenvalues are nearly equal: use a wider kernel, or ask for more components", worst)
	}
	a := &axes{}
	for c, value := range pairs.Values[:min(s.count, len(pairs.Values))] {
		if value > 100*s.rounding && value > 0x1p-1000 {
			orient(pairs.Vectors.Row(c))
			a.values, a.coefficients = append(a.values, value), append(a.coefficients, pairs.Vectors.Row(c))
			a.residual = max(a.residual, (pairs.Residuals[c]+s.rounding)/value)
		}
	}
	return a, nil
}
