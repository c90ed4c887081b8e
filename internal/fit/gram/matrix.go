package gram

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/kernel"
)

// A Matrix is the kernel matrix of a set of rows. It is safe for concurrent use.
//
// Its methods take lists of row numbers, in which nil stands for all rows in order.
type Matrix struct {
	source source
	n      int
}

// A source is where a matrix gets its entries.
type source interface {
	block32(ctx context.Context, dst []float32, stride int, rows, columns indices) error
	block64(ctx context.Context, dst []float64, stride int, rows, columns indices) error
	multiply(ctx context.Context, precision Precision, dst []float64, rows, columns indices, v [][]float64) error
	diagonal(i int) float64
	entryCost(precision Precision) float64
}

var errNoRows = errors.New("there are no rows")

// New returns the matrix of a kernel on the rows x. It computes entries only when asked for them.
// A width that the kernel omits comes from x. What it stores besides x is debited from the context's memory budget.
func New(ctx context.Context, k *kernel.Kernel, x *data.Rows) (*Matrix, error) {
	p, err := newPoints(ctx, k, x)
	if err != nil {
		return nil, err
	}
	if s := lookedUp(p); s != nil {
		return &Matrix{s, x.Len()}, nil
	}
	for _, v := range p.views {
		if v.storage == sparseStorage && v.sum == expr.T {
			if err := v.take(ctx, 4*int64(dataset.RowsOf(v.rows).Entries())); err != nil {
				return nil, err
			}
			if v.rows, err = condensed(ctx, v.rows); err != nil {
				return nil, err
			}
			v.columns = v.rows.Columns()
		}
		v.reserveCopies(ctx, Single, Double)
	}
	return &Matrix{newComputed(p), x.Len()}, nil
}

// Precomputed returns the symmetric matrix whose n rows lie one after another in values,
// which it shares with the caller.
func Precomputed[T Float](n int, values []T) (*Matrix, error) {
	if n <= 0 || len(values)/n != n || len(values)%n != 0 {
		return nil, fmt.Errorf("a kernel matrix of %d rows cannot have %d entries", n, len(values))
	}
	s := &stored[T]{row: rowsOf(n, values), n: n, routines: simd.For[T](simd.Best())}
	return &Matrix{s, n}, nil
}

// Len returns the number of rows.
func (m *Matrix) Len() int { return m.n }

// Diagonal returns K[i][i], in float64. It is not finite if the kernel is undefined there.
func (m *Matrix) Diagonal(i int) float64 { return m.source.diagonal(i) }

// EntryCost estimates the nanoseconds that one core takes for an entry. It depends only on the
// kernel, the rows and the instruction set, so a solver may choose its method by it.
func (m *Matrix) EntryCost(precision Precision) float64 { return m.source.entryCost(precision) }

// IsLinear reports whether [Matrix.Multiply] goes through a weight vector, in float64 and in time
// proportional to the sum of the rows and columns, and not to their product.
func (m *Matrix) IsLinear() bool {
	c, ok := m.source.(*computed)
	return ok && c.linear != nil
}

// Block sets dst[i*stride+j] to K[rows[i]][columns[j]], computed in the precision of dst.
// Where an entry has no finite value, it returns an [*UndefinedError].
func Block[T Float](ctx context.Context, m *Matrix, dst []T, stride int, rows, columns []int) error {
	return block(ctx, m, dst, stride, listed(rows, m.n), listed(columns, m.n))
}

func block[T Float](ctx context.Context, m *Matrix, dst []T, stride int, r, c indices) error {
	if single, ok := any(dst).([]float32); ok {
		return m.source.block32(ctx, single, stride, r, c)
	}
	return m.source.block64(ctx, any(dst).([]float64), stride, r, c)
}

// Multiply adds Σ_j K[rows[i]][columns[j]]·v[c][j] to dst[i*len(v)+c], for each vector v[c].
// It panics if a length does not fit.
func (m *Matrix) Multiply(ctx context.Context, precision Precision, dst []float64, rows, columns []int, v ...[]float64) error {
	r, c := listed(rows, m.n), listed(columns, m.n)
	for _, vector := range v {
		if len(vector) != c.len() || len(dst) != r.len()*len(v) {
			panic(fmt.Sprintf("gram: a %d×%d block with %d vectors of %d into %d results", r.len(), c.len(), len(v), len(vector), len(dst)))
		}
	}
	return m.source.multiply(ctx, precision, dst, r, c, v)
}

// sampledRows is the number of rows on which rounding is measured.
const sampledRows = 62

// A Rounding describes the error of computed entries: that of K[i][j] is within
// Relative[precision]·Scale[i]·Scale[j].
type Rounding struct {
	Scale    []float64
	Relative [2]float64 // infinite for Single if float32 overflows
}

// Rounding measures the rounding error. It compares the two precisions on the most extreme rows
// and on evenly spaced ones, and takes four times the worst difference.
// Both run the same program, so their errors stand in the ratio of their units of rounding.
func (m *Matrix) Rounding(ctx context.Context) (Rounding, error) {
	r := Rounding{Scale: make([]float64, m.n)}
	err := parallel.Ranges(ctx, m.n, 2048, func(from, to int) error {
		for i := from; i < to; i++ {
			r.Scale[i] = math.Sqrt(math.Abs(m.Diagonal(i)))
		}
		return nil
	})
	if err != nil {
		return r, err
	}
	largest := 0
	for i, scale := range r.Scale {
		if !(scale <= r.Scale[largest]) {
			largest = i
		}
	}
	rows := []int{largest}
	if c, ok := m.source.(*computed); ok {
		for _, v := range c.views[:min(len(c.views), 8)] {
			rows = append(rows, v.farthest())
		}
	}
	for i := range min(sampledRows, m.n) {
		rows = append(rows, i*m.n/min(sampledRows, m.n))
	}
	n := len(rows)
	single, double := make([]float32, n*n), make([]float64, n*n)
	if err := Block(ctx, m, double, n, rows, rows); err != nil {
		return r, err
	}
	// The diagonal bounds a valid kernel's entries. For any other, the scale rises to those seen.
	floor := 0.0
	for at, v := range double {
		if math.Abs(v) > 1.001*r.Scale[rows[at/n]]*r.Scale[rows[at%n]] {
			floor = max(floor, math.Sqrt(math.Abs(v)))
		}
	}
	for i := range r.Scale {
		r.Scale[i] = max(r.Scale[i], floor)
	}
	err = Block(ctx, m, single, n, rows, rows)
	if IsUndefined(err) {
		r.Relative = [2]float64{Double: 0x1p-47, Single: math.Inf(1)}
		return r, nil
	}
	worst := 0x1p-24
	for at, v := range double {
		if size := r.Scale[rows[at/n]] * r.Scale[rows[at%n]]; size > 0 {
			worst = max(worst, math.Abs(float64(single[at])-v)/size)
		}
	}
	r.Relative = [2]float64{Double: 4 * worst * 0x1p-29, Single: 4 * worst}
	if worst > 0.01 { // float32 has underflowed or lost every digit, and so says nothing of float64
		r.Relative[Double] = 0x1p-47
	}
	return r, err
}
