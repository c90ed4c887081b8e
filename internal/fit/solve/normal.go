package solve

import (
	"cmp"
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
)

// Normal solves the normal equations (S + λR)α = c, where S is the scatter of some features, c their
// scatter with a target, and R their inner products in the kernel's space.
type Normal struct {
	features    Features
	regulariser *linalg.Lower[float64] // R, or nil for the identity
	// Factor is that of the matrix in the latest solution.
	Factor *linalg.Lower[float64]
}

// NormalBytes returns the memory that [NewNormal] debits.
func NormalBytes(f Features) int64 {
	if f.Points() == nil || f.Factor != nil {
		return linalg.LowerBytes[float64](f.Len())
	}
	return 2 * linalg.LowerBytes[float64](f.Len())
}

// NewNormal returns the solver for some features.
func NewNormal(ctx context.Context, f Features) (n *Normal, err error) {
	if err := Take(ctx, f.Basis, NormalBytes(f)); err != nil {
		return nil, err
	}
	n = &Normal{Factor: linalg.NewLower[float64](f.Len()), features: f}
	if f.Points() != nil && f.Factor == nil {
		n.regulariser, _, err = jittered(ctx, f.Basis, basisJitter)
	}
	return n, err
}

// leastJitter is about the rounding of a matrix of kernel values' products, which is all but singular.
func leastJitter(size int) float64 { return 0x1p-49 * math.Sqrt(float64(size)) }

// factor completes and factors the scatter that n.Factor holds. It returns what the jitter added to the diagonal.
func (n *Normal) factor(ctx context.Context, lambda, jitter float64) ([]float64, error) {
	if n.regulariser != nil {
		linalg.Add(n.Factor, lambda, n.regulariser)
	} else {
		n.Factor.AddDiagonal(lambda, slices.Repeat([]float64{1}, n.Factor.Len()))
	}
	added := n.Factor.Diagonal()
	for i, v := range added {
		added[i] = jitter * v
		if v == 0 { // The function is zero everywhere, so any value serves.
			added[i] = 1
		}
	}
	n.Factor.AddDiagonal(1, added)
	return added, n.Factor.Cholesky(ctx)
}

// addPenalty adds λRx and the jitter's share to dst, and returns ½xᵀRx for each vector.
func (n *Normal) addPenalty(ctx context.Context, lambda float64, added []float64, dst, x [][]float64) (halves []float64, err error) {
	rx := x
	if n.regulariser != nil {
		rx = linalg.Vectors(len(x), len(added))
		err = n.regulariser.MulVec(ctx, rx, x)
	}
	for c := range x {
		for j, v := range x[c] {
			dst[c][j] += lambda*rx[c][j] + added[j]*v
		}
		halves = append(halves, linalg.Dot(x[c], rx[c])/2)
	}
	return halves, err
}

// Solve returns the coefficients for each target, with the least jitter that lets them meet the tolerance.
func (n *Normal) Solve(ctx context.Context, m *Moments, lambda float64) (*Solution, error) {
	const mostJitter = 1e-6
	if err := m.Check(); err != nil {
		return nil, err
	}
	var s *Solution
	size, failure := n.Factor.Len(), &ConvergenceError{Lambda: lambda, Residual: 1}
	try := func(jitter float64) error {
		n.Factor.Set(m.Scatter)
		added, err := n.factor(ctx, lambda, jitter)
		failure.Indefinite = linalg.IsIndefinite(err)
		if err != nil {
			return err
		}
		s = &Solution{Lambda: lambda, Jitter: jitter, Solver: "Cholesky"}
		for c := size; c < len(m.Mean); c++ {
			s.Coefficients = append(s.Coefficients, slices.Clone(m.Scatter.Row(c)[:size]))
		}
		if err := cmp.Or(n.Factor.Solve(ctx, s.Coefficients), n.confirm(ctx, m, s, added)); err != nil || s.Residual <= Tolerance {
			return err
		}
		failure.Residual = min(failure.Residual, s.Residual)
		return linalg.ErrCurvature // A factor that misses the tolerance is singular up to rounding.
	}
	err := try(0)
	if linalg.IsIndefinite(err) {
		_, err = linalg.Jitter(leastJitter(size), mostJitter, try)
	}
	if linalg.IsIndefinite(err) {
		return nil, failure
	}
	return s, err
}

// errorVectors returns, for each target, the v for which v·(features, targets) + bias is a row's error, and Scatter·v.
func errorVectors(ctx context.Context, m *Moments, s *Solution) (v, images [][]float64, err error) {
	v, images = linalg.Vectors(len(s.Coefficients), len(m.Mean)), linalg.Vectors(len(s.Coefficients), len(m.Mean))
	for c, alpha := range s.Coefficients {
		v[c][copy(v[c], alpha)+c] = -1
	}
	return v, images, m.Scatter.MulVec(ctx, images, v)
}

// confirm fills in the intercepts, the regulariser and the residual.
func (n *Normal) confirm(ctx context.Context, m *Moments, s *Solution, added []float64) error {
	v, residuals, err := errorVectors(ctx, m, s)
	if err != nil {
		return err
	}
	halves, err := n.addPenalty(ctx, s.Lambda, added, residuals, s.Coefficients)
	s.halves, s.Regulariser = halves, floats.Sum(halves)
	for c, r := range residuals {
		s.Bias = append(s.Bias, -floats.Dot(v[c], m.Mean))
		if size := floats.Norm(m.Scatter.Row(len(added) + c)[:len(added)], 2); size > 0 {
			s.Residual = max(s.Residual, floats.Norm(r[:len(added)], 2)/size)
		}
	}
	return err
}

// SquaredErrors returns, for each target, a bound on the weighted squared error of a solution on the rows of m.
func (m *Moments) SquaredErrors(ctx context.Context, s *Solution) ([]float64, error) {
	v, images, err := errorVectors(ctx, m, s)
	sums, diagonal := make([]float64, len(v)), m.Scatter.Diagonal()
	for c := range v {
		offset, rounding := floats.Dot(v[c], m.Mean)+s.Bias[c], 0x1p-26*weightedNorm(v[c], diagonal)
		sums[c] = max(0, floats.Dot(v[c], images[c])) + m.Weight*offset*offset + rounding*rounding
	}
	return sums, err
}

// Folds returns into how many parts [Normal.ChooseLambda] wants the rows of a basis of some size dealt.
// Each of five parts is left out in turn while that is cheap. Otherwise the first of two is.
func Folds(size int) int {
	if size <= 600 {
		return folds
	}
	return 2
}

const folds = 5

// Fold returns which of some parts the row with a key belongs to.
func Fold(key uint64, parts int) int { return min(int(key%folds), parts-1) }

// ChooseLambda returns the λ with the least squared error on parts that were left out, and how they were.
// Only the first targets count, and they count alike, whatever their units.
func (n *Normal) ChooseLambda(ctx context.Context, parts []*Moments, total *Moments, targets int) (lambda float64, how string, err error) {
	size, diagonal := n.Factor.Len(), total.Scatter.Diagonal()
	trace := floats.Sum(diagonal[:size])
	if f := n.features; f.Points() != nil {
		trace = total.Weight * stat.Mean(kernelmatrix.Diagonal(f.Kernel(), f.Points()), nil)
	}
	held, how := parts, CrossValidation
	if len(parts) < folds {
		held, how = parts[:1], HoldOut
	}
	rests := make([]*Moments, len(held))
	for i := range held {
		rests[i] = Total(slices.Delete(slices.Clone(parts), i, i+1)...)
	}
	start, low, high := lambdaRange(trace)
	// A small basis regularises by itself, so the search starts lower.
	lambda, err = Minimise(func(lambda float64) (sum float64, err error) {
		for i, part := range held {
			if part.Weight == 0 || rests[i].Weight == 0 {
				continue
			}
			s, err := n.Solve(ctx, rests[i], lambda)
			if IsUnsolved(err) {
				return math.Inf(1), nil
			} else if err != nil {
				return 0, err
			}
			errs, err := part.SquaredErrors(ctx, s)
			if err != nil {
				return 0, err
			}
			for c, e := range errs[:targets] {
				sum += e / max(diagonal[size+c], 0x1p-1000)
			}
		}
		return sum, nil
	}, start/100, low, high, 10)
	return lambda, how, err
}
