package mercer_test

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/check"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/tune"
)

func gaussians(x, y [][]float64) *data.Rows {
	values := make([][]float64, len(x))
	for i, a := range x {
		for _, b := range y {
			values[i] = append(values[i], math.Exp(-(math.Pow(a[0]-b[0], 2)+math.Pow(a[1]-b[1], 2))/2))
		}
	}
	return fittest.Must(data.FromSlices(values))
}

func TestAMatrixGivesWhatItsFormulaGives(t *testing.T) {
	const n = 90
	rng := rand.New(rand.NewPCG(1, 2))
	var x [][]float64
	var y, classes, weights []float64
	for i := range n + 10 {
		x = append(x, []float64{rng.NormFloat64(), rng.NormFloat64()})
		y, classes = append(y, math.Sin(x[i][0])+0.1*rng.NormFloat64()), append(classes, math.Round(math.Sin(x[i][0])))
		weights = append(weights, float64(i%4))
	}
	for _, opts := range []mercer.Options{
		{Method: mercer.SVC, Folds: 3}, {Method: mercer.NuSVR}, {Method: mercer.OneClass}, {Method: mercer.Ridge, Folds: 3},
		{Method: mercer.Ridge, Basis: basis.Choice{Size: 80}}, {Method: mercer.GP}, {Method: mercer.PCA}, {Method: mercer.SVR, Metric: "mae"},
	} {
		set := data.Set{Target: data.Numbers(y[:n]), Weights: weights[:n]}
		if opts.Method == mercer.SVC {
			set.Target = data.Numbers(classes[:n])
		}
		var outputs [2][]float64
		for i, rows := range [][2]*data.Rows{
			{fittest.Must(data.FromSlices(x[:n])), fittest.Must(data.FromSlices(x[n:]))}, {gaussians(x[:n], x[:n]), gaussians(x[n:], x[:n])},
		} {
			set.Rows, opts.Kernel = rows[0], kernel.MustParse([]string{"rbf(0.5)", "precomputed"}[i])
			var result *mercer.Result
			if opts.Metric == "" {
				result = trained(t, mercer.Rows(set), opts)
			} else {
				result = fittest.Must(mercer.Tune(t.Context(), mercer.Rows(set), tune.Space{}, opts))
			}
			var saved bytes.Buffer
			fittest.Must(result.WriteTo(&saved))
			outputs[i] = fittest.Must(fittest.Must(model.Read(&saved)).Predict(t.Context(), rows[1], model.Options{Decision: true})).Values
		}
		// The solvers stop within 1e-3 of the optimum.
		if !slices.EqualFunc(outputs[0], outputs[1], func(a, b float64) bool { return math.Abs(a-b) < 5e-3 }) {
			t.Errorf("%s: the formula gives %.4f, and its matrix %.4f", opts.Method, outputs[0], outputs[1])
		}
	}
}

func TestFaultyMatricesAreRefused(t *testing.T) {
	train := func(matrix [][]float64) error {
		set := data.Set{Rows: fittest.Must(data.FromSlices(matrix)), Target: data.Numbers([]float64{0.5, 1.5})}
		_, err := mercer.Train(t.Context(), mercer.Rows(set), mercer.Options{Method: mercer.SVR, Kernel: kernel.MustParse("precomputed")})
		return err
	}
	for want, matrix := range map[string][][]float64{
		"2 rows and, besides any target, 3 columns":           {{1, 0, 0}, {0, 1, 0}},
		"row 2 has 0.1 in column 1, and row 1 has 0.5 in col": {{1, 0.5}, {0.1, 1}},
	} {
		if err := train(matrix); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if err := train([][]float64{{1, 2}, {2, 1}}); !errors.As(err, new(*check.IndefiniteError)) {
		t.Errorf("an indefinite matrix gives %v", err)
	}
	if err := errors.Join(train([][]float64{{0, -2}, {-2, 0}}), train([][]float64{{1, 0.5}, {0.500001, 1}})); err != nil {
		t.Errorf("a conditionally valid matrix, or one that is symmetric up to its digits, gives %v", err)
	}
	if _, err := check.Kernel(t.Context(), kernel.MustParse("precomputed"), check.Options{}); err == nil {
		t.Error("precomputed is checked as if it were a formula")
	}
	if _, err := kernel.Parse("2*precomputed"); err == nil {
		t.Error("precomputed is taken as part of a formula")
	}
}

func TestAnyAsymmetricEntryIsNamed(t *testing.T) {
	const n = 450
	rng := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		values, i := make([]float64, n*n), 1+rng.IntN(n-1)
		for k := range n {
			values[k*n+k] = 1
		}
		j := rng.IntN(i)
		values[i*n+j] = 0.3
		set := data.Set{Rows: fittest.Must(data.FromFlat(n, n, values)), Target: data.Numbers(values[:n])}
		_, err := mercer.Train(t.Context(), mercer.Rows(set), mercer.Options{Method: mercer.SVR, Kernel: kernel.MustParse("precomputed")})
		if want := fmt.Sprintf("row %d has 0.3 in column %d", i+1, j+1); err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want %q", err, want)
		}
	}
}
