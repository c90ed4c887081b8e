package machines

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/folds"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// TestProbabilitiesApproachThePosterior uses normal classes, whose posterior is known.
func TestProbabilitiesApproachThePosterior(t *testing.T) {
	for _, c := range []struct {
		kind       Type
		n, classes int
	}{{SVC, 600, 2}, {NuSVC, 600, 2}, {SVC, 900, 3}, {SVC, 4200, 2}} {
		x, y := overlapping(4, c.n, 1, c.classes)
		trained, err := Fit(t.Context(), kernel.MustParse("linear"), x, data.Numbers(y), Options{Type: c.kind, Probability: true})
		if err != nil {
			t.Fatal(err)
		}
		var file bytes.Buffer
		_, _ = trained.WriteTo(&file)
		m, err := model.Read(&file)
		if err != nil {
			t.Fatal(err)
		}
		test, _ := overlapping(5, 500, 1, c.classes)
		p, err := m.Predict(t.Context(), test, model.Options{Probability: true})
		if err != nil {
			t.Fatal(err)
		}
		distance := 0.0
		for i := range test.Len() {
			got, want := p.Probabilities[i*c.classes:][:c.classes], make([]float64, c.classes)
			for class := range want {
				want[class] = math.Exp(-math.Pow(test.Row(i).Value[0]-2*float64(class), 2) / 2)
			}
			floats.Scale(1/floats.Sum(want), want)
			distance += floats.Distance(got, want, 1) / 2 / float64(test.Len())
			if math.Abs(floats.Sum(got)-1) > 1e-12 || got[p.Class[i]] != slices.Max(got) {
				t.Fatalf("%+v: class %d is predicted at %v", c, p.Class[i], got)
			}
		}
		// Estimating two parameters from n rows moves a probability by about 0.5/√n.
		if !(distance < 1.2/math.Sqrt(float64(c.n))) {
			t.Errorf("%+v: on average %.3f of the probability is misplaced", c, distance)
		}
	}
}

// TestProbabilitiesOfNoiseAreFlat fails if the calibration sees the outputs for its own training rows.
func TestProbabilitiesOfNoiseAreFlat(t *testing.T) {
	x, _ := overlapping(6, 400, 10, 1)
	y := data.Numbers(slices.Repeat([]float64{0, 1}, 200))
	opts := Options{Cost: 100, Probability: true}
	m, err := Fit(t.Context(), kernel.MustParse("rbf(gamma=3)"), x, y, opts)
	if err != nil {
		t.Fatal(err)
	}
	if slope := fitted.Of(m).Calibration.Slopes[0]; slope < 0 || slope > 0.6 {
		t.Errorf("the slope is %v", slope)
	}
	if again, _ := Fit(oneThread(t), m.Kernel(), x, y, opts); !reflect.DeepEqual(fitted.Of(again).Calibration, fitted.Of(m).Calibration) {
		t.Error("the thread count changes the calibration")
	}
}

func TestProbabilitiesOfTinyClasses(t *testing.T) {
	for n := 1; n < 9; n++ {
		for kind := range NuSVR + 1 {
			x, y := overlapping(uint64(n), n, 2, 3)
			m, err := Fit(t.Context(), kernel.MustParse("rbf(gamma=50)"), x, data.Numbers(y), Options{Type: kind, Probability: true})
			if err != nil {
				t.Fatalf("%s on %d rows: %v", kind, n, err)
			}
			if kind.Classifies() && slices.ContainsFunc(fitted.Of(m).Calibration.Slopes, func(s float64) bool { return s < 0 }) {
				t.Errorf("%s on %d rows: a sigmoid is inverted", kind, n)
			}
		}
	}
}

func TestProbabilitiesOfCopiedNoiseAreFlat(t *testing.T) {
	rows := slices.Repeat(folds.Every(200), 3)
	slopes := make([]float64, 8)
	for seed := range slopes {
		x, _ := overlapping(uint64(seed), 200, 10, 1)
		m, err := Fit(t.Context(), kernel.MustParse("rbf(gamma=3)"), x.Select(rows), data.Numbers(slices.Repeat([]float64{0, 1}, 300)), Options{Probability: true})
		if err != nil {
			t.Fatal(err)
		}
		slopes[seed] = fitted.Of(m).Calibration.Slopes[0]
	}
	// Chance can make one steep. A leak between the copies makes all steeper than 1.
	if slices.Sort(slopes); slopes[len(slopes)-2] > 0.8 {
		t.Errorf("the slopes are %v", slopes)
	}
}

func TestProbabilitiesKeepRareClasses(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	draw := func(sizes ...int) (*data.Rows, []float64) {
		var rows [][]float64
		var y []float64
		for class, size := range sizes {
			for range size {
				row := make([]float64, len(sizes))
				for j := range row {
					row[j] = 0.15 * rng.NormFloat64()
				}
				row[class] += 3
				rows, y = append(rows, row), append(y, float64(class))
			}
		}
		x, _ := data.FromSlices(rows)
		return x, y
	}
	x, y := draw(1, 1, 2, 3, 20, 60)
	m, err := Fit(t.Context(), nil, x, data.Numbers(y), Options{Cost: 3, Probability: true})
	if err != nil {
		t.Fatal(err)
	}
	x, _ = draw(1, 1, 1, 1, 1, 1)
	if p, err := m.Predict(t.Context(), x, model.Options{Probability: true}); err != nil || !slices.Equal(p.Class, folds.Every(6)) {
		t.Errorf("got %+v, %v", p, err)
	}
}

func TestSigmoidOfTwoValuesIsExact(t *testing.T) {
	// With two outputs the sigmoid meets Platt's targets: 1/5 for 3 negatives, and 9/10 for 8 positives.
	slope, offset := fitSigmoid([]float64{-2, 1}, []float64{-1, 1}, []float64{3, 8}, nil)
	if math.Abs(offset-2*slope-math.Log(1.0/4)) > 1e-4 || math.Abs(offset+slope-math.Log(9)) > 1e-4 {
		t.Errorf("got %v and %v", slope, offset)
	}
	if slope, offset := fitSigmoid([]float64{1, -1}, []float64{-1, 1}, []float64{2, 2}, nil); slope != 0 || offset != 0 {
		t.Errorf("inverted outputs give %v and %v", slope, offset)
	}
}

func TestDensityMarks(t *testing.T) {
	got := densityMarks([]float64{2, -10, 4, -8, 6, -6, 8, -4, 10, -2}, slices.Repeat([]float64{1}, 10))
	if want := []float64{-9, -7, -5, -3, -1, 1, 3, 5, 7, 9}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	weighted, copied := densityMarks([]float64{-3, -1, 2}, []float64{4, 2, 5}), densityMarks([]float64{-3, -3, -3, -3, -1, -1, 2, 2, 2, 2, 2}, slices.Repeat([]float64{1}, 11))
	if weighted == nil || !slices.Equal(weighted, copied) {
		t.Errorf("weights give %v and copies %v", weighted, copied)
	}
}

func TestLaplaceScaleIsThatOfTheNoise(t *testing.T) {
	const n, scale = 800, 0.3
	rng := rand.New(rand.NewPCG(8, 9))
	x, y := overlapping(7, n, 1, 1)
	for i := range y {
		y[i] = x.Row(i).Value[0] + scale*(rng.ExpFloat64()-rng.ExpFloat64())
	}
	y[0] = 1000
	m, err := Fit(t.Context(), kernel.MustParse("linear"), x, data.Numbers(y), Options{Type: SVR, Cost: 1, Epsilon: new(0.1), Tolerance: 0.001, Probability: true})
	if err != nil {
		t.Fatal(err)
	}
	if got := fitted.Of(m).Calibration.Laplace; math.Abs(got-scale) > 4*scale/math.Sqrt(n) {
		t.Errorf("got %v", got)
	}
}
