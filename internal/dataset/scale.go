package dataset

import (
	"fmt"
	"slices"
	"strings"
)

// A Scale is a way to bring columns to comparable sizes.
type Scale uint8

// The scalings, which package data describes.
const (
	ScaleDefault Scale = iota
	ScaleNone
	ScaleStandard
	ScaleMinMax
	ScaleUnit
	ScaleLearn
	ScaleRotate
)

var scaleNames = []string{"default", "none", "standard", "minmax", "unit", "learn", "rotate"}

// String returns the name that [Scale.UnmarshalText] reads.
func (s Scale) String() string {
	if int(s) >= len(scaleNames) {
		return fmt.Sprintf("Scale(%d)", uint8(s))
	}
	return scaleNames[s]
}

// IsLearned reports whether a learner has to finish a scaling.
func IsLearned(s Scale) bool { return s == ScaleLearn || s == ScaleRotate }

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
