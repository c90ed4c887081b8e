package calibrate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/optimize"

	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/robust"
)

// The standard deviations of the priors.
const (
	bendPrior   = 0.6  // of the logarithm of the link's slope, from one segment to the next
	slopePrior  = 0.15 // of the logarithm of a class's slope
	offsetPrior = 0.5
	sizePrior   = 3 // of the logarithm of a segment's rise
)

// Classes fits a multinomial logistic model to the outputs for some held-out rows, one row after another, and the
// positions of their true classes. A row has an output for each class, for the readout Largest, or one output for
// two classes, for Votes. It returns nil if no row counts.
//
// The logit of a class is slope·link(output) + offset. The link is increasing and common to all classes. A regression
// on 0 and 1 needs one, as its outputs are like probabilities and not like their logarithms. Priors pull the link towards a line
// and the classes towards each other, so with few rows the likeliest class is the one with the largest output.
func Classes(outputs []float64, class []int, weights []float64) *fitted.Calibration {
	rows, weights := counted(len(class), weights)
	if len(rows) == 0 {
		return nil
	}
	l := &logistic{width: len(outputs) / len(class), weights: weights}
	var picked []float64
	for _, i := range rows {
		picked, l.class = append(picked, outputs[i*l.width:][:l.width]...), append(l.class, class[i])
	}
	l.place(picked)

	start := make([]float64, len(l.knots)-1+2*l.width)
	for j := range len(l.knots) - 1 {
		start[j] = math.Log(6 * (l.knots[j+1] - l.knots[j]) / (l.knots[len(l.knots)-1] - l.knots[0]))
	}
	best, least := start, math.Inf(1)
	var last, gradient []float64
	var loss float64
	evaluate := func(x []float64) float64 {
		if !slices.Equal(x, last) {
			last = slices.Clone(x)
			loss, gradient = l.loss(x)
			if loss < least {
				best, least = last, loss
			}
		}
		return loss
	}
	problem := optimize.Problem{Func: evaluate, Grad: func(dst, x []float64) {
		evaluate(x)
		copy(dst, gradient)
	}}
	// A line search that fails has still left the best point.
	_, _ = optimize.Minimize(problem, start, &optimize.Settings{FuncEvaluations: 150, Converger: &optimize.FunctionConverge{Absolute: 1e-5, Iterations: 4}}, &optimize.LBFGS{})
	return l.calibration(best)
}

// A logistic is the fit of a calibration. Its parameters are the logarithms of the rise
// along each segment of the link, then those of the slopes, and then the offsets.
type logistic struct {
	width   int
	class   []int
	weights []float64

	knots   []float64
	centre  int       // the knot at which the link is 0
	segment []uint8   // for each output
	along   []float64 // how far along its segment the output lies, from 0 to 1 within the knots
}

// place spreads the knots evenly over the outputs, where those of the true classes count as much as all others.
// One knot lies where the vote changes: at 0 for one output, and otherwise in the middle.
func (l *logistic) place(outputs []float64) {
	shares := slices.Repeat([]float64{1}, len(outputs))
	for i := 0; l.width > 1 && i < len(l.class); i++ {
		shares[i*l.width+l.class[i]] = float64(l.width - 1)
	}
	sorted := robust.Sort(outputs, shares)
	low, high := sorted.At(0.02*sorted.Weight()), sorted.At(0.98*sorted.Weight())
	centre := 0.0
	if l.width > 1 {
		centre = low/2 + high/2
	}
	const side = 4 // segments
	step := max(high-centre, centre-low) / side
	if !(centre+step > centre) {
		step = max(1, math.Abs(centre))
	}
	l.centre = side
	for j := -side; j <= side; j++ {
		l.knots = append(l.knots, centre+float64(j)*step)
	}
	for _, g := range outputs {
		at := (g - l.knots[0]) / step
		segment := math.Floor(min(max(at, 0), 2*side-1))
		l.segment, l.along = append(l.segment, uint8(segment)), append(l.along, at-segment)
	}
}

func (l *logistic) calibration(x []float64) *fitted.Calibration {
	segments := len(l.knots) - 1
	c := &fitted.Calibration{Link: fitted.Curve{Knots: l.knots, Values: make([]float64, len(l.knots))}, Offsets: slices.Clone(x[segments+l.width:])}
	for j, u := range x[:segments] {
		c.Link.Values[j+1] = c.Link.Values[j] + math.Exp(u)
	}
	floats.AddConst(-c.Link.Values[l.centre], c.Link.Values)
	for _, u := range x[segments:][:l.width] {
		c.Slopes = append(c.Slopes, math.Exp(u))
	}
	return c
}

// loss returns the negative log posterior for each row, and its gradient.
// One row's worth of the targets is spread over all classes, so that separable outputs have an optimum.
func (l *logistic) loss(x []float64) (loss float64, gradient []float64) {
	c, n, segments := l.calibration(x), float64(len(l.class)), len(l.knots)-1
	gradient = make([]float64, len(x))
	byRise, bySlope, byOffset := gradient[:segments], gradient[segments:][:l.width], gradient[segments+l.width:]
	byKnot, logits, links := make([]float64, len(l.knots)), make([]float64, max(2, l.width)), make([]float64, l.width)
	first, smoothing := len(logits)-l.width, 1/(n+1) // With one output, the first class has the logit 0.
	shares := make([]float64, len(logits))
	for i, w := range l.weights {
		segment, along := l.segment[i*l.width:], l.along[i*l.width:]
		for o := range links {
			links[o] = c.Link.Values[segment[o]]*(1-along[o]) + c.Link.Values[segment[o]+1]*along[o]
			logits[first+o] = c.Slopes[o]*links[o] + c.Offsets[o]
		}
		most := slices.Max(logits)
		for k, z := range logits {
			shares[k] = math.Exp(z - most)
		}
		sum, even := floats.Sum(shares), smoothing/float64(len(logits))
		loss += w * (most + math.Log(sum) - (1-smoothing)*logits[l.class[i]] - even*floats.Sum(logits))
		shares[l.class[i]] -= (1 - smoothing) * sum
		for o, link := range links {
			d := w * (shares[first+o]/sum - even)
			byOffset[o] += d
			bySlope[o] += d * c.Slopes[o] * link
			byKnot[segment[o]] += d * c.Slopes[o] * (1 - along[o])
			byKnot[segment[o]+1] += d * c.Slopes[o] * along[o]
		}
	}
	for j := range byRise { // A rise lifts the knots above it, or lowers those below it if it lies under the centre.
		if j < l.centre {
			byRise[j] = -floats.Sum(byKnot[:j+1]) * math.Exp(x[j])
		} else {
			byRise[j] = floats.Sum(byKnot[j+1:]) * math.Exp(x[j])
		}
	}
	prior := func(v, deviation float64) (slope float64) {
		loss += v * v / (2 * deviation * deviation)
		return v / (deviation * deviation)
	}
	for j := range byRise {
		byRise[j] += prior(x[j], sizePrior)
		if j > 0 {
			pull := prior(x[j]-x[j-1], bendPrior)
			byRise[j], byRise[j-1] = byRise[j]+pull, byRise[j-1]-pull
		}
	}
	for o := range l.width {
		bySlope[o] += prior(x[segments+o], slopePrior)
		byOffset[o] += prior(x[segments+l.width+o], offsetPrior)
	}
	floats.Scale(1/n, gradient)
	return loss / n, gradient
}
