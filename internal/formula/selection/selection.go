// Package selection ties the brackets of a formula to the columns of some rows.
//
// A formula names columns as its user knows them. [Resolve] finds them in a schema, and from then on
// each variable has a [Projection], which takes a scaled row to the coordinates that the variable sees.
package selection

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
)

// A Holder is the part of a kernel.Kernel that holds its resolved columns.
type Holder struct{ columns *columns }

func (h *Holder) resolution() *Holder { return h } //nolint:unused // Kernels have it by embedding.

// A Kernel is a *kernel.Kernel.
type Kernel interface {
	expr.Kernel
	resolution() *Holder
}

var errUnresolved = errors.New("the kernel selects columns, and has not been resolved against any")

// Resolve ties a new kernel to the scaled rows of a schema, given all the selections that its formula writes.
func Resolve(k Kernel, written []expr.Selection, schema *data.Schema) error {
	c := newColumns(dataset.SchemaOf(schema).Layout(), schema.Columns(), written)
	if c.schema = schema; !expr.Of(k).IsPlain() {
		c.schema = dataset.Parted(schema, c.cuts)
	}
	if !dataset.SchemaOf(schema).IsIdentity() {
		c.shift, c.spread = dataset.SchemaOf(schema).Scaling()
	}
	return c.attach(k, written)
}

// Warped lists the coordinates that some selections warp. It leaves any fault for [Resolve] to report.
func Warped(written []expr.Selection, schema *data.Schema) (coordinates []int) {
	var c *columns
	for _, s := range written {
		for _, term := range slices.Concat(s.Entries()...) {
			if term.Unit != expr.Warped {
				continue
			}
			if c == nil {
				if c = newColumns(dataset.SchemaOf(schema).Layout(), schema.Columns(), written); c.markNamed(written) != nil {
					return nil
				}
			}
			f, _ := c.find(term)
			coordinates = append(coordinates, f.coordinates...)
		}
	}
	return coordinates
}

// ResolveRows is [Resolve] for rows as they are, with no schema.
func ResolveRows(k Kernel, written []expr.Selection, layout dataset.Layout, count int) error {
	return newColumns(layout, count, written).attach(k, written)
}

func (c *columns) attach(k Kernel, written []expr.Selection) error {
	if err := c.markNamed(written); err != nil {
		return err
	}
	for _, s := range written {
		if _, err := c.project(s, false); err != nil {
			return err
		}
	}
	k.resolution().columns = c
	return nil
}

// IsResolved reports whether k is tied to columns.
func IsResolved(k Kernel) bool { return k.resolution().columns != nil }

// Schema returns the schema that k was resolved against, or nil. Later rows must be scaled by this
// form of it, which tells each selection the indices and categories that training never saw.
func Schema(k Kernel) *data.Schema {
	if c := k.resolution().columns; c != nil {
		return c.schema
	}
	return nil
}

// A Group is the variables of a formula that see the same coordinates.
type Group struct {
	Leaves []expr.Node
	*Projection
}

// Groups sorts the variables of a kernel by their projections.
func Groups(k Kernel) (groups []Group, err error) {
	type key struct {
		selection expr.Selection
		uncentred bool
	}
	places := map[key]int{}
	for _, leaf := range expr.Variables(expr.Of(k)) {
		at := key{leaf.Selection(), k.resolution().columns.uncentres(leaf.Op())}
		if _, known := places[at]; !known {
			p, err := Of(k, leaf)
			if err != nil {
				return nil, err
			}
			places[at], groups = len(groups), append(groups, Group{Projection: p})
		}
		groups[places[at]].Leaves = append(groups[places[at]].Leaves, leaf)
	}
	return groups, nil
}

// Of returns the projection for a variable. A parameter in its selection counts as 1.
func Of(k Kernel, leaf expr.Node) (*Projection, error) {
	c := k.resolution().columns
	switch {
	case c != nil:
		return c.project(leaf.Selection(), c.uncentres(leaf.Op()))
	case leaf.Selection().IsAll():
		return &Projection{identity: true, columns: new(columns)}, nil
	}
	return nil, errUnresolved
}

// uncentres reports whether a variable must not see the centring of standard scores, which would make values negative.
func (c *columns) uncentres(op expr.Op) bool {
	return (op == expr.Chi2 || op == expr.Overlap) && c != nil && c.shift != nil && c.schema.Scale() != data.ScaleMinMax
}

// A Field is what an entry can name by itself: a number, the categories of a text, a cycle, or a latitude or longitude.
type Field struct {
	Column      expr.Column // names it, in the unit that the selection has for it
	Factor      expr.Node   // that the selection has for it
	Kind        dataset.Kind
	Coordinates []int // of a scaled row
	// Spread is the length in its own unit that is 1 in the unit of Column, before any warp.
	Spread float64
}

// Fields lists what a selection of a resolved kernel holds, with its ranges written out.
func Fields(k Kernel, s expr.Selection) (fields []Field, err error) {
	c := k.resolution().columns
	if c == nil {
		return nil, errUnresolved
	}
	entries, err := c.findAll(s)
	for _, term := range slices.Concat(entries...) {
		for i, j := range term.coordinates {
			if i > 0 && c.sameField(term.coordinates[i-1], j) {
				last := &fields[len(fields)-1]
				last.Coordinates = append(last.Coordinates, j)
				continue
			}
			f := Field{Column: c.nameOf(j), Factor: term.Factor, Kind: c.kind(j), Coordinates: []int{j}, Spread: 1}
			if f.Column.Unit = term.Unit; term.Unit != expr.Own && c.spread != nil {
				f.Spread = c.spread[j]
			}
			fields = append(fields, f)
		}
	}
	return fields, err
}

// An UnknownError reports a name that is no column's.
type UnknownError struct {
	Name  string
	Known []string
}

func (e *UnknownError) Error() string { return fmt.Sprintf("there is no column %q", e.Name) }
