package dataset

import (
	"slices"
	"sync"

	"github.com/mercer-kernels/mercer/internal/dataset/store"
	"github.com/mercer-kernels/mercer/internal/numeric/pages"
)

// Rows is the whole of a data.Rows.
type Rows rowsFields

type rowsFields = struct {
	count, columns int
	layout         Layout

	wide    store.Dense[float64]
	single  store.Dense[float32]
	narrow  store.Dense[uint8]
	widened func() store.Dense[float64] // nil unless the rows are compact

	values  []float64
	starts  []int   // nil when dense; otherwise row i is entries starts[i] to starts[i+1]
	indices []int32 // the column of each entry, ascending within a row; never nil when sparse

	gaps [][]int32 // for each row, the columns of its missing cells; or nil
}

// A Row is a view of one point. Its slices must not be changed.
type Row struct {
	Index []int32 // the ascending columns of Value, or nil when Value holds every column
	Value []float64
}

// A matrix is the numbers of [Rows] while they are put together. It is sparse if it has Starts,
// and otherwise its rows are in the one of Wide, Single and Narrow that has any.
type matrix struct {
	Count, Columns int

	Wide   store.Dense[float64]
	Single store.Dense[float32]
	Narrow store.Dense[uint8]

	Values  []float64
	Starts  []int
	Indices []int32
	Gaps    [][]int32
}

func newRows(m matrix, layout Layout) *Rows {
	x := &Rows{
		count: m.Count, columns: m.Columns, layout: layout,
		wide: m.Wide, single: m.Single, narrow: m.Narrow, values: m.Values, starts: m.Starts, indices: m.Indices, gaps: m.Gaps,
	}
	if !m.Narrow.IsEmpty() || !m.Single.IsEmpty() {
		x.widened = sync.OnceValue(func() store.Dense[float64] {
			values := pages.Make[float64](m.Count * m.Columns)
			for i := range m.Count {
				x.widen(values[i*m.Columns:], i)
			}
			return store.Flat(m.Columns, values)
		})
	}
	return x
}

// Len returns the number of rows.
func (x *Rows) Len() int { return x.count }

// Columns returns the number of columns.
func (x *Rows) Columns() int { return x.columns }

// IsSparse reports whether only nonzero entries are stored.
func (x *Rows) IsSparse() bool { return x.starts != nil }

// Row is described in package data.
func (x *Rows) Row(i int) Row {
	if x.widened != nil {
		return Row{Value: x.widened().Row(i)}
	}
	return x.RowIn(nil, i)
}

// RowIn is [Rows.Row] for a row that is needed only until buffer is next used.
func (x *Rows) RowIn(buffer *[]float64, i int) Row {
	index, value := x.EntriesIn(buffer, i)
	return Row{index, value}
}

// EntriesIn returns the fields of [Rows.RowIn]. They stay in registers, where a [Row] would be copied through memory.
func (x *Rows) EntriesIn(buffer *[]float64, i int) (index []int32, value []float64) {
	switch {
	case x.starts != nil:
		from, to := x.starts[i], x.starts[i+1]
		return x.indices[from:to], x.values[from:to]
	case x.widened != nil:
		*buffer = x.widen(slices.Grow((*buffer)[:0], x.columns), i)
		return nil, *buffer
	}
	return nil, x.wide.Row(i)
}

func (x *Rows) widen(dst []float64, i int) []float64 {
	if x.narrow.IsEmpty() {
		return store.WidenSingle(dst, x.single.Row(i))
	}
	return store.Widen(dst, x.narrow.Row(i))
}

// IsCompact reports whether the rows are stored as bytes or as float32.
func (x *Rows) IsCompact() bool { return x.widened != nil }

// NarrowRow returns row i if the rows are stored as bytes, and otherwise nil. It must not be changed.
func (x *Rows) NarrowRow(i int) []uint8 { return x.narrow.Row(i) }

// SingleRow returns row i if the rows are stored as float32, and otherwise nil. It must not be changed.
func (x *Rows) SingleRow(i int) []float32 { return x.single.Row(i) }

// Column returns the column that Value[k] belongs to.
func (r Row) Column(k int) int {
	if r.Index == nil {
		return k
	}
	return int(r.Index[k])
}

// cell returns where the value of column j is stored, or nil.
func (r Row) cell(j int) *float64 {
	if r.Index == nil {
		return &r.Value[j]
	}
	if k, found := slices.BinarySearch(r.Index, int32(j)); found {
		return &r.Value[k]
	}
	return nil
}

// appendNonzero appends the entries of r that are not 0 to a sparse row.
func (r Row) appendNonzero(dst Row) Row {
	for k, v := range r.Value {
		if v != 0 {
			dst = Row{append(dst.Index, int32(r.Column(k))), append(dst.Value, v)}
		}
	}
	return dst
}

// Entries returns the number of values stored.
func (x *Rows) Entries() int {
	if x.IsSparse() {
		return len(x.values)
	}
	return x.count * x.columns
}

// Bytes returns the memory that the rows take, once widened if they are compact.
func (x *Rows) Bytes() int64 {
	return 8*int64(x.Entries()+x.count) + 4*int64(len(x.indices))
}

// Slice returns the rows from one up to another, without copying their values.
func (x *Rows) Slice(from, to int) *Rows {
	if to-from == x.count {
		return x
	}
	m := matrix{Count: to - from, Columns: x.columns, Gaps: part(x.gaps, from, to)}
	m.Wide, m.Single, m.Narrow = x.wide.Slice(from, to), x.single.Slice(from, to), x.narrow.Slice(from, to)
	if x.IsSparse() {
		first, end := x.starts[from], x.starts[to]
		m.Values, m.Indices, m.Starts = x.values[first:end], x.indices[first:end], slices.Clone(x.starts[from:to+1])
		for i := range m.Starts {
			m.Starts[i] -= first
		}
	}
	return newRows(m, x.layout)
}

// Select returns a copy of the given rows, in the given order, with the same columns.
func (x *Rows) Select(rows []int) *Rows {
	if x.IsSparse() {
		entries := 0
		for _, i := range rows {
			entries += x.starts[i+1] - x.starts[i]
		}
		b := newBuilder(x.columns, true, len(rows), entries)
		for _, i := range rows {
			b.append(x.Row(i))
		}
		b.Gaps = Pick(x.gaps, rows)
		return b.rows(x.layout)
	}
	m := matrix{Count: len(rows), Columns: x.columns, Gaps: Pick(x.gaps, rows)}
	m.Wide, m.Single, m.Narrow = x.wide.Select(rows), x.single.Select(rows), x.narrow.Select(rows)
	return newRows(m, x.layout)
}

// A builder makes a matrix of one row after another.
type builder matrix

func newBuilder(columns int, sparse bool, rows, entries int) *builder {
	b := &builder{Columns: columns, Values: pages.Make[float64](entries)[:0]}
	if sparse {
		b.Starts, b.Indices = make([]int, 1, rows+1), make([]int32, 0, entries)
	}
	return b
}

func (b *builder) append(r Row) {
	b.Count++
	b.Values = append(b.Values, r.Value...)
	if b.Starts != nil {
		b.Indices, b.Starts = append(b.Indices, r.Index...), append(b.Starts, len(b.Values))
	}
}

func (b *builder) rows(layout Layout) *Rows {
	if b.Starts == nil {
		b.Wide, b.Values = store.Flat(b.Columns, b.Values), nil
	}
	return newRows(matrix(*b), layout)
}

// part slices a list that may be absent.
func part[T any](all []T, from, to int) []T {
	if len(all) == 0 {
		return nil
	}
	return all[from:to]
}

// Pick copies some elements of a list that may be absent.
func Pick[T any](all []T, rows []int) []T {
	if len(all) == 0 {
		return nil
	}
	out := make([]T, len(rows))
	for k, i := range rows {
		out[k] = all[i]
	}
	return out
}
