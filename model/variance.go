package model

import (
	"cmp"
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
//	Amplitude · (k(x, y) − ψ(x)·ψ(y) + M⁻¹ψ(x)·M⁻¹ψ(y) + Σ u(x)·u(y))
//
// Here ψ is the explicit features, or L⁻¹k(points, ·) for LLᵀ = K + diag(Diagonal), with K the kernel matrix of the points.
// With [Neighbours] the covariance is theirs, and there is no Diagonal, no Factor and no weight in Mean.
// L is not saved, since it takes 400 MB at 10,000 points. The first deviation that is asked for computes it.
type Variance struct {
	Amplitude float64
	Noise     float64   // the variance of an observation about the function
	Diagonal  []float64 // one for each point
	// Factor has the rows of the lower triangle M. An exact process has none, and lacks that term.
	Factor []float64
	// Mean has the functions u, by which the fitted constant and trend are uncertain. Each is a constant,
	// a coefficient for each column of the [Trend], and a weight for each point or feature.
	Mean [][]float64
}

// HasVariance reports whether the model is a Gaussian process.
func (m *Model) HasVariance() bool { return m.parts.Variance != nil }

var errNoVariance = errors.New("the model gives no standard deviations: only a Gaussian process for a quantity does")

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
	v, functions := p.Variance, p.functions()
	if p.Neighbours != nil {
		functions = 0
	}
	size := 1 + len(p.Trend.columns()) + functions
	if v != nil && (p.Readout != Values || len(p.Bias) != 1 || !v.fits(p.functions(), p.Features != nil || p.Neighbours != nil) ||
		slices.ContainsFunc(v.Mean, func(u []float64) bool { return len(u) != size || !allFinite(u) })) {
		return errors.New("the variance does not fit the model")
	}
	return nil
}

// fits reports whether v is that of some points, or of some explicit features.
func (v *Variance) fits(n int, explicit bool) bool {
	points := n
	if explicit {
		points = 0
	}
	return v != nil && n > 0 && len(v.Diagonal) == points && (len(v.Factor) == 0 || int64(len(v.Factor)) == int64(n)*int64(n+1)/2) &&
		v.Amplitude >= 0 && v.Noise >= 0 && allFinite([]float64{v.Amplitude, v.Noise}) && allFinite(v.Diagonal) && allFinite(v.Factor)
}

func (v *Variance) clone() *Variance {
	if v == nil {
		return nil
	}
	return &Variance{v.Amplitude, v.Noise, slices.Clone(v.Diagonal), slices.Clone(v.Factor), linalg.Clone(v.Mean)}
}

// meanSection has a payload for each function of [Variance.Mean].
var meanSection = section{
	tag: "MEAN", repeats: true,
	write: func(p *Parts, emit func([]byte)) error {
		for _, u := range cmp.Or(p.Variance, &Variance{}).Mean {
			emit(appendFloats(nil, u))
		}
		return nil
	},
	read: func(d *decoding, payload []byte) error {
		if d.Variance == nil {
			return errors.New("the uncertainty of the mean comes before any variance")
		}
		u, err := decodeFloats(payload)
		d.Variance.Mean = append(d.Variance.Mean, u)
		return err
	},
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
	return &Variance{Amplitude: v[1], Noise: v[2], Diagonal: v[3:end], Factor: v[end:]}, nil
}

// A posterior holds the factors of a [Variance].
type posterior struct {
	*Variance
	basis *functions.Basis
	trend *Trend
	l, m  *linalg.Lower[float64] // either may be nil
}

// bytes returns the memory of a posterior.
func (v *Variance) bytes() int64 {
	return linalg.LowerBytes[float64](len(v.Diagonal)) + linalg.LowerBytes[float64](int(math.Sqrt(2*float64(len(v.Factor)))))
}

func (v *Variance) take(ctx context.Context) error {
	return resource.Take(ctx, fmt.Sprintf("the variance of a process on %d points", len(v.Diagonal)), v.bytes())
}

func newPosterior(ctx context.Context, b *functions.Basis, v *Variance, trend *Trend) (p *posterior, err error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	p = &posterior{Variance: v, basis: b, trend: trend}
	if len(v.Factor) > 0 {
		p.m = linalg.Unpack(b.Len(), v.Factor)
	}
	if b.Points() == nil {
		return p, nil
	}
	if p.l, err = kernelmatrix.Of(ctx, b.Kernel(), b.Points()); err != nil {
		return nil, err
	}
	p.l.AddDiagonal(1, v.Diagonal)
	return p, p.l.Cholesky(ctx)
}

// factors debits the memory of a regression's posterior, which the first call builds.
func (m *Model) factors(ctx context.Context) (*posterior, error) {
	if err := m.parts.Variance.take(ctx); err != nil {
		return nil, err
	}
	return m.posteriors[0].get(func() (*posterior, error) {
		b, err := m.parts.basis(ctx)
		if err != nil {
			return nil, err
		}
		return newPosterior(ctx, b, m.parts.Variance, m.parts.Trend)
	})
}

// terms hands over u with the sign +1, ψ with −1 and M⁻¹ψ with +1, each as a row for each scaled row of x. It works in psi.
func (p *posterior) terms(ctx context.Context, psi *linalg.Matrix[float64], x *data.Rows, first int, use func(sign float64, rows linalg.Matrix[float64]) error) error {
	psi.Resize(x.Len(), p.basis.Len())
	if err := p.basis.Evaluate(ctx, psi.Data, psi.Stride, x, first); err != nil {
		return err
	}
	var buffer []float64
	u := linalg.NewMatrix[float64](x.Len(), len(p.Mean))
	for i := range x.Len() {
		for q, f := range p.Mean {
			u.Row(i)[q] = f[0] + p.trend.sum(x.RowIn(&buffer, i), f[1:]) + linalg.Dot(psi.Row(i), f[len(f)-psi.Columns:])
		}
	}
	err := use(1, u)
	if err == nil && p.l != nil {
		err = p.l.ForwardRows(ctx, *psi)
	}
	if err == nil {
		err = use(-1, *psi)
	}
	if err == nil && p.m != nil {
		if err = p.m.ForwardRows(ctx, *psi); err == nil {
			err = use(1, *psi)
		}
	}
	return err
}

// variances returns that of the function at each scaled row.
func (p *posterior) variances(ctx context.Context, x *data.Rows) ([]float64, error) {
	rowBytes := 8 * int64(p.basis.Len())
	batch := int(max(leastBatch, min(768, resource.Spare(ctx)/2/rowBytes)))
	err := resource.Take(ctx, "a batch of deviations", int64(batch)*rowBytes)
	var psi linalg.Matrix[float64]
	variances := kernelmatrix.Diagonal(p.basis.Kernel(), x)
	for first := 0; first < x.Len() && err == nil; first += batch {
		err = p.terms(ctx, &psi, x.Slice(first, min(x.Len(), first+batch)), first, func(sign float64, rows linalg.Matrix[float64]) error {
			for i := range rows.Rows {
				variances[first+i] = max(0, variances[first+i]+sign*linalg.Dot(rows.Row(i), rows.Row(i)))
			}
			return nil
		})
	}
	for i := range variances {
		variances[i] *= p.Amplitude
		if err == nil && !(variances[i] <= math.MaxFloat64) {
			err = fmt.Errorf("row %d: %w", i+1, errOverflow)
		}
	}
	return variances, err
}

// variances returns those of the function at some scaled rows.
func (m *Model) variances(ctx context.Context, x *data.Rows) ([]float64, error) {
	if m.parts.Neighbours != nil {
		return m.localVariances(ctx, x)
	}
	p, err := m.factors(ctx)
	if err != nil {
		return nil, err
	}
	return p.variances(ctx, x)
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
	variances, err := m.variances(ctx, x)
	for i, variance := range variances {
		if opts.Std {
			result.Std = append(result.Std, math.Sqrt(variance))
		}
		if opts.Interval > 0 {
			reach := math.Erfinv(opts.Interval) * math.Sqrt(2*(variance+m.parts.Variance.Noise))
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
	each := m.parts.functions()
	if near := m.parts.Neighbours; near != nil {
		each = (near.Nearest + 64) * (4 + 2*m.parts.Points.Columns())
	}
	if err := resource.Take(ctx, fmt.Sprintf("the covariance of %d rows", n), 8*int64(n)*int64(n+each)); err != nil || n == 0 {
		return nil, err
	}
	x, err := m.parts.Schema.Apply(x)
	if err != nil {
		return nil, err
	}
	if m.parts.Neighbours != nil {
		return m.localCovariance(ctx, x)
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
	err = p.terms(ctx, &psi, x, 0, func(sign float64, rows linalg.Matrix[float64]) error {
		return linalg.MulTransposed(ctx, c, sign, rows, rows)
	})
	for i := range n {
		for j := range i + 1 {
			c.Row(i)[j] *= m.parts.Variance.Amplitude
			c.Row(j)[i] = c.Row(i)[j]
		}
	}
	return c.Data, err
}
