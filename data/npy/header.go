package npy

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/data/internal/table"
	"github.com/mercer-kernels/mercer/internal/dataset/store"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

// A header describes an array.
type header struct {
	rows, columns int
	columnOrder   bool
	kind          byte // NumPy's letter: f, i, u, b, or U and S for text
	size          int  // of an element, in bytes
	bigEndian     bool
}

var errHeader = errors.New("the NPY header is damaged: save the array again with numpy.save")

// readHeader reads the magic, the version, a length, and a Python dictionary of that length.
func readHeader(r io.Reader) (header, error) {
	const maxLength = 1 << 16
	b, err := chunk.Fill(r, nil, 12)
	if len(b) < 12 || string(b[:6]) != magic || b[6] < 1 || b[6] > 3 {
		return header{}, damaged(err)
	}
	length := 10 + uint64(binary.LittleEndian.Uint16(b[8:]))
	if b[6] > 1 {
		length = 12 + uint64(binary.LittleEndian.Uint32(b[8:]))
	}
	if b, err = chunk.Fill(r, b, int(min(length, maxLength))); uint64(len(b)) != length {
		return header{}, damaged(err)
	}
	value := func(key, pattern string) []string {
		return regexp.MustCompile(`['"]` + key + `['"]\s*:\s*` + pattern).FindStringSubmatch(string(b[10:]))
	}
	dtype, order, shape := value("descr", `['"]([<>|=])([fiubUS])(\d{1,4})['"]`), value("fortran_order", `(True|False)`), value("shape", `\(([\d\s,L]*)\)`)
	if order == nil || shape == nil {
		return header{}, errHeader
	}
	h := header{columnOrder: order[1] == "True", columns: 1}
	if dtype != nil {
		h.bigEndian, h.kind = dtype[1] == ">", dtype[2][0]
		if h.size, _ = strconv.Atoi(dtype[3]); h.kind == 'U' {
			h.size *= 4
		}
	}
	if h.size == 0 || !h.isText() && (h.size > 8 || h.size&(h.size-1) != 0 || h.kind == 'f' && h.size == 1) {
		return header{}, errors.New("the array holds objects, records or another type that is not read: convert it with astype(float) or astype(str)")
	}
	sizes := strings.FieldsFunc(shape[1], func(c rune) bool { return c < '0' || c > '9' })
	if len(sizes) != 1 && len(sizes) != 2 {
		return header{}, fmt.Errorf("the array has %d dimensions: give it one row for each point, with reshape(len(x), -1)", len(sizes))
	}
	// A size that overflows comes back as the largest int, which the limits refuse.
	if h.rows, _ = strconv.Atoi(sizes[0]); len(sizes) == 2 {
		h.columns, _ = strconv.Atoi(sizes[1])
	}
	switch {
	case h.rows == 0 || h.columns == 0:
		return header{}, chunk.ErrNoRows
	case h.columns > table.MaxFields:
		return header{}, table.ErrTooWide
	case h.rows > math.MaxInt/2/h.columns/h.size:
		return header{}, errHeader
	}
	return h, nil
}

func damaged(err error) error {
	if err == nil || errors.Is(err, io.EOF) {
		return errHeader
	}
	return err
}

func (h *header) isText() bool { return h.kind == 'U' || h.kind == 'S' }

// bits returns an element of up to eight bytes as an unsigned number.
func (h *header) bits(element []byte) uint64 {
	var v uint64
	switch {
	case h.bigEndian:
		for _, c := range element {
			v = v<<8 | uint64(c)
		}
	case len(element) == 8:
		v = binary.LittleEndian.Uint64(element)
	case len(element) == 4:
		v = uint64(binary.LittleEndian.Uint32(element))
	case len(element) == 2:
		v = uint64(binary.LittleEndian.Uint16(element))
	default:
		v = uint64(element[0])
	}
	return v
}

func (h *header) signed(element []byte) int64 {
	unused := 64 - 8*h.size
	return int64(h.bits(element)) << unused >> unused
}

func (h *header) number(element []byte) float64 {
	switch {
	case h.kind == 'i':
		return float64(h.signed(element))
	case h.kind != 'f':
		return float64(h.bits(element))
	case h.size == 2:
		return number.Half(uint16(h.bits(element)))
	case h.size == 4:
		return float64(math.Float32frombits(uint32(h.bits(element))))
	}
	return math.Float64frombits(h.bits(element))
}

// numbers converts consecutive elements, and reports whether all are finite.
func (h *header) numbers(dst []float64, elements []byte) bool {
	switch native := h.kind == 'f' && !h.bigEndian; {
	case h.kind == 'u' && h.size == 1:
		store.Widen(dst, elements)
		return true
	case native && h.size == 4:
		for k := range dst {
			dst[k] = float64(math.Float32frombits(binary.LittleEndian.Uint32(elements[4*k:])))
		}
	case native && h.size == 8:
		for k := range dst {
			dst[k] = math.Float64frombits(binary.LittleEndian.Uint64(elements[8*k:]))
		}
	default:
		for k := range dst {
			dst[k] = h.number(elements[k*h.size:][:h.size])
		}
	}
	return !slices.ContainsFunc(dst, func(v float64) bool { return !(math.Abs(v) <= math.MaxFloat64) })
}

func (h *header) appendText(b, element []byte) []byte {
	switch h.kind {
	case 'S':
		b = append(b, element...)
	case 'U':
		for ; len(element) > 0; element = element[4:] {
			b = utf8.AppendRune(b, rune(h.bits(element[:4])))
		}
	case 'i':
		return strconv.AppendInt(b, h.signed(element), 10)
	case 'f':
		return number.Append(b, h.number(element), 8*h.size)
	default:
		return strconv.AppendUint(b, h.bits(element), 10)
	}
	return bytes.TrimRight(b, "\x00")
}
