package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// Totals describe the columns of rows that come in batches or shards, well enough to fit a scaling
// to them all. Batches may differ in their sparse indices and categories. The zero value has no rows.
type Totals struct {
	layout  Layout
	sparse  bool
	weight  float64
	columns []summary  // of the cells that are not missing
	gaps    bool       // some are
	sphere  [3]summary // of the points that a latitude and a longitude give
	ends    []ends     // of the columns that have a median, if they are standardised by default
	sample  []sampled  // if there are medians or cycles to find
}

// Add takes in some rows, where a row of weight k counts k times and nil weights are all 1.
func (t *Totals) Add(x *Rows, weights []float64) error {
	if x == nil {
		return errors.New("the rows are nil")
	}
	if x.count == 0 || len(weights) == x.count && !slices.ContainsFunc(weights, func(w float64) bool { return w != 0 }) {
		return nil
	}
	if err := CheckWeights(weights, x.count); err != nil {
		return err
	}
	return t.Merge(x.totals(weights, ScaleDefault))
}

// totals gathers what a scaling needs. The default one needs the most.
func (x *Rows) totals(weights []float64, scale Scale) *Totals {
	t := &Totals{layout: x.layout, sparse: x.IsSparse(), columns: x.summarize(weights), gaps: x.HasMissing()}
	lacking := map[int]bool{}
	for i := range x.count {
		t.weight += WeightOf(weights, i)
		for _, j := range x.MissingIn(i) {
			lacking[int(j)] = true
		}
	}
	for j := range lacking {
		if x.layout.kind(j) != Indicator {
			t.columns[j] = summarizePresent(x.column(j), weights)
		}
	}
	if scale == ScaleDefault && x.layout.Scale == ScaleStandard {
		t.ends = x.findEnds(x.layout.withMedians(), t.columns, weights)
	}
	if x.layout.Missing == MissingFill || x.layout.find(Cycle) >= 0 {
		t.sample = x.sample(weights)
	}
	if latitude := x.layout.find(Latitude); latitude >= 0 {
		p := [3][]float64{x.column(latitude), x.column(x.layout.find(Longitude)), make([]float64, x.count)}
		for i := range x.count {
			p[0][i], p[1][i], p[2][i] = onSphere(p[0][i], p[1][i])
		}
		for k, values := range p {
			t.sphere[k] = summarizePresent(values, weights)
		}
	}
	return t
}

// Merge takes in the rows of other, which it leaves as it is.
func (t *Totals) Merge(other *Totals) error {
	switch {
	case other == nil:
		return errors.New("the totals are nil")
	case t.weight == 0:
		*t = *other
		return nil
	case other.weight == 0:
		return nil
	}
	out := Totals{layout: t.layout, sparse: t.sparse || other.sparse, weight: t.weight + other.weight, gaps: t.gaps || other.gaps}
	for k := range t.sphere {
		out.sphere[k] = t.sphere[k].merged(other.sphere[k])
	}
	out.layout.Columns, out.layout.Indices = t.layout.Columns[:0:0], t.layout.Indices[:0:0]
	if (t.layout.Columns == nil) != (other.layout.Columns == nil) || (t.layout.Indices == nil) != (other.layout.Indices == nil) {
		return errOtherColumns
	}
	for i, j := 0, 0; i < len(t.columns) || j < len(other.columns); {
		order, err := t.order(other, i, j, out.layout.Columns)
		if err != nil {
			return err
		}
		a, b, from, at := constant(0, t.weight), constant(0, other.weight), t, i
		if order >= 0 {
			b, from, at, j = other.columns[j], other, j, j+1
		}
		if order <= 0 {
			a, from, at, i = t.columns[i], t, i, i+1
		}
		out.columns = append(out.columns, a.merged(b))
		if from.layout.Columns != nil {
			out.layout.Columns = append(out.layout.Columns, from.layout.Columns[at])
		} else if from.layout.Indices != nil {
			out.layout.Indices = append(out.layout.Indices, from.layout.Indices[at])
		}
	}
	for c := range min(len(t.ends), len(other.ends)) {
		out.ends = append(out.ends, t.ends[c].merged(other.ends[c]))
	}
	out.sample = smallest(slices.Concat(t.sample, other.sample))
	*t = out
	return nil
}

var errOtherColumns = errors.New("the batches do not have the same columns in the same order")

// order is negative if only column i of t comes next in a merge, positive if only column j of other does, and 0 if they are one.
func (t *Totals) order(other *Totals, i, j int, merged []Column) (int, error) {
	hasA, hasB := i < len(t.columns), j < len(other.columns)
	switch {
	case t.layout.Indices != nil && hasA && hasB:
		return cmp.Compare(t.layout.Indices[i], other.layout.Indices[j]), nil
	case t.layout.Indices != nil:
		return cmp.Compare(len(other.columns)-j, len(t.columns)-i), nil
	case t.layout.Columns == nil && hasA && hasB:
		return 0, nil
	case t.layout.Columns == nil:
		return 0, errOtherColumns
	}
	var a, b Column
	if hasA {
		a = t.layout.Columns[i]
	}
	if hasB {
		b = other.layout.Columns[j]
	}
	continues := func(c Column) bool {
		return c.Kind == Indicator && len(merged) > 0 && merged[len(merged)-1].Name == c.Name
	}
	switch {
	case hasA && hasB && a.Name == b.Name && a.Kind == b.Kind:
		return cmp.Compare(a.Category, b.Category), nil
	case continues(a):
		return -1, nil
	case continues(b):
		return 1, nil
	}
	return 0, fmt.Errorf("%w: look at %q", errOtherColumns, cmp.Or(a.Name, b.Name))
}

// Layout describes the columns of all the rows.
func (t *Totals) Layout() Layout { return t.layout }

// Schema returns what [Fit] would for all the rows, up to rounding.
func (t *Totals) Schema(scale Scale) (*Schema, error) {
	if t.weight == 0 {
		return nil, errNoRows
	}
	t = t.shown()
	return fitSchema(t.layout, len(t.columns), t.sparse, scale, t.gaps, func() *Totals { return t })
}

// Variances returns [Rows.Variances] of all the rows under their [Totals.Schema].
// It reports false if the schema puts them on a sphere, which totals of columns cannot follow.
func (t *Totals) Variances(s *Schema) (variances []float64, ok bool) {
	_, spread := s.Scaling()
	columns, _, _ := t.shown().filled(len(s.strays) > 0)
	for j, c := range columns {
		variances = append(variances, (c.deviation/spread[j])*(c.deviation/spread[j]))
	}
	return variances, s.scale != ScaleUnit && s.latitude < 0
}

// MarshalBinary returns the form that [Totals.UnmarshalBinary] reads. The error is always nil.
func (t *Totals) MarshalBinary() ([]byte, error) {
	b := t.layout.appendBinary(appendFlag(appendFlag(appendCount(nil, len(t.columns)), t.sparse), t.gaps))
	numbers, summaries := []float64{t.weight}, slices.Concat(t.columns, t.sphere[:])
	for _, e := range t.ends {
		summaries = append(summaries, e.low, e.inner, e.high)
	}
	b = appendCount(b, len(t.ends))
	for _, c := range summaries {
		b, numbers = appendFlag(b, c.binary), append(numbers, c.low, c.high, c.mean, c.deviation, c.weight)
	}
	return appendSample(appendNumbers(b, numbers), t.sample), nil
}

// UnmarshalBinary replaces the totals by those in b.
func (t *Totals) UnmarshalBinary(b []byte) error {
	d := &decoder{rest: b}
	n := d.count()
	out := Totals{sparse: d.flag(), gaps: d.flag(), layout: d.layout(n)}
	columns := make([]summary, n+3+3*d.upTo(len(out.layout.withMedians())))
	for j := range columns {
		columns[j].binary = d.flag()
	}
	numbers := d.numbers()
	out.sample = d.sample(len(out.layout.withMedians()))
	d.require(len(numbers) == 1+5*len(columns) && numbers[0] >= 0)
	if err := d.finish(); err != nil {
		return err
	}
	for j := range columns {
		c, v := &columns[j], numbers[1+5*j:]
		c.low, c.high, c.mean, c.deviation, c.weight = v[0], v[1], v[2], v[3], v[4]
	}
	out.weight, out.columns, out.sphere = numbers[0], columns[:n], [3]summary(columns[n:])
	for e := range slices.Chunk(columns[n+3:], 3) {
		out.ends = append(out.ends, ends{e[0], e[1], e[2]})
	}
	*t = out
	return nil
}
