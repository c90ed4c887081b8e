package machines

import (
	"math"

	"github.com/mercer-kernels/mercer/internal/fit/folds"
)

// copies gives each position of a sample the first that has the same row and target. It is nil if all differ.
// The solver sees such rows as one, with the sum of their weights, as tables of categories have many.
type copies []int

// copiesIn is given the [folds.Equals] of the task's rows.
func copiesIn(s *sample, equals []int) (c copies) {
	if equals == nil {
		return nil
	}
	type key struct {
		row    int
		target float64
	}
	first := map[key]int{}
	for position, row := range s.rows {
		if equals[row] < 0 {
			continue
		}
		k := key{equals[row], s.targets[position]}
		earlier, seen := first[k]
		if !seen {
			first[k] = position
			continue
		}
		if c == nil {
			c = folds.Every(len(s.rows))
		}
		c[position] = earlier
	}
	return c
}

// merge moves the value of each position to its first.
func (c copies) merge(values []float64) []float64 {
	if c == nil {
		return values
	}
	merged := make([]float64, len(values))
	for position, first := range c {
		merged[first] += values[position]
	}
	return merged
}

// spread undoes merge for coefficients that lie within box times their weight. It fills one copy after another to its bound.
func (c copies) spread(coefficients, weights, mergedWeights []float64, box float64) []float64 {
	if c == nil {
		return coefficients
	}
	spread, given := make([]float64, len(c)), make([]float64, len(c))
	for position, first := range c {
		total, share := math.Abs(coefficients[first]), box*weights[position]
		if total < box*mergedWeights[first] {
			share = max(0, min(share, total-given[first]))
		}
		if given[first] += share; share > 0 {
			spread[position] = math.Copysign(share, coefficients[first])
		}
	}
	return spread
}
