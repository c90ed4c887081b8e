package machines

import "math"

// cautiousSigmoid is fitSigmoid for classes of any size. With a small one, Platt's targets alone would move the
// boundary until that class is never the likelier. So the offset stays 0, as in the vote, unless the rows speak against it.
// Class weights multiply the odds, whose logarithm they raise by shift.
func cautiousSigmoid(outputs, targets, counts []float64, shift float64) (slope, offset float64) {
	const small, evidence = 50, 2 // rows, and units of log likelihood
	slope, offset = fitSigmoid(outputs, targets, counts, nil)
	if negative, positive := sideWeights(targets, counts); min(negative, positive) >= small {
		return slope, offset + shift
	}
	plain, _ := fitSigmoid(outputs, targets, counts, new(-shift))
	gain := 0.0
	for i, w := range counts {
		loss := func(z float64) float64 { return max(0, -targets[i]*z) + math.Log1p(math.Exp(-math.Abs(z))) }
		gain += w * (loss(plain*outputs[i]-shift) - loss(slope*outputs[i]+offset))
	}
	if gain > evidence {
		return slope, offset + shift
	}
	return plain, 0
}

// fitSigmoid fits P(target is 1) = 1 / (1 + exp(−slope·output − offset)) by maximum likelihood, with
// Platt's targets, which lie just inside 0 and 1. It takes Newton steps with backtracking, as Lin, Lin
// and Weng (2007) do. The slope is never negative: if the best one is, the likelihood being concave,
// the best that remains is 0. The offset is fixed, unless that is nil.
func fitSigmoid(outputs, targets, counts []float64, fixed *float64) (slope, offset float64) {
	negative, positive := sideWeights(targets, counts)
	total, low, high := negative+positive, 1/(negative+2), (positive+1)/(positive+2)
	if total == 0 {
		return 0, 0
	}
	// measure returns the mean loss, its gradient, and the entries of its Hessian.
	measure := func(slope, offset float64) (loss float64, g [2]float64, h [3]float64) {
		// The terms log(1 + e) of a run of equal weights take one logarithm, of their product.
		run, product := 0.0, 1.0
		for i, count := range counts {
			if count == 0 {
				continue
			}
			w, x, want := count/total, outputs[i], high
			if w != run || product > 1e300 {
				loss, run, product = loss+run*math.Log(product), w, 1
			}
			if targets[i] < 0 {
				want = low
			}
			z := slope*x + offset
			e := math.Exp(-math.Abs(z))
			p := 1 / (1 + e)
			curvature := w * e * p * p
			if z < 0 {
				p *= e
			}
			loss, product = loss+w*(max(z, 0)-want*z), product*(1+e)
			g[0], g[1] = g[0]+w*(p-want)*x, g[1]+w*(p-want)
			h[0], h[1], h[2] = h[0]+curvature*x*x, h[1]+curvature*x, h[2]+curvature
		}
		return loss + run*math.Log(product), g, h
	}
	mean := (negative*low + positive*high) / total
	flat := math.Log(mean / (1 - mean))
	if fixed != nil {
		flat, offset = *fixed, *fixed
	}
	// A slope of 2 suits most margins, and is the start if it beats a flat line.
	slope = 2
	loss, g, h := measure(slope, offset)
	if !(loss < max(flat, 0)-mean*flat+math.Log1p(math.Exp(-math.Abs(flat)))) {
		slope, offset = 0, flat
		loss, g, h = measure(slope, offset)
	}
	for range 100 {
		const damping = 1e-14
		a, b, c := h[0]+damping, h[1], h[2]+damping
		if fixed != nil {
			b, g[1] = 0, 0
		}
		step := [2]float64{(b*g[1] - c*g[0]) / (a*c - b*b), (b*g[0] - a*g[1]) / (a*c - b*b)}
		descent := g[0]*step[0] + g[1]*step[1]
		if !(descent < -1e-9) {
			break
		}
		length := 1.0
		for ; length > 1e-10; length /= 2 {
			var next float64
			next, g, h = measure(slope+length*step[0], offset+length*step[1])
			if next < loss+1e-4*length*descent {
				slope, offset, loss = slope+length*step[0], offset+length*step[1], next
				break
			}
		}
		if length <= 1e-10 {
			break
		}
	}
	if slope <= 0 {
		return 0, flat
	}
	return slope, offset
}
