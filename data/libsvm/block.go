package libsvm

import (
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/internal/dataset/store"
)

// A block holds the rows of one piece, in as little memory as they allow. If they fill a range of
// indices it holds them densely, and the matrix can mostly keep them where they are.
type block struct {
	labels      chunk.Texts
	lines, ends []int // for each row: its line, and where its entries end
	entries     int
	largest     uint64
	distinct    []uint16 // the indices that occur, unless they are wide

	first, width int // the range of indices of a dense block
	narrowIndex  []uint16
	wideIndex    []uint64
	narrow       []uint8 // the values, if all fit
	wide         []float64
}

func (b *block) Len() int     { return len(b.ends) }
func (b *block) Bytes() int64 { return 8*int64(b.entries) + 48*int64(b.Len()) }

func (b *block) Target() (data.Target, []float64) { return data.Labels(b.labels.AppendTo(nil)), nil }

// isFilled reports whether rows are two fifths full. From there, dense rows take at most 5/3 of
// the memory and are much faster to multiply.
func isFilled(rows, columns, entries int) bool { return 2*rows*columns <= 5*entries }

// pack copies the entries at hand into b.
func (p *parser) pack(b *block) {
	b.entries = len(p.index)
	start := 0
	for _, end := range b.ends {
		if end > start {
			b.largest = max(b.largest, p.index[end-1])
		}
		start = end
	}
	if b.largest > math.MaxUint16 {
		b.wideIndex = slices.Clone(p.index)
	} else if b.distinct = p.distinct(b.largest); b.entries > 0 && p.packDense(b) {
		return
	} else {
		b.narrowIndex = make([]uint16, b.entries)
		for k, index := range p.index {
			b.narrowIndex[k] = uint16(index)
		}
	}
	if b.narrow = store.Compact[uint8](p.value); b.narrow == nil {
		b.wide = slices.Clone(p.value)
	}
}

func (p *parser) distinct(largest uint64) (indices []uint16) {
	if p.seen == nil {
		p.seen = new([1 << 16]bool)
	}
	seen := p.seen
	for _, index := range p.index {
		seen[uint16(index)] = true
	}
	for index, used := range seen[:largest+1] {
		if used {
			indices = append(indices, uint16(index))
		}
	}
	clear(seen[:largest+1])
	return indices
}

// packDense takes in the range of the earlier blocks too, which soon is that of the whole file.
func (p *parser) packDense(b *block) bool {
	first, last := uint64(b.distinct[0]), b.largest
	if p.last > 0 {
		first, last = min(first, p.first), max(last, p.last)
	}
	if !isFilled(b.Len(), int(last-first+1), b.entries) {
		return false
	}
	p.first, p.last, b.first, b.width = first, last, int(first), int(last-first+1)
	if store.Compact[uint8](p.value[:min(b.entries, 64)]) != nil {
		b.narrow = spread[uint8](p, b)
	}
	if b.narrow == nil {
		b.wide = spread[float64](p, b)
	}
	return true
}

// spread returns the entries at hand as dense rows, or nil if T cannot hold one.
func spread[T store.Value](p *parser, b *block) []T {
	rows, start := make([]T, b.Len()*b.width), 0
	for i, end := range b.ends {
		at, indices := i*b.width-b.first, p.index[start:end]
		for k, v := range p.value[start:end] {
			if rows[at+int(indices[k])] = T(v); float64(T(v)) != v {
				return nil
			}
		}
		start = end
	}
	return rows
}

// valuesOf returns the values of b, if they are of type T.
func valuesOf[T store.Value](b *block) (values []T, ok bool) {
	if b.narrow != nil {
		values, ok = any(b.narrow).([]T)
	} else {
		values, ok = any(b.wide).([]T)
	}
	return values, ok
}

// hasColumns reports whether b is dense, with a column for each of the ascending indices and no other.
func (b *block) hasColumns(indices []uint64) bool {
	return b.width > 0 && len(indices) == b.width && indices[0] == uint64(b.first) && indices[b.width-1] == uint64(b.first+b.width-1)
}

// eachRow hands the entries of each row to use. A dense block leaves out any zeros that the file had.
func (b *block) eachRow(c *columns, use func(i int, columns []int32, values []float64)) {
	var (
		columns      []int32
		widened, row []float64
		start        int
	)
	for i, end := range b.ends {
		if b.width > 0 {
			end = start + b.width
		}
		var values []float64
		if b.narrow != nil {
			widened = store.Widen(slices.Grow(widened[:0], end-start), b.narrow[start:end])
			values = widened
		} else {
			values = b.wide[start:end]
		}
		switch columns = columns[:0]; {
		case b.width > 0:
			row = row[:0]
			for k, v := range values {
				if v != 0 {
					columns, row = append(columns, c.of(uint64(b.first+k))), append(row, v)
				}
			}
			values = row
		case b.wideIndex != nil:
			columns = appendColumns(columns, c, b.wideIndex[start:end])
		default:
			columns = appendColumns(columns, c, b.narrowIndex[start:end])
		}
		use(i, columns, values)
		start = end
	}
}

func appendColumns[I uint16 | uint64](dst []int32, c *columns, indices []I) []int32 {
	for _, index := range indices {
		dst = append(dst, c.of(uint64(index)))
	}
	return dst
}
