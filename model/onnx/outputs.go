package onnx

import (
	"errors"
	"math"
	"slices"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/functions"
)

// outputs returns the model's functions g(x) of the scaled rows x, with NaN for a row that has none.
func (e *exporter) outputs(g *graph, x value) (sums value, err error) {
	var basis value
	switch {
	case e.Neighbours != nil && len(e.Neighbours.Values) > 0:
		return sums, errors.New("it predicts from each row's nearest neighbours: train it on all rows or on a basis of some size")
	case e.Features != nil:
		basis, err = e.monomials(g, x)
	case e.Points.Len() > 0 && len(e.Terms) > 0:
		basis, err = e.kernelValues(g, x)
	}
	if sums = g.operand(append(slices.Clip(e.Bias), 0)[:max(1, len(e.Bias))]); err != nil {
		return "", err
	}
	if basis != "" {
		sums = g.op("Add", e.weighted(g, basis), sums)
	}
	if t := e.Trend; t != nil {
		sums = g.op("Add", g.reduce("ReduceSum", g.op("Mul", g.columns(x, t.Columns), t.Coefficients), true), sums)
	}
	if l := e.Link; l != nil {
		sums = linked(g, sums, l.Curve, l.Slopes, l.Offsets)
	}
	for _, fault := range e.faults {
		sums = g.op("Add", sums, fault)
	}
	return sums, nil
}

// weighted sums the terms. Those that weight the same functions, as the pairs of one class do, share a product.
func (e *exporter) weighted(g *graph, basis value) value {
	var runs [][2]int
	members := map[[2]int][]int{}
	for i, term := range e.Terms {
		run := [2]int{term.From, term.From + len(term.Weights)}
		if run[0] < run[1] && members[run] == nil {
			runs = append(runs, run)
		}
		members[run] = append(members[run], i)
	}
	var parts []value
	lists, width := make([][]int, len(e.Bias)), 0
	for _, run := range runs {
		var weights []float64
		for _, i := range members[run] {
			term := e.Terms[i]
			weights, lists[term.Output], width = append(weights, term.Weights...), append(lists[term.Output], width), width+1
		}
		some := g.op("Slice", basis, run[:1], run[1:], []int{1})
		parts = append(parts, products(g, some, tensor(g, weights, len(members[run]), run[1]-run[0])))
	}
	e.holds(width + len(e.Bias))
	return g.gatherSums(g.beside(parts...), width, lists)
}

// monomials returns the explicit features of a polynomial kernel. Each is a weight times a monomial,
// so the features of a row of ones are the weights, and those of a row of twos tell the degrees.
func (e *exporter) monomials(g *graph, x value) (value, error) {
	if e.Features.Harmonics {
		return "", errors.New("its basis is of spherical harmonics: train it on a basis of rows")
	}
	basis, err := functions.OnFeatures(e.ctx, e.Kernel, *e.Features)
	if err != nil {
		return "", err
	}
	columns := e.Schema.Columns()
	weights, doubled := make([]float64, basis.Len()), make([]float64, basis.Len())
	at := func(dst []float64, v float64) error {
		return basis.FeaturesAt(dst, data.Row{Value: slices.Repeat([]float64{v}, columns)})
	}
	if err := errors.Join(at(weights, 1), at(doubled, 2)); err != nil {
		return "", err
	}
	// Layer d has the d-th factor of each monomial, or the last column, which is 1.
	one := len(e.rows.coordinates)
	var layers [][]int
	var factors []int
	for i := range weights {
		factors = nextMonomial(factors, columns, int(math.Round(math.Log2(doubled[i]/weights[i]))))
		for d, j := range factors {
			if d == len(layers) {
				layers = append(layers, slices.Repeat([]int{one}, len(weights)))
			}
			layers[d][i] = j
		}
	}
	e.holds(len(weights))
	x = g.op("Pad", x, []int{0, 0, 0, 1}, 1.0)
	features := g.op("Mul", g.columns(x, []int{one}), weights)
	for _, layer := range layers {
		features = g.op("Mul", features, g.columns(x, layer))
	}
	return features, nil
}

// nextMonomial steps the ascending columns of a monomial in lexicographic order, or starts another degree.
func nextMonomial(factors []int, columns, degree int) []int {
	if degree != len(factors) {
		return make([]int, degree)
	}
	for d := degree - 1; d >= 0; d-- {
		if factors[d] < columns-1 {
			return append(factors[:d], slices.Repeat([]int{factors[d] + 1}, degree-d)...)
		}
	}
	return factors
}
