package auto

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/marginal"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// A batch is the working memory for a gradient on some rows.
type batch struct {
	points  [len(terms)]*data.Rows             // as each term sees the rows
	fields  [len(terms)][]int                  // of their columns
	values  [len(terms)]*linalg.Lower[float64] // of each term, without its amplitude
	pairs   *linalg.Lower[float64]             // the covariance, and later the objective's derivative by each entry
	inverse linalg.Matrix[float64]             // of the covariance
	alpha   linalg.Matrix[float64]             // the inverse times the outputs
	// The derivative is left·rightᵀ, less a share of the inverse. The inverse is the first columns of right.
	left, right linalg.Matrix[float64]
}

// gradient returns that of the objective on some rows.
//
// The outputs are taken for a Gaussian process with the covariance C = 1 + Σ amplitude·term + noise/weight. The
// objective mixes its log marginal likelihood with the log likelihood of each row when it is left out (Rasmussen and
// Williams, section 5.4). The first varies less from sample to sample. The second is what a model is judged by,
// and is not misled by a target that is far from Gaussian.
func (b *batch) gradient(ctx context.Context, s *search, h *hyperparameters, rows []int) (*hyperparameters, error) {
	ctx, release := resource.Scope(resource.Quiet(ctx))
	defer release()
	n, weights := len(rows), folds.Pick(s.weights, rows)
	if b.pairs == nil || b.pairs.Len() != n {
		b.pairs = linalg.NewLower[float64](n)
		for t := range terms {
			b.values[t] = linalg.NewLower[float64](n)
		}
	}
	points, fields := &b.points, &b.fields
	for t, term := range terms {
		var err error
		if points[t], fields[t], err = s.views[t].stretched(rows, func(f int) float64 { return h.scale(t, f) }); err != nil {
			return nil, err
		}
		if err := fill(ctx, b.values[t], term.value, points[t]); err != nil {
			return nil, err
		}
	}
	for i, w := range weights {
		row := b.pairs.Row(i)
		for j := range row {
			row[j] = 1
		}
		for t := range terms {
			linalg.Axpy(row, h.amplitude(t), b.values[t].Row(i))
		}
		row[i] += h.noise() / w
	}
	if err := b.pairs.Cholesky(ctx); err != nil {
		return nil, err
	}
	if err := errors.Join(b.pairs.Invert(ctx), b.differentiate(ctx, s.target, h.power, rows, weights)); err != nil {
		return nil, err
	}
	gradient := newHyperparameters(len(s.fields))
	for i, w := range weights {
		*gradient.logNoise += b.pairs.Row(i)[i] * math.Exp(*h.logNoise) / w
	}
	for t, term := range terms {
		v := b.values[t]
		for i := range n {
			gradient.amplitudes[t] += h.amplitude(t) * linalg.Dot(v.Row(i), b.pairs.Row(i))
		}
		if err := fill(ctx, v, term.slope, points[t]); err != nil {
			return nil, err
		}
		err := v.EachStrip(ctx, func(strip linalg.Matrix[float64], top int) error {
			for i, row := range strip.Vectors() {
				floats.Mul(row[:top+i], b.pairs.Row(top + i)[:top+i])
				clear(row[top+i:])
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		slopes, err := marginal.ColumnSlopes(ctx, term.distance, points[t], v)
		if err != nil {
			return nil, err
		}
		for j, f := range fields[t] {
			gradient.addScale(t, f, h.amplitude(t)*slopes[j])
		}
	}
	return gradient, nil
}

func fill(ctx context.Context, l *linalg.Lower[float64], k *kernel.Kernel, x *data.Rows) error {
	matrix, err := gram.New(ctx, k, x)
	if err != nil {
		return err
	}
	return kernelmatrix.Fill(ctx, l, kernelmatrix.Blocks[float64](ctx, matrix))
}

// differentiate replaces the inverse P of the covariance by the objective's derivative by each entry of the
// covariance on or below the diagonal.
//
// With α = Py, the marginal likelihood gives ½(ααᵀ − P). A row that is left out has the error e = αᵢ/Pᵢᵢ. If its
// log likelihood falls at the rate g with e, that gives ½(uαᵀ + αuᵀ) − P·diag(ge/Pᵢᵢ)·P, for u = P(g/Pᵢᵢ).
func (b *batch) differentiate(ctx context.Context, target target, power float64, rows []int, weights []float64) error {
	// Many outputs are far from independent, so they count as no more than a few.
	const mostOutputs = 3
	n, outputs, leftOut := len(rows), target.outputs(), target.leftOutShare()
	count := float64(min(outputs, mostOutputs))
	b.left.Resize(n, n+2*outputs)
	b.right.Resize(n, n+2*outputs)
	b.right.Slice(0, n, n, n+2*outputs).Clear()
	b.inverse = b.right.Slice(0, n, 0, n)
	for i := range n {
		copy(b.inverse.Row(i), b.pairs.Row(i))
		for j, v := range b.pairs.Row(i) {
			b.inverse.Data[j*b.inverse.Stride+i] = v
		}
	}
	y, alpha, u := target.encode(power, rows), b.right.Slice(0, n, n, n+outputs), b.right.Slice(0, n, n+outputs, n+2*outputs)
	if err := linalg.Mul(ctx, alpha, b.inverse, y); err != nil {
		return err
	}
	b.alpha = alpha
	errs := linalg.NewMatrix[float64](n, outputs)
	for i := range n {
		floats.ScaleTo(errs.Row(i), 1/b.inverse.Row(i)[i], alpha.Row(i))
	}
	rates, diagonal := target.lossRates(rows, y, errs, weights), make([]float64, n)
	for i := range n {
		floats.Scale(leftOut/b.inverse.Row(i)[i], rates.Row(i))
		diagonal[i] = -2 * floats.Dot(rates.Row(i), errs.Row(i))
	}
	if err := linalg.Mul(ctx, u, b.inverse, rates); err != nil {
		return err
	}
	for i, row := range b.left.Vectors() {
		floats.MulTo(row[:n], b.inverse.Row(i), diagonal)
		floats.AddScaledTo(row[n:n+outputs], u.Row(i), (1-leftOut)*count/float64(outputs), alpha.Row(i))
		copy(row[n+outputs:], alpha.Row(i))
	}
	return b.pairs.EachStrip(ctx, func(strip linalg.Matrix[float64], top int) error {
		for _, row := range strip.Vectors() {
			floats.Scale(-(1-leftOut)*count, row)
		}
		err := linalg.MulTransposed(ctx, strip, 1, b.left.Band(top, strip.Columns), b.right.Band(0, strip.Columns))
		for i, row := range strip.Vectors() {
			row[top+i] /= 2 // An entry below the diagonal also stands for the one above.
		}
		return err
	})
}

// stretched returns some rows with each field times its scale, and the field of each of their columns.
// It leaves out the columns that are 0 in all of them, as most categories of a long list are.
func (v *view) stretched(rows []int, scale func(field int) float64) (*data.Rows, []int, error) {
	var buffer, factors []float64
	var fields []int
	places := make([]int, v.Columns()) // counted from 1
	for _, i := range rows {
		row := v.RowIn(&buffer, i)
		for k, value := range row.Value {
			if j := row.Column(k); value != 0 && places[j] == 0 && v.spread[v.field[j]] > 0 {
				f := v.field[j]
				fields, factors = append(fields, f), append(factors, scale(f)/v.size[f])
				places[j] = len(fields)
			}
		}
	}
	width := max(1, len(fields))
	values := make([]float64, len(rows)*width)
	for at, i := range rows {
		row := v.RowIn(&buffer, i)
		for k, value := range row.Value {
			if place := places[row.Column(k)] - 1; place >= 0 {
				values[at*width+place] = value * factors[place]
			}
		}
	}
	for at := len(rows) - 1; at >= 0; at-- { // Products of rows far from the origin would lose their differences.
		floats.Sub(values[at*width:][:width], values[:width])
	}
	x, err := data.FromFlat(len(rows), width, values)
	return x, fields, err
}
