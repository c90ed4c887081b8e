package data

import (
	"errors"

	"github.com/mercer-kernels/mercer/internal/dataset"
)

// A Scale is a way to bring columns to comparable sizes. It prints, and marshals as text, by its name, such as "standard".
type Scale = dataset.Scale

// The scalings. Those that shift a column make sparse rows dense.
const (
	ScaleDefault  = dataset.ScaleDefault  // for a table, ScaleStandard without regard to stray values such as −9999; else ScaleNone
	ScaleNone     = dataset.ScaleNone     // the values as they are
	ScaleStandard = dataset.ScaleStandard // mean 0 and variance 1, but for 0/1 and embedding columns
	ScaleMinMax   = dataset.ScaleMinMax   // the range [0, 1]
	ScaleUnit     = dataset.ScaleUnit     // each row divided by its length; a row of zeros stays zero
	ScaleLearn    = dataset.ScaleLearn    // ScaleStandard, as the start for a learner of a scale for each column
	ScaleRotate   = dataset.ScaleRotate   // ScaleStandard, as the start for a learner of a linear map, which it writes into the formula
)

// A Schema records the training columns and the scaling fitted to them, and brings any later rows
// into the same coordinates. It is immutable and safe for concurrent use.
type Schema dataset.Schema

// Fit fits a scaling to the training rows, and returns them scaled. A row of weight k counts k times, and nil weights are all 1.
// What fills a missing cell is fitted too, so rows that are held out by a weight of 0 have no part in it.
func Fit(x *Rows, weights []float64, scale Scale) (*Schema, *Rows, error) {
	s, scaled, err := dataset.Fit(x.inner(), weights, scale)
	return (*Schema)(s), (*Rows)(scaled), err
}

// Apply returns x in the coordinates of the scaled training rows, stored as those are, and with its missing
// cells filled. It shares the values of x if they do not change. No row's result depends on the other rows.
//
// Columns are matched by name if both sides have names, by index if both have indices, and otherwise
// by position; the first position is index 1, or 0 if the training rows used that. Indices and
// categories that training never saw are zero in every training row, so a kernel depends only on their
// joint length. That length goes into one more column after [Schema.Columns], present when needed.
func (s *Schema) Apply(x *Rows) (*Rows, error) {
	scaled, err := (*dataset.Schema)(s).Apply(x.inner())
	if errors.Is(err, dataset.ErrNoFills) {
		err = &InputError{Problem: err.Error(), Options: []string{"Missing"}}
	}
	return (*Rows)(scaled), err
}

// Columns returns the number of coordinates of a scaled training row. A latitude and a longitude make three.
func (s *Schema) Columns() int { return (*dataset.Schema)(s).Columns() }

// Scale returns the scaling that was fitted, which is never [ScaleDefault].
func (s *Schema) Scale() Scale { return (*dataset.Schema)(s).Scale() }
