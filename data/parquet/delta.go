package parquet

import (
	"encoding/binary"
	"io"
	"slices"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// DuckDB takes the differences of 32-bit integers without wrapping, so they can have 33 bits, which the
// library misreads. Deltas are stored alike at either width, so such chunks are read as 64-bit and cut.

// openWidened opens the file again, with a footer that calls every 32-bit integer a 64-bit one.
func openWidened(r randomAccess, footer format.FileMetaData) (*pq.File, error) {
	footer.Schema = slices.Clone(footer.Schema)
	for k, e := range footer.Schema {
		if e.Type.Valid && e.Type.V == format.Int32 {
			footer.Schema[k] = format.SchemaElement{Type: thrift.New(format.Int64), RepetitionType: e.RepetitionType, Name: e.Name}
		}
	}
	tail, err := thrift.Marshal(new(thrift.CompactProtocol), &footer)
	if err != nil {
		return nil, err
	}
	tail = append(binary.LittleEndian.AppendUint32(tail, uint32(len(tail))), magic...)
	return pq.OpenFile(extended{r, tail}, r.Size()+int64(len(tail)), pq.SkipPageIndex(true), pq.SkipBloomFilters(true))
}

// extended is a file followed by more bytes.
type extended struct {
	file randomAccess
	tail []byte
}

func (e extended) ReadAt(b []byte, at int64) (int, error) {
	if at < e.file.Size() {
		return e.file.ReadAt(b, at)
	}
	if n := copy(b, e.tail[min(at-e.file.Size(), int64(len(e.tail))):]); n < len(b) {
		return n, io.EOF
	}
	return len(b), nil
}
