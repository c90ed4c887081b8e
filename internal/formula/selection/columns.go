package selection

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
)

// columns are the coordinates of some rows, and what a formula's names mean among them.
//
// A later row may have values that no training row had: a new category, or a new index. They fall in
// parts, as [dataset.Parted] describes, such that each entry takes a part whole or not at all.
type columns struct {
	layout        dataset.Layout
	count         int
	schema        *data.Schema // nil for rows as they are
	shift, spread []float64    // nil if nothing is scaled

	names  []string         // of a table's features
	byName map[string][]int // their coordinates
	cuts   []uint64         // the indices at which a part ends
	texts  []int            // the first coordinate of each text field, which is a part

	named, namedParts []bool // by some selection, and so not by ...
}

func newColumns(layout dataset.Layout, count int, written []expr.Selection) *columns {
	c := &columns{layout: layout, count: count, byName: map[string][]int{}}
	for j, column := range layout.Columns {
		if c.byName[column.Name] == nil {
			if c.names = append(c.names, column.Name); column.Kind == dataset.Indicator {
				c.texts = append(c.texts, j)
			}
		}
		c.byName[column.Name] = append(c.byName[column.Name], j)
		if column.Kind == dataset.Longitude && count > len(layout.Columns) {
			c.byName[column.Name] = append(c.byName[column.Name], count-1)
		}
	}
	for _, s := range written {
		for _, term := range slices.Concat(s.Entries()...) {
			if layout.Indices != nil && term.Name == "" && !term.Rest && !term.IsAll() {
				c.cuts = append(c.cuts, uint64(term.From), uint64(term.To)+1)
			}
		}
	}
	slices.Sort(c.cuts)
	c.cuts = slices.Compact(c.cuts)
	return c
}

func (c *columns) parts() int {
	if c.layout.Indices != nil {
		return len(c.cuts) + 1
	}
	return len(c.texts)
}

// column returns the column of a table that coordinate j comes from.
func (c *columns) column(j int) dataset.Column {
	switch columns := c.layout.Columns; {
	case j < len(columns):
		return columns[j]
	case columns != nil && j < c.count: // the third coordinate on the sphere
		return columns[slices.IndexFunc(columns, func(column dataset.Column) bool { return column.Kind == dataset.Longitude })]
	}
	return dataset.Column{}
}

func (c *columns) kind(j int) dataset.Kind { return c.column(j).Kind }

func (c *columns) onSphere(j int) bool {
	return c.schema != nil && (c.kind(j) == dataset.Latitude || c.kind(j) == dataset.Longitude)
}

func (c *columns) sameField(i, j int) bool {
	return c.layout.Columns != nil && c.column(i).Name == c.column(j).Name
}

// nameOf returns what a formula calls the field of coordinate j.
func (c *columns) nameOf(j int) expr.Column {
	number := j + 1
	switch name := c.column(j).Name; {
	case name != "":
		return expr.Column{Name: name}
	case c.layout.Indices != nil:
		number = int(min(c.layout.Indices[j], expr.Last-1))
	case c.layout.Columns != nil:
		number = slices.Index(c.header(), "") + 1
	}
	return expr.Column{From: number, To: number}
}

// header returns the names by which a table's columns are numbered: those of its file, features or not.
func (c *columns) header() []string {
	if c.layout.Header != nil {
		return c.layout.Header
	}
	return c.names
}

// A found is a term of a selection with the coordinates and the parts that it stands for.
type found struct {
	expr.Term
	coordinates, parts []int
}

func (c *columns) markNamed(written []expr.Selection) error {
	c.named, c.namedParts = make([]bool, c.count), make([]bool, c.parts())
	for _, s := range written {
		for _, term := range slices.Concat(s.Entries()...) {
			if term.Rest || term.IsAll() {
				continue
			}
			f, err := c.find(term)
			if err != nil {
				return err
			}
			for _, j := range f.coordinates {
				c.named[j] = true
			}
			for _, part := range f.parts {
				c.namedParts[part] = true
			}
		}
	}
	return nil
}

func span(from, to int) []int {
	list := make([]int, 0, max(0, to-from))
	for j := from; j < to; j++ {
		list = append(list, j)
	}
	return list
}

func (c *columns) find(term expr.Term) (f found, err error) {
	f.Term = term
	switch {
	case term.Rest || term.IsAll():
		if f.coordinates, f.parts = span(0, c.count), span(0, c.parts()); c.layout.Columns != nil {
			f.coordinates = f.coordinates[:0]
			for _, name := range c.names {
				f.coordinates = append(f.coordinates, c.byName[name]...)
			}
		}
		if term.Rest {
			f.coordinates = slices.DeleteFunc(f.coordinates, func(j int) bool { return c.named[j] })
			f.parts = slices.DeleteFunc(f.parts, func(part int) bool { return c.namedParts[part] })
		}
		return f, nil
	case c.layout.Columns != nil:
		f.coordinates, err = c.findInTable(term.Column)
		for _, j := range f.coordinates {
			if part, isText := slices.BinarySearch(c.texts, j); isText {
				f.parts = append(f.parts, part)
			}
		}
		return f, err
	case term.Name != "":
		return f, fmt.Errorf("there is no column %q, as these columns have no names: select them by number, as in [1:3]", term.Name)
	case c.layout.Indices != nil:
		within := func(sorted []uint64, past int) []int {
			from, _ := slices.BinarySearch(sorted, uint64(term.From))
			to, _ := slices.BinarySearch(sorted, uint64(term.To)+1)
			return span(from+past, to+past)
		}
		f.coordinates, f.parts = within(c.layout.Indices, 0), within(c.cuts, 1)
		return f, nil
	}
	from, to, err := positions(term.Column, c.count)
	f.coordinates = span(from, to)
	return f, err
}

// positions returns the range from 0 that some numbers from 1 stand for.
func positions(column expr.Column, count int) (from, to int, err error) {
	if column.From > count || column.To > count && column.To != expr.Last || column.To == 0 {
		return 0, 0, fmt.Errorf("there is no column %s: they are numbered from 1 to %d", expr.Column{From: column.From, To: column.To}, count)
	}
	return max(0, column.From-1), min(column.To, count), nil
}

func (c *columns) findInTable(column expr.Column) (coordinates []int, err error) {
	names, header := []string{column.Name}, c.header()
	if column.Name == "" {
		from, to, err := positions(column, len(header))
		if names = header[from:to]; err != nil {
			return nil, err
		}
	}
	for _, name := range names {
		coordinates = append(coordinates, c.findName(name)...)
	}
	switch at := spelling.FindName(header, names[0]); {
	case coordinates != nil:
		return coordinates, nil
	case len(names) > 1:
		return nil, fmt.Errorf("none of the columns %s is a feature", column)
	case at < 0:
		return nil, &UnknownError{column.Name, slices.Concat(c.names, header)}
	case header[at] == c.layout.Target:
		return nil, fmt.Errorf("column %q is the target, and so no feature", header[at])
	}
	return nil, fmt.Errorf("column %q is left out of the features", names[0])
}

// findName returns the coordinates of a feature, or of all those that a field of the file became, as a vector does.
func (c *columns) findName(name string) (coordinates []int) {
	if exact := c.byName[name]; exact != nil {
		return exact
	}
	if at := spelling.FindName(c.header(), name); at >= 0 {
		name = c.header()[at]
	} else if at := spelling.FindName(c.names, name); at >= 0 {
		name = c.names[at]
	}
	if coordinates = c.byName[name]; coordinates != nil {
		return coordinates
	}
	for j, column := range c.layout.Columns {
		if strings.HasPrefix(column.Name, name+"[") {
			coordinates = append(coordinates, j)
		}
	}
	return coordinates
}

// findAll finds each term of each entry.
func (c *columns) findAll(s expr.Selection) (entries [][]found, err error) {
	var sphere [2][]expr.Term // the uses of the latitude and of the longitude
	others := 0
	for _, entry := range s.Entries() {
		terms := make([]found, len(entry))
		for i, term := range entry {
			if terms[i], err = c.find(term); err != nil {
				return nil, err
			}
			list := terms[i].coordinates
			if len(entry) > 1 && (len(list) > 1 || term.Rest || term.From != term.To || len(list) == 1 && (c.onSphere(list[0]) || c.kind(list[0]) == dataset.Indicator)) {
				return nil, fmt.Errorf("%s is not one column of numbers, so it cannot be added to others", term.Column)
			}
			for _, j := range list {
				if !c.onSphere(j) {
					others++
				} else if half := c.kind(j) - dataset.Latitude; j < len(c.layout.Columns) {
					sphere[half] = append(sphere[half], expr.Term{Column: expr.Column{Unit: term.Unit}, Factor: term.Factor})
				}
			}
		}
		entries = append(entries, terms)
	}
	switch {
	case s.IsAll():
	case !slices.Equal(sphere[0], sphere[1]):
		return nil, errors.New("a latitude and its longitude are one point on the sphere: select both, in the same unit")
	case others == 0 && sphere[0] == nil && s.Entries()[0][0].Rest:
		return nil, errors.New("no feature is left for ..., as other brackets name them all")
	case others == 0 && sphere[0] == nil:
		return nil, fmt.Errorf("no row has a value at the indices %s", s)
	case others == 0: // A place is scaled only to count beside other columns.
		for _, terms := range entries {
			if t := &terms[0]; t.Unit == expr.Scaled && t.Factor == expr.Int(1) {
				t.Unit = expr.Own
			}
		}
	}
	return entries, nil
}
