package model

import (
	"errors"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/numeric/logistic"
)

// ErrNoProbabilities is the error for [Options.Probability] from a model that was not calibrated.
var ErrNoProbabilities = errors.New("the model gives no probabilities")

// A calibrator holds the working memory for the probabilities of one row after another.
type calibrator struct {
	*fitted.Calibration
	largest bool      // the readout
	q, qp   []float64 // the matrix of the coupling, and its product with the probabilities
}

// fill sets p to the probability of each class, and returns the likeliest: the voted one if it ties.
func (c *calibrator) fill(p, outputs []float64, voted int) int {
	switch {
	case len(c.Marks) > 0:
		p[1] = c.inlier(outputs[0])
		p[0] = 1 - p[1]
	case c.largest:
		c.softmax(p, outputs)
	case len(p) == 2:
		p[0], p[1] = c.pair(0, outputs[0])
	default:
		c.couple(p, outputs)
	}
	if most := slices.Max(p); p[voted] < most {
		return slices.Index(p, most)
	}
	return voted
}

func (c *calibrator) inlier(output float64) float64 {
	switch {
	case output < c.Marks[0]:
		return 0.001
	case output > c.Marks[fitted.MarkCount-1]:
		return 0.999
	}
	step := 1
	for step < fitted.MarkCount-1 && output >= c.Marks[step] {
		step++
	}
	return float64(step) / fitted.MarkCount
}

func (c *calibrator) logit(output int, g float64) float64 {
	if c.Link.Values != nil {
		g = c.Link.At(g)
	}
	return min(max(c.Slopes[output]*g+c.Offsets[output], -1e300), 1e300)
}

func (c *calibrator) softmax(p, outputs []float64) {
	for o, g := range outputs {
		p[o] = c.logit(o, g)
	}
	logistic.Softmax(p)
}

// pair returns the probabilities of the two classes of an output, given that it is one of them.
func (c *calibrator) pair(output int, g float64) (earlier, later float64) {
	const least = 1e-7 // keeps the coupling well posed
	earlier = min(max(1/(1+math.Exp(c.logit(output, g))), least), 1-least)
	return earlier, 1 - earlier
}

// couple minimises Σ (r_ba·p_a − r_ab·p_b)² = pᵀQp over probabilities p, where r_ab = P(a | a or b),
// one coordinate at a time: the second method of Wu, Lin and Weng (2004), with LIBSVM's stopping rule.
func (c *calibrator) couple(p, outputs []float64) {
	k := len(p)
	if c.q == nil {
		c.q, c.qp = make([]float64, k*k), make([]float64, k)
	}
	q, qp, output := c.q, c.qp, 0
	clear(q)
	for a := range k {
		p[a] = 1 / float64(k)
		for b := a + 1; b < k; b, output = b+1, output+1 {
			ra, rb := c.pair(output, outputs[output])
			q[a*k+a] += rb * rb
			q[b*k+b] += ra * ra
			q[a*k+b], q[b*k+a] = -ra*rb, -ra*rb
		}
	}
	for range max(100, k) {
		value := 0.0
		for a := range k {
			sum := 0.0
			for b, v := range q[a*k:][:k] {
				sum += v * p[b]
			}
			qp[a], value = sum, value+p[a]*sum
		}
		if max(slices.Max(qp)-value, value-slices.Min(qp)) < 0.005/float64(k) {
			return
		}
		for a := range k {
			step := (value - qp[a]) / q[a*k+a]
			shrink := 1 / (1 + step)
			p[a] += step
			value = (value + step*(step*q[a*k+a]+2*qp[a])) * shrink * shrink
			for b, v := range q[a*k:][:k] {
				qp[b], p[b] = (qp[b]+step*v)*shrink, p[b]*shrink
			}
		}
	}
}
