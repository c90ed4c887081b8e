package mercer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
)

// askForFolding has the reader return the column of groups as text, and keep that of the order as a feature.
func (o *Options) askForFolding(d *Data) {
	if o.Groups != "" {
		d.opts.IDs = append([]string{o.Groups}, d.opts.IDs...)
	}
	if o.Ordered != "" {
		d.opts.Keep = append(slices.Clip(d.opts.Keep), o.Ordered)
	}
}

// blameGroups makes a reader's error name the option that the column of groups came from.
func (o *Options) blameGroups(err error) error {
	if e, ok := errors.AsType[*data.InputError](err); ok && o.Groups != "" && slices.Equal(e.Options, []string{"IDs"}) {
		e.Options = []string{"Groups"}
	}
	return err
}

// onAllRows replaces the error of a failed fit by that of a row that cannot be placed on the globe. A fold numbers its rows anew.
func (j *job) onAllRows(ctx context.Context, err error) error {
	isPlace := func(c dataset.Column) bool { return c.Kind == dataset.Latitude }
	if ctx.Err() != nil || j.stream != nil || !slices.ContainsFunc(dataset.RowsOf(j.Rows).Layout().Columns, isPlace) {
		return err
	}
	_, _, own := data.Fit(j.Rows, j.Weights, data.ScaleNone)
	return cmp.Or(own, err)
}

// readFolding gives the job each row's group or time.
func (j *job) readFolding(d Data) (err error) {
	j.folding = folds.Options{Seed: j.Seed}
	if j.Groups != "" {
		at := 0
		if d.isMatrix {
			at = slices.IndexFunc(j.IDs, func(c data.TextColumn) bool { return c.Name == j.Groups })
		}
		if at < 0 || at >= len(j.IDs) || len(j.IDs[at].Cells) != j.Rows.Len()+len(j.Dropped) {
			return fmt.Errorf("there is no column %q with a group for each row", j.Groups)
		}
		j.folding.Groups = groupsOf(j.Set, j.IDs[at].Cells)
	}
	if j.Ordered != "" {
		j.folding.Order, err = timesOf(j.Set, j.Ordered)
	}
	return err
}

// groupsOf numbers the groups. Other spellings of a name or a number are the same group, and a row with an empty cell is alone.
func groupsOf(set *data.Set, cells []string) []int {
	groups, first := make([]int, set.Rows.Len()), map[string]int{}
	for i, row := range set.FileRows() {
		if row < 0 {
			continue
		}
		name := spelling.NameKey(cells[i])
		if v, err := strconv.ParseFloat(name, 64); err == nil && len(name) < 16 { // Longer ones can differ beyond float64's digits.
			name = strconv.FormatFloat(v, 'g', -1, 64)
		}
		if _, known := first[name]; !known || name == "" {
			first[name] = row
		}
		groups[row] = first[name]
	}
	return groups
}

// timesOf returns the values of a column of numbers or dates.
func timesOf(set *data.Set, name string) ([]float64, error) {
	x := set.Rows
	column, layout := -1, dataset.RowsOf(x).Layout()
	number, notNumber := strconv.Atoi(name)
	switch {
	case layout.Columns != nil:
		if field := spelling.FindName(layout.Header, name); field >= 0 {
			name = layout.Header[field]
		} else if notNumber == nil && number >= 1 && number <= len(layout.Header) {
			name = layout.Header[number-1]
		}
		column = slices.IndexFunc(layout.Columns, func(c dataset.Column) bool { return c.Name == name && c.Kind != dataset.Indicator })
	case layout.Indices != nil && notNumber == nil:
		column = slices.Index(layout.Indices, uint64(number))
	case notNumber == nil && number <= x.Columns():
		column = number - 1
	}
	if column < 0 {
		return nil, fmt.Errorf("the rows cannot be ordered by %q, which is not a feature of numbers or dates", name)
	}
	times := columnOf(x, column)
	if dataset.RowsOf(x).HasMissing() {
		_, filled, err := data.Fit(x, nil, data.ScaleNone)
		if err != nil {
			return nil, err
		}
		for row, v := range columnOf(filled, column) {
			if v != times[row] && times[row] == 0 {
				return nil, fmt.Errorf("row %d has no %s, by which the rows are ordered: fill it in, or leave the row out", row+1, name)
			}
		}
	}
	return times, nil
}

func columnOf(x *data.Rows, column int) []float64 {
	values := make([]float64, x.Len())
	var buffer []float64
	for i := range values {
		values[i] = dataset.Row(x.RowIn(&buffer, i)).At(column)
	}
	return values
}
