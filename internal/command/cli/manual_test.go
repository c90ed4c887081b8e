package cli

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

func readPage(t *testing.T, path string) string {
	t.Helper()
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(page), "\r\n", "\n")
}

// codeBlocks returns the text of a page's blocks in one language.
func codeBlocks(page, language string) (blocks []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

var (
	shellWord = regexp.MustCompile(`'[^']*'|\S+`)
	numeral   = regexp.MustCompile(`\d+(\.\d+)?(e[-+]\d+)?`)
	// These differ from run to run, or from one processor to the next.
	unsteady = regexp.MustCompile(`(after|gap of) \S+`)
)

// sameLine allows for numbers that differ by 1%, and for a shown line that ends early in an ellipsis.
func sameLine(shown, got string) bool {
	shown, got = unsteady.ReplaceAllString(shown, ""), unsteady.ReplaceAllString(got, "")
	shown, cut := strings.CutSuffix(shown, "…")
	if words, wanted := numeral.ReplaceAllString(got, "0"), numeral.ReplaceAllString(shown, "0"); words != wanted && !(cut && strings.HasPrefix(words, wanted)) {
		return false
	}
	numbers := numeral.FindAllString(got, -1)
	for i, text := range numeral.FindAllString(shown, -1) {
		want, _ := strconv.ParseFloat(text, 64)
		if v, _ := strconv.ParseFloat(numbers[i], 64); math.Abs(v-want) > 0.01*want {
			return false
		}
	}
	return true
}

func TestREADMEShowsWhatItsCommandsPrint(t *testing.T) {
	if testing.Short() {
		t.Skip("it trains on the whole example")
	}
	page, folder := readPage(t, "../../../README.md"), t.TempDir()
	if err := os.CopyFS(filepath.Join(folder, "examples"), os.DirFS("../../../examples")); err != nil {
		t.Fatal(err)
	}
	transcript := "\n" + strings.Join(codeBlocks(page, "console"), "")
	first, _, _ := strings.Cut(codeBlocks(page, "sh")[0], "\n")
	if !strings.Contains(transcript, strings.Replace(first, "go run ./cmd/", "$ ", 1)+"\n") {
		t.Errorf("the first command, %q, is not among those shown with their output", first)
	}
	for _, entry := range strings.Split(transcript, "\n$ ")[1:] {
		line, shown, _ := strings.Cut(strings.TrimSpace(entry), "\n")
		words := shellWord.FindAllString(line, -1)
		for i := range words {
			words[i] = strings.Trim(words[i], "'")
		}
		command := exec.CommandContext(t.Context(), words[0], words[1:]...)
		command.Dir = folder
		out, err := command.Output()
		got, want := strings.Split(strings.TrimSpace(string(out)), "\n"), strings.Split(shown, "\n")
		same := len(got) == len(want) && (err == nil) != strings.HasPrefix(shown, "invalid")
		for i := 0; same && i < len(want); i++ {
			same = sameLine(want[i], got[i])
		}
		if !same {
			t.Errorf("%s ends with the error %v, and prints:\n%s", line, err, out)
		}
	}
}
