package marginal

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/internal/fit/solve"
	"github.com/mercer-kernels/mercer/kernel"
)

func TestGradientsMatchFiniteDifferences(t *testing.T) {
	x := fittest.Normals(1, 40, 3)
	x = data.Concat(x, x.Slice(0, 2)) // Equal rows meet the poles of the slopes.
	schema, _, _ := data.Fit(x, nil, data.ScaleLearn)
	for _, formula := range []string{
		"rbf(gamma=g)", "laplace(gamma=g)", "matern(nu=2.5, length=l) + c*linear", "exp(-(r/l)^(2/(1+p)))", "(1 + r^2/a)^(-a)",
		"poly(degree=2, gamma=g, coef0=c)", "arccos(order=1) + c", "ntk(depth=4)", "ntk(depth=20)", "exp(-c*theta)", "s*rbf(gamma=g)",
	} {
		for _, given := range []Variances{{}, {Noise: new(0.3)}, {Amplitude: new(2.0)}} {
			rows := solve.Batch{Rows: x, Targets: [][]float64{fittest.Wave(x, 0.2)}, Weights: fittest.Weights(x.Len())}
			s := fittest.Must(newSpace(kernel.MustParse(formula), schema, &rows, Options{Variances: given}))
			o, point := &objective{s, rows, exact(rows)}, []float64{-0.4, 0.3, -0.2, 0.1, -0.5, -0.3}[:len(s.origin)]
			_, slope, err := o.value(t.Context(), point)
			if slope == nil {
				t.Fatal(formula, err)
			}
			got, want := fittest.Must(slope(nil)), make([]float64, len(point))
			for i := range point {
				const step = 1e-4
				for _, sign := range []float64{1, -1} {
					moved := slices.Clone(point)
					moved[i] += sign * step
					value, _, _ := o.value(t.Context(), moved)
					want[i] += sign * value / (2 * step)
				}
			}
			fittest.Near(t, formula, got, want, 1e-4*floats.Norm(want, math.Inf(1)))
		}
	}
}
