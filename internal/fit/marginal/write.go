package marginal

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/lang"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/numeric/linalg"
	"github.com/mercer-kernels/mercer/kernel"
)

// An axis is an entry of a selection as it was learned: a sum of fields, each with a factor for its own unit.
type axis struct {
	fields  []selection.Field
	factors []float64
}

// axes returns those of a group at a point, or for a nil point those that it has without a map.
func (g *group) axes(point []float64, values map[string]float64) (axes []axis, err error) {
	for _, f := range g.fields {
		for _, entry := range f.entries {
			a := axis{fields: entry}
			for _, term := range entry {
				a.factors = append(a.factors, expr.Bind(term.Factor, values).Value()/term.Spread)
			}
			if point != nil && f.shears == nil {
				floats.Scale(math.Exp(point[f.scale]), a.factors)
			}
			if point == nil || f.shears == nil {
				axes = append(axes, a)
			}
		}
	}
	if point == nil || g.turning == nil {
		return axes, nil
	}
	plain, _ := (&group{fields: g.turning}).axes(nil, values) // which has no error without a point
	turned, err := principal(g.rotation(point), plain)
	return append(turned, axes...), err
}

// principal returns the axes at right angles that give the same distances as a map of some others, the shortest length first.
// Angles are those between the columns' own values if these are of like size, as on a map, and otherwise between their standard scores.
func principal(rotation [][]float64, plain []axis) (axes []axis, err error) {
	var fields []selection.Field
	var units []float64
	rows := make([][]float64, len(rotation))
	for b, a := range plain {
		fields = append(fields, a.fields...)
		for _, factor := range a.factors {
			units = append(units, cmp.Or(math.Abs(factor), 1))
			for i := range rows {
				rows[i] = append(rows[i], rotation[i][b]*factor)
			}
		}
	}
	if most := slices.Max(units); most < 30*slices.Min(units) {
		units = slices.Repeat([]float64{most}, len(units))
	}
	metric := linalg.NewMatrix[float64](len(units), len(units))
	for _, row := range rows {
		floats.Div(row, units)
		for j, v := range row {
			floats.AddScaled(metric.Row(j), v, row)
		}
	}
	squares, directions, err := linalg.Eigen(metric, true)
	for i := len(squares) - 1; err == nil && i >= 0 && (axes == nil || squares[i] > 1e-13*slices.Max(squares)); i-- {
		largest := slices.IndexFunc(directions.Row(i), func(v float64) bool { return math.Abs(v) == floats.Norm(directions.Row(i), math.Inf(1)) })
		factors := floats.MulTo(make([]float64, len(units)), directions.Row(i), units)
		floats.Scale(math.Copysign(math.Sqrt(squares[i]), directions.Row(i)[max(0, largest)]), factors)
		var a axis
		for j, factor := range factors {
			if factor != 0 || j == max(0, largest) {
				a.fields, a.factors = append(a.fields, fields[j]), append(a.factors, factor)
			}
		}
		axes = append(axes, a)
	}
	return axes, err
}

// entry writes an axis for brackets. It keeps any centring if that counts.
func (a axis) entry(centred bool) string {
	var text strings.Builder
	for i, f := range a.fields {
		factor, name := a.factors[i], f.Column.String()
		if f.Column.Unit == expr.Warped {
			name = "warp(" + name + ")"
		} else if f.Column.Unit == expr.Scaled && centred {
			factor, name = factor*f.Spread, "scaled("+name+")"
		}
		if len(a.fields) == 1 && factor > 0 {
			return fmt.Sprintf("%s/%.7g", name, min(1e300, 1/factor))
		}
		text.WriteString(signed(i, "%.7g*%s", factor, name))
	}
	return text.String()
}

// signed writes term i of a sum.
func signed(i int, format string, factor float64, name string) string {
	switch {
	case i == 0:
		return fmt.Sprintf(format, factor, name)
	case factor < 0:
		return fmt.Sprintf(" - "+format, -factor, name)
	}
	return fmt.Sprintf(" + "+format, factor, name)
}

// write returns the kernel and the scaling at a point, and the lengths that they give. A formula without
// brackets leaves its scales to the schema. Any other map is written into the brackets.
func (s *space) write(point []float64, values map[string]float64) (k *kernel.Kernel, schema *data.Schema, lengths []fitted.Length, err error) {
	if k, err = s.given.Bind(values); err != nil {
		return nil, nil, nil, err
	}
	entries := map[expr.Selection]string{}
	for _, on := range expr.Selections(s.tree) {
		at := slices.IndexFunc(s.groups, func(g *group) bool { return g.on == on })
		var axes []axis
		if at >= 0 {
			axes, err = s.groups[at].axes(point, values)
			var texts []string
			for _, a := range axes {
				texts = append(texts, a.entry(s.groups[at].centred))
			}
			entries[expr.Bind(expr.Variable(expr.T, on), values).Selection()] = strings.Join(texts, ", ")
		} else if g, fault := s.newGroup(on); fault == nil && len(g.fields) <= maxScales {
			axes, err = g.axes(nil, values)
		}
		if err != nil {
			return nil, nil, nil, err
		}
		lengths = append(lengths, s.lengths(on, axes, at >= 0, values)...)
	}
	switch selections := expr.Selections(s.tree); {
	case s.groups == nil:
		return k, s.schema, lengths, nil
	case len(selections) > 1 || !selections[0].IsAll() || s.shears != nil:
		k, err = lang.Reselect(k, func(on expr.Selection) string { return entries[on] })
		return k, s.schema, lengths, err
	}
	factors := slices.Repeat([]float64{1}, s.schema.Columns())
	for _, f := range s.groups[0].fields {
		for _, entry := range f.entries {
			for _, j := range entry[0].Coordinates {
				factors[j] = math.Exp(point[f.scale])
			}
		}
	}
	schema, err = dataset.Stretched(s.schema, factors)
	return k, schema, lengths, err
}

// lengths says how far each width of a selection reaches along each of its axes, in the columns' own units.
// A selection with no free width has those of the distance 1, if anything about it was learned.
func (s *space) lengths(on expr.Selection, axes []axis, mapped bool, values map[string]float64) (lengths []fitted.Length) {
	add := func(name string, reach float64) {
		for _, a := range axes {
			l := fitted.Length{Of: name, Along: a.fields[0].Column.String(), Length: reach / floats.Norm(a.factors, 2)}
			switch a.fields[0].Kind {
			case dataset.Latitude:
				l.Along, l.Length = "the sphere (degrees)", l.Length*180/math.Pi
			case dataset.Longitude:
				continue
			default:
			}
			if len(a.fields) > 1 {
				l.Along = ""
				for i, f := range a.fields {
					l.Along += signed(i, "%.3g*%s", a.factors[i]/floats.Norm(a.factors, 2), f.Column.String())
				}
			}
			if l.Length <= math.MaxFloat64 {
				lengths = append(lengths, l)
			}
		}
	}
	logs, widths := map[string]float64{}, 0
	for name, v := range values {
		logs[name] = math.Log(v)
	}
	for _, p := range s.params {
		if p.on == (expr.Node{}) || p.on.Selection() != on || p.on.Op() != expr.R && p.on.Op() != expr.Manhattan {
			continue
		}
		m, _ := widthIn(s.tree, p.name, logs, nil)
		reach := math.Exp(-(m.log + m.power*logs[p.name]) / m.degree) // at which the product is 1
		switch a := p.argument; {
		case a.Kernel == "rbf":
			reach /= math.Sqrt2
		case a.Keyword == "length" || a.Keyword == "range" || a.Keyword == "period":
			reach = values[p.name]
		}
		if p.low == p.high { // The divisors in the brackets are the lengths.
			p.name = ""
		}
		add(p.name, reach)
		widths++
	}
	if widths == 0 && (mapped || expr.Variable(expr.T, on).Uses(expr.Param)) {
		add("", 1)
	}
	return lengths
}
