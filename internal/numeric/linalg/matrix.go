// Package linalg holds the dense linear algebra under ridge regression, Gaussian processes and
// kernel PCA: products, Cholesky factors, conjugate gradients and leading eigenvectors.
//
// Matrices are stored by rows, and their products run on the tile routines of package simd.
// Work is cut into the same pieces on any number of threads, so no result depends on that number.
// Shapes are the caller's responsibility: one that does not fit panics.
package linalg

import "github.com/mercer-kernels/mercer/internal/numeric/simd"

// Float is a type that matrices hold.
type Float = simd.Float

// level is the instruction set in use. Tests lower it.
var level = simd.Best()

func routines[T Float]() *simd.Routines[T] { return simd.For[T](level) }

// A Matrix is a view of rows that start Stride entries apart.
type Matrix[T Float] struct {
	Rows, Columns, Stride int
	Data                  []T
}

// NewMatrix returns a matrix of zeros.
func NewMatrix[T Float](rows, columns int) Matrix[T] {
	return Matrix[T]{rows, columns, columns, simd.Make[T](rows * columns)}
}

// Resize gives m a shape and any content, in its own memory if that is large enough.
func (m *Matrix[T]) Resize(rows, columns int) {
	*m = Matrix[T]{rows, columns, columns, simd.Resize(m.Data, rows*columns)}
}

// Row returns a view of row i.
func (m Matrix[T]) Row(i int) []T { return m.Data[i*m.Stride:][:m.Columns] }

// Vectors returns a view of each row.
func (m Matrix[T]) Vectors() [][]T {
	rows := make([][]T, m.Rows)
	for i := range rows {
		rows[i] = m.Row(i)
	}
	return rows
}

// Slice returns a view of the rows from top to bottom and the columns from left to right.
func (m Matrix[T]) Slice(top, bottom, left, right int) Matrix[T] {
	return Matrix[T]{bottom - top, right - left, m.Stride, m.Data[min(top*m.Stride+left, len(m.Data)):]}
}

// Band returns a view of the rows from top to bottom.
func (m Matrix[T]) Band(top, bottom int) Matrix[T] { return m.Slice(top, bottom, 0, m.Columns) }

// Clear sets every entry to zero.
func (m Matrix[T]) Clear() {
	for i := range m.Rows {
		clear(m.Row(i))
	}
}

// Convert sets dst to src, which has the same shape.
func Convert[D, T Float](dst Matrix[D], src Matrix[T]) {
	for i := range src.Rows {
		row := dst.Row(i)[:src.Columns]
		for j, v := range src.Row(i) {
			row[j] = D(v)
		}
	}
}

// Transpose sets dst to alpha·srcᵀ.
func Transpose[D, T Float](dst Matrix[D], alpha T, src Matrix[T]) {
	const together = 8
	i := 0
	for ; i+together <= src.Rows; i += together {
		n := src.Columns
		a, b, c, d := src.Row(i)[:n], src.Row(i + 1)[:n], src.Row(i + 2)[:n], src.Row(i + 3)[:n]
		e, f, g, h := src.Row(i + 4)[:n], src.Row(i + 5)[:n], src.Row(i + 6)[:n], src.Row(i + 7)[:n]
		for j := range n {
			out := (*[together]D)(dst.Data[j*dst.Stride+i:])
			out[0], out[1], out[2], out[3] = D(alpha*a[j]), D(alpha*b[j]), D(alpha*c[j]), D(alpha*d[j])
			out[4], out[5], out[6], out[7] = D(alpha*e[j]), D(alpha*f[j]), D(alpha*g[j]), D(alpha*h[j])
		}
	}
	for ; i < src.Rows; i++ {
		for j, v := range src.Row(i) {
			dst.Data[j*dst.Stride+i] = D(alpha * v)
		}
	}
}

// AddOuter adds rows[i] + columns[j] to each entry.
func (m Matrix[T]) AddOuter(rows, columns []T) {
	bulk, r := m.Columns&-simd.Block, routines[T]()
	for i := range m.Rows {
		row := m.Row(i)
		r.OuterSum(row, row, 1, rows[i:i+1], columns[:bulk])
		for j := bulk; j < len(row); j++ {
			row[j] += rows[i] + columns[j]
		}
	}
}
