package fitted

import (
	"errors"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset/store"
)

// Intervals describe the errors that a regression made on held-out rows, from which it gives
// conformal prediction intervals. An error is a row's scale times a score, whose distribution is the same for all rows.
type Intervals struct {
	// Quantiles maps a probability to the score that is not exceeded with it.
	// Beyond its knots the tails are exponential, with the scale Tail.
	Quantiles Curve
	Tail      float64
	// Effects add up to the logarithm of a row's scale.
	Effects []Effect
}

// An Effect is a function of one coordinate of the scaled row, or of the prediction if that is −1. It is level beyond its knots.
type Effect struct {
	Coordinate int
	Curve
}

// Scale returns that of the errors at a scaled row with the given prediction.
func (v *Intervals) Scale(row data.Row, prediction float64) float64 {
	sum := 0.0
	for _, e := range v.Effects {
		x := prediction
		if e.Coordinate >= 0 {
			x = coordinate(row, e.Coordinate)
		}
		sum += e.Clamped(x)
	}
	return math.Exp(sum)
}

func coordinate(row data.Row, j int) float64 {
	if row.Index != nil {
		at, found := slices.BinarySearch(row.Index, int32(j))
		if !found {
			return 0
		}
		j = at
	}
	if j >= len(row.Value) {
		return 0
	}
	return row.Value[j]
}

// Score returns the quantile that leaves out the given probability below it, or above it if upper is set.
func (v *Intervals) Score(tail float64, upper bool) float64 {
	q := v.Quantiles
	if upper {
		return q.Clamped(1-tail) + v.Tail*max(0, math.Log((1-q.Knots[len(q.Knots)-1])/tail))
	}
	return q.Clamped(tail) - v.Tail*max(0, math.Log(q.Knots[0]/tail))
}

func (p *Parts) checkIntervals() error {
	v := p.Intervals
	if v == nil {
		return nil
	}
	q := v.Quantiles
	isWrong := func(e Effect) bool { return e.Coordinate < -1 || e.Coordinate >= p.Schema.Columns() || !e.isValid() }
	if p.Readout != Values || len(p.Bias) != 1 || !q.isValid() || q.Knots[0] <= 0 || q.Knots[len(q.Knots)-1] >= 1 || !slices.IsSorted(q.Values) ||
		!(v.Tail >= 0 && v.Tail <= math.MaxFloat64) || slices.ContainsFunc(v.Effects, isWrong) {
		return errors.New("the intervals do not fit the model")
	}
	return nil
}

// The first section has the tail and the quantiles, and each later one an effect.
var intervalSection = section{
	tag: "ERRS", repeats: true, check: (*Parts).checkIntervals,
	write: func(p *Parts, emit func([]byte)) error {
		if v := p.Intervals; v != nil {
			emit(store.Append(nil, slices.Concat([]float64{v.Tail}, v.Quantiles.Knots, v.Quantiles.Values)))
			for _, e := range v.Effects {
				emit(store.Append(little.AppendUint64(nil, uint64(e.Coordinate+1)), slices.Concat(e.Knots, e.Values)))
			}
		}
		return nil
	},
	read: func(d *decoding, payload []byte) error {
		numbers, err := decodeFloats(payload)
		if err != nil || len(numbers) == 0 {
			return errOddLength
		}
		if d.Intervals == nil {
			d.Intervals = &Intervals{Quantiles: halves(numbers[1:]), Tail: numbers[0]}
		} else {
			d.Intervals.Effects = append(d.Intervals.Effects, Effect{int(min(little.Uint64(payload), math.MaxInt32)) - 1, halves(numbers[1:])})
		}
		return nil
	},
}
