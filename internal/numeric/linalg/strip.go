package linalg

import (
	"context"
	"math"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// narrowLength is that of a row of 16-bit integers. No entry overflows, and by Cauchy–Schwarz no product of two rows.
const narrowLength = 32_000

// A strip is some columns of an [Incomplete] factor: a triangle on the diagonal, and the rows below it up to end.
//
// The rows are floats, or else 16-bit integers with a unit for each row. Those take half the memory and multiply twice as fast.
type strip[T Float] struct {
	top, first, end int       // the triangle has the rows from top to first
	triangle        Matrix[T] // with its transpose above the diagonal
	floats          Matrix[T]
	words           []uint32
	units           []T
}

func newStrip[T Float](top, end int, narrow bool) *strip[T] {
	s := &strip[T]{top: top, first: min(end, top+StripWidth), end: end}
	s.triangle = NewMatrix[T](s.first-top, s.first-top)
	if narrow {
		s.words, s.units = simd.Make[uint32]((end-s.first)*StripWidth/2), make([]T, end-s.first)
	} else {
		s.floats = NewMatrix[T](end-s.first, StripWidth)
	}
	return s
}

func (s *strip[T]) isNarrow() bool { return s.units != nil }

func (s *strip[T]) wordRow(i int) []uint32 { return s.words[(i-s.first)*StripWidth/2:][:StripWidth/2] }

// store sets row i, whose squared length is at most square.
func (s *strip[T]) store(i int, row []T, square float64) {
	if !s.isNarrow() {
		copy(s.floats.Row(i-s.first), row)
		return
	}
	unit := math.Sqrt(square) / narrowLength
	s.units[i-s.first] = T(unit)
	routines[T]().ToHalves(s.wordRow(i), row, T(1/unit))
}

// rows returns those from top to bottom as floats, perhaps in the buffer.
func (s *strip[T]) rows(buffer *Matrix[T], top, bottom int) Matrix[T] {
	if !s.isNarrow() {
		return s.floats.Band(top-s.first, bottom-s.first)
	}
	buffer.Resize(bottom-top, StripWidth)
	widen, floats, words := routines[T]().FromHalves, buffer.Data, s.words[(top-s.first)*StripWidth/2:]
	for i, unit := range s.units[top-s.first : bottom-s.first] {
		widen(floats[i*StripWidth:], words[i*StripWidth/2:][:StripWidth/2], unit)
	}
	return *buffer
}

// swap exchanges some pairs of rows, in their order.
func (s *strip[T]) swap(pairs [][2]int) {
	for _, pair := range pairs {
		i, j := pair[0]-s.first, pair[1]-s.first
		if s.isNarrow() {
			exchange(s.wordRow(pair[0]), s.wordRow(pair[1]))
			s.units[i], s.units[j] = s.units[j], s.units[i]
		} else {
			exchange(s.floats.Row(i), s.floats.Row(j))
		}
	}
}

func exchange[W simd.Word](a, b []W) {
	var kept [StripWidth]W
	copy(kept[:], a)
	copy(a, b)
	copy(b, kept[:])
}

// An update is minus some rows of a strip, packed as the right operand of a product.
type update[T Float] struct {
	*strip[T]
	panels  panels[T]
	packed  []uint32
	factors []T // minus the unit of each column, and then as many zeros
}

// pack takes up to [StripWidth] rows.
func (u *update[T]) pack(s *strip[T], top, bottom int) {
	u.strip = s
	if !s.isNarrow() {
		u.panels.resize(StripWidth, bottom-top)
		u.panels.packTransposed(0, -1, s.rows(nil, top, bottom))
		return
	}
	const depth = StripWidth / 2
	product, _ := simd.Halves(level)
	width := product.Width
	u.packed, u.factors = simd.Resize(u.packed, depth*StripWidth), simd.Resize(u.factors, 2*StripWidth)
	clear(u.factors)
	for j := range bottom - top {
		u.factors[j] = -s.units[top+j-s.first]
		column := u.packed[j/width*width*depth+j%width:]
		for k, word := range s.wordRow(top + j) {
			column[k*width] = word
		}
	}
}

// apply subtracts from c the products of the strip's rows from top on with the packed ones. The stride of c is [StripWidth].
func (u *update[T]) apply(c Matrix[T], top int, work *scratch[T]) {
	if !u.isNarrow() {
		u.panels.addTo(c, u.rows(nil, top, top+c.Rows), 0, StripWidth)
		return
	}
	r := routines[T]()
	product, _ := simd.Halves(level)
	work.integers, work.data = simd.Resize(work.integers, simd.TileRows*StripWidth), simd.Resize(work.data, simd.TileRows*StripWidth)
	var rows [simd.TileRows][]uint32
	zeros, plain := u.factors[StripWidth:], [4]T{1, 0, 1, 0}
	for i := 0; i < c.Rows; i += simd.TileRows {
		height := min(simd.TileRows, c.Rows-i)
		for k := range rows {
			rows[k] = u.wordRow(top + i + min(k, height-1))
		}
		product.Tile(work.integers, StripWidth, simd.Local(&rows), u.packed, StripWidth/2*product.Width, StripWidth/product.Width, false)
		sums, out := work.data[:height*StripWidth], c.Data[i*StripWidth:][:height*StripWidth]
		r.OuterSumOfIntegers(sums, work.integers, 1, zeros[:height], zeros)
		r.OuterProduct(sums, sums, 1, u.units[top+i-u.first:][:height], u.factors[:StripWidth])
		r.Maps[simd.Add](out, out, sums, simd.Local(&plain), nil, 0)
	}
}

// The rows of a strip that one task multiplies by vectors, and that stay in the first cache.
const solveRows, cachedRows = 128 * simd.TileRows, 2 * simd.TileRows

// eachPiece calls use on all the rows from first on. The pieces of one task come in their order.
func (s *strip[T]) eachPiece(ctx context.Context, first int, use func(piece Matrix[T], top, task int)) error {
	return parallel.Ranges(ctx, s.end-first, solveRows, func(from, to int) error {
		work := borrow[T]()
		defer work.release()
		for top := first + from; top < first+to; top += cachedRows {
			use(s.rows(&work.rows, top, min(first+to, top+cachedRows)), top, from/solveRows)
		}
		return nil
	})
}

// subtract takes from each row of dst the strip's rows from first on times that row of x, which it negates.
func (s *strip[T]) subtract(ctx context.Context, dst, x Matrix[T], first int) error {
	for i := range x.Data {
		x.Data[i] = -x.Data[i]
	}
	return s.eachPiece(ctx, first, func(piece Matrix[T], top, _ int) {
		for c := range x.Rows {
			piece.AddDots(dst.Row(c)[top:], x.Row(c))
		}
	})
}

// combine returns, for each row of x, the sum of the strip's rows from first on with those weights. It works in sums.
func (s *strip[T]) combine(ctx context.Context, sums *Matrix[T], x Matrix[T], first int) (Matrix[T], error) {
	sums.Resize((1+(s.end-first)/solveRows)*x.Rows, StripWidth)
	sums.Clear()
	err := s.eachPiece(ctx, first, func(piece Matrix[T], top, task int) {
		for c := range x.Rows {
			piece.AddRows(sums.Row(task*x.Rows+c), x.Row(c)[top:])
		}
	})
	total := sums.Data[:x.Rows*StripWidth]
	for at := len(total); at < len(sums.Data); at += len(total) {
		for j, v := range sums.Data[at:][:len(total)] {
			total[j] += v
		}
	}
	return Matrix[T]{x.Rows, StripWidth, StripWidth, total}, err
}

// forward takes the strip's step towards L⁻¹x, for each row x of a matrix.
func (s *strip[T]) forward(ctx context.Context, x Matrix[T]) error {
	r, solved := routines[T](), NewMatrix[T](x.Rows, s.triangle.Rows)
	for c := range x.Rows {
		own := x.Row(c)[s.top:s.first]
		for j := range own {
			row := s.triangle.Row(j)
			own[j] = (own[j] - r.Dot(row[:j], own)) / row[j]
		}
		copy(solved.Row(c), own)
	}
	return s.subtract(ctx, x, solved, s.first)
}

// backward takes the strip's step towards L⁻ᵀx.
func (s *strip[T]) backward(ctx context.Context, x Matrix[T]) error {
	r, work := routines[T](), borrow[T]()
	defer work.release()
	sums, err := s.combine(ctx, &work.rows, x, s.first)
	for c := range x.Rows {
		own := x.Row(c)[s.top:s.first]
		for j := len(own) - 1; j >= 0; j-- {
			row := s.triangle.Row(j)
			own[j] = (own[j] - sums.Row(c)[j] - r.Dot(row[j+1:], own[j+1:])) / row[j]
		}
	}
	return err
}
