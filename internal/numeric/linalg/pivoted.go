package linalg

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A Partial is a low-rank approximation FFᵀ of a positive semidefinite matrix, exact on the pivots' rows.
type Partial[T Float] struct {
	Factor   Matrix[T] // a row for each of the matrix's, and a column for each pivot
	Pivots   []int
	Residual []float64 // the diagonal of the matrix less that of FFᵀ; 0 where only rounding is left
}

// A BlockFunc fills dst with the given rows and columns of a matrix. Nil rows stand for all.
type BlockFunc[T Float] func(dst Matrix[T], rows, columns []int) error

// PivotedCholesky factors a matrix up to a rank, or until only rounding is left. It draws each pivot
// with a probability proportional to its residual (Chen, Epperly, Tropp and Webber, "Randomly pivoted
// Cholesky"), in blocks that rejection sampling thins to the same distribution (Epperly, Tropp and Webber).
func PivotedCholesky[T Float](ctx context.Context, diagonal []float64, block BlockFunc[T], rank int, rng *rand.Rand) (*Partial[T], error) {
	n, rank := len(diagonal), min(rank, len(diagonal))
	noise := 0x1p-40
	if simd.Size[T]() == 4 {
		noise = 0x1p-15
	}
	f := NewMatrix[T](n, stripStride(rank))
	p := &Partial[T]{Factor: f.Slice(0, n, 0, 0), Residual: slices.Clone(diagonal)}
	var drawn, inner Matrix[T]
	for len(p.Pivots) < rank {
		for i, v := range p.Residual {
			if !(v > noise*diagonal[i]) {
				p.Residual[i] = 0
			}
		}
		done := len(p.Pivots)
		proposed := draw(p.Residual, min(2*taskRows, 16+2*done, 8+2*(rank-done)), rng)
		if proposed == nil {
			break
		}
		drawn.Resize(len(proposed), done)
		for k, i := range proposed {
			copy(drawn.Row(k), f.Row(i))
		}
		inner.Resize(len(proposed), len(proposed))
		if err := schur(ctx, block, inner, proposed, proposed, drawn, drawn); err != nil {
			return nil, err
		}
		kept, triangle := thin(inner, min(taskRows, rank-done), func(k int, pivot float64) bool {
			i := proposed[k]
			if !(pivot > noise*diagonal[i]) {
				if k == 0 { // No other pivot is to blame, so the row is spent.
					p.Residual[i] = 0
				}
				return false
			}
			return k == 0 || rng.Float64()*p.Residual[i] < pivot
		})
		for k, from := range kept {
			copy(drawn.Row(k), drawn.Row(from))
			p.Pivots = append(p.Pivots, proposed[from])
		}
		if err := p.extend(ctx, block, f, drawn.Band(0, len(kept)), triangle); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// schur sets dst to a block of the matrix less a·bᵀ.
func schur[T Float](ctx context.Context, block BlockFunc[T], dst Matrix[T], rows, columns []int, a, b Matrix[T]) error {
	if err := block(dst, rows, columns); err != nil {
		return err
	}
	return MulTransposed(ctx, dst, -1, a, b)
}

// extend adds to the factor, which lies in f, the columns of the latest pivots.
func (p *Partial[T]) extend(ctx context.Context, block BlockFunc[T], f, pivotRows, triangle Matrix[T]) error {
	done := p.Factor.Columns
	if done == len(p.Pivots) {
		return nil
	}
	fresh := f.Slice(0, f.Rows, done, len(p.Pivots))
	if err := schur(ctx, block, fresh, nil, p.Pivots[done:], p.Factor, pivotRows); err != nil {
		return err
	}
	p.Factor.Columns = len(p.Pivots)
	for _, i := range p.Pivots[done:] {
		p.Residual[i] = 0
	}
	return parallel.Ranges(ctx, f.Rows, 4*simd.Block, func(from, to int) error {
		err := divideRows(ctx, fresh.Band(from, to), triangle)
		for i := from; i < to; i++ {
			p.Residual[i] = max(0, p.Residual[i]-float64(Dot(fresh.Row(i), fresh.Row(i))))
		}
		return err
	})
}

// draw returns indices with probabilities proportional to the weights, or nil if these are all 0.
func draw(weights []float64, count int, rng *rand.Rand) (drawn []int) {
	sums, total := make([]float64, len(weights)), 0.0
	for i, w := range weights {
		total += w
		sums[i] = total
	}
	for ; total > 0 && count > 0; count-- {
		at := (1 - rng.Float64()) * total
		drawn = append(drawn, min(sort.SearchFloat64s(sums, at), len(sums)-1))
	}
	return drawn
}

// thin goes through the rows of a symmetric matrix, and offers each to accept with the pivot that it
// would have after those accepted so far. It returns these rows and their Cholesky factor.
func thin[T Float](a Matrix[T], most int, accept func(row int, pivot float64) bool) (kept []int, factor Matrix[T]) {
	factor = NewMatrix[T](most, most)
	for i := 0; i < a.Rows && len(kept) < most; i++ {
		row := factor.Row(len(kept))
		for k, j := range kept {
			row[k] = (a.Row(i)[j] - Dot(row[:k], factor.Row(k))) / factor.Row(k)[k]
		}
		if pivot := float64(a.Row(i)[i] - Dot(row[:len(kept)], row)); accept(i, pivot) {
			row[len(kept)] = T(math.Sqrt(pivot))
			kept = append(kept, i)
		}
	}
	return kept, factor.Slice(0, len(kept), 0, len(kept))
}
