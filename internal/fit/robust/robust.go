// Package robust measures weighted values in ways that a heavy tail or a stray value cannot dominate.
// A value of weight k counts k times, and nil weights are all 1.
package robust

import (
	"cmp"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/numeric/order"
)

// A Distribution is values in ascending order, with their cumulative weights.
type Distribution struct {
	values, ends []float64
}

// Sort returns the distribution of the values that have weight.
func Sort(values, weights []float64) Distribution {
	type entry struct{ value, weight float64 }
	entries := make([]entry, 0, len(values))
	for i, v := range values {
		if weights == nil {
			entries = append(entries, entry{v, 1})
		} else if weights[i] > 0 {
			entries = append(entries, entry{v, weights[i]})
		}
	}
	order.By(entries, func(e *entry) uint64 { return order.Key(e.value) })
	d, total := Distribution{make([]float64, len(entries)), make([]float64, len(entries))}, 0.0
	for i, e := range entries {
		total += e.weight
		d.values[i], d.ends[i] = e.value, total
	}
	return d
}

// Weight returns that of all values.
func (d Distribution) Weight() float64 {
	if len(d.ends) == 0 {
		return 0
	}
	return d.ends[len(d.ends)-1]
}

// At returns the least value up to which there is the given weight, or else the largest. It panics if there is none.
func (d Distribution) At(weight float64) float64 {
	at, _ := slices.BinarySearch(d.ends, weight)
	return d.values[min(at, len(d.values)-1)]
}

// A Spread describes where values lie. For normal ones it is close to their mean and standard deviation.
// Values that differ only by rounding have a Deviation and a Core of 1.
type Spread struct {
	// Mean and Deviation are winsorised: no value counts as farther from the median than twice the 95th percentile of that distance.
	Mean, Deviation float64
	// Core is the scale of the differences among ordinary values: the Deviation, but at most 2.2 median
	// distances from the median, which for normal values are 1.5 standard deviations.
	Core float64
}

// SpreadOf measures values, of which one at least has weight.
func SpreadOf(values, weights []float64) Spread {
	sorted := Sort(values, weights)
	median := sorted.At(sorted.Weight() / 2)
	// Values at the median are left out of the percentiles, as they can be most of all.
	var distances, shares []float64
	for i, v := range values {
		if d := math.Abs(v - median); d > 0x1p-50*math.Abs(median) {
			distances, shares = append(distances, d), append(shares, dataset.WeightOf(weights, i))
		}
	}
	away := Sort(distances, shares)
	if away.Weight() == 0 {
		return Spread{median, 1, 1}
	}
	most := 0.95 * away.Weight()
	if away.Weight() >= 2 {
		most = math.Floor(most) // which leaves out the farthest of a few values too
	}
	limit, mean := 2*away.At(most), 0.0
	clipped := func(v float64) float64 { return min(max(v-median, -limit), limit) }
	for i, v := range values {
		mean += clipped(v) * (dataset.WeightOf(weights, i) / sorted.Weight())
	}
	variance := 0.0 // in units of the limit, so that no square overflows or vanishes
	for i, v := range values {
		d := (clipped(v) - mean) / limit
		variance += d * d * (dataset.WeightOf(weights, i) / sorted.Weight())
	}
	deviation := cmp.Or(limit*math.Sqrt(variance), limit)
	// The lower bound keeps a tight cluster from asking for more precision than the other values can be fitted to.
	return Spread{median + mean, deviation, min(max(2.2*away.At(away.Weight()/2), deviation/256), deviation)}
}
