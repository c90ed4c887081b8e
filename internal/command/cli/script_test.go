package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"mercer":    func() { os.Exit(Main()) },
		"svm-scale": func() { os.Exit(Main()) },
	})
}

// TestScripts runs testdata/script/*.txtar. $EXAMPLES is the folder of example data.
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", examples)
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits, "json": checkJSON},
	})
}

// exits is the script command "exits CODE PROGRAM ARG...".
func exits(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 2 {
		ts.Fatalf("usage: exits CODE PROGRAM ARG...")
	}
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] || strings.Contains(ts.ReadFile("stderr"), "goroutine ") {
		ts.Fatalf("exit code %d, want %s and no panic", code, args[0])
	}
}

// checkJSON is the script command "json PATH VALUE [TOLERANCE]". It looks into the last stdout
// along a path such as degrees.2.coefficient, and compares as text or, with a tolerance, as numbers.
func checkJSON(ts *testscript.TestScript, negated bool, args []string) {
	if len(args) != 2 && len(args) != 3 {
		ts.Fatalf("usage: json PATH VALUE [TOLERANCE]")
	}
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for key := range strings.SplitSeq(args[0], ".") {
		i, err := strconv.Atoi(key)
		if list, ok := value.([]any); ok && err == nil && i < len(list) {
			value = list[i]
		} else {
			object, _ := value.(map[string]any)
			value = object[key]
		}
	}
	got := fmt.Sprint(value)
	equal := got == args[1]
	if len(args) == 3 {
		number := func(text string) float64 {
			v, err := strconv.ParseFloat(text, 64)
			ts.Check(err)
			return v
		}
		equal = math.Abs(number(got)-number(args[1])) <= number(args[2])
	}
	if equal == negated {
		ts.Fatalf("%s is %s", args[0], got)
	}
}
