package model_test

import (
	"bytes"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/libsvm"
	"github.com/mercer-kernels/mercer/internal/fit/fitted"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/model/svmfile"
	"github.com/mercer-kernels/mercer/svm"
)

// madeByLIBSVM returns the models that LIBSVM's own svm-train wrote, by name.
func madeByLIBSVM(t testing.TB) map[string][]byte {
	paths, _ := filepath.Glob("../internal/command/compat/testdata/made/*.model")
	files := map[string][]byte{}
	for _, path := range paths {
		file, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		files[strings.TrimSuffix(filepath.Base(path), ".model")] = file
	}
	if len(files) == 0 {
		t.Fatal("there are no models")
	}
	return files
}

func TestLIBSVMFilesAreWrittenAsTheyWereRead(t *testing.T) {
	for name, file := range madeByLIBSVM(t) {
		for _, variant := range [][]byte{file, bytes.ReplaceAll(file, []byte("\n"), []byte("\r\n")), append(slices.Clone(file), "any: text"...)} {
			var again bytes.Buffer
			f, err := svmfile.Parse(variant)
			if err == nil {
				err = f.Write(&again)
			}
			if err != nil || !bytes.Equal(again.Bytes(), file) {
				t.Errorf("%s: error %v, and it is written as\n%s", name, err, &again)
			}
		}
	}
}

func TestLIBSVMFilesThatAreCutShortAreRefused(t *testing.T) {
	file := madeByLIBSVM(t)["precomputed"]
	for end := range file {
		if _, err := model.Read(bytes.NewReader(file[:end])); err == nil {
			t.Fatalf("the first %d of %d bytes load", end, len(file))
		}
	}
}

// line decides x − 1 in LIBSVM, with its keys in an unusual order.
const line = "nr_class 2\nlabel 5 3\nkernel_type linear\nsvm_type c_svc\nrho 1\nnr_sv 1 1\ntotal_sv 2\nSV\n0.5 1:2 \n-0.5 \n"

func TestLIBSVMModelDecidesForTheLaterLabel(t *testing.T) {
	m, err := model.Read(strings.NewReader(line))
	if err != nil {
		t.Fatal(err)
	}
	for x, want := range map[float64]string{3: "5", 1: "3", -2: "3"} { // LIBSVM gives a tie to its second label
		if p, err := m.PredictRow([]float64{x}); err != nil || p.Label != want || math.Abs(p.Value-(x-1)) > 1e-15 {
			t.Errorf("at %v: %+v, %v", x, p, err)
		}
	}
	if omega, err := fitted.Of(m).Regulariser(t.Context()); err != nil || *omega != 0.5 {
		t.Errorf("the regulariser of a slope of 1 is %v, %v", *omega, err)
	}
}

func TestLIBSVMDamageIsNamed(t *testing.T) {
	for _, c := range [][3]string{
		{"rho 1", "rho nan", "line 5"}, {"rho 1", "rho 1 2", "rho has 2 values"}, {"rho 1", "# note", "line 5"},
		{"label 5 3", "label 5 5", "same label"}, {"nr_sv 1 1", "nr_sv 1 2", "nr_sv"}, {"linear", "rbf", "no gamma"},
		{"nr_class 2", "nr_class 2000000000", "nr_class"}, {"total_sv 2", "total_sv 2000000000", "cut short"},
		{"1:2", "1:x", "line 9"}, {"-0.5 ", "1:3", "line 10"}, {"linear", "precomputed", "0:N"},
	} {
		if _, err := model.Read(strings.NewReader(strings.Replace(line, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("with %q: %v, want %q", c[1], err, c[2])
		}
	}
}

// FuzzLIBSVM checks that whatever loads can predict and be exported, and that the export loads.
func FuzzLIBSVM(f *testing.F) {
	f.Add([]byte(line))
	for _, file := range madeByLIBSVM(f) {
		f.Add(file)
	}
	f.Add([]byte("y\n0 1\n-3 3\nx\n-1 1\n1 0 2\n"))
	x, _ := data.FromSparse([]data.SparseRow{{Index: []uint64{1, 3}, Value: []float64{0.5, -1}}})
	f.Fuzz(func(t *testing.T, file []byte) {
		var out bytes.Buffer
		if r, err := svmfile.ParseRanges(file); err == nil {
			_, _ = r.Scale(t.Context(), &out, x, []float64{1})
			return
		}
		m, err := model.Read(bytes.NewReader(file))
		if err != nil {
			return
		}
		checkReading(t, file)
		_, _ = fitted.Of(m).Regulariser(t.Context())
		if exported, _, err := m.ToLIBSVM(nil); err == nil && exported.Write(&out) == nil {
			if _, err := model.Read(&out); err != nil {
				t.Fatal(err)
			}
		}
	})
}

// TestExportKeepsTheFunction goes through the files as a user of LIBSVM would: scaling, then predicting.
func TestExportKeepsTheFunction(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	rows, y := make([][]float64, 60), make([]float64, 60)
	for i := range rows {
		y[i] = float64(i % 3)
		rows[i] = []float64{100 + 10*(y[i]+rng.NormFloat64()), rng.NormFloat64() / 50}
	}
	x, _ := data.FromSlices(rows)
	for i, formula := range []string{"rbf", "3*exp(-r^2/2) + 1", "exp(-pi*r^2)", "(1 + t/4)^3/2 - 1", "t^2", "linear", "2*t + 1", "sigmoid(gamma=0.01)"} {
		opts := svm.Options{Type: svm.Type(i % 5), Scale: data.ScaleStandard, Probability: true, AllowIndefinite: true}
		if opts.Type == svm.NuSVC {
			opts.Nu = 0.9
		}
		m, err := svm.Fit(t.Context(), kernel.MustParse(formula), x, data.Numbers(y), opts)
		if err != nil {
			t.Fatal(formula, err)
		}
		f, ranges, err := m.ToLIBSVM(nil)
		if err != nil {
			t.Fatal(formula, err)
		}
		var file, scaled bytes.Buffer
		if _, err := ranges.Scale(t.Context(), &scaled, x, y); err != nil || f.Write(&file) != nil {
			t.Fatal(formula, err)
		}
		loaded, err := model.Read(&file)
		if err != nil {
			t.Fatal(formula, err)
		}
		set, _ := libsvm.Read(t.Context(), &scaled, data.ReadOptions{})
		ask := model.Options{Decision: true, Probability: fitted.Of(m).HasProbabilities()}
		want, _ := m.Predict(t.Context(), x, ask)
		got, err := loaded.Predict(t.Context(), set.Rows, ask)
		// The scaled rows have six digits.
		near := func(a, b float64) bool { return math.Abs(a-b) <= 1e-3*(1+math.Abs(b)) }
		if err != nil || !slices.EqualFunc(got.Values, want.Values, near) || fitted.Of(m).Readout == fitted.Votes && !slices.EqualFunc(got.Probabilities, want.Probabilities, near) {
			t.Errorf("%s as %s predicts otherwise: %v", formula, opts.Type, err)
		}
	}
}

func TestExportSaysWhyNot(t *testing.T) {
	x, _ := data.FromSlices([][]float64{{1, 2}, {3, 1}})
	for _, c := range []struct {
		formula, label string
		scale          data.Scale
		want           string
	}{
		{"laplace", "2", data.ScaleNone, "has no kernel"}, {"rbf + linear", "2", data.ScaleNone, "has no kernel"},
		{"exp(t)", "2", data.ScaleNone, "has no kernel"}, {"rbf", "2", data.ScaleUnit, "length"},
		{"rbf", "0.5", data.ScaleNone, "whole numbers"}, {"rbf", "spam", data.ScaleNone, "whole numbers"},
	} {
		m, err := svm.Fit(t.Context(), kernel.MustParse(c.formula), x, data.Labels([]string{"1", c.label}), svm.Options{Scale: c.scale})
		if err == nil {
			_, _, err = m.ToLIBSVM(nil)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
