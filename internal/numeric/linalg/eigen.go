package linalg

import (
	"errors"
	"math"

	"gonum.org/v1/gonum/blas"
	"gonum.org/v1/gonum/lapack"
	"gonum.org/v1/gonum/lapack/gonum"
)

// Eigen returns the eigenvalues, in ascending order, of the symmetric matrix in the upper triangle of a.
// With vectors set it also returns their unit eigenvectors, one in each row.
//
// It takes the steps of mat.EigenSym itself, because gonum's rescaling of a tridiagonal block with a norm
// below 1e-122 panics or gives wrong values. A singular matrix of any size can reduce to such blocks.
func Eigen(a Matrix[float64], vectors bool) ([]float64, Matrix[float64], error) {
	const negligible, blockSize = 1e-100, 64
	n, largest := a.Rows, 0.0
	for i := range n {
		for _, v := range a.Row(i)[i:] {
			largest = max(largest, math.Abs(v))
		}
	}
	if !(largest <= math.MaxFloat64) {
		return nil, Matrix[float64]{}, errors.New("the eigenvalues overflow: scale the data")
	}
	if n == 0 {
		return nil, Matrix[float64]{}, nil
	}
	_, exponent := math.Frexp(largest)
	q := NewMatrix[float64](n, n)
	for i := range n {
		for j := i; j < n; j++ {
			q.Row(i)[j] = math.Ldexp(a.Row(i)[j], -exponent)
		}
	}
	var impl gonum.Implementation
	values, beside, tau, work := make([]float64, n), make([]float64, n), make([]float64, n), make([]float64, blockSize*n)
	impl.Dsytrd(blas.Upper, n, q.Data, n, values, beside, tau, work, len(work))
	for _, entries := range [][]float64{values, beside} {
		for i, v := range entries {
			if math.Abs(v) < negligible {
				entries[i] = 0
			}
		}
	}
	var rows Matrix[float64]
	var converged bool
	if vectors {
		impl.Dorgtr(blas.Upper, n, q.Data, n, tau, work, len(work))
		converged = impl.Dsteqr(lapack.EVOrig, n, values, beside, q.Data, n, work)
		rows = NewMatrix[float64](n, n)
		Transpose(rows, 1, q)
	} else {
		converged = impl.Dsterf(n, values, beside)
	}
	if !converged {
		return nil, rows, errors.New("the eigenvalues did not converge")
	}
	for i, v := range values {
		values[i] = math.Ldexp(v, exponent)
	}
	return values, rows, nil
}
