package marginal

import (
	"cmp"
	"math"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/dsp/fourier"
	"gonum.org/v1/gonum/floats"
)

// periodRows is the most rows that periods are looked for in.
const periodRows = 100_000

// Periods returns the likeliest periods of some values at some times, the best first. They are the peaks that stand out in a
// periodogram, once slow changes are taken out at several rates, and their multiples, as a cycle may show most in an overtone.
func Periods(times, values []float64) (found []float64) {
	const peaksEach, padding, mostCells = 3, 8, 1 << 17
	times, order := slices.Clone(times), make([]int, len(times))
	floats.Argsort(times, order)
	n, span := len(times), times[len(times)-1]-times[0]
	if distinct := len(slices.Compact(slices.Clone(times))); distinct < 3 || !(span <= math.MaxFloat64) {
		return nil
	}
	var gaps []float64
	for i := 1; i < n; i++ {
		if gap := times[i] - times[i-1]; gap > 0 {
			gaps = append(gaps, gap)
		}
	}
	slices.Sort(gaps)
	// Rounding a time to its cell moves the phase of the shortest period, which is two usual gaps, by a sixteenth of a turn at most.
	cell := max(gaps[len(gaps)/2]/4, span/mostCells)
	size := 1 << int(math.Ceil(math.Log2(padding*(span/cell+1))))
	transform, length := fourier.NewFFT(size), float64(size)*cell
	sums := make([]float64, n+1)
	for i, at := range order {
		sums[i+1] = sums[i] + values[at]
	}
	var peaks []peak
	for _, window := range []int{n, n/16 + 2, 4} {
		grid := make([]float64, size)
		for i, at := range order {
			from, to := max(0, i-window), min(n, i+window+1)
			grid[int((times[i]-times[0])/cell+0.5)] += values[at] - (sums[to]-sums[from])/float64(to-from)
		}
		power := make([]float64, size/8+2)
		for k, c := range transform.Coefficients(nil, grid)[:len(power)] {
			power[k] = cmplx.Abs(c)
		}
		highest := highestPeaks(power, int(length/span))
		peaks = append(peaks, highest[:min(peaksEach, len(highest))]...)
	}
	slices.SortStableFunc(peaks, func(a, b peak) int { return cmp.Compare(b.prominence, a.prominence) })
	add := func(period float64) {
		if period < 2*span && !slices.ContainsFunc(found, func(other float64) bool { return math.Abs(span/other-span/period) < 0.3 }) {
			found = append(found, period)
		}
	}
	for _, p := range peaks {
		add(length / p.at)
	}
	for _, p := range peaks[:min(len(peaks), peaksEach)] {
		add(2 * length / p.at)
		add(3 * length / p.at)
	}
	return found
}

// A peak is at a frequency, and is so many times as high as what lies around it.
type peak struct{ at, prominence float64 }

// highestPeaks returns the local maxima of a spectrum, the highest first. A peak is about so many entries wide.
func highestPeaks(power []float64, width int) (peaks []peak) {
	var tops []int
	for k := 1; k+1 < len(power); k++ {
		if power[k] > power[k-1] && power[k] >= power[k+1] {
			tops = append(tops, k)
		}
	}
	slices.SortStableFunc(tops, func(a, b int) int { return cmp.Compare(power[b], power[a]) })
	for _, k := range tops[:min(len(tops), 10)] {
		around := slices.Sorted(slices.Values(power[max(0, k-5*width):min(len(power), k+5*width)]))
		vertex := (power[k+1] - power[k-1]) / (2 * (2*power[k] - power[k-1] - power[k+1]))
		peaks = append(peaks, peak{float64(k) + vertex, power[k] / around[len(around)/2]})
	}
	return peaks
}
