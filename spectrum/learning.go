package spectrum

import (
	"cmp"
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/formula/zonal"
	"github.com/mercer-kernels/mercer/internal/numeric/ball"
)

// A Learning predicts what kernel ridge regression, (K+λI)α = y, learns from rows drawn uniformly on the sphere.
// It is an approximation to the mean over such samples, and no bound. It is safe for concurrent use.
//
// With M rows, the fit recovers the share ℓ_n = μ_n/(μ_n+κ) of the target's part of degree n, where κ solves
// M = Σ N_n ℓ_n + λ/κ (Canatar, Bordelon and Pehlevan; Simon, Dickens, Karkada and DeWeese).
type Learning struct {
	// All are logarithms, as N_n and μ_n soon leave the range of float64.
	levels []level // one for each degree computed, then some extrapolated
	known  int     // the degrees that were asked for
	lambda float64
	rest   float64 // the sum of the coefficients beyond the levels, which acts as more ridge
}

type level struct{ coefficient, mean float64 }

// Learning returns the predictions for the ridge λ, which may be 0. They depend on the later degrees too,
// so it expands the kernel further where the spectrum is too short to show its decay.
// It fails with an [*InvalidError] if the degrees that it sees refute the kernel.
func (s *Sphere) Learning(ctx context.Context, lambda float64) (*Learning, error) {
	if err := cmp.Or(checkSize("lambda", lambda), s.CheckValid()); err != nil {
		return nil, err
	}
	l := &Learning{known: len(s.Degrees), lambda: math.Log(lambda), rest: math.Inf(-1)}
	s, err := s.untilItDecays(ctx)
	if err != nil {
		return nil, err
	}
	for _, d := range s.Degrees {
		l.levels = append(l.levels, level{logOf(d.Coefficient.shown()), logOf(d.MeanEigenvalue.shown())})
	}
	l.extrapolate(s)
	return l, nil
}

// untilItDecays returns a spectrum whose later coefficients can be extrapolated, or the longest that is cheap.
func (s *Sphere) untilItDecays(ctx context.Context) (*Sphere, error) {
	const leastDegree = 20
	opts := Options{Radius: s.opts.Radius, Digits: 8, Effort: cmp.Or(s.opts.Effort, 1) / 16}
	for {
		last := len(s.Degrees) - 1
		if law := s.Decay().Law; law == finite || last == zonal.MaxDegree || last >= leastDegree && (law != unknown || s.Tail.Sign() == 0) {
			return s, nil
		}
		longer, err := OnSphere(ctx, s.k, s.Dim, min(max(2*last, leastDegree), zonal.MaxDegree), opts)
		if _, exhausted := errors.AsType[*effortError](err); exhausted {
			return s, nil
		}
		if err == nil {
			err = longer.CheckValid()
		}
		if err != nil {
			return nil, err
		}
		s = longer
	}
}

// extrapolate spreads the tail over later degrees, at the rate at which the known ones fall.
// Counting all of it as ridge would overstate the rows that the last of those need.
func (l *Learning) extrapolate(s *Sphere) {
	if s.Tail.x.IsZero() {
		return
	}
	tail, left := s.Tail.x.AbsUpper().Log2()*math.Ln2, 1.0
	if decay := s.Decay(); decay.Law != unknown {
		stride := 1
		if s.Degrees[decay.To-1].Coefficient.Sign() == 0 {
			stride = 2
		}
		for n := decay.To; n < 16*len(s.Degrees) && left > 0; n += stride {
			if n < len(s.Degrees) {
				continue
			}
			fall := float64(n-decay.To) * math.Log(decay.Ratio)
			if decay.Law == power {
				fall = -decay.Exponent * math.Log(float64(n)/float64(decay.To))
			}
			b := min(l.levels[decay.To].coefficient+fall, tail+math.Log(left))
			l.levels, left = append(l.levels, level{b, b - logMultiplicity(s.Dim, n)}), left-math.Exp(b-tail)
		}
	}
	if s.Tail.Sign() > 0 && left > 0 {
		l.rest = tail + math.Log(left)
	}
}

func logMultiplicity(dim, n int) float64 {
	factorial := func(m int) float64 {
		v, _ := math.Lgamma(float64(m + 1))
		return v
	}
	return math.Log(float64(2*n+dim-2)) + factorial(n+dim-3) - factorial(n) - factorial(dim-2)
}

func logSum(a, b float64) float64 {
	if math.IsInf(min(a, b), -1) {
		return max(a, b)
	}
	return max(a, b) + math.Log1p(math.Exp(-math.Abs(a-b)))
}

// logRows returns log M for log κ.
func (l *Learning) logRows(kappa float64) float64 {
	terms := append(make([]float64, 0, len(l.levels)+1), logSum(l.lambda, l.rest)-kappa)
	for _, v := range l.levels {
		terms = append(terms, v.coefficient-logSum(v.mean, kappa))
	}
	return floats.LogSumExp(terms)
}

// RowsToLearn returns, to three digits, the rows from which the fit recovers a share of one degree.
// It reports false if no number does, if the degree was not computed, or if the share is outside (0, 1).
func (l *Learning) RowsToLearn(degree int, share float64) (Value, bool) {
	if degree < 0 || degree >= l.known || math.IsInf(l.levels[degree].mean, -1) || !(share > 0 && share < 1) {
		return Value{}, false
	}
	rows := l.logRows(l.levels[degree].mean + math.Log((1-share)/share))
	return Value{x: ball.Prec(64).Exp(ball.Float(max(0, rows))), digits: 3, estimated: true}, true
}

// A Stage is the state of learning at one number of rows.
type Stage struct {
	// DegreesOfFreedom is the trace of K(K+λI)⁻¹: the effective number of parameters.
	DegreesOfFreedom float64
	// Learned holds, for each degree, the share of the target's part that the fit recovers on average.
	Learned []float64
	// Errors holds, for each degree, the mean square error on new points of fitting a
	// noiseless function of that degree with mean square 1. Predicting 0 would score 1.
	Errors []float64
	// Overfitting, at least 1, is the factor by which chance in the sample multiplies what is not learned.
	Overfitting float64
}

// At returns the stage at a positive number of rows.
func (l *Learning) At(rows float64) Stage {
	// Bisect log κ. With no ridge and more rows than features it has no root, and ends where all is learned.
	lo, hi := logSum(l.lambda, l.rest), logSum(l.lambda, l.rest)
	for _, v := range l.levels {
		hi = logSum(hi, v.coefficient)
		if math.IsInf(lo, -1) || v.mean < lo && !math.IsInf(v.mean, -1) {
			lo = v.mean
		}
	}
	if math.IsInf(hi, -1) {
		lo, hi = 0, 0
	}
	lo, hi = lo-max(0, math.Log(rows))-64, hi-math.Log(rows)
	for range 64 {
		if middle := (lo + hi) / 2; l.logRows(middle) > math.Log(rows) {
			lo = middle
		} else {
			hi = middle
		}
	}
	stage, kappa := Stage{DegreesOfFreedom: math.Exp(l.rest - hi)}, hi
	used := 0.0 // Σ N_n ℓ_n²
	for n, v := range l.levels {
		total := logSum(v.mean, kappa)
		share, modes := math.Exp(v.mean-total), math.Exp(v.coefficient-total)
		stage.DegreesOfFreedom, used = stage.DegreesOfFreedom+modes, used+modes*share
		if n < l.known {
			stage.Learned, stage.Errors = append(stage.Learned, share), append(stage.Errors, math.Exp(2*(kappa-total)))
		}
	}
	stage.Overfitting = rows / max(rows-used, rows*0x1p-52)
	floats.Scale(stage.Overfitting, stage.Errors)
	return stage
}

// TestError returns the mean square error on new points, against the target without its noise. The target
// has the mean square power[n] in degree n. A degree beyond the spectrum counts as not learned at all.
func (s Stage) TestError(power []float64, noiseVariance float64) float64 {
	sum := noiseVariance * (s.Overfitting - 1)
	for n, v := range power {
		if n < len(s.Errors) {
			sum += v * s.Errors[n]
		} else {
			sum += v * s.Overfitting
		}
	}
	return sum
}
