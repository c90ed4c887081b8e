// Package calibrate fits a model's probabilities and prediction intervals to its outputs for held-out rows.
// Weights are relative, and nil means all 1. A row of weight 0 is left out.
package calibrate

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/robust"
)

// EnoughRows is the most held-out rows that are used. They fix a coverage of 90% to half a point.
const EnoughRows = 4000

// MostCoordinates bounds the width of the rows that are searched for what the errors depend on.
const MostCoordinates = 300

const (
	mostSteps  = 16
	crossFolds = 4
)

// counted lists up to EnoughRows of the n rows that have weight, and their weights with a mean of 1.
func counted(n int, weights []float64) (rows []int, relative []float64) {
	if weights == nil {
		weights = slices.Repeat([]float64{1}, n)
	}
	rows = slices.DeleteFunc(folds.Every(n), func(i int) bool { return !(weights[i] > 0) })
	if len(rows) > EnoughRows { // An even stride could follow a pattern in the rows.
		key := func(i int) uint64 { return uint64(i) * 0x9e3779b97f4a7c15 }
		slices.SortFunc(rows, func(a, b int) int { return cmp.Compare(key(a), key(b)) })
		rows = rows[:EnoughRows]
	}
	relative = folds.Pick(weights, rows)
	mean := floats.Sum(relative) / float64(len(rows))
	for i := range relative {
		relative[i] /= mean
	}
	return rows, relative
}

// Intervals fits normalised conformal intervals (Papadopoulos, Gammerman and Vovk, 2008) to the predictions
// for some held-out rows and their true values. It returns nil if fewer than two rows count.
//
// The scale of the errors is a product of functions, each of the prediction or of one coordinate of the scaled rows x,
// which may be nil. A function is taken only if the errors clearly depend on its argument. Each error is then
// divided by a scale that was fitted without it.
func Intervals(x *data.Rows, predicted, truths, weights []float64) *fitted.Intervals {
	rows, weights := counted(len(predicted), weights)
	if len(rows) < 2 {
		return nil
	}
	predicted, errors := folds.Pick(predicted, rows), folds.Pick(truths, rows)
	floats.Sub(errors, predicted)
	arguments := []*argument{newArgument(-1, predicted)}
	if x != nil && x.Columns() <= MostCoordinates {
		for j, values := range coordinates(x, rows) {
			arguments = append(arguments, newArgument(j, values))
		}
	}
	arguments = slices.DeleteFunc(arguments, func(a *argument) bool { return len(a.knots) < 2 })

	effects, _ := fitScale(arguments, errors, weights)
	scores := slices.Clone(errors)
	for fold := 0; effects != nil && fold < crossFolds; fold++ {
		others := slices.Clone(weights)
		for i := fold; i < len(others); i += crossFolds {
			others[i] = 0
		}
		_, logs := fitScale(arguments, errors, others)
		for i := fold; i < len(others); i += crossFolds {
			scores[i] /= math.Exp(logs[i])
		}
	}
	v := &fitted.Intervals{Quantiles: quantiles(scores, weights), Effects: effects}
	v.Tail = max(0, v.Quantiles.Clamped(0.95)/2-v.Quantiles.Clamped(0.05)/2) / math.Ln10 // as in a Laplace distribution
	if !(v.Tail <= math.MaxFloat64 && floats.Norm(scores, math.Inf(1)) <= math.MaxFloat64/4) {
		return nil
	}
	return v
}

func coordinates(x *data.Rows, rows []int) [][]float64 {
	columns := make([][]float64, x.Columns())
	for j := range columns {
		columns[j] = make([]float64, len(rows))
	}
	var buffer []float64
	for at, i := range rows {
		row := x.RowIn(&buffer, i)
		for k, v := range row.Value {
			columns[row.Column(k)][at] = v
		}
	}
	return columns
}

// quantiles places the i-th of n scores at i/(n+1), the chance that a new one is lower. It keeps every
// score near the ends, and elsewhere enough that neighbours differ by a twentieth of their tail.
func quantiles(scores, weights []float64) (c fitted.Curve) {
	order := folds.Every(len(scores))
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(cmp.Compare(scores[a], scores[b]), a-b) })
	below, last := 0.0, 0.0
	for at, i := range order {
		p := (below + weights[i]/2 + 0.5) / float64(len(scores)+1)
		below += weights[i]
		if p > last && (at == len(order)-1 || p-last >= min(p, 1-p)/20) {
			c.Knots, c.Values, last = append(c.Knots, p), append(c.Values, scores[i]), p
		}
	}
	return c
}

// An argument is something that the scale may depend on, cut into bins of about equal size.
type argument struct {
	coordinate int
	values     []float64
	bins       []uint8   // for each row
	knots      []float64 // the median of each bin
}

func newArgument(coordinate int, values []float64) *argument {
	n, sorted := len(values), slices.Sorted(slices.Values(values))
	a, size := &argument{coordinate: coordinate, values: values, bins: make([]uint8, n)}, n/min(max(n/100, 2), 12)
	var tops []float64
	for from := 0; from < n; {
		// A bin ends at the nearer end of a run of equal values, and is not much smaller than the others.
		at := min(from+size, n) - 1
		start, _ := slices.BinarySearch(sorted, sorted[at])
		to := at + 1
		for to < n && sorted[to] == sorted[at] {
			to++
		}
		if start-from >= max(20, size/4) && at-start < to-at-1 {
			to = start
		}
		if n-to < max(20, size/4) {
			to = n
		}
		a.knots, tops, from = append(a.knots, sorted[(from+to)/2]), append(tops, sorted[to-1]), to
	}
	for i, v := range values {
		bin, _ := slices.BinarySearch(tops, v)
		a.bins[i] = uint8(bin)
	}
	return a
}

// propose returns for each bin the logarithm of its mean size, where all sizes have the mean 1,
// and how much that raises the likelihood of an exponential distribution.
func (a *argument) propose(sizes, weights []float64) (logs []float64, gain float64) {
	logs, totals := make([]float64, len(a.knots)), make([]float64, len(a.knots))
	for i, bin := range a.bins {
		logs[bin] += weights[i] * sizes[i]
		totals[bin] += weights[i]
	}
	for bin, total := range totals {
		mean := (logs[bin] + 2) / (total + 2) // Two ordinary rows keep a bin without errors from having no width.
		gain += logs[bin] - logs[bin]/mean - total*math.Log(mean)
		logs[bin] = math.Log(mean)
	}
	return logs, gain
}

// fitScale adds, step by step, the effect that explains the sizes of the errors best, until none does
// more than chance would. It also returns the logarithm of each row's scale.
func fitScale(arguments []*argument, errors, weights []float64) (effects []fitted.Effect, logs []float64) {
	logs, sizes, total := make([]float64, len(errors)), make([]float64, len(errors)), floats.Sum(weights)
	for range mostSteps {
		for i, e := range errors {
			sizes[i] = math.Abs(e) / math.Exp(logs[i])
		}
		// A few huge errors must not pass for an effect.
		most, mean, variance := robust.Sort(sizes, weights).At(0.98*total), 0.0, 0.0
		for i := range sizes {
			sizes[i] = min(sizes[i], most)
			mean += sizes[i] * (weights[i] / total)
		}
		for i := range sizes {
			sizes[i] /= mean
			variance += (sizes[i] - 1) * (sizes[i] - 1) * weights[i] * (weights[i] / total)
		}
		var best *argument
		var step []float64
		// By chance, a gain is the variance times half a χ² with a degree of freedom for each bin but one.
		bestExcess := 2 + math.Log(float64(len(arguments)))
		for _, a := range arguments {
			proposed, gain := a.propose(sizes, weights)
			if excess := gain/variance - float64(len(a.knots)-1); excess > bestExcess {
				best, step, bestExcess = a, proposed, excess
			}
		}
		if best == nil {
			break
		}
		change := fitted.Curve{Knots: best.knots, Values: step}
		for i, v := range best.values {
			logs[i] += change.Clamped(v)
		}
		if at := slices.IndexFunc(effects, func(e fitted.Effect) bool { return e.Coordinate == best.coordinate }); at >= 0 {
			floats.Add(effects[at].Values, step)
		} else {
			effects = append(effects, fitted.Effect{Coordinate: best.coordinate, Curve: change})
		}
	}
	return effects, logs
}
