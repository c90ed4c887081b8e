package atomicfile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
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
	if err := Write(t.Context(), path, text("old")); err != nil {
		t.Fatal(err)
	}
	fault := errors.New("interrupted")
	err := Write(t.Context(), path, func(w io.Writer) error {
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
	if err := errors.Join(os.WriteFile(path, nil, 0o600), os.Symlink(path, path+".link"), Write(t.Context(), path+".link", text("new"))); err != nil {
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
		if err := Write(t.Context(), path, text("new")); err == nil || !strings.HasPrefix(err.Error(), "cannot write "+path+": ") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnInterruptionDiscardsTheNewContentAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "model")
	if err := Write(t.Context(), path, text("old")); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := Write(ctx, path, func(w io.Writer) error {
		cancel()
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
			if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) == 1 {
				break
			}
		}
		check(t, path, "old", 1)
		return text("new")(w)
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	check(t, path, "old", 1)
}

func TestDanglingLinksAndDescriptorsAreWrittenThrough(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("needs symbolic links and /dev/fd")
	}
	path := filepath.Join(t.TempDir(), "model")
	if err := errors.Join(os.Symlink("model", path+".link"), Write(t.Context(), path+".link", text("new"))); err != nil {
		t.Fatal(err)
	}
	check(t, path, "new", 2)

	log, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	if err := errors.Join(Write(t.Context(), fmt.Sprint("/dev/fd/", log.Fd()), text(", more")), text(", last")(log)); err != nil {
		t.Fatal(err)
	}
	check(t, path, "new, more, last", 2)

	if err := errors.Join(os.Symlink("loop", path+".loop"), os.Symlink("model.loop", filepath.Join(filepath.Dir(path), "loop"))); err != nil {
		t.Fatal(err)
	}
	if err := Write(t.Context(), path+".loop", text("new")); err == nil {
		t.Error("a loop of links is written to")
	}
}

func TestALargeFileIsWrittenWhole(t *testing.T) {
	path, content := filepath.Join(t.TempDir(), "large"), strings.Repeat("0123456", 1<<20+100_000)
	err := Write(t.Context(), path, func(w io.Writer) error {
		return errors.Join(text("start")(w), second(w.Write([]byte(content))))
	})
	if err != nil {
		t.Fatal(err)
	}
	check(t, path, "start"+content, 1)
}

func second(_ int, err error) error { return err }
