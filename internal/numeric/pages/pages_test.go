package pages

import (
	"slices"
	"testing"
)

func TestMakeGivesZerosOnEitherSideOfTheThreshold(t *testing.T) {
	for _, n := range []int{0, 1, leastBytes/8 - 1, leastBytes / 8, leastBytes/8 + 513} {
		values := Make[float64](n)
		if len(values) != n || slices.ContainsFunc(values, func(v float64) bool { return v != 0 }) {
			t.Errorf("Make(%d) has %d values, or one that is not 0", n, len(values))
		}
	}
}
