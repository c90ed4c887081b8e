package explain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/text/calendar"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
	"github.com/mercer-kernels/mercer/model"
)

// An Axis lists the values that a column takes.
type Axis struct {
	Column     string    `json:"column"`
	Values     []float64 `json:"values,omitempty"`     // ascending
	Categories []string  `json:"categories,omitempty"` // in place of Values, for text
	IsTime     bool      `json:"is_time,omitempty"`    // the values are days since 1970
}

// A Surface holds a model's responses on a grid, along whose first axis the position changes fastest.
//
// A response is the predicted quantity, or a class's probability. A classifier
// without probabilities has its decision value for two classes, and else 1 where a class is predicted.
type Surface struct {
	Axes      []Axis   `json:"axes"`
	Responses []Series `json:"responses"`
	// Std is a Gaussian process's standard deviation of the function. Lower and Upper, which
	// only a curve has, hold a new observation with probability 0.95.
	Std   []float64 `json:"std,omitempty"`
	Lower []float64 `json:"lower,omitempty"`
	Upper []float64 `json:"upper,omitempty"`
	// Points are where the rows of [SliceOptions] lie: on the two axes, or on the one and the target.
	Points *Series `json:"points,omitempty"`
}

func newSurface(names []string, size int, axes ...Axis) Surface {
	s := Surface{Axes: axes}
	for _, name := range names {
		s.Responses = append(s.Responses, Series{Name: name, Y: make([]float64, size)})
	}
	return s
}

// SliceOptions adjust [Slice]. A value is text, as a file would have it: a number, a category, or a date with its year first.
type SliceOptions struct {
	// Over names one or two columns. It may be left out for a model that has no more.
	Over []string
	// Ranges gives a column's ends. By default they are those of training, and of the rows.
	Ranges map[string][2]string
	// At holds other columns at values. By default each has the one that fills a missing cell, or its commonest category.
	At map[string]string
	// Rows, if not nil, are to be shown beside the model. They must have been read with its schema.
	Rows *data.Set
}

// A slicer makes up rows in the columns of a model's training.
type slicer struct {
	*table
	schema *data.Schema
}

// Slice evaluates a model along one column, or on a grid over two, while the others are held fixed.
func Slice(ctx context.Context, m *model.Model, opts SliceOptions) (*Surface, error) {
	if m == nil || m.Summary().Precomputed {
		return nil, errors.New("a curve or a map needs a model with columns")
	}
	s := slicer{newTable(dataset.SchemaOf(m.Schema()).Layout(), dataset.SchemaOf(m.Schema()).Inputs(), dataset.SchemaOf(m.Schema()).IsSparse()), m.Schema()}
	fields, err := s.chosen(opts.Over)
	if err != nil {
		return nil, err
	}
	base, err := s.typical(opts.At, fields)
	if err != nil {
		return nil, err
	}
	places, points := s.places(opts.Rows, fields)
	axes, err := s.axes(fields, opts.Ranges, places)
	if err != nil {
		return nil, err
	}
	donors, size := make([][]cells, len(axes)), 1
	for k, axis := range axes {
		for i := range max(len(axis.Values), len(axis.Categories)) {
			value := float64(i)
			if axis.Categories == nil {
				value = axis.Values[i]
			}
			donors[k] = append(donors[k], s.holding(s.fields[fields[k]], value))
		}
		size *= len(donors[k])
	}
	r := readerOf(m)
	if m.Classes() == nil {
		r.opts.Std = fitted.Of(m).HasVariance()
		r.opts.Interval = 0.95 * indicator(fitted.Of(m).HasIntervals() && len(axes) == 1 && m.Outputs() == 1)
	}
	row := func(i int) (cells, []cells) {
		var mixed []cells
		for _, levels := range donors {
			mixed, i = append(mixed, levels[i%len(levels)]), i/len(levels)
		}
		return base, mixed
	}
	surface := newSurface(r.names, size, axes...)
	surface.Points = points
	return &surface, s.predict(ctx, m, r.opts, size, fields, row, func(first int, p *model.Predictions) {
		for c, response := range surface.Responses {
			for i := range rowsIn(m, p) {
				response.Y[first+i] = r.read(p, i, c)
			}
		}
		surface.Std, surface.Lower, surface.Upper = append(surface.Std, p.Std...), append(surface.Lower, p.Lower...), append(surface.Upper, p.Upper...)
	})
}

// ErrNoAxes is the error of [Slice] for a model of more than two columns, if none are chosen.
var ErrNoAxes = errors.New("the model has more than two columns, so choose one for a curve or two for a map")

// chosen returns the fields of the axes. By default longitude runs across.
func (s slicer) chosen(names []string) (fields []int, err error) {
	for _, name := range names {
		at, err := s.find(name)
		if err != nil {
			return nil, err
		}
		fields = append(fields, at)
	}
	for at := 0; len(names) == 0 && at < len(s.fields); at++ {
		if s.fields[at].kind == dataset.Longitude {
			fields = slices.Insert(fields, 0, at)
		} else {
			fields = append(fields, at)
		}
	}
	switch {
	case len(names) == 0 && len(fields) > 2:
		return nil, ErrNoAxes
	case len(fields) == 0 || len(fields) > 2 || len(fields) == 2 && fields[0] == fields[1]:
		return nil, errors.New("a curve takes one column, and a map two different ones")
	}
	return fields, nil
}

// categories returns those of a text field, and nil for any other.
func (s slicer) categories(f field) (names []string) {
	for _, j := range f.columns {
		if s.layout.Columns != nil && s.layout.Columns[j].Kind == dataset.Indicator {
			names = append(names, s.layout.Columns[j].Category)
		}
	}
	return names
}

// holding returns cells in which a field has a value, which for text is the position of a category.
func (s slicer) holding(f field, value float64) (c cells) {
	if f.kind == dataset.Indicator {
		return cells{Row: data.Row{Index: []int32{int32(f.columns[int(value)])}, Value: []float64{1}}}
	}
	c.Index, c.Value = []int32{int32(f.columns[0])}, []float64{value}
	for _, j := range f.columns[1:] {
		if column := s.layout.Columns[j]; column.Kind == dataset.Cycle {
			sin, cos := calendar.Cycle(strings.TrimPrefix(column.Name, f.name+":")).Sincos(value)
			if column.Category == "cos" {
				sin = cos
			}
			c.Index, c.Value = append(c.Index, int32(j)), append(c.Value, sin)
		}
	}
	return c
}

// parse returns the value of a field that a text spells.
func (s slicer) parse(f field, text string) (float64, error) {
	if categories := s.categories(f); categories != nil {
		if at := spelling.FindName(categories, text); at >= 0 {
			return float64(at), nil
		}
		return 0, fmt.Errorf("column %q has no category %q", f.name, text)
	}
	if f.kind == dataset.Time {
		if moment, ok := calendar.Parse(text); ok && !math.IsNaN(moment.Days[0]) {
			return moment.Days[0], nil
		}
		return 0, fmt.Errorf("column %q holds times, and %q is none: write one as 2024-01-31", f.name, text)
	}
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !(math.Abs(value) <= math.MaxFloat64) {
		return 0, fmt.Errorf("column %q holds numbers, and %q is none", f.name, text)
	}
	return value, nil
}

// typical returns the row in which every field has its usual value, or the one that is given for it.
func (s slicer) typical(given map[string]string, axes []int) (row cells, err error) {
	usual := dataset.SchemaOf(s.schema).Fills()
	if usual == nil {
		usual = make([]float64, len(s.fieldOf))
		if low, high := dataset.SchemaOf(s.schema).Range(); low != nil && !s.isSparse {
			floats.AddScaled(floats.ScaleTo(usual, 0.5, low), 0.5, high)
		} else if s.schema.Scale() == data.ScaleStandard {
			means, _ := dataset.SchemaOf(s.schema).Scaling()
			copy(usual, means)
		}
	}
	values := make([]float64, len(s.fields))
	for at, f := range s.fields {
		values[at] = usual[f.columns[0]]
		if count := len(s.categories(f)); count > 0 {
			values[at] = float64(floats.MaxIdx(usual[f.columns[0]:][:count]))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		at, err := s.find(name)
		if err != nil {
			return row, err
		}
		if slices.Contains(axes, at) {
			return row, fmt.Errorf("column %q is an axis, so it cannot be held at a value", name)
		}
		if values[at], err = s.parse(s.fields[at], given[name]); err != nil {
			return row, err
		}
	}
	row.Index = []int32{}
	for at, f := range s.fields {
		if c := s.holding(f, values[at]); values[at] != 0 || !s.isSparse || len(f.columns) > 1 || f.kind == dataset.Indicator {
			row.Index, row.Value = append(row.Index, c.Index...), append(row.Value, c.Value...)
		}
	}
	return row, nil
}

// places returns the rows' values in some fields, which are NaN where a row has none, and the points of [Surface].
func (s slicer) places(set *data.Set, fields []int) (places [][]float64, points *Series) {
	places = make([][]float64, len(fields))
	if set == nil || set.Rows == nil {
		return places, nil
	}
	own := newTable(dataset.RowsOf(set.Rows).Layout(), set.Rows.Columns(), set.Rows.IsSparse())
	for k, at := range fields {
		found, err := own.find(s.fields[at].name)
		categories := s.categories(s.fields[at])
		for i := range set.Rows.Len() {
			value, row := math.NaN(), cellsOf(set.Rows, i)
			if err == nil && categories == nil {
				value = row.at(own.fields[found].columns[0])
			} else if err == nil && own.layout.Columns != nil {
				columns := own.fields[found].columns
				if on := slices.IndexFunc(columns, func(j int) bool { return row.at(j) == 1 }); on >= 0 && slices.Contains(categories, own.layout.Columns[columns[on]].Category) {
					value = float64(slices.Index(categories, own.layout.Columns[columns[on]].Category))
				}
			}
			places[k] = append(places[k], value)
		}
	}
	points = &Series{Name: "rows"}
	for i, x := range places[0] {
		y, ok := 0.0, false
		if len(fields) == 2 {
			y, ok = places[1][i], true
		} else if set.Target.Len() == len(places[0]) {
			y, ok = set.Target.Value(i)
		}
		if ok && !math.IsNaN(x+y) {
			points.X, points.Y = append(points.X, x), append(points.Y, y)
		}
	}
	return places, points
}

// axes returns the grid. On a map, each value is the middle of a cell.
func (s slicer) axes(fields []int, ranges map[string][2]string, places [][]float64) (axes []Axis, err error) {
	const curveSteps, mapSteps, mostCategories = 1000, 120, 200
	given := map[int][2]string{}
	for _, name := range slices.Sorted(maps.Keys(ranges)) {
		at, err := s.find(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(fields, at) || s.fields[at].kind == dataset.Indicator {
			return nil, fmt.Errorf("column %q has a range, but is not an axis of numbers or times", name)
		}
		given[at] = ranges[name]
	}
	for k, at := range fields {
		f := s.fields[at]
		axis := Axis{Column: f.name, IsTime: f.kind == dataset.Time, Categories: s.categories(f)}
		if len(axis.Categories) > mostCategories {
			return nil, fmt.Errorf("column %q has %d categories, and an axis takes %d", f.name, len(axis.Categories), mostCategories)
		}
		if axis.Categories != nil {
			axes = append(axes, axis)
			continue
		}
		low, high, steps := s.extent(f, places[k], mapSteps)
		if texts, ok := given[at]; ok {
			var lowErr, highErr error
			low, lowErr = s.parse(f, texts[0])
			high, highErr = s.parse(f, texts[1])
			if err := cmp.Or(lowErr, highErr); err != nil {
				return nil, err
			}
		}
		if !(low < high) {
			return nil, fmt.Errorf("column %q has no range to draw: give it a lower and a higher end", f.name)
		}
		if half := (high/2 - low/2) / float64(steps); len(fields) == 2 {
			axis.Values = floats.Span(make([]float64, steps), low+half, high-half)
		} else {
			axis.Values = floats.Span(make([]float64, curveSteps), low, high)
		}
		axes = append(axes, axis)
	}
	return axes, nil
}

// extent returns the ends of a field in training and among some values, and the steps of a map across it.
// Places that span most of the globe, or whose range the model does not know, get all of it, by the degree.
func (s slicer) extent(f field, values []float64, steps int) (low, high float64, _ int) {
	low, high = math.Inf(1), math.Inf(-1)
	if lows, highs := dataset.SchemaOf(s.schema).Range(); lows != nil {
		low, high = lows[f.columns[0]], highs[f.columns[0]]
	}
	for _, v := range values {
		if !math.IsNaN(v) {
			low, high = min(low, v), max(high, v)
		}
	}
	switch isRegion := low <= high; {
	case f.kind == dataset.Latitude && (!isRegion || high-low > 170):
		return -90, 90, 180
	case f.kind == dataset.Longitude && (!isRegion || high-low > 340 && high <= 180):
		return -180, 180, 360
	}
	return low, high, steps
}
