package explain

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
	"github.com/mercer-kernels/mercer/model"
)

// A field is one of a table's own columns. A text, a date and a column with missing cells each expand to several.
type field struct {
	name    string
	kind    dataset.Kind // of its first column
	columns []int
}

// A table groups the columns of unscaled rows into fields.
type table struct {
	layout   dataset.Layout
	isSparse bool
	fields   []field
	fieldOf  []int // for each column
}

// newTable calls a column without a name by its index, or else by its number from 1.
func newTable(layout dataset.Layout, columns int, isSparse bool) *table {
	t := &table{layout: layout, isSparse: isSparse}
	places := map[string]int{}
	for j := range columns {
		f := field{name: strconv.Itoa(j + 1)}
		if layout.Columns != nil {
			f.name, f.kind = layout.Columns[j].Field(), layout.Columns[j].Kind
		} else if layout.Indices != nil {
			f.name = strconv.FormatUint(layout.Indices[j], 10)
		}
		at, seen := places[f.name]
		if !seen {
			at, places[f.name], t.fields = len(t.fields), len(t.fields), append(t.fields, f)
		}
		t.fields[at].columns, t.fieldOf = append(t.fields[at].columns, j), append(t.fieldOf, at)
	}
	return t
}

// find returns the position of a field, given its name or its number in the table.
func (t *table) find(name string) (int, error) {
	names := make([]string, len(t.fields))
	for i, f := range t.fields {
		names[i] = f.name
	}
	at := spelling.FindName(names, name)
	if number, _ := strconv.Atoi(name); at < 0 && number >= 1 && number <= len(t.layout.Header) {
		at = slices.Index(names, t.layout.Header[number-1])
	}
	if at < 0 {
		const most = 12
		return 0, fmt.Errorf("the model has no column %q: it has %d, such as %q", name, len(names), names[:min(len(names), most)])
	}
	return at, nil
}

// cells are an unscaled row with the columns of its missing cells.
type cells struct {
	data.Row
	missing []int32
}

func cellsOf(x *data.Rows, i int) cells { return cells{x.Row(i), dataset.RowsOf(x).MissingIn(i)} }

// at returns one cell, or NaN if it is missing.
func (c cells) at(column int) float64 {
	if slices.Contains(c.missing, int32(column)) {
		return math.NaN()
	}
	return dataset.Row(c.Row).At(column)
}

// A mix is a row that takes some fields from other rows.
type mix func(i int) (base cells, donors []cells)

// rows returns count mixed rows, each of which takes fields[k] from donors[k].
func (t *table) rows(count int, fields []int, row mix) (x *data.Rows, err error) {
	type entry struct {
		column int32
		value  float64
	}
	var entries []entry
	var values []float64
	indices, starts, missing := []int32{}, []int{0}, make([][]int32, count)
	for i := range count {
		base, donors := row(i)
		entries = entries[:0]
		for k, c := range append([]cells{base}, donors...) {
			gives := func(column int) bool { return slices.Index(fields, t.fieldOf[column]) == k-1 }
			for at, v := range c.Value {
				if v != 0 && gives(c.Column(at)) {
					entries = append(entries, entry{int32(c.Column(at)), v})
				}
			}
			for _, column := range c.missing {
				if gives(int(column)) {
					missing[i] = append(missing[i], column)
				}
			}
		}
		slices.Sort(missing[i])
		if t.isSparse {
			slices.SortFunc(entries, func(a, b entry) int { return cmp.Compare(a.column, b.column) })
			for _, e := range entries {
				indices, values = append(indices, e.column), append(values, e.value)
			}
			starts = append(starts, len(values))
			continue
		}
		values = append(values, make([]float64, len(t.fieldOf))...)
		for _, e := range entries {
			values[i*len(t.fieldOf)+int(e.column)] = e.value
		}
	}
	if t.isSparse {
		x, err = data.FromCSR(len(t.fieldOf), starts, indices, values)
	} else {
		x, err = data.FromFlat(count, len(t.fieldOf), values)
	}
	if err == nil {
		x, err = dataset.WithLayout(x, t.layout)
	}
	if err == nil && slices.ContainsFunc(missing, func(columns []int32) bool { return columns != nil }) {
		return dataset.WithMissing(x, missing)
	}
	return x, err
}

// predict applies a model to mixed rows, a batch at a time, and hands each batch's first row and results to use.
func (t *table) predict(ctx context.Context, m *model.Model, opts model.Options, count int, fields []int, row mix, use func(first int, p *model.Predictions)) error {
	const mostCells, bytesPerCell = 1 << 21, 24
	base, _ := row(0)
	width := int64(len(base.Value) + m.Outputs() + 8)
	batch := int(max(1, min(mostCells, resource.Spare(ctx)/(4*bytesPerCell))/width))
	ctx, release := resource.Scope(resource.Quiet(ctx))
	defer release()
	if err := resource.Take(ctx, "the rows of an explanation", int64(min(batch, count))*width*bytesPerCell); err != nil {
		return err
	}
	for first := 0; first < count; first += batch {
		x, err := t.rows(min(batch, count-first), fields, func(i int) (cells, []cells) { return row(first + i) })
		if err != nil {
			return err
		}
		p, err := m.Predict(ctx, x, opts)
		if err != nil {
			return err
		}
		use(first, p)
	}
	return nil
}

// A reader turns predictions into responses: the numbers that are plotted and averaged.
type reader struct {
	opts  model.Options
	names []string
	read  func(p *model.Predictions, row, response int) float64
}

// readerOf gives a quantity as it is. For classes it gives probabilities or, lacking those, the decision
// value of two classes and else whether each is predicted. Of two classes, the first says nothing more.
func readerOf(m *model.Model) reader {
	classes, outputs := m.Classes(), m.Outputs()
	value := func(p *model.Predictions, row, o int) float64 { return p.Values[row*outputs+o] }
	r := reader{opts: model.Options{Probability: fitted.Of(m).HasProbabilities()}, read: value}
	switch {
	case classes == nil && outputs == 1:
		r.names = []string{cmp.Or(dataset.SchemaOf(m.Schema()).Layout().Target, "prediction")}
	case classes == nil:
		r.names = slices.Clone(m.Names())
		for o := len(r.names); o < outputs; o++ {
			r.names = append(r.names, fmt.Sprint("output ", o+1))
		}
	case r.opts.Probability:
		skipped := 0
		if len(classes) == 2 {
			skipped = 1
		}
		for _, class := range classes[skipped:] {
			r.names = append(r.names, "P("+class+")")
		}
		r.read = func(p *model.Predictions, row, c int) float64 { return p.Probabilities[row*len(classes)+skipped+c] }
	case len(classes) == 2:
		r.opts.Decision, r.names = true, []string{"decision for " + classes[1]}
		if outputs == 2 {
			r.read = func(p *model.Predictions, row, _ int) float64 { return value(p, row, 1) - value(p, row, 0) }
		}
	default:
		for _, class := range classes {
			r.names = append(r.names, "predicts "+class)
		}
		r.read = func(p *model.Predictions, row, c int) float64 { return indicator(p.Class[row] == c) }
	}
	return r
}

func indicator(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

// rowsIn returns how many rows some predictions are for.
func rowsIn(m *model.Model, p *model.Predictions) int {
	return max(len(p.Class), len(p.Values)/m.Outputs())
}
