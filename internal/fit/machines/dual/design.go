package dual

import (
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
)

// A design is the rows of a problem with a linear kernel on at most [mostPrimalColumns] columns.
type design struct {
	x      *data.Rows
	rows   []int // of x
	buffer []float64

	// Passes over sparse rows wait for memory. If all their entries are 1, a list of the columns takes a sixth of it,
	// and gives the same sums. Row i then has ones[starts[i]:starts[i+1]].
	starts []int
	ones   []uint16
}

// newDesign may take about the given number of bytes.
func newDesign(x *data.Rows, rows []int, bytes int64) *design {
	d, all := &design{x: x, rows: rows}, dataset.RowsOf(x)
	entries := all.Entries() / x.Len() * len(rows)
	isOther := func(v float64) bool { return v != 1 }
	if !x.IsSparse() || slices.ContainsFunc(all.Row(rows[0]).Value, isOther) || 2*int64(entries)+8*int64(len(rows)) > bytes {
		return d
	}
	starts, ones := make([]int, 1, len(rows)+1), make([]uint16, 0, entries+len(rows))
	for _, i := range rows {
		row := all.Row(i)
		if slices.ContainsFunc(row.Value, isOther) {
			return d
		}
		for _, column := range row.Index {
			ones = append(ones, uint16(column))
		}
		starts = append(starts, len(ones))
	}
	d.starts, d.ones = starts, ones
	return d
}

// dotsWith returns a function, for one goroutine, that gives a row's dot product with u.
func (d *design) dotsWith(u []float64) func(i int) float64 {
	if d.starts == nil {
		dots := gram.DotsWith(d.x, u)
		return func(i int) float64 { return dots.At(d.rows[i]) }
	}
	return func(i int) float64 {
		var sum, other float64 // in the order of any sparse row
		for _, column := range d.ones[d.starts[i]:d.starts[i+1]] {
			sum, other = other, sum+u[column]
		}
		return sum + other
	}
}

// addTo adds a multiple of row i to u.
func (d *design) addTo(u []float64, weight float64, i int) {
	if d.starts != nil {
		for _, column := range d.ones[d.starts[i]:d.starts[i+1]] {
			u[column] += weight
		}
		return
	}
	row := d.x.RowIn(&d.buffer, d.rows[i])
	if row.Index == nil {
		linalg.Axpy(u[:len(row.Value)], weight, row.Value)
		return
	}
	for k, column := range row.Index {
		u[column] += weight * row.Value[k]
	}
}

// addSquareTo adds a multiple of xxᵀ, for row i, to a lower triangle.
func (d *design) addSquareTo(triangle [][]float64, weight float64, i int) {
	if d.starts != nil {
		columns := d.ones[d.starts[i]:d.starts[i+1]]
		for a, first := range columns {
			target := triangle[first]
			for _, column := range columns[:a+1] {
				target[column] += weight
			}
		}
		return
	}
	row := d.x.RowIn(&d.buffer, d.rows[i])
	for a, v := range row.Value {
		if row.Index == nil {
			linalg.Axpy(triangle[a], weight*v, row.Value[:a+1])
			continue
		}
		target := triangle[row.Index[a]]
		for b, column := range row.Index[:a+1] {
			target[column] += weight * v * row.Value[b]
		}
	}
}
