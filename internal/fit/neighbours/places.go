// Package neighbours approximates a Gaussian process by conditioning each row on its nearest others (Vecchia, "Estimation
// and model identification for continuous spatial processes"; Guinness, "Permutation and grouping methods for sharpening
// Gaussian process approximations").
//
// The covariance is K + ratio·W⁻¹ for any formula. In a random order of the rows, their joint density is a product of
// conditional ones, and each of these keeps only the nearest earlier rows. That gives a likelihood and a sparse factor
// of the inverse, in linear time. A [Predictor] conditions a new row on its nearest rows alone.
// The small matrices are evaluated and factored several at a time, across vector lanes.
package neighbours

import (
	"cmp"
	"context"
	"math"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/numeric/order"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// Places are the distinct rows that a kernel can tell apart, in random order. Repeated ones would
// crowd all others out of a set of neighbours.
type Places struct {
	First   []int       // the first of each place's rows, as they were given
	Weights []float64   // the total of each place's rows
	Values  [][]float64 // for each vector that was given, its mean at each place

	// contrasts are the differences between each further row and the mean of those before it at its place.
	// They are independent of the means and of each other, and are scaled to have the variance of weight 1.
	contrasts   [][]float64
	logContrast float64 // the logarithm of the product of their variances before that
}

// NewPlaces sorts scaled rows by their keys, and merges those that the kernel cannot tell apart.
// The order then depends on the keys alone. Each vector of values has a number for each row.
func NewPlaces(ctx context.Context, k *kernel.Kernel, x *data.Rows, keys []uint64, weights []float64, values ...[]float64) (*Places, error) {
	const sortingBytes = 96
	n := x.Len()
	if err := resource.Take(ctx, job(n), 8*int64(n)*int64(2+len(values))); err != nil {
		return nil, err
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	c, err := newCovariance(ctx, k, x)
	if err := cmp.Or(err, resource.Take(ctx, job(n), sortingBytes*int64(n))); err != nil {
		return nil, err
	}
	type entry struct {
		key, place uint64
		row        int
	}
	entries := make([]entry, n)
	for g, group := range c.groups {
		for i, key := range dataset.RowsOf(group.rows).Keys(uint64(g)) {
			entries[i] = entry{keys[i], entries[i].place*31 + key, i}
		}
	}
	order.By(entries, func(e *entry) uint64 { return e.key })
	p := &Places{First: make([]int, 0, n), Weights: make([]float64, 0, n), contrasts: make([][]float64, len(values))}
	for range values {
		p.Values = append(p.Values, make([]float64, 0, n))
	}
	known := make(map[uint64]int32, n)
	for _, e := range entries {
		w := weights[e.row]
		at, seen := known[e.place]
		if !seen {
			known[e.place], p.First, p.Weights = int32(len(p.First)), append(p.First, e.row), append(p.Weights, w)
			for c, v := range values {
				p.Values[c] = append(p.Values[c], v[e.row])
			}
			continue
		}
		variance := 1/w + 1/p.Weights[at]
		p.logContrast += math.Log(variance)
		p.Weights[at] += w
		for c, v := range values {
			difference := v[e.row] - p.Values[c][at]
			p.contrasts[c] = append(p.contrasts[c], difference/math.Sqrt(variance))
			p.Values[c][at] += difference * (w / p.Weights[at])
		}
	}
	return p, ctx.Err()
}

// Noise returns ratio/w for each weight w.
func Noise(ratio float64, weights []float64) []float64 {
	noise := make([]float64, len(weights))
	for i, w := range weights {
		noise[i] = ratio / w
	}
	return noise
}
