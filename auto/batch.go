package auto

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A batch is the working memory for a gradient on some rows.
type batch[T simd.Float] struct {
	clouds         [len(terms)]cloud[T]
	values, slopes [len(terms)]triangle[T] // of each term, without its amplitude
	work           triangle[T]
	factor         *linalg.Lower[T] // the covariance, and later its inverse
	inverse, alpha linalg.Matrix[T] // and the inverse times the outputs
	// The objective's derivative by the covariance is left·right, less a share of the inverse. A row of left is that
	// of the inverse times diagonal, and then that of tail. The inverse is the first rows of right.
	diagonal    []T
	tail, right linalg.Matrix[T]
	packed      panels[T] // right
}

// taskRows are the rows of a batch that one task takes.
const taskRows = 8 * bandRows

// gradient returns that of the objective on some rows.
//
// The outputs are taken for a Gaussian process with the covariance C = 1 + Σ amplitude·term + noise/weight. The
// objective mixes its log marginal likelihood with the log likelihood of each row when it is left out (Rasmussen and
// Williams, section 5.4). The first varies less from sample to sample. The second is what a model is judged by,
// and is not misled by a target that is far from Gaussian.
func (b *batch[T]) gradient(ctx context.Context, s *search, h *hyperparameters, rows []int) (*hyperparameters, error) {
	n, weights := len(rows), folds.Pick(s.weights, rows)
	if b.factor == nil || b.factor.Len() != n {
		b.factor = linalg.NewLower[T](n)
	}
	b.work.resize(n)
	err := parallel.For(ctx, len(terms), func(t int) error {
		b.values[t].resize(n)
		b.slopes[t].resize(n)
		b.clouds[t].set(terms[t].distance, s.views[t], rows, func(f int) float64 { return h.scale(t, f) })
		return nil
	})
	if err == nil {
		err = b.invert(ctx, h, weights)
	}
	if err == nil {
		err = b.differentiate(ctx, s.target, h.power, rows, weights)
	}
	if err != nil {
		return nil, err
	}
	parts := make([]*hyperparameters, (n+taskRows-1)/taskRows)
	err = parallel.Ranges(ctx, n, taskRows, func(from, to int) error {
		parts[from/taskRows] = b.sum(h, weights, inverseShare(s.target), from, to)
		return nil
	})
	for i := 1; i < len(parts) && err == nil; i++ {
		floats.Add(parts[0].all, parts[i].all)
	}
	return parts[0], err
}

// invert evaluates the terms, and finds the inverse of the covariance.
func (b *batch[T]) invert(ctx context.Context, h *hyperparameters, weights []float64) error {
	add, noise := routines[T]().Maps[simd.Add], h.noise()
	err := parallel.Ranges(ctx, len(weights), taskRows, func(from, to int) error {
		for top := from; top < to; top += bandRows {
			k := top / bandRows
			sum := b.work.bands[k]
			for t := range terms {
				b.clouds[t].evaluate(b.values[t].bands[k], b.slopes[t].bands[k], sum, b.clouds[t].points, top)
			}
			add(sum, b.values[0].bands[k], b.values[1].bands[k], simd.Local(&[4]T{T(h.amplitude(0)), 1, T(h.amplitude(1))}), nil, 0)
			for t := 2; t < len(terms); t++ {
				add(sum, sum, b.values[t].bands[k], simd.Local(&[4]T{1, 0, T(h.amplitude(t))}), nil, 0)
			}
			for i := top; i < min(to, top+bandRows); i++ {
				copy(b.factor.Row(i), sum[(i-top)*bandWidth(top):])
				b.factor.Row(i)[i] += T(noise / weights[i])
			}
		}
		return nil
	})
	if err == nil {
		err = b.factor.Cholesky(ctx)
	}
	if err == nil {
		err = b.factor.Invert(ctx)
	}
	return err
}

// inverseShare is the weight of the marginal likelihood's determinant. Many outputs are far from independent,
// so they count as no more than a few.
func inverseShare(target target) float64 {
	const mostOutputs = 3
	return (1 - target.leftOutShare()) * float64(min(target.outputs(), mostOutputs))
}

// differentiate finds the factors of the objective's derivative by the covariance, from its inverse P.
//
// With α = Py, the marginal likelihood gives ½(ααᵀ − P). A row that is left out has the error e = αᵢ/Pᵢᵢ. If its
// log likelihood falls at the rate g with e, that gives ½(uαᵀ + αuᵀ) − P·diag(ge/Pᵢᵢ)·P, for u = P(g/Pᵢᵢ).
func (b *batch[T]) differentiate(ctx context.Context, target target, power float64, rows []int, weights []float64) error {
	n, outputs := len(rows), target.outputs()
	b.right.Resize(n+2*outputs, n)
	b.inverse = b.right.Band(0, n)
	mirror(b.inverse, b.factor)
	b.tail = linalg.NewMatrix[T](n, 2*outputs)
	u, given := b.tail.Slice(0, n, 0, outputs), linalg.NewMatrix[T](n, outputs)
	b.alpha = b.tail.Slice(0, n, outputs, 2*outputs)

	y, errs := target.encode(power, rows), linalg.NewMatrix[float64](n, outputs)
	linalg.Convert(given, y)
	if err := b.solve(ctx, b.alpha, given); err != nil {
		return err
	}
	linalg.Convert(errs, b.alpha)
	for i := range n {
		floats.Scale(1/float64(b.inverse.Row(i)[i]), errs.Row(i))
	}
	rates := target.lossRates(rows, y, errs, weights)
	b.diagonal = make([]T, simd.RoundUp(n, simd.Block))
	for i := range n {
		floats.Scale(target.leftOutShare()/float64(b.inverse.Row(i)[i]), rates.Row(i))
		b.diagonal[i] = T(-2 * floats.Dot(rates.Row(i), errs.Row(i)))
	}
	linalg.Convert(given, rates)
	if err := b.solve(ctx, u, given); err != nil {
		return err
	}
	linalg.Transpose(b.right.Band(n, n+outputs), 1, b.alpha)
	linalg.Transpose(b.right.Band(n+outputs, n+2*outputs), 1, u)
	share := T(inverseShare(target) / float64(outputs))
	for i := range n {
		for o, alpha := range b.alpha.Row(i) {
			u.Row(i)[o] += share * alpha
		}
	}
	b.packed.pack(b.right)
	return nil
}

// solve sets dst, which is 0, to the inverse times y.
func (b *batch[T]) solve(ctx context.Context, dst, y linalg.Matrix[T]) error {
	if y.Columns > 1 {
		return linalg.Mul(ctx, dst, b.inverse, y)
	}
	for i := range y.Rows {
		dst.Row(i)[0] = linalg.Dot(b.inverse.Row(i), y.Data)
	}
	return nil
}

// form returns zᵀPz, for the inverse P.
func (b *batch[T]) form(z []float64) float64 {
	product := make([]float64, len(z))
	b.inverse.AddProducts([][]float64{product}, [][]float64{z})
	return floats.Dot(product, z)
}

// mirror sets a square to the symmetric matrix that l is the lower half of.
func mirror[T simd.Float](dst linalg.Matrix[T], l *linalg.Lower[T]) {
	const side = 8
	for top := 0; top < dst.Rows; top += side {
		bottom := min(top+side, dst.Rows)
		for i := top; i < bottom; i++ {
			copy(dst.Row(i), l.Row(i))
			for j := top; j < i; j++ {
				dst.Row(j)[i] = dst.Row(i)[j]
			}
		}
		linalg.Transpose(dst.Slice(0, top, top, bottom), 1, dst.Slice(top, bottom, 0, top))
	}
}

// sum returns what the pairs of some rows with earlier ones, and with themselves, add to the gradient.
func (b *batch[T]) sum(h *hyperparameters, weights []float64, share float64, from, to int) *hyperparameters {
	gradient, mul := newHyperparameters(len(h.byField)), routines[T]().Maps[simd.Mul]
	left := linalg.NewMatrix[T](bandRows, len(b.diagonal)+b.tail.Columns)
	var scratch []T
	var slopes [len(terms)][]float64
	for t := range terms {
		slopes[t] = make([]float64, len(b.clouds[t].fields))
	}
	for top := from; top < to; top += bandRows {
		k, width := top/bandRows, bandWidth(top)
		pairs := b.derivatives(left, T(share), top)
		for i := top; i < min(to, top+bandRows); i++ {
			// An entry below the diagonal also stands for the one above. On it, every term is 1 and has no slope.
			own := float64(pairs[(i-top)*width+i]) / 2
			*gradient.logNoise += own * math.Exp(*h.logNoise) / weights[i]
			floats.AddConst(own, gradient.amplitudes)
			clear(pairs[(i-top)*width:][i:width])
		}
		clear(pairs[min(bandRows, to-top)*width:])
		for t := range terms {
			band := b.slopes[t].bands[k]
			gradient.amplitudes[t] += float64(linalg.Dot(pairs, b.values[t].bands[k]))
			mul(band, band, pairs, simd.Local(&[4]T{1, 0, 1}), nil, 0)
			b.clouds[t].addSlopes(slopes[t], band, top, &scratch)
		}
	}
	for t := range terms {
		gradient.amplitudes[t] *= h.amplitude(t)
		for j, f := range b.clouds[t].fields {
			gradient.addScale(t, f, h.amplitude(t)*slopes[t][j])
		}
	}
	return gradient
}

// derivatives returns a band of twice the objective's derivatives by the entries of the covariance. It works in left.
func (b *batch[T]) derivatives(left linalg.Matrix[T], share T, top int) []T {
	r, n, pairs, width := routines[T](), b.inverse.Rows, b.work.bands[top/bandRows], bandWidth(top)
	left = left.Slice(0, min(bandRows, n-top), 0, b.right.Rows)
	for i := range left.Rows {
		padded, own := left.Data[i*left.Stride:][:len(b.diagonal)], pairs[i*width:][:width]
		copy(padded, b.inverse.Row(top+i))
		copy(own, b.inverse.Row(top+i))
		r.Maps[simd.Mul](padded, padded, b.diagonal, simd.Local(&[4]T{1, 0, 1}), nil, 0)
		copy(left.Row(i)[n:], b.tail.Row(top+i))
	}
	r.Maps[simd.Affine](pairs, pairs, pairs, simd.Local(&[4]T{-share}), nil, 0)
	b.packed.combine(pairs, top+left.Rows, &r.Product, left, 0, true)
	return pairs
}

// isSingleEnough reports whether float32 resolves the noise in the covariance well enough to steer the search.
func isSingleEnough(h *hyperparameters, weights []float64) bool {
	const leastShare = 2e-4
	size := 1.0
	for t := range terms {
		size += h.amplitude(t)
	}
	return h.noise() > leastShare*size*slices.Max(weights) && slices.Min(weights) > 1e-12
}
