// Package gram computes blocks of a kernel matrix K, and products K·v, for any formula.
//
// A product never stores K. An entry depends only on its two rows and on the precision:
// never on the thread count, nor on what else is computed in the same call.
package gram

import (
	"context"

	"github.com/mercer-kernels/mercer/data"
	engine "github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/kernel"
)

// A Precision is the arithmetic for kernel values. Sums of them are always taken in float64.
type Precision = engine.Precision

// The precisions.
const (
	Double = engine.Double // float64
	Single = engine.Single // float32, about twice as fast
)

// An UndefinedError reports two rows, Row and Column from 0, at which the kernel has no finite value,
// or a Row with a negative value that it does not take. Training and predicting return it too.
type UndefinedError = engine.UndefinedError

// A Matrix is the kernel matrix of a set of rows. It is safe for concurrent use.
// In the lists of row numbers that go with it, nil stands for all rows in order.
type Matrix engine.Matrix

// New returns the matrix of a kernel on the rows x. It computes entries only when asked for them.
// A width that the kernel omits comes from x.
func New(ctx context.Context, k *kernel.Kernel, x *data.Rows) (*Matrix, error) {
	m, err := engine.New(ctx, k, x)
	return (*Matrix)(m), err
}

// Precomputed returns the symmetric matrix whose n rows lie one after another in values, which it shares with the caller.
func Precomputed[T float32 | float64](n int, values []T) (*Matrix, error) {
	m, err := engine.Precomputed(n, values)
	return (*Matrix)(m), err
}

// Block sets dst[i*stride+j] to K[rows[i]][columns[j]], computed in the precision of dst.
func Block[T float32 | float64](ctx context.Context, m *Matrix, dst []T, stride int, rows, columns []int) error {
	return engine.Block(ctx, (*engine.Matrix)(m), dst, stride, rows, columns)
}

// Len returns the number of rows.
func (m *Matrix) Len() int { return (*engine.Matrix)(m).Len() }

// Multiply adds Σ_j K[rows[i]][columns[j]]·v[c][j] to dst[i*len(v)+c], for each vector v[c].
// It panics if a length does not fit.
func (m *Matrix) Multiply(ctx context.Context, precision Precision, dst []float64, rows, columns []int, v ...[]float64) error {
	return (*engine.Matrix)(m).Multiply(ctx, precision, dst, rows, columns, v...)
}
