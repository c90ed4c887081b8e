package cli

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// Each model in the folder must predict what it did when it was saved. NAME.DATA.csv holds that
// for the rows in new.DATA, and its header shows what was asked for.
func TestModelsOfEarlierReleasesStillPredict(t *testing.T) {
	const folder, tolerance = "../../../model/testdata/saved/", 1e-4 // Float32 kernel values differ between processors.
	recorded, _ := filepath.Glob(folder + "*.csv")
	if len(recorded) == 0 {
		t.Fatal("there are no saved models")
	}
	cells := func(table string) []string {
		return strings.FieldsFunc(table, func(r rune) bool { return r == ',' || r == '\n' || r == '\r' })
	}
	for _, path := range recorded {
		table, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		name := strings.Split(filepath.Base(path), ".")
		args := []string{"predict", folder + name[0] + ".model", folder + "new." + name[1]}
		for column, flag := range map[string]string{",decision": "--decision", ",p_": "--probability", ",std": "--std", ",lower": "--interval=0.95"} {
			if strings.Contains(string(table), column) {
				args = append(args, flag)
			}
		}
		out, notes, code := runMercer(t, "", args...)
		got, want := cells(out), cells(string(table))
		if code != 0 || len(got) != len(want) {
			t.Errorf("%s: %s%s", name[0], out, notes)
			continue
		}
		for i := range want {
			a, errA := strconv.ParseFloat(got[i], 64)
			b, errB := strconv.ParseFloat(want[i], 64)
			if got[i] != want[i] && (errA != nil || errB != nil || !(math.Abs(a-b) <= tolerance)) {
				t.Errorf("%s: got %s, want %s", name[0], got[i], want[i])
			}
		}
	}
}
