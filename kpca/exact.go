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
		c.rowSums = make([]float64, x.Columns)
		weights := floats.MulTo(make([]float64, x.Columns), c.roots, c.roots)
		return kernelmatrix.Multiply[float64](ctx, append(dst.Vectors(), c.rowSums), append(x.Vectors(), weights), c.matrix)
	}
}

// steer takes a search as far as products in float32 lead, given their rounding.
func (c *centred) steer(ctx context.Context, s *search, rounding float64) error {
	const patience = 8
	ctx, release := resource.Scope(ctx)
	defer release()
	defer func() { s.guide = nil }()
	if err := c.approximate(ctx, s); err != nil {
		return err
	}
	k, err := kernelmatrix.Kept(ctx, c.matrix)
	if err == nil {
		rough := func(dst, x linalg.Matrix[float64]) error { return k.Mul(ctx, dst.Vectors(), x.Vectors()) }
		_, _, err = s.improve(ctx, c.around(rough), 0.7*tolerance, rounding, patience)
	}
	return err
}

// exactAxes lets float32 steer the search where it can, and confirms its result in float64.
func exactAxes(ctx context.Context, rows *prepare.Problem, count int) (*axes, error) {
	const worthwhile = 500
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
		// The entries' errors are unrelated, so they amount to far less than their bound.
		err := c.steer(ctx, s, 0x1p-24*trace/math.Sqrt(float64(n)))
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
