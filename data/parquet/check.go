package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// The Parquet library allocates whatever a header claims, so each claim is first held against the file.

const (
	maxFooter     = 256 << 20
	maxPageHeader = 16 << 20
	// A page may expand to smallPage bytes or values, or to maxExpansion times its stored size.
	smallPage    = 32 << 20
	maxExpansion = 4096
)

var errClaim = errors.New("a header claims more than the file holds")

func checkFooter(r randomAccess) error {
	var tail [8]byte
	if _, err := r.ReadAt(tail[:], max(0, r.Size()-8)); err != nil || string(tail[4:]) != magic {
		return errors.New("its end is missing")
	}
	size := int64(binary.LittleEndian.Uint32(tail[:]))
	if size > min(r.Size()-12, maxFooter) {
		return errClaim
	}
	_, err := readStruct(r, r.Size()-8-size, size)
	return err
}

// A place is that of a column chunk.
type place struct{ group, leaf int }

// checkPages also returns the chunks that are all deltas of 32-bit integers.
func checkPages(r randomAccess, file *format.FileMetaData) (deltas map[place]bool, err error) {
	deltas = map[place]bool{}
	budget := r.Size() // Chunks do not overlap, which bounds the work here.
	for g, group := range file.RowGroups {
		for leaf, c := range group.Columns {
			at := c.MetaData.DataPageOffset
			if c.MetaData.DictionaryPageOffset != 0 {
				at = c.MetaData.DictionaryPageOffset
			}
			size := c.MetaData.TotalCompressedSize
			if budget -= size; at < 0 || size < 0 || size > r.Size()-at || budget < 0 || group.NumRows > c.MetaData.NumValues {
				return nil, errClaim
			}
			allDeltas := c.MetaData.Type == format.Int32
			for end := at + size; at < end; {
				h, length, err := checkPage(r, at, end, c.MetaData.Codec)
				if err != nil {
					return nil, err
				}
				at += length
				allDeltas = allDeltas && (h.DataPageHeader.V.Encoding == format.DeltaBinaryPacked || h.DataPageHeaderV2.V.Encoding == format.DeltaBinaryPacked)
			}
			if allDeltas {
				deltas[place{g, leaf}] = true
			}
		}
	}
	return deltas, nil
}

// checkPage returns the header of the page at an offset, and the length of the two.
func checkPage(r io.ReaderAt, at, end int64, codec format.CompressionCodec) (h format.PageHeader, length int64, err error) {
	b, err := readStruct(r, at, min(end-at, maxPageHeader))
	if err == nil {
		err = thrift.Unmarshal(new(thrift.CompactProtocol), b, &h)
	}
	stored := int64(h.CompressedPageSize)
	claimed := max(h.UncompressedPageSize, h.DataPageHeader.V.NumValues, h.DataPageHeaderV2.V.NumValues, h.DictionaryPageHeader.V.NumValues)
	switch {
	case err != nil:
	case stored < 0 || stored > end-at-int64(len(b)):
		err = errClaim
	case int64(claimed) > max(smallPage, maxExpansion*stored):
		err = fmt.Errorf("a page of %d bytes claims to expand to %d", stored, claimed)
	case codec == format.Lz4Raw:
		err = checkLZ4(r, at+int64(len(b)), &h)
	}
	return h, int64(len(b)) + stored, err
}

// checkLZ4 expands a page once, since the library takes any damage for want of room, and doubles that for ever.
func checkLZ4(r io.ReaderAt, at int64, h *format.PageHeader) error {
	v2 := h.DataPageHeaderV2.V
	levels := int64(v2.RepetitionLevelsByteLength) + int64(v2.DefinitionLevelsByteLength) // They are not compressed.
	if levels < 0 || levels > int64(min(h.CompressedPageSize, h.UncompressedPageSize)) {
		return errClaim
	} else if v2.IsCompressed.Valid && !v2.IsCompressed.V {
		return nil
	}
	stored, expanded := make([]byte, int64(h.CompressedPageSize)-levels), make([]byte, int64(h.UncompressedPageSize)-levels+1)
	if n, err := r.ReadAt(stored, at+levels); n < len(stored) {
		return err
	}
	if n, err := lz4.UncompressBlock(stored, expanded); err != nil || n != len(expanded)-1 {
		return errors.New("an LZ4 page does not expand to its size")
	}
	return nil
}

// readStruct returns the Thrift structure at an offset, if all of it lies within limit bytes.
func readStruct(r io.ReaderAt, at, limit int64) ([]byte, error) {
	for size := int64(512); ; size *= 16 {
		b := make([]byte, min(size, limit))
		if n, err := r.ReadAt(b, at); n < len(b) {
			return nil, err
		}
		if rest, ok := skipValue(b, thriftStruct, 0); ok {
			return b[:len(b)-len(rest)], nil
		}
		if size >= limit {
			return nil, errClaim
		}
	}
}

// The types of Thrift's compact protocol that Parquet uses.
const (
	thriftTrue = 1 + iota
	thriftFalse
	thriftByte
	thriftInt16
	thriftInt32
	thriftInt64
	thriftDouble
	thriftBinary
	thriftList
	thriftStruct = 12
)

// skipValue returns what follows a value of the given type, if b holds all of it.
func skipValue(b []byte, kind byte, depth int) (rest []byte, ok bool) {
	const maxDepth = 32
	if len(b) == 0 || depth > maxDepth {
		return nil, false
	}
	switch kind {
	case thriftTrue, thriftFalse, thriftByte:
		return b[1:], true
	case thriftDouble:
		return b[min(8, len(b)):], len(b) >= 8
	case thriftInt16, thriftInt32, thriftInt64:
		_, rest, ok = uvarint(b)
		return rest, ok
	case thriftBinary:
		if n, rest, ok := uvarint(b); ok && n <= uint64(len(rest)) {
			return rest[n:], true
		}
	case thriftList:
		n, item := uint64(b[0]>>4), b[0]&15
		if rest, ok = b[1:], true; n == 15 {
			n, rest, ok = uvarint(rest)
		}
		for ; ok && n > 0; n-- {
			rest, ok = skipValue(rest, item, depth+1)
		}
		return rest, ok
	case thriftStruct:
		for ok = true; ok && len(b) > 0; {
			field := b[0]
			if b = b[1:]; field == 0 {
				return b, true
			}
			if field>>4 == 0 { // The field's number follows in full.
				_, b, ok = uvarint(b)
			}
			if kind := field & 15; ok && kind != thriftTrue && kind != thriftFalse { // A field's type holds its truth.
				b, ok = skipValue(b, kind, depth+1)
			}
		}
	}
	return nil, false
}

func uvarint(b []byte) (v uint64, rest []byte, ok bool) {
	v, n := binary.Uvarint(b)
	return v, b[max(n, 0):], n > 0
}
