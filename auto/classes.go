package auto

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/logistic"
)

// classes are a target of labels. Each class is regressed as 1 against 0 for the others, less its share of the rows,
// and of two only the later. Such a regression is solved exactly, and is judged by the probabilities that a
// logistic model makes of it.
type classes struct {
	class  []int
	shares []float64
	unit   float64 // the deviation of an output

	// The logit of a class is slope·output + offset. Each batch refines them.
	slope   float64
	offsets []float64
}

func newClasses(class []int, count int, weights []float64) *classes {
	c := &classes{class: class, shares: make([]float64, count), slope: 2, offsets: make([]float64, count)}
	total := floats.Sum(weights)
	for i, k := range class {
		c.shares[k] += weights[i] / total
	}
	c.unit = math.Sqrt(max(1e-12, 1-floats.Dot(c.shares, c.shares)) / float64(count))
	return c
}

func (c *classes) outputs() int {
	if len(c.shares) == 2 {
		return 1
	}
	return len(c.shares)
}

// leftOutShare is large because the marginal likelihood rewards a fit to the many outputs that are all alike.
func (c *classes) leftOutShare() float64 { return 0.98 }

func (c *classes) betterPower(float64, []int, func([]float64) float64) float64 { return 1 }

// appeal favours only the classes that have less than a fifth of an even share.
func (c *classes) appeal(row int) float64 {
	return max(1, 0.2/float64(len(c.shares))/c.shares[c.class[row]])
}

func (c *classes) encode(_ float64, rows []int) linalg.Matrix[float64] {
	y := linalg.NewMatrix[float64](len(rows), c.outputs())
	first := len(c.shares) - y.Columns
	for at, i := range rows {
		floats.ScaleTo(y.Row(at), -1/c.unit, c.shares[first:])
		if o := c.class[i] - first; o >= 0 {
			y.Row(at)[o] += 1 / c.unit
		}
	}
	return y
}

func (c *classes) lossRates(rows []int, y, errs linalg.Matrix[float64], weights []float64) linalg.Matrix[float64] {
	const rounds, slopePrior = 3, 5
	count := len(c.shares)
	first := count - y.Columns // With one output, the earlier class has the output 0.
	outputs, misses := linalg.NewMatrix[float64](len(rows), count), linalg.NewMatrix[float64](len(rows), count)
	for at := range rows {
		floats.SubTo(outputs.Row(at)[first:], y.Row(at), errs.Row(at))
	}
	// Damped Newton steps, by turns for the slope and the offsets. The last turn only measures.
	for turn := 0; turn <= 2*rounds; turn++ {
		bySlope, slopeCurve := c.slope/(slopePrior*slopePrior), 1.0/(slopePrior*slopePrior)
		byOffset, offsetCurve := make([]float64, count), slices.Repeat([]float64{1}, count)
		for at, i := range rows {
			g, p, w := outputs.Row(at), misses.Row(at), weights[at]
			floats.AddScaledTo(p, c.offsets, c.slope, g)
			logistic.Softmax(p)
			mean := floats.Dot(p, g)
			for k, share := range p {
				slopeCurve += w * share * (g[k] - mean) * (g[k] - mean)
				offsetCurve[k] += w * share * (1 - share)
			}
			p[c.class[i]]--
			floats.Scale(w, p)
			floats.Add(byOffset, p)
			bySlope += floats.Dot(p, g)
		}
		switch {
		case turn == 2*rounds:
		case turn%2 == 0:
			c.slope = max(0.2, c.slope-min(max(0.7*bySlope/slopeCurve, -0.5), 0.5))
		default:
			floats.Div(byOffset, offsetCurve)
			floats.AddScaled(c.offsets, -0.5, byOffset)
		}
	}
	rates := misses.Slice(0, len(rows), first, count)
	for _, row := range rates.Vectors() {
		floats.Scale(-c.slope, row)
	}
	return rates
}
