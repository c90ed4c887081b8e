// Package simd holds the vector routines under the Gram engine and the solvers.
//
// Each routine has an AVX-512, an AVX2 and a NEON form, generated from one description in gen, and a
// portable twin in Go. The assembly checks no bounds: callers keep to the stated lengths.
// Products and maps may take subnormal numbers as zero, and do so on amd64, where they are slow.
package simd

//go:generate go -C gen run . -out ../routines_amd64.s -stubs ../routines_amd64.go -pkg simd

import "unsafe"

// Float is a type that the routines compute in.
type Float interface{ float32 | float64 }

// Word is a unit of a packed row: a float, or several narrow integers in 32 bits.
type Word interface{ Float | uint32 }

const (
	// TileRows is the number of rows that a tile routine handles at once.
	TileRows = 6
	// Block divides the length of every array that a map or an outer routine works on.
	// Every panel width divides it.
	Block = 64
	// SumBlock divides the number of weights in a [SumFunc].
	SumBlock = 8
	// ScanBlock divides the length of a scan.
	ScanBlock = 16
	// MaxScan is the longest array that a scan takes.
	MaxScan = 1 << 15
	// MostInterleaved rows fill a cache line with each of their columns.
	MostInterleaved = 16
)

// A Level is an instruction set.
type Level int

// The levels, from slowest to fastest.
const (
	Portable Level = iota
	NEON
	AVX2
	AVX512
)

func (l Level) String() string { return [...]string{"portable", "NEON", "AVX2", "AVX-512"}[l] }

// Best returns the fastest level that the processor has.
func Best() Level {
	levels := Supported()
	return levels[len(levels)-1]
}

// A TileFunc multiplies rows by packed panels. With depth = len(a[0]), it sets, or adds to,
//
//	c[i*stride + p*Width + j]  the sum over k < depth of  a[i][k] · b[p*panelStride + k*Width + j]
//
// for each panel p < panels and each j < Width. An entry is the same from Tile as from Row.
type TileFunc[W Word] func(c []W, stride int, a *[TileRows][]W, b []W, panelStride, panels int, add bool)

// A Product is a pair of tile routines.
type Product[W Word] struct {
	Width    int         // columns in a panel
	MaxDepth int         // words that one call should take, and that a narrow one can without overflow
	Tile     TileFunc[W] // for TileRows rows
	Row      TileFunc[W] // for a[0] alone
}

// A ListFunc adds up the rows of b that start at the listed offsets. It sets, or adds to,
//
//	dst[j]  the sum over k < len(offsets) of  factors[k] · b[offsets[k] + j]
//
// in the order of the list. Block divides the length of dst.
type ListFunc[W Word] func(dst, b []W, offsets []uint32, factors []W, add bool)

// A Metric is a function of two values that a tile sums in place of their product.
type Metric int

// The metrics. The last two take no negative values.
const (
	Squared   Metric = iota // (a−b)²
	Manhattan               // |a−b|
	Chi2                    // (a−b)²/(a+b), or 0 if both are 0
	Overlap                 // min(a, b)
	metricCount
)

// A Narrow product works on small whole numbers, several to a word, and gives exact signed 32-bit sums.
type Narrow struct {
	Product[uint32]
	Shifts []uint8 // where in a word each of its columns lies
	// Offset is subtracted from each byte of a panel, for an instruction that reads them as signed.
	// It is 0 or 128.
	Offset uint8
	// List multiplies by the same arithmetic, for rows with many words that are zero. It is nil where it would not pay.
	List ListFunc[uint32]
}

// Ones returns the product of a supported level for columns of 0 and 1, of which a row lists its ones. It has only List,
// which adds up bytes and takes no factors. No count may pass 255, and Block divides the number of bytes in dst.
func Ones(level Level) Narrow { return Narrow{Shifts: portableBits.Shifts, List: onesList(level)} }

// A Map names an elementwise function of u = affine[0]·x + affine[1] and v = affine[2]·y + affine[3].
type Map int

// The maps. Those before Add ignore y.
const (
	Affine     Map = iota // u
	Polynomial            // Σ terms[k]·u^(len(terms)−1−k)
	Power                 // u^power, for power ≥ 1
	Sqrt                  // it may give NaN for +Inf and −0, and lose digits of a subnormal u
	Exp2
	Exp2m1   // 2^u − 1; it may give NaN where that overflows
	Log      // it may give NaN for +Inf
	Fraction // u less the nearest integer
	Add
	Mul
	Div
	Max
	Min
	CopySign
	mapCount
)

// A MapFunc fills dst, which may be x or y, with a [Map].
type MapFunc[T Float] func(dst, x, y []T, affine *[4]T, terms []T, power int)

// An OuterFunc combines alpha·src[i*len(columns)+j] with rows[i] and columns[j], into dst, which may be src.
type OuterFunc[T Float, S Word] func(dst []T, src []S, alpha T, rows, columns []T)

// A SumFunc adds Σ_j tile[i*stride+j]·weights[j], taken in float64, to sums[i*step].
// A row's sum is the same from SumTile as from SumRow.
type SumFunc[T Float] func(sums []float64, step int, tile []T, stride int, weights []float64)

// Routines are the routines of one level for one type.
type Routines[T Float] struct {
	Product Product[T]
	// DistanceTile is Product.Tile and then OuterSum with an alpha of −2, in one pass and with the same result.
	DistanceTile func(c []T, stride int, a *[TileRows][]T, b []T, panelStride, panels int, rows, columns []T)
	// SolveTile is a step of forward substitution in each panel. It adds the sums of Product.Tile to the TileRows rows that
	// follow the panel's first len(a[0]). To each row i in turn it then adds triangle[i][j] times each earlier one j,
	// and multiplies it by triangle[i][i].
	SolveTile    func(a *[TileRows][]T, b []T, panelStride, panels int, triangle *[TileRows][TileRows]T)
	List         ListFunc[T]
	Metrics      [metricCount]Product[T] // whose panels are those of Product
	Maps         [mapCount]MapFunc[T]
	OuterSum     OuterFunc[T, T]
	OuterProduct OuterFunc[T, T]
	// OuterSumOfIntegers reads the signed sums of a [Narrow] product, and OuterSumOfBytes the counts of [Ones].
	OuterSumOfIntegers, OuterSumOfBytes OuterFunc[T, uint32]
	// ToHalves rounds scale·src to signed 16-bit integers, which it must fit, and FromHalves sets dst to scale times those.
	// Of n words, which Block/2 divides, word k has the entries k and n+k. Both are for float32 alone.
	ToHalves   func(dst []uint32, src []T, scale T)
	FromHalves func(dst []T, src []uint32, scale T)
	SumTile    SumFunc[T] // for TileRows rows
	SumRow     SumFunc[T] // for one
	// AxpyTile adds Σ_i weights[i]·tile[i*stride+j], over TileRows rows, to each y[j]. SumBlock divides the length of y.
	AxpyTile func(y, weights []float64, tile []T, stride int)
	// These are SumTile and AxpyTile with their sums in T. ScanBlock divides their lengths.
	DotTile     func(sums []T, step int, tile []T, stride int, weights []T)
	CombineTile func(y, weights, tile []T, stride int)
	// And these are for a tile of signed integers. Only float32 has them.
	SumIntegers  func(sums []float64, step int, tile []uint32, stride int, weights []float64)
	AxpyIntegers func(y, weights []float64, tile []uint32, stride int)
	// WeightedDistances returns Σ_ij weights[i*stride+j]·|rows[i] − columns[j]|. Block divides the length of columns.
	WeightedDistances func(weights []T, stride int, rows, columns []T) T

	// Step adds delta·(ki − kj) to grad, and returns where grad + barrier is then least. A large barrier keeps an entry from being chosen.
	// The scans may confuse values that agree in all but their last 16 bits. They pass over NaN, and may choose any entry
	// if one is infinite.
	Step func(grad, barrier, ki, kj []T, delta T) (index int)
	// Partner returns where rise²/max(kii + diagonal − 2·ki, floor) is largest, and the largest rise,
	// for rise = max(grad − gi − barrier, 0). It divides roughly, so the entry chosen may have only 8/9 of the largest quotient.
	// The largest rise is exact.
	Partner func(grad, barrier, diagonal, ki []T, gi, kii, floor T) (index int, gap T)

	// Prefetch has the processor fetch some memory while it goes on. It may do nothing.
	Prefetch func(x []T)

	// Peak runs only multiply-adds, and counts their operations: the yardstick of benchmarks.
	// The portable level has none.
	Peak func(turns int) (operations int)

	// These take multiples of ScanBlock. The first returns a place at or shortly before the entry sought.
	firstOutside func(x []T, lo, hi T) int
	dot          func(x, y []T) T
	axpy         func(y []float64, a float64, x []T)
	axpyRows     func(y, weights []float64, rows *[TileRows][]T)
	round        func(dst []T, src []float64, offset float64)
	// interleave takes a multiple of 4 columns, and a number of rows that is a multiple of Product.Width or of MostInterleaved.
	interleave func(dst []T, stride int, rows [][]T, columns int)
}

// For returns the routines of a supported level.
func For[T Float](level Level) *Routines[T] {
	single, double := floatRoutines(level)
	if r, ok := any(single).(*Routines[T]); ok {
		return r
	}
	return any(double).(*Routines[T])
}

// FirstOutside returns the index of the first entry that is NaN or outside [lo, hi], or len(x).
func (r *Routines[T]) FirstOutside(x []T, lo, hi T) int {
	start := r.firstOutside(x[:len(x)&-ScanBlock], lo, hi)
	return start + firstOutside(x[start:], lo, hi)
}

// Dot returns Σ x[i]·y[i] over the length of x.
func (r *Routines[T]) Dot(x, y []T) T {
	n, y := len(x)&-SumBlock, y[:len(x)]
	if unsafe.Sizeof(x[0]) == 4 {
		n &= -ScanBlock
	}
	if n == 0 {
		return dot(x, y)
	}
	return r.dot(x[:n], y) + dot(x[n:], y[n:])
}

// Axpy adds a·x to y, over the length of y.
func (r *Routines[T]) Axpy(y []float64, a float64, x []T) {
	n, x := len(y)&-SumBlock, x[:len(y)]
	r.axpy(y[:n], a, x)
	axpy(y[n:], a, x[n:])
}

// Round sets dst to src − offset, over the length of dst.
func (r *Routines[T]) Round(dst []T, src []float64, offset float64) {
	n, src := len(dst)&-SumBlock, src[:len(dst)]
	r.round(dst[:n], src, offset)
	round(dst[n:], src[n:], offset)
}

// Interleave sets dst[k*stride+i] to rows[i][k]. The rows have one length.
// It is fast if there are [MostInterleaved] of them, or as many as a panel is wide.
func (r *Routines[T]) Interleave(dst []T, stride int, rows [][]T) {
	columns, done := len(rows[0]), 0
	if columns >= 4 && (len(rows) == MostInterleaved || len(rows) == r.Product.Width) {
		done = columns &^ 3
		r.interleave(dst[:(done-1)*stride+len(rows)], stride, rows, done)
	}
	interleave(dst, stride, rows, done, columns)
}

// Transpose sets dst[j*dstStride+i] to src[i*srcStride+j], for each i < rows and j < columns.
func (r *Routines[T]) Transpose(dst []T, dstStride int, src []T, srcStride, rows, columns int) {
	var some [MostInterleaved][]T
	for first := 0; first < rows && columns > 0; first += len(some) {
		count := min(len(some), rows-first)
		for i := range count {
			some[i] = src[(first+i)*srcStride:][:columns]
		}
		r.Interleave(dst[first:], dstStride, Local(&some)[:count])
	}
}

// RoundUp returns the least multiple of unit that is at least n.
func RoundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// Size returns the size of a word in bytes.
func Size[W Word]() int { return int(unsafe.Sizeof(W(0))) }
