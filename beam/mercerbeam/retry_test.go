package mercerbeam

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/basis"
	"github.com/mercer-kernels/mercer/data/file"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/fit/fittest"
	"github.com/mercer-kernels/mercer/kernel"
	"github.com/mercer-kernels/mercer/model"
	"github.com/mercer-kernels/mercer/ridge"
)

// Prism never retries, so this test calls the steps as a runner that does would: with the same
// step and side input, after an attempt that failed midway and after one whose result was lost.
func TestRetriedBundlesCountNothingTwice(t *testing.T) {
	const rows = 400_000 // enough for a reader to hand over batches before it reaches the last row
	ctx, x := t.Context(), fittest.Normals(1, rows, 2)
	lines := []string{"a,b,y\n"}
	for i, y := range fittest.Wave(x, 0.1) {
		lines = append(lines, fmt.Sprintf("%v,%v,%v\n", x.Row(i).Value[0], x.Row(i).Value[1], y))
	}
	text := strings.Join(lines, "")
	in := shard{Path: filepath.Join(t.TempDir(), "rows.csv")}
	fittest.Must(0, os.WriteFile(in.Path, []byte(text), 0o666))
	opts := FitOptions{Ridge: ridge.Options{Lambda: 0.1, Basis: basis.Choice{Size: 20}}}

	first := &surveyFn{opts, fittest.Must(dataset.SchemaOf(fittest.Must(firstColumns(ctx, []string{in.Path}, opts.Read))).AppendBinary(nil))}
	var survey *basis.Survey
	for range 2 {
		fittest.Must(0, first.ProcessElement(ctx, in, func(s *basis.Survey) { survey = s }, func(int) {}))
	}
	var empty []*ridge.Sums
	var surveyed int
	plan := &planFn{FitOptions: opts, Kernel: "laplace", Files: 1}
	for _, finished := range [][]int{nil, {0}} {
		fittest.Must(0, plan.ProcessElement(ctx, survey, finished, func(s *ridge.Sums) { empty = append(empty, s) }, func(n int) { surveyed = n }))
	}

	var sums []*ridge.Sums
	keep := func(s *ridge.Sums) { sums = append(sums, s) }
	second, damaged := &sumFn{opts}, shard{Path: in.Path + ".damaged"}
	fittest.Must(0, os.WriteFile(damaged.Path, []byte(text+"1,1,word\n"), 0o666))
	if err := second.ProcessElement(ctx, damaged, empty, keep, func(int) {}); err == nil {
		t.Fatal("the attempt should fail")
	}
	for range 2 {
		fittest.Must(0, second.ProcessElement(ctx, in, empty, keep, func(int) {}))
	}
	if len(empty) != 1 || len(sums) != 2 || surveyed != rows || sums[1].Rows() != rows || empty[0].Rows() != 0 {
		t.Fatalf("%d plans count %d rows and give %d sums", len(empty), surveyed, len(sums))
	}

	var models []*model.Model
	last := &solveFn{opts, 1}
	for _, finished := range [][]int{nil, {0}} {
		fittest.Must(0, last.ProcessElement(ctx, sums[1], finished, surveyed, func(m *model.Model) { models = append(models, m) }))
	}
	if len(models) != 1 {
		t.Fatalf("%d models were fitted, of which one had all its files", len(models))
	}
	set := fittest.Must(file.Read(ctx, in.Path, file.Options{}))
	want := fittest.Values(t, fittest.Must(ridge.Fit(ctx, kernel.MustParse(plan.Kernel), set.Rows, set.Target, opts.Ridge)), x)
	fittest.Near(t, "prediction", fittest.Values(t, models[0], x), want, 1e-6)

	if err := last.ProcessElement(ctx, fittest.Must(mergeSums(sums[0], sums[1])), []int{0}, surveyed, nil); err == nil || !strings.Contains(err.Error(), "the second 800000") {
		t.Errorf("rows that were counted twice gave %v", err)
	}
}

func TestARetriedPartReplacesItself(t *testing.T) {
	step, scores := &writeFn{t.TempDir() + "/"}, Scores{3, 2, 1, []Column{{Name: "key", Texts: []string{"=a"}}, {Name: "prediction", Numbers: []float64{0.5}}}}
	fittest.Must(step.ProcessElement(t.Context(), scores))
	fittest.Must(step.ProcessElement(t.Context(), scores))
	path := step.Folder + "part-0000002-000001.csv"
	parts, text := fittest.Must(filepath.Glob(step.Folder+"*")), string(fittest.Must(os.ReadFile(path)))
	if !slices.Equal(parts, []string{filepath.Clean(path)}) || text != "key,prediction\n'=a,0.5\n" {
		t.Errorf("the folder has %v, with %q", parts, text)
	}
}

func TestOnlyCompleteScoresAreMarked(t *testing.T) {
	for name, receipts := range map[string][]receipt{
		"complete":       {{}, {true, 2, 0}, {true, 2, 2}, {}},
		"nothing":        nil,
		"a missing file": {{}, {true, 2, 1}},
		"a missing part": {{}, {true, 1, 2}},
	} {
		step := &sealFn{t.TempDir() + "/"}
		err := step.ProcessElement(t.Context(), nil, func(r *receipt) bool {
			if len(receipts) == 0 {
				return false
			}
			*r, receipts = receipts[0], receipts[1:]
			return true
		})
		if _, absent := os.Stat(step.Folder + Marker); err != nil || (absent == nil) != (name == "complete") {
			t.Errorf("%s: the step gave %v, and the marker %v", name, err, absent)
		}
	}
}
