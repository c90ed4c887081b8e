package auto

import (
	"context"
	"fmt"
	"math"
	"math/big"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/internal/fit/prepare"
	"github.com/mercer-kernels/mercer/internal/formula/expr"
	"github.com/mercer-kernels/mercer/internal/formula/selection"
	"github.com/mercer-kernels/mercer/internal/numeric/number"
	"github.com/mercer-kernels/mercer/internal/numeric/order"
	"github.com/mercer-kernels/mercer/internal/resource"
	"github.com/mercer-kernels/mercer/kernel"
)

// A term is one summand of the learned kernel: a function of one distance, with a scale for each field.
type term struct {
	text     string // with a verb for the selection
	distance expr.Op
	unit     expr.Unit
	value    *kernel.Kernel // the function, which [cloud.evaluate] has with its derivative
}

// The first term is rough and follows thresholds on single columns, as trees do. The others are smooth, one in the
// warped columns and one in the columns as they are, which alone can extrapolate.
var terms = [...]term{
	{"exp(-manhattan[%s])", expr.Manhattan, expr.Warped, kernel.MustParse("exp(-manhattan)")},
	matern(expr.Warped),
	matern(expr.Scaled),
}

func matern(unit expr.Unit) term {
	const named = "matern(nu=2.5, length=1)"
	return term{named + "[%s]", expr.R, unit, kernel.MustParse(named)}
}

// maxFields is the most that get a scale each. Beyond it they share one.
const maxFields = 1000

// A field is what has one scale: a number, the categories of a text, a cycle, a place or a vector.
type field struct {
	name    string // of the table's column that it comes from
	columns []expr.Column
}

// A view is the rows as a term sees them before its scales.
type view struct {
	*data.Rows
	field []int // of each coordinate
	// For each field, size is the length that counts as 1, and spread the root of its variance in that unit.
	size, spread []float64
}

// A design is some training rows as the terms see them.
type design struct {
	fields []field
	views  [len(terms)]*view
}

// newDesign scales and warps the rows, and debits the copies.
func newDesign(ctx context.Context, x *data.Rows, weights []float64, scale data.Scale) (*design, error) {
	every := func(unit expr.Unit) expr.Selection {
		return expr.NewSelection(expr.Entry{{Column: expr.Column{To: expr.Last, Unit: unit}, Factor: expr.Int(1)}})
	}
	warping, err := kernel.Parse(fmt.Sprintf(terms[0].text, every(expr.Warped)))
	if err != nil {
		return nil, err
	}
	p, err := prepare.New(ctx, warping, x, prepare.Options{Weights: weights, Scale: scale, AllowIndefinite: true})
	if err != nil {
		return nil, err
	}
	parts, err := selection.Fields(p.Kernel, every(expr.Scaled))
	if err != nil {
		return nil, err
	}
	d, fieldOf := &design{}, make([]int, len(parts))
	for i, part := range parts {
		fieldOf[i] = d.add(part, dataset.SchemaOf(p.Schema).Layout(), len(parts) > maxFields)
	}
	byUnit := map[expr.Unit]*view{}
	for t, term := range terms {
		if byUnit[term.unit] == nil {
			v := &view{}
			for i, part := range parts {
				v.field = append(v.field, slices.Repeat(fieldOf[i:i+1], len(part.Coordinates))...)
			}
			projection, err := selection.Of(p.Kernel, expr.Variable(term.distance, every(term.unit)))
			if err != nil {
				return nil, err
			}
			if projection.IsIdentity() {
				for i, part := range parts {
					for _, j := range part.Coordinates {
						v.field[j] = fieldOf[i]
					}
				}
			} else if err := resource.Take(ctx, "warping the columns", projection.Bytes(p.Rows)); err != nil {
				return nil, err
			}
			if v.Rows, err = projection.Rows(p.Rows); err != nil {
				return nil, err
			}
			v.measure(len(d.fields), p.Weights)
			byUnit[term.unit] = v
		}
		d.views[t] = byUnit[term.unit]
	}
	return d, nil
}

// add gives a part of the rows its field, and returns the number of that.
func (d *design) add(part selection.Field, layout dataset.Layout, shared bool) int {
	if shared {
		d.fields = []field{{"all columns", []expr.Column{{To: expr.Last}}}}
		return 0
	}
	name, at := part.Column.String(), -1
	if layout.Columns != nil {
		name = layout.Columns[part.Coordinates[0]].Field()
	}
	switch part.Kind {
	case dataset.Latitude, dataset.Longitude:
		var pair []string
		for _, column := range layout.Columns {
			if column.Kind == dataset.Latitude || column.Kind == dataset.Longitude {
				pair = append(pair, column.Name)
			}
		}
		name = strings.Join(pair, ", ")
		fallthrough
	case dataset.Embedding:
		at = slices.IndexFunc(d.fields, func(f field) bool { return f.name == name })
	default:
	}
	if at < 0 {
		at, d.fields = len(d.fields), append(d.fields, field{name: name})
	}
	d.fields[at].columns = append(d.fields[at].columns, part.Column)
	return at
}

// measure sets each field's size to its standard deviation, unless it holds only 0 and 1: a rare category is no
// farther from the others than a common one.
func (v *view) measure(fields int, weights []float64) {
	v.size, v.spread = slices.Repeat([]float64{1}, fields), make([]float64, fields)
	for j, variance := range dataset.RowsOf(v.Rows).CoreVariances(weights) {
		v.spread[v.field[j]] += variance
	}
	graded := make([]bool, fields)
	var buffer []float64
	for i := range v.Len() {
		row := v.RowIn(&buffer, i)
		for k, value := range row.Value {
			if value != 0 && value != 1 {
				graded[v.field[row.Column(k)]] = true
			}
		}
	}
	for f, variance := range v.spread {
		if v.spread[f] = math.Sqrt(variance); graded[f] && variance > 0 {
			v.size[f], v.spread[f] = v.spread[f], 1
		}
	}
}

// Below these, a term or a field in it is left out of the formula: they are a share of the kernel's variation,
// and of that of the term's strongest field.
const leastTerm, leastField = 1e-3, 1e-4

// variation returns about how much each field alone lowers a term between two typical rows.
func (d *design) variation(h *hyperparameters, t int) []float64 {
	drops, v := make([]float64, len(d.fields)), d.views[t]
	for f := range drops {
		apart := math.Sqrt2 * h.scale(t, f) * v.spread[f]
		drops[f] = h.amplitude(t) * (1 - terms[t].value.Eval([]float64{0}, []float64{apart}))
	}
	return drops
}

// formula writes out the kernel, with three digits to a number, and returns the penalty λ that goes with it.
// Its amplitudes add up to about 1.
func (d *design) formula(h *hyperparameters) (k *kernel.Kernel, lambda float64, err error) {
	var drops [len(terms)][]float64
	total, amplitudes := 0.0, 0.0
	for t := range terms {
		drops[t] = d.variation(h, t)
		total, amplitudes = total+floats.Sum(drops[t]), amplitudes+h.amplitude(t)
	}
	var summands []string
	for t, term := range terms {
		if floats.Sum(drops[t]) < leastTerm*total {
			continue
		}
		var entries []expr.Entry
		least := leastField * slices.Max(drops[t])
		for _, f := range descending(drops[t]) {
			if drops[t][f] < least {
				break
			}
			length := number.Decimal(number.Round(d.views[t].size[f]/h.scale(t, f), 3))
			for _, column := range d.fields[f].columns {
				column.Unit = term.unit
				entries = append(entries, expr.Entry{{Column: column, Factor: expr.Rational(new(big.Rat).Inv(length))}})
			}
		}
		summands = append(summands, fmt.Sprintf("%.3g*"+term.text, h.amplitude(t)/amplitudes, expr.NewSelection(entries...)))
	}
	k, err = kernel.Parse(strings.Join(summands, " + "))
	return k, number.Round(h.noise()/amplitudes, 3), err
}

// descending returns the positions of some values from the largest to the least, and equal ones in their order.
func descending(values []float64) []int {
	positions := folds.Every(len(values))
	order.By(positions, func(i *int) uint64 { return order.Key(-values[*i]) })
	return positions
}
