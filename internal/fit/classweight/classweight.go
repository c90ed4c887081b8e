// Package classweight turns the weights of classes into those of rows, for every classifier.
package classweight

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
)

// ErrQuantity is the error for class weights in a regression.
var ErrQuantity = errors.New("the target is a quantity, and has no classes to weight")

// Factors returns the weight of each class: the one given for its label, times, if balanced is set,
// the one that gives all classes the same share of the rows' weight. Nil weights are all 1.
func Factors(names []string, class []int, weights []float64, given map[string]float64, balanced bool) ([]float64, error) {
	factors := slices.Repeat([]float64{1}, len(names))
	for _, label := range slices.Sorted(maps.Keys(given)) {
		c, w := spelling.Find(names, label), given[label]
		if c < 0 {
			return nil, fmt.Errorf("there is a class weight for %q, but no row has that label", label)
		}
		if !(w > 0 && w <= math.MaxFloat64) {
			return nil, fmt.Errorf("the weight of class %q is %v, but must be positive", label, w)
		}
		factors[c] *= w
	}
	if !balanced {
		return factors, nil
	}
	totals := make([]float64, len(names))
	for i, c := range class {
		totals[c] += dataset.WeightOf(weights, i)
	}
	each := floats.Sum(totals) / float64(floats.Count(func(total float64) bool { return total > 0 }, totals))
	for c, total := range totals {
		if total > 0 {
			factors[c] *= each / total
		}
	}
	return factors, nil
}

// Rows returns the rows' weights times the [Factors] of their classes.
func Rows(y data.Target, weights []float64, given map[string]float64, balanced bool) ([]float64, error) {
	if err := dataset.CheckWeights(weights, y.Len()); err != nil {
		return nil, err
	}
	names, class, err := y.Classes()
	if err != nil {
		return nil, err
	}
	factors, err := Factors(names, class, weights, given, balanced)
	if err != nil {
		return nil, err
	}
	products := make([]float64, len(class))
	for i, c := range class {
		products[i] = dataset.WeightOf(weights, i) * factors[c]
	}
	return products, nil
}

// Among returns the given weights of the classes that y has. A fold can lack some.
func Among(y data.Target, given map[string]float64) map[string]float64 {
	if len(given) == 0 {
		return nil
	}
	names, _, _ := y.Classes() // The fit reports a target that has none.
	given = maps.Clone(given)
	maps.DeleteFunc(given, func(label string, _ float64) bool { return spelling.Find(names, label) < 0 })
	return given
}
