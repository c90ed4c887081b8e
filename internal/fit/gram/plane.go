package gram

import (
	"context"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A Plane is a weighted sum of the columns of a linear kernel's matrix, held as one weight vector.
// Changing or evaluating it takes as long as one dot product.
type Plane struct {
	matrix *computed
	view   *view
	hyperplane
	buffer  []float64 // for a row
	singles *simd.Routines[float32]
}

// Plane returns the sum of no columns. It panics unless [Matrix.IsLinear].
func (m *Matrix) Plane() *Plane { return m.source.(*computed).planes.Get().(*Plane) }

// Add adds a column of the matrix, times a weight.
func (p *Plane) Add(column int, weight float64) {
	p.matrix.linear.add(&p.hyperplane, weight, p.view.rows.RowIn(&p.buffer, column))
}

// At returns the sum's entry in a row.
func (p *Plane) At(row int) float64 { return p.at(&p.buffer, row) }

// Expect fetches a sparse row that will soon be needed. In a random order each would otherwise wait for memory.
func (p *Plane) Expect(row int) {
	if x := dataset.RowsOf(p.view.rows); x.IsSparse() {
		coming := x.Row(row)
		p.matrix.linear.routines.Prefetch(coming.Value)
		p.singles.Prefetch(simd.AsFloats(coming.Index))
	}
}

func (p *Plane) at(buffer *[]float64, row int) float64 {
	return p.matrix.linear.at(&p.hyperplane, p.view.rows.RowIn(buffer, row))
}

// Release gives up the plane for reuse. The list must have every column that was added.
func (p *Plane) Release(columns []int) { p.release(listed(columns, p.view.rows.Len())) }

func (p *Plane) release(columns indices) {
	if p.offset = 0; p.view.storage != sparseStorage || len(p.w) < 64*columns.len() {
		clear(p.w)
	} else {
		for j := range columns.len() {
			for _, column := range p.view.rows.Row(columns.at(j)).Index {
				p.w[column] = 0
			}
		}
	}
	p.matrix.planes.Put(p)
}

// multiplyLinear goes through the weight vector, in float64.
func (c *computed) multiplyLinear(ctx context.Context, dst []float64, rows, columns indices, v [][]float64) error {
	size := max(16, encodeValues*c.views[0].rows.Len()/max(1, 4*dataset.RowsOf(c.views[0].rows).Entries()))
	for output, weights := range v {
		p := c.planes.Get().(*Plane)
		for j, weight := range weights {
			p.Add(columns.at(j), weight)
		}
		err := parallel.Ranges(ctx, rows.len(), size, func(from, to int) error {
			var buffer []float64
			for i := from; i < to; i++ {
				dst[i*len(v)+output] += p.at(&buffer, rows.at(i))
			}
			return nil
		})
		if p.release(columns); err != nil {
			return err
		}
	}
	return nil
}

// LinearRows returns the rows x of a linear kernel slope·(x·y) + offset, and that slope. It panics unless [Matrix.IsLinear].
func (m *Matrix) LinearRows() (x *data.Rows, slope float64) {
	c := m.source.(*computed)
	return c.views[0].rows, c.linear.slope
}
