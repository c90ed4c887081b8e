package dataset

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/dataset/store"
)

// AppendBinary appends the form that [DecodeRows] reads. The error is always nil.
func (x *Rows) AppendBinary(b []byte) ([]byte, error) {
	b = x.layout.appendBinary(appendFlags(appendCount(appendCount(b, x.count), x.columns), x.IsSparse(), x.HasMissing()))
	for _, gaps := range x.gaps {
		b = appendColumns(b, gaps)
	}
	switch {
	case !x.narrow.IsEmpty():
		b = startList(b, x.Entries(), 1)
		for i := range x.count {
			b = append(b, x.narrow.Row(i)...)
		}
	case !x.single.IsEmpty() && store.Compact[uint8](x.RowIn(new([]float64), 0).Value) == nil:
		b = startList(b, x.Entries(), 4)
		for i := range x.count {
			b = store.Append(b, x.single.Row(i))
		}
	case !x.IsSparse():
		var buffer []float64
		b = appendRuns(b, x.count*min(x.columns, 1), x.Entries(), func(i int) []float64 { return x.RowIn(&buffer, i).Value })
	default:
		b = appendNumbers(b, x.values)
		for i := range x.count {
			b = appendColumns(b, x.Row(i).Index)
		}
	}
	return b, nil
}

// appendColumns writes ascending columns, each as the number skipped before it.
func appendColumns[J int | int32](b []byte, columns []J) []byte {
	b = appendCount(b, len(columns))
	next := J(0)
	for _, j := range columns {
		b, next = appendCount(b, int(j-next)), j+1
	}
	return b
}

// readColumns appends what appendColumns wrote for a matrix of the given width.
func readColumns[J int | int32](d *decoder, dst []J, width int) []J {
	next := 0
	for n := d.count(); n > 0 && !d.bad; n-- {
		next += d.upTo(MaxColumns) + 1
		d.require(next <= width)
		dst = append(dst, J(next-1))
	}
	return dst
}

// DecodeRows reads the whole of b, and checks each size against its length. Dense rows may stay
// in b, which the caller must then not change; they do if b ends on a multiple of 8 in memory.
func DecodeRows[R ~rowsFields](b []byte) (*R, error) {
	d := &decoder{rest: b}
	m := matrix{Count: d.upTo(math.MaxInt32), Columns: d.upTo(MaxColumns)}
	sparse, gaps := d.flags()
	layout := d.layout(m.Columns)
	for i := 0; gaps && i < m.Count && !d.bad; i++ {
		m.Gaps = append(m.Gaps, readColumns[int32](d, nil, m.Columns))
	}
	list, width := d.list()
	switch d.require(sparse && m.Count <= len(d.rest) || !sparse && m.Count*m.Columns*width == len(list)); {
	case d.bad:
	case sparse:
		m.Values = d.floats(list, width)
		m.Starts, m.Indices = make([]int, 1, m.Count+1), make([]int32, 0, len(m.Values))
		for range m.Count {
			m.Indices = readColumns(d, m.Indices, m.Columns)
			m.Starts = append(m.Starts, len(m.Indices))
		}
		d.require(len(m.Indices) == len(m.Values))
	case width == 1:
		m.Narrow = store.Flat(m.Columns, list)
	case width == 4:
		m.Single = store.Flat(m.Columns, view[float32](d, list))
	default:
		m.Wide = store.Flat(m.Columns, view[float64](d, list))
	}
	if err := d.finish(); err != nil {
		return nil, err
	}
	return recast[R](newRows(m, layout)), nil
}

// AppendBinary appends the form that [DecodeSchema] reads. The error is always nil.
func (s *Schema) AppendBinary(b []byte) ([]byte, error) {
	b = s.layout.appendBinary(appendFlags(appendCount(appendCount(b, s.inputs), int(s.scale)), s.sparse, s.low != nil))
	b = appendNumbers(appendNumbers(appendNumbers(b, s.fills), s.shift), s.spread)
	if s.low != nil {
		b = appendColumns(appendNumbers(appendNumbers(b, s.low), s.high), s.ignored)
	}
	return s.appendWarps(b), nil
}

// DecodeSchema reads the whole of b, which it does not keep, and checks each size against its length.
func DecodeSchema[S ~schemaFields](b []byte) (*S, error) {
	d := &decoder{rest: slices.Clone(b)}
	inputs, scale := d.upTo(MaxColumns), Scale(d.upTo(int(ScaleRotate)))
	sparse, ranges := d.flags()
	layout := d.layout(inputs)
	if d.bad {
		return nil, errCorrupt
	}
	s := newSchema(layout, inputs, scale, sparse)
	s.fills, s.shift, s.spread = d.numbers(), d.numbers(), d.numbers()
	if ranges {
		s.low, s.high, s.ignored = d.numbers(), d.numbers(), readColumns[int](d, nil, inputs)
		d.require(len(s.low) == inputs && len(s.high) == inputs)
	}
	s.warps = d.warps(inputs)
	d.require(scale != ScaleDefault && (s.fills == nil || len(s.fills) == inputs))
	d.require(len(s.shift) == len(s.spread) && (s.spread == nil || len(s.spread) == s.Columns()))
	d.require(!slices.ContainsFunc(s.spread, func(v float64) bool { return v <= 0 }))
	d.require(!slices.ContainsFunc(s.ignored, func(j int) bool { return sparse && (layout.Columns == nil || layout.kind(j) == Indicator) }))
	if err := d.finish(); err != nil {
		return nil, err
	}
	return recast[S](s), nil
}

func (l Layout) appendBinary(b []byte) []byte {
	b = appendCount(b, len(l.Columns))
	for _, c := range l.Columns {
		b = appendText(appendCount(appendText(b, c.Name), int(c.Kind)), c.Category)
		if c.Kind == Time {
			b = appendCount(b, int(c.Dates))
		}
	}
	if b = appendFlag(b, l.Indices != nil); l.Indices != nil {
		b = appendCount(b, len(l.Indices))
		last := uint64(0)
		for _, index := range l.Indices {
			b, last = binary.AppendUvarint(b, index-last), index
		}
	}
	b = appendCount(appendCount(b, int(l.Scale)), len(l.Header))
	for _, name := range l.Header {
		b = appendText(b, name)
	}
	return appendCount(appendText(appendFlag(b, l.Headerless), l.Target), max(0, int(l.Missing)-int(MissingDrop)))
}

func (d *decoder) layout(columns int) Layout {
	var l Layout
	for n := d.count(); n > 0 && !d.bad; n-- {
		c := Column{Name: d.text(), Kind: Kind(d.upTo(int(Mark))), Category: d.text()}
		if c.Kind == Time {
			c.Dates = DateOrder(d.upTo(int(YearFirst)))
		}
		l.Columns = append(l.Columns, c)
	}
	if d.flag() {
		l.Indices = make([]uint64, d.count())
		last := uint64(0)
		for j := range l.Indices {
			last += d.uvarint()
			l.Indices[j] = last
		}
	}
	l.Scale = Scale(d.upTo(int(ScaleRotate)))
	for n := d.count(); n > 0 && !d.bad; n-- {
		l.Header = append(l.Header, d.text())
	}
	l.Headerless, l.Target = d.flag(), d.text()
	l.Missing = [...]Missing{MissingDefault, MissingMean, MissingFill}[d.upTo(2)]
	d.require(l.validate(columns) == nil)
	return l
}
