package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func text(content string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}
}

func check(t *testing.T, path, want string, files int) {
	t.Helper()
	got, err := os.ReadFile(path)
	if entries, _ := os.ReadDir(filepath.Dir(path)); err != nil || string(got) != want || len(entries) != files {
		t.Errorf("got %.20q, %v among %v; want %q among %d files", got, err, entries, want, files)
	}
}

func TestOldFileStaysWholeUntilTheEnd(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	if err := Write(path, text("old")); err != nil {
		t.Fatal(err)
	}
	fault := errors.New("interrupted")
	err := Write(path, func(w io.Writer) error {
		err := text(strings.Repeat("new", 1<<20))(w)
		check(t, path, "old", 2) // This is what a kill would leave.
		return errors.Join(err, fault)
	})
	if !errors.Is(err, fault) {
		t.Errorf("got %v", err)
	}
	check(t, path, "old", 1)
}

func TestLinkAndPermissionsAreKept(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links and permission bits")
	}
	path := filepath.Join(t.TempDir(), "model")
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Symlink(path, path+".link"), Write(path+".link", text("new"))); err != nil {
		t.Fatal(err)
	}
	check(t, path, "new", 2)
	if info, err := os.Stat(path); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
}

func TestFaultsNameTheFile(t *testing.T) {
	paths := []string{filepath.Join(t.TempDir(), "absent", "model")}
	if runtime.GOOS == "linux" {
		paths = append(paths, "/dev/full")
	}
	for _, path := range paths {
		if err := Write(path, text("new")); err == nil || !strings.HasPrefix(err.Error(), "cannot write "+path+": ") {
			t.Errorf("got %v", err)
		}
	}
}
