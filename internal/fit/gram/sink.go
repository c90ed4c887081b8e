package gram

import "github.com/mercer-kernels/mercer/internal/numeric/simd"

// A copier stores tiles in a block whose first row is the first query's.
type copier[T Float] struct {
	dst             []T
	stride, columns int
}

func (c *copier[T]) take(tile []T, first, rows, column, width int) {
	for i := range rows {
		copy(c.dst[(first+i)*c.stride+column:][:min(width, c.columns-column)], tile[i*width:])
	}
}

// A rounder is a [copier] of float64 tiles, less an offset, to a float32 block.
type rounder struct {
	copier[float32]
	routines *simd.Routines[float32]
	offset   float64
}

func (r *rounder) take(tile []float64, first, rows, column, width int) {
	for i := range rows {
		r.routines.Round(r.dst[(first+i)*r.stride+column:][:min(width, r.columns-column)], tile[i*width:], r.offset)
	}
}

// store writes the block of the worker's queries against p to dst.
func (w *worker[T]) store(p *panels[T], dst []T, stride int) error {
	w.copier = copier[T]{dst, stride, p.columns.len()}
	err := w.run(p, &w.copier, true)
	w.copier.dst = nil
	return err
}

// storeRounded is [worker.store] for values less an offset, in float32.
func storeRounded(w *worker[float64], p *panels[float64], dst []float32, stride int, offset float64) error {
	return w.run(p, &rounder{copier[float32]{dst, stride, p.columns.len()}, simd.For[float32](w.level), offset}, true)
}
