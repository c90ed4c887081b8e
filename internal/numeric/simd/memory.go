package simd

import (
	"unsafe"

	"github.com/mercer-kernels/mercer/internal/numeric/pages"
)

// Make returns n zeros that start on a cache line.
func Make[W Word](n int) []W {
	const line = 64
	s := pages.Make[W](n + line/Size[W]())
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(s)))%line) / Size[W]()
	return s[skip : skip+n : skip+n]
}

// Resize returns an array of length n and any content, in the memory of s if that is large enough.
func Resize[W Word](s []W, n int) []W {
	if n <= cap(s) {
		return s[:n]
	}
	return Make[W](max(n, 2*cap(s)))[:n]
}

// AsBytes returns the memory of some words.
func AsBytes(words []uint32) []uint8 {
	return unsafe.Slice((*uint8)(unsafe.Pointer(unsafe.SliceData(words))), 4*len(words))
}

// AsFloats returns the memory of some words, for the routines that only move values.
func AsFloats[W int32 | uint32](words []W) []float32 {
	return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(words))), len(words))
}

// Local returns p, and lets what it points to stay on the caller's stack. It is for the arguments of the routines,
// which keep none, though the compiler cannot tell through a table of functions.
//
// The runtime adjusts pointers when it moves a stack, but not integers. So no call may come between the two steps,
// and they must not be inlined: the caller would then hold the integer in place of the pointer.
//
//go:nocheckptr
//go:noinline
func Local[V any](p *V) *V {
	address := uintptr(unsafe.Pointer(p))
	return *(**V)(unsafe.Pointer(&address))
}
