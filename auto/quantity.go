package auto

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/robust"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
)

// A target turns what is to be predicted into outputs to regress on, each with a variance of about 1.
type target interface {
	outputs() int
	// encode returns the outputs of some rows, a row for each.
	encode(power float64, rows []int) linalg.Matrix[float64]
	// lossRates returns how fast the log likelihood of rows that were left out falls with the error of each output.
	lossRates(rows []int, y, errs linalg.Matrix[float64], weights []float64) linalg.Matrix[float64]
	// leftOutShare is the share of that likelihood in the objective.
	leftOutShare() float64
	// betterPower takes a step towards the likeliest transform, given zᵀC⁻¹z for the covariance C of some rows.
	betterPower(power float64, rows []int, form func(z []float64) float64) float64
	// appeal is in proportion to the chance that a row is drawn into a batch.
	appeal(row int) float64
}

// A quantity is a numeric target. Prices, counts and durations vary more where they are large, and their causes
// multiply, so it is regressed as (uᵖ − 1)/p, which is log u at p = 0 (Box and Cox). Here u = (y − origin)/unit.
type quantity struct {
	origin, unit  float64
	logs, weights []float64 // log u
	sample        []int     // the rows that the outputs' mean and deviation come from
}

func newQuantity(y, weights []float64) *quantity {
	// The origin is 0 for a positive target, but lies between these numbers of units below the least value.
	const nearest, farthest = 0.15, 10
	low, sorted := slices.Min(y), robust.Sort(y, weights)
	q := &quantity{weights: weights, sample: folds.Spaced(len(y), 4000)}
	q.unit = cmp.Or(sorted.At(sorted.Weight()/2)-low, stat.Mean(y, weights)-low)
	if !(q.unit > 0) || slices.Max(y) == low {
		q.unit = cmp.Or(math.Abs(low), 1)
	}
	gap := min(max(low/q.unit, nearest), farthest)
	q.origin = low - gap*q.unit
	for _, v := range y {
		q.logs = append(q.logs, math.Log((v-low)/q.unit+gap))
	}
	q.sample = append(q.sample, floats.MinIdx(y), floats.MaxIdx(y))
	return q
}

func boxCox(log, power float64) float64 {
	if power == 0 {
		return log
	}
	return math.Expm1(power*log) / power
}

// transform returns the standardised transform, as a function of log u, and the deviation that it is divided by.
func (q *quantity) transform(power float64) (standardised func(log float64) float64, deviation float64) {
	values := folds.Pick(q.logs, q.sample)
	for i, log := range values {
		values[i] = boxCox(log, power)
	}
	mean, deviation := stat.PopMeanStdDev(values, folds.Pick(q.weights, q.sample))
	if !(deviation > 1e-12) {
		deviation = 1
	}
	return func(log float64) float64 { return (boxCox(log, power) - mean) / deviation }, deviation
}

func (q *quantity) outputs() int          { return 1 }
func (q *quantity) leftOutShare() float64 { return 0.5 }
func (q *quantity) appeal(int) float64    { return 1 }

func (q *quantity) encode(power float64, rows []int) linalg.Matrix[float64] {
	y := linalg.NewMatrix[float64](len(rows), 1)
	standardised, _ := q.transform(power)
	for at, i := range rows {
		y.Row(at)[0] = standardised(q.logs[i])
	}
	return y
}

// lossRates takes the errors for Gaussian, with their own mean square.
func (q *quantity) lossRates(_ []int, _, errs linalg.Matrix[float64], weights []float64) linalg.Matrix[float64] {
	rates, variance := linalg.NewMatrix[float64](errs.Rows, 1), 1e-12
	for i, w := range weights {
		variance += w * errs.Row(i)[0] * errs.Row(i)[0] / float64(len(weights))
	}
	for i, w := range weights {
		rates.Row(i)[0] = w * errs.Row(i)[0] / variance
	}
	return rates
}

// betterPower takes a damped Newton step on the marginal likelihood of the untransformed target, from 0 to 1.
func (q *quantity) betterPower(power float64, rows []int, form func(z []float64) float64) float64 {
	const apart, damping = 0.1, 0.3
	likelihood := func(power float64) (sum float64) {
		standardised, deviation := q.transform(power)
		z := folds.Pick(q.logs, rows)
		sum = -float64(len(z)) * math.Log(deviation)
		for i, log := range z {
			z[i], sum = standardised(log), sum+(power-1)*log
		}
		return sum - float64(len(z))/2*math.Log(1e-12+form(z))
	}
	below, at, above := likelihood(power-apart), likelihood(power), likelihood(power+apart)
	step := apart * (above - below) / 2 / max(2*at-below-above, 1e-3)
	if math.IsNaN(step) {
		return power
	}
	return min(max(power+damping*min(max(step, -0.5), 0.5), 0), 1)
}

// link returns the map from an output back to the target. It goes on in a straight line beyond the training
// values, where a power could explode. The result then goes through a line.
func (q *quantity) link(power, slope, offset float64) *fitted.Link {
	const step, mostKnots = 0.02, 500 // in log u, for a relative error of 5e-5
	low, high := slices.Min(q.logs), slices.Max(q.logs)+step
	count := min(mostKnots, 2+int((high-low)/step))
	if power == 1 {
		count = 2
	}
	standardised, _ := q.transform(power)
	var curve fitted.Curve
	for _, log := range floats.Span(make([]float64, count), low, high) {
		curve.Knots, curve.Values = append(curve.Knots, standardised(log)), append(curve.Values, math.Exp(log))
	}
	return &fitted.Link{Slopes: []float64{slope * q.unit}, Offsets: []float64{slope*q.origin + offset}, Curve: curve}
}
