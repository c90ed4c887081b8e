package dataset

import (
	"errors"
	"math"
	"slices"
)

// WithMissing returns rows that lack some cells: for each row, those of the listed columns, which ascend and hold 0.
// A text field is listed by its first category. A [Schema] fills the cells from the rows that it was fitted to.
func WithMissing[R ~rowsFields](rows *R, columns [][]int32) (*R, error) {
	x := RowsOf(rows)
	invalid := func(row []int32) bool {
		return len(row) > 0 && (row[0] < 0 || int(row[len(row)-1]) >= x.columns || !slices.IsSorted(row))
	}
	if len(columns) != x.count || x.IsSparse() && x.layout.Columns == nil || slices.ContainsFunc(columns, invalid) {
		return nil, errors.New("the missing cells are not cells of a table with these rows and columns")
	}
	out := *x
	out.gaps = columns
	return recast[R](&out), nil
}

// HasMissing reports whether some cells may be missing. They read as 0 until [Schema.Apply] fills them.
func (x *Rows) HasMissing() bool { return x.gaps != nil }

// MissingIn lists the columns of the missing cells of row i, as [WithMissing] takes them. It must not be changed.
func (x *Rows) MissingIn(i int) []int32 {
	if x.gaps == nil {
		return nil
	}
	return x.gaps[i]
}

// At returns the value of column j.
func (r Row) At(j int) float64 {
	if cell := r.cell(j); cell != nil {
		return *cell
	}
	return 0
}

// at returns one cell, or NaN if it is missing.
func (x *Rows) at(i, j int) float64 {
	switch _, missing := slices.BinarySearch(x.MissingIn(i), int32(j)); {
	case missing:
		return math.NaN()
	case !x.narrow.IsEmpty():
		return float64(x.narrow.Row(i)[j])
	case !x.single.IsEmpty():
		return float64(x.single.Row(i)[j])
	}
	return x.Row(i).At(j)
}

func (x *Rows) column(j int) []float64 {
	values := make([]float64, x.count)
	for i := range values {
		values[i] = x.at(i, j)
	}
	return values
}

// summarizePresent describes the values that are not NaN. It overwrites the others.
func summarizePresent(values, weights []float64) summary {
	present := make([]float64, len(values))
	for i, v := range values {
		if present[i] = WeightOf(weights, i); math.IsNaN(v) {
			values[i], present[i] = 0, 0
		}
	}
	x, _ := FromFlat(len(values), 1, values) // They are finite now.
	return x.summarize(present)[0]
}

// filled returns the summaries that the columns have once their missing cells are filled, and what with:
// the median under [MissingFill], or else the mean, which for a category is its share of the rows that have one.
// If it is asked to, it leaves strays out of both, and returns some.
func (t *Totals) filled(dropsStrays bool) (columns []summary, fills []float64, strays map[int]float64) {
	columns, fills = slices.Clone(t.columns), make([]float64, len(t.columns))
	if dropsStrays {
		strays = t.dropStrays(columns)
	}
	present := map[string]float64{} // the share of rows, by text field
	for j, c := range t.layout.Columns {
		if c.Kind == Indicator {
			present[c.Name] += columns[j].mean
		}
	}
	for j, c := range columns {
		fills[j] = c.mean
	}
	if t.layout.Missing == MissingFill {
		for c, j := range t.layout.withMedians() {
			fills[j] = t.median(c, fills[j])
		}
	}
	for j, c := range columns {
		if t.layout.kind(j) == Indicator {
			if share := present[t.layout.Columns[j].Name]; t.gaps && share > 0 {
				fills[j] = min(1, c.mean/share)
				columns[j].deviation = math.Sqrt(share * fills[j] * (1 - fills[j]))
			}
			continue
		}
		if c.isRounding() {
			columns[j] = constant(c.mean, t.weight)
		} else {
			columns[j] = c.merged(constant(fills[j], t.weight-t.columns[j].weight))
		}
	}
	return columns, fills, strays
}
