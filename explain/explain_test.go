package explain_test

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"gonum.org/v1/gonum/integrate"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/frame"
	"github.com/mercer-kernels/mercer/explain"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
)

const rows = 400

var start = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)

// table has y = 3a + b + 2·[town is Ely], with normal a and b. The gaps and the date tell nothing.
func table(classify bool) []frame.Column {
	rng := rand.New(rand.NewPCG(1, 2))
	columns := []frame.Column{{Name: "a"}, {Name: "b"}, {Name: "gaps"}, {Name: "town"}, {Name: "when"}, {Name: "y"}}
	for i := range rows {
		a, b, gap, town := rng.NormFloat64(), rng.NormFloat64(), rng.NormFloat64(), []string{"Ayr", "Ayr", "Ely", "Rye"}[i%4]
		y := 3*a + b
		if town == "Ely" {
			y += 2
		}
		if i%7 == 0 {
			gap = math.NaN()
		}
		if classify {
			y = math.Copysign(1, y+rng.NormFloat64())
		}
		for j, v := range map[int]float64{0: a, 1: b, 2: gap, 5: y} {
			columns[j].Numbers = append(columns[j].Numbers, v)
		}
		columns[3].Texts, columns[4].Times = append(columns[3].Texts, town), append(columns[4].Times, start.AddDate(0, 0, rng.IntN(1500)))
	}
	return columns
}

func fitted(t *testing.T, columns []frame.Column, opts mercer.Options) (*model.Model, *data.Set) {
	t.Helper()
	m := fittest.Must(mercer.Train(t.Context(), mercer.Table(columns, data.ReadOptions{Missing: data.MissingFill}), opts)).Model
	return m, fittest.Must(frame.Read(t.Context(), columns, data.ReadOptions{Schema: m.Schema()}))
}

var linear = mercer.Options{Method: mercer.Ridge, Kernel: kernel.MustParse("linear"), Lambda: 1e-6}

func TestImportanceAndEffectsOfALinearFunction(t *testing.T) {
	m, set := fitted(t, table(false), linear)
	r := fittest.Must(explain.Model(t.Context(), m, set, explain.Options{Effects: []string{"A", "town"}}))
	// Shuffling a term of variance v gives the error √(2v). A sample of 400 has its deviation to about 4%.
	for column, variance := range map[string]float64{"a": 9, "b": 1, "town": 4 * 0.25 * 0.75, "gaps": 0, "when": 0} {
		if got, want := r.Importance[column], math.Sqrt(2*variance); !(math.Abs(got-want) <= 0.12*want+1e-3) {
			t.Errorf("%s has the importance %g, want %g", column, got, want)
		}
	}
	if len(r.Importance) != 5 || !slices.Equal(r.Ranking[:3], []string{"a", "b", "town"}) || r.Loss != "rmse" || slices.Max(r.Residuals.Y) > 1e-3 {
		t.Errorf("got the ranking %v by %s, and residuals up to %g", r.Ranking, r.Loss, slices.Max(r.Residuals.Y))
	}
	a, along := r.Effects[0].Axes[0].Values, r.Effects[0].Responses[0].Y
	for i := range a {
		if !(math.Abs(along[i]-along[0]-3*(a[i]-a[0])) < 1e-3) {
			t.Errorf("the effect of a is %v at %v", along, a)
		}
	}
	towns, by := r.Effects[1].Axes[0].Categories, r.Effects[1].Responses[0].Y
	if !slices.Equal(towns, []string{"Ayr", "Ely", "Rye"}) || !(math.Abs(by[1]-by[0]-2) < 1e-3 && math.Abs(by[2]-by[0]) < 1e-3) {
		t.Errorf("the effect of %v is %v", towns, by)
	}
	tight := resource.With(t.Context(), resource.Options{Threads: 1, Memory: 400_000})
	if again := fittest.Must(explain.Model(tight, m, set, explain.Options{Effects: []string{"A", "town"}})); !reflect.DeepEqual(again, r) {
		t.Error("the report depends on the threads or the memory")
	}

	set.Target = data.Target{}
	if unlabelled := fittest.Must(explain.Model(t.Context(), m, set, explain.Options{})); unlabelled.Loss != "change" || !(math.Abs(unlabelled.Importance["a"]-r.Importance["a"]) < 1e-3) {
		t.Errorf("without a target, a has the importance %g by %s", unlabelled.Importance["a"], unlabelled.Loss)
	}
}

// The target is whether a cell is missing, so only a shuffle that moves the gaps changes anything.
func TestAGapMovesWithItsCell(t *testing.T) {
	columns := table(false)
	for i, v := range columns[2].Numbers {
		columns[5].Numbers[i] = map[bool]float64{true: 7.5}[math.IsNaN(v)]
	}
	m, set := fitted(t, columns, linear)
	r := fittest.Must(explain.Model(t.Context(), m, set, explain.Options{}))
	if want := 7.5 * math.Sqrt(2*6.0/49); !(math.Abs(r.Importance["gaps"]-want) < 0.1*want) {
		t.Errorf("got %v, want %g for the gaps", r.Importance, want)
	}
}

func TestSparseRowsAreExplainedByIndex(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	var sparse []data.SparseRow
	var y []float64
	for range rows {
		index := []uint64{5, 70, 900}[rng.IntN(3)]
		sparse, y = append(sparse, data.SparseRow{Index: []uint64{index}, Value: []float64{1 + rng.Float64()}}), append(y, 0)
		if index == 70 {
			y[len(y)-1] = sparse[len(y)-1].Value[0]
		}
	}
	set := data.Set{Rows: fittest.Must(data.FromSparse(sparse)), Target: data.Numbers(y)}
	m := fittest.Must(mercer.Train(t.Context(), mercer.Rows(set), linear)).Model
	r := fittest.Must(explain.Model(t.Context(), m, &set, explain.Options{}))
	if r.Ranking[0] != "70" || r.Importance["70"] < 0.8 || math.Abs(r.Importance["5"])+math.Abs(r.Importance["900"]) > 1e-3 {
		t.Errorf("got %v", r.Importance)
	}
}

func TestROCAndCalibration(t *testing.T) {
	m, set := fitted(t, table(true), mercer.Options{Method: mercer.SVC, Kernel: linear.Kernel, Probability: true})
	r := fittest.Must(explain.Model(t.Context(), m, set, explain.Options{}))
	// The area is the share of pairs of a positive and a negative row that the probability puts in order.
	p := fittest.Must(m.Predict(t.Context(), set.Rows, model.Options{Probability: true})).Probabilities
	y, ordered, pairs := fittest.Must(set.Target.Values()), 0.0, 0.0
	for i := range y {
		for j := range y {
			if y[i] > y[j] {
				ordered, pairs = ordered+float64(1+cmp.Compare(p[2*i+1], p[2*j+1]))/2, pairs+1
			}
		}
	}
	if area := integrate.Trapezoidal(r.ROC[0].X, r.ROC[0].Y); r.Loss != "log_loss" || r.Ranking[0] != "a" || !(math.Abs(area-ordered/pairs) < 1e-12) {
		t.Errorf("the area is %g, want %g; the ranking by %s is %v", area, ordered/pairs, r.Loss, r.Ranking)
	}
	c := r.Calibration
	for i := range c.X {
		if len(c.X) < 3 || !(math.Abs(c.X[i]-c.Y[i]) < 0.3) { // 2.7 deviations of a group of 20
			t.Fatalf("the probabilities %v came true for %v", c.X, c.Y)
		}
	}
}

func TestASliceIsThePredictionOfItsRecords(t *testing.T) {
	m, set := fitted(t, table(false), mercer.Options{Method: mercer.GP, Kernel: kernel.MustParse("rbf(gamma=0.05)"), Noise: new(0.1)})
	at := map[string]string{"b": "0.5", "gaps": "-1"}
	agree := func(s *explain.Surface, i int, record model.Record) {
		t.Helper()
		record["b"], record["gaps"] = 0.5, -1.0
		want := fittest.Must(m.PredictRecord(t.Context(), record, model.Options{Std: true}))
		if !(math.Abs(s.Responses[0].Y[i]-want.Value) < 1e-6 && math.Abs(s.Std[i]-want.Std) < 1e-6) {
			t.Errorf("%v: got %g ± %g, want %g ± %g", record, s.Responses[0].Y[i], s.Std[i], want.Value, want.Std)
		}
	}
	at["when"] = "2021-03-04"
	s := fittest.Must(explain.Slice(t.Context(), m, explain.SliceOptions{Over: []string{"a", "town"}, At: at, Rows: set}))
	for _, i := range []int{0, 130, len(s.Std) - 1} {
		a := s.Axes[0].Values
		agree(s, i, model.Record{"a": a[i%len(a)], "town": s.Axes[1].Categories[i/len(a)], "when": at["when"]})
	}
	if len(s.Points.X) != rows || s.Points.Y[2] != 1 {
		t.Errorf("%d points, of which the third is at town %g", len(s.Points.X), s.Points.Y[2])
	}

	delete(at, "when")
	at["a"] = "1"
	s = fittest.Must(explain.Slice(t.Context(), m, explain.SliceOptions{Over: []string{"when"}, At: at, Ranges: map[string][2]string{"when": {"2022-05-06", "2030-01-01"}}}))
	agree(s, 0, model.Record{"a": 1.0, "town": "Ayr", "when": "2022-05-06"})
	if !(s.Lower[0] < s.Responses[0].Y[0]-1.96*s.Std[0]) {
		t.Errorf("the band for a new row starts at %g, inside that of the function", s.Lower[0])
	}

	for want, opts := range map[string]explain.SliceOptions{
		"more than two columns": {}, `no column "c"`: {Over: []string{"c"}}, "two different": {Over: []string{"a", "a"}},
		"is an axis":    {Over: []string{"a"}, At: at},
		"no category":   {Over: []string{"a"}, At: map[string]string{"town": "Hull"}},
		"holds numbers": {Over: []string{"a"}, At: map[string]string{"b": "NaN"}},
		"no range":      {Over: []string{"a"}, Ranges: map[string][2]string{"a": {"2", "1"}}},
	} {
		if _, err := explain.Slice(t.Context(), m, opts); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%+v: got %v, want %q", opts, err, want)
		}
	}
}
