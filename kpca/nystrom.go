package kpca

import (
	"context"
	"errors"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// A nystrom is a low-rank approximation FFᵀ of a centred matrix, from randomly pivoted Cholesky.
type nystrom struct {
	factor linalg.Matrix[float32]
	rest   *linalg.Lower[float64] // FᵀF without its leading eigenpairs
	least  float64                // of their values
	// For each vector of the search, the Cholesky factor of shift·I − rest.
	shifts  []float64
	factors []*linalg.Lower[float32]
}

// approximate starts a search from the eigenvectors of a low-rank approximation, and makes that its guide.
// It leaves the search alone where that would not pay.
func (c *centred) approximate(ctx context.Context, s *search) error {
	const perVector, leastPerVector, rowsEach = 24, 8, 10 // pivots for each vector of the block, and rows for each pivot
	n, rank := s.n, min(perVector*(s.block+1), s.n/rowsEach)
	// A vector's factorisation must take far less than its product with the matrix.
	rank = min(rank, int(math.Cbrt(float64(n)*float64(n)*2)))
	if rank < leastPerVector*(s.block+1) {
		return nil
	}
	if err := resource.Take(ctx, "an approximation of the kernel matrix", 4*int64(n+16*rank)*int64(rank+2*s.block+2*simd.Block)+int64(s.block)*linalg.LowerBytes[float32](rank)); err != nil {
		return nil //nolint:nilerr // The search only takes longer without it.
	}
	diagonal := make([]float64, n)
	for i := range diagonal {
		diagonal[i] = c.matrix.Diagonal(i)
	}
	partial, err := kernelmatrix.Pivoted(ctx, diagonal, kernelmatrix.Blocks[float32](ctx, c.matrix), rank, s.seed)
	if err != nil || len(partial.Pivots) < 2*s.block {
		return err
	}
	a := &nystrom{factor: partial.Factor, shifts: make([]float64, s.block), factors: make([]*linalg.Lower[float32], s.block)}
	axes, err := a.decompose(ctx, c, s)
	if err != nil || axes.Rows < s.block || !(a.least > 0) {
		return err
	}
	s.vectors = linalg.NewMatrix[float64](s.block, n)
	s.guide = func(p *linalg.Eigenpairs) error { return a.guide(ctx, p) }
	return a.addImages(ctx, s.vectors, axes)
}

// decompose centres and weights the factor of the kernel matrix, and returns the leading eigenvectors of FᵀF.
func (a *nystrom) decompose(ctx context.Context, c *centred, s *search) (axes linalg.Matrix[float64], err error) {
	f, rank := a.factor, a.factor.Columns
	mean, scatter := make([]float64, rank), linalg.NewLower[float32](rank)
	weights := floats.MulTo(make([]float64, f.Rows), c.roots, c.roots)
	err = errors.Join(f.MulVecTransposed(ctx, [][]float64{mean}, 1/c.total, [][]float64{weights}), parallel.Ranges(ctx, f.Rows, 512, func(from, to int) error {
		for i := from; i < to; i++ {
			row, root := f.Row(i), c.roots[i]
			for j, v := range row {
				row[j] = float32(root * (float64(v) - mean[j]))
			}
		}
		return nil
	}), scatter.AddGram(ctx, f))
	if err != nil {
		return axes, err
	}
	a.rest = linalg.NewLower[float64](rank)
	for i := range rank {
		linalg.Axpy(a.rest.Row(i), 1, scatter.Row(i))
	}
	// The first pivots span the leading vectors best.
	small := &search{count: s.block, block: s.block, n: rank, vectors: linalg.NewMatrix[float64](s.block, rank)}
	for i, v := range small.vectors.Vectors() {
		v[i] = 1
	}
	pairs, _, err := small.improve(resource.Quiet(ctx), func(dst, x linalg.Matrix[float64]) error {
		dst.Clear()
		return a.rest.MulVec(ctx, dst.Vectors(), x.Vectors())
	}, 1e-2, 0, 2)
	if err != nil {
		return axes, err
	}
	for k, v := range pairs.Vectors.Vectors() {
		a.least = pairs.Values[k]
		for i := range rank {
			linalg.Axpy(a.rest.Row(i), -a.least*v[i], v)
		}
	}
	return pairs.Vectors, nil
}

// addImages adds Fx to each row of dst, for that row x of small.
func (a *nystrom) addImages(ctx context.Context, dst, small linalg.Matrix[float64]) error {
	// One more vector fills the tiles, as in an exact product.
	x, units := linalg.Rounded[float32](append(small.Vectors(), small.Row(0)))
	images := linalg.NewMatrix[float32](a.factor.Rows, x.Rows)
	err := linalg.MulTransposed(ctx, images, 1, a.factor, x)
	for c, v := range dst.Vectors() {
		for i := range v {
			v[i] += units[c] * float64(images.Data[i*images.Stride+c])
		}
	}
	return err
}

// guide replaces each residual r by (I − B/λ)⁻¹r = r + F(λI − rest)⁻¹Fᵀr, where B is the approximation
// without its leading eigenpairs. If B were exact, that step would reach the eigenvector.
func (a *nystrom) guide(ctx context.Context, p *linalg.Eigenpairs) error {
	r, units := linalg.Rounded[float32](p.Next.Vectors())
	along, small := linalg.NewMatrix[float32](r.Rows, a.factor.Columns), linalg.NewMatrix[float64](r.Rows, a.factor.Columns)
	if err := errors.Join(a.shift(ctx, p.Values), linalg.Mul(ctx, along, r, a.factor)); err != nil {
		return err
	}
	err := parallel.For(ctx, r.Rows, func(c int) error {
		if a.factors[c] == nil {
			return nil // The residual stays as it is.
		}
		linalg.Axpy(small.Row(c), units[c], along.Row(c))
		return a.factors[c].Solve(ctx, [][]float64{small.Row(c)})
	})
	return errors.Join(err, a.addImages(ctx, p.Next, small))
}

// shift factors λI − rest for the values λ that have moved by more than a little since their last factors. They soon settle.
func (a *nystrom) shift(ctx context.Context, values []float64) error {
	const margin, little = 1.05, 0.02
	return parallel.For(ctx, len(values), func(c int) error {
		shift := max(values[c], margin*a.least)
		if math.Abs(shift-a.shifts[c]) <= little*(shift-a.least) {
			return nil
		}
		if a.shifts[c] = shift; a.factors[c] == nil {
			a.factors[c] = linalg.NewLower[float32](a.rest.Len())
		}
		for i := range a.rest.Len() {
			row := a.factors[c].Row(i)
			for j, v := range a.rest.Row(i) {
				row[j] = float32(-v)
			}
			row[i] += float32(shift)
		}
		if a.factors[c].Cholesky(ctx) != nil {
			a.factors[c] = nil
		}
		return ctx.Err()
	})
}
