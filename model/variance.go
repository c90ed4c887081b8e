package model

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/resource"
)

// A Variance makes a model's one output the mean of a Gaussian process, whose covariance is
//
//	Amplitude · (k(x, y) − ψ(x)·ψ(y) + M⁻¹ψ(x)·M⁻¹ψ(y))
//
// Here ψ is the explicit features, or L⁻¹k(points, ·) for LLᵀ = K + diag(Diagonal), with K the kernel matrix of the points.
// L is not saved, since it takes 400 MB at 10,000 points. The first deviation that is asked for computes it.
type Variance struct {
	Amplitude float64
	Noise     float64   // the variance of an observation about the function
	Diagonal  []float64 // one for each point
	// Factor has the rows of the lower triangle M. An exact process has none, and lacks that term.
	Factor []float64
}

// HasVariance reports whether the model is a Gaussian process.
func (m *Model) HasVariance() bool { return m.parts.Variance != nil }

var errNoVariance = errors.New("the model gives no standard deviations: only a Gaussian process does")

// CheckSpread returns the error that [Model.Predict] would give for [Options.Std] and [Options.Interval].
func (m *Model) CheckSpread(opts Options) error {
	if !(opts.Interval >= 0 && opts.Interval < 1) {
		return fmt.Errorf("the interval's probability is %v, but must lie between 0 and 1, as 0.95 does", opts.Interval)
	}
	if opts.Interval > 0 && !m.HasIntervals() {
		return ErrNoIntervals
	}
	if opts.Std && !m.HasVariance() {
		return errNoVariance
	}
	return nil
}

func (p *Parts) checkVariance() error {
	v, n := p.Variance, int64(p.functions())
	if v != nil && (p.Readout != Values || len(p.Bias) != 1 || n == 0 || len(v.Diagonal) != p.Points.Len() ||
		len(v.Factor) != 0 && int64(len(v.Factor)) != n*(n+1)/2 || v.Amplitude < 0 || v.Noise < 0 ||
		!allFinite([]float64{v.Amplitude, v.Noise}) || !allFinite(v.Diagonal) || !allFinite(v.Factor)) {
		return errors.New("the variance does not fit the model")
	}
	return nil
}

func (v *Variance) clone() *Variance {
	if v == nil {
		return nil
	}
	return &Variance{v.Amplitude, v.Noise, slices.Clone(v.Diagonal), slices.Clone(v.Factor)}
}

var varianceSection = section{
	tag: "VARI", check: (*Parts).checkVariance,
	write: func(p *Parts, emit func([]byte)) error {
		if p.Variance != nil {
			emit(p.Variance.encode())
		}
		return nil
	},
	read: func(d *decoding, payload []byte) (err error) {
		d.Variance, err = decodeVariance(payload)
		return err
	},
}

// encode gives the length of the diagonal, then the amplitude, the noise, the diagonal and the factor.
func (v *Variance) encode() []byte {
	b := appendFloats(little.AppendUint64(nil, uint64(len(v.Diagonal))), []float64{v.Amplitude, v.Noise})
	return appendFloats(appendFloats(b, v.Diagonal), v.Factor)
}

func decodeVariance(payload []byte) (*Variance, error) {
	v, err := decodeFloats(payload)
	if err != nil || len(v) < 3 || little.Uint64(payload) > uint64(len(v)-3) {
		return nil, errOddLength
	}
	end := 3 + little.Uint64(payload)
	return &Variance{v[1], v[2], v[3:end], v[end:]}, nil
}

// A posterior holds the factors of a [Variance].
type posterior struct {
	basis *functions.Basis
	l, m  *linalg.Lower[float64] // either may be nil
}

// factors debits the memory of the posterior, which the first call builds.
func (m *Model) factors(ctx context.Context) (*posterior, error) {
	parts, n, bytes := &m.parts, m.parts.functions(), int64(0)
	if parts.Features == nil {
		bytes += linalg.LowerBytes[float64](n)
	}
	if len(parts.Variance.Factor) > 0 {
		bytes += linalg.LowerBytes[float64](n)
	}
	if err := resource.Take(ctx, fmt.Sprintf("the variance of a model with %d points", n), bytes); err != nil {
		return nil, err
	}
	return m.posterior.get(func() (p *posterior, err error) {
		ctx, release := resource.Scope(ctx)
		defer release()
		p = &posterior{}
		if p.basis, err = parts.basis(ctx); err == nil && parts.Features == nil {
			if p.l, err = kernelmatrix.Of(ctx, parts.Kernel, parts.Points); err == nil {
				p.l.AddDiagonal(1, parts.Variance.Diagonal)
				err = p.l.Cholesky(ctx)
			}
		}
		if len(parts.Variance.Factor) > 0 {
			p.m = linalg.Unpack(n, parts.Variance.Factor)
		}
		return p, err
	})
}

// terms hands over ψ with the sign −1 and then M⁻¹ψ with +1, as a row of psi for each scaled row of x.
func (p *posterior) terms(ctx context.Context, psi *linalg.Matrix[float64], x *data.Rows, first int, use func(sign float64) error) error {
	psi.Resize(x.Len(), p.basis.Len())
	err := p.basis.Evaluate(ctx, psi.Data, psi.Stride, x, first)
	if err == nil && p.l != nil {
		err = p.l.ForwardRows(ctx, *psi)
	}
	if err == nil {
		err = use(-1)
	}
	if err == nil && p.m != nil {
		if err = p.m.ForwardRows(ctx, *psi); err == nil {
			err = use(1)
		}
	}
	return err
}

// addSpread fills in the standard deviations and the intervals for scaled rows, if they were asked for.
func (m *Model) addSpread(ctx context.Context, result *Predictions, x *data.Rows, opts Options) error {
	if v := m.parts.Intervals; v != nil && opts.Interval > 0 {
		if err := v.bound(result, x, opts.Interval); err != nil {
			return err
		}
		opts.Interval = 0
	}
	if !opts.Std && opts.Interval == 0 {
		return nil
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	p, err := m.factors(ctx)
	if err != nil {
		return err
	}
	rowBytes := 8 * int64(p.basis.Len())
	batch := int(max(leastBatch, min(768, resource.Spare(ctx)/2/rowBytes)))
	if err := resource.Take(ctx, "a batch of deviations", int64(batch)*rowBytes); err != nil {
		return err
	}
	var psi linalg.Matrix[float64]
	v, variances := m.parts.Variance, kernelmatrix.Diagonal(m.parts.Kernel, x)
	for first := 0; first < x.Len() && err == nil; first += batch {
		err = p.terms(ctx, &psi, x.Slice(first, min(x.Len(), first+batch)), first, func(sign float64) error {
			for i, row := range psi.Vectors() {
				variances[first+i] = max(0, variances[first+i]+sign*linalg.Dot(row, row))
			}
			return nil
		})
	}
	for i, variance := range variances {
		if variance *= v.Amplitude; err == nil && !(variance <= math.MaxFloat64) {
			err = fmt.Errorf("row %d: %w", i+1, errOverflow)
		}
		if opts.Std {
			result.Std = append(result.Std, math.Sqrt(variance))
		}
		if opts.Interval > 0 {
			reach := math.Erfinv(opts.Interval) * math.Sqrt(2*(variance+v.Noise))
			result.Lower, result.Upper = append(result.Lower, result.Values[i]-reach), append(result.Upper, result.Values[i]+reach)
		}
	}
	return err
}

// Covariance returns a Gaussian process's covariance of the function, without noise, between
// unscaled rows. That of rows i and j is at i*x.Len()+j.
func (m *Model) Covariance(ctx context.Context, x *data.Rows, _ Options) ([]float64, error) {
	if !m.HasVariance() {
		return nil, errNoVariance
	}
	if x == nil {
		return nil, errors.New("a covariance needs rows")
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	n := x.Len()
	if err := resource.Take(ctx, fmt.Sprintf("the covariance of %d rows", n), 8*int64(n)*int64(n+m.parts.functions())); err != nil || n == 0 {
		return nil, err
	}
	x, err := m.parts.Schema.Apply(x)
	if err != nil {
		return nil, err
	}
	p, err := m.factors(ctx)
	if err != nil {
		return nil, err
	}
	var psi linalg.Matrix[float64]
	c := linalg.NewMatrix[float64](n, n)
	if err := functions.OnPoints(m.parts.Kernel, x).Evaluate(ctx, c.Data, n, x, 0); err != nil {
		return nil, err
	}
	err = p.terms(ctx, &psi, x, 0, func(sign float64) error { return linalg.MulTransposed(ctx, c, sign, psi, psi) })
	for i := range n {
		for j := range i + 1 {
			c.Row(i)[j] *= m.parts.Variance.Amplitude
			c.Row(j)[i] = c.Row(i)[j]
		}
	}
	return c.Data, err
}
