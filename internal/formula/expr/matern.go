package expr

import (
	"math"
	"slices"
	"sync"
)

// matern returns M_ν(u) = 2^(1−ν)/Γ(ν) · |u|^ν K_ν(|u|), which falls from 1 at u = 0.
func matern(u, nu float64) float64 { return math.Exp(logMatern(math.Abs(u), nu)) }

// logMatern uses that M_ν(u) is the mean of exp(−u²/4G) for G of the law Gamma(ν). In x = log(G/ν) the integrand
// is entire and falls doubly exponentially, so the trapezoid rule around its peak converges geometrically.
func logMatern(u, nu float64) float64 {
	z := u * u / (4 * nu)
	switch {
	case !(nu > 0 && nu <= math.MaxFloat64) || math.IsNaN(u):
		return math.NaN()
	case z < 1e-300:
		return 0
	case u > 1e6:
		return math.Inf(-1)
	}
	exponent := func(x float64) float64 { return nu*(x-math.Expm1(x)) - z*math.Exp(-x) }
	curvature := math.Hypot(nu, u)
	peak, step := math.Log((nu+curvature)/(2*nu)), 1/math.Sqrt(25+2.5*curvature)
	top, sum := exponent(peak), 1.0
	for _, h := range [...]float64{step, -step} {
		var side, lost float64 // Kahan's sum, as a small ν has a long tail
		for k, term := 1.0, 1.0; term > 1e-19; k++ {
			term = math.Exp(exponent(peak+k*h) - top)
			next := side + (term - lost)
			side, lost = next, next-side-(term-lost)
		}
		sum += side
	}
	return min(0, top+math.Log(sum*step/gammaIntegral(nu)))
}

// gammaIntegral returns Γ(ν)·(e/ν)^ν, by Stirling's series where that is exact to rounding.
func gammaIntegral(nu float64) float64 {
	if nu < 16 {
		return math.Gamma(nu) * math.Exp(nu) / math.Pow(nu, nu)
	}
	w := 1 / (nu * nu)
	return math.Sqrt(2*math.Pi/nu) * math.Exp((1.0/12-w*(1.0/360-w*(1.0/1260-w*(1.0/1680-w/1188))))/nu)
}

// A MaternFit approximates M_ν(u) by exp(w·P(min(w, Top)/Centre − 1)) with w = |u|^Power.
// It is exact at 0, and past Top, where M_ν is below the tolerance, it keeps falling.
type MaternFit struct {
	Power, Centre, Top float64
	Terms              []float64 // of P, from the highest degree
}

type maternKey struct {
	nu     float64
	double bool
}

var maternFits struct {
	sync.Mutex
	known map[maternKey]MaternFit
}

// FitMatern returns the cheapest fit that is accurate in float64 or in float32. The caller must not change it.
//
// Near 0, log M_ν is a series in u² and u^2ν. A root of u makes both smooth enough for a polynomial: where
// square roots do, they cost far less than the logarithm and the exponential that any other power needs.
func FitMatern(nu float64, double bool) MaternFit {
	maternFits.Lock()
	defer maternFits.Unlock()
	key := maternKey{nu, double}
	if fit, ok := maternFits.known[key]; ok {
		return fit
	}
	if len(maternFits.known)%256 == 0 {
		maternFits.known = map[maternKey]MaternFit{}
	}
	tolerance, rounding := 1e-7, 0x1p-24
	if double {
		tolerance, rounding = 4e-15, 0x1p-53
	}
	reach := 8.0
	for logMatern(reach, nu) > math.Log(tolerance/16) {
		reach *= 1.1
	}
	// Each candidate is a power, and what it costs beside a term of the polynomial.
	candidates := [][2]float64{{2, 0}, {1, 5}, {0.5, 10}, {0.25, 15}}
	for _, near := range []float64{0.4, 0.28, 0.2} {
		candidates = append(candidates, [2]float64{2 * nu / math.Ceil(2*nu/near), 30})
	}
	var best MaternFit
	least := math.Inf(1)
	for _, c := range candidates {
		if c[1] >= least {
			break
		}
		centre := math.Pow(math.Sqrt(1+4*nu), c[0])
		fit, worst := fitMatern(nu, c[0], centre, reach, tolerance, rounding)
		// Where rounding in the polynomial limits the fit, another centre may balance its terms better.
		for _, shift := range []float64{0.8, 0.65, 1.2} {
			if worst <= 2*tolerance || worst > 1e3*tolerance {
				break
			}
			if other, less := fitMatern(nu, c[0], shift*centre, reach, tolerance, rounding); less < worst {
				fit, worst = other, less
			}
		}
		if cost := c[1] + float64(len(fit.Terms)) + 100*max(0, worst/tolerance-4); cost < least {
			best, least = fit, cost
		}
	}
	maternFits.known[key] = best
	return best
}

// fitMatern minimises the squared error of M_ν at Chebyshev's points. It adds the polynomials that are orthogonal
// there, by Stieltjes's recurrence, until it meets the tolerance. The error that it returns includes rounding.
func fitMatern(nu, power, centre, reach, tolerance, rounding float64) (fit MaternFit, worst float64) {
	const points, maxTerms = 160, 56
	fit, worst = MaternFit{Power: power, Centre: centre, Top: math.Pow(reach, power)}, math.Inf(1)
	var x, weight, residual, previous, current [points]float64
	for j := range x {
		w := fit.Top * (1 + math.Cos(math.Pi*(float64(j)+0.5)/points)) / 2
		x[j] = w/fit.Centre - 1
		value := logMatern(math.Pow(w, 1/power), nu)
		size := max(math.Exp(value), 30*tolerance) // the floor keeps a digit or two in the tail
		weight[j], residual[j], current[j] = size*w, size*value, size*w
	}
	var sum, before, terms [maxTerms + 1]float64 // in powers of x
	terms[0] = 1
	lastNorm := 1.0
	for n := range maxTerms {
		var norm, along, centre, miss, noise float64
		for j, p := range current {
			norm, along, centre = norm+p*p, along+p*residual[j], centre+x[j]*p*p
		}
		along, centre = along/norm, centre/norm
		for k := n + 1; k >= 0; k-- {
			sum[k] += along * terms[k]
			before[k] = -centre*terms[k] - norm/lastNorm*before[k]
			if k > 0 {
				before[k] += terms[k-1]
			}
		}
		for j, p := range current {
			residual[j] -= along * p
			previous[j], current[j] = p, (x[j]-centre)*p-norm/lastNorm*previous[j]
			size := 0.0
			for k := n; k >= 0; k-- {
				size = size*math.Abs(x[j]) + math.Abs(sum[k])
			}
			miss, noise = max(miss, math.Abs(residual[j])), max(noise, rounding*size*weight[j])
		}
		before, terms, lastNorm = terms, before, norm
		if miss+noise < worst {
			fit.Terms, worst = slices.Clone(sum[:n+1]), miss+noise
		}
		if miss <= tolerance {
			break
		}
	}
	slices.Reverse(fit.Terms)
	return fit, worst
}
