package main

import (
	"encoding/csv"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/mercer-kernels/mercer/internal/command/cli"
)

var commands = map[string]func(){"mercer-beam": main, "mercer": func() { os.Exit(cli.Main()) }}

func TestMain(m *testing.M) { testscript.Main(m, commands) }

// TestScripts runs testdata/*.txtar on Prism, beside the single-machine command.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:  "testdata",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"shards": writeShards, "agree": agree},
	})
}

// writeShards is the script command "shards COUNT ROWS". It writes rows/*.csv, and the same rows as whole.csv.
// The shards differ in their means, and each has a shop that no earlier one has.
func writeShards(ts *testscript.TestScript, _ bool, args []string) {
	const header = "order,a,b,shop,size,price\n"
	count, err := strconv.Atoi(args[0])
	ts.Check(err)
	rows, err := strconv.Atoi(args[1])
	ts.Check(err)
	ts.Check(os.Mkdir(ts.MkAbs("rows"), 0o777))
	rng, whole := rand.New(rand.NewPCG(1, 2)), header
	for shard := range count {
		var text strings.Builder
		for row := range rows {
			a, b, shop := rng.NormFloat64()+float64(shard%3), 100*rng.NormFloat64(), rng.IntN(min(shard, 4)+1)
			price, size := math.Sin(a)+b/100+float64(shop)/4+rng.NormFloat64()/10, "small"
			if price > 0.5 {
				size = "large"
			}
			fmt.Fprintf(&text, "o%d-%d,%.5f,%.3f,shop%d,%s,%.5f\n", shard, row, a, b, shop, size, price)
		}
		whole += text.String()
		ts.Check(os.WriteFile(ts.MkAbs(fmt.Sprintf("rows/%03d.csv", shard)), []byte(header+text.String()), 0o666))
	}
	ts.Check(os.WriteFile(ts.MkAbs("whole.csv"), []byte(whole), 0o666))
}

// agree is the script command "agree PATTERN PATTERN TOLERANCE". Each pattern names the parts of one table.
// Their texts must be equal, and their numbers within the tolerance.
func agree(ts *testscript.TestScript, _ bool, args []string) {
	tolerance, err := strconv.ParseFloat(args[2], 64)
	ts.Check(err)
	got, want := readParts(ts, args[0]), readParts(ts, args[1])
	if len(got) != len(want) || len(got) < 2 || len(got[0]) != len(want[0]) {
		ts.Fatalf("the tables have %d and %d rows, or differ in width", len(got), len(want))
	}
	worst := 0.0
	for i, row := range want {
		for j, cell := range row {
			a, errA := strconv.ParseFloat(got[i][j], 64)
			b, errB := strconv.ParseFloat(cell, 64)
			if got[i][j] != cell && (errA != nil || errB != nil || !(math.Abs(a-b) <= tolerance)) {
				ts.Fatalf("row %d, column %d: got %q, want %q", i, j+1, got[i][j], cell)
			}
			worst = max(worst, math.Abs(a-b))
		}
	}
	ts.Logf("the largest difference is %.2g", worst)
}

func readParts(ts *testscript.TestScript, pattern string) (table [][]string) {
	parts, err := filepath.Glob(ts.MkAbs(pattern))
	ts.Check(err)
	for i, part := range parts {
		records, err := csv.NewReader(strings.NewReader(ts.ReadFile(part))).ReadAll()
		ts.Check(err)
		table = append(table, records[min(i, 1):]...)
	}
	return table
}
