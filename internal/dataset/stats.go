package dataset

import (
	"errors"
	"fmt"
	"math"
)

// CheckWeights reports whether weights can weigh the given number of rows: they are nil, which
// means all 1, or there is one for each row, none is negative, and their sum is positive and finite.
func CheckWeights(weights []float64, rows int) error {
	if weights == nil {
		return nil
	}
	if len(weights) != rows {
		return fmt.Errorf("there are %d weights for %d rows", len(weights), rows)
	}
	total := 0.0
	for i, w := range weights {
		if total += w; !(w >= 0) || math.IsInf(total, 0) {
			return fmt.Errorf("the weight of row %d is %v: weights must be finite and not negative", i+1, w)
		}
	}
	if total == 0 {
		return errors.New("every weight is 0: give some row a positive weight")
	}
	return nil
}

// Variances returns the variance of each column, where a row of weight k counts k times.
// The weights must pass [CheckWeights].
func (x *Rows) Variances(weights []float64) []float64 {
	if x.layout.hasStrays {
		return x.CoreVariances(weights)
	}
	variances := make([]float64, x.columns)
	for j, c := range x.summarize(weights) {
		variances[j] = c.deviation * c.deviation
	}
	return variances
}

// A summary describes one column over the rows of positive weight.
type summary struct {
	low, high, mean, deviation float64
	binary                     bool    // every value is 0 or 1
	weight                     float64 // of the rows that have a value
}

func constant(v, weight float64) summary {
	return summary{low: v, high: v, mean: v, binary: v == 0 || v == 1, weight: max(0, weight)}
}

// merged describes the rows of both summaries.
func (a summary) merged(b summary) summary {
	share := b.weight / (a.weight + b.weight)
	if a.weight == 0 {
		return b
	} else if b.weight == 0 {
		return a
	}
	gap := b.mean - a.mean
	within := math.Hypot(math.Sqrt(1-share)*a.deviation, math.Sqrt(share)*b.deviation)
	return summary{
		low: min(a.low, b.low), high: max(a.high, b.high), binary: a.binary && b.binary, weight: a.weight + b.weight,
		mean: a.mean + share*gap, deviation: math.Hypot(within, math.Sqrt(share*(1-share))*gap),
	}
}

// roundingError is the relative error of a short sum in float64, written with a spreadsheet's 15 digits.
const roundingError = 2e-14

// isRounding reports whether the values differ only as roundings of one number do, in float64 or in float32.
func (a summary) isRounding() bool {
	width, size := a.high-a.low, max(-a.low, a.high)
	single := float64(float32(a.low)) == a.low && float64(float32(a.high)) == a.high && width < 1e-3
	counts := size < 1<<53 && a.low == math.Trunc(a.low) && a.high == math.Trunc(a.high)
	return !counts && (width <= roundingError*size || single && width <= 0x1p-21*size)
}

// summarize takes two passes, and squares deviations only in units of the column's range, so that
// neither a large mean nor values near the ends of float64's range cost accuracy.
func (x *Rows) summarize(weights []float64) []summary {
	total := 0.0
	for i := range x.count {
		total += WeightOf(weights, i)
	}
	columns := make([]summary, x.columns)
	for j := range columns {
		columns[j] = summary{low: math.Inf(1), high: math.Inf(-1), binary: true, weight: total}
	}
	// For each column, how many values are not implicit zeros, and their part of the total weight.
	stored, shares := make([]int, x.columns), make([]float64, x.columns)
	rows := 0
	x.eachBand(weights, total, func(b *band) {
		rows += len(b.shares)
		for k := range b.values[0] {
			j := Row{Index: b.index}.Column(k)
			c := &columns[j]
			low, high, mean, share := c.low, c.high, c.mean, shares[j]
			for i, w := range b.shares {
				v := b.values[i%bandRows][k]
				if v < low {
					low = v
				}
				if v > high {
					high = v
				}
				if c.binary && v*(v-1) != 0 {
					c.binary = false
				}
				mean, share = mean+w*v, share+w
			}
			c.low, c.high, c.mean, shares[j], stored[j] = low, high, mean, share, stored[j]+len(b.shares)
		}
	})
	units := make([]float64, x.columns)
	for j := range columns {
		c := &columns[j]
		if stored[j] < rows || rows == 0 {
			c.low, c.high = min(c.low, 0), max(c.high, 0)
		}
		c.mean = min(max(c.mean, c.low), c.high)
		units[j] = 1 / max(c.high/2-c.low/2, 0x1p-1000)
		if d := c.mean * units[j]; stored[j] < rows {
			c.deviation = max(0, 1-shares[j]) * d * d
		}
	}
	x.eachBand(weights, total, func(b *band) {
		for k := range b.values[0] {
			j := Row{Index: b.index}.Column(k)
			mean, unit, sum := columns[j].mean, units[j], columns[j].deviation
			for i, w := range b.shares {
				d := (b.values[i%bandRows][k] - mean) * unit
				sum += w * d * d
			}
			columns[j].deviation = sum
		}
	})
	for j := range columns {
		columns[j].deviation = math.Sqrt(columns[j].deviation) / units[j]
	}
	return columns
}

const bandRows = 8

// A band is a few dense rows, which are summed together while a column's totals are in registers, or one sparse row.
type band struct {
	index  []int32
	values [bandRows][]float64
	shares []float64 // of the total weight
}

// eachBand hands over the rows of positive weight.
func (x *Rows) eachBand(weights []float64, total float64, use func(*band)) {
	var buffers [bandRows][]float64
	var b band
	for i := range x.count {
		if w, n := WeightOf(weights, i), len(b.shares); w > 0 {
			row := x.RowIn(&buffers[n], i)
			b.index, b.values[n], b.shares = row.Index, row.Value, append(b.shares, w/total)
		}
		if n := len(b.shares); n == bandRows || n > 0 && (x.IsSparse() || i == x.count-1) {
			use(&b)
			b.shares = b.shares[:0]
		}
	}
}

// WeightOf returns that of row i, where nil weights are all 1.
func WeightOf(weights []float64, i int) float64 {
	if weights == nil {
		return 1
	}
	return weights[i]
}
