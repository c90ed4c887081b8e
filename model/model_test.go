package model_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/internal/fit/gram"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A sample is a model of random coefficients under exp(−r²/8) + t/4, and what it was made from.
type sample struct {
	*model.Model
	parts           fitted.Parts
	points, queries [][]float64
}

func sparseRow(x []float64) (row data.SparseRow) {
	for j, v := range x {
		if v != 0 {
			row.Index, row.Value = append(row.Index, uint64(j+1)), append(row.Value, v)
		}
	}
	return row
}

// samples covers each readout, storage and precision.
func samples() map[string]sample {
	rng := rand.New(rand.NewPCG(1, 2))
	build := func(readout fitted.Readout, classes string, outputs int, sparse bool, precision gram.Precision, value func() float64) sample {
		const points, queries, columns = 70, 15, 9
		rows := make([][]float64, points+queries)
		var entries []data.SparseRow
		for i := range rows {
			for range columns {
				rows[i] = append(rows[i], value())
			}
			entries = append(entries, sparseRow(rows[i]))
		}
		x := must(data.FromSlices(rows[:points]))
		if sparse {
			x = must(data.FromSparse(entries[:points]))
		}
		p := fitted.Parts{Kernel: kernel.MustParse("exp(-r^2/8) + t/4"), Readout: readout, Precision: precision}
		p.Schema, p.Points, _ = data.Fit(x, nil, data.ScaleNone)
		p.Summary = model.Summary{Method: "sample", Rows: points, Settings: map[string]float64{"cost": 2}, Gap: new(0.5)}
		if classes != "" {
			p.Classes = strings.Split(classes, "|")
		}
		for o := range outputs {
			term := gram.Term{Output: o, From: rng.IntN(points / 2)}
			for range points / 2 {
				term.Weights = append(term.Weights, rng.NormFloat64())
			}
			p.Terms, p.Bias = append(p.Terms, term), append(p.Bias, rng.NormFloat64())
		}
		return sample{must(fitted.New[model.Model](p)), p, rows[:points], rows[points:]}
	}
	small := func() float64 { return float64(rng.IntN(3)) }
	rare := func() float64 { return max(0, rng.NormFloat64()-0.5) }
	return map[string]sample{
		"values":  build(fitted.Values, "", 2, false, gram.Double, rng.NormFloat64),
		"votes":   build(fitted.Votes, "a|Größe, klein|\n", 3, false, gram.Single, rng.NormFloat64),
		"largest": build(fitted.Largest, "1|2|10", 3, true, gram.Double, rare),
		"inlier":  build(fitted.Inlier, "-1|1", 1, false, gram.Single, small),
	}
}

// outputs sums the expansion as it is written, and bounds the rounding of the model's own sum.
func (s sample) outputs(x []float64) (g []float64, tolerance float64) {
	g = slices.Clone(s.parts.Bias)
	for _, term := range s.parts.Terms {
		for j, weight := range term.Weights {
			var dot, square, size float64
			for k, v := range s.points[term.From+j] {
				dot, square, size = dot+v*x[k], square+(v-x[k])*(v-x[k]), size+v*v+x[k]*x[k]
			}
			g[term.Output] += weight * (math.Exp(-square/8) + dot/4)
			tolerance += math.Abs(weight) * (1 + size) * float64(len(x))
		}
	}
	return g, tolerance * [...]float64{gram.Double: 0x1p-53, gram.Single: 0x1p-24}[s.parts.Precision]
}

func (s sample) class(g []float64) int {
	switch s.parts.Readout {
	case fitted.Inlier:
		return slices.Index([]bool{g[0] <= 0, true}, true)
	case fitted.Votes:
		votes := make([]float64, 3)
		for o, pair := range [][2]int{{0, 1}, {0, 2}, {1, 2}} {
			votes[pair[slices.Index([]bool{g[o] < 0, true}, true)]]++
		}
		g = votes
	default:
	}
	return slices.Index(g, slices.Max(g))
}

func (s sample) predict(m *model.Model) *model.Predictions {
	return must(m.Predict(context.Background(), must(data.FromSlices(s.queries)), model.Options{Decision: true}))
}

func encode(m *model.Model) []byte {
	var file bytes.Buffer
	must(m.WriteTo(&file))
	return file.Bytes()
}

func TestPredictionsAreTheKernelExpansion(t *testing.T) {
	for name, s := range samples() {
		all := s.predict(s.Model)
		for i, x := range s.queries {
			want, tolerance := s.outputs(x)
			got := all.Values[i*len(want):][:len(want)]
			for o := range want {
				if !(math.Abs(got[o]-want[o]) <= tolerance) {
					t.Errorf("%s, row %d: got %v, want %v ± %g", name, i, got, want, tolerance)
				}
			}
			one := model.Prediction{Value: got[0]}
			if classes := s.Classes(); classes != nil {
				one.Class = s.class(want)
				if one.Label = classes[one.Class]; all.Labels[i] != one.Label || all.Class[i] != one.Class {
					t.Errorf("%s, row %d: got %q, want %q", name, i, all.Labels[i], one.Label)
				}
			}
			if dense, sparse := must(s.PredictRow(x)), must(s.PredictSparse(sparseRow(x))); dense != one || sparse != one {
				t.Errorf("%s, row %d: alone it gives %v and %v, and in a batch %v", name, i, dense, sparse, one)
			}
		}
	}
}

func TestSavingKeepsEverything(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	for name, s := range samples() {
		if err := s.Save(path); err != nil {
			t.Fatal(err)
		}
		m := must(model.Load(path))
		if !reflect.DeepEqual(s.predict(m), s.predict(s.Model)) || !reflect.DeepEqual(m.Summary(), s.Summary()) || !bytes.Equal(encode(m), encode(s.Model)) {
			t.Errorf("%s changed on its way through a file", name)
		}
	}
}

func TestOneRowAllocatesNothing(t *testing.T) {
	if raceDetector {
		t.Skip("under the race detector, pools drop what they are given")
	}
	for name, s := range samples() {
		// The last row does not fit the bytes that small integers are stored in.
		for _, x := range [][]float64{s.queries[0], slices.Repeat([]float64{0.3}, 9)} {
			sparse := sparseRow(x)
			if n := testing.AllocsPerRun(20, func() { must(s.PredictRow(x)); must(s.PredictSparse(sparse)) }); n != 0 {
				t.Errorf("%s: %v allocations", name, n)
			}
		}
	}
}

func TestConcurrentUseFromTheFirstCall(t *testing.T) {
	for name, s := range samples() {
		want, file := s.predict(s.Model), encode(s.Model)
		m := must(model.Read(bytes.NewReader(file)))
		var users sync.WaitGroup
		for i := range 8 {
			users.Go(func() {
				if must(m.PredictRow(s.queries[i])).Value != want.Values[i*m.Outputs()] || !reflect.DeepEqual(s.predict(m), want) || !bytes.Equal(encode(m), file) {
					t.Errorf("%s: goroutine %d got another result", name, i)
				}
			})
		}
		users.Wait()
	}
}

func TestAccessorsGiveCopies(t *testing.T) {
	s := samples()["votes"]
	before := encode(s.Model)
	s.Classes()[1], s.Summary().Settings["cost"], *s.Summary().Gap = "z", 9, 9
	if !bytes.Equal(encode(s.Model), before) {
		t.Error("the model changed")
	}
}

func TestBadRowsAreErrors(t *testing.T) {
	s := samples()["values"]
	for want, x := range map[string][]float64{
		"8 columns": make([]float64, 8),
		"NaN":       append(make([]float64, 8), math.NaN()),
		"overflow":  slices.Repeat([]float64{math.MaxFloat64}, 9),
	} {
		if p, err := s.PredictRow(x); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, %v; want an error with %q", p, err, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := s.Predict(ctx, must(data.FromSlices(s.queries)), model.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
}

func TestPredictingLinksNoReadersOrCommandLine(t *testing.T) {
	packages, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Skip("go list:", err)
	}
	for _, heavy := range []string{"parquet", "cobra", "plot", "purego", "internal/command/cli", "net/http"} {
		if bytes.Contains(packages, []byte(heavy)) {
			t.Errorf("package model links %s", heavy)
		}
	}
}

func BenchmarkPredictRow(b *testing.B) {
	s := samples()["votes"]
	b.ReportAllocs()
	for b.Loop() {
		must(s.PredictRow(s.queries[0]))
	}
}
