package labelset_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset/labelset"
)

func TestClassesOrQuantity(t *testing.T) {
	for _, c := range []struct {
		values, step, copies int
		classes              bool
	}{{30, 1, 2, true}, {31, 1, 9, false}, {25, 1, 1, false}, {2, 2, 1, true}, {2, 700, 1, false}, {8, 100, 4, false}, {8, 100, 5, true}} {
		var y []float64
		var batches labelset.Tally
		for k := range c.values {
			y = append(y, float64(k*c.step))
		}
		for range c.copies {
			batches.Add(data.Numbers(append(y, 0.5)), append(slices.Repeat([]float64{1}, c.values), 0))
		}
		if whole := labelset.Of(data.Numbers(slices.Repeat(y, c.copies)), nil).IsCategorical(); whole != c.classes || batches.IsCategorical() != c.classes {
			t.Errorf("%+v: %v whole, %v in batches", c, whole, batches.IsCategorical())
		}
	}
	numbers := data.Numbers([]float64{1, 2.5})
	if !labelset.HasFraction(numbers, nil) || labelset.HasFraction(numbers, []float64{1, 0}) || labelset.HasFraction(data.Categories([]string{"1.5"}), nil) {
		t.Error("only a number that has weight can be a fraction")
	}
	var written labelset.Tally
	written.Add(data.Categories([]string{"10", "1.10", "1.1", "2"}), nil)
	if names, _, _ := written.Distinct().Classes(); fmt.Sprint(names) != "[1.1 1.10 2 10]" || !written.IsCategorical() {
		t.Errorf("the categories are %v", names)
	}
}
