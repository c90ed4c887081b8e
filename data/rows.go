package data

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/mercer-kernels/mercer/internal/dataset"
)

// Rows is an immutable matrix of finite numbers, with one point in each row.
// It is stored either densely or as the nonzero entries of each row. Dense rows from a file are
// compact if that is exact: they take a byte or a float32 for each value.
type Rows dataset.Rows

func (x *Rows) inner() *dataset.Rows { return (*dataset.Rows)(x) }

func outer(x *dataset.Rows, err error) (*Rows, error) { return (*Rows)(x), err }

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
	return outer(dataset.FromFlat(rows, columns, values))
}

// FromBlocks is [FromFlat] for rows that lie in one or more arrays, which may be of a narrower type.
func FromBlocks[T uint8 | float32 | float64](columns int, blocks ...[]T) (*Rows, error) {
	return outer(dataset.FromBlocks(columns, blocks...))
}

// FromCSR takes over a matrix in compressed sparse row form: row i has the entries from starts[i] up to
// starts[i+1], whose indices ascend and count from 0. It removes any zeros in place.
func FromCSR(columns int, starts []int, indices []int32, values []float64) (*Rows, error) {
	return outer(dataset.FromCSR(columns, starts, indices, values))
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

// FromSparse copies sparse rows. The result has one column for each index that occurs.
func FromSparse(rows []SparseRow) (*Rows, error) { return outer(dataset.FromSparse(rows)) }

// Concat returns the rows of one or more matrices, one matrix after another.
// It panics unless they have the same columns and storage, as those that one [Schema] gives do.
func Concat(parts ...*Rows) *Rows { return dataset.Concat(parts...) }

// Len returns the number of rows.
func (x *Rows) Len() int { return x.inner().Len() }

// Columns returns the number of columns.
func (x *Rows) Columns() int { return x.inner().Columns() }

// IsSparse reports whether only nonzero entries are stored.
func (x *Rows) IsSparse() bool { return x.inner().IsSparse() }

// Bytes returns the memory that the rows take, once widened if they are compact.
func (x *Rows) Bytes() int64 { return x.inner().Bytes() }

// Row returns row i, which stays valid. The first call on compact rows widens them all, which
// [Rows.RowIn] avoids.
func (x *Rows) Row(i int) Row { return Row(x.inner().Row(i)) }

// RowIn is [Rows.Row] for a row that is needed only until buffer is next used.
func (x *Rows) RowIn(buffer *[]float64, i int) Row {
	index, value := x.inner().EntriesIn(buffer, i)
	return Row{index, value}
}

// Slice returns the rows from one up to another, without copying their values.
func (x *Rows) Slice(from, to int) *Rows { return (*Rows)(x.inner().Slice(from, to)) }

// Select returns a copy of the given rows, in the given order, with the same columns.
func (x *Rows) Select(rows []int) *Rows { return (*Rows)(x.inner().Select(rows)) }

// Names returns a name for each column, or nil if they are known only by position. It is a table's own,
// with any category as in "colour=red", or the index of a sparse column.
func (x *Rows) Names() (names []string) {
	layout := x.inner().Layout()
	for _, index := range layout.Indices {
		names = append(names, fmt.Sprint(index))
	}
	for _, c := range layout.Columns {
		if c.Category != "" {
			c.Name += "=" + c.Category
		}
		names = append(names, c.Name)
	}
	return names
}

// A Row is a view of one point. Its slices must not be changed.
type Row struct {
	Index []int32 // the ascending columns of Value, or nil when Value holds every column
	Value []float64
}

// Column returns the column that Value[k] belongs to.
func (r Row) Column(k int) int { return dataset.Row(r).Column(k) }
