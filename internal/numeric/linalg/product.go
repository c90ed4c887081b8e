package linalg

import (
	"context"
	"sync"
	"unsafe"

	"github.com/mercer-kernels/mercer/internal/numeric/parallel"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A product keeps a tile's rows in the first cache, and a chunk of panels in the second.
const (
	maxDepth   = 384
	chunkBytes = 384 << 10
	taskRows   = 192
	packedTask = 4 * simd.Block // columns that one task packs
)

// panels are the right operand of a product, in the layout that a tile routine reads.
type panels[T Float] struct {
	*simd.Product[T]
	depth int
	data  []T
}

// A scratch is working memory that is used again, since fresh pages are slow.
type scratch[T Float] struct {
	panels[T]
	rows     Matrix[T]
	integers []uint32
}

var singleScratch, doubleScratch sync.Pool

func poolOf[T Float]() *sync.Pool {
	if simd.Size[T]() == 4 {
		return &singleScratch
	}
	return &doubleScratch
}

func borrow[T Float]() *scratch[T] {
	if s, ok := poolOf[T]().Get().(*scratch[T]); ok {
		return s
	}
	return new(scratch[T])
}

func (s *scratch[T]) release() { poolOf[T]().Put(s) }

func (p *panels[T]) resize(depth, columns int) {
	p.Product, p.depth = &routines[T]().Product, depth
	p.data = simd.Resize(p.data, depth*simd.RoundUp(columns, p.Width))
}

// panel returns the panel that starts at a column.
func (p *panels[T]) panel(column int) Matrix[T] {
	return Matrix[T]{p.depth, p.Width, p.Width, p.data[column*p.depth:][:p.depth*p.Width]}
}

// pack stores the columns of b from the column first on.
func (p *panels[T]) pack(first int, b Matrix[T]) {
	width, whole, line := p.Width, b.Columns-b.Columns%p.Width, 64/simd.Size[T]()
	if width < line {
		whole = 0
	}
	for j := 0; j < whole; j += line {
		copyLines(p.data[(first+j&-width)*p.depth+j&(width-1):], width, b.Data[j:], b.Stride, b.Rows)
	}
	for j := whole; j < b.Columns; j += width {
		for k := range b.Rows {
			out := p.data[(first+j)*p.depth+k*width:][:width]
			clear(out[copy(out, b.Row(k)[j:]):])
		}
	}
}

// copyLines copies runs of 64 bytes, which lie some steps apart. Unlike copy, it takes no call for each.
func copyLines[T Float](dst []T, dstStep int, src []T, srcStep, count int) {
	type line = struct{ a, b, c, d [16]byte }
	if count == 0 {
		return
	}
	size := simd.Size[T]()
	_, _ = dst[(count-1)*dstStep+64/size-1], src[(count-1)*srcStep+64/size-1]
	to, from := unsafe.Pointer(&dst[0]), unsafe.Pointer(&src[0])
	for k := range count {
		out, in := (*line)(unsafe.Add(to, k*dstStep*size)), (*line)(unsafe.Add(from, k*srcStep*size))
		out.a = in.a
		out.b = in.b
		out.c = in.c
		out.d = in.d
	}
}

// packTransposed stores alpha times the rows of b as the columns from first on.
func (p *panels[T]) packTransposed(first int, alpha T, b Matrix[T]) {
	for j := 0; j < b.Rows; j += p.Width {
		if j+p.Width > b.Rows {
			clear(p.panel(first + j).Data)
		}
		Transpose(p.panel(first+j), alpha, b.Band(j, min(b.Rows, j+p.Width)))
	}
}

// unpackTransposed sets the rows of dst to alpha times the columns from first on.
func (p *panels[T]) unpackTransposed(dst Matrix[T], alpha T, first int) {
	for j := 0; j < dst.Rows; {
		skip := (first + j) % p.Width
		count := min(dst.Rows-j, p.Width-skip)
		Transpose(dst.Band(j, j+count), alpha, p.panel(first+j-skip).Slice(0, p.depth, skip, skip+count))
		j += count
	}
}

// addTo adds a times the columns from first on to c. It may skip the entries c[i][j] with j > i + diagonal.
func (p *panels[T]) addTo(c, a Matrix[T], first, diagonal int) {
	rows, edge := simd.Local(new([simd.TileRows][]T)), simd.Local(new([simd.TileRows * simd.Block]T))
	chunk := max(1, chunkBytes/(p.depth*p.Width*simd.Size[T]())) * p.Width
	for left := 0; left < c.Columns; left += chunk {
		for i := 0; i < c.Rows; i += simd.TileRows {
			height := min(simd.TileRows, c.Rows-i)
			right := min(c.Columns, left+chunk, simd.RoundUp(i+height+diagonal, p.Width))
			for r := range rows {
				rows[r] = a.Row(i + min(r, height-1))
			}
			j := left
			if whole := (right - left) / p.Width; height == simd.TileRows && whole > 0 {
				p.Tile(c.Data[i*c.Stride+j:], c.Stride, rows, p.data[(first+j)*p.depth:], p.depth*p.Width, whole, true)
				j += whole * p.Width
			}
			for ; j < right; j += p.Width {
				p.Tile(edge[:], p.Width, rows, p.data[(first+j)*p.depth:], 0, 1, false)
				for r := range height {
					out := c.Row(i + r)[j:min(right, j+p.Width)]
					for k, v := range edge[r*p.Width:][:len(out)] {
						out[k] += v
					}
				}
			}
		}
	}
}

// Mul adds a·b to c.
func Mul[T Float](ctx context.Context, c, a, b Matrix[T]) error {
	return multiply(ctx, c, a, func(p *panels[T], k, from, to int) { p.pack(0, b.Slice(k, k+p.depth, from, to)) })
}

// MulTransposed adds alpha·a·bᵀ to c.
func MulTransposed[T Float](ctx context.Context, c Matrix[T], alpha T, a, b Matrix[T]) error {
	return multiply(ctx, c, a, func(p *panels[T], k, from, to int) { p.packTransposed(0, alpha, b.Slice(from, to, k, k+p.depth)) })
}

// multiply adds a·b to c, where pack stores the rows of b from k on and its columns from to to.
// A task takes a range of columns and packs them itself; a tall product also shares out the rows.
func multiply[T Float](ctx context.Context, c, a Matrix[T], pack func(p *panels[T], k, from, to int)) error {
	const deep, parts = 16 * maxDepth, 8
	if c.Rows <= taskRows && c.Columns <= 2*taskRows && a.Columns > deep { // Only the depth can be shared out.
		sums, depth := NewMatrix[T](parts*c.Rows, c.Columns), simd.RoundUp(a.Columns/parts+1, maxDepth)
		err := parallel.Ranges(ctx, a.Columns, depth, func(first, last int) error {
			part := sums.Band(first/depth*c.Rows, (first/depth+1)*c.Rows)
			return multiply(ctx, part, a.Slice(0, a.Rows, first, last), func(p *panels[T], k, from, to int) { pack(p, first+k, from, to) })
		})
		for i := range sums.Rows {
			row := c.Row(i % c.Rows)
			for j, v := range sums.Row(i) {
				row[j] += v
			}
		}
		return err
	}
	return parallel.Ranges(ctx, c.Columns, 2*taskRows, func(from, to int) error {
		s := borrow[T]()
		defer s.release()
		for k := 0; k < a.Columns; k += maxDepth {
			s.resize(min(maxDepth, a.Columns-k), to-from)
			if level == simd.AVX512 && 2*c.Columns <= s.Width { // Half of a wide tile would be padding.
				s.Product = &simd.For[T](simd.AVX2).Product
			}
			pack(&s.panels, k, from, to)
			err := parallel.Ranges(ctx, c.Rows, taskRows, func(top, bottom int) error {
				s.addTo(c.Slice(top, bottom, from, to), a.Slice(top, bottom, k, k+s.depth), 0, to)
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
}
