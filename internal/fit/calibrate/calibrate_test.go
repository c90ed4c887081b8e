package calibrate

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/diff/fd"
	"gonum.org/v1/gonum/floats"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

// predict saves and loads a model whose outputs are the first columns of its rows, and applies it.
func predict(t *testing.T, parts fitted.Parts, outputs int, x *data.Rows, opts model.Options) *model.Predictions {
	t.Helper()
	points := make([]float64, outputs*x.Columns())
	for o := range outputs {
		points[o*x.Columns()+o] = 1
		parts.Terms = append(parts.Terms, gram.Term{Output: o, From: o, Weights: []float64{1}})
	}
	parts.Kernel, parts.Bias = kernel.MustParse("linear"), make([]float64, outputs)
	parts.Points, _ = data.FromFlat(outputs, x.Columns(), points)
	parts.Schema, _, _ = data.Fit(x, nil, data.ScaleNone)
	m, err := fitted.New[model.Model](parts)
	if err != nil {
		t.Fatal(err)
	}
	var file bytes.Buffer
	_, _ = m.WriteTo(&file)
	if m, err = model.Read(&file); err != nil {
		t.Fatal(err)
	}
	p, err := m.Predict(t.Context(), x, opts)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// noisy returns uniform rows, their first column as the prediction, and that plus an error.
func noisy(rng *rand.Rand, n int, noise func(row []float64) float64) (x *data.Rows, predicted, truths []float64) {
	rows := make([][]float64, n)
	for i := range rows {
		rows[i] = []float64{rng.Float64(), rng.Float64(), rng.Float64(), float64(rng.IntN(5) / 4)}
		predicted, truths = append(predicted, rows[i][0]), append(truths, rows[i][0]+noise(rows[i]))
	}
	x, _ = data.FromSlices(rows)
	return x, predicted, truths
}

func TestIntervalsCoverWhereverTheErrorsAreLarge(t *testing.T) {
	var rng *rand.Rand
	for name, noise := range map[string]func(row []float64) float64{
		"even":              func([]float64) float64 { return rng.NormFloat64() },
		"skewed":            func([]float64) float64 { return rng.ExpFloat64() - 1 },
		"by the prediction": func(row []float64) float64 { return math.Exp(4*row[0]) * rng.NormFloat64() },
		"by two columns":    func(row []float64) float64 { return (0.2 + row[1]) * (1 + 9*row[3]) * rng.NormFloat64() },
	} {
		rng = rand.New(rand.NewPCG(1, 2))
		x, predicted, truths := noisy(rng, 2000, noise)
		v := Intervals(x, predicted, truths, nil)
		if name == "even" && v.Effects != nil {
			t.Errorf("even errors have the effects %+v", v.Effects)
		}
		x, _, truths = noisy(rng, 8000, noise)
		p := predict(t, fitted.Parts{Readout: fitted.Values, Intervals: v}, 1, x, model.Options{Interval: 0.9})
		var rows, covered [4][2]float64 // for each half of each column
		for i, y := range truths {
			for j, value := range x.Row(i).Value {
				rows[j][int(value+0.5)]++
				if p.Lower[i] <= y && y <= p.Upper[i] {
					covered[j][int(value+0.5)]++
				}
			}
		}
		for at := range 8 {
			// The 400 rows of the rarest half fix its coverage to 0.015.
			if share := covered[at/2][at%2] / rows[at/2][at%2]; math.Abs(share-0.9) > 0.04 {
				t.Errorf("%s: half %d of column %d is covered at %.3f", name, at%2, at/2, share)
			}
		}
	}
}

func TestIntervalsOfFewOrNoErrors(t *testing.T) {
	x, _ := data.FromSlices([][]float64{{10}})
	bounds := func(v *fitted.Intervals, probability float64) [2]float64 {
		p := predict(t, fitted.Parts{Readout: fitted.Values, Intervals: v}, 1, x, model.Options{Interval: probability})
		return [2]float64{p.Lower[0], p.Upper[0]}
	}
	// A new error lies outside three earlier ones half of the time.
	three := Intervals(nil, make([]float64, 4), []float64{2, -1, 50, 0}, []float64{1e-3, 1e-3, 0, 1e-3})
	if half, most := bounds(three, 0.5), bounds(three, 0.99); math.Abs(half[0]-9)+math.Abs(half[1]-12) > 1e-12 || most[0] > 8 || most[1] < 13 {
		t.Errorf("got %v and %v", half, most)
	}
	if got := bounds(Intervals(nil, make([]float64, 300), make([]float64, 300), nil), 0.999); got != [2]float64{10, 10} {
		t.Errorf("no errors give %v", got)
	}
	if v := Intervals(nil, []float64{1}, []float64{2}, nil); v != nil {
		t.Errorf("one error gives %+v", v)
	}
}

// posteriors returns rows of true probabilities, mapped to [−1, 1] as a regression on the signs would give them, and classes drawn from them.
func posteriors(rng *rand.Rand, n, classes int) (probabilities, outputs []float64, class []int) {
	for range n {
		p := make([]float64, classes)
		for c := range p {
			p[c] = math.Exp(2 * rng.NormFloat64())
		}
		floats.Scale(1/floats.Sum(p), p)
		drawn, _ := slices.BinarySearch(floats.CumSum(make([]float64, classes), p), rng.Float64())
		probabilities, class = append(probabilities, p...), append(class, min(drawn, classes-1))
		if classes == 2 {
			p = p[1:]
		}
		for _, v := range p {
			outputs = append(outputs, 2*v-1)
		}
	}
	return probabilities, outputs, class
}

func TestClassesApproachThePosterior(t *testing.T) {
	for classes, readout := range map[int]fitted.Readout{2: fitted.Votes, 5: fitted.Largest} {
		rng := rand.New(rand.NewPCG(3, 4))
		want, outputs, class := posteriors(rng, 3000, classes)
		width := len(outputs) / len(class)
		x, _ := data.FromFlat(len(class), width, outputs)
		parts := fitted.Parts{Readout: readout, Classes: []string{"a", "b", "c", "d", "e"}[:classes], Calibration: Classes(outputs, class, nil)}
		p := predict(t, parts, width, x, model.Options{Probability: true})
		// Fitting 18 parameters to 3,000 rows misplaces about 0.02, and a straight link 0.07 with five classes.
		if misplaced := floats.Distance(p.Probabilities, want, 1) / 2 / 3000; misplaced > 0.045 {
			t.Errorf("with %d classes, %.3f of the probability is misplaced", classes, misplaced)
		}
	}
}

func TestClassesOfSeparableRareAndConstantOutputs(t *testing.T) {
	outputs, class := append(slices.Repeat([]float64{1, -1, -1}, 40), -1, 1, -1, -1, -1, 1), append(make([]int, 40), 1, 2)
	x, _ := data.FromSlices([][]float64{{0.5, -1, -1}, {-0.5, 0.5, -1}, {-0.5, -1, 0.5}})
	parts := fitted.Parts{Readout: fitted.Largest, Classes: []string{"a", "b", "c"}, Calibration: Classes(outputs, class, nil)}
	if p := predict(t, parts, 3, x, model.Options{Probability: true}); !slices.Equal(p.Class, []int{0, 1, 2}) || slices.Max(p.Probabilities) > 0.999 {
		t.Errorf("got %+v", p)
	}
	parts.Calibration = Classes(make([]float64, 9), []int{0, 1, 2}, nil)
	x, _ = data.FromFlat(1, 3, make([]float64, 3))
	if p := predict(t, parts, 3, x, model.Options{Probability: true}); !floats.EqualApprox(p.Probabilities, []float64{1. / 3, 1. / 3, 1. / 3}, 1e-6) {
		t.Errorf("constant outputs give %v", p.Probabilities)
	}
}

func TestLogisticGradient(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 6))
	for _, classes := range []int{2, 3} {
		_, outputs, class := posteriors(rng, 50, classes)
		l := &logistic{width: len(outputs) / 50, class: class, weights: slices.Repeat([]float64{0.5, 1.5}, 25)}
		l.place(outputs)
		x := make([]float64, len(l.knots)-1+2*l.width)
		for i := range x {
			x[i] = rng.NormFloat64() / 2
		}
		want := fd.Gradient(nil, func(x []float64) float64 {
			loss, _ := l.loss(x)
			return loss
		}, x, &fd.Settings{Formula: fd.Central})
		if _, got := l.loss(x); !floats.EqualApprox(got, want, 1e-7) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
