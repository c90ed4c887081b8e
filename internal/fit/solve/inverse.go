package solve

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mercer-kernels/mercer/internal/fit/kernelmatrix"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// An inverse replaces each vector v by about (K + λW⁻¹)⁻¹v, for the centred K.
type inverse func(v [][]float64) error

// constrained turns the inverse M⁻¹ into the solver M⁻¹ − uuᵀ for coefficients that sum to zero.
// It also returns u, which is M⁻¹1/√(1ᵀM⁻¹1), or zero without an intercept.
func (e *Exact) constrained(raw inverse) (_ linalg.Operator, _ []float64, err error) {
	u := make([]float64, len(e.weights))
	total := 1.0
	if !e.NoIntercept {
		floats.AddConst(1, u)
		err = raw([][]float64{u})
		total = floats.Sum(u)
	}
	return func(dst, x [][]float64) error {
		for c := range x {
			copy(dst[c], x[c])
		}
		err := raw(dst)
		for _, v := range dst {
			linalg.Axpy(v, -floats.Sum(v)/total, u)
		}
		return err
	}, floats.ScaleTo(make([]float64, len(u)), 1/math.Sqrt(total), u), err
}

func newCholesky[T linalg.Float](ctx context.Context, e *Exact, lambda float64) (inverse, error) {
	if err := resource.Take(ctx, e.job(), linalg.LowerBytes[T](len(e.weights))); err != nil {
		return nil, err
	}
	l := linalg.NewLower[T](len(e.weights))
	return func(v [][]float64) error { return l.Solve(ctx, v) }, factor(ctx, l, centredBlocks[T](ctx, e), e.weights, lambda)
}

// newNystrom returns the inverse of FFᵀ + D, with as many columns in F as are worthwhile and fit in memory. F comes from
// randomly pivoted Cholesky (Díaz, Epperly, Frangella, Tropp and Webber, "Robust, randomized preconditioning for
// kernel ridge regression"), and D is λW⁻¹.
func newNystrom[T linalg.Float](ctx context.Context, e *Exact, lambda float64) (inverse, error) {
	const leastRank, chunk = 16, 384
	n := len(e.weights)
	bytes := func(rank int) int64 {
		return int64(n*simd.Size[T]())*int64(rank+2*simd.Block) + linalg.LowerBytes[float64](rank) + 24*chunk*int64(rank)
	}
	rank := e.nystromRank(lambda)
	for rank > leastRank && bytes(rank) > e.spare(ctx) {
		rank -= 1 + rank/64
	}
	if err := resource.Take(ctx, e.job(), bytes(rank)); err != nil {
		return nil, err
	}
	partial, err := kernelmatrix.Pivoted(ctx, e.diagonal, centredBlocks[T](ctx, e), rank, e.Seed)
	if err != nil {
		return nil, err
	}
	f, scales := partial.Factor, make([]float64, n) // D⁻¹
	for i, w := range e.weights {
		scales[i] = w / lambda
	}
	core := linalg.NewLower[float64](f.Columns) // I + FᵀD⁻¹F
	var rows linalg.Matrix[float64]
	for top := 0; top < n; top += chunk {
		rows.Resize(min(chunk, n-top), f.Columns)
		rows.Clear()
		for i := range rows.Rows {
			linalg.Axpy(rows.Row(i), math.Sqrt(scales[top+i]), f.Row(top+i))
		}
		if err := core.AddGram(ctx, rows); err != nil {
			return nil, err
		}
	}
	for i := range f.Columns {
		core.Row(i)[i]++
	}
	return woodbury(ctx, f, scales, core), core.Cholesky(ctx)
}

// woodbury applies D⁻¹ − D⁻¹F (I + FᵀD⁻¹F)⁻¹ FᵀD⁻¹, given D⁻¹ and the factor of the middle matrix.
func woodbury[T linalg.Float](ctx context.Context, f linalg.Matrix[T], scales []float64, core *linalg.Lower[float64]) inverse {
	return func(v [][]float64) error {
		scaled, small := linalg.Clone(v), linalg.Vectors(len(v), f.Columns)
		for c := range v {
			floats.Mul(scaled[c], scales)
		}
		err := errors.Join(f.MulVecTransposed(ctx, small, -1, scaled), core.Solve(ctx, small), f.MulVec(ctx, v, small))
		for c := range v {
			floats.Mul(v[c], scales)
		}
		return err
	}
}

// maxIndefinite bounds the rows of an indefinite system, whose factorisation is slow and cannot be interrupted.
const maxIndefinite = 4000

func newLU(ctx context.Context, e *Exact, lambda float64) (inverse, error) {
	n := len(e.weights)
	if n > maxIndefinite {
		return nil, fmt.Errorf("an indefinite system can have %d rows, and this has %d: raise lambda or use a valid kernel", maxIndefinite, n)
	}
	if err := resource.Take(ctx, fmt.Sprintf("an indefinite system of %d rows", n), 16*int64(n)*int64(n)); err != nil {
		return nil, err
	}
	a := linalg.NewMatrix[float64](n, n)
	if err := centredBlocks[float64](ctx, e)(a, nil, nil); err != nil {
		return nil, err
	}
	for i, w := range e.weights {
		a.Row(i)[i] += lambda / w
	}
	var lu mat.LU
	lu.Factorize(mat.NewDense(n, n, a.Data))
	return func(v [][]float64) error {
		for _, x := range v {
			if vector := mat.NewVecDense(n, x); lu.SolveVecTo(vector, false, vector) != nil {
				return &ConvergenceError{Lambda: lambda, Residual: 1}
			}
		}
		return nil
	}, nil
}
