package kpca

import (
	"context"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/internal/fit/functions"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// A centred matrix is P√W K √W P, where P projects out the direction of the weights' roots.
// Its eigenvalues are those of the features' weighted scatter.
type centred struct {
	matrix  *gram.Matrix
	roots   []float64 // of the weights
	total   float64   // of the weights
	rowSums []float64 // K·w, from the last product in float64
	scaled  linalg.Matrix[float64]
}

func (c *centred) project(v []float64) { linalg.Axpy(v, -linalg.Dot(v, c.roots)/c.total, c.roots) }

// around turns a product with K into one with the centred matrix.
func (c *centred) around(multiply product) product {
	return func(dst, x linalg.Matrix[float64]) error {
		c.scaled.Resize(x.Rows, x.Columns)
		for i, v := range c.scaled.Vectors() {
			copy(v, x.Row(i))
			c.project(v)
			floats.Mul(v, c.roots)
		}
		err := multiply(dst, c.scaled)
		for _, v := range dst.Vectors() {
			floats.Mul(v, c.roots)
			c.project(v)
		}
		return err
	}
}

// exact multiplies by K in float64, without storing it.
func (c *centred) exact(ctx context.Context) product {
	return func(dst, x linalg.Matrix[float64]) error {
		in, out := linalg.NewMatrix[float64](x.Rows+1, x.Columns), linalg.NewMatrix[float64](x.Rows+1, x.Columns)
		linalg.Convert(in, x)
		floats.MulTo(in.Row(x.Rows), c.roots, c.roots)
		err := kernelmatrix.Multiply(ctx, out, in, c.matrix)
		linalg.Convert(dst, out.Band(0, x.Rows))
		c.rowSums = out.Row(x.Rows)
		return err
	}
}

// rough multiplies by K in float32, and stores it if asked to.
func (c *centred) rough(ctx context.Context, store bool) (_ product, err error) {
	multiply := func(ctx context.Context, dst, x linalg.Matrix[float32]) error {
		return kernelmatrix.Multiply(ctx, dst, x, c.matrix)
	}
	if store {
		k := linalg.NewLower[float32](c.matrix.Len())
		multiply, err = k.MulRows, kernelmatrix.Fill(ctx, k, kernelmatrix.Blocks[float32](ctx, c.matrix))
	}
	var in, out linalg.Matrix[float32]
	return func(dst, x linalg.Matrix[float64]) error {
		in.Resize(x.Rows, x.Columns)
		out.Resize(x.Rows, x.Columns)
		linalg.Convert(in, x)
		out.Clear()
		err := multiply(ctx, out, in)
		linalg.Convert(dst, out)
		return err
	}, err
}

// exactAxes lets float32 steer the search where it can, and confirms its result in float64.
func exactAxes(ctx context.Context, rows *prepare.Problem, count int) (*axes, error) {
	const worthwhile, patience = 500, 8
	n, weights := rows.Len, rows.Weights
	matrix, err := gram.New(ctx, rows.Kernel, rows.Rows)
	if err != nil {
		return nil, err
	}
	s, c := newSearch(rows, count, n), &centred{matrix: matrix, roots: make([]float64, n), total: floats.Sum(weights)}
	needs := s.bytes() + 24*int64(n)*int64(s.block+32)
	if err := resource.Take(ctx, fmt.Sprintf("finding %d components of %d rows", count, n), needs); err != nil {
		return nil, err
	}
	rounding, err := matrix.Rounding(ctx)
	if err != nil {
		return nil, err
	}
	trace := 0.0
	for i, w := range weights {
		c.roots[i], trace = math.Sqrt(w), trace+w*rounding.Scale[i]*rounding.Scale[i]
	}
	s.rounding = 4 * rounding.Relative[gram.Double] * trace
	if size := trace / c.total; n >= worthwhile && 0x1p-30 < min(size, trace) && max(size, trace) < 0x1p50 && !matrix.IsLinear() {
		rough, err := c.rough(ctx, resource.Take(ctx, "the kernel matrix", linalg.LowerBytes[float32](n)) == nil)
		if err == nil {
			// The entries' errors are unrelated, so they amount to far less than their bound.
			_, _, err = s.improve(ctx, c.around(rough), tolerance/3, 0x1p-24*trace/math.Sqrt(float64(n)), patience)
		}
		if err != nil && !gram.IsUndefined(err) {
			return nil, err
		}
	}
	a, err := s.finish(ctx, c.around(c.exact(ctx)))
	if err != nil {
		return nil, err
	}
	a.basis = functions.OnPoints(rows.Kernel, rows.Rows)
	for i, v := range a.coefficients {
		c.project(v)
		// The sign goes by the rows' coordinates, so that a weight does what copies do.
		floats.Div(v, c.roots)
		orient(v)
		floats.Mul(v, weights)
		floats.Scale(1/math.Sqrt(a.values[i]), v)
		a.bias = append(a.bias, -floats.Dot(v, c.rowSums)/c.total)
	}
	return a, nil
}
