package linalg

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"unsafe"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A PivotError reports that a matrix has no Cholesky factor.
type PivotError struct {
	Row   int     // counted from 0
	Pivot float64 // zero, negative or not finite
}

func (e *PivotError) Error() string {
	return fmt.Sprintf("the matrix is not positive definite (pivot %.3g at row %d)", e.Pivot, e.Row+1)
}

// IsIndefinite reports whether err is a [*PivotError] or [ErrCurvature].
func IsIndefinite(err error) bool {
	_, ok := errors.AsType[*PivotError](err)
	return ok || errors.Is(err, ErrCurvature)
}

// Cholesky replaces a symmetric matrix A by the L with LLᵀ = A, or spoils it and returns a [*PivotError].
func (l *Lower[T]) Cholesky(ctx context.Context) error {
	return l.ReportedCholesky(ctx, func(float64) {})
}

// ReportedCholesky is [Lower.Cholesky] that tells report what share of the work is done.
func (l *Lower[T]) ReportedCholesky(ctx context.Context, report func(done float64)) error {
	s := borrow[T]()
	defer s.release()
	for i, strip := range l.strips {
		left, right := i*l.height, strip.Columns
		block := strip.Slice(0, strip.Rows, left, right)
		if row, pivot := factorBlock(block); row < block.Rows {
			return &PivotError{left + row, pivot}
		}
		s.resize(block.Rows, l.n-right)
		err := parallel.Ranges(ctx, l.n-right, simd.Block, func(from, to int) error {
			top := (right + from) % l.height
			s.divide(from, l.strips[(right+from)/l.height].Slice(top, top+to-from, left, right), block)
			return nil
		})
		if err == nil {
			err = l.eachBand(ctx, right, l.n, func(band Matrix[T], top int) {
				s.addTo(band.Slice(0, band.Rows, right, band.Columns), band.Slice(0, band.Rows, left, right), 0, top-right)
			})
		}
		if err != nil {
			return err
		}
		report(1 - math.Pow(1-float64(right)/float64(l.n), 3))
	}
	return nil
}

// factorBlock factors a small square, and returns its size or else the row and value of a bad pivot.
func factorBlock[T Float](a Matrix[T]) (row int, pivot float64) {
	const step = 4 * simd.TileRows
	s := borrow[T]()
	defer s.release()
	for left := 0; left < a.Rows; left += step {
		right := min(a.Rows, left+step)
		corner, below := a.Slice(left, right, left, right), a.Slice(right, a.Rows, left, right)
		if row, pivot := factorCorner(corner); row < corner.Rows {
			return left + row, pivot
		}
		s.resize(corner.Rows, below.Rows)
		s.divide(0, below, corner)
		s.addTo(a.Slice(right, a.Rows, right, a.Rows), below, 0, 0)
	}
	return a.Rows, 0
}

// factorCorner is [factorBlock] an entry at a time.
func factorCorner[T Float](a Matrix[T]) (row int, pivot float64) {
	r := routines[T]()
	for j := range a.Rows {
		done := a.Row(j)[:j]
		if pivot = float64(a.Row(j)[j] - r.Dot(done, done)); !(pivot > 0 && pivot <= math.MaxFloat64) {
			return j, pivot
		}
		root := T(math.Sqrt(pivot))
		a.Row(j)[j] = root
		for i := j + 1; i < a.Rows; i++ {
			below := a.Row(i)
			// An entry this small changes nothing, and its products could be subnormal, which is slow.
			if below[j] = (below[j] - r.Dot(done, below)) / root; max(below[j], -below[j]) < 0x1p-60*root {
				below[j] = 0
			}
		}
	}
	return a.Rows, 0
}

// substitute replaces the panels P of the columns from one to another by −L⁻¹P, for the triangle L of block.
// The sign lets every step be a sum of products.
func (p *panels[T]) substitute(from, to int, block Matrix[T]) {
	const cachedBytes = 128 << 10
	rows, triangle := simd.Local(new([simd.TileRows][]T)), simd.Local(new([simd.TileRows][simd.TileRows]T))
	solve, size, whole := routines[T]().SolveTile, p.depth*p.Width, block.Rows-block.Rows%simd.TileRows
	all := p.data[from*p.depth:][:simd.RoundUp(to-from, p.Width)*p.depth]
	for some := range slices.Chunk(all, size*(1+cachedBytes/(size*simd.Size[T]()))) {
		for top := 0; top < whole; top += simd.TileRows {
			for r := range rows {
				row := block.Row(top + r)
				rows[r], triangle[r] = row[:top], [simd.TileRows]T(row[top:])
				triangle[r][r] = -1 / row[top+r]
			}
			solve(rows, some, size, len(some)/size, triangle)
		}
		for i := whole; i < block.Rows; i++ {
			rows[0] = block.Row(i)[:i]
			for panel := range slices.Chunk(some, size) {
				own, factor := panel[i*p.Width:][:p.Width], -1/block.Row(i)[i]
				p.Row(own, p.Width, rows, panel, 0, 1, true)
				for k := range own {
					own[k] *= factor
				}
			}
		}
	}
}

// divide replaces x by x·L⁻ᵀ for the triangle L of block, and leaves minus its transpose in the columns from first on.
func (p *panels[T]) divide(first int, x, block Matrix[T]) {
	p.packTransposed(first, 1, x)
	p.substitute(first, first+x.Rows, block)
	p.unpackTransposed(x, -1, first)
}

// divideRows replaces x by x·L⁻ᵀ for the triangle L of block.
func divideRows[T Float](ctx context.Context, x, block Matrix[T]) error {
	return parallel.Ranges(ctx, x.Rows, 2*simd.Block, func(from, to int) error {
		s := borrow[T]()
		defer s.release()
		s.resize(block.Rows, to-from)
		s.divide(0, x.Band(from, to), block)
		return nil
	})
}

// ForwardRows replaces each row x of a matrix by L⁻¹x. It suits many rows, and [Lower.Forward] a few.
func (l *Lower[T]) ForwardRows(ctx context.Context, x Matrix[T]) error {
	for i, strip := range l.strips {
		left, right := i*l.height, strip.Columns
		part := x.Slice(0, x.Rows, left, right)
		if err := MulTransposed(ctx, part, -1, x.Slice(0, x.Rows, 0, left), strip.Slice(0, strip.Rows, 0, left)); err != nil {
			return err
		}
		if err := divideRows(ctx, part, strip.Slice(0, strip.Rows, left, right)); err != nil {
			return err
		}
	}
	return nil
}

// Forward replaces each vector x by L⁻¹x, in float64.
func (l *Lower[T]) Forward(ctx context.Context, x [][]float64) error {
	r, sums := routines[T](), Vectors(len(x), l.height)
	for i, strip := range l.strips {
		top := i * l.height
		if err := strip.Slice(0, strip.Rows, 0, top).MulVec(ctx, sums, x); err != nil {
			return err
		}
		for c, v := range x {
			for j := range strip.Rows {
				row, bulk := strip.Row(j), j&-simd.SumBlock
				r.SumRow(sums[c][j:], 1, row[top:], 0, v[top:top+bulk])
				sum := sums[c][j]
				for k := top + bulk; k < top+j; k++ {
					sum += float64(row[k]) * v[k]
				}
				v[top+j], sums[c][j] = (v[top+j]-sum)/float64(row[top+j]), 0
			}
		}
	}
	return nil
}

// Backward replaces each vector x by L⁻ᵀx, in float64.
func (l *Lower[T]) Backward(ctx context.Context, x [][]float64) error {
	r := routines[T]()
	for i := len(l.strips) - 1; i >= 0; i-- {
		strip, top := l.strips[i], i*l.height
		for _, v := range x {
			for j := strip.Columns - 1; j >= top; j-- {
				row := strip.Row(j - top)
				v[j] /= float64(row[j])
				r.Axpy(v[top:j], -v[j], row[top:])
			}
		}
		if err := strip.Slice(0, strip.Rows, 0, top).MulVecTransposed(ctx, x, -1, Parts(x, top, strip.Columns)); err != nil {
			return err
		}
	}
	return nil
}

// Solve replaces each vector x by (LLᵀ)⁻¹x.
func (l *Lower[T]) Solve(ctx context.Context, x [][]float64) error {
	if err := l.Forward(ctx, x); err != nil {
		return err
	}
	return l.Backward(ctx, x)
}

// LogDeterminant returns log det LLᵀ.
func (l *Lower[T]) LogDeterminant() (sum float64) {
	for i := range l.n {
		sum += 2 * math.Log(float64(l.Row(i)[i]))
	}
	return sum
}

// Invert replaces L by the symmetric matrix (LLᵀ)⁻¹.
func (l *Lower[T]) Invert(ctx context.Context) error { return l.invert(ctx, nil) }

// InvertRoughly is [Lower.Invert] in float32, which takes half the time. It works in the matrix's own memory.
func InvertRoughly(ctx context.Context, l *Lower[float64]) error {
	rough := &Lower[float32]{n: l.n, height: l.height}
	for _, s := range l.strips {
		data := unsafe.Slice((*float32)(unsafe.Pointer(&s.Data[0])), 2*len(s.Data))
		rough.strips = append(rough.strips, Matrix[float32]{s.Rows, s.Columns, 2 * s.Stride, data})
	}
	err := l.EachStrip(ctx, func(strip Matrix[float64], top int) error {
		Convert(rough.strips[top/l.height], strip)
		return nil
	})
	if err := cmp.Or(err, rough.Invert(ctx)); err != nil {
		return err
	}
	return l.EachStrip(ctx, func(strip Matrix[float64], top int) error {
		kept := make([]float32, strip.Columns)
		for i, row := range strip.Vectors() {
			copy(kept, rough.strips[top/l.height].Row(i))
			clear(row)
			Axpy(row, 1, kept)
		}
		return nil
	})
}

// InverseDiagonal returns the diagonal of (LLᵀ)⁻¹, in half the time of [Lower.Invert]. It spoils L.
func (l *Lower[T]) InverseDiagonal(ctx context.Context) ([]float64, error) {
	diagonal := make([]float64, l.n)
	return diagonal, l.invert(ctx, diagonal)
}

// invert finds W = L⁻¹ a strip at a time, and adds each strip's share to WᵀW, or to its diagonal if that is given.
func (l *Lower[T]) invert(ctx context.Context, diagonal []float64) error {
	s := borrow[T]()
	defer s.release()
	for i, strip := range l.strips {
		left, right := i*l.height, strip.Columns
		s.rows.Resize(strip.Rows, strip.Rows)
		block := strip.Slice(0, strip.Rows, left, right)
		Convert(s.rows, block)
		block.Clear()
		for j := range block.Rows {
			block.Row(j)[j] = 1
		}
		s.resize(strip.Rows, right)
		err := parallel.Ranges(ctx, right, simd.Block, func(from, to int) error {
			part := strip.Slice(0, strip.Rows, from, to)
			s.pack(from, part)
			part.Clear()
			s.substitute(from, to, s.rows)
			for j := from; j < to; j += s.Width {
				for k := 0; diagonal != nil && k < s.depth; k++ {
					for c, v := range s.panel(j).Row(k)[:min(s.Width, to-j)] {
						diagonal[j+c] += float64(v) * float64(v)
					}
				}
			}
			return nil
		})
		if err == nil {
			err = l.eliminate(ctx, &s.panels, left, right)
		}
		if err == nil && diagonal == nil {
			err = l.addPackedGram(ctx, &s.panels, right)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eliminate moves the columns from left to right out of the rows below them, and adds their product with p to those rows.
func (l *Lower[T]) eliminate(ctx context.Context, p *panels[T], left, right int) error {
	return l.eachBand(ctx, right, l.n, func(band Matrix[T], _ int) {
		s := borrow[T]()
		defer s.release()
		s.rows.Resize(band.Rows, right-left)
		for i := range band.Rows {
			row := band.Row(i)[left:right]
			copy(s.rows.Row(i), row)
			clear(row)
		}
		p.addTo(band.Slice(0, band.Rows, 0, right), s.rows, 0, right)
	})
}
