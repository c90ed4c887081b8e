package dataset

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Layout says what the columns of a matrix are. At most one of Columns and Indices is set;
// with neither, a column is known by its position. Its slices must not be changed.
type Layout struct {
	Columns []Column // of a table
	Indices []uint64 // of sparse data: the index that each column has in the source, ascending
	Scale   Scale    // what [ScaleDefault] stands for; if it is that itself, [ScaleNone]

	Header     []string // all fields of the table, also those that are not features
	Headerless bool     // the table had no header, and its fields are named by their numbers
	Target     string   // the field that held the target, if any
	Missing    Missing  // how missing cells are filled, or MissingDefault if they are not

	hasStrays bool // the rows were scaled without regard to some values, which then count in no variance either
}

// A Column describes one column of a table.
type Column struct {
	Name     string
	Kind     Kind
	Category string    // for an [Indicator], the text at which it is 1; for a [Cycle], "sin" or "cos"
	Dates    DateOrder // for a [Time], the order in which its dates were written, if they had one
}

// Field returns the name of the table's field that the column comes from.
func (c Column) Field() string {
	if k := strings.LastIndexByte(c.Name, ':'); k >= 0 && (c.Kind == Cycle || c.Kind == Mark) {
		return c.Name[:k]
	}
	return c.Name
}

// A Kind tells how a column is scaled and matched.
type Kind uint8

// The kinds of column.
const (
	Number    Kind = iota // a quantity with its own unit
	Indicator             // one category of a text field; the field's indicators share its name
	Embedding             // one coordinate of a vector, which [ScaleStandard] leaves alone
	Latitude              // in degrees; with Longitude it becomes a point on the unit sphere
	Longitude
	Time  // days since 1970 in UTC, or the share of a day that a time of day has reached
	Cycle // the sine or the cosine of the time before it, in the year, week or day that its name ends in: "when:week"
	Mark  // 1 where a field is missing, and named for it: "age:missing"
)

// Layout returns what is known about the columns.
func (x *Rows) Layout() Layout { return x.layout }

// WithLayout returns the same numbers under another description.
func WithLayout[R ~rowsFields](x *R, layout Layout) (*R, error) {
	out := *RowsOf(x)
	if err := layout.validate(out.columns); err != nil {
		return nil, err
	}
	out.layout = layout
	return recast[R](&out), nil
}

func (l Layout) validate(columns int) error {
	switch {
	case columns > MaxColumns:
		return fmt.Errorf("%d columns are more than the limit of %d", columns, MaxColumns)
	case l.Scale > ScaleRotate:
		return fmt.Errorf("unknown scaling %d", l.Scale)
	case l.Columns != nil && l.Indices != nil:
		return errors.New("columns have either names or indices")
	case l.Columns != nil && len(l.Columns) != columns:
		return fmt.Errorf("there are %d names for %d columns", len(l.Columns), columns)
	case l.Indices != nil && len(l.Indices) != columns:
		return fmt.Errorf("there are %d indices for %d columns", len(l.Indices), columns)
	}
	for j := 1; j < len(l.Indices); j++ {
		if l.Indices[j] <= l.Indices[j-1] {
			return fmt.Errorf("index %d follows %d: indices must ascend", l.Indices[j], l.Indices[j-1])
		}
	}
	var kinds [Mark + 1]int
	seen := make(map[[2]string]bool, len(l.Columns))
	for _, c := range l.Columns {
		if c.Kind > Mark || c.Dates > YearFirst {
			return fmt.Errorf("column %q is of unknown kind %d", c.Name, c.Kind)
		}
		key := [2]string{c.Name, c.Category}
		if seen[key] {
			return fmt.Errorf("two columns are named %q: rename one", c.Name)
		}
		seen[key] = true
		kinds[c.Kind]++
	}
	if kinds[Latitude] != kinds[Longitude] || kinds[Latitude] > 1 {
		return errors.New("latitude and longitude must come as one pair")
	}
	return nil
}

// find returns the first column of a kind, or -1.
func (l Layout) find(kind Kind) int {
	return slices.IndexFunc(l.Columns, func(c Column) bool { return c.Kind == kind })
}

func (l Layout) kind(j int) Kind {
	if j < len(l.Columns) {
		return l.Columns[j].Kind
	}
	return Number
}

// fields counts the columns, but the categories of one text field once.
func (l Layout) fields() (n int) {
	for j, c := range l.Columns {
		if j == 0 || c.Kind != Indicator || c.Name != l.Columns[j-1].Name {
			n++
		}
	}
	return n
}

// hasManyCategories reports whether scaled rows are so nearly empty that they are stored sparsely.
func (l Layout) hasManyCategories() bool {
	const leastColumns, columnsPerField = 500, 8
	return len(l.Columns) > max(leastColumns, columnsPerField*l.fields())
}

// Missing says what becomes of a row with a missing cell.
type Missing uint8

// The ways to treat missing cells, which package data describes.
const (
	MissingDefault Missing = iota
	MissingError
	MissingDrop
	MissingMean
	MissingFill
)

// MissingCategory is the category of a missing text under [MissingFill].
const MissingCategory = "(missing)"

// A DateOrder is the order of the numbers in a date.
type DateOrder uint8

// The orders, besides 0 for none.
const (
	DayFirst DateOrder = 1 + iota
	MonthFirst
	YearFirst
)

// Index returns the one that column j has in a LIBSVM file.
func (x *Rows) Index(j int) uint64 {
	if x.layout.Indices != nil {
		return x.layout.Indices[j]
	}
	return uint64(j) + 1
}
