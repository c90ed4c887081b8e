//go:build unix

package cli

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// endless repeats a text.
type endless struct {
	text string
	at   int
}

func (e *endless) Read(b []byte) (int, error) {
	n := copy(b, e.text[e.at:])
	e.at = (e.at + n) % len(e.text)
	return n, nil
}

// predictForever prepares a process that predicts for a file without end. The shell runs limits first.
func predictForever(t *testing.T, limits, output string) (cmd *exec.Cmd, stderr *bytes.Buffer) {
	saved, notes, code := runMercer(t, twoBlobs(10, times(1)), "train", "-", "-o", "-", "--method", "svr")
	if code != 0 {
		t.Fatal(notes)
	}
	cmd = exec.CommandContext(t.Context(), "sh", "-c", limits+`exec mercer predict "$0" - -o "$1"`, fileOf(t, saved), output)
	cmd.Stdin = io.MultiReader(strings.NewReader("a,b,c\n"), &endless{text: strings.Repeat("1.000000000000,2.000000000000,3.000000000000\n", 1000)})
	stderr = &bytes.Buffer{}
	cmd.Stderr, cmd.Env = stderr, append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	return cmd, stderr
}

func TestAFaultWhileWritingLeavesTheOldFile(t *testing.T) {
	for name, c := range map[string]struct {
		limits  string
		signal  os.Signal
		code    int
		message string
	}{
		"Ctrl-C":    {signal: os.Interrupt, code: exitInterrupted, message: "mercer: interrupted\n"},
		"kill":      {signal: os.Kill, code: -1},
		"full disk": {limits: "trap '' XFSZ; ulimit -f 8; ", code: exitFailure, message: "mercer: cannot write "},
	} {
		t.Run(name, func(t *testing.T) {
			output := fileOf(t, "old")
			cmd, stderr := predictForever(t, c.limits, output)
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			for deadline := time.Now().Add(time.Minute); c.signal != nil; time.Sleep(time.Millisecond) {
				partial, _ := filepath.Glob(filepath.Join(filepath.Dir(output), ".*.tmp"))
				if info, err := os.Stat(strings.Join(partial, "")); err == nil && info.Size() > 0 || time.Now().After(deadline) {
					if err := cmd.Process.Signal(c.signal); err != nil {
						t.Fatal(err)
					}
					break
				}
			}
			err := cmd.Wait()
			if cmd.ProcessState.ExitCode() != c.code || !strings.HasPrefix(stderr.String(), c.message) {
				t.Errorf("ended with %v and %q", err, stderr)
			}
			if content, err := os.ReadFile(output); string(content) != "old" {
				t.Errorf("the file has %.20q (%v)", content, err)
			}
			if left, _ := os.ReadDir(filepath.Dir(output)); len(left) > 1 && c.code == exitFailure {
				t.Errorf("it left %v", left)
			}
		})
	}
}

func TestAClosedPipeEndsQuietly(t *testing.T) {
	cmd, stderr := predictForever(t, "", "-")
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_, err = stdout.Read(make([]byte, 1))
	}
	if err != nil {
		t.Fatal(err)
	}
	stdout.Close()
	err = cmd.Wait()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGPIPE && status.ExitStatus() != exitClosedPipe || stderr.Len() > 0 {
		t.Errorf("ended with %v and %q", err, stderr)
	}
}
