package linalg

import (
	"math"

	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A Fixed matrix holds 32-bit integers, and a unit for each row. In the memory of float32 it keeps seven more bits of
// a row's largest entries, whose rounding is what matters in a product.
type Fixed struct {
	columns, stride int
	words           []uint32 // padded with zeros to whole tiles
	units, zeros    []float64
}

// FixedBytes returns the memory of a [Fixed] matrix.
func FixedBytes(rows, columns int) int64 {
	return int64(rows+simd.TileRows) * int64(4*simd.RoundUp(columns, simd.Block)+8)
}

// NewFixed returns a matrix of zeros.
func NewFixed(rows, columns int) *Fixed {
	stride := simd.RoundUp(columns, simd.Block)
	return &Fixed{columns, stride, simd.Make[uint32]((rows + simd.TileRows) * stride), make([]float64, rows), make([]float64, stride)}
}

// SetRow rounds some finite values to row i.
func (f *Fixed) SetRow(i int, values []float64) {
	const rounder = 0x1.8p52 // A sum with it has the nearest integer in its lowest bits.
	largest, _ := Largest(values, 0x1p-900)
	f.units[i] = largest / (math.MaxInt32 - 1)
	row, scale := f.words[i*f.stride:][:len(values)], 1/f.units[i]
	for j, v := range values {
		row[j] = uint32(math.Float64bits(v*scale + rounder))
	}
}

// Row returns row i in a buffer.
func (f *Fixed) Row(buffer *Matrix[float64], i int) []float64 {
	buffer.Resize(1, f.stride)
	routines[float64]().OuterSumOfIntegers(buffer.Data, f.words[i*f.stride:], f.units[i], f.zeros[:1], f.zeros)
	return buffer.Data[:f.columns]
}

// A FixedBand is up to [simd.TileRows] rows of a [Fixed] matrix.
type FixedBand struct {
	*Fixed
	Top, Bottom int
}

// AddProducts is like that of a [Matrix].
func (b FixedBand) AddProducts(dst, x [][]float64) {
	var sums [simd.TileRows]float64
	words, bulk := b.words[b.Top*b.stride:], b.columns&-simd.SumBlock
	for c, v := range x {
		clear(sums[:])
		routines[float32]().SumIntegers(simd.Local(&sums)[:], 1, words, b.stride, v[:bulk])
		for k, unit := range b.units[b.Top:b.Bottom] {
			for j := bulk; j < b.columns; j++ {
				sums[k] += v[j] * float64(int32(words[k*b.stride+j]))
			}
			dst[c][k] += unit * sums[k]
		}
	}
}

// AddTransposedProducts is like that of a [Matrix].
func (b FixedBand) AddTransposedProducts(dst [][]float64, alpha float64, x [][]float64) {
	var weights [simd.TileRows]float64
	words, bulk := b.words[b.Top*b.stride:], b.columns&-simd.SumBlock
	for c, v := range dst {
		for k, unit := range b.units[b.Top:b.Bottom] {
			weights[k] = alpha * unit * x[c][k]
			for j := bulk; j < b.columns; j++ {
				v[j] += weights[k] * float64(int32(words[k*b.stride+j]))
			}
		}
		routines[float32]().AxpyIntegers(v[:bulk], simd.Local(&weights)[:], words, b.stride)
	}
}
