// Package fittest holds what the tests of ridge, gp and kpca share: seeded data, and kernel matrices
// computed one entry at a time.
package fittest

import (
	"iter"
	"math"
	"math/rand/v2"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// Must returns v, and panics at an error.
func Must[V any](v V, err error) V {
	if err != nil {
		panic(err)
	}
	return v
}

// Normals returns rows of standard normal numbers.
func Normals(seed uint64, rows, columns int) *data.Rows {
	rng, values := rand.New(rand.NewPCG(seed, 1)), make([]float64, rows*columns)
	for i := range values {
		values[i] = rng.NormFloat64()
	}
	return Must(data.FromFlat(rows, columns, values))
}

// Wave returns a smooth function of the first two columns, plus noise of a standard deviation.
func Wave(x *data.Rows, noise float64) []float64 {
	rng, y := rand.New(rand.NewPCG(uint64(x.Len()), 2)), make([]float64, x.Len())
	for i := range y {
		v := x.Row(i).Value
		y[i] = 3 + math.Sin(2*v[0]) + v[1]*v[1]/2 + noise*rng.NormFloat64()
	}
	return y
}

// Weights returns 1, 2, 3, 1, 2, 3 and so on.
func Weights(n int) []float64 {
	weights := make([]float64, n)
	for i := range weights {
		weights[i] = float64(1 + i%3)
	}
	return weights
}

// Copies lists each row as many times as its whole weight.
func Copies(weights []float64) (rows []int) {
	for i, w := range weights {
		for range int(w) {
			rows = append(rows, i)
		}
	}
	return rows
}

// Gram returns the kernel values between dense rows.
func Gram(k *kernel.Kernel, x, z *data.Rows) *mat.Dense {
	g := mat.NewDense(x.Len(), z.Len(), nil)
	g.Apply(func(i, j int, _ float64) float64 { return k.Eval(x.Row(i).Value, z.Row(j).Value) }, g)
	return g
}

// Stream gives the rows and any targets in batches of a size.
func Stream(x *data.Rows, y []float64, size int) data.Stream {
	return func(*data.Schema) iter.Seq2[*data.Set, error] {
		return func(yield func(*data.Set, error) bool) {
			for from := 0; from < x.Len(); from += size {
				to := min(x.Len(), from+size)
				set := &data.Set{Rows: x.Slice(from, to)}
				if y != nil {
					set.Target = data.Numbers(y[from:to])
				}
				if !yield(set, nil) {
					return
				}
			}
		}
	}
}

// Values returns a model's outputs.
func Values(t testing.TB, m *model.Model, x *data.Rows) []float64 {
	return Must(m.Predict(t.Context(), x, model.Options{Decision: true})).Values
}

// Near fails the test unless two lists agree to within a tolerance.
func Near(t testing.TB, what string, got, want []float64, tolerance float64) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: got %d values, want %d", what, len(got), len(want))
	}
	for i := range want {
		if !(math.Abs(got[i]-want[i]) <= tolerance) {
			t.Errorf("%s, value %d: got %.12g, want %.12g ± %g", what, i, got[i], want[i], tolerance)
			return
		}
	}
}

// RMSE returns the root of the mean squared difference.
func RMSE(got, want []float64) (sum float64) {
	for i := range want {
		sum += (got[i] - want[i]) * (got[i] - want[i])
	}
	return math.Sqrt(sum / float64(len(want)))
}

// Reloaded returns a model as it is after saving and loading.
func Reloaded(t testing.TB, m *model.Model) *model.Model {
	path := t.TempDir() + "/model"
	if err := m.Save(path); err != nil {
		t.Fatal(err)
	}
	return Must(model.Load(path))
}
