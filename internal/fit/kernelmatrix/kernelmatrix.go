// Package kernelmatrix hands the entries of a [gram.Matrix] to the factorisations of package linalg.
package kernelmatrix

import (
	"context"
	"math"
	"math/rand/v2"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// Span returns the numbers from from up to to, without it.
func Span(from, to int) []int {
	span := make([]int, to-from)
	for i := range span {
		span[i] = from + i
	}
	return span
}

// Blocks returns a function that gives blocks of m.
func Blocks[T linalg.Float](ctx context.Context, m *gram.Matrix) linalg.BlockFunc[T] {
	return func(dst linalg.Matrix[T], rows, columns []int) error {
		return gram.Block(ctx, m, dst.Data, dst.Stride, rows, columns)
	}
}

// Fill sets each strip of l, with the whole of its diagonal block, to the entries that block gives.
func Fill[T linalg.Float](ctx context.Context, l *linalg.Lower[T], block linalg.BlockFunc[T]) error {
	all := Span(0, l.Len())
	return l.EachStrip(ctx, func(strip linalg.Matrix[T], top int) error {
		return block(strip, all[top:strip.Columns], all[:strip.Columns])
	})
}

// Kept debits and returns m for repeated products in float32. It keeps as many entries as most of the spare memory holds.
func Kept(ctx context.Context, m *gram.Matrix) (*linalg.Symmetric[float32], error) {
	bytes := min(linalg.SymmetricBytes[float32](m.Len()), resource.Spare(ctx)*3/4)
	if err := resource.Take(ctx, "keeping kernel values", bytes); err != nil {
		return nil, err
	}
	return linalg.NewSymmetric(m.Len(), Blocks[float32](ctx, m), bytes), nil
}

// Multiply sets each dst[c] to m·x[c] in the precision T, computing each entry below the diagonal once for both triangles.
func Multiply[T linalg.Float](ctx context.Context, dst, x [][]float64, m *gram.Matrix) error {
	return linalg.NewSymmetric(m.Len(), Blocks[T](ctx, m), 0).Mul(ctx, dst, x)
}

// Of returns the matrix of a kernel on some rows.
func Of(ctx context.Context, k *kernel.Kernel, x *data.Rows) (*linalg.Lower[float64], error) {
	m, err := gram.New(ctx, k, x)
	if err != nil {
		return nil, err
	}
	l := linalg.NewLower[float64](x.Len())
	return l, Fill(ctx, l, Blocks[float64](ctx, m))
}

// Pivoted is [linalg.PivotedCholesky] with a seed.
func Pivoted[T linalg.Float](ctx context.Context, diagonal []float64, block linalg.BlockFunc[T], rank int, seed uint64) (*linalg.Partial[T], error) {
	return linalg.PivotedCholesky(ctx, diagonal, block, rank, rand.New(rand.NewPCG(seed, 0)))
}

// Diagonal returns k(x, x) for each row, or 0 where that has no finite value, which any block with it reports.
func Diagonal(k *kernel.Kernel, x *data.Rows) []float64 {
	diagonal := make([]float64, x.Len())
	k, err := k.For(x, nil)
	if err != nil {
		return diagonal
	}
	f := expr.FloatOf(k)
	projections := make([]*selection.Projection, len(f.Variables()))
	for i, leaf := range f.Variables() {
		if projections[i], err = selection.Of(k, leaf); err != nil {
			return diagonal
		}
	}
	var widened []float64
	var buffer selection.Buffer
	for i := range diagonal {
		row := x.RowIn(&widened, i)
		v := f.AtEach(func(variable int) expr.Point {
			op := f.Variables()[variable].Op()
			if op == expr.R || op == expr.Manhattan {
				return expr.Point{}
			}
			values := projections[variable].Row(row, &buffer).Value
			if op > expr.Theta {
				return expr.Measure(f.Variables()[variable], values, values)
			}
			return expr.OnDiagonal(linalg.Dot(values, values))
		})
		if math.Abs(v) <= math.MaxFloat64 {
			diagonal[i] = v
		}
	}
	return diagonal
}
