package solve

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// An inverse replaces each vector v by about (K + λW⁻¹)⁻¹v, for the centred K.
type inverse func(v [][]float64) error

// constrained turns the inverse M⁻¹ into the solver M⁻¹ − uuᵀ for coefficients that sum to zero.
// Its first call also sets u, which is M⁻¹1/√(1ᵀM⁻¹1), or zero without an intercept.
func (e *Exact) constrained(raw inverse) (_ linalg.Operator, u []float64) {
	u = make([]float64, len(e.weights))
	root := 0.0
	return func(dst, x [][]float64) error {
		for c := range x {
			copy(dst[c], x[c])
		}
		if e.NoIntercept {
			return raw(dst)
		}
		var err error
		if root == 0 {
			floats.AddConst(1, u)
			err = raw(append(slices.Clip(dst), u))
			root = math.Sqrt(math.Abs(floats.Sum(u)))
			floats.Scale(1/root, u)
		} else {
			err = raw(dst)
		}
		for _, v := range dst {
			linalg.Axpy(v, -floats.Sum(v)/floats.Sum(u), u)
		}
		return err
	}, u
}

func newCholesky[T linalg.Float](ctx context.Context, e *Exact, lambda float64) (inverse, error) {
	if err := resource.Take(ctx, e.job(), linalg.LowerBytes[T](len(e.weights))); err != nil {
		return nil, err
	}
	l := linalg.NewLower[T](len(e.weights))
	return func(v [][]float64) error { return l.Solve(ctx, v) }, factor(ctx, l, centredBlocks[T](ctx, e), e.weights, lambda)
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
