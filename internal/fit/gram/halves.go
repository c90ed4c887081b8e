package gram

import (
	"context"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

const (
	// leastHalved columns make the products most of a tile's work.
	leastHalved = 32
	// headroom is the factor by which the size of a row from outside may exceed that of the largest point.
	headroom = 1.25
)

// inHalves returns the same rows with their dense products taken in 16-bit integers, or nil if none would be faster.
// Unlike every other coding this one rounds: a product errs by about 1e-5 of the largest size.
func (p points) inHalves(ctx context.Context) (*points, error) {
	var rounded *points
	p.views = slices.Clone(p.views)
	for i, v := range p.views {
		if c := v.halves(); c != nil {
			var err error
			if p.views[i], err = v.in(ctx, c); err != nil {
				return nil, err
			}
			rounded = &p
		}
	}
	return rounded, nil
}

// halves returns the view's coding in 16 bits, or nil. A row's norm is at most the largest 16-bit integer,
// so that neither a code nor a sum of products can overflow.
func (v *view) halves() *coding {
	narrow, faster := simd.Halves(v.level)
	if !faster || v.storage != floatStorage || v.sum != expr.T || v.columns < leastHalved {
		return nil
	}
	// The dither and the rounding each add at most half a unit to every column.
	room := math.MaxInt16 - math.Sqrt(float64(v.columns))
	unit := math.Sqrt(headroom*v.stats[v.farthest()].size) / room
	if !(1e-15 < unit && unit < 1e12) { // float32 must hold its square
		return nil
	}
	c := &coding{
		sum: expr.T, storage: narrowStorage, columns: v.columns, depth: (v.columns + 1) / 2, cost: v.cost / 2,
		centre: make([]float64, v.columns), narrow: narrow, unit: unit, top: math.MaxInt16, rounds: true,
	}
	// Equal values in many columns would all round the same way, and their errors add up.
	// A different shift for each column makes them independent.
	copy(c.centre, v.centre)
	for j := range c.centre {
		c.centre[j] += unit * (float64(mix(uint64(j)+1))*0x1p-64 - 0.5)
	}
	return c
}

// roundRow stores a row in a coding that rounds, and reports whether it is short enough for that.
func (e *encoder) roundRow(row data.Row, words []uint32) (stat, bool) {
	s, x := e.measure(row)
	if !(math.Sqrt(s.size)/e.unit+math.Sqrt(float64(e.columns))/2 <= e.top) {
		return s, false
	}
	// Any order of the columns gives the same products.
	whole := len(x) &^ (simd.Block - 1)
	e.singles = simd.Resize(e.singles, whole)
	e.singleRoutines.Round(e.singles, x, 0)
	if whole > 0 {
		e.singleRoutines.ToHalves(words[:whole/2], e.singles, float32(1/e.unit))
	}
	words = words[whole/2:]
	clear(words)
	for j, v := range x[whole:] {
		words[j/2] |= uint32(uint16(int16(math.RoundToEven(v/e.unit)))) << (j % 2 * 16)
	}
	return s, true
}
