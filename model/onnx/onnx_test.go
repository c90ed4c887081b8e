package onnx_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/frame"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/model/onnx"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func Example() {
	x, _ := data.FromSlices([][]float64{{0, 0}, {0, 1}, {1, 0}, {1, 1}})
	set := data.Set{Rows: x, Target: data.Labels([]string{"even", "odd", "odd", "even"})}
	result, err := mercer.Train(context.Background(), mercer.Rows(set), mercer.Options{})
	if err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer
	fmt.Println(onnx.Export(context.Background(), &file, result.Model))
	// Output: <nil>
}

// shops returns a table with a column of every kind, and the targets y and kind.
// Rows past the first 60 have gaps in other columns too, and new categories.
func shops(n int) []frame.Column {
	rng := rand.New(rand.NewPCG(1, 2))
	columns := []frame.Column{
		{Name: "a"}, {Name: "b"}, {Name: "lat"}, {Name: "lon"}, {Name: "fixed"}, {Name: "floor"}, {Name: "y"},
		{Name: "town"}, {Name: "brand"}, {Name: "when"}, {Name: "kind"},
	}
	for i := range n {
		a, b, later := rng.NormFloat64(), math.Exp(rng.NormFloat64()), i/60
		numbers := []float64{a, b, 50 + float64(i%4)/10, float64(i % 3), float64(7 + later), float64(i % (3 + later)), math.Sin(a) + b/4 + rng.Float64()/9}
		when := time.Unix(1.6e9+rng.Int64N(1e8), 0).UTC().Format([]string{"02/01/2006 15:04", time.DateOnly, time.RFC3339}[i%3])
		texts := []string{[]string{"Ayr", "Ely", "", "ELY", "Rye"}[i%(3+2*later)], []string{"p", "q", "", "z"}[i%(2+2*later)], when, fmt.Sprint("k", int(min(math.Abs(2*a), 2)))}
		if i%7 == 3 {
			numbers[later], texts[2] = math.NaN(), ""
		}
		for j, v := range numbers {
			columns[j].Numbers = append(columns[j].Numbers, v)
		}
		for j, s := range texts {
			columns[7+j].Texts = append(columns[7+j].Texts, s)
		}
	}
	return columns
}

// predict runs the exported model, and returns its outputs and the size of its largest tensor.
func predict(m *model.Model, inputs map[string]tensor) (outputs []tensor, largest int) {
	var file bytes.Buffer
	if err := onnx.Export(context.Background(), &file, m); err != nil {
		panic(err)
	}
	outputs = run(decode(decode(file.Bytes()).bytes[7][0]), inputs, &largest)
	return outputs, largest
}

func inputsOf(columns []frame.Column) map[string]tensor {
	inputs := map[string]tensor{}
	for _, c := range columns {
		inputs[c.Name] = build([]int{len(c.Numbers) + len(c.Texts)}, false, func(index []int) cell {
			if c.Texts != nil {
				return cell{s: c.Texts[index[0]]}
			}
			return cell{v: c.Numbers[index[0]]}
		})
	}
	return inputs
}

func matrixOf(rows [][]float64) map[string]tensor {
	return map[string]tensor{"x": build([]int{len(rows), len(rows[0])}, false, func(index []int) cell { return cell{v: rows[index[0]][index[1]]} })}
}

// inDouble returns the model with its kernel values in float64, as the graph has them.
func inDouble(m *model.Model) *model.Model {
	parts := *fitted.Of(m)
	parts.Precision = gram.Double
	return must(fitted.New[model.Model](parts))
}

func compare(t *testing.T, m *model.Model, x *data.Rows, inputs map[string]tensor) {
	t.Helper()
	got, _ := predict(m, inputs)
	agree := func(what string, got tensor, want []float64) {
		// Kernel values agree to about 1e-13, and the weights are up to about 1e3.
		for i, v := range want {
			if len(got.cells) != len(want) || !(math.Abs(got.cells[i].v-v) <= 1e-9*max(1, math.Abs(v))) {
				t.Fatalf("%s, number %d of %d: got %v, want %v", what, i, len(got.cells), got.cells[i].v, v)
			}
		}
	}
	m = inDouble(m)
	if want := must(m.Predict(t.Context(), x, model.Options{})); want.Labels == nil {
		agree("predictions", got[0], want.Values)
	} else if !slices.EqualFunc(got[0].cells, want.Labels, func(c cell, label string) bool { return c.s == label }) {
		t.Errorf("labels: got %v, want %v", got[0].cells, want.Labels)
	}
	if fitted.Of(m).HasProbabilities() && fitted.Of(m).Latent == nil {
		agree("probabilities", got[1], must(m.Predict(t.Context(), x, model.Options{Probability: true})).Probabilities)
	}
}

func TestTablesArePredictedAlike(t *testing.T) {
	for _, c := range []struct {
		formula string
		opts    mercer.Options
	}{
		{"laplace", mercer.Options{Method: mercer.Ridge}},
		{"matern(0.3)[a, b/2]*periodic(7)[when] + same[town]*rq[when:week, a:missing] + same[lat, lon]", mercer.Options{Method: mercer.Ridge}},
		{"exp(-manhattan[warp(a)/3, warp(b), town, brand/2, floor]) + exp(-r[0.3*a - b, scaled(b)/2, ...])", mercer.Options{Method: mercer.SVR}},
		{"exp(-chi2[b, town])*overlap[b] + tanimoto[b, lat, lon] + brownian[b]*wendland[a]", mercer.Options{Method: mercer.Ridge, Scale: data.ScaleNone}},
		{"arccos(0) + ntk(2)[town, brand] + erf(t/50) + sin(r)/r", mercer.Options{Method: mercer.Ridge, AllowIndefinite: true}},
		{"exp(-acos(t))", mercer.Options{Method: mercer.Ridge, Scale: data.ScaleUnit, AllowIndefinite: true}},
		{"linear", mercer.Options{Method: mercer.Ridge, Scale: data.ScaleMinMax}},
		{"rbf(1)[a]", mercer.Options{Method: mercer.GP, Trend: []string{"b"}}},
		{"rbf(1)[a]", mercer.Options{Method: mercer.GP, Task: mercer.Classify}},
		{"", mercer.Options{Method: mercer.Auto}},
		{"", mercer.Options{Method: mercer.Auto, Task: mercer.Classify}},
		{"matern", mercer.Options{Method: mercer.PCA, Components: 3}},
		{"rbf", mercer.Options{Method: mercer.SVC, Probability: true}},
		{"rbf", mercer.Options{Method: mercer.Ridge, Task: mercer.Classify, Probability: true}},
		{"rbf", mercer.Options{Method: mercer.OneClass, Probability: true}},
	} {
		t.Run(fmt.Sprint(c.opts.Method, " ", c.formula), func(t *testing.T) {
			if testing.Short() && c.opts.Method != mercer.Ridge {
				t.Skip("the graph runs slowly in this interpreter")
			}
			read := data.ReadOptions{Target: "y", Ignore: []string{"kind"}, LatLon: []string{"lat", "lon"}, Categorical: []string{"floor"}, Missing: data.MissingFill}
			if c.opts.Method == mercer.SVC || c.opts.Task == mercer.Classify {
				read.Target, read.Ignore = "kind", []string{"y"}
			}
			if c.opts.Scale == data.ScaleUnit {
				read.Missing, read.Ignore = data.MissingMean, []string{"kind", "when"}
			}
			if c.formula != "" {
				c.opts.Kernel = kernel.MustParse(c.formula)
			}
			m := must(mercer.Train(t.Context(), mercer.Table(shops(60), read), c.opts)).Model
			later := shops(85)
			if c.opts.Method == mercer.OneClass { // Its probability steps exactly at some training rows.
				later[1].Numbers = later[6].Numbers
			}
			compare(t, m, must(frame.Read(t.Context(), later, data.ReadOptions{Schema: m.Schema()})).Rows, inputsOf(later))
		})
	}
}

func TestMatricesArePredictedAlike(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	var sparse []data.SparseRow
	var dense [][]float64
	var y []float64
	for i := range 50 {
		row := data.SparseRow{Index: []uint64{uint64(2 + 2*(i%2)), 7}, Value: []float64{rng.Float64(), rng.Float64()}}
		sparse, y, dense = append(sparse, row), append(y, row.Value[0]*row.Value[1]), append(dense, make([]float64, 7))
		for j := range dense[i] {
			dense[i][j] = rng.Float64() * float64(rng.IntN(2))
		}
	}
	for _, formula := range []string{"rbf", "(1 + t)^3", "t^2", "exp(-manhattan[1:3])*rbf[...] + t[1 + 7]"} {
		set := data.Set{Rows: must(data.FromSparse(sparse)), Target: data.Numbers(y)}
		m := must(mercer.Train(t.Context(), mercer.Rows(set), mercer.Options{Kernel: kernel.MustParse(formula), Lambda: 1e-2})).Model
		compare(t, m, must(data.FromSlices(dense)), matrixOf(dense))
	}
}

func line(n int, opts mercer.Options) (*model.Model, [][]float64) {
	var rows [][]float64
	var y []float64
	for i := range n {
		rows, y = append(rows, []float64{math.Cos(float64(i)), math.Sin(float64(i))}), append(y, math.Sqrt(float64(i)))
	}
	set := data.Set{Rows: must(data.FromSlices(rows)), Target: data.Numbers(y)}
	return must(mercer.Train(context.Background(), mercer.Rows(set), opts)).Model, rows
}

func TestManyRowsGoInBlocks(t *testing.T) {
	m, rows := line(600, mercer.Options{Kernel: kernel.MustParse("laplace"), Lambda: 1})
	rows = rows[:501]
	rows[7] = []float64{math.NaN(), 0}
	got, largest := predict(m, matrixOf(rows))
	if largest > 600*501*2/3 {
		t.Errorf("a tensor has %d values", largest)
	}
	for i, row := range rows {
		want, err := m.PredictRow(row)
		if v := got[0].cells[i].v; len(got[0].cells) != len(rows) || (err != nil) != math.IsNaN(v) || math.Abs(v-want.Value) > 1e-9 {
			t.Fatalf("row %d: got %v, want %v, %v", i, v, want.Value, err)
		}
	}
}

func TestWhatIsNotFaithfulIsRefused(t *testing.T) {
	for want, opts := range map[string]mercer.Options{
		"spherical harmonics": {Kernel: kernel.MustParse("exp(t)"), Scale: data.ScaleUnit, Basis: basis.Choice{Size: 5, Select: basis.Eigenfunctions}},
		"more than float64":   {Kernel: kernel.MustParse("(1 - cos(r[1] + r[2]*t))/(r[1] + manhattan)^2"), AllowIndefinite: true, Method: mercer.SVR},
	} {
		m, _ := line(20, opts)
		if err := onnx.Export(t.Context(), io.Discard, m); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// A new part of a model would otherwise be left out of its graph in silence.
func TestEveryPartIsAccountedFor(t *testing.T) {
	const known = " Summary Kernel Schema Points Terms Bias Precision SingleError Readout Classes Names Features Calibration Intervals Variance Trend Latent Neighbours Link "
	for field := range reflect.TypeFor[fitted.Parts]().Fields() {
		if !strings.Contains(known, " "+field.Name+" ") {
			t.Errorf("export or refuse a model with %s, and list it here", field.Name)
		}
	}
}
