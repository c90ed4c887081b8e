// Package solve minimises Σ wᵢ(yᵢ − g(xᵢ))² + λ‖g − b‖² over kernel expansions g with a free intercept b.
// Ridge regression and Gaussian processes share this problem.
//
// An [Exact] system expands g on every row. With a smaller basis, [Moments] gather the normal
// equations in one pass and [Normal] solves them, or [Sketched] iterates on rows that are in memory.
package solve

import (
	"fmt"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
)

const (
	// Tolerance is the relative residual that a solution meets, unless the rounding of kernel values is larger.
	Tolerance = 1e-8
	// mostRounding is the largest residual that a solution may have through that rounding.
	mostRounding = 1e-2
)

// A Solution has the coefficients and the intercept for each target.
type Solution struct {
	Coefficients [][]float64
	Bias         []float64
	Lambda       float64
	// Residual is the largest of the targets' relative residuals.
	Residual float64
	// Regulariser is ½‖g − b‖², summed over the targets, or NaN if it is not known.
	Regulariser float64
	halves      []float64 // its terms
	// Jitter is the share by which the diagonal of the normal equations was raised.
	Jitter float64
	Solver string
}

// A ConvergenceError reports a system that could not be solved to the tolerance.
type ConvergenceError struct {
	Lambda     float64
	Residual   float64 // the least that was reached
	Indefinite bool    // the matrix, as rounded, is not positive definite
	Iterative  bool    // the matrix was too large to factor
}

func (e *ConvergenceError) Error() string {
	switch {
	case e.Indefinite:
		return fmt.Sprintf("with lambda = %.3g the system is not positive definite: raise lambda if it is as small as the kernel's rounding, "+
			"or else check the kernel", e.Lambda)
	case e.Iterative:
		return fmt.Sprintf("with lambda = %.3g conjugate gradients stop at a residual of %.2g: raise lambda or the memory budget, or use a smaller basis",
			e.Lambda, e.Residual)
	}
	return fmt.Sprintf("with lambda = %.3g rounding keeps the residual at %.2g: raise lambda, scale the data, or use a smaller basis", e.Lambda, e.Residual)
}

// centre subtracts from v its weighted mean, which it returns. A constant v becomes exactly zero.
func centre(v, weights []float64) float64 {
	first := v[0]
	for i := range v {
		v[i] -= first
	}
	mean := stat.Mean(v, weights)
	for i := range v {
		v[i] -= mean
	}
	return first + mean
}

// weightedNorm returns √(Σ wᵢvᵢ²).
func weightedNorm(v, weights []float64) (sum float64) {
	for i, w := range weights {
		sum += w * v[i] * v[i]
	}
	return math.Sqrt(sum)
}

// Standardise returns targets with a weighted mean of 0 and a largest size of 1 or 0, and the mean and unit of each.
// Squares of these neither overflow nor vanish.
func Standardise(y [][]float64, weights []float64) (standard [][]float64, means, units []float64) {
	return standardise(y, func(v []float64) float64 { return centre(v, weights) })
}

// standardise is [Standardise] with any way to take out a mean.
func standardise(y [][]float64, centre func([]float64) float64) (standard [][]float64, means, units []float64) {
	standard = linalg.Clone(y)
	for _, v := range standard {
		means = append(means, centre(v))
		unit := max(slices.Max(v), -slices.Min(v), 0x1p-1000)
		for i := range v {
			v[i] /= unit
		}
		units = append(units, unit)
	}
	return standard, means, units
}

// restore undoes [Standardise] on a solution whose targets have the given regularisers.
func (s *Solution) restore(means, units, regularisers []float64) {
	for c, unit := range units {
		for j := range s.Coefficients[c] {
			s.Coefficients[c][j] *= unit
		}
		s.Bias[c] = means[c] + unit*s.Bias[c]
		s.halves = append(s.halves, unit*unit*regularisers[c])
	}
	s.Regulariser = floats.Sum(s.halves)
}

// Minimise returns a value between low and high, with three digits, at which f is least along a logarithmic
// axis. It walks downhill from start in steps of the given factor, halves the step, and ends with a parabola.
// f may be +Inf below some value.
func Minimise(f func(float64) (float64, error), start, low, high, factor float64) (float64, error) {
	scores := map[float64]float64{}
	var failure error
	at := func(u float64) float64 {
		score, known := scores[u]
		if !known {
			score = math.Inf(1)
			if v := start * math.Pow(factor, u); failure == nil && low/1.001 <= v && v <= high*1.001 {
				if score, failure = f(v); math.IsNaN(score) {
					score = math.Inf(1)
				}
			}
			scores[u] = score
		}
		return score
	}
	best := 0.0
	for math.IsInf(at(best), 1) && failure == nil && start*math.Pow(factor, best+1) <= high {
		best++
	}
	for _, step := range []float64{-1, 1} {
		for at(best+step) < at(best) {
			best += step
		}
	}
	if half := best + math.Copysign(0.5, at(best-1)-at(best+1)); at(half) < at(best) {
		best = half
	}
	below, above := at(best-0.5), at(best+0.5)
	if bend := below + above - 2*at(best); bend > 0 && !math.IsInf(bend, 0) {
		best += max(-0.5, min(0.5, (below-above)/bend/4))
	}
	return threeDigits(start * math.Pow(factor, best)), failure
}

func threeDigits(v float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
	return rounded
}
