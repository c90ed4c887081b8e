package mercer_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/resource"
	"github.com/mercer-kernels/mercer/tune"
)

// table writes rows of two seeded features and the target that y gives them.
func table(t *testing.T, rows int, y func(row int, a, b float64) any) mercer.Data {
	rng, text := rand.New(rand.NewPCG(1, 2)), []byte("a,b,y\n")
	for i := range rows {
		a, b := rng.NormFloat64(), rng.NormFloat64()
		text = fmt.Appendf(text, "%v,%v,%v\n", a, b, y(i, a, b))
	}
	return fileOf(t, text)
}

func fileOf(t *testing.T, text []byte) mercer.Data {
	path := filepath.Join(t.TempDir(), "rows.csv")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	return mercer.File(path, file.Options{})
}

func sign(_ int, a, _ float64) any   { return int(math.Copysign(1, a)) }
func side(_ int, a, _ float64) any   { return map[bool]string{true: "left", false: "right"}[a < 0] }
func height(_ int, a, b float64) any { return math.Sin(a) + b }

func TestTheMethodFollowsTheTargetAndTheTask(t *testing.T) {
	for _, c := range []struct {
		y       func(int, float64, float64) any
		opts    mercer.Options
		method  string
		classes int
	}{
		{side, mercer.Options{Cost: 1}, "svc", 2},
		{sign, mercer.Options{Kernel: kernel.MustParse("rbf")}, "svc", 2},
		{height, mercer.Options{Kernel: kernel.MustParse("rbf")}, "ridge", 0},
		{sign, mercer.Options{Kernel: kernel.MustParse("rbf"), Task: mercer.Regress}, "ridge", 0},
		{sign, mercer.Options{Method: mercer.Ridge}, "ridge", 2},
		{sign, mercer.Options{Method: mercer.Ridge, Task: mercer.Regress}, "ridge", 0},
		{sign, mercer.Options{Method: mercer.SVR}, "svr", 0},
	} {
		m, err := mercer.Train(t.Context(), table(t, 60, c.y), c.opts)
		if err != nil || m.Summary().Method != c.method || len(m.Classes()) != c.classes {
			t.Errorf("%+v: want %s with %d classes, got %v, %v", c.opts, c.method, c.classes, m, err)
		}
	}
}

func TestAnOptionOfAnotherMethodIsRefusedBeforeReading(t *testing.T) {
	absent := mercer.File("absent.csv", file.Options{})
	_, err := mercer.Train(t.Context(), absent, mercer.Options{Method: mercer.SVC, Lambda: 1})
	if stray, ok := errors.AsType[*mercer.OptionError](err); !ok || stray.Option != "lambda" || !slices.Equal(stray.Methods, []mercer.Method{mercer.Ridge}) {
		t.Errorf("got %v", err)
	}
	if _, err := mercer.Train(t.Context(), absent, mercer.Options{Method: mercer.SVC, Task: mercer.Regress}); err == nil || errors.Is(err, os.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestMissingArgumentsAreErrors(t *testing.T) {
	ctx, rows := t.Context(), table(t, 20, height)
	m, err := mercer.Train(ctx, rows, mercer.Options{Method: mercer.GP})
	if err != nil {
		t.Fatal(err)
	}
	fault := func(_ any, err error) error { return err }
	for name, err := range map[string]error{
		"no data":         fault(mercer.Train(ctx, mercer.Data{}, mercer.Options{})),
		"nil rows":        fault(mercer.Train(ctx, mercer.Rows(data.Set{}), mercer.Options{})),
		"no data to tune": fault(mercer.Tune(ctx, mercer.Data{}, tune.Space{}, mercer.Options{})),
		"nil model":       fault(mercer.Score(ctx, nil, rows)),
		"nothing scored":  fault(mercer.Score(ctx, m.Model, mercer.Data{})),
		"nil predicted":   fault(m.Predict(ctx, nil, model.Options{})),
		"nil covariance":  fault(m.Covariance(ctx, nil, model.Options{})),
		"nil reader":      fault(model.Read(nil)),
		"nil writer":      fault(m.WriteTo(nil)),
	} {
		if err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

// trainWithin returns the model for a budget, and whether its file was streamed.
func trainWithin(t *testing.T, memory int64, d mercer.Data, opts mercer.Options) (m *mercer.Result, streamed bool) {
	t.Helper()
	ctx := resource.With(t.Context(), resource.Options{Memory: memory, Note: func(note string) {
		streamed = streamed || strings.Contains(note, "in batches")
	}})
	m, err := mercer.Train(ctx, d, opts)
	if err != nil {
		t.Fatal(err)
	}
	return m, streamed
}

func TestAStreamedFileGivesTheSameModel(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs a file that is larger than a batch")
	}
	// The target looks like classes until nearly the end.
	const rows, columns = 150_000, 20
	rng, text := rand.New(rand.NewPCG(3, 4)), []byte{}
	for i := range rows {
		for range columns {
			text = append(text, '0', '.', byte('1'+rng.IntN(9)), ',')
		}
		text = fmt.Appendln(text, max(i%3, i-rows+200))
	}
	d, row := fileOf(t, text), slices.Repeat([]float64{0.3}, columns)
	for _, task := range []mercer.Task{"", mercer.Regress} {
		opts := mercer.Options{Method: mercer.Ridge, Task: task, Basis: basis.Choice{Size: 20}, Lambda: 1}
		held, wrongly := trainWithin(t, 1<<30, d, opts)
		m, streamed := trainWithin(t, 100<<20, d, opts)
		if wrongly || !streamed || m.Classes() != nil || held.Classes() != nil {
			t.Fatalf("streamed: %v and %v, with the classes %v and %v", wrongly, streamed, held.Classes(), m.Classes())
		}
		want, _ := held.PredictRow(row)
		if got, err := m.PredictRow(row); err != nil || !(math.Abs(got.Value-want.Value) < 1e-8) {
			t.Errorf("got %v (%v), want %v", got, err, want)
		}
	}
}

func TestScoresMatchThePredictions(t *testing.T) {
	d := table(t, 50, height)
	m, err := mercer.Train(t.Context(), d, mercer.Options{Method: mercer.Ridge, Lambda: 1, Folds: 3})
	if err != nil {
		t.Fatal(err)
	}
	squares := 0.0
	scores, err := mercer.Predict(t.Context(), m.Model, d, model.Options{}, func(set *data.Set, p *model.Predictions) error {
		truth, err := set.Target.Values()
		for i, y := range truth {
			squares += (y - p.Values[i]) * (y - p.Values[i])
		}
		return err
	})
	if err != nil || scores.Scored != 50 || !(math.Abs(*scores.RMSE-math.Sqrt(squares/50)) < 1e-12) || !(m.HeldOut.Value > *scores.RMSE) {
		t.Errorf("got %+v (%v) for an RMSE of %v, and %+v held out", scores, err, math.Sqrt(squares/50), m.HeldOut)
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := mercer.Score(stopped, m.Model, d); !errors.Is(err, context.Canceled) {
		t.Errorf("after the context's end: %v", err)
	}
}

func TestPredictingLinksNoCommandOrFileFormat(t *testing.T) {
	imports, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "./model").Output()
	if err != nil {
		t.Fatal(err)
	}
	for path := range strings.FieldsSeq(string(imports)) {
		if slices.ContainsFunc([]string{"parquet", "cobra", "plot", "internal/command", "data/file"}, func(heavy string) bool { return strings.Contains(path, heavy) }) {
			t.Errorf("package model links %s", path)
		}
	}
}

func TestTheManualShowsExamplesThatRun(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	examples := strings.ReplaceAll(read("example_test.go"), "\n\t", "\n")
	for _, page := range []string{"README.md", "docs/go.md"} {
		blocks := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read(page), -1)
		if len(blocks) == 0 {
			t.Errorf("%s has no Go code", page)
		}
		for _, block := range blocks {
			if !strings.Contains(examples, block[1]) {
				t.Errorf("no example has these lines of %s:\n%s", page, block[1])
			}
		}
	}
}

func TestARecordIsPredictedAsItsRowInAFile(t *testing.T) {
	read := func(text string) mercer.Data {
		opts := file.Options{Stdin: strings.NewReader(text)}
		opts.Missing = data.MissingMean
		return mercer.File("-", opts)
	}
	text := "size,colour,ripe,kind\n"
	for i := range 60 {
		text += fmt.Sprintf("%v,%s,%v,%s\n", math.Sin(float64(i)), []string{"red", "green", "1"}[i%3], i%2 == 0, []string{"a", "b", "c"}[i*i%7%3])
	}
	m, err := mercer.Train(t.Context(), read(text), mercer.Options{Method: mercer.SVC, Probability: true})
	if err != nil {
		t.Fatal(err)
	}
	opts := model.Options{Probability: true, Decision: true}
	for row, record := range map[string]model.Record{
		"0.25,green,true": {"Size": float32(0.25), "colour": "green", "ripe": true, "other": []int{1}},
		",1,FALSE":        {"size": nil, "colour": 1, "ripe": "false"},
		"NaN,blue,true":   {"size": math.NaN(), "colour": "blue", "ripe": true},
	} {
		got, err := m.PredictRecord(t.Context(), record, opts)
		if err != nil {
			t.Fatal(err)
		}
		_, err = mercer.Predict(t.Context(), m.Model, read("size,colour,ripe\n"+row+"\n"), opts, func(_ *data.Set, want *model.Predictions) error {
			if got.Label != want.Labels[0] || !slices.Equal(got.Values, want.Values) || got.Probabilities["c"] != want.Probabilities[2] {
				t.Errorf("%s: got %+v, want %+v", row, got, want)
			}
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, record := range []model.Record{nil, {"size": 1, "ripe": true}, {"size": "large", "colour": "red", "ripe": true}} {
		if _, err := m.PredictRecord(t.Context(), record, opts); err == nil {
			t.Errorf("%v is accepted", record)
		}
	}
}

func TestSeveralTargetsAreReadAtOnce(t *testing.T) {
	const text = "v,a,u,b\n2,0,0,0\n1,1,1,0\n2,0,3,1\n,5,5,5\n1,1,4,1\n9,9,,9\n0,2,5,1\n" // u = a + 3b and v = 2 − a
	train := func(missing data.Missing, targets ...string) (*mercer.Result, error) {
		pipe := mercer.File("-", file.Options{ReadOptions: data.ReadOptions{Missing: missing}, Stdin: strings.NewReader(text)})
		return mercer.Train(t.Context(), pipe, mercer.Options{Kernel: kernel.MustParse("linear"), Lambda: 1e-9, Targets: targets})
	}
	m, err := train(data.MissingDrop, "u", "v")
	if err != nil {
		t.Fatal(err)
	}
	answer, err := m.PredictRecord(t.Context(), model.Record{"a": 3, "b": 2}, model.Options{})
	if err != nil || m.Summary().Rows != 5 {
		t.Fatalf("%d rows: %v", m.Summary().Rows, err)
	}
	fittest.Near(t, "u and v", answer.Values, []float64{9, -1}, 1e-6)
	for want, targets := range map[string][]string{`line 5, column "v"`: {"u", "v"}, "two uses": {"u", "v", "v"}, `"w" is not a column`: {"u", "w"}} {
		if _, err := train(data.MissingError, targets...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v", targets, err)
		}
	}
}
