package mercer_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer"
	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/data/file"
)

func TestIDsAreNoTarget(t *testing.T) {
	d := drawn(t, 1, "x,name", 24, func(rng *rand.Rand, i int) []any { return []any{rng.Float64(), fmt.Sprint("n", i)} })
	if _, err := mercer.Train(t.Context(), d, mercer.Options{}); !errors.Is(err, mercer.ErrUniqueTarget) {
		t.Error(err)
	}
	trained(t, d, mercer.Options{Method: mercer.Ridge, Task: mercer.Classify})
}

func TestRidgeRegressesOneWholeNumber(t *testing.T) {
	for _, text := range []string{"x,y\n1,3\n", "x,y\n1,3\n2,3.0\n4,3\n"} {
		m := trained(t, fileOf(t, []byte(text)), mercer.Options{Method: mercer.Ridge})
		if p, err := m.PredictRow([]float64{2}); err != nil || p.Value != 3 {
			t.Errorf("%q: got %v, %v", text, p, err)
		}
	}
}

func TestAnUnknownGroupNamesItsOption(t *testing.T) {
	d := drawn(t, 1, "x,y", 5, func(rng *rand.Rand, _ int) []any { return []any{rng.Float64(), rng.Float64()} })
	_, err := mercer.Train(t.Context(), d, mercer.Options{Groups: "site"})
	if e, ok := errors.AsType[*data.InputError](err); !ok || fmt.Sprint(e.Options) != "[Groups]" {
		t.Error(err)
	}
}

func TestFoldsNameTheRowOfABadPlace(t *testing.T) {
	lines := "lat,lon,y\n"
	for i := range 20 {
		lines += fmt.Sprintf("%d.5,%d.5,%d.5\n", i*i%7+95*(i/19), i%5, i%3)
	}
	for _, opts := range []mercer.Options{{}, {Method: mercer.Ridge, Folds: 3}} {
		d := mercer.File("-", file.Options{ReadOptions: data.ReadOptions{LatLon: []string{"lat", "lon"}}, Stdin: strings.NewReader(lines)})
		if _, err := mercer.Train(t.Context(), d, opts); err == nil || !strings.Contains(err.Error(), "row 20:") {
			t.Error(err)
		}
	}
}
