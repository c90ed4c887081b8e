package dataset

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/mercer-kernels/mercer/internal/dataset/store"
	"github.com/mercer-kernels/mercer/internal/numeric/pages"
)

// The binary forms are little-endian. A count is an unsigned varint, a text is a count and its bytes,
// and a list of numbers is a count, a width (1, 4 or 8) and each number as uint8, float32 or float64.

var errCorrupt = errors.New("its stored data is cut short or inconsistent")

func appendCount(b []byte, n int) []byte { return binary.AppendUvarint(b, uint64(n)) }

func appendText(b []byte, text string) []byte { return append(appendCount(b, len(text)), text...) }

func appendFlag(b []byte, flag bool) []byte {
	if flag {
		return append(b, 1)
	}
	return append(b, 0)
}

// appendFlags makes one count of two flags, the first its low bit.
func appendFlags(b []byte, first, second bool) []byte {
	if b = appendFlag(b, first); second {
		b[len(b)-1] |= 2
	}
	return b
}

func appendNumbers(b []byte, values []float64) []byte {
	return appendRuns(b, 1, len(values), func(int) []float64 { return values })
}

// appendRuns makes one list of several runs of numbers, in the narrowest width that keeps every value.
func appendRuns(b []byte, runs, total int, run func(int) []float64) []byte {
	width := 1
	for i := 0; i < runs && width < 8; i++ {
		width = widen(width, run(i))
	}
	b = startList(b, total, width)
	for i := range runs {
		switch values := run(i); width {
		case 1:
			b = b[:len(b)+len(store.Convert(b[len(b):cap(b)], values))]
		case 4:
			for _, v := range values {
				b = binary.LittleEndian.AppendUint32(b, math.Float32bits(float32(v)))
			}
		default:
			b = store.Append(b, values)
		}
	}
	return b
}

// startList also makes room for the numbers.
func startList(b []byte, count, width int) []byte {
	b = append(appendCount(b, count), byte(width))
	if need := len(b) + count*width; need > cap(b) {
		b = append(pages.Make[byte](need)[:0], b...)
	}
	return b
}

// widen returns the least width from the given one that keeps the values.
func widen(width int, values []float64) int {
	for _, v := range values {
		if width == 1 && v == float64(uint8(int64(v))) {
			continue
		}
		if width = 4; v != float64(float32(v)) {
			return 8
		}
	}
	return width
}

// A decoder reads binary forms. After the first fault it returns zeros, and finish reports it.
type decoder struct {
	rest []byte
	bad  bool
}

func (d *decoder) require(ok bool) {
	if !ok {
		d.rest, d.bad = nil, true
	}
}

func (d *decoder) finish() error {
	if d.bad || len(d.rest) > 0 {
		return errCorrupt
	}
	return nil
}

func (d *decoder) uvarint() uint64 {
	v, n := binary.Uvarint(d.rest)
	if d.require(n > 0); d.bad {
		return 0
	}
	d.rest = d.rest[n:]
	return v
}

func (d *decoder) upTo(limit int) int {
	v := d.uvarint()
	if d.require(v <= uint64(limit)); d.bad {
		return 0
	}
	return int(v)
}

// count reads the length of a list, whose items take a byte or more each.
func (d *decoder) count() int { return d.upTo(len(d.rest)) }

func (d *decoder) flag() bool { return d.upTo(1) == 1 }

func (d *decoder) flags() (first, second bool) {
	bits := d.upTo(3)
	return bits&1 != 0, bits&2 != 0
}

func (d *decoder) bytes(n int) []byte {
	if d.require(n <= len(d.rest)); d.bad {
		return nil
	}
	b := d.rest[:n]
	d.rest = d.rest[n:]
	return b
}

func (d *decoder) text() string { return string(d.bytes(d.count())) }

// list returns the bytes of a list of numbers, and their width.
func (d *decoder) list() ([]byte, int) {
	n, width := d.count(), d.upTo(8)
	d.require(width == 1 || width == 4 || width == 8)
	return d.bytes(n * width), width
}

// numbers returns finite numbers, or nil for an empty list.
func (d *decoder) numbers() []float64 { return d.floats(d.list()) }

func (d *decoder) floats(b []byte, width int) []float64 {
	if len(b) == 0 {
		return nil
	}
	switch width {
	case 1:
		return store.Widen(make([]float64, len(b)), b)
	case 4:
		return store.Convert(make([]float64, len(b)/4), view[float32](d, b))
	}
	return view[float64](d, b)
}

// view returns the finite numbers in b, without a copy if the processor can read them there.
func view[T float32 | float64](d *decoder, b []byte) []T {
	values := store.View[T](b)
	if values == nil {
		values = make([]T, len(b)/binary.Size(T(0)))
		_, err := binary.Decode(b, binary.LittleEndian, values)
		d.require(err == nil)
	}
	d.require(store.FirstNonFinite(values) < 0)
	return values
}
