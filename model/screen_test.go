package model_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/internal/numeric/simd"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
	"github.com/mercer-kernels/mercer/svm"
)

// Two points that mirror each other split the line at 0.3, and half the rows lie closer to it than float32 can tell.
func TestCloseVotesAreSettledInFloat64(t *testing.T) {
	const boundary = 0.3
	p := fitted.Parts{
		Kernel: kernel.MustParse("exp(-r^2)"), Readout: fitted.Votes, Classes: []string{"left", "right"},
		Terms: []gram.Term{{Weights: []float64{-1, 1}}}, Bias: []float64{0}, Precision: gram.Double, SingleError: 1e-5,
	}
	p.Schema, p.Points, _ = data.Fit(must(data.FromSlices([][]float64{{boundary - 1}, {boundary + 1}})), nil, data.ScaleNone)
	var rows [][]float64
	var want []string
	for i := range 300 {
		distance := math.Pow(10, -float64(i)/25)
		rows, want = append(rows, []float64{boundary - distance}, []float64{boundary + distance}), append(want, p.Classes...)
	}
	got := must(must(fitted.New[model.Model](p)).Predict(t.Context(), must(data.FromSlices(rows)), model.Options{}))
	if !slices.Equal(got.Labels, want) {
		t.Errorf("the labels should alternate, and end with %v", got.Labels[len(want)-20:])
	}
	clearRows := slices.Repeat(rows[:2], 300)
	if got := must(must(fitted.New[model.Model](p)).Predict(t.Context(), must(data.FromSlices(clearRows)), model.Options{})); !slices.Equal(got.Labels, want) {
		t.Errorf("with no row in doubt, the labels start with %v", got.Labels[:20])
	}
}

// Far out, the two distances differ by less than float32 can tell, and by far more than the error at the training scale.
func TestFarRowsGetTheSameLabelsTogetherAsAlone(t *testing.T) {
	p := fitted.Parts{
		Kernel: kernel.MustParse("-r^2"), Readout: fitted.Votes, Classes: []string{"left", "right"},
		Terms: []gram.Term{{Weights: []float64{-1, 1}}}, Bias: []float64{0}, Precision: gram.Double, SingleError: 1e-5,
	}
	p.Schema, p.Points, _ = data.Fit(must(data.FromSlices([][]float64{{-0.6, -0.8}, {0.6, 0.8}})), nil, data.ScaleNone)
	var rows [][]float64
	var want []string
	for i := range 600 {
		far, side := 1000+float64(i), 0.001*float64(2*(i%2)-1)
		rows, want = append(rows, []float64{0.8*far + 0.6*side, -0.6*far + 0.8*side}), append(want, p.Classes[i%2])
	}
	if got := must(must(fitted.New[model.Model](p)).Predict(t.Context(), must(data.FromSlices(rows)), model.Options{})); !slices.Equal(got.Labels, want) {
		t.Errorf("the labels should alternate, and start with %v", got.Labels[:20])
	}
}

// clouds returns rows around one centre for each class, with each value passed through shape.
func clouds(rng *rand.Rand, rows, columns, classes int, shape func(float64) float64) (x [][]float64, labels []string) {
	for i := range rows {
		row := make([]float64, columns)
		for j := range row {
			row[j] = rng.NormFloat64()
			if j%classes == i%classes {
				row[j] += 3 * math.Sqrt(float64(classes)/float64(columns)/2)
			}
			row[j] = shape(row[j])
		}
		x, labels = append(x, row), append(labels, strconv.Itoa(i%classes))
	}
	return x, labels
}

// towardsBoundary returns the rows that a bisection visits between two of different classes, down to the last digit.
func towardsBoundary(m *model.Model, a, b []float64) (visited [][]float64) {
	class := must(m.PredictRow(a)).Class
	for range 50 {
		middle := make([]float64, len(a))
		for j := range middle {
			middle[j] = (a[j] + b[j]) / 2
		}
		if must(m.PredictRow(middle)).Class == class {
			a = middle
		} else {
			b = middle
		}
		visited = append(visited, middle)
	}
	return visited
}

func TestScreenedLabelsAreThoseOfEachRowAlone(t *testing.T) {
	same := func(v float64) float64 { return v }
	_, hasHalves := simd.Halves(simd.Best())
	for seed, c := range []struct {
		formula          string
		columns, classes int
		cost             float64
		shape            func(float64) float64
		inHalves         bool
	}{
		{"rbf(gamma=0.2)", 6, 6, 100, same, false},
		{"rbf(gamma=0.2)", 6, 4, 0.1, same, false},
		{"rbf(gamma=0.01)", 40, 5, 10, func(v float64) float64 { return math.Max(0, math.Round(3*v)) }, false},
		{"rbf(gamma=0.01)", 67, 2, 10, same, true},
		{"rbf(gamma=0.01)", 64, 2, 0.01, func(v float64) float64 { return 1000 + v }, true},
		{"(1 + t/100)^3", 100, 4, 1, same, true},
		{"exp(-r/8)", 33, 3, 10, math.Exp, true},
		{"ntk(depth=1)", 48, 3, 0.1, same, true},
	} {
		rng := rand.New(rand.NewPCG(uint64(seed), 1))
		x, labels := clouds(rng, 240, c.columns, c.classes, c.shape)
		m := must(svm.Fit(t.Context(), kernel.MustParse(c.formula), must(data.FromSlices(x)), data.Labels(labels), svm.Options{Cost: c.cost}))
		rows, _ := clouds(rng, 400, c.columns, c.classes, c.shape)
		typical := len(rows)
		rows = append(append(rows, x[:20]...), make([]float64, c.columns))
		for i := range 6 {
			rows = append(rows, towardsBoundary(m, rows[i], rows[i+1])...)
			tie := rows[len(rows)-1]
			for _, factor := range []float64{1e-200, 1e-3, 1.1, 2, 1e4} {
				rows = append(rows, floats.ScaleTo(make([]float64, c.columns), factor, tie))
			}
		}
		want := make([]int, len(rows))
		for i, row := range rows {
			want[i] = must(m.PredictRow(row)).Class
		}
		all := must(data.FromSlices(rows))
		screened, inHalves, err := m.Screened(t.Context(), all)
		// These machines already predict in float32, so of two classes only 16-bit products save anything.
		if err != nil || (screened != nil) != (c.classes > 2 || hasHalves) || inHalves != (c.inHalves && hasHalves) {
			t.Fatalf("%s on %d columns: has a screen: %v; in 16 bits: %v; error %v", c.formula, c.columns, screened != nil, inHalves, err)
		}
		if screened != nil {
			if settled := len(slices.DeleteFunc(screened[:typical], func(class int) bool { return class < 0 })); settled < typical*8/10 {
				t.Errorf("%s on %d columns: the screen settles only %d of %d rows", c.formula, c.columns, settled, typical)
			}
		}
		for _, opts := range []model.Options{{}, {Evidence: true}} {
			for _, threads := range []int{1, 0} {
				got := must(m.Predict(resource.With(t.Context(), resource.Options{Threads: threads}), all, opts))
				if !slices.Equal(got.Class, want) {
					t.Errorf("%s on %d columns, %+v: the labels of a batch differ from those of its rows", c.formula, c.columns, opts)
				}
			}
		}
	}
}
