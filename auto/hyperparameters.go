package auto

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// The standard deviations of the normal priors on the logarithms.
const (
	ownPrior   = 1.0 // of one field's scale in one term
	fieldPrior = 1.2 // of what a field's scales have in common, which is how an irrelevant one fades in all terms
	termPrior  = 2.0 // of what a term's scales have in common, and of an amplitude above 1
)

// hyperparameters are what is learned: logarithms, all in one vector so that an optimiser can step through them.
// A gradient has the same form.
type hyperparameters struct {
	all []float64

	// The scale of field f in term t is start[t] + own[t][f] + byField[f] + byTerm[t].
	own                         [len(terms)][]float64
	byField, byTerm, amplitudes []float64
	logNoise                    *float64
	start                       [len(terms)]float64

	power   float64   // of the target's transform
	effects []float64 // of each field on the fit
}

// newHyperparameters returns zeros for some fields. Their scales then put two typical rows about a length apart.
func newHyperparameters(fields int) *hyperparameters {
	h := &hyperparameters{all: make([]float64, (len(terms)+1)*fields+2*len(terms)+1)}
	h.effects = make([]float64, fields)
	rest := h.all
	take := func(n int) (part []float64) {
		part, rest = rest[:n], rest[n:]
		return part
	}
	for t, term := range terms {
		h.own[t], h.start[t] = take(fields), -math.Log(float64(fields))
		if term.distance == expr.R {
			h.start[t] = h.start[t]/2 - 0.5
		}
	}
	h.byField, h.byTerm, h.amplitudes, h.logNoise = take(fields), take(len(terms)), take(len(terms)), &take(1)[0]
	return h
}

// startingPoint shares the target's variance among the terms, and takes a tenth of it for noise.
func startingPoint(fields int) *hyperparameters {
	h := newHyperparameters(fields)
	floats.AddConst(-math.Log(float64(len(terms))), h.amplitudes)
	*h.logNoise, h.power = math.Log(0.1), 1
	return h
}

// average returns the mean of what was learned on several samples, which varies less than any one.
func average(several []*hyperparameters) *hyperparameters {
	mean, share := newHyperparameters(len(several[0].byField)), 1/float64(len(several))
	for _, h := range several {
		floats.AddScaled(mean.all, share, h.all)
		floats.AddScaled(mean.effects, share, h.effects)
		mean.power += share * h.power
	}
	return mean
}

func (h *hyperparameters) scale(t, f int) float64 {
	return math.Exp(h.start[t] + h.own[t][f] + h.byField[f] + h.byTerm[t])
}

func (h *hyperparameters) amplitude(t int) float64 { return math.Exp(h.amplitudes[t]) }

// noise has a floor that keeps the kernel matrix well clear of singular.
func (h *hyperparameters) noise() float64 {
	return math.Exp(*h.logNoise) + 1e-6*(1+math.Exp(slices.Max(h.amplitudes)))
}

// addScale adds to a gradient the derivative by the logarithm of one scale.
func (h *hyperparameters) addScale(t, f int, slope float64) {
	h.own[t][f] += slope
	h.byField[f] += slope
	h.byTerm[t] += slope
}

// addPrior adds to a gradient that of the log prior at a point.
func (h *hyperparameters) addPrior(at *hyperparameters) {
	for t := range terms {
		floats.AddScaled(h.own[t], -1/(ownPrior*ownPrior), at.own[t])
		h.amplitudes[t] -= max(0, at.amplitudes[t]) / (termPrior * termPrior)
	}
	floats.AddScaled(h.byField, -1/(fieldPrior*fieldPrior), at.byField)
	floats.AddScaled(h.byTerm, -1/(termPrior*termPrior), at.byTerm)
}

// roundedPower has two digits, and is 1 if the transform would hardly bend the target.
func (h *hyperparameters) roundedPower() float64 {
	if h.power > 0.9 {
		return 1
	}
	return math.Round(100*h.power) / 100
}
