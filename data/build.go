package data

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/mercer-kernels/mercer/data/internal/store"
)

// MaxColumns bounds the columns of a matrix. Of sparse rows, only the indices in use count.
const MaxColumns = 1 << 27

// FromSlices copies rows of equal length.
func FromSlices(rows [][]float64) (*Rows, error) {
	columns := 0
	if len(rows) > 0 {
		columns = len(rows[0])
	}
	for i, row := range rows {
		if len(row) != columns {
			return nil, fmt.Errorf("rows[%d] has %d values but rows[0] has %d: make them equally long", i, len(row), columns)
		}
	}
	return FromFlat(len(rows), columns, slices.Concat(rows...))
}

// FromFlat uses values, which holds one row after another, without copying it.
// The caller must not change it afterwards.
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

// FromCSR takes over a matrix in compressed sparse row form: row i has the entries from starts[i] up to
// starts[i+1], whose indices ascend and count from 0. It removes any zeros in place.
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

// FromMatrix copies a matrix, such as gonum's, that has one point in each row.
func FromMatrix(m interface {
	Dims() (rows, columns int)
	At(i, j int) float64
},
) (*Rows, error) {
	if v := reflect.ValueOf(m); m == nil || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil, errors.New("the matrix is nil")
	}
	rows, columns := m.Dims()
	values := make([]float64, 0, rows*columns)
	for i := range rows {
		for j := range columns {
			values = append(values, m.At(i, j))
		}
	}
	return FromFlat(rows, columns, values)
}

// A SparseRow lists the nonzero values of a point. An index is only a name for a column,
// so large ones cost nothing.
type SparseRow struct {
	Index []uint64 // strictly ascending
	Value []float64
}

func (r SparseRow) validate() error {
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
func FromSparse(rows []SparseRow) (*Rows, error) {
	literal := []uint64{}
	for i, row := range rows {
		if err := row.validate(); err != nil {
			return nil, fmt.Errorf("rows[%d]: %w", i, err)
		}
		literal = append(literal, row.Index...)
	}
	entries := len(literal)
	slices.Sort(literal)
	literal = slices.Clone(slices.Compact(literal))
	x := newBuilder(len(literal), true, len(rows), entries)
	var stored Row
	for _, row := range rows {
		stored = Row{stored.Index[:0], stored.Value[:0]}
		for k, v := range row.Value {
			if v != 0 {
				j, _ := slices.BinarySearch(literal, row.Index[k])
				stored = Row{append(stored.Index, int32(j)), append(stored.Value, v)}
			}
		}
		x.append(stored)
	}
	return x.rows(Layout{}).WithLayout(Layout{Indices: literal})
}
