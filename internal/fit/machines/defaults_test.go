package machines

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

func TestAStrayTargetChangesLittle(t *testing.T) {
	for _, kind := range []Type{SVR, NuSVR} {
		for _, stray := range []float64{9999, -1e15, 1e300} {
			x, y := overlapping(1, 200, 1, 1)
			for i := range y {
				y[i] = math.Sin(x.Row(i).Value[0])
			}
			y[7] = stray
			m, err := Fit(t.Context(), nil, x, data.Numbers(y), Options{Type: kind})
			if err != nil {
				t.Fatalf("%s with %v: %v", kind, stray, err)
			}
			for _, at := range []float64{-1, 0, 0.5} {
				if p, _ := m.PredictRow([]float64{at}); !(math.Abs(p.Value-math.Sin(at)) < 0.1) {
					t.Errorf("%s with %v predicts %v at %v", kind, stray, p.Value, at)
				}
			}
		}
	}
}

func TestOneClassNoticesAColumnThatWasConstant(t *testing.T) {
	x, _ := data.FromSlices([][]float64{{0, 5}, {1, 5}, {1, 5}, {2, 5}})
	m, err := Fit(t.Context(), nil, x, data.Target{}, Options{Type: OneClass, Nu: 0.2, Scale: data.ScaleStandard})
	if err != nil {
		t.Fatal(err)
	}
	if p, err := m.PredictRow([]float64{1, 25}); err != nil || p.Class != 0 {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestNuBoundsTheOutliers(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for _, c := range []struct {
		formula string
		levels  int // of each column
		nu      float64
	}{{"rbf", 1, 0.5}, {"rbf", 2, 0.05}, {"rbf", 3, 0.2}, {"rbf(gamma=1)", 1000, 0.1}, {"rbf(gamma=1)", 1000, 0.004}} {
		rows := make([][]float64, 500)
		for i := range rows {
			rows[i] = []float64{float64(rng.IntN(c.levels)), float64(rng.IntN(c.levels))}
		}
		x, _ := data.FromSlices(rows)
		m, err := Fit(t.Context(), kernel.MustParse(c.formula), x, data.Target{}, Options{Type: OneClass, Nu: c.nu})
		if err != nil {
			t.Fatal(err)
		}
		p, _ := m.Predict(t.Context(), x, model.Options{})
		outside := len(slices.DeleteFunc(p.Class, func(class int) bool { return class == 1 }))
		if far, _ := m.PredictRow([]float64{-50, -50}); float64(outside) > c.nu*500 || far.Class != 0 {
			t.Errorf("%+v: %d rows are outside, and a far one has the value %v", c, outside, far.Value)
		}
	}
}

// At so small a cost every coefficient lies at its bound, and any intercept within about ±1 is optimal. The middle is wanted.
func TestRoundingDoesNotMoveTheIntercept(t *testing.T) {
	const cost = 0.003
	for seed := range uint64(50) {
		rng := rand.New(rand.NewPCG(seed, 1))
		var rows [][]float64
		var y, weights []float64
		for range 100 {
			weight := float64(1+rng.IntN(7)) / 10
			rows, y, weights = append(rows, []float64{rng.NormFloat64() + 1}, []float64{rng.NormFloat64()}), append(y, 1, -1), append(weights, weight, weight)
		}
		highest, lowest := math.Inf(-1), math.Inf(1) // of the positive rows, and of the negative
		for i, row := range rows {
			sum := 0.0
			for j, other := range rows {
				sum += cost * weights[j] * y[j] * gaussian.between(row, other)
			}
			if y[i] > 0 {
				highest = max(highest, sum)
			} else {
				lowest = min(lowest, sum)
			}
		}
		x, _ := data.FromSlices(rows)
		m, err := Fit(t.Context(), kernel.MustParse(gaussian.formula), x, data.Numbers(y), Options{Cost: cost, Weights: weights, Scale: data.ScaleNone})
		if err != nil {
			t.Fatal(err)
		}
		if got, want := fitted.Of(m).Bias[0], -(highest+lowest)/2; !(math.Abs(got-want) < 1e-3) {
			t.Errorf("seed %d: the intercept is %v, want %v", seed, got, want)
		}
	}
}

func TestAThinMarginIsNotBlamedOnOverlap(t *testing.T) {
	x, y := overlapping(1, 300, 6, 2)
	k, opts := kernel.MustParse("rbf(gamma=0.0001)"), Options{Type: NuSVC, Tolerance: 1e-6}
	if _, err := Fit(t.Context(), k, x, data.Numbers(y), opts); err != nil {
		t.Fatal(err)
	}
	opts.Tolerance = 1e-12
	if _, err := Fit(t.Context(), k, x, data.Numbers(y), opts); err == nil || !strings.Contains(err.Error(), "too thin for a tolerance") {
		t.Errorf("a margin that suffices at a looser tolerance gives %v", err)
	}
}
