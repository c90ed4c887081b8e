package parquet

import (
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"

	"github.com/mercer-kernels/mercer/data/internal/table"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

// An encoding is what the values of a leaf mean.
type encoding uint8

const (
	unreadable encoding = iota // opaque bytes and the like
	boolean
	signed
	unsigned
	float
	half
	decimal
	text
	uuid
	date
	clock
	timestamp
	utcTimestamp
)

// A column reads one leaf of the schema, a row at a time.
type column struct {
	name         string
	leaf         int
	field, width int // the fields of the table that it becomes
	encoding     encoding
	scale        int // of a decimal or a time: the digits after its point
	list         bool
	widened      bool // the chunk at hand is read as 64-bit integers

	reader  pq.ColumnChunkValueReader
	buffer  []pq.Value
	pending []pq.Value
	row     []pq.Value
}

// describe lists the leaves that can be features and the fields that they become, and how each column reads as an id.
func (d *decoder) describe() (fields []table.Field, err error) {
	index, counted := pandasIndex(d.file)
	stored := slices.DeleteFunc(slices.Clone(d.file.Metadata().Schema), func(e format.SchemaElement) bool { return !e.Type.Valid })
	for _, top := range d.file.Root().Columns() {
		whole, leaves := &id{}, leavesOf(top)
		if d.ids[len(fields)] = whole; !top.Leaf() || top.Repeated() {
			whole.nested = pq.NewSchema(top.Name(), pq.Group{top.Name(): top})
		}
		readable := true
		for _, leaf := range leaves {
			c := &column{name: strings.Join(leaf.Path(), "."), leaf: leaf.Index(), width: 1, list: leaf.MaxRepetitionLevel() > 0}
			c.encoding, c.scale = encodingOf(leaf.Type(), stored[c.leaf])
			if path := leaf.Path(); c.list && len(path) >= 3 { // The last two parts are the list's own: "list.element".
				c.name = strings.Join(path[:len(path)-2], ".")
			}
			whole.leaves = append(whole.leaves, c)
			isVector := len(leaves) == 1 && leaf.MaxRepetitionLevel() == 1 && c.encoding < text
			readable = readable && c.encoding != unreadable && (!c.list || isVector)
		}
		switch {
		case slices.Contains(index, top.Name()):
			fields = append(fields, table.Field{Name: top.Name(), Type: table.Unnamed})
		case !readable:
			fields = append(fields, table.Field{Name: top.Name(), Type: table.Unreadable})
		default:
			for _, c := range whole.leaves {
				if fields, err = d.addLeaf(fields, *c, top); err != nil || len(fields) > table.MaxFields {
					return fields, err // The plan refuses too many.
				}
			}
		}
	}
	if counted.Kind == "range" {
		d.ids[len(fields)] = &id{start: counted.Start, step: counted.Step}
		fields = append(fields, table.Field{Name: cmp.Or(counted.Name, "index"), Type: table.Unnamed})
	}
	return fields, nil
}

func leavesOf(c *pq.Column) (leaves []*pq.Column) {
	if c.Leaf() {
		return []*pq.Column{c}
	}
	for _, child := range c.Columns() {
		leaves = append(leaves, leavesOf(child)...)
	}
	return leaves
}

func (d *decoder) addLeaf(fields []table.Field, c column, top *pq.Column) (_ []table.Field, err error) {
	d.columns, c.field = append(d.columns, &c), len(fields)
	field := table.Field{Name: c.name}
	if !top.Leaf() || c.list {
		field.Parent = top.Name()
	}
	if !c.list {
		if c.encoding >= text || c.encoding == boolean {
			field.Type = table.Text
		}
		return append(fields, field), nil
	}
	c.width, err = d.firstLength(&c)
	for k := range c.width {
		fields = append(fields, table.Field{Name: fmt.Sprintf("%s[%d]", c.name, k), Type: table.Coordinate, Parent: field.Parent})
	}
	return fields, err
}

// encodingOf consults both the stored type and the library's, which translates the names of older
// files but does not know half precision.
func encodingOf(t pq.Type, stored format.SchemaElement) (e encoding, scale int) {
	const maxScale = 400
	logical := stored.LogicalType.Value
	if logical == nil && t.LogicalType() != nil {
		logical = t.LogicalType().Value
	}
	switch logical := logical.(type) {
	case *format.IntType:
		if logical.IsSigned {
			return signed, 0
		}
		return unsigned, 0
	case *format.DecimalType:
		if logical.Scale >= 0 && logical.Scale <= maxScale {
			return decimal, int(logical.Scale)
		}
	case *format.Float16Type:
		if t.Kind() == pq.FixedLenByteArray && t.Length() == 2 {
			return half, 0
		}
	case *format.StringType, *format.EnumType:
		return text, 0
	case *format.UUIDType:
		return uuid, 0
	case *format.DateType:
		return date, 0
	case *format.TimeType:
		return clock, digitsOf(logical.Unit)
	case *format.TimestampType:
		if logical.IsAdjustedToUTC {
			return utcTimestamp, digitsOf(logical.Unit)
		}
		return timestamp, digitsOf(logical.Unit)
	case *format.NullType:
		return signed, 0
	case nil:
		return map[pq.Kind]encoding{
			pq.Boolean: boolean, pq.Int32: signed, pq.Int64: signed, pq.Int96: timestamp, pq.Float: float, pq.Double: float, pq.ByteArray: text,
		}[t.Kind()], 0
	}
	return unreadable, 0
}

// digitsOf returns the decimal places of a second that a unit has.
func digitsOf(unit format.TimeUnit) int {
	switch unit.Value.(type) {
	case *format.MilliSeconds:
		return 3
	case *format.MicroSeconds:
		return 6
	}
	return 9
}

// firstLength returns the length of the first list that is not null, or 1 if there is none near the start.
func (d *decoder) firstLength(c *column) (int, error) {
	left := 1 << 20
	for g, group := range d.file.RowGroups() {
		d.start(c, g)
		for i := int64(0); i < group.NumRows() && left > 0; i, left = i+1, left-1 {
			values, err := c.nextRow()
			if err != nil || len(values) > 1 || !values[0].IsNull() {
				return len(values), err
			}
		}
	}
	return 1, nil
}

// start turns a column to a row group.
func (d *decoder) start(c *column, group int) {
	if c.reader != nil {
		c.reader.Close()
	} else {
		c.buffer = make([]pq.Value, 64)
	}
	file := d.file
	if c.widened = d.deltas[place{group, c.leaf}]; c.widened {
		file = d.widened
	}
	c.reader, c.pending = pq.NewColumnChunkValueReader(file.RowGroups()[group].ColumnChunks()[c.leaf]), nil
}

// nextRow returns one value, or all of a list, which stay valid until the next call.
func (c *column) nextRow() ([]pq.Value, error) {
	c.row = c.row[:0]
	for len(c.row) == 0 || c.list && len(c.row) <= table.MaxFields {
		if len(c.pending) == 0 {
			err := guarded(func() error {
				n, err := c.reader.ReadValues(c.buffer)
				if c.pending = c.buffer[:n]; n == 0 && len(c.row) == 0 && (err == nil || errors.Is(err, io.EOF)) {
					return errShortColumn
				} else if errors.Is(err, io.EOF) {
					return nil
				}
				return err
			})
			if err != nil {
				return nil, err
			}
		}
		if len(c.pending) == 0 || len(c.row) > 0 && c.pending[0].RepetitionLevel() == 0 {
			break
		}
		v := c.pending[0]
		if c.list && isBytes(v) {
			v = v.Clone() // Its bytes lie in a page that the rest of the list may replace.
		} else if c.widened && !v.IsNull() {
			v = pq.Int32Value(int32(v.Int64())).Level(v.RepetitionLevel(), v.DefinitionLevel(), v.Column())
		}
		c.row, c.pending = append(c.row, v), c.pending[1:]
	}
	return c.row, nil
}

func integer(v pq.Value) int64 {
	if v.Kind() == pq.Int32 {
		return int64(v.Int32())
	}
	return v.Int64()
}

func natural(v pq.Value) uint64 {
	if v.Kind() == pq.Int32 {
		return uint64(v.Uint32())
	}
	return v.Uint64()
}

func isBytes(v pq.Value) bool { return v.Kind() == pq.ByteArray || v.Kind() == pq.FixedLenByteArray }

func (c *column) number(v pq.Value) float64 {
	switch {
	case c.encoding == unsigned:
		return float64(natural(v))
	case c.encoding == half && isBytes(v):
		return number.Half(binary.LittleEndian.Uint16(v.ByteArray()))
	case v.Kind() == pq.Float:
		return float64(v.Float())
	case v.Kind() == pq.Double:
		return v.Double()
	}
	return float64(integer(v))
}

func (c *column) appendText(b []byte, v pq.Value) []byte {
	switch {
	case v.IsNull():
		return b
	case c.encoding == text || c.encoding == unreadable && isBytes(v) && utf8.Valid(v.ByteArray()):
		return v.AppendBytes(b)
	case c.encoding == uuid && len(v.Bytes()) == 16:
		u := v.Bytes()
		return fmt.Appendf(b, "%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
	case c.encoding == unreadable || c.encoding == uuid:
		return hex.AppendEncode(b, v.Bytes())
	case c.encoding >= date:
		return c.appendTime(b, v)
	case c.encoding == boolean:
		return strconv.AppendBool(b, v.Boolean())
	case c.encoding == signed:
		return strconv.AppendInt(b, integer(v), 10)
	case c.encoding == unsigned:
		return strconv.AppendUint(b, natural(v), 10)
	case c.encoding == decimal:
		return c.appendDecimal(b, v)
	case v.Kind() == pq.Double:
		return number.Append(b, v.Double(), 64)
	}
	return number.Append(b, c.number(v), 32)
}

func (c *column) appendTime(b []byte, v pq.Value) []byte {
	const day, julian1970, withFraction = 86400, 2440588, "15:04:05.999999999"
	perSecond := int64(math.Pow10(c.scale))
	t := time.Unix(integer(v)/perSecond, integer(v)%perSecond*(1e9/perSecond))
	layout := time.DateOnly + " " + withFraction
	switch {
	case v.Kind() == pq.Int96: // nanoseconds, and then the Julian day
		parts := v.Int96()
		t = time.Unix((int64(parts[2])-julian1970)*day, int64(parts[1])<<32|int64(parts[0]))
	case c.encoding == date:
		t, layout = time.Unix(integer(v)*day, 0), time.DateOnly
	case c.encoding == clock:
		layout = withFraction
	case c.encoding == utcTimestamp:
		layout += "-07:00"
	}
	return t.UTC().AppendFormat(b, layout)
}

// appendDecimal writes out an integer, which may be stored as big-endian two's complement, over 10^scale.
func (c *column) appendDecimal(b []byte, v pq.Value) []byte {
	const maxBytes = 200 // beyond float64's range at any scale in use
	var digits big.Int
	if !isBytes(v) {
		digits.SetInt64(integer(v))
	} else if raw := v.ByteArray(); len(raw) > maxBytes {
		return append(b, "Inf"...)
	} else if digits.SetBytes(raw); len(raw) > 0 && raw[0] >= 0x80 {
		digits.Sub(&digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(raw))))
	}
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(c.scale)), nil)
	return append(b, new(big.Rat).SetFrac(&digits, power).FloatString(c.scale)...)
}
