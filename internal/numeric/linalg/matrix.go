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
	wide, isWide := any(src).(Matrix[float64])
	same, isSame := any(src).(Matrix[D])
	for i := range src.Rows {
		row := dst.Row(i)[:src.Columns]
		if isSame {
			copy(row, same.Row(i))
			continue
		}
		if isWide {
			routines[D]().Round(row, wide.Row(i), 0)
			continue
		}
		for j, v := range src.Row(i) {
			row[j] = D(v)
		}
	}
}

// Transpose sets dst to alpha·srcᵀ.
func Transpose[D, T Float](dst Matrix[D], alpha D, src Matrix[T]) {
	same, ok := any(src).(Matrix[D])
	if !ok {
		same = NewMatrix[D](src.Rows, src.Columns)
		Convert(same, src)
	}
	r := routines[D]()
	r.Transpose(dst.Data, dst.Stride, same.Data, same.Stride, src.Rows, src.Columns)
	if alpha == 1 {
		return
	}
	dst.Rows, dst.Columns = src.Columns, src.Rows
	if dst.Stride == dst.Columns {
		dst.Rows, dst.Columns = 1, dst.Rows*dst.Columns
	}
	affine, bulk := [4]D{alpha}, dst.Columns&-simd.Block
	for i := range dst.Rows {
		row := dst.Row(i)
		r.Maps[simd.Affine](row[:bulk], row, nil, simd.Local(&affine), nil, 0)
		for j := bulk; j < len(row); j++ {
			row[j] *= alpha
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
