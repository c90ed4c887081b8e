package gram

import (
	"github.com/mercer-kernels/mercer/data"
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
	for k, column := range row.Index {
		h.w[column] += weight * f.slope * row.Value[k]
	}
}

// at evaluates h, which ignores any further columns of the row.
func (f *linearForm) at(h *hyperplane, row data.Row) float64 {
	if row.Index == nil {
		return f.routines.Dot(row.Value[:min(len(row.Value), len(h.w))], h.w) + h.offset
	}
	sum, w, values := 0.0, h.w, row.Value[:len(row.Index)]
	for k, column := range row.Index {
		if uint(column) < uint(len(w)) {
			sum += w[column] * values[k]
		}
	}
	return sum + h.offset
}
