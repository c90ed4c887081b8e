package linalg

import (
	"context"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A Symmetric matrix is known by its blocks, and serves for products in the precision T.
//
// It is cut into squares. A product computes those below and on the diagonal, and uses each for both triangles. The first
// squares are kept for the next product, which changes its time and never its result. It serves one product at a time.
type Symmetric[T Float] struct {
	block BlockFunc[T]
	all   []int // the numbers of the rows
	side  int   // of a square
	width int   // of its tiles
	kept  []T
	known []bool // for each square that is kept
}

// squareSide gives long rows, which memory delivers twice as fast as short ones, but leaves squares for several threads.
func squareSide(n int) int { return taskRows * max(1, min(5, n/(12*taskRows))) }

// SymmetricBytes returns the memory in which a [Symmetric] matrix of n rows keeps all its squares.
func SymmetricBytes[T Float](n int) int64 {
	side := squareSide(n)
	return int64(simd.Triangle((n+side-1)/side)) * int64(side*side*simd.Size[T]())
}

// NewSymmetric returns the matrix of n rows, which may keep some bytes of its entries.
func NewSymmetric[T Float](n int, block BlockFunc[T], bytes int64) *Symmetric[T] {
	s := &Symmetric[T]{block: block, all: make([]int, n), side: squareSide(n)}
	s.width = s.side
	if simd.Size[T]() == 8 { // These are seldom kept, and a narrow tile stays in the second cache.
		s.width = taskRows
	}
	for i := range s.all {
		s.all[i] = i
	}
	s.known = make([]bool, min(bytes, SymmetricBytes[T](n))/int64(s.side*s.side*simd.Size[T]()))
	s.kept = simd.Make[T](len(s.known) * s.side * s.side)
	return s
}

// Mul sets each dst[c] to the matrix times x[c]. Only the sums within a tile are taken in the matrix's precision.
func (s *Symmetric[T]) Mul(ctx context.Context, dst, x [][]float64) error {
	p := newProducts[T](dst, x, s.width)
	// The squares whose row and column have the same sum, modulo their count, share no entry of dst.
	count := (len(s.all) + s.side - 1) / s.side
	for sum := range count {
		var squares [][2]int
		for i := range count {
			if j := (sum - i + count) % count; j < i {
				squares = slices.Insert(squares, 0, [2]int{i, j})
			} else if j == i { // Half a square goes last.
				squares = append(squares, [2]int{i, j})
			}
		}
		err := parallel.For(ctx, len(squares), func(k int) error {
			return s.eachTile(squares[k][0], squares[k][1], p.add)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachTile hands over the tiles of a square, each with its first row and column. Those on the diagonal reach to its end.
func (s *Symmetric[T]) eachTile(i, j int, use func(tile Matrix[T], top, left int)) error {
	work, at, width := borrow[T](), simd.Triangle(i)+j, s.width
	defer work.release()
	isKept, offset := at < len(s.known), at*s.side*s.side
	for top := i * s.side; top < min(len(s.all), (i+1)*s.side); top += taskRows {
		bottom := min(len(s.all), top+taskRows)
		for left := j * s.side; left < min(bottom, (j+1)*s.side); left += width {
			right := min(bottom, left+width)
			tile := Matrix[T]{bottom - top, right - left, width, nil}
			if isKept {
				tile.Data, offset = s.kept[offset:], offset+taskRows*width
			} else {
				work.rows.Resize(taskRows, width)
				tile.Data = work.rows.Data
			}
			if !isKept || !s.known[at] {
				if err := s.block(tile, s.all[top:bottom], s.all[left:right]); err != nil {
					return err
				}
			}
			use(tile, top, left)
		}
	}
	if isKept {
		s.known[at] = true
	}
	return nil
}

// fewVectors are multiplied one at a time, and more by the tile routines.
const fewVectors = 5

// products are those of a symmetric matrix with some vectors, on their way.
type products[T Float] struct {
	dst    [][]float64
	units  []float64
	x      Matrix[T]   // with rows of zeros up to a whole tile, if they are not few
	packed []panels[T] // xᵀ, for each tile's columns
}

func newProducts[T Float](dst, x [][]float64, width int) *products[T] {
	for _, v := range dst {
		clear(v)
	}
	p := &products[T]{dst: dst}
	p.x, p.units = Rounded[T](x)
	if len(x) <= fewVectors {
		return p
	}
	for left := 0; left < p.x.Columns; left += width {
		var part panels[T]
		part.resize(width, len(x))
		part.packTransposed(0, 1, p.x.Slice(0, len(x), left, min(p.x.Columns, left+width)))
		p.packed = append(p.packed, part)
	}
	p.x.Rows = simd.RoundUp(len(x), simd.TileRows)
	p.x.Data = append(p.x.Data, make([]T, (p.x.Rows-len(x))*p.x.Stride)...)
	return p
}

// add takes in a tile and its mirror image.
func (p *products[T]) add(tile Matrix[T], top, left int) {
	const slabRows = 6 * simd.TileRows
	first, second := borrow[T](), borrow[T]()
	defer first.release()
	defer second.release()
	mirrored := tile.Slice(0, tile.Rows, 0, min(tile.Columns, top-left))
	down, across := &first.rows, &second.rows // for the tile's rows and for its columns
	across.Resize(p.x.Rows, mirrored.Columns)
	clear(across.Data)
	if p.packed == nil {
		down.Resize(p.x.Rows, tile.Rows)
		clear(down.Data)
		for i := 0; i < tile.Rows; i += simd.TileRows {
			end := min(tile.Rows, i+simd.TileRows)
			for c := range p.x.Rows {
				tile.Band(i, end).AddDots(down.Row(c)[i:], p.x.Row(c)[left:])
				mirrored.Band(i, end).AddRows(across.Row(c), p.x.Row(c)[top+i:])
			}
		}
		for c, unit := range p.units {
			Axpy(p.dst[c][top:][:tile.Rows], unit, down.Row(c))
		}
	} else {
		packed := &p.packed[left/p.packed[0].depth]
		down.Resize(tile.Rows, simd.RoundUp(len(p.dst), packed.Width))
		clear(down.Data)
		for i := 0; i < tile.Rows; i += slabRows {
			end := min(tile.Rows, i+slabRows)
			packed.addTo(down.Band(i, end), tile.Band(i, end), 0, down.Columns)
			second.resize(end-i, mirrored.Columns)
			second.pack(0, mirrored.Band(i, end))
			second.addTo(*across, p.x.Slice(0, p.x.Rows, top+i, top+end), 0, mirrored.Columns)
		}
		for c, unit := range p.units {
			out := p.dst[c][top:][:tile.Rows]
			for i := range out {
				out[i] += unit * float64(down.Data[i*down.Stride+c])
			}
		}
	}
	for c, unit := range p.units {
		Axpy(p.dst[c][left:][:mirrored.Columns], unit, across.Row(c))
	}
}

// Rounded returns some vectors as the rows of a matrix, each in a unit that keeps it clear of overflow and underflow.
func Rounded[T Float](x [][]float64) (_ Matrix[T], units []float64) {
	m := NewMatrix[T](len(x), len(x[0]))
	for c, v := range x {
		largest, _ := Largest(v, 0x1p-1000)
		_, exponent := math.Frexp(largest)
		row, scale := m.Row(c), math.Ldexp(2, -exponent)
		for i, entry := range v {
			row[i] = T(scale * entry)
		}
		units = append(units, 1/scale)
	}
	return m, units
}
