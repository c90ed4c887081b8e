package linalg

import (
	"cmp"
	"context"
	"math"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
)

// Solve replaces each vector x by (LLᵀ)⁻¹x. The factor must be finished.
func (f *Incomplete[T]) Solve(ctx context.Context, x [][]float64) error {
	return f.around(ctx, x, func(m Matrix[T], _ []float64) error { return f.solveClusters(ctx, m) })
}

// around eliminates the whole columns from each vector, lets middle solve for the rows that are left, and substitutes back.
// It hands over the vectors in the order of elimination, with their units.
func (f *Incomplete[T]) around(ctx context.Context, x [][]float64, middle func(m Matrix[T], units []float64) error) error {
	rounded, units := Rounded[T](x)
	m := NewMatrix[T](len(x), len(f.order))
	for c, v := range rounded.Vectors() {
		for k, i := range f.order {
			m.Row(c)[k] = v[i]
		}
	}
	err := sweep(ctx, f.strips, m, func() error { return middle(m, units) })
	for c, v := range x {
		for k, i := range f.order {
			v[i] = units[c] * float64(m.Row(c)[k])
		}
	}
	return err
}

// sweep goes forward through some strips, calls middle, and goes back.
func sweep[T Float](ctx context.Context, strips []*strip[T], x Matrix[T], middle func() error) (err error) {
	for k := 0; k < len(strips) && err == nil; k++ {
		err = strips[k].forward(ctx, x)
	}
	if err == nil {
		err = middle()
	}
	for k := len(strips) - 1; k >= 0 && err == nil; k-- {
		err = strips[k].backward(ctx, x)
	}
	return err
}

func (f *Incomplete[T]) solveClusters(ctx context.Context, x Matrix[T]) error {
	return parallel.For(ctx, len(f.clusters), func(k int) error {
		return sweep(ctx, f.clusters[k], x, func() error { return nil })
	})
}

// A Schur system is what the whole columns of a finished factor leave of its matrix. A product with it reads only the
// rows that are left, and the factor's columns once, so its steps take half the time of those on the whole matrix.
// But it has the rounding of the factor, and its solutions are good to about three digits.
type Schur[T Float] struct {
	*Incomplete[T]
	rest *Symmetric[T]
}

// Schur returns the system, which may keep some bytes of the matrix's entries.
func (f *Incomplete[T]) Schur(bytes int64) *Schur[T] {
	left := f.order[f.Rank():]
	// The numbers that a symmetric matrix asks for are consecutive.
	return &Schur[T]{f, NewSymmetric(len(left), func(dst Matrix[T], rows, columns []int) error {
		return f.block(dst, left[rows[0]:][:len(rows)], left[columns[0]:][:len(columns)])
	}, bytes)}
}

// Solve replaces each vector x by about (A + D)⁻¹x. It takes up to some steps of conjugate gradients,
// until done accepts the size √(rᵀD⁻¹r) of that system's residual r.
func (s *Schur[T]) Solve(ctx context.Context, x [][]float64, maxSteps int, done func(system int, size float64) bool) (steps int, err error) {
	rank, n := s.Rank(), len(s.order)
	if len(s.clusters) <= 1 {
		return 0, s.Incomplete.Solve(ctx, x)
	}
	// apply adds to each dst[c] what change makes of x[c], among all the rows and in the factor's precision.
	apply := func(dst, x [][]float64, change func(m Matrix[T]) (Matrix[T], error)) error {
		rounded, units := Rounded[T](x)
		m := NewMatrix[T](len(x), n)
		for c := range x {
			copy(m.Row(c)[rank:], rounded.Row(c))
		}
		m, err := change(m)
		for c, unit := range units {
			Axpy(dst[c], unit, m.Row(c)[rank:])
		}
		return err
	}
	precondition := func(dst, r [][]float64) error {
		for _, v := range dst {
			clear(v)
		}
		return apply(dst, r, func(m Matrix[T]) (Matrix[T], error) { return m, s.solveClusters(ctx, m) })
	}
	multiply := func(dst, x [][]float64) error {
		if err := s.rest.Mul(ctx, dst, x); err != nil {
			return err
		}
		for c, v := range x {
			for i, noise := range s.noise[rank:] {
				dst[c][i] += noise * v[i]
			}
		}
		return apply(dst, x, func(m Matrix[T]) (Matrix[T], error) { return s.explained(ctx, m) })
	}
	err = s.around(ctx, x, func(m Matrix[T], units []float64) (err error) {
		left, solutions, residuals := m.Slice(0, m.Rows, rank, n), NewMatrix[float64](m.Rows, n-rank), NewMatrix[float64](m.Rows, n-rank)
		Convert(residuals, left)
		steps, err = ConjugateGradients(multiply, precondition, solutions.Vectors(), residuals.Vectors(), maxSteps, func(c int, r []float64, _ float64) bool {
			square := 0.0
			for i, noise := range s.noise[rank:] {
				square += r[i] * r[i] / noise
			}
			return done(c, units[c]*math.Sqrt(square))
		})
		Convert(left, solutions)
		return err
	})
	return steps, err
}

// explained returns −BBᵀx for each row x of a matrix, where B is the whole columns in the rows that are left.
func (s *Schur[T]) explained(ctx context.Context, x Matrix[T]) (Matrix[T], error) {
	dst, work := NewMatrix[T](x.Rows, x.Columns), borrow[T]()
	defer work.release()
	for _, strip := range s.strips {
		sums, err := strip.combine(ctx, &work.rows, x, s.Rank())
		if err := cmp.Or(err, strip.subtract(ctx, dst, sums, s.Rank())); err != nil {
			return dst, err
		}
	}
	return dst, nil
}
