package gram

import (
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A hyperplane is w·x + offset: what a weighted sum of linear kernels collapses to.
type hyperplane struct {
	w      []float64
	offset float64
}

// A linearForm is the kernel slope·t + offset.
type linearForm struct {
	slope, offset float64
	routines      *simd.Routines[float64]
}

// add adds weight·k(row, ·) to h.
func (f *linearForm) add(h *hyperplane, weight float64, row data.Row) {
	h.offset += weight * f.offset
	if row.Index == nil {
		f.routines.Axpy(h.w, weight*f.slope, row.Value)
		return
	}
	w, values, factor := h.w, row.Value[:len(row.Index)], weight*f.slope
	for k, column := range row.Index {
		w[column] += factor * values[k]
	}
}

// at evaluates h, which ignores any further columns of the row.
func (f *linearForm) at(h *hyperplane, row data.Row) float64 {
	if row.Index == nil {
		return f.routines.Dot(row.Value[:min(len(row.Value), len(h.w))], h.w) + h.offset
	}
	return sparseDot(h.w, row.Index, row.Value) + h.offset
}

// sparseDot ignores the columns beyond w. It keeps two sums, as each addition must wait for the last.
func sparseDot(w []float64, index []int32, values []float64) float64 {
	var sum, other float64
	values = values[:len(index)]
	for k, column := range index {
		if uint(column) < uint(len(w)) {
			sum, other = other, sum+w[column]*values[k]
		}
	}
	return sum + other
}

// Dots gives the dot products of rows with one vector. It serves one goroutine.
type Dots struct {
	rows     *dataset.Rows
	w        []float64
	routines *simd.Routines[float64]
	buffer   []float64
}

// DotsWith returns the products of x with w, which has at least an entry for each column.
func DotsWith(x *data.Rows, w []float64) Dots {
	return Dots{rows: dataset.RowsOf(x), w: w, routines: simd.For[float64](simd.Best())}
}

// At returns the product with row i.
func (d *Dots) At(i int) float64 {
	if d.rows.IsSparse() {
		row := d.rows.Row(i)
		return sparseDot(d.w, row.Index, row.Value)
	}
	return d.routines.Dot(d.rows.RowIn(&d.buffer, i).Value, d.w)
}
