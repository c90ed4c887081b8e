// Package logistic holds the logistic function, and its mean over a Gaussian.
package logistic

import "math"

// At returns 1/(1 + exp(−v)).
func At(v float64) float64 { return 1 / (1 + math.Exp(-v)) }

// Log returns the logarithm of [At], which stays finite.
func Log(v float64) float64 { return min(v, 0) - math.Log1p(math.Exp(-math.Abs(v))) }

// Moderated returns the logit of the mean of the logistic function of a Gaussian. The trapezoid rule runs
// over the narrower of the two distributions, and is good to 1e-6.
func Moderated(mean, variance float64) float64 {
	const step = 0.75
	low, deviation, p := -math.Abs(mean), math.Sqrt(variance), 0.0
	if deviation < 1.5 {
		for z := -7.5; z <= 7.5; z += step {
			p += math.Exp(-z*z/2) / math.Sqrt(2*math.Pi) * At(low+deviation*z)
		}
	} else {
		for u := -30.0; u <= 30; u += step {
			p += math.Erfc((u-low)/deviation/math.Sqrt2) / 2 / (2 + 2*math.Cosh(u))
		}
	}
	p = max(1e-300, min(0.5, p*step))
	return math.Copysign(math.Log((1-p)/p), mean)
}
