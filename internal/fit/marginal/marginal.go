// Package marginal learns a kernel's parameters and the scales of its columns by maximising a marginal likelihood.
//
// The likelihood is that of a Gaussian process whose covariance is amplitude·(K + ratio·W⁻¹), for the kernel
// matrix K and the diagonal matrix W of the rows' weights. The search works on logarithms. It tries
// several starts on a few rows, and carries the best of them to ever more.
package marginal

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// Options adjust [Learn].
type Options struct {
	Likelihood Factory
	Rows       int  // the most that are learned from
	DropCopies bool // see [WithoutCopies]
	Classes    bool // the target holds labels
	Variances
	Mean  *float64 // nil if it is fitted
	Trend []int    // the coordinates in which the mean is linear
	// Start has the first value of some parameters, or of the noise or the amplitude. They are left out of the scans.
	Start map[string]float64

	// advisory is set if the scales serve another learner. They then have a prior, and any kernel will do.
	advisory bool
}

// Variances are the noise and the amplitude in the target's unit. One that is nil is learned.
type Variances struct{ Noise, Amplitude *float64 }

// LearnsRatio reports whether the ratio of the noise to the amplitude is free.
func (v Variances) LearnsRatio() bool { return v.Noise == nil || v.Amplitude == nil && *v.Noise > 0 }

// At returns the noise ratio and the amplitude when a ratio is proposed. An amplitude of 0 is left to [Profile].
func (v Variances) At(proposed float64) (ratio, amplitude float64) {
	switch {
	case v.Noise != nil && v.Amplitude != nil:
		return *v.Noise / *v.Amplitude, *v.Amplitude
	case v.Amplitude != nil:
		return proposed, *v.Amplitude
	case v.Noise == nil:
		return proposed, 0
	case *v.Noise == 0:
		return 0, 0
	}
	return proposed, *v.Noise / proposed
}

// A Result is what was learned, besides the kernel and the scaling.
type Result struct {
	Values    map[string]float64 // of the formula's parameters
	Ratio     float64            // of the noise to the amplitude
	Amplitude float64            // in the target's unit, or 0 if it is left to [Profile]
	Flat      bool               // the targets are all equal, so nothing was learned

	space *space
	point []float64
}

// flatRatio is the noise ratio for targets that are all equal.
const flatRatio = 1e-6

// NoCovariance returns the error for a kernel whose matrix could not be factored with any noise that was allowed.
func NoCovariance(k *kernel.Kernel) error {
	return fmt.Errorf("kernel %s is not a covariance on these rows at any values that were tried: check it, scale the data, or allow more noise", k)
}

// Learn maximises the likelihood of some targets. The problem stays as it is until [Result.Settle].
func Learn(ctx context.Context, p *prepare.Problem, targets []data.Target, opts Options) (*Result, error) {
	scoped, release := resource.Scope(ctx)
	defer release()
	rows, err := draw(scoped, p, targets, opts)
	if err != nil {
		return nil, err
	}
	r := &Result{}
	if r.space, err = newSpace(scoped, p.Kernel, expr.Of(p.Kernel), p.Schema, rows, opts); err == nil && opts.advisory {
		r.space, err = r.space.standIn(scoped, rows)
	}
	if err != nil {
		return nil, err
	}
	r.point, err = r.space.search(scoped, rows)
	release()
	if err != nil || r.point != nil {
		return r, err
	}
	r.point = r.space.origin
	return nil, r.explain(ctx, p)
}

// explain says why no point has a likelihood.
func (r *Result) explain(ctx context.Context, p *prepare.Problem) error {
	if err := r.Settle(ctx, p); err != nil {
		return err
	}
	if p.Rows != nil { // In their own order, an error names the right rows.
		if _, err := kernelmatrix.Of(ctx, p.Kernel, p.Rows.Slice(0, min(p.Len, scannedRows))); err != nil {
			return err
		}
	}
	return NoCovariance(r.space.kernel)
}

// Settle fills in the result, and gives the problem the kernel and the scaling that were learned.
func (r *Result) Settle(ctx context.Context, p *prepare.Problem) error {
	s := r.space
	r.Values, r.Flat = s.roundedValues(r.point), s.spread == 0
	r.Ratio, r.Amplitude = s.At(math.Exp(r.point[len(r.point)-1]))
	if r.Flat { // Only the target's size tells its unit.
		r.Amplitude = *cmp.Or(s.Amplitude, new(min(1e300, max(1e-300, cmp.Or(s.means[0]*s.means[0], 1)))))
		r.Ratio = *cmp.Or(s.Noise, new(flatRatio*r.Amplitude)) / r.Amplitude
	}
	k, schema, lengths, err := s.write(r.point, r.Values)
	if err != nil {
		return err
	}
	p.Lengths = lengths
	return p.Settle(ctx, k, schema)
}

// Profile returns the log likelihood of n targets, given the quadratic form and the log determinant of their
// covariance at amplitude 1. An amplitude of 0 stands for the best, and the one that was used is returned.
func Profile(amplitude, form, logDeterminant, n float64) (used, logLikelihood float64) {
	if amplitude == 0 {
		amplitude = max(form/n, 0x1p-900)
	}
	return amplitude, -(form/amplitude + n*(math.Log(2*math.Pi)+math.Log(amplitude)) + logDeterminant) / 2
}
