package compat

import (
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/mercer-kernels/mercer/internal/storage/atomicfile"
)

// run runs a command line such as "svm-train -q data".
func run(t *testing.T, words ...string) (stdout, stderr string, err error) {
	t.Helper()
	var out, errs strings.Builder
	env := Env{Stdout: &out, Stderr: &errs, Create: func(path string, _ ...string) (WriteFunc, error) {
		return func(fill func(io.Writer) error) error { return atomicfile.Write(t.Context(), path, fill) }, nil
	}}
	args := strings.Fields(words[0])
	for _, p := range Programs() {
		if p.Name == args[0] {
			err = p.Run(t.Context(), env, append(args[1:], words[1:]...))
		}
	}
	return out.String(), errs.String(), err
}

func succeed(t *testing.T, words ...string) string {
	t.Helper()
	stdout, stderr, err := run(t, words...)
	if err != nil {
		t.Fatalf("%v: %s", words, stderr)
	}
	return stdout
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

var (
	numberPattern = regexp.MustCompile(`-?\d+(\.\d+)?(e[-+]\d+)?`)
	// What two correct programs need not share: progress marks, step counts, the value of 0/0 and a warning's words.
	incidental = regexp.MustCompile(`(?m)^[.*]+\n|#iter = \d+|-?nan|inf|one class.*`)
)

// agree checks that two texts have the same words, and numbers within a tolerance relative to 1 + their size.
func agree(t *testing.T, what, got, want string, tolerance float64) {
	t.Helper()
	got, want = incidental.ReplaceAllString(got, ""), incidental.ReplaceAllString(want, "")
	if numberPattern.ReplaceAllString(got, "#") != numberPattern.ReplaceAllString(want, "#") {
		t.Fatalf("%s is\n%s\nand LIBSVM's\n%s", what, got, want)
	}
	wanted := numberPattern.FindAllString(want, -1)
	for i, word := range numberPattern.FindAllString(got, -1) {
		a, _ := strconv.ParseFloat(word, 64)
		b, _ := strconv.ParseFloat(wanted[i], 64)
		if !(math.Abs(a-b) <= tolerance*(1+math.Abs(b))) {
			t.Fatalf("%s: number %d is %s, and LIBSVM's %s", what, i+1, word, wanted[i])
		}
	}
}

// TestAgainstLIBSVM repeats the commands in testdata/make.sh.
func TestAgainstLIBSVM(t *testing.T) {
	for line := range strings.Lines(read(t, "testdata/cases.txt")) {
		words := strings.Fields(line)
		kind, name, options := words[0], words[1], strings.Join(words[3:], " ")
		train, test, made := "testdata/data/"+words[2]+".train", "testdata/data/"+words[2]+".test", "testdata/made/"+name
		t.Run(name, func(t *testing.T) {
			ours := filepath.Join(t.TempDir(), "ours")
			switch kind {
			case "train":
				checkTraining(t, options, train, made, ours)
				checkPrediction(t, "", test, made, made, ours)
				if strings.Contains(options, "-b 1") {
					checkPrediction(t, "-b 1", test, made, made+".b", ours)
				}
			case "validate":
				agree(t, "stdout", succeed(t, "svm-train -q "+options, train), read(t, made+".log"), 1e-5)
			case "scale":
				if succeed(t, "svm-scale "+options+" -s", ours, train) != read(t, made+".train") || read(t, ours) != read(t, made+".range") ||
					succeed(t, "svm-scale -r", made+".range", test) != read(t, made+".test") {
					t.Error("the rows or the ranges differ from LIBSVM's")
				}
			}
		})
	}
}

func checkTraining(t *testing.T, options, train, made, ours string) {
	log, want := succeed(t, "svm-train "+options, train, ours), read(t, made+".log")
	// Coefficients are off by the tolerance of 1e-6 and LIBSVM's float32 cache, times the condition number.
	tolerance := 1e-3
	if !strings.Contains(options, "-b 1") { // with which LIBSVM also logs the calibration's folds
		agree(t, "the log", log, want, 1e-4)
	} else if strings.Contains(options, "-s 1") || strings.Contains(options, "-s 2") {
		// LIBSVM's folds keep nu, and these the cost. The marks depend on which way the values at 0 round.
		tolerance = 0.1
	}
	agree(t, "the model", read(t, ours), read(t, made+".model"), tolerance)
}

func checkPrediction(t *testing.T, options, test, model, made, ours string) {
	agree(t, "stdout", succeed(t, "svm-predict "+options, test, model+".model", ours), read(t, made+".said"), 1e-5)
	tolerance := 1e-12
	if options != "" {
		tolerance = 2e-6 // Probabilities have six digits.
	}
	agree(t, "the output", read(t, ours), read(t, made+".out"), tolerance)
}

func TestStreamIsThatOfGlibc(t *testing.T) {
	s := newStream()
	for _, want := range []int{1804289383, 846930886, 1681692777, 1714636915} {
		if got := s.next(); got != want {
			t.Fatalf("got %d, want %d", got, want)
		}
	}
}

const pair = "1 1:1\n-1 1:-1\n"

func TestRefusals(t *testing.T) {
	model, err := filepath.Abs("testdata/made/precomputed.model")
	if err != nil {
		t.Fatal(err)
	}
	files := map[string]string{"matrix": read(t, model), "cut": read(t, model)[:400], "ranges": "x\n0 1\n2 0 1\n1 0 1\n"}
	t.Chdir(t.TempDir())
	for _, c := range []struct{ command, data, want string }{
		{"svm-train -c 0 d", pair, "ERROR: C <= 0\n"},
		{"svm-train -s 1 -n 2 d", pair, "ERROR: nu <= 0 or nu > 1\n"},
		{"svm-train -s 5 d", pair, "ERROR: unknown svm type\n"},
		{"svm-train -g -1 d", pair, "ERROR: gamma < 0\n"},
		{"svm-train -m 0 d", pair, "ERROR: cache_size <= 0\n"},
		{"svm-train -s 3 -p -1 d", pair, "ERROR: p < 0\n"},
		{"svm-train -v 1 d", pair, "n must >= 2"},
		{"svm-train -x 1 d", pair, "Unknown option: -x\n"},
		{"svm-train -t rbf d", pair, `-t takes a whole number, not "rbf"`},
		{"svm-train -c nan d", pair, "-c takes a finite number"},
		{"svm-train d -c 5", pair, "-c follows a file"},
		{"svm-train -w1 0 d", pair, "must be positive"},
		{"svm-train absent", pair, "can't open input file absent\n"},
		{"svm-train -s 1 -n 0.9 d", pair + "1 1:2\n1 1:3\n", "ERROR: specified nu is infeasible\n"},
		{"svm-train -s 1 -t 0 d", "1 1:1\n-1 1:1\n", "to have a margin"},
		{"svm-train d", "", "ERROR: d"},
		{"svm-train d", pair + "0.5 1:1\n", "Wrong input format at line 3\n"},
		{"svm-train d", pair + "4294967297 1:1\n", "Wrong input format at line 3\n"},
		{"svm-train d", pair + "1 4294967297:1\n", "Wrong input format at line 3\n"},
		{"svm-train d", pair + "1 1:nan\n", "Wrong input format at line 3\n"},
		{"svm-train d", pair + "1 0.5 0.7\n", "Wrong input format at line 3\n"},
		{"svm-train d", pair + "1 2:1 1:1\n", "Wrong input format at line 3\n"},
		{"svm-train d", pair + "\n", "Wrong input format at line 3\n"},
		{"svm-train d", pair + "1 qid:1 1:1\n", "Wrong input format at line 3\n"},
		{"svm-train d", pair + "1 1:1 # a:b\n", "Wrong input format at line 3\n"},
		{"svm-train d", "# note\n" + pair, "Wrong input format at line 1\n"},
		{"svm-train d", "\ufeff" + pair, "Wrong input format at line 1\n"},
		{"svm-train d", "1:1\n1:2\n", "Wrong input format at line 1\n"},
		{"svm-train -t 4 d", "1 0:1 1:1 2:0\n2 0:2 2:1\n", "Wrong input format at line 2\n"},
		{"svm-train -t 4 d", "1 0:1 1:1\n2 0:2 1:0 2:1\n", "Wrong input format at line 1\n"},
		{"svm-train -t 4 d", "1 0:1 1:1 2:0\n2 0:3 1:0 2:1\n", "sample_serial_number out of range"},
		{"svm-train -t 4 d", "1 0:1 1:1 2:0.5\n2 0:2 1:0 2:1\n", "not symmetric"},
		{"svm-predict d matrix d.model", "1 0:0 1:1\n", "Wrong input format at line 1\n"},
		{"svm-predict -b 1 d matrix d.model", pair, "does not support probability"},
		{"svm-predict d cut d.model", pair, "cut short"},
		{"svm-predict d d d.model", pair, "can't open model file d\n"},
		{"svm-scale -l 1 d", pair, "inconsistent lower/upper specification\n"},
		{"svm-scale -s a -r b d", pair, "cannot use -r and -s simultaneously\n"},
		{"svm-scale -r ranges d", pair, "ranges: line 4"},
		{"svm-scale d", "1 2:1 1:1\n", "Wrong input format at line 1\n"},
	} {
		files["d"] = c.data
		writeFiles(t, files)
		if _, stderr, err := run(t, c.command); err == nil || !strings.Contains(stderr, c.want) {
			t.Errorf("%s on %q: error %v and stderr %q, want %q", c.command, c.data, err, stderr, c.want)
		}
		if os.Remove("d.model") == nil {
			t.Errorf("%s on %q left a file", c.command, c.data)
		}
	}
}

func writeFiles(t *testing.T, files map[string]string) {
	t.Helper()
	for name, text := range files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// TestHardInputs covers the odd inputs that LIBSVM takes, and those on which it goes wrong in silence.
// Each model predicts its own training rows, and want is a pattern for all that is printed and written.
func TestHardInputs(t *testing.T) {
	t.Chdir(t.TempDir())
	var wide strings.Builder
	for i := range 20000 {
		wide.WriteString(" " + strconv.Itoa(i+1) + ":0.5")
	}
	for _, c := range []struct{ options, data, want string }{
		{"", "+1\t+01: .5 2:5. 3:1e2 4:0x10 9:0 # note\r\n -1  0:1  \n-1", `gamma 0.1111111111111111\n(?s:.*)1:0.5 2:5 3:100 4:16 \n`},
		{"-t 0", "1" + wide.String() + "\n2 1:-1\n", `Accuracy = 100%`},
		{"-g 1", "1 1:10000000.1\n1 1:10000000.2\n2 1:10000000.8\n2 1:10000000.9\n", `1:10000000.1 |1:1.00000001e\+07 `},
		{"-g 1", "1 1:10000000.1\n1 1:10000000.2\n2 1:10000000.8\n2 1:10000000.9\n", `Accuracy = 100%`},
		{"-s 2 -n 1", pair, `rho [\d.]+\n`},
		{"-s 3 -p 0 -t 0", "1e-6 1:1\n2e-6 1:2\n3e-6 1:3\n", `Squared correlation coefficient = 1 `},
		{"-s 1 -w1 2", pair, `WARNING: -w has an effect only on C-SVC`},
		{"-w5 2", pair, `WARNING: class label 5 specified in weight is not found`},
		{"-b 1", "1234567 1:1\n7 1:-1\n1234567 1:2\n7 1:-2\n", `probA (-.*|0)\n(?s:.*)labels 1234567 7\n1234567 `},
		{"-s 2 -b 1", pair, `too few to do a probability estimation`},
		{"-t 3 -g 1 -r 1", "1 1:1\n2 1:2\n1 1:3\n2 1:0\n", `WARNING: kernel sigmoid.* is not valid.* rows? \d.*stationary point`},
		{"-t 4", "1 0:1 1:1 2:2\n2 0:2 1:2 2:1\n", `WARNING: .* rows? \d.*stationary point`},
		{"-t 1 -d 0", pair, `degree 0\n`},
		{"", "1\n2\n", `gamma 0\n`},
	} {
		writeFiles(t, map[string]string{"d": c.data})
		_, stderr, err := run(t, "svm-train -q "+c.options+" d")
		if err != nil {
			t.Fatalf("%s: %s", c.options, stderr)
		}
		model, flag := read(t, "d.model"), "0"
		if strings.Contains(model, "probA") {
			flag = "1"
		}
		if all := stderr + model + succeed(t, "svm-predict -b "+flag+" d d.model out") + read(t, "out"); !regexp.MustCompile(c.want).MatchString(all) {
			t.Errorf("%s: no %s in\n%.2000s", c.options, c.want, all)
		}
	}
}

func TestOptionsInLIBSVMsOtherSpellings(t *testing.T) {
	writeFiles(t, map[string]string{"rows": "1 1:1\n-1 1:0.9\n-1 1:-2\n"})
	if got, want := succeed(t, "svm-train -w1.0 5 -w-1e0 2 rows a"), succeed(t, "svm-train -w1 5 -w-1 2 rows b"); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	// The margin of 0.05 gives w = 20, so the objective is −w²/2 and rho is 0.95·w.
	agree(t, "a hard margin", succeed(t, "svm-train -t 0 -c inf rows a"),
		"optimization finished, \nnu = 0\nobj = -200, rho = 19\nnSV = 2, nBSV = 0\nTotal nSV = 2\n", 1e-3)
}

func TestScaleKeepsIndexZeroAndWarnsOfOthers(t *testing.T) {
	t.Chdir(t.TempDir())
	writeFiles(t, map[string]string{"d": "1 0:4\n2 1:3\n", "e": "1 0:1 5:1\n2 0:6\n"})
	if got := succeed(t, "svm-scale -l 0 -s r d") + read(t, "r"); got != "1 0:1 \n2 1:1 \nx\n0 1\n0 0 4\n1 0 3\n" {
		t.Errorf("got %q", got)
	}
	if stdout, stderr, _ := run(t, "svm-scale -r r e"); stdout != "1 0:0.25 \n2 0:1.5 \n" || !strings.Contains(stderr, "feature index 5") {
		t.Errorf("got %q and %q", stdout, stderr)
	}
}
