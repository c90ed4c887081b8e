package data

import (
	"fmt"
	"slices"
	"strings"
)

// A Scale is a way to bring columns to comparable sizes.
type Scale uint8

// The scalings. Those that shift a column make sparse rows dense.
const (
	ScaleDefault  Scale = iota // ScaleStandard for a table read from a file, else ScaleNone
	ScaleNone                  // the values as they are
	ScaleStandard              // mean 0 and variance 1, but for 0/1 and embedding columns
	ScaleMinMax                // the range [0, 1]
	ScaleUnit                  // each row divided by its length; a row of zeros stays zero
	ScaleLearn                 // ScaleStandard, as the start for a learner that calls [Schema.Stretched]
	ScaleRotate                // ScaleStandard, as the start for a learner of a linear map, which it writes into the formula
)

var scaleNames = []string{"default", "none", "standard", "minmax", "unit", "learn", "rotate"}

// String returns the name that [Scale.UnmarshalText] reads.
func (s Scale) String() string {
	if int(s) >= len(scaleNames) {
		return fmt.Sprintf("Scale(%d)", uint8(s))
	}
	return scaleNames[s]
}

// IsLearned reports whether a learner has to finish the scaling.
func (s Scale) IsLearned() bool { return s == ScaleLearn || s == ScaleRotate }

// MarshalText returns the scaling's name.
func (s Scale) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a scaling's name.
func (s *Scale) UnmarshalText(text []byte) error {
	i := slices.Index(scaleNames, string(text))
	if i < 0 {
		return fmt.Errorf("unknown scaling %q: choose from %s", text, strings.Join(scaleNames[1:], ", "))
	}
	*s = Scale(i)
	return nil
}
