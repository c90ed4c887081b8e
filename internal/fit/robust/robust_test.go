package robust

import (
	"math"
	"slices"
	"testing"
)

// normals returns n evenly spaced quantiles of the standard normal distribution.
func normals(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = math.Sqrt2 * math.Erfinv((2*float64(i)+1)/float64(n)-1)
	}
	return values
}

func TestSpreadIgnoresAStrayValueInAnyUnit(t *testing.T) {
	for _, unit := range []float64{1e-200, 1, 1e200} {
		values := append(normals(500), 1e9)
		for i := range values {
			values[i] = (values[i] + 3) * unit
		}
		// The stray value counts as 3.9, which adds 0.03 to the variance.
		if s := SpreadOf(values, nil); math.Abs(s.Mean/unit-3) > 0.01 || math.Abs(s.Deviation/unit-1) > 0.02 || s.Core != s.Deviation {
			t.Errorf("in units of %v: %+v", unit, s)
		}
	}
	if s := SpreadOf([]float64{1, 2, 3, 4, 9999}, nil); s.Deviation > 3 {
		t.Errorf("of five values: %+v", s)
	}
}

func TestSpreadOfTiesClustersAndRounding(t *testing.T) {
	if s := SpreadOf([]float64{0, 10}, []float64{90, 10}); s.Mean != 1 || math.Abs(s.Deviation-3) > 1e-14 || s.Core != s.Deviation {
		t.Errorf("mostly zeros: %+v", s)
	}
	if s := SpreadOf(append(normals(60), slices.Repeat([]float64{1e6}, 40)...), nil); s.Deviation < 4e5 || s.Core != s.Deviation/256 {
		t.Errorf("two clusters: %+v", s)
	}
	if s := SpreadOf([]float64{0.3, math.Nextafter(0.3, 1), 0.3}, nil); s != (Spread{0.3, 1, 1}) {
		t.Errorf("rounding: %+v", s)
	}
}

func TestWeightsAreCopies(t *testing.T) {
	weighted, copied := SpreadOf([]float64{1, 7, 2, 50, 4}, []float64{3, 1, 2, 1, 0}), SpreadOf([]float64{1, 1, 1, 7, 2, 2, 50}, nil)
	if math.Abs(weighted.Mean-copied.Mean)+math.Abs(weighted.Deviation-copied.Deviation)+math.Abs(weighted.Core-copied.Core) > 1e-13 {
		t.Errorf("weights give %+v and copies %+v", weighted, copied)
	}
}
