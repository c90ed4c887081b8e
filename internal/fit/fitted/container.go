package fitted

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"unsafe"

	"github.com/mercer-kernels/mercer/internal/numeric/pages"
)

// A model file is the magic, the version, sections, and a checksum of all that comes before it.
const (
	magic         = "\x89mercer\n"
	formatVersion = 2
	tagSize       = 4
	headSize      = tagSize + 8
	sumSize       = 4
	bufferSize    = 64 << 10
)

var (
	little = binary.LittleEndian

	// ErrNotModel is the error for a file that does not start as a model file does.
	ErrNotModel  = errors.New("it is not a model file, or its start is damaged")
	errDamaged   = errors.New("the model file is damaged or cut short: restore it from a copy, or train again")
	errOddLength = errors.New("a section of numbers has the wrong length")
)

func newChecksum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// A fileWriter frames sections. It keeps its first error for close.
type fileWriter struct {
	out     *bufio.Writer
	sum     hash.Hash32
	written int64
}

func newFileWriter(w io.Writer) *fileWriter {
	f := &fileWriter{out: bufio.NewWriterSize(w, bufferSize), sum: newChecksum()}
	f.write(little.AppendUint32([]byte(magic), formatVersion))
	return f
}

func (f *fileWriter) write(b []byte) {
	n, _ := f.out.Write(b)
	f.sum.Write(b)
	f.written += int64(n)
}

func (f *fileWriter) section(tag string, payload []byte) {
	f.write(little.AppendUint64([]byte(tag), uint64(len(payload))))
	f.write(payload)
}

func (f *fileWriter) close() (written int64, err error) {
	f.write(little.AppendUint32(nil, f.sum.Sum32()))
	err = f.out.Flush()
	return f.written - int64(f.out.Buffered()), err
}

// A fileReader hands out the sections of a file as it reads them, so that the file is never held twice.
type fileReader struct {
	in    *bufio.Reader
	sum   hash.Hash32
	size  int64  // of the file, or 0 if that is not known
	read  int64  // bytes of the payloads so far
	spare []byte // of the block that small payloads share
}

func newFileReader(r io.Reader, size int64) *fileReader {
	sum := newChecksum()
	return &fileReader{in: bufio.NewReaderSize(io.TeeReader(r, sum), bufferSize), sum: sum, size: size}
}

// take returns the next few bytes, which are valid until the next call.
func (f *fileReader) take(n int) ([]byte, error) {
	b, err := f.in.Peek(n)
	if err != nil {
		return nil, cutShort(err)
	}
	_, err = f.in.Discard(n)
	return b, err
}

func cutShort(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return errDamaged
	}
	return err
}

func (f *fileReader) version() (uint32, error) {
	b, err := f.take(len(magic) + 4)
	if err != nil {
		return 0, err
	}
	version := little.Uint32(b[len(magic):])
	if version < 1 || version > formatVersion {
		return 0, fmt.Errorf("the model file has format version %d, and this release reads up to version %d: upgrade mercer", version, formatVersion)
	}
	return version, nil
}

// more reports whether anything but the checksum is left.
func (f *fileReader) more() bool {
	rest, _ := f.in.Peek(sumSize + 1)
	return len(rest) != sumSize
}

// next returns a section. Its payload is the caller's to keep and change, and ends on a multiple of 8 in memory.
func (f *fileReader) next() (tag [tagSize]byte, payload []byte, err error) {
	head, err := f.take(headSize)
	if err != nil {
		return tag, nil, err
	}
	tag, length := [tagSize]byte(head), little.Uint64(head[tagSize:])
	// Memory follows what the file is known to hold, and never what a length claims.
	for uint64(len(payload)) < length && err == nil {
		have := len(payload)
		longer := f.allocate(int(min(length, uint64(max(f.size, bufferSize, 2*int64(have))))))
		copy(longer, payload)
		payload = longer
		_, err = io.ReadFull(f.in, payload[have:])
	}
	f.read += int64(len(payload))
	return tag, payload, cutShort(err)
}

func (f *fileReader) allocate(n int) []byte {
	padded := (n + 7) &^ 7
	if padded > bufferSize/16 {
		return pages.Make[byte](padded)[padded-n:]
	}
	if padded > len(f.spare) {
		f.spare = make([]byte, bufferSize)
	}
	b := f.spare[padded-n : padded : padded]
	f.spare = f.spare[padded:]
	return b
}

// verify reads on to the end, and compares the checksum.
func (f *fileReader) verify() error {
	if _, err := io.Copy(io.Discard, f.in); err != nil {
		return err
	}
	// Any message that is followed by its own CRC has the same CRC, and that of the empty one is 0.
	intact := newChecksum()
	intact.Write(make([]byte, sumSize))
	if f.sum.Sum32() != intact.Sum32() {
		return errDamaged
	}
	return nil
}

// decodeFloats returns the numbers at the end of a payload, whose memory they share.
func decodeFloats(b []byte) ([]float64, error) {
	if len(b)%8 != 0 {
		return nil, errOddLength
	}
	values := unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/8)
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		values = make([]float64, len(values))
		_, err := binary.Decode(b, little, values)
		return values, err
	}
	return values, nil
}
