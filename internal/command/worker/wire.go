package worker

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"unsafe"

	"github.com/mercer-kernels/mercer/internal/numeric/pages"
	"github.com/mercer-kernels/mercer/internal/resource"
)

// Both ends run on one machine, so numbers are in its byte order. A message is
//
//	uint64  a number, which the reply repeats
//	uint32  how many fields follow
//
// and a field is
//
//	byte    its kind: d for float64, f for float32, i for int32, B for bytes, s for texts
//	uint16  the length of its name
//	uint64  the length of its content
//	        the name, and the content
//
// The content is an array. Each text in one is a uint32 length and that many bytes of UTF-8.

var native = binary.NativeEndian

// A message maps each field's name to a []float64, []float32, []int32, []byte or []string.
// A single number or text is an array of one, and a flag is a number.
type message map[string]any

// array returns a field, or nil if there is none of that kind.
func array[T any](m message, name string) []T {
	values, _ := m[name].([]T)
	return values
}

func (r message) optional(name string) *float64 {
	if values := array[float64](r, name); len(values) > 0 {
		return &values[0]
	}
	return nil
}

func (r message) number(name string) float64 {
	if v := r.optional(name); v != nil {
		return *v
	}
	return 0
}

func (r message) flag(name string) bool { return r.number(name) != 0 }

func (r message) text(name string) string {
	if texts := array[string](r, name); len(texts) > 0 {
		return texts[0]
	}
	return ""
}

func bytesOf[T any](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(*new(T))))
}

// readMessage returns io.EOF if the input ends between messages. A message that is too large for the memory
// budget is passed over, and comes back with a [*resource.MemoryError] as refused.
func readMessage(ctx context.Context, r *bufio.Reader) (number uint64, m message, refused, err error) {
	var start [12]byte
	if _, err := io.ReadFull(r, start[:]); err != nil {
		return 0, nil, nil, err
	}
	m = message{}
	for range native.Uint32(start[8:]) {
		var head [11]byte
		if _, err := io.ReadFull(r, head[:]); err != nil {
			return 0, nil, nil, err
		}
		name, size := make([]byte, native.Uint16(head[1:])), int64(native.Uint64(head[3:]))
		if _, err := io.ReadFull(r, name); err != nil {
			return 0, nil, nil, err
		}
		if refused == nil {
			refused = resource.Take(ctx, "holding the data", size)
		}
		if refused != nil {
			_, err = io.CopyN(io.Discard, r, size)
		} else {
			m[string(name)], err = readContent(r, head[0], size)
		}
		if err != nil {
			return 0, nil, nil, fmt.Errorf("the input is no request: %s", err.Error())
		}
	}
	return native.Uint64(start[:]), m, refused, nil
}

func readContent(r io.Reader, kind byte, size int64) (any, error) {
	switch kind {
	case 'd':
		return readArray[float64](r, size)
	case 'f':
		return readArray[float32](r, size)
	case 'i':
		return readArray[int32](r, size)
	case 'B':
		return readArray[byte](r, size)
	case 's':
		return readTexts(r, size)
	}
	return nil, fmt.Errorf("its kind %q is unknown", kind)
}

func readArray[T any](r io.Reader, size int64) ([]T, error) {
	width := int64(unsafe.Sizeof(*new(T)))
	if size < 0 || size%width != 0 {
		return nil, fmt.Errorf("%d bytes are no whole number of values", size)
	}
	values := pages.Make[T](int(size / width))
	_, err := io.ReadFull(r, bytesOf(values))
	return values, err
}

func readTexts(r io.Reader, size int64) ([]string, error) {
	b, err := readArray[byte](r, size)
	all, texts := string(b), []string{}
	for at := 0; at < len(b) && err == nil; {
		if at += 4; at > len(b) || int64(native.Uint32(b[at-4:])) > int64(len(b)-at) {
			return nil, io.ErrUnexpectedEOF
		}
		end := at + int(native.Uint32(b[at-4:]))
		texts, at = append(texts, all[at:end]), end
	}
	return texts, err
}

// pieces are the bytes of a field. Unlike a buffer that grows, they copy a large model only once.
type pieces [][]byte

func (p *pieces) Write(b []byte) (int, error) {
	*p = append(*p, append(pages.Make[byte](len(b))[:0], b...))
	return len(b), nil
}

// writeMessage also takes an int, a float64, a bool or a string as a field, an []int, and pieces.
func writeMessage(w *bufio.Writer, number uint64, m message) error {
	_, _ = w.Write(native.AppendUint32(native.AppendUint64(nil, number), uint32(len(m))))
	for name, value := range m {
		kind, size := byte('B'), 0
		content, isSplit := value.(pieces)
		if !isSplit {
			content = make(pieces, 1)
			kind, content[0] = encode(value)
		}
		for _, piece := range content {
			size += len(piece)
		}
		_, _ = w.Write(append(native.AppendUint64(native.AppendUint16([]byte{kind}, uint16(len(name))), uint64(size)), name...))
		for _, piece := range content {
			_, _ = w.Write(piece)
		}
	}
	return w.Flush() // which reports any failed write
}

func encode(value any) (kind byte, content []byte) {
	switch v := value.(type) {
	case []float64:
		return 'd', bytesOf(v)
	case []int32:
		return 'i', bytesOf(v)
	case []byte:
		return 'B', v
	case []string:
		for _, text := range v {
			content = append(native.AppendUint32(content, uint32(len(text))), text...)
		}
		return 's', content
	case []int:
		for _, n := range v {
			content = native.AppendUint32(content, uint32(min(n, 1<<31-1)))
		}
		return 'i', content
	case string:
		return encode([]string{v})
	case float64:
		return encode([]float64{v})
	case int:
		return encode(float64(v))
	case bool:
		return encode(map[bool]int{true: 1}[v])
	}
	panic(fmt.Sprintf("worker: a reply cannot hold a %T", value))
}
