package marginal

import (
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
)

const (
	// maxScales bounds the columns of a selection whose scales are learned, and maxTurning those that are rotated.
	maxScales, maxTurning = 1000, 64
	// scalePrior is the deviation of the scales' logarithms about their mean, where they have a prior.
	scalePrior = 0.8
)

// A group is a selection with a linear map. Each field is multiplied by a scale. One that turns has
// first had a shear of each of the others added to it.
type group struct {
	on         expr.Selection
	fields     []*field
	turning    []*field
	quantities []quantity
	centred    bool // its variables change with the origin
}

// A field is the entries that share a scale: a number or a sum of numbers, the categories of a text, or a place.
type field struct {
	entries  [][]selection.Field
	from, to int   // its columns among the group's
	scale    int   // its coordinate in a point
	shears   []int // theirs, for each field that turns; its own place is unused
}

// newGroup lists the fields of a selection.
func (s *space) newGroup(on expr.Selection) (*group, error) {
	g := &group{on: on}
	var lists []expr.Selection
	if alone := slices.DeleteFunc(on.Entries(), func(e expr.Entry) bool { return len(e) > 1 }); len(alone) > 0 {
		lists = append(lists, expr.NewSelection(alone...))
	}
	for _, entry := range on.Entries() {
		if len(entry) > 1 {
			lists = append(lists, expr.NewSelection(entry))
		}
	}
	var place *field
	for _, list := range lists {
		found, err := selection.Fields(s.kernel, list)
		if err != nil {
			return nil, err
		}
		if len(list.Entries()[0]) > 1 {
			g.fields = append(g.fields, &field{entries: [][]selection.Field{found}, to: 1})
			continue
		}
		for _, f := range found {
			onSphere, own := f.Kind == dataset.Latitude || f.Kind == dataset.Longitude, place
			if !onSphere || place == nil {
				own = &field{}
				g.fields = append(g.fields, own)
			}
			if onSphere {
				place = own
			}
			own.entries, own.to = append(own.entries, []selection.Field{f}), own.to+len(f.Coordinates)
		}
	}
	for i := 1; i < len(g.fields); i++ {
		g.fields[i].from, g.fields[i].to = g.fields[i-1].to, g.fields[i-1].to+g.fields[i].to
	}
	return g, nil
}

// findGroups gives coordinates to the map of each selection, if the scaling asks for maps.
func (s *space) findGroups() error {
	scale, next := s.schema.Scale(), len(s.params)
	if !dataset.IsLearned(scale) {
		return nil
	}
	for _, on := range expr.Selections(s.tree) {
		g, err := s.newGroup(on)
		if err != nil {
			return err
		}
		g.quantities = quantities(s.tree, on)
		if len(g.fields) == 0 || g.quantities == nil || s.isFixed(g) {
			continue
		}
		if columns := g.fields[len(g.fields)-1].to; columns > maxScales {
			return fmt.Errorf("scales can be learned for %d columns, and there are %d: choose another scaling", maxScales, columns)
		}
		g.centred = slices.ContainsFunc(g.quantities, func(q quantity) bool { return q.op == expr.T || q.op == expr.S })
		for _, f := range g.fields {
			f.scale, s.scales, next = next, append(s.scales, next), next+1
		}
		s.groups = append(s.groups, g)
	}
	for _, g := range s.groups {
		numbers := slices.DeleteFunc(slices.Clone(g.fields), func(f *field) bool { return f.to > f.from+1 || f.entries[0][0].Kind == dataset.Indicator })
		if scale != data.ScaleRotate || len(numbers) < 2 || slices.ContainsFunc(g.quantities, func(q quantity) bool { return !isQuadratic(q.op) }) {
			continue
		}
		if len(numbers) > maxTurning {
			return fmt.Errorf("%d columns of a selection can be rotated, and there are %d: select fewer, or only learn their scales", maxTurning, len(numbers))
		}
		g.turning = numbers
		for a, f := range numbers {
			f.shears = make([]int, len(numbers))
			for b := range numbers {
				if a != b {
					f.shears[b], s.shears, next = next, append(s.shears, next), next+1
				}
			}
		}
	}
	return nil
}

// isFixed reports whether a selection has a period in its own unit, or only one field and a width that is free.
func (s *space) isFixed(g *group) bool {
	first := g.on.Entries()[0][0]
	periodic := slices.ContainsFunc(expr.Nodes(s.tree), func(n expr.Node) bool {
		return n.Op() == expr.Sin && first.Unit == expr.Own && slices.Contains(expr.Selections(n), g.on)
	})
	return periodic || len(g.fields) == 1 && !first.Rest && slices.ContainsFunc(s.params, func(p parameter) bool {
		return p.on != expr.Node{} && p.on.Selection() == g.on
	})
}

// rotation returns the map of the fields that turn.
func (g *group) rotation(point []float64) (rows [][]float64) {
	for a, f := range g.turning {
		row := make([]float64, len(g.turning))
		for b, shear := range f.shears {
			row[b] = math.Exp(point[f.scale])
			if a != b {
				row[b] *= point[shear]
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// mapped returns the selection at a point, with a column for each of its own.
func (g *group) mapped(point []float64) expr.Selection {
	times := func(entry []selection.Field, factor float64) (terms expr.Entry) {
		for _, f := range entry {
			terms = append(terms, expr.Term{Column: f.Column, Factor: f.Factor.Times(expr.Rational(new(big.Rat).SetFloat64(max(-1e300, min(1e300, factor)))))})
		}
		return terms
	}
	var entries []expr.Entry
	rotation := g.rotation(point)
	for _, f := range g.fields {
		if f.shears == nil {
			for _, entry := range f.entries {
				entries = append(entries, times(entry, math.Exp(point[f.scale])))
			}
			continue
		}
		var sum expr.Entry
		for b, factor := range rotation[slices.Index(g.turning, f)] {
			if other := g.turning[b]; factor != 0 || other == f {
				sum = append(sum, times(other.entries[0], factor)...)
			}
		}
		entries = append(entries, sum)
	}
	return expr.NewSelection(entries...)
}

// mapped returns a tree with the selections that its groups have at a point.
func (s *space) mapped(tree expr.Node, point []float64) expr.Node {
	if s.groups == nil {
		return tree
	}
	selections := map[expr.Selection]expr.Selection{}
	for _, g := range s.groups {
		selections[g.on] = g.mapped(point)
	}
	return expr.Reselect(tree, func(on expr.Selection) expr.Selection {
		if mapped, ok := selections[on]; ok {
			return mapped
		}
		return on
	})
}

// logPrior returns the logarithm of the maps' prior, less a constant, and adds its derivatives to the slopes.
// It is 0 without shears, unless the scales are advisory. The more shears there are, and the fewer rows, the less those can tell each.
func (s *space) logPrior(point, slopes []float64) (sum float64) {
	normal := func(i int, mean, precision float64) {
		sum -= precision * (point[i] - mean) * (point[i] - mean) / 2
		slopes[i] -= precision * (point[i] - mean)
	}
	for _, g := range s.groups {
		mean := 0.0
		for _, f := range g.fields {
			mean += point[f.scale] / float64(len(g.fields))
		}
		for i := 0; s.advisory && i < len(g.fields); i++ {
			normal(g.fields[i].scale, mean, 1/(scalePrior*scalePrior))
		}
		for a, f := range g.turning {
			for b, shear := range f.shears {
				if a != b {
					normal(shear, 0, max(0.05, float64(len(g.turning)-2))*max(1, 10*float64(len(s.shears))/float64(s.rowCount)))
				}
			}
		}
	}
	return sum
}
