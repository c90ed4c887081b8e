package auto

import (
	"math"

	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// The search needs each term's value and slope at every pair of a few hundred rows, and a new set of rows at each step.
// It works on the vector routines directly, as package gram would spend longer preparing such rows than multiplying them.

// A band is bandRows rows of a matrix, one after another. The rows of the last that do not exist repeat the one before.
const bandRows = simd.TileRows

// bandWidth returns the length of the rows of the band from top on, in a lower triangle.
func bandWidth(top int) int { return simd.RoundUp(top+bandRows, simd.Block) }

// A triangle holds the bands of the lower half of a symmetric matrix.
type triangle[T simd.Float] struct {
	values []T
	bands  [][]T
}

func (t *triangle[T]) resize(n int) {
	size := 0
	for top := 0; top < n; top += bandRows {
		size += bandRows * bandWidth(top)
	}
	t.values, t.bands = simd.Resize(t.values, size), t.bands[:0]
	for top, rest := 0, t.values; top < n; top += bandRows {
		t.bands, rest = append(t.bands, rest[:bandRows*bandWidth(top)]), rest[bandRows*bandWidth(top):]
	}
}

func routines[T simd.Float]() *simd.Routines[T] { return simd.For[T](simd.Best()) }

// panels hold a matrix as a tile routine reads it, with zeros for its columns up to a whole block.
type panels[T simd.Float] struct {
	values       []T
	depth, width int
}

func (p *panels[T]) pack(m linalg.Matrix[T]) {
	p.depth, p.width = m.Rows, routines[T]().Product.Width
	padded := simd.RoundUp(m.Columns, simd.Block)
	p.values = simd.Resize(p.values, p.depth*padded)
	for k := range m.Rows {
		row := m.Row(k)
		for j := 0; j < padded; j += p.width {
			out := p.values[j*p.depth+k*p.width:][:p.width]
			clear(out[copy(out, row[min(j, len(row)):]):])
		}
	}
}

// combine sets, or adds to, the first columns of a band what a tile routine makes of the rows of a from top on.
func (p *panels[T]) combine(band []T, columns int, product *simd.Product[T], a linalg.Matrix[T], top int, add bool) {
	var rows [bandRows][]T
	for r := range rows {
		rows[r] = a.Row(min(top+r, a.Rows-1))
	}
	product.Tile(band, len(band)/bandRows, simd.Local(&rows), p.values, p.depth*p.width, (columns+p.width-1)/p.width, add)
}

// A cloud is the rows of a batch as one term sees them.
type cloud[T simd.Float] struct {
	distance expr.Op
	fields   []int            // of each column
	points   linalg.Matrix[T] // centred, as sums of squares would otherwise lose their differences
	columns  linalg.Matrix[T] // the points transposed, with zeros up to a whole block
	packed   panels[T]        // the columns
	moments  panels[T]        // for each point: 1, its coordinates, and their squares
	scratch  linalg.Matrix[T]
}

// set takes some rows of a view, with each field times its scale.
// It leaves out the columns that are 0 in all of them, as most categories of a long list are.
func (c *cloud[T]) set(distance expr.Op, v *view, rows []int, scale func(field int) float64) {
	var buffer []float64
	means, isUsed := make([]float64, v.Columns()), make([]bool, v.Columns())
	for _, i := range rows {
		row := v.RowIn(&buffer, i)
		for k, value := range row.Value {
			j := row.Column(k)
			means[j], isUsed[j] = means[j]+value, isUsed[j] || value != 0
		}
	}
	var zero []T // the point of a row of zeros
	places, factors := make([]int, v.Columns()), make([]float64, v.Columns())
	c.distance, c.fields = distance, c.fields[:0]
	for j, f := range v.field {
		if places[j] = -1; isUsed[j] && v.spread[f] > 0 {
			places[j], factors[j], means[j] = len(c.fields), scale(f)/v.size[f], means[j]/float64(len(rows))
			c.fields, zero = append(c.fields, f), append(zero, T(-means[j]*factors[j]))
		}
	}
	c.points.Resize(len(rows), max(1, len(c.fields)))
	for at, i := range rows {
		point, row := c.points.Row(at), v.RowIn(&buffer, i)
		if point[0] = 0; row.Index != nil {
			copy(point, zero)
		}
		for k, value := range row.Value {
			if j := row.Column(k); places[j] >= 0 {
				point[places[j]] = T((value - means[j]) * factors[j])
			}
		}
	}
	c.pack()
}

func (c *cloud[T]) pack() {
	n, d := c.points.Rows, c.points.Columns
	c.columns.Resize(d, simd.RoundUp(n+bandRows, simd.Block))
	c.columns.Slice(0, d, n, c.columns.Columns).Clear()
	linalg.Transpose(c.columns, 1, c.points)
	if c.packed.pack(c.columns); c.distance == expr.Manhattan {
		return
	}
	c.scratch.Resize(c.columns.Columns, 1+2*d)
	c.scratch.Band(n, c.scratch.Rows).Clear()
	for i := range n {
		row := c.scratch.Row(i)
		row[0] = 1
		for j, x := range c.points.Row(i) {
			row[1+j], row[1+d+j] = x, x*x
		}
	}
	c.moments.pack(c.scratch)
}

// evaluate fills two bands with the term's values between the queries from top on and the first points, and with its
// derivatives by manhattan or by r². It spoils the band work.
func (c *cloud[T]) evaluate(values, slopes, work []T, queries linalg.Matrix[T], top int) {
	r := routines[T]()
	apply := func(m simd.Map, dst, x, y []T, affine [4]T, terms ...T) {
		r.Maps[m](dst, x, y, simd.Local(&affine), terms, 0)
	}
	if c.distance == expr.Manhattan {
		c.packed.combine(work, len(work)/bandRows, &r.Metrics[simd.Manhattan], queries, top, false)
		apply(simd.Exp2, values, work, work, [4]T{-math.Log2E})
		apply(simd.Affine, slopes, values, values, [4]T{-1})
		return
	}
	// With u = √5·r, Matérn's kernel is (1 + u + u²/3)·exp(−u), and its slope −5/6·(1 + u)·exp(−u).
	c.packed.combine(work, len(work)/bandRows, &r.Metrics[simd.Squared], queries, top, false)
	apply(simd.Sqrt, work, work, work, [4]T{5})
	apply(simd.Exp2, slopes, work, work, [4]T{-math.Log2E})
	apply(simd.Polynomial, values, work, work, [4]T{1}, 1.0/3, 1, 1)
	apply(simd.Mul, values, values, slopes, [4]T{1, 0, 1})
	apply(simd.Mul, slopes, work, slopes, [4]T{-5.0 / 6, -5.0 / 6, 1})
}

// addSlopes adds to each column's sum the derivative by the logarithm of its scale, given a band of derivatives by
// manhattan or by r², which is 0 on and above the diagonal. The scratch is a band as wide as the moments.
func (c *cloud[T]) addSlopes(sums []float64, band []T, top int, scratch *[]T) {
	r, width, d := routines[T](), len(band)/bandRows, c.points.Columns
	if c.distance == expr.Manhattan {
		for j := range sums {
			column := c.columns.Row(j)
			sums[j] += float64(r.WeightedDistances(band, width, column[top:top+bandRows], column[:width]))
		}
		return
	}
	// Σ w·(x − y)² = x²·Σ w − 2x·Σ wy + Σ wy²
	stride := simd.RoundUp(1+2*d, simd.Block)
	*scratch = simd.Resize(*scratch, bandRows*stride)
	c.moments.combine(*scratch, 1+2*d, &r.Product, linalg.Matrix[T]{Rows: bandRows, Columns: top + bandRows, Stride: width, Data: band}, 0, false)
	for i := range min(bandRows, c.points.Rows-top) {
		m := (*scratch)[i*stride:]
		for j, x := range c.points.Row(top + i)[:len(sums)] {
			sums[j] += 2 * float64(x*(x*m[0]-2*m[1+j])+m[1+d+j])
		}
	}
}
