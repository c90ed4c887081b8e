package logistic

import (
	"math"
	"slices"
)

// Softmax turns the logits of some classes into their probabilities, in place.
func Softmax(p []float64) {
	most, sum := slices.Max(p), 0.0
	for k, logit := range p {
		p[k] = math.Exp(logit - most)
		sum += p[k]
	}
	for k := range p {
		p[k] /= sum
	}
}
