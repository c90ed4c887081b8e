package kpca_test

import (
	"context"
	"fmt"
	"log"
	"math"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/kpca"
	"github.com/mercer-kernels/mercer/resource"
)

// byDecomposition returns the leading eigenvalues of the centred K, and the coordinates of test rows.
func byDecomposition(k *kernel.Kernel, x, test *data.Rows, count int) (values, coordinates []float64) {
	n, full := x.Len(), fittest.Gram(k, x, x)
	means := make([]float64, n)
	for i := range means {
		means[i] = stat.Mean(full.RawRowView(i), nil)
	}
	centre := func(m *mat.Dense) *mat.Dense {
		for i := range m.RawMatrix().Rows {
			row := m.RawRowView(i)
			floats.Sub(row, means)
			floats.AddConst(-stat.Mean(row, nil), row)
		}
		return m
	}
	var eigen mat.EigenSym
	var vectors, projected mat.Dense
	eigen.Factorize(mat.NewSymDense(n, centre(full).RawMatrix().Data), true)
	eigen.VectorsTo(&vectors)
	axes, all := mat.NewDense(n, count, nil), eigen.Values(nil)
	for c := range count {
		v := mat.Col(nil, n-1-c, &vectors)
		values = append(values, all[n-1-c])
		floats.Scale(math.Copysign(1/math.Sqrt(values[c]), slices.Max(v)+slices.Min(v)), v)
		axes.SetCol(c, v)
	}
	projected.Mul(centre(fittest.Gram(k, test, x)), axes)
	return values, projected.RawMatrix().Data
}

func TestComponentsMatchAFullDecomposition(t *testing.T) {
	test := fittest.Normals(2, 20, 3)
	for _, c := range []struct {
		formula string
		rows    int
		memory  []int64
	}{{"rbf(gamma=0.3)", 6, []int64{0}}, {"-r", 70, []int64{0}}, {"laplace(gamma=0.3)", 500, []int64{0, 2_500_000}}} {
		if testing.Short() && c.rows > 100 {
			continue
		}
		k, x := kernel.MustParse(c.formula), fittest.Normals(1, c.rows, 3)
		values, want := byDecomposition(k, x, test, 4)
		for _, memory := range c.memory {
			m := fittest.Reloaded(t, fittest.Must(kpca.Fit(resource.With(t.Context(), resource.Options{Memory: memory}), k, x, kpca.Options{Components: 4})))
			fittest.Near(t, c.formula+" eigenvalues", m.Summary().Eigenvalues, values, 1e-8)
			fittest.Near(t, c.formula, fittest.Values(t, m, test), want, 1e-5)
		}
	}
}

func sizes(v []float64) []float64 {
	for i := range v {
		v[i] = math.Abs(v[i])
	}
	return v
}

func TestBasesThatSpanTheRowsAreExact(t *testing.T) {
	x, test := fittest.Normals(1, 60, 3), fittest.Normals(2, 20, 3)
	for formula, choice := range map[string]basis.Choice{"laplace(gamma=1)": {Points: x}, "(1+t)^2": {}, "abs(1+t)^2": {Size: 30, Select: basis.Pivoted}} {
		k, opts := kernel.MustParse(formula), kpca.Options{Components: 3, Basis: choice}
		_, want := byDecomposition(k, x, test, 3)
		fittest.Near(t, formula, sizes(fittest.Values(t, fittest.Must(kpca.Fit(t.Context(), k, x, opts)), test)), sizes(want), 1e-5)
		fittest.Near(t, formula+" streamed", sizes(fittest.Values(t, fittest.Must(kpca.FitStream(t.Context(), k, fittest.Stream(x, nil, 25), opts)), test)), want, 1e-5)
	}
}

func TestWeightsAreCopies(t *testing.T) {
	x, test, weights := fittest.Normals(1, 40, 3), fittest.Normals(2, 20, 3), fittest.Weights(40)
	fittest.Near(t, "components", fittest.Values(t, fittest.Must(kpca.Fit(t.Context(), nil, x, kpca.Options{Weights: weights})), test),
		fittest.Values(t, fittest.Must(kpca.Fit(t.Context(), nil, x.Select(fittest.Copies(weights)), kpca.Options{})), test), 1e-5)
}

func TestComponentsBeyondTheRankAreZero(t *testing.T) {
	for _, formula := range []string{"linear", "(s^2 + r^4 - r^4 - s^2) + t"} {
		var note string
		x := fittest.Normals(1, 30, 2)
		ctx := resource.With(t.Context(), resource.Options{Note: func(s string) { note = s }})
		m := fittest.Must(kpca.Fit(ctx, kernel.MustParse(formula), x, kpca.Options{Components: 4}))
		if got := fittest.Values(t, m, x)[:4]; got[1] == 0 || got[2] != 0 || got[3] != 0 || !strings.Contains(note, "span 2") {
			t.Errorf("%s: got %v, and the note %q", formula, got, note)
		}
	}
}

func BenchmarkFit(b *testing.B) {
	x := fittest.Normals(1, 10_000, 32)
	for b.Loop() {
		fittest.Must(kpca.Fit(b.Context(), nil, x, kpca.Options{Components: 10}))
	}
}

func ExampleFit() {
	x, _ := data.FromSlices([][]float64{{0, 0}, {3, 4}, {6, 8}})
	m, err := kpca.Fit(context.Background(), kernel.MustParse("linear"), x, kpca.Options{Components: 1})
	if err != nil {
		log.Fatal(err)
	}
	p, _ := m.PredictRow([]float64{9, 12})
	fmt.Printf("%.1f\n", p.Value)
	// Output: 10.0
}
