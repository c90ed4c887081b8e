// Package spelling matches a column's name, a label or a category to the known one that it is another spelling of.
package spelling

import (
	"math"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/mercer-kernels/mercer/internal/numeric/number"
)

// Key is the same for texts that differ only in letter case, or that spell one number.
func Key(text string) string {
	v, isNumber := number.Parse(text)
	switch {
	case !isNumber:
		return strings.ToLower(text)
	case math.Abs(v) >= 1<<53: // float64 cannot tell it from its neighbours
		return strings.TrimLeft(text, "+0")
	}
	return string(number.Append(nil, v+0, 64))
}

// Truth returns the value of a boolean in any usual spelling, and whether text is one.
func Truth(text string) (value, ok bool) {
	switch Key(text) {
	case "true", "t", "yes", "y", "1", "wahr", "vrai", "verdadero":
		return true, true
	case "false", "f", "no", "n", "0", "falsch", "faux", "falso":
		return false, true
	}
	return false, false
}

// IsTrueOrFalse reports whether text is one of those two words, whose letter case never means anything.
func IsTrueOrFalse(text string) bool {
	return strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
}

// Find returns the position of text in known, or of the only one with its [Key], or of its truth value
// if known is a pair of booleans. Otherwise it returns -1.
func Find(known []string, text string) int {
	if k := slices.Index(known, text); k >= 0 {
		return k
	}
	key := Key(text)
	fits := func(other string) bool { return Key(other) == key }
	if k := slices.IndexFunc(known, fits); k >= 0 && !slices.ContainsFunc(known[k+1:], fits) {
		return k
	}
	if value, ok := Truth(text); ok && len(known) == 2 {
		first, isFirst := Truth(known[0])
		second, isSecond := Truth(known[1])
		if isFirst && isSecond && first != second {
			return slices.Index([]bool{first, second}, value)
		}
	}
	return -1
}

// NameKey returns the form in which names are compared: without case or stray spaces, and
// with accents composed.
func NameKey(name string) string {
	return strings.ToLower(strings.Join(strings.Fields(norm.NFC.String(name)), " "))
}

// FindName returns the position of name in names, or -1. An exact match wins over one by [NameKey].
func FindName(names []string, name string) int {
	if j := slices.Index(names, name); j >= 0 {
		return j
	}
	key := NameKey(name)
	return slices.IndexFunc(names, func(other string) bool { return NameKey(other) == key })
}
