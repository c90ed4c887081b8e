package gram

import (
	"math"
	"math/bits"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// indexBytes is about what an inverted index takes for each entry of its rows.
const indexBytes = 32

// An invertedIndex lists, for each feature of some sparse rows, which of those rows have it.
// Its size follows the rows' entries, however many features there are.
type invertedIndex[T Float] struct {
	table    []feature // open addressing, at most half full unless it is direct
	mix      uint32
	shift    uint
	columns  int
	direct   bool // each column has a place of its own
	postings []posting[T]
	// A feature that many rows share is kept as a whole vector, for the vector routines.
	common []T
	places []int32 // while building, the feature of each entry
}

type feature struct {
	key   int32 // the column plus one, or 0 for an empty place
	count int32 // of its postings, or −1 if it is common
	start int32 // in postings or common
}

type posting[T Float] struct {
	lane  int32
	value T
}

// find returns the place of a column's feature, or the empty place where it would go.
func (x *invertedIndex[T]) find(column int) int {
	key, mask := int32(column+1), len(x.table)-1
	place := int(uint32(key) * x.mix >> (x.shift & 31))
	for !x.direct && x.table[place].key != key && x.table[place].key != 0 {
		place = (place + 1) & mask
	}
	return place
}

// build indexes the given number of rows, reusing the index's memory.
func (x *invertedIndex[T]) build(rows *data.Rows, width int, rowAt func(lane int) int) {
	entries := 0
	for lane := range width {
		entries += len(rows.Row(rowAt(lane)).Value)
	}
	order := bits.Len(uint(2*entries + 1))
	x.mix, x.columns = 0x9E3779B1, rows.Columns()
	all := bits.Len(uint(x.columns))
	if x.direct = all <= order; x.direct {
		order, x.mix = all, 1<<(32-all)
	}
	x.table, x.shift = slices.Grow(x.table[:0], 1<<order)[:1<<order], uint(32-order)
	clear(x.table)
	x.places = slices.Grow(x.places[:0], entries)
	for lane := range width {
		for _, column := range rows.Row(rowAt(lane)).Index {
			place := x.find(int(column))
			x.table[place].key = column + 1
			x.table[place].count++
			x.places = append(x.places, int32(place))
		}
	}
	var postings, common int32
	for i := range x.table {
		f := &x.table[i]
		if int(f.count) > 16+width/32 {
			f.start, f.count, common = common, -1, common+int32(width)
		} else {
			f.start, f.count, postings = postings, 0, postings+f.count
		}
	}
	x.postings, x.common = slices.Grow(x.postings[:0], int(postings))[:postings], simd.Resize(x.common, int(common))
	clear(x.common)
	places := x.places
	for lane := range width {
		values := rows.Row(rowAt(lane)).Value
		for k, v := range values {
			if f := &x.table[places[k]]; f.count < 0 {
				x.common[int(f.start)+lane] = T(v)
			} else {
				x.postings[f.start+f.count] = posting[T]{int32(lane), T(v)}
				f.count++
			}
		}
		places = places[len(values):]
	}
}

// A sparseSum adds up a term for each column that two rows share: a·b for the dot product, min(|a|, |b|) of
// equal signs for manhattan and overlap, and 2ab/(a+b) for chi2. A distance is the rows' sizes less twice that sum.
type sparseSum[T Float] struct {
	sum      expr.Op
	routines *simd.Routines[T]
	affine   *[4]T
	spare    []T // as long as the sums
}

// set computes the sums of a row with the indexed rows.
func (s sparseSum[T]) set(dst []T, x *invertedIndex[T], row data.Row) {
	clear(dst)
	// Looking several features up before using any lets their cache misses overlap.
	var found [32]feature
	for first := 0; first < len(row.Value); first += len(found) {
		values := row.Value[first:min(len(row.Value), first+len(found))]
		for k := range values {
			if found[k] = (feature{}); row.Column(first+k) < x.columns {
				found[k] = x.table[x.find(row.Column(first+k))]
			}
		}
		for k, v := range values {
			switch f, a := found[k], T(v); {
			case f.count == 0 || a == 0:
			case f.count < 0:
				s.addCommon(dst, a, x.common[f.start:])
			case s.sum == expr.T:
				for _, p := range x.postings[f.start : f.start+f.count] {
					dst[p.lane] += a * p.value
				}
			default:
				s.addPostings(dst, a, x.postings[f.start:f.start+f.count])
			}
		}
	}
}

func (s sparseSum[T]) addPostings(dst []T, a T, postings []posting[T]) {
	for _, p := range postings {
		switch {
		case s.sum == expr.Chi2:
			dst[p.lane] += 2 * a * (p.value / (a + p.value))
		case a > 0:
			dst[p.lane] += min(a, max(p.value, 0))
		default:
			dst[p.lane] += min(-a, max(-p.value, 0))
		}
	}
}

func (s sparseSum[T]) addCommon(dst []T, a T, b []T) {
	apply := func(m simd.Map, dst, x, y []T, affine [4]T) {
		*s.affine = affine
		s.routines.Maps[m](dst, x, y, s.affine, nil, 0)
	}
	switch s.sum {
	case expr.T:
	case expr.Chi2:
		apply(simd.Div, s.spare, b, b, [4]T{2, 0, 1, a})
		b = s.spare
	default:
		sign := T(math.Copysign(1, float64(a)))
		apply(simd.Max, s.spare, b, b, [4]T{sign})
		apply(simd.Min, s.spare, s.spare, s.spare, [4]T{1, 0, 0, sign * a})
		a, b = 1, s.spare
	}
	apply(simd.Add, dst, dst, b, [4]T{1, 0, a, 0})
}
