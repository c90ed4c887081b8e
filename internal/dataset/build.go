package dataset

import (
	"fmt"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/internal/dataset/store"
)

// MaxColumns bounds the columns of a matrix. Of sparse rows, only the indices in use count.
const MaxColumns = 1 << 27

// FromFlat is described in package data.
func FromFlat(rows, columns int, values []float64) (*Rows, error) {
	if rows < 0 || columns < 0 || columns > MaxColumns || rows > math.MaxInt/max(columns, 1) || rows*columns != len(values) {
		return nil, fmt.Errorf("%d values do not make %d rows of %d columns", len(values), rows, columns)
	}
	if columns == 0 {
		return &Rows{count: rows}, nil
	}
	return FromBlocks(columns, values)
}

// FromBlocks is [FromFlat] for rows that lie in one or more arrays, which may be of a narrower type.
func FromBlocks[T uint8 | float32 | float64](columns int, blocks ...[]T) (*Rows, error) {
	m := matrix{Columns: columns}
	for _, values := range blocks {
		if columns < 1 || columns > MaxColumns || len(values)%columns != 0 {
			return nil, fmt.Errorf("%d values do not make rows of %d columns", len(values), columns)
		}
		if k := store.FirstNonFinite(values); k >= 0 {
			return nil, fmt.Errorf("element [%d][%d] is %v: replace it or leave the row out", m.Count+k/columns, k%columns, values[k])
		}
		m.Count += len(values) / columns
	}
	switch dense := any(store.Flat(columns, blocks...)).(type) {
	case store.Dense[uint8]:
		m.Narrow = dense
	case store.Dense[float32]:
		m.Single = dense
	case store.Dense[float64]:
		m.Wide = dense
	}
	return newRows(m, Layout{}), nil
}

// FromCSR is described in package data.
func FromCSR(columns int, starts []int, indices []int32, values []float64) (*Rows, error) {
	rows := len(starts) - 1
	if columns < 0 || columns > MaxColumns || rows < 0 || starts[0] != 0 || !slices.IsSorted(starts) || starts[rows] != len(values) || len(indices) != len(values) {
		return nil, fmt.Errorf("%d starts, %d indices and %d values do not make sparse rows of %d columns", len(starts), len(indices), len(values), columns)
	}
	kept, k := 0, 0
	for i := range rows {
		for last := int32(-1); k < starts[i+1]; k++ {
			j, v := indices[k], values[k]
			if v == 0 {
				continue
			}
			if j <= last || int(j) >= columns || v*0 != 0 {
				return nil, fmt.Errorf("rows[%d] has %v at index %d: values must be finite, and indices ascend from 0 to %d", i, v, j, columns-1)
			}
			indices[kept], values[kept], last = j, v, j
			kept++
		}
		starts[i+1] = kept
	}
	if indices == nil {
		indices = []int32{}
	}
	return newRows(matrix{Count: rows, Columns: columns, Starts: starts, Indices: indices[:kept], Values: values[:kept]}, Layout{}), nil
}

// A SparseRow has the fields of a data.SparseRow.
type SparseRow = struct {
	Index []uint64
	Value []float64
}

func checkSparse(r SparseRow) error {
	if len(r.Index) != len(r.Value) {
		return fmt.Errorf("there are %d indices but %d values", len(r.Index), len(r.Value))
	}
	for k := 1; k < len(r.Index); k++ {
		if r.Index[k] <= r.Index[k-1] {
			return fmt.Errorf("index %d follows %d: list each index once, in ascending order", r.Index[k], r.Index[k-1])
		}
	}
	if k := store.FirstNonFinite(r.Value); k >= 0 {
		return fmt.Errorf("the value at index %d is %v: replace it or leave the row out", r.Index[k], r.Value[k])
	}
	return nil
}

// FromSparse copies sparse rows. The result has one column for each index that occurs.
func FromSparse[S ~SparseRow](rows []S) (*Rows, error) {
	literal := []uint64{}
	for i := range rows {
		row := SparseRow(rows[i])
		if err := checkSparse(row); err != nil {
			return nil, fmt.Errorf("rows[%d]: %w", i, err)
		}
		literal = append(literal, row.Index...)
	}
	entries := len(literal)
	slices.Sort(literal)
	literal = slices.Clone(slices.Compact(literal))
	x := newBuilder(len(literal), true, len(rows), entries)
	var stored Row
	for i := range rows {
		row := SparseRow(rows[i])
		stored = Row{stored.Index[:0], stored.Value[:0]}
		for k, v := range row.Value {
			if v != 0 {
				j, _ := slices.BinarySearch(literal, row.Index[k])
				stored = Row{append(stored.Index, int32(j)), append(stored.Value, v)}
			}
		}
		x.append(stored)
	}
	return WithLayout(x.rows(Layout{}), Layout{Indices: literal})
}

// Concat is described in package data.
func Concat[R ~rowsFields](parts ...*R) *R {
	first, rows, entries, gaps := RowsOf(parts[0]), 0, 0, false
	for _, part := range parts {
		x := RowsOf(part)
		if x.columns != first.columns || x.IsSparse() != first.IsSparse() {
			panic("data: rows of different shapes cannot be joined")
		}
		rows, entries, gaps = rows+x.count, entries+x.Entries(), gaps || x.HasMissing()
	}
	out := newBuilder(first.columns, first.IsSparse(), rows, entries)
	var buffer []float64
	for _, part := range parts {
		x := RowsOf(part)
		for i := range x.count {
			if gaps {
				out.Gaps = append(out.Gaps, x.MissingIn(i))
			}
			out.append(x.RowIn(&buffer, i))
		}
	}
	return recast[R](out.rows(first.layout))
}
