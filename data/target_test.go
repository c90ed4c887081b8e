package data_test

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/data"
	"github.com/mercer-kernels/mercer/internal/dataset"
	"github.com/mercer-kernels/mercer/internal/dataset/labelset"
	"github.com/mercer-kernels/mercer/internal/text/spelling"
)

func TestClasses(t *testing.T) {
	for labels, want := range map[string]string{
		"+1 -1 1 1.0 10 2":                  "[-1 +1 2 10] [1 0 1 1 3 2] false",
		"True false TRUE False":             "[false True] [1 0 1 0] true",
		"b 10 a 2 b":                        "[10 2 a b] [3 0 2 1 3] true",
		"0.7 0.2":                           "[0.2 0.7] [1 0] false",
		"0 -0":                              "[0] [0 0] true",
		"nan 1":                             "[1 nan] [1 0] true",
		"9007199254740993 9007199254740992": "[9007199254740992 9007199254740993] [1 0] true",
	} {
		y := data.Labels(strings.Fields(labels))
		names, class, err := y.Classes()
		if got := fmt.Sprint(names, class, labelset.Of(y, nil).IsCategorical()); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", labels, got, err, want)
		}
		for i, c := range class {
			if got := spelling.Find(names, y.Label(i)); got != c {
				t.Errorf("%s: %s is found as class %d", labels, y.Label(i), got)
			}
		}
	}
}

func TestTargetLimits(t *testing.T) {
	counting := make([]float64, dataset.MaxClasses+1)
	for i := range counting {
		counting[i] = float64(i)
	}
	if _, _, err := data.Numbers(counting).Classes(); err == nil {
		t.Error("too many classes were accepted")
	}
	for _, y := range []data.Target{data.Numbers([]float64{1, math.NaN()}), data.Labels([]string{"1", "x"})} {
		if _, err := y.Values(); err == nil || !strings.Contains(err.Error(), "row 2") {
			t.Errorf("got %v", err)
		}
	}
}

func TestOtherSpellingsOfAClass(t *testing.T) {
	for _, c := range []struct {
		names, label string
		want         int
	}{{"False True", "1.0", 1}, {"0 1", "FALSE", 0}, {"N Y", "true", 1}, {"F M", "no", -1}, {"a b Cat", "CAT", 2}, {"cat Cat", "CAT", -1}} {
		if got := spelling.Find(strings.Fields(c.names), c.label); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
