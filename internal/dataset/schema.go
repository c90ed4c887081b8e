package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
)

// A Schema records the training columns and the scaling fitted to them, and brings any later rows
// into the same coordinates. It is immutable and safe for concurrent use.
//
// Input column j becomes coordinate j, as (x − shift[j]) / spread[j]. A latitude and a longitude
// become the first two coordinates of a point on the sphere, and its third follows the others.
type Schema schemaFields

type schemaFields = struct {
	layout        Layout
	inputs        int
	scale         Scale     // never ScaleDefault
	sparse        bool      // the storage of scaled rows
	shift, spread []float64 // for each coordinate; both nil for 0 and 1
	fills         []float64 // for each input, what a missing cell becomes; or nil
	low, high     []float64 // for each input, its range in training; or nil
	ignored       []int     // the inputs that are taken to be low, whatever they are; ascending

	latitude, longitude int     // their columns, or -1
	stored              []int32 // of a sparse table: the coordinates that are not categories

	strays map[int]float64 // by column, as [Schema.Strays] describes, and never saved

	warps  map[int]warp // for some coordinates
	parted bool         // as [Parted] describes, and never saved
	cuts   []uint64
	texts  []int32 // if it is parted, the first column of each text field
}

var errNoRows = errors.New("there are no rows to learn from")

// Fit fits a scaling to the training rows, where a row of weight k counts k times and nil weights
// are all 1. It also returns the scaled rows, whose [Rows.Variances] sets a kernel's default width.
// What fills a missing cell is fitted too, so rows that are held out by a weight of 0 have no part in it.
func Fit(x *Rows, weights []float64, scale Scale) (*Schema, *Rows, error) {
	if x == nil || x.count == 0 {
		return nil, nil, errNoRows
	}
	if err := CheckWeights(weights, x.count); err != nil {
		return nil, nil, err
	}
	s, err := fitSchema(x.layout, x.columns, x.IsSparse(), scale, x.HasMissing(), func() *Totals { return x.totals(weights, scale) })
	if err != nil {
		return nil, nil, err
	}
	scaled, err := s.Apply(x)
	if err != nil {
		return nil, nil, err
	}
	return s, scaled, nil
}

// fitSchema asks for the totals only if the scaling or the filling of cells needs them.
func fitSchema(layout Layout, inputs int, sparse bool, scale Scale, gaps bool, totals func() *Totals) (*Schema, error) {
	if scale > ScaleRotate {
		return nil, fmt.Errorf("unknown scaling %d", scale)
	}
	if layout.find(Indicator) >= 0 {
		sparse = layout.hasManyCategories()
	}
	s := newSchema(layout, inputs, cmp.Or(scale, layout.Scale, ScaleNone), sparse)
	allVectors := layout.Columns != nil && !slices.ContainsFunc(layout.Columns, func(c Column) bool { return c.Kind != Embedding })
	byColumn := s.scale != ScaleNone && s.scale != ScaleUnit && (!allVectors || s.scale != ScaleStandard)
	// Arrays and embeddings are large and seldom have gaps, so their means are kept only on request.
	fills := gaps || layout.Missing >= MissingMean || layout.Header != nil && layout.Scale == ScaleStandard && !allVectors
	if !byColumn && !fills {
		return s, nil
	}
	t := totals()
	columns, values, strays := t.filled(scale == ScaleDefault)
	s.strays = strays
	if fills || layout.Header != nil {
		s.fills = values
	}
	for j := 0; j < inputs && layout.Indices == nil; j++ {
		s.low, s.high = append(s.low, columns[j].low), append(s.high, columns[j].high)
	}
	if byColumn {
		return s, s.fitColumns(columns, t.sphere)
	}
	return s, nil
}

// FitBytes bounds the memory that [Fit] takes for the scaled rows.
func FitBytes[R ~rowsFields](rows *R, scale Scale) int64 {
	x := RowsOf(rows)
	scale = cmp.Or(scale, x.layout.Scale, ScaleNone)
	if x.layout.hasManyCategories() {
		entries := x.count * (x.layout.fields() + 1)
		for _, gaps := range x.gaps {
			if slices.ContainsFunc(gaps, func(j int32) bool { return x.layout.Columns[j].Kind == Indicator }) {
				entries += x.columns
			}
		}
		return 12*int64(entries) + 8*int64(x.count)
	}
	switch named := x.layout.Columns != nil; {
	case scale == ScaleNone && x.layout.find(Latitude) < 0 && !x.HasMissing() && (!named || !x.IsSparse()):
		return 0
	case x.IsSparse() && !named && (scale == ScaleUnit || !slices.ContainsFunc(x.values, func(v float64) bool { return v < 0 || v != 1 && scale != ScaleMinMax })):
		return x.Bytes()
	}
	return 8 * int64(x.count) * int64(x.columns+2)
}

func newSchema(layout Layout, inputs int, scale Scale, sparse bool) *Schema {
	s := &Schema{
		layout: layout, inputs: inputs, scale: scale, sparse: sparse,
		latitude: layout.find(Latitude), longitude: layout.find(Longitude),
	}
	for j := 0; j < s.Columns() && sparse && layout.Columns != nil; j++ {
		if layout.kind(j) != Indicator {
			s.stored = append(s.stored, int32(j))
		}
	}
	return s
}

func (s *Schema) fitColumns(columns []summary, sphere [3]summary) error {
	s.shift, s.spread = s.Scaling()
	for j, c := range columns {
		kind := s.layout.kind(j)
		if c.low == c.high && s.low != nil && (!s.sparse || s.layout.Columns != nil) && kind != Indicator && kind != Embedding {
			s.ignored = append(s.ignored, j)
		}
		shift, spread := c.mean, c.deviation
		switch {
		case kind == Latitude || kind == Longitude || kind == Indicator || kind == Cycle:
			continue
		case s.scale == ScaleMinMax:
			shift, spread = c.low, c.high-c.low
		case c.binary || kind == Embedding:
			continue
		}
		if !(spread <= math.MaxFloat64) {
			return fmt.Errorf("%s runs from %g to %g, too wide to scale: use a larger unit", s.describe(j), c.low, c.high)
		}
		s.shift[j], s.spread[j] = shift, cmp.Or(spread, 1)
		s.sparse = s.sparse && (shift == 0 || s.layout.hasManyCategories())
	}
	if s.latitude >= 0 && s.inputs > 2 {
		s.fitSphere(sphere)
	}
	if !s.sparse {
		s.stored = nil
	}
	if !slices.ContainsFunc(s.shift, func(v float64) bool { return v != 0 }) &&
		!slices.ContainsFunc(s.spread, func(v float64) bool { return v != 1 }) {
		s.shift, s.spread = nil, nil
	}
	return nil
}

// fitSphere makes a place count as much as two other columns, however small the region.
// Its three coordinates share one spread, which keeps the map's shape.
func (s *Schema) fitSphere(sphere [3]summary) {
	spread := math.Hypot(math.Hypot(sphere[0].deviation, sphere[1].deviation), sphere[2].deviation) / math.Sqrt2
	if s.scale == ScaleMinMax {
		spread = max(sphere[0].high-sphere[0].low, sphere[1].high-sphere[1].low, sphere[2].high-sphere[2].low)
	}
	if spread <= roundingError {
		spread = 1
	}
	for k, j := range []int{s.latitude, s.longitude, s.inputs} {
		s.shift[j], s.spread[j] = sphere[k].mean, spread
	}
}

// Stretched returns a schema that also multiplies each coordinate by a positive factor,
// before any division by the row's length.
func Stretched[S ~schemaFields](schema *S, factors []float64) (*S, error) {
	s := SchemaOf(schema)
	if len(factors) != s.Columns() {
		return nil, fmt.Errorf("there are %d factors for %d columns", len(factors), s.Columns())
	}
	out := *s
	out.shift, out.spread = s.Scaling()
	out.warps = nil
	for j, f := range factors {
		if out.spread[j] /= f; !(out.spread[j] > 0 && out.spread[j] <= math.MaxFloat64) {
			return nil, fmt.Errorf("%s cannot be stretched by %g", s.describe(j), f)
		}
	}
	return recast[S](&out), nil
}

// Ignores reports whether input j is taken to have its training value, whatever a row says. That is so for
// a scaled column that was constant in training, from which a supervised model has learned nothing.
func (s *Schema) Ignores(j int) bool {
	_, found := slices.BinarySearch(s.ignored, j)
	return found
}

// Unsupervised returns a schema that ignores no input. To a model of the rows themselves,
// a new value in a constant column is news.
func Unsupervised[S ~schemaFields](s *S) *S {
	out := *SchemaOf(s)
	out.ignored = nil
	return recast[S](&out)
}

// Layout describes the training columns.
func (s *Schema) Layout() Layout { return s.layout }

// Inputs returns the number of training columns.
func (s *Schema) Inputs() int { return s.inputs }

// Columns returns the number of coordinates of a scaled training row.
func (s *Schema) Columns() int {
	if s.latitude >= 0 {
		return s.inputs + 1
	}
	return s.inputs
}

// Scale returns the scaling that was fitted, which is never [ScaleDefault].
func (s *Schema) Scale() Scale { return s.scale }

// Scaling returns copies of the numbers that make coordinate j: (x − shift[j]) / spread[j].
func (s *Schema) Scaling() (shift, spread []float64) {
	if s.spread == nil {
		return make([]float64, s.Columns()), slices.Repeat([]float64{1}, s.Columns())
	}
	return slices.Clone(s.shift), slices.Clone(s.spread)
}

// Fills returns what a missing cell becomes, for each input of a table. It is nil for other rows,
// and for an unscaled array or embedding unless that was read with [MissingMean].
func (s *Schema) Fills() []float64 { return slices.Clone(s.fills) }

// Range returns the least and the greatest value of each input in training, or nil if they were not kept.
// The slices must not be changed.
func (s *Schema) Range() (low, high []float64) { return s.low, s.high }

// IsSparse reports whether scaled rows are stored sparsely.
func (s *Schema) IsSparse() bool { return s.sparse }

// IsIdentity reports whether the schema leaves every value as it is.
func (s *Schema) IsIdentity() bool {
	return s.spread == nil && s.ignored == nil && s.latitude < 0 && s.scale != ScaleUnit
}

// describe names coordinate j for a message.
func (s *Schema) describe(j int) string {
	switch {
	case j < len(s.layout.Columns):
		return fmt.Sprintf("column %q", s.layout.Columns[j].Name)
	case j < len(s.layout.Indices):
		return fmt.Sprintf("index %d", s.layout.Indices[j])
	}
	return fmt.Sprintf("column %d", j+1)
}
