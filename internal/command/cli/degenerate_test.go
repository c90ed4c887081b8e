package cli

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/mercer-kernels/mercer"
)

// runMercer runs a command in this process, on the given standard input.
func runMercer(t *testing.T, stdin string, args ...string) (stdout, stderr string, code int) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second) // A hang becomes a failure that names its case.
	defer cancel()
	var out, notes bytes.Buffer
	code = (&app{stdin: strings.NewReader(stdin), stdout: &out, stderr: &notes}).run(ctx, args)
	return out.String(), notes.String(), code
}

func methodNames() (names []string) {
	for _, m := range mercer.Methods() {
		names = append(names, string(m))
	}
	return names
}

// twoBlobs writes a table with a target of 0 or 1, after change has seen each row.
func twoBlobs(rows int, change func(i int, row []float64)) string {
	rng, text := rand.New(rand.NewPCG(1, 2)), "a,b,c,y\n"
	for i := range rows {
		y := float64(i % 2)
		row := []float64{rng.NormFloat64() + 4*y, rng.NormFloat64(), rng.NormFloat64() - 2*y, y}
		change(i, row)
		text += fmt.Sprintf("%v,%v,%v,%v\n", row[0], row[1], row[2], row[3])
	}
	return text
}

func times(unit float64) func(int, []float64) {
	return func(_ int, row []float64) { row[0], row[1], row[2] = row[0]*unit, row[1]*unit, row[2]*unit }
}

func fileOf(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// trainAndPredict returns the predictions for the training table, or else the message that refused it.
func trainAndPredict(t *testing.T, path string, flags ...string) (predictions []float64, refusal string) {
	t.Helper()
	var saved, out string
	for i, args := range [][]string{append([]string{"train", path, "-o", "-", "--target", "y", "--json"}, flags...),
		{"inspect", "-", "--json"}, {"predict", "-", path, "--json"}, {"predict", "-", path}} {
		var notes string
		var code int
		if out, notes, code = runMercer(t, saved, args...); i == 0 {
			saved, out = out, ""
		}
		if strings.Contains(out+notes, "NaN") || strings.Contains(notes, "json:") || code != 0 && (code != exitFailure || i > 0) {
			t.Errorf("%s %s: exit code %d: %s", args[0], flags, code, notes)
		}
		if code != 0 {
			return nil, notes
		}
	}
	for _, line := range strings.Fields(out)[1:] {
		first, _, _ := strings.Cut(line, ",")
		v, err := strconv.ParseFloat(first, 64)
		if predictions = append(predictions, v); err != nil || math.IsInf(v, 0) {
			t.Errorf("%s: predicted %s", flags, line)
		}
	}
	return predictions, ""
}

func TestDegenerateDataGivesNumbersOrAMessage(t *testing.T) {
	const rows = 24
	tables := map[string]string{
		"one row":           twoBlobs(1, times(1)),
		"two rows":          twoBlobs(2, times(1)),
		"one class":         twoBlobs(rows, func(_ int, row []float64) { row[3] = 1 }),
		"zeros":             twoBlobs(rows, times(0)),
		"some zero rows":    twoBlobs(rows, func(i int, row []float64) { times(float64(i%3))(i, row) }),
		"equal rows":        twoBlobs(rows, func(_ int, row []float64) { copy(row, []float64{1, 2, 3}) }),
		"two distinct rows": twoBlobs(rows, func(_ int, row []float64) { copy(row, []float64{row[3], 2, 3}) }),
		"equal columns":     twoBlobs(rows, func(_ int, row []float64) { row[1], row[2] = row[0], row[0] }),
		"huge":              twoBlobs(rows, times(1e150)),
		"tiny":              twoBlobs(rows, times(1e-150)),
		"huge and tiny":     twoBlobs(rows, func(_ int, row []float64) { row[0], row[1] = row[0]*1e150, row[1]*1e-150 }),
		"huge target":       twoBlobs(rows, func(_ int, row []float64) { row[3] *= 1e150 }),
		"tiny target":       twoBlobs(rows, func(_ int, row []float64) { row[3] *= 1e-150 }),
	}
	settings := [][2]string{{"rbf", "standard"}, {"rbf", "none"}, {"linear", "none"}, {"arccos", "standard"}, {"poly", "unit"}}
	if testing.Short() {
		settings = settings[:1]
	}
	for name, table := range tables {
		t.Run(name, func(t *testing.T) {
			path := fileOf(t, table)
			for _, method := range methodNames() {
				for _, s := range settings {
					if _, refusal := trainAndPredict(t, path, "--method", method, "--kernel", s[0], "--scale", s[1]); refusal != "" {
						t.Log(method, s, refusal)
					}
				}
			}
		})
	}
}

// The default kernel takes its width from the data, so neither the columns' unit nor a constant
// column can change a prediction by more than the solver's tolerance does.
func TestUnitsAndConstantsChangeNoPrediction(t *testing.T) {
	const rows, tolerance = 40, 0.02
	flat := func(unit, constant float64) string {
		return fileOf(t, twoBlobs(rows, func(i int, row []float64) { times(unit)(i, row); row[1] = constant }))
	}
	for _, method := range methodNames() {
		if method == "one-class" {
			continue // Its training rows include those on the boundary, whose side is a matter of rounding.
		}
		for _, scale := range []string{"none", "standard"} {
			want, _ := trainAndPredict(t, flat(1, 0), "--method", method, "--scale", scale)
			for _, c := range [][2]float64{{1e150, 0}, {1e-150, 0}, {1, 1e9}, {1, 1e150}} {
				got, refusal := trainAndPredict(t, flat(c[0], c[1]), "--method", method, "--scale", scale)
				if len(got) != rows || len(want) != rows {
					t.Errorf("%s, scale %s, unit and constant %g: %s", method, scale, c, refusal)
					continue
				}
				for i := range got {
					if !(math.Abs(got[i]-want[i]) <= tolerance) {
						t.Errorf("%s, scale %s, unit and constant %g: row %d gives %v, not %v", method, scale, c, i+1, got[i], want[i])
						break
					}
				}
			}
		}
	}
}
