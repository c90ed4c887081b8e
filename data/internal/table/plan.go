// Package table turns the cells of a table into rows of numbers, for every tabular format. It
// chooses the target and the features, encodes text as indicators, and deals with missing cells.
package table

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/internal/chunk"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
)

const (
	// MaxFields bounds the columns of a table.
	MaxFields = 1 << 20
	// maxCategories bounds the different texts in a feature column.
	maxCategories = 10000
)

// ErrTooWide reports a table past [MaxFields].
var ErrTooWide = fmt.Errorf("the table has more than the limit of %d columns: use the LIBSVM format for rows this wide", MaxFields)

// A Type is what a format knows or guesses about a field.
type Type uint8

// The types of field.
const (
	Numeric    Type = iota
	Text            // categories
	Coordinate      // part of a vector
	Unnamed         // row names, or a column with neither name nor content: never a feature
	Untyped         // empty in the rows that were looked at
	Unreadable      // of a type that cannot be a feature, so it has to be ignored
)

// A Field is one column of a file.
type Field struct {
	Name string // its number from 1, if the file has no names
	Type Type
	// Parent names the vector or the structure that the field is part of, which counts as one column.
	Parent string
}

func (f Field) column() string { return cmp.Or(f.Parent, f.Name) }

// A Source describes a file to [NewPlan].
type Source struct {
	Fields     []Field
	Headerless bool
	Scale      data.Scale
	NoTarget   bool   // the format has no target unless one is named
	Place      string // what a row's position is called in a message
}

// A Use is what becomes of a field.
type Use uint8

// The uses of a field.
const (
	Skip Use = iota
	Number
	Category
	Target
	Weight
)

// A Role is the use of one field.
type Role struct {
	Use      Use
	Slot     int  // of a Number or Category, its place in a block's row; of a further Target, its number from 1
	IsID     bool // it is among [Plan.IDs]
	Verbatim bool // each spelling is a category, and only an empty cell is missing
	Untyped  bool // a Category that may prove to hold numbers

	name      string
	kind      dataset.Kind
	numeric   bool // a Target that must be a number
	boolean   bool // a Number that may be written as true or false
	keepsGaps bool // a Category whose missing cells are filled, and no category
	kept      bool // the caller has named it
}

// A Plan holds the decisions about one file.
type Plan struct {
	Roles []Role
	IDs   []int // the fields that are also returned as text

	source   Source
	opts     data.ReadOptions
	names    []string       // of the file's columns
	starts   []int          // the first field of each, and then the number of fields
	more     []int          // the fields of the further targets
	layout   dataset.Layout // all but its Columns
	optional bool           // rows may lack their target
	rowBytes int
	spans    []span // of the Number fields that are held to their range in training

	// These change while batches are joined.
	features []feature // by slot
	settled  bool
	gaps     [][]int32
	report   report
}

// NewPlan gives each field its role.
func NewPlan(source Source, opts data.ReadOptions) (*Plan, error) {
	if len(source.Fields) > MaxFields {
		return nil, ErrTooWide
	}
	if opts.Missing > data.MissingFill || opts.Dates > data.YearFirst {
		return nil, fmt.Errorf("unknown choice %d for missing cells, or %d for dates", opts.Missing, opts.Dates)
	}
	p := &Plan{Roles: make([]Role, len(source.Fields)), source: source, opts: opts, report: report{told: map[found]bool{}}}
	p.layout = dataset.Layout{Scale: source.Scale, Headerless: source.Headerless}
	for f, field := range source.Fields {
		r := Role{Use: Number, name: field.Name}
		switch field.Type {
		case Unnamed:
			r.Use = Skip
		case Text:
			r.Use = Category
		case Untyped:
			if r.Untyped = opts.Schema == nil; r.Untyped {
				r.Use = Category
			}
		case Coordinate:
			r.kind = dataset.Embedding
		}
		if p.Roles[f] = r; field.Type != Unnamed {
			p.layout.Header = append(p.layout.Header, r.name)
		}
		if f == 0 || field.Parent == "" || field.Parent != source.Fields[f-1].Parent {
			p.names, p.starts = append(p.names, field.column()), append(p.starts, f)
		}
	}
	p.starts = append(p.starts, len(p.Roles))
	var trained dataset.Layout
	if opts.Schema != nil {
		trained = dataset.SchemaOf(opts.Schema).Layout()
	}
	err := p.applyOptions()
	if err == nil && trained.Columns != nil {
		err = p.follow(trained)
	} else if err == nil {
		err = cmp.Or(p.markNamed(), p.takeTheRest())
	}
	for slot, ft := range p.features {
		p.Roles[ft.field].Slot = slot
	}
	for f, r := range p.Roles {
		if source.Fields[f].Type == Unreadable && r.Use != Skip && err == nil {
			p.find(isUnreadable, f, "")
		}
	}
	p.opts.Missing = cmp.Or(opts.Missing, trained.Missing)
	if p.opts.Missing >= data.MissingMean {
		p.layout.Missing = p.opts.Missing
	}
	const overhead = 48 // a row's label and line
	if p.rowBytes = 8*max(len(p.features), len(trained.Columns)) + overhead; p.isSparse(len(trained.Columns), true) {
		p.rowBytes = 12*len(p.features) + overhead
	}
	return p, p.tell(context.Background(), err)
}

// KeepsBlankRows reports whether a row of empty cells is a row, to be added by [Block.Blank].
func (p *Plan) KeepsBlankRows() bool {
	return p.opts.Schema != nil && p.opts.Purpose == data.ForPredicting
}

// lookUp returns the fields, from one up to another, of a column by its name or number. There are none if it is unknown.
func (p *Plan) lookUp(column string) (from, to int) {
	c := spelling.FindName(p.names, column)
	if n, err := strconv.Atoi(column); c < 0 && err == nil && n >= 1 && n <= len(p.names) {
		c = n - 1
	}
	if c >= 0 {
		return p.starts[c], p.starts[c+1]
	}
	f := slices.IndexFunc(p.source.Fields, func(field Field) bool { return field.Name == column })
	return max(f, 0), f + 1
}

// resolve is lookUp for a column that an option names.
func (p *Plan) resolve(option, column string) (from, to int, err error) {
	if from, to = p.lookUp(column); from == to {
		err = chunk.Fault([]string{option}, "%s is not a column: give a number from 1 to %d, or one of %s", chunk.Quote(column), len(p.names), list(p.names, fewNamed))
	}
	return from, to, err
}

func (p *Plan) applyOptions() error {
	target := p.opts.Target
	if target == "none" {
		target = ""
	}
	given := map[int]string{}
	for _, option := range []struct {
		name    string
		columns []string
		use     Use
	}{
		{"Categorical", p.opts.Categorical, Category},
		{"Ignore", p.opts.Ignore, Skip},
		{"Weights", []string{p.opts.Weights}, Weight},
		{"Target", []string{target}, Target},
		{"MoreTargets", p.opts.MoreTargets, Target},
		{"IDs", p.opts.IDs, Skip},
	} {
		for _, column := range option.columns {
			if column == "" {
				continue
			}
			from, to, err := p.resolve(option.name, column)
			switch {
			case err != nil:
				return err
			case to-from > 1 && option.use != Skip:
				return chunk.Fault([]string{option.name}, "%s is a vector or a structure: name a column with one value in each row", chunk.Quote(column))
			case option.name == "IDs":
				if parent := p.source.Fields[from].Parent; parent != "" { // An id is a whole column.
					from, to = p.lookUp(parent)
				}
				if !p.Roles[from].IsID {
					p.IDs, p.Roles[from].IsID = append(p.IDs, from), true
				}
				if given[from] != "" {
					continue
				}
			case given[from] != "" && (given[from] != option.name || option.use == Target):
				return chunk.Fault([]string{given[from], option.name}, "column %s is given two uses: choose one", chunk.Quote(column))
			case option.name == "MoreTargets":
				p.more = append(p.more, from)
				p.Roles[from].Slot, p.Roles[from].numeric = len(p.more), p.source.Fields[from].Type == Numeric && !p.Roles[from].Verbatim
			}
			for f := from; f < to; f++ {
				if p.Roles[f].Use = option.use; option.use == Category {
					p.Roles[f].Verbatim = true
				} else {
					given[f] = option.name
				}
			}
		}
	}
	return nil
}

func (p *Plan) isFeature(f int) bool { return p.Roles[f].Use == Number || p.Roles[f].Use == Category }

// targetField returns that of the main target, or -1.
func (p *Plan) targetField() int {
	return slices.IndexFunc(p.Roles, func(r Role) bool { return r.Use == Target && r.Slot == 0 })
}

// markNamed marks the latitude, the longitude and the other columns that the caller wants kept.
func (p *Plan) markNamed() error {
	option := []string{"LatLon"}
	if n := len(p.opts.LatLon); n != 0 && n != 2 {
		return chunk.Fault(option, "a place takes two columns, its latitude and its longitude")
	}
	for k, column := range p.opts.LatLon {
		f, _, err := p.resolve(option[0], column)
		if err != nil {
			return err
		}
		r := &p.Roles[f]
		if r.Use != Number || r.kind != dataset.Number {
			return chunk.Fault(option, "%s is not a column of degrees: name two different numeric feature columns", chunk.Quote(column))
		}
		r.kind, r.kept = dataset.Latitude+dataset.Kind(k), true
	}
	for _, entry := range p.opts.Keep {
		from, to := p.lookUp(entry)
		if k := strings.LastIndexByte(entry, ':'); from == to && k >= 0 { // a range, or a column that a field expands to
			from, to = p.lookUp(entry[:k])
			if last, err := strconv.Atoi(entry[k+1:]); err == nil && from < to {
				to = p.starts[max(0, min(last, len(p.names)))]
			}
		}
		for f := from; f < to; f++ {
			p.Roles[f].kept = true
		}
	}
	return nil
}

// takeTheRest picks the default target, and makes features of the fields that are left.
func (p *Plan) takeTheRest() error {
	target := p.targetField()
	if p.opts.Target == "" && (p.opts.TargetOnly || !p.opts.NoTarget && !p.source.NoTarget && p.opts.Schema == nil) {
		for f, field := range p.source.Fields {
			if p.isFeature(f) && field.Parent == "" {
				target = f
			}
		}
	}
	if target >= 0 {
		r := &p.Roles[target]
		if r.kind == dataset.Latitude || r.kind == dataset.Longitude {
			return chunk.Fault([]string{"LatLon", "Target"}, "%s is the target, so it is not a column of degrees", p.show(target))
		}
		r.Use, r.numeric = Target, p.source.Fields[target].Type == Numeric && !r.Verbatim
		p.layout.Target = r.name
	}
	names := map[string]bool{}
	for f := range p.Roles {
		r := &p.Roles[f]
		if p.isFeature(f) && p.opts.Only && !r.kept {
			r.Use = Skip
		}
		switch {
		case !p.isFeature(f) && f != target:
			continue
		case names[r.name]:
			p.find(isTwice, f, "the second is number "+strconv.Itoa(f+1))
		case r.Use == Category && p.opts.Schema != nil:
			p.find(isNotOnly, f, "")
		}
		if names[r.name] = true; f != target {
			p.features = append(p.features, feature{field: f})
		}
	}
	switch {
	case len(p.features) > 0 || p.opts.TargetOnly:
		return nil
	case p.opts.Only:
		for _, name := range p.opts.Keep {
			if near := spelling.Closest(name, p.names); near != "" && spelling.FindName(p.names, name) < 0 {
				return fmt.Errorf("there is no column %s: did you mean %s?", chunk.Quote(name), near)
			}
		}
		return fmt.Errorf("none of %s is a feature: the columns are %s", list(p.opts.Keep, fewNamed), list(p.layout.Header, fewNamed))
	}
	return chunk.Fault([]string{"Delimiter", "Target", "Ignore"}, "no column is left as a feature among %s", list(p.layout.Header, fewNamed))
}
