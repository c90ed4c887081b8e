// Package marginal learns a kernel's parameters and the scales of its columns by maximising a marginal likelihood.
//
// The likelihood is that of a Gaussian process whose covariance is amplitude·(K + ratio·W⁻¹), for the kernel
// matrix K and the diagonal matrix W of the rows' weights. The search works on logarithms. It tries
// several starts on a few rows, and carries the best of them to ever more.
package marginal

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/resource"
)

// Options adjust [Learn].
type Options struct {
	Rows int // the most that are learned from
	Variances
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
}

// A CovarianceError reports a kernel whose matrix could not be factored with any noise that was allowed.
type CovarianceError struct{ Kernel *kernel.Kernel }

func (e *CovarianceError) Error() string {
	return fmt.Sprintf("kernel %s is not a covariance on these rows at any values that were tried: check it, scale the data, or allow more noise", e.Kernel)
}

// Learn maximises the likelihood of the targets y, and settles the problem on the resulting kernel and scaling.
func Learn(ctx context.Context, p *prepare.Problem, y data.Target, opts Options) (*Result, error) {
	scoped, release := resource.Scope(ctx)
	defer release()
	rows, err := draw(scoped, p, y, opts.Rows)
	if err != nil {
		return nil, err
	}
	if opts.Noise == nil {
		weights, _ := WithoutCopies(rows.Rows, rows.Targets[0], rows.Weights)
		rows = rows.Select(slices.DeleteFunc(kernelmatrix.Span(0, len(weights)), func(i int) bool { return weights[i] == 0 }))
	}
	s, err := newSpace(p.Kernel, p.Schema, &rows, opts)
	if err != nil {
		return nil, err
	}
	point, err := s.search(scoped, rows)
	release()
	if err != nil {
		return nil, err
	}
	if point == nil {
		return nil, explain(ctx, p, s)
	}
	if s.spread == 0 && opts.Amplitude == nil {
		resource.Notef(ctx, "the target never varies, so the deviations are only a guess from its size")
	}
	return s.settle(ctx, p, point)
}

// explain says why no point has a likelihood.
func explain(ctx context.Context, p *prepare.Problem, s *space) error {
	_, err := s.settle(ctx, p, s.origin)
	if err == nil && p.Rows != nil { // In their own order, an error names the right rows.
		if _, fault := kernelmatrix.Of(ctx, p.Kernel, p.Rows.Slice(0, min(p.Len, scannedRows))); gram.IsUndefined(fault) {
			return fault
		}
	}
	if err != nil {
		return err
	}
	return &CovarianceError{s.kernel}
}

// draw returns all the rows, or a sample of some size, in random order.
func draw(ctx context.Context, p *prepare.Problem, y data.Target, size int) (solve.Batch, error) {
	var parts []*data.Rows
	rng, all := rand.New(rand.NewPCG(p.Seed, 4)), solve.Batch{Targets: make([][]float64, 1)}
	wanted, left := min(size, p.Len), p.Len
	err := p.Each(resource.Quiet(ctx), func(_ context.Context, b prepare.Batch) error {
		values, err := b.Targets[0].Values()
		if err != nil {
			return err
		}
		var taken []int
		for i := range values {
			if left > 0 && rng.IntN(left) < wanted {
				taken, wanted = append(taken, i), wanted-1
				all.Targets[0], all.Weights = append(all.Targets[0], values[i]), append(all.Weights, b.Weights[i])
			}
			left--
		}
		if b.Scaled.Columns() != p.Schema.Columns() {
			return errors.New("a later pass over the data has columns that the first lacked")
		}
		parts = append(parts, b.Scaled.Select(taken))
		return nil
	}, y)
	if err != nil {
		return all, err
	}
	all.Rows = data.Concat(parts...)
	return all.Select(rng.Perm(all.Rows.Len())), resource.Take(ctx, "the rows to learn from", 3*all.Rows.Bytes())
}

// WithoutCopies gives the weight 0 to each copy of an earlier row with its target. Taken for repeated
// measurements, copies would show that there is no noise. Where the target has few values, measurements
// also agree by chance, and then rows are copies only if equal rows hardly ever disagree.
func WithoutCopies(x *data.Rows, y, weights []float64) (_ []float64, copies int) {
	type observation struct {
		row    uint64
		target float64
	}
	keys, weights := x.Keys(0), slices.Clone(weights)
	if weights == nil {
		weights = slices.Repeat([]float64{1}, len(y))
	}
	first, rows, targets, values := map[observation]int{}, map[uint64]int{}, map[uint64]int{}, map[float64]bool{}
	for i, key := range keys {
		if weights[i] == 0 {
			continue
		}
		if _, seen := first[observation{key, y[i]}]; !seen {
			first[observation{key, y[i]}] = i
			targets[key]++
		}
		rows[key]++
		values[y[i]] = true
	}
	agree, disagree := 0, 0
	for key, count := range rows {
		if targets[key] > 1 {
			disagree++
		} else if count > 1 {
			agree++
		}
	}
	continuous := len(first) > 20 && 10*len(values) > 9*len(first)
	for i, key := range keys {
		if weights[i] > 0 && first[observation{key, y[i]}] != i && (continuous || targets[key] == 1 && agree > 10*disagree) {
			weights[i], copies = 0, copies+1
		}
	}
	return weights, copies
}

// Profile returns the log likelihood of n targets, given the quadratic form and the log determinant of their
// covariance at amplitude 1. An amplitude of 0 stands for the best, and the one that was used is returned.
func Profile(amplitude, form, logDeterminant, n float64) (used, logLikelihood float64) {
	if amplitude == 0 {
		amplitude = max(form/n, 0x1p-900)
	}
	return amplitude, -(form/amplitude + n*(math.Log(2*math.Pi)+math.Log(amplitude)) + logDeterminant) / 2
}
