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
	places []int32 // while building, the feature of each entry and then its posting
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

// commonColumns lists the columns that are faster as whole vectors than as postings, from evenly spaced rows.
// They are the same for every chunk, as they decide the order of a sum's terms.
func commonColumns[T Float](rows *data.Rows) (common []int32) {
	count := min(rows.Len(), sampleRows)
	// A posting takes about as long as 48 bytes of a vector.
	least, users := int32(2+count*simd.Size[T]()/48), make([]int32, rows.Columns())
	for i := range count {
		for _, column := range rows.Row(i * rows.Len() / count).Index {
			users[column]++
			if users[column] == least {
				common = append(common, column)
			}
		}
	}
	return common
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
func (x *invertedIndex[T]) build(rows *data.Rows, common []int32, width int, rowAt func(lane int) int) {
	entries := len(common)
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
	places := slices.Grow(x.places[:0], entries)
	for lane := range width {
		for _, column := range rows.Row(rowAt(lane)).Index {
			place := x.find(int(column))
			x.table[place].key = column + 1
			x.table[place].count++
			places = append(places, int32(place))
		}
	}
	var postings int32
	for i := range x.table {
		f := &x.table[i]
		postings += f.count
		f.start = postings
	}
	// The postings are placed before any is written, as a store whose address waits for a cache miss holds up later loads.
	for k, place := range slices.Backward(places) {
		x.table[place].start--
		places[k] = x.table[place].start
	}
	x.places, x.postings = places, slices.Grow(x.postings[:0], len(places))[:len(places)]
	for lane := range width {
		values := rows.Row(rowAt(lane)).Value
		for k, place := range places[:len(values)] {
			x.postings[place] = posting[T]{int32(lane), T(values[k])}
		}
		places = places[len(values):]
	}
	x.common = simd.Resize(x.common, len(common)*width)
	clear(x.common)
	for i, column := range common {
		f := &x.table[x.find(int(column))]
		addProducts(x.common[i*width:], 1, x.postingsOf(*f))
		*f = feature{column + 1, -1, int32(i * width)}
	}
}

func (x *invertedIndex[T]) postingsOf(f feature) []posting[T] {
	return x.postings[f.start : f.start+f.count]
}

// addProducts adds a times each value to its lane. As the lanes differ, it can load several before it stores any.
//
//nolint:unconvert // A conversion keeps a product from being fused with its sum, so both loops round alike.
func addProducts[T Float](dst []T, a T, postings []posting[T]) {
	for ; len(postings) >= 4; postings = postings[4:] {
		p := (*[4]posting[T])(postings)
		i, j, k, l := p[0].lane, p[1].lane, p[2].lane, p[3].lane
		dst[i], dst[j], dst[k], dst[l] = dst[i]+T(a*p[0].value), dst[j]+T(a*p[1].value), dst[k]+T(a*p[2].value), dst[l]+T(a*p[3].value)
	}
	for _, p := range postings {
		dst[p.lane] += T(a * p.value)
	}
}

// A sparseSum adds up a term for each column that two rows share: a·b for the dot product, min(|a|, |b|) of
// equal signs for manhattan and overlap, and 2ab/(a+b) for chi2. A distance is the rows' sizes less twice that sum.
type sparseSum[T Float] struct {
	sum      expr.Op
	routines *simd.Routines[T]
	affine   [4]T
	spare    []T

	// For the features of one row, in two lists.
	common                     []uint32
	rare                       []feature
	commonFactors, rareFactors []T
}

// split looks a row's features up. Nothing branches on what it finds, so that the cache misses overlap.
func (s *sparseSum[T]) split(x *invertedIndex[T], row data.Row) {
	n := len(row.Value)
	common, commonFactors := simd.Resize(s.common, n), simd.Resize(s.commonFactors, n)
	rare, rareFactors := slices.Grow(s.rare[:0], n)[:n], simd.Resize(s.rareFactors, n)
	for k, v := range row.Value {
		rare[k] = feature{}
		if column := row.Column(k); column < x.columns && T(v) != 0 {
			rare[k] = x.table[x.find(column)]
		}
	}
	c, r := 0, 0
	for k, v := range row.Value {
		f := rare[k]
		common[c], commonFactors[c], rare[r], rareFactors[r] = uint32(f.start), T(v), f, T(v)
		c, r = c+int(uint32(f.count)>>31), r+int(uint32(-f.count)>>31)
	}
	s.common, s.commonFactors, s.rare, s.rareFactors = common[:c], commonFactors[:c], rare[:r], rareFactors[:r]
}

// set computes the sums of a row with the indexed rows: the terms of the common features, and then the others.
func (s *sparseSum[T]) set(dst []T, x *invertedIndex[T], row data.Row) {
	s.split(x, row)
	if s.sum == expr.T {
		s.routines.List(dst, x.common, s.common, s.commonFactors, false)
		for k, f := range s.rare {
			addProducts(dst, s.rareFactors[k], x.postingsOf(f))
		}
		return
	}
	clear(dst)
	for k, offset := range s.common {
		s.addCommon(dst, s.commonFactors[k], x.common[offset:])
	}
	for k, f := range s.rare {
		s.addPostings(dst, s.rareFactors[k], x.postingsOf(f))
	}
}

func (s *sparseSum[T]) addPostings(dst []T, a T, postings []posting[T]) {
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

func (s *sparseSum[T]) addCommon(dst []T, a T, b []T) {
	apply := func(m simd.Map, dst, x, y []T, affine [4]T) {
		s.affine = affine
		s.routines.Maps[m](dst, x, y, &s.affine, nil, 0)
	}
	s.spare = simd.Resize(s.spare, len(dst))
	if s.sum == expr.Chi2 {
		apply(simd.Div, s.spare, b, b, [4]T{2, 0, 1, a})
	} else {
		sign := T(math.Copysign(1, float64(a)))
		apply(simd.Max, s.spare, b, b, [4]T{sign})
		apply(simd.Min, s.spare, s.spare, s.spare, [4]T{1, 0, 0, sign * a})
		a = 1
	}
	apply(simd.Add, dst, dst, s.spare, [4]T{1, 0, a, 0})
}
