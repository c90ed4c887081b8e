// Package store holds dense rows in the narrowest type that is exact, and where they were parsed.
package store

import (
	"encoding/binary"
	"math"
	"slices"
	"unsafe"

	"github.com/mercer-kernels/mercer/internal/numeric/pages"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
)

// A Value is a type that dense rows are kept in.
type Value interface{ uint8 | float32 | float64 }

// Dense holds rows of one length, which may lie in many arrays. A file's rows can thus stay where
// they were parsed, which saves a copy and half of the peak memory.
type Dense[T Value] struct {
	columns int
	heads   []*T // the first value of each row; none if the rows are empty
}

// Flat returns the rows that lie one after another in some arrays, without copying them.
func Flat[T Value](columns int, blocks ...[]T) Dense[T] {
	total := 0
	for _, values := range blocks {
		total += len(values)
	}
	d := Dense[T]{columns, make([]*T, 0, total/max(columns, 1))}
	for _, values := range blocks {
		for at := 0; at < len(values); at += columns {
			d.heads = append(d.heads, &values[at])
		}
	}
	return d
}

// IsEmpty reports whether there is no value.
func (d Dense[T]) IsEmpty() bool { return len(d.heads) == 0 }

// Row returns row i.
func (d Dense[T]) Row(i int) []T {
	if d.columns == 0 {
		return nil
	}
	return unsafe.Slice(d.heads[i], d.columns)
}

// Slice returns the rows from one up to another.
func (d Dense[T]) Slice(from, to int) Dense[T] {
	if !d.IsEmpty() {
		d.heads = d.heads[from:to]
	}
	return d
}

// Select returns a copy of some rows.
func (d Dense[T]) Select(rows []int) Dense[T] {
	if d.IsEmpty() {
		return d
	}
	values := pages.Make[T](len(rows) * d.columns)[:0]
	for _, i := range rows {
		values = append(values, d.Row(i)...)
	}
	return Flat(d.columns, values)
}

// Compact returns values in a smaller type, or nil unless that holds all of them exactly.
func Compact[T uint8 | float32](values []float64) []T {
	const glance = 64 // Other data is mostly recognised before anything is allocated.
	if len(values) > glance && Compact[T](values[:glance]) == nil {
		return nil
	}
	compact := make([]T, len(values))
	for k, v := range values {
		if compact[k] = T(v); float64(T(v)) != v {
			return nil
		}
	}
	return compact
}

// isLittleEndian tells whether numbers lie in memory as they do in our files.
var isLittleEndian = binary.NativeEndian.Uint16([]byte{1, 0}) == 1

// View returns the little-endian numbers in b without a copy, or nil if the processor cannot read them there.
func View[T Value](b []byte) []T {
	size, start := unsafe.Sizeof(T(0)), unsafe.Pointer(unsafe.SliceData(b))
	if len(b) == 0 || uintptr(start)%size != 0 || !isLittleEndian {
		return nil
	}
	return unsafe.Slice((*T)(start), len(b)/int(size))
}

// Append appends the values in little-endian order.
func Append[T Value](b []byte, values []T) []byte {
	start, size := len(b), int(unsafe.Sizeof(T(0)))
	b = append(b, unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), size*len(values))...)
	for ; !isLittleEndian && start < len(b); start += size {
		slices.Reverse(b[start : start+size])
	}
	return b
}

var singles, doubles = simd.For[float32](simd.Best()), simd.For[float64](simd.Best())

// FirstNonFinite returns the index of the first value that is infinite or NaN, or −1.
func FirstNonFinite[T Value](values []T) int {
	k := len(values)
	switch v := any(values).(type) {
	case []float32:
		k = singles.FirstOutside(v, -math.MaxFloat32, math.MaxFloat32)
	case []float64:
		k = doubles.FirstOutside(v, -math.MaxFloat64, math.MaxFloat64)
	}
	if k == len(values) {
		return -1
	}
	return k
}

// Convert puts values into the start of dst, and returns that part.
func Convert[To, From Value](dst []To, values []From) []To {
	dst = dst[:len(values)]
	for k, v := range values {
		dst[k] = To(v)
	}
	return dst
}

// WidenSingle is [Convert] for float32, but a long row loses the sign of −0.
func WidenSingle(dst []float64, single []float32) []float64 {
	const long = 32
	if len(single) < long {
		return Convert(dst, single)
	}
	dst = dst[:len(single)]
	clear(dst)
	singles.Axpy(dst, 1, single)
	return dst
}

// byteValues holds each byte as a float: loading one is faster than converting it.
var byteValues = func() (table [256]float64) {
	for v := range table {
		table[v] = float64(v)
	}
	return table
}()

// Widen is [Convert] for bytes.
func Widen(dst []float64, narrow []uint8) []float64 {
	dst = dst[:len(narrow)]
	for k, v := range narrow {
		dst[k] = byteValues[v]
	}
	return dst
}
