package gram

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"sync"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/numeric/order"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

type storage int

const (
	floatStorage  storage = iota // dense floats
	narrowStorage                // bits or bytes
	sparseStorage                // the rows as they are, against an inverted index
	lookupStorage                // the number of each row in a precomputed matrix, which is its stat's length
)

const (
	sampleRows   = 512
	sampleValues = 1 << 19 // makes the sample of wide rows smaller
	// maxByteColumns keeps a sum of products of bytes within 31 bits.
	maxByteColumns = math.MaxInt32 / (255 * 255)
)

// A coding says how rows are stored for their tiles. It stores x − centre.
type coding struct {
	// sum is the variable that the tiles add up: T, from which r, s and the cosine follow, or else one on its own.
	sum     expr.Op
	storage storage
	columns int
	depth   int       // words in a stored row
	centre  []float64 // nil for the origin
	cost    float64   // of one sum in float32, in nanoseconds, roughly

	// A narrow value is unit·(low + code), for a whole code from 0 to top.
	narrow         simd.Narrow
	listing        listing
	unit, low, top float64
	rounds         bool // values go to the nearest code, which may be as low as −top
}

// A profile summarises evenly spaced rows.
type profile struct {
	mean                 func() []float64 // on demand, as sparse rows can have far more columns than entries
	meanSquare           float64
	least, most, finest  float64 // values, and the smallest size that is not zero
	whole                bool    // all values are integers
	overlap, entriesEach float64 // the mean number of columns that two rows share, and that one has
	nonzeros, pairs      float64 // the mean number of values in a row that are not zero, and of pairs of columns with one
}

func profileOf(x *data.Rows) profile {
	p := profile{finest: math.Inf(1), whole: true}
	count := min(x.Len(), sampleRows, max(sampleRows/8, sampleValues*x.Len()/max(1, dataset.RowsOf(x).Entries())))
	var used []int32 // the column of each entry of sparse rows
	share := 1 / float64(max(count, 1))
	var buffer []float64
	for i := range count {
		row, pair := x.RowIn(&buffer, i*x.Len()/count), -1
		for k, v := range row.Value {
			p.meanSquare += share * v * v
			if v != 0 {
				p.least, p.most, p.finest = min(p.least, v), max(p.most, v), min(p.finest, math.Abs(v))
				p.whole = p.whole && v == math.Floor(v)
				p.nonzeros += share
				if row.Column(k)/2 != pair {
					pair, p.pairs = row.Column(k)/2, p.pairs+share
				}
			}
		}
		used = append(used, row.Index...)
		p.entriesEach += share * float64(len(row.Value))
	}
	order.By(used, func(column *int32) uint64 { return uint64(*column) })
	for i, earlier := 1, 0.0; i < len(used); i++ {
		if earlier++; used[i] != used[i-1] {
			earlier = 0
		}
		p.overlap += 2 * share * share * earlier
	}
	p.mean = sync.OnceValue(func() []float64 {
		mean := make([]float64, x.Columns())
		for i := range count {
			row := x.RowIn(&buffer, i*x.Len()/count)
			for k, v := range row.Value {
				mean[row.Column(k)] += share * v
			}
		}
		return mean
	})
	return p
}

// termCosts are about the nanoseconds that a dense tile takes for one column of one entry, in float32.
var termCosts = map[expr.Op]float64{expr.T: 0.01, expr.R: 0.02, expr.Same: 0.02, expr.Overlap: 0.02, expr.Manhattan: 0.025, expr.Chi2: 0.08}

// codings lists the ways to store x, from the fastest. The last takes any rows.
func (p profile) codings(x *data.Rows, sum expr.Op, level simd.Level, mayCentre bool) []*coding {
	columns := x.Columns()
	if sum == expr.Precomputed {
		return []*coding{{sum: sum, storage: lookupStorage, columns: 1, depth: 1, cost: 0.5}}
	}
	general := &coding{sum: sum, columns: columns, depth: columns, unit: 1, cost: termCosts[sum] * float64(columns)}
	// Dense storage of sparse rows must pay for its memory too.
	sparse := &coding{sum: sum, storage: sparseStorage, columns: columns, unit: 1, cost: 0.25 + 0.008*p.entriesEach + 0.06*p.overlap}
	switch {
	case x.IsSparse() && sum != expr.R && sparse.cost < general.cost:
		general = sparse
	case mayCentre && floats.Dot(p.mean(), p.mean()) > 0.75*p.meanSquare:
		// Expanding ‖x−y‖² loses digits in proportion to ‖x‖², so move the origin to the data.
		general.centre = p.mean()
	}

	var list []*coding
	add := func(narrow simd.Narrow, unit, low, top float64) {
		c := &coding{sum: sum, storage: narrowStorage, columns: columns, narrow: narrow, unit: unit, low: low, top: top}
		c.depth = (columns + len(narrow.Shifts) - 1) / len(narrow.Shifts)
		c.listing, c.cost = p.narrowCost(c)
		if c.cost >= general.cost || p.most/unit > low+top+0.5 || p.least/unit < low-0.5 {
			return
		}
		if top < 128 {
			c.narrow.Offset = 0 // the codes are the same as signed bytes
		}
		if low != 0 {
			c.centre = make([]float64, columns)
			for j := range c.centre {
				c.centre[j] = unit * low
			}
		}
		list = append(list, c)
	}
	if unit := p.finest; sum == expr.T && 1e-150 < unit && unit < 1e150 {
		add(simd.Ones(level), unit, 0, 1)
		add(simd.Bits(level), unit, 0, 1)
		if p.whole && p.most-p.least <= 255 {
			unit = 1
		}
		if low := math.Round(p.least / unit); columns <= maxByteColumns {
			add(simd.Bytes(level), unit, low, 127)
			add(simd.Bytes(level), unit, low, 255)
			if low < 0 && low != -128 {
				add(simd.Bytes(level), unit, -128, 255)
			}
		}
	}
	slices.SortStableFunc(list, func(a, b *coding) int { return cmp.Compare(a.cost, b.cost) })
	return append(list, general)
}

// narrowCost returns the faster way to take a query in a narrow coding, and the cost of a sum that way.
func (p profile) narrowCost(c *coding) (listing, float64) {
	// A listed word takes longer than one of a tile, as no other query shares its loads.
	depth, listed := float64(c.depth), 1.4*p.pairs+10
	// Panels hold the zeros too, and for wide rows that memory would outweigh the work saved.
	perByte := 0.0003 * float64(c.columns)
	switch {
	case c.narrow.Tile == nil && p.nonzeros > mostOnes:
		return listedOnes, math.Inf(1)
	case c.narrow.Tile == nil:
		return listedOnes, 0.005*p.nonzeros + perByte
	case c.top == 1:
		return unlisted, 0.02 * depth
	case c.narrow.List != nil && c.low == 0 && listed < depth:
		return listedWords, min(0.01*listed+2*perByte, 0.01*depth)
	default:
		return unlisted, 0.01 * depth
	}
}

// A stat holds what turns the raw product p of two stored rows a and b into the kernel's variables:
//
//	t = unit²·p + a.bias + a.along + b.along        r² = a.size + b.size − 2(unit²·p + a.bias)
type stat struct {
	size   float64 // ‖x − centre‖², or Σ|x − centre| for manhattan, chi2 and overlap
	along  float64 // (x − centre)·centre + ‖centre‖²/2
	bias   float64 // makes up for the offset of the other row's bytes
	length float64 // the size of x itself
	beyond float64 // what columns that the coding lacks add to a direct sum
}

// An encoder stores rows in a coding. It serves one goroutine.
type encoder struct {
	*coding
	routines *simd.Routines[float64]
	dense    []float64
	codes    []uint8
	widened  []float64 // for [data.Rows.RowIn]

	// For a coding that rounds.
	singleRoutines *simd.Routines[float32]
	singles        []float32
}

func newEncoder(c *coding, level simd.Level) *encoder {
	e := &encoder{coding: c, routines: simd.For[float64](level), singleRoutines: simd.For[float32](level)}
	if c.storage != sparseStorage {
		e.dense = make([]float64, c.columns)
		e.codes = make([]uint8, c.depth*len(c.narrow.Shifts))
	}
	return e
}

// measure returns a row's stat and, unless storage is sparse, x − centre, which is valid until the next call.
func (e *encoder) measure(row data.Row) (stat, []float64) {
	length := e.sizeOf(row.Value)
	s := stat{size: length, length: length}
	if e.storage == sparseStorage {
		return s, nil
	}
	x, held := e.centred(row), len(row.Value)
	for held > 0 && row.Column(held-1) >= e.columns {
		held--
	}
	beyond := e.sizeOf(row.Value[held:])
	if e.sum != expr.T && e.sum != expr.Overlap {
		s.beyond = beyond
	}
	if e.centre != nil {
		s.size = e.sizeOf(x) + beyond
		s.along = e.routines.Dot(x, e.centre) + e.routines.Dot(e.centre, e.centre)/2
	}
	return s, x
}

func (e *encoder) sizeOf(x []float64) (size float64) {
	if e.sum == expr.T || e.sum == expr.R {
		return e.routines.Dot(x, x)
	}
	for _, v := range x {
		size += math.Abs(v)
	}
	return size
}

// centred returns x − centre in the coding's columns, which is valid until the next call.
func (e *encoder) centred(row data.Row) []float64 {
	x := e.dense
	switch {
	case row.Index != nil:
		clear(x)
		for k, column := range row.Index {
			if int(column) < len(x) {
				x[column] = row.Value[k]
			}
		}
	case len(row.Value) == len(x) && e.centre == nil:
		return row.Value
	default:
		clear(x[copy(x, row.Value):])
	}
	if e.centre != nil {
		e.routines.Axpy(x, -1, e.centre)
	}
	return x
}

// pack stores a row in words, and reports whether the narrow coding holds it exactly.
func (e *encoder) pack(row data.Row, words []uint32) (stat, bool) {
	if e.rounds {
		return e.roundRow(row, words)
	}
	if row.Index != nil && e.centre == nil {
		return e.packSparse(row, words)
	}
	s, x := e.measure(row)
	sum, ok := e.code(x)
	if !ok {
		return s, false
	}
	return e.store(s, sum, words)
}

// code sets the encoder's first codes to those of some values, and returns their sum if all are exact.
func (e *encoder) code(x []float64) (sum uint64, ok bool) {
	// A value k/255 and the product k·(1/255) can differ in their last place.
	unit, inverse, top, slack := e.unit, 1/e.unit, uint64(e.top), 0.0
	if unit != 1 {
		slack = 0x1p-51 * unit * (e.top - e.low)
	}
	codes := e.codes[:len(x)]
	for j, v := range x {
		const rounder = 0x1.8p52 // adding it leaves the nearest integer in the low bits
		rounded := v*inverse + rounder
		code := math.Float64bits(rounded) - math.Float64bits(rounder)
		if code > top || math.Abs((rounded-rounder)*unit-v) > slack {
			return 0, false
		}
		codes[j] = uint8(code)
		sum += code
	}
	return sum, true
}

// packSparse is pack in a time that depends on a row's entries, and not on the columns.
func (e *encoder) packSparse(row data.Row, words []uint32) (stat, bool) {
	length, shifts := e.sizeOf(row.Value), e.narrow.Shifts
	held, _ := slices.BinarySearch(row.Index, int32(e.columns))
	sum, ok := e.code(row.Value[:held])
	clear(words)
	log := bits.TrailingZeros(uint(len(shifts))) // their number is a power of two
	for k, column := range row.Index[:held] {
		words[column>>log] |= uint32(e.codes[k]) << (shifts[int(column)&(len(shifts)-1)] & 31)
	}
	s, fits := e.complete(stat{size: length, length: length}, sum)
	return s, ok && fits
}

// complete finishes the stat of a row whose codes add up to sum, and reports whether the coding holds so many.
func (e *encoder) complete(s stat, sum uint64) (stat, bool) {
	s.bias = e.unit * e.unit * float64(e.narrow.Offset) * float64(sum)
	return s, e.listing != listedOnes || sum <= mostOnes
}

// packRow is pack for row i of x. A row that is already bytes can be its own codes.
func (e *encoder) packRow(x *data.Rows, i int, words []uint32) (stat, bool) {
	codes := dataset.RowsOf(x).NarrowRow(i)
	if len(codes) != e.columns || codes == nil || e.unit != 1 || e.low != 0 || e.rounds {
		return e.pack(x.RowIn(&e.widened, i), words)
	}
	var sum, square, used uint64
	for _, code := range codes {
		c := uint64(code)
		sum, square, used = sum+c, square+c*c, used|c
	}
	copy(e.codes, codes)
	s, ok := e.store(stat{size: float64(square), length: float64(square)}, sum, words)
	return s, ok && used <= uint64(e.top) // The top is one less than a power of two.
}

// store packs the encoder's codes, which add up to sum, and completes their stat.
func (e *encoder) store(s stat, sum uint64, words []uint32) (stat, bool) {
	codes := e.codes
	if slices.Equal(e.narrow.Shifts, []uint8{0, 8, 16, 24}) {
		for w := range words {
			words[w] = binary.LittleEndian.Uint32(codes[4*w:])
		}
		return e.complete(s, sum)
	}
	for w := range words {
		var word uint32
		for i, shift := range e.narrow.Shifts {
			word |= uint32(codes[i]) << (shift & 31)
		}
		words[w], codes = word, codes[len(e.narrow.Shifts):]
	}
	return e.complete(s, sum)
}
