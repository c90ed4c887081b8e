package model

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
)

var errNoVariance = errors.New("the model gives no standard deviations: only a Gaussian process for a quantity does")

// Check returns the error that [Model.Predict] would give for options that the model cannot serve.
func (m *Model) Check(opts Options) error {
	if opts.Probability && !m.parts().HasProbabilities() {
		return ErrNoProbabilities
	}
	if !(opts.Interval >= 0 && opts.Interval < 1) {
		return fmt.Errorf("the interval's probability is %v, but must lie between 0 and 1, as 0.95 does", opts.Interval)
	}
	if opts.Interval > 0 && !m.parts().HasIntervals() {
		return ErrNoIntervals
	}
	if opts.Std && !m.parts().HasVariance() {
		return errNoVariance
	}
	return nil
}

// A posterior holds the factors of a [Variance].
type posterior struct {
	*fitted.Variance
	basis *functions.Basis
	trend *fitted.Trend
	l, m  *linalg.Lower[float64] // either may be nil
}

// factorBytes returns the memory of a posterior.
func factorBytes(v *fitted.Variance) int64 {
	return linalg.LowerBytes[float64](len(v.Diagonal)) + linalg.LowerBytes[float64](int(math.Sqrt(2*float64(len(v.Factor)))))
}

func takeFactors(ctx context.Context, v *fitted.Variance) error {
	return resource.Take(ctx, fmt.Sprintf("the variance of a process on %d points", len(v.Diagonal)), factorBytes(v))
}

func newPosterior(ctx context.Context, b *functions.Basis, v *fitted.Variance, trend *fitted.Trend) (p *posterior, err error) {
	ctx, release := resource.Scope(ctx)
	defer release()
	p = &posterior{Variance: v, basis: b, trend: trend, l: v.Cholesky}
	if len(v.Factor) > 0 {
		p.m = linalg.Unpack(b.Len(), v.Factor)
	}
	if b.Points() == nil || p.l != nil {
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
	if err := takeFactors(ctx, m.parts().Variance); err != nil {
		return nil, err
	}
	return m.posteriorCache()[0].Get(func() (*posterior, error) {
		b, err := basisOf(ctx, m.parts())
		if err != nil {
			return nil, err
		}
		return newPosterior(ctx, b, m.parts().Variance, m.parts().Trend)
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
			u.Row(i)[q] = f[0] + p.trend.Sum(x.RowIn(&buffer, i), f[1:]) + linalg.Dot(psi.Row(i), f[len(f)-psi.Columns:])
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
	if m.parts().Neighbours != nil {
		return m.localVariances(ctx, nil, x)
	}
	p, err := m.factors(ctx)
	if err != nil {
		return nil, err
	}
	return p.variances(ctx, x)
}

// addSpread fills in the standard deviations and the intervals for scaled rows, if they were asked for.
// The function's variances there are nil unless they are known.
func (m *Model) addSpread(ctx context.Context, result *Predictions, x *data.Rows, variances []float64, opts Options) (err error) {
	if v := m.parts().Intervals; v != nil && opts.Interval > 0 {
		if err := bound(v, result, x, opts.Interval); err != nil {
			return err
		}
		opts.Interval = 0
	}
	if !opts.Std && opts.Interval == 0 {
		return nil
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	if variances == nil {
		variances, err = m.variances(ctx, x)
	}
	unseen := m.unseenEffects(x)
	for i, variance := range variances {
		for _, added := range unseen {
			variance += added[i] * added[i]
		}
		if opts.Std {
			result.Std = append(result.Std, math.Sqrt(variance))
		}
		if opts.Interval > 0 {
			reach := math.Erfinv(opts.Interval) * math.Sqrt(2*(variance+m.parts().Variance.Noise))
			result.Lower, result.Upper = append(result.Lower, result.Values[i]-reach), append(result.Upper, result.Values[i]+reach)
		}
	}
	return err
}

// Covariance returns a Gaussian process's covariance of the function, without noise, between
// unscaled rows. That of rows i and j is at i*x.Len()+j.
func (m *Model) Covariance(ctx context.Context, x *data.Rows, _ Options) ([]float64, error) {
	if !m.parts().HasVariance() {
		return nil, errNoVariance
	}
	if x == nil {
		return nil, errors.New("a covariance needs rows")
	}
	ctx, release := resource.Scope(ctx)
	defer release()
	n := x.Len()
	each := m.parts().Functions()
	if near := m.parts().Neighbours; near != nil {
		each = (near.Nearest + 64) * (4 + 2*m.parts().Points.Columns())
	}
	if err := resource.Take(ctx, fmt.Sprintf("the covariance of %d rows", n), 8*int64(n)*int64(n+each)); err != nil || n == 0 {
		return nil, err
	}
	x, err := m.parts().Schema.Apply(x)
	if err != nil {
		return nil, err
	}
	c, err := m.covariance(ctx, x)
	for _, added := range m.unseenEffects(x) {
		for at := range c {
			c[at] += added[at/n] * added[at%n]
		}
	}
	return c, err
}

// covariance returns that of the function between some scaled rows.
func (m *Model) covariance(ctx context.Context, x *data.Rows) ([]float64, error) {
	if m.parts().Neighbours != nil {
		return m.localCovariance(ctx, x)
	}
	n := x.Len()
	p, err := m.factors(ctx)
	if err != nil {
		return nil, err
	}
	var psi linalg.Matrix[float64]
	c := linalg.NewMatrix[float64](n, n)
	if err := functions.OnPoints(m.parts().Kernel, x).Evaluate(ctx, c.Data, n, x, 0); err != nil {
		return nil, err
	}
	err = p.terms(ctx, &psi, x, 0, func(sign float64, rows linalg.Matrix[float64]) error {
		return linalg.MulTransposed(ctx, c, sign, rows, rows)
	})
	for i := range n {
		for j := range i + 1 {
			c.Row(i)[j] *= m.parts().Variance.Amplitude
			c.Row(j)[i] = c.Row(i)[j]
		}
	}
	return c.Data, err
}
