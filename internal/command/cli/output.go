package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"

	"github.com/mercer-kernels/mercer/internal/storage/atomicfile"
)

// report prints a command's result on stdout: as value with --json, and otherwise as what text
// writes, in which tabs separate aligned columns.
func (a *app) report(value any, text func(w io.Writer)) error {
	if a.takeReport != nil {
		return a.takeReport(value, text)
	}
	if a.json {
		encoder := json.NewEncoder(a.stdout)
		encoder.SetEscapeHTML(false)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	}
	return aligned(a.stdout, text)
}

// beside returns the app that reports on work whose product goes to out: on stderr, if that took stdout.
func (a *app) beside(out output) *app {
	other := *a
	if out.isStdout() {
		other.stdout = a.stderr
	}
	return &other
}

func aligned(out io.Writer, text func(w io.Writer)) error {
	buffer := bufio.NewWriter(out)
	w := tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)
	text(w)
	if err := w.Flush(); err != nil {
		return err
	}
	return buffer.Flush()
}

// notef prints one line on stderr.
func (a *app) notef(format string, args ...any) {
	fmt.Fprintf(a.stderr, format+"\n", args...)
}

// An output is a place to write to: a file, or stdout if its path is empty.
type output struct {
	path string
	app  *app
}

// output checks, before any work is done, that path lies in a folder and is none of the inputs.
// An empty path, "-" and /dev/stdout are stdout, and the input "-" is whatever stdin reads.
func (a *app) output(path string, inputs ...string) (output, error) {
	if path == "" || path == "-" || atomicfile.IsStdout(path) {
		if stdout, ok := a.stdout.(*os.File); ok {
			if existing, err := stdout.Stat(); err == nil && a.isInput(existing, inputs) {
				return output{}, errors.New("stdout is redirected to an input of this command: choose another file")
			}
		}
		return output{app: a}, nil
	}
	if folder, err := os.Stat(filepath.Dir(path)); err != nil || !folder.IsDir() {
		return output{}, fmt.Errorf("cannot write %s: there is no folder %s", path, filepath.Dir(path))
	}
	if existing, err := os.Stat(path); err == nil {
		if existing.IsDir() {
			return output{}, fmt.Errorf("cannot write %s: it is a folder; name a file", path)
		}
		if a.isInput(existing, inputs) {
			return output{}, fmt.Errorf("%s is an input of this command and would be overwritten: choose another name for the output", path)
		}
	}
	return output{path, a}, nil
}

func (a *app) isInput(file fs.FileInfo, inputs []string) bool {
	return file.Mode().IsRegular() && slices.ContainsFunc(inputs, func(input string) bool {
		info, err := os.Stat(input)
		if stdin, ok := a.stdin.(*os.File); ok && input == "-" {
			info, err = stdin.Stat()
		}
		return err == nil && os.SameFile(info, file)
	})
}

func (o output) isStdout() bool { return o.path == "" }

// write hands a buffered writer to fill. A file changes only if fill succeeds.
func (o output) write(fill func(w io.Writer) error) error {
	if !o.isStdout() {
		return atomicfile.Write(o.app.running, o.path, fill)
	}
	w := bufio.NewWriterSize(o.app.stdout, 1<<16)
	if err := fill(w); err != nil {
		return err
	}
	return w.Flush()
}
