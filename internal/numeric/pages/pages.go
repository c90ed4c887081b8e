// Package pages allocates large arrays in huge pages, where the system offers them.
//
// The first touch of a fresh page is a fault. In pages of 4 kB those cost more than filling the array does,
// most of all in a virtual machine, and Go's runtime does not ask for larger ones.
package pages

import (
	"os"
	"unsafe"
)

// leastBytes are sure to hold a whole huge page of the usual 2 MB.
const leastBytes = 4 << 20

// Make returns n zeros, as make does. It suits an array of which most will be written.
func Make[T any](n int) []T {
	values := make([]T, n)
	if size := n * int(unsafe.Sizeof(*new(T))); size >= leastBytes {
		start, page := unsafe.Pointer(unsafe.SliceData(values)), os.Getpagesize()
		skip := int(-uintptr(start) % uintptr(page))
		adviseHuge(unsafe.Slice((*byte)(start), size)[skip:][:(size-skip)/page*page])
	}
	return values
}
