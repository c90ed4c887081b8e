// Package store holds dense rows in the narrowest type that is exact, and where they were parsed.
package store

import "unsafe"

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
	values := make([]T, 0, len(rows)*d.columns)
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

// Convert puts values into the start of dst, and returns that part.
func Convert[To, From Value](dst []To, values []From) []To {
	dst = dst[:len(values)]
	for k, v := range values {
		dst[k] = To(v)
	}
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
