package parquet

import (
	"encoding/json"
	"strconv"

	pq "github.com/parquet-go/parquet-go"
)

// An id reads a column of any type as text, or counts as the range index of a data frame does.
type id struct {
	leaves      []*column
	nested      *pq.Schema // of just this column, unless it is one plain value
	start, step int64
}

// text appends the cell of a row, counted from 0. A nested one is written as JSON.
func (d *id) text(b []byte, row int) ([]byte, error) {
	var cells pq.Row
	for k, c := range d.leaves {
		values, err := c.nextRow()
		if err != nil {
			return nil, err
		} else if d.nested == nil {
			return c.appendText(b, values[0]), nil
		}
		for _, v := range values {
			cells = append(cells, v.Level(v.RepetitionLevel(), v.DefinitionLevel(), k))
		}
	}
	if d.nested == nil {
		return strconv.AppendInt(b, d.start+int64(row)*d.step, 10), nil
	}
	err := guarded(func() error {
		whole := map[string]any{}
		err := d.nested.Reconstruct(&whole, cells)
		if value := whole[d.nested.Name()]; err == nil && value != nil {
			b, err = json.Marshal(value)
		}
		return err
	})
	return b, err
}

// A rangeIndex is how pandas describes an index that it does not store.
type rangeIndex struct {
	Kind, Name  string
	Start, Step int64
}

// pandasIndex returns the names of the columns that hold a data frame's index, or else its range.
func pandasIndex(file *pq.File) (names []string, counted rangeIndex) {
	var frame struct {
		Index []json.RawMessage `json:"index_columns"`
	}
	description, _ := file.Lookup("pandas")
	_ = json.Unmarshal([]byte(description), &frame) // Without it, the index is a column like any other.
	for _, entry := range frame.Index {
		if name := ""; json.Unmarshal(entry, &name) == nil {
			names = append(names, name)
		} else {
			_ = json.Unmarshal(entry, &counted) // One of another kind is not offered.
		}
	}
	return names, counted
}
