package fitted

import (
	"errors"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/dataset/store"
)

// A Trend adds a linear function of some coordinates of the scaled row to a model's one output.
type Trend struct {
	Columns      []int
	Coefficients []float64
}

// A Length is how far a learned kernel reaches in one direction, in the columns' own units.
type Length struct {
	Of     string  `json:"of,omitempty"` // the parameter that is the width; without one, the distance r is 1 there
	Along  string  `json:"along"`        // a column, or a sum of columns
	Length float64 `json:"length"`
}

// Coordinates returns the columns, and none for a nil trend.
func (t *Trend) Coordinates() []int {
	if t == nil {
		return nil
	}
	return t.Columns
}

// Sum returns that of the trend's coordinates of a row, each times a coefficient.
func (t *Trend) Sum(row data.Row, coefficients []float64) (sum float64) {
	for c, j := range t.Coordinates() {
		sum += coefficients[c] * dataset.Row(row).At(j)
	}
	return sum
}

// TextFields returns, for each text column whose categories are among a trend's coordinates, their positions there.
func TextFields(schema *data.Schema, coordinates []int) (fields [][]int) {
	columns, last := dataset.SchemaOf(schema).Layout().Columns, -1
	for c, j := range coordinates {
		if j >= len(columns) || columns[j].Kind != dataset.Indicator {
			continue
		}
		if last < 0 || columns[j].Name != columns[last].Name {
			fields = append(fields, nil)
		}
		fields[len(fields)-1], last = append(fields[len(fields)-1], c), j
	}
	return fields
}

// trendSection has a payload for each column: its number, and then its coefficient.
var trendSection = section{
	tag: "TRND", repeats: true,
	write: func(p *Parts, emit func([]byte)) error {
		for c, j := range p.Trend.Coordinates() {
			emit(store.Append(little.AppendUint64(nil, uint64(j)), p.Trend.Coefficients[c:c+1]))
		}
		return nil
	},
	read: func(d *decoding, payload []byte) error {
		v, err := decodeFloats(payload)
		if err != nil || len(v) != 2 {
			return errOddLength
		}
		if d.Trend == nil {
			d.Trend = &Trend{}
		}
		d.Trend.Columns = append(d.Trend.Columns, int(min(little.Uint64(payload), 1<<31-1)))
		d.Trend.Coefficients = append(d.Trend.Coefficients, v[1])
		return nil
	},
	check: func(p *Parts) error {
		if t := p.Trend; t != nil && (p.Readout != Values || len(p.Bias) != 1 || len(t.Columns) != len(t.Coefficients) || !AllFinite(t.Coefficients) ||
			slices.ContainsFunc(t.Columns, func(j int) bool { return j < 0 || j >= p.Schema.Columns() })) {
			return errors.New("the trend does not fit the model")
		}
		return nil
	},
}
