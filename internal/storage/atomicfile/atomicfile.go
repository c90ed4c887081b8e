// Package atomicfile replaces a file so that a kill, a full disk or an error leaves the old one whole.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/natefinch/atomic"
)

// Write makes what write produces the content of path, or leaves path as it was. The writer is
// buffered. An error from write itself is returned as it is.
//
// A file that is replaced keeps its permissions, and a symbolic link is followed. A device or a
// named pipe cannot be replaced, and is written directly.
func Write(path string, write func(io.Writer) error) error {
	old, err := os.Stat(path)
	if err == nil && !old.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return failure(path, err)
		}
		defer f.Close()
		return fill(path, f, write)
	}
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		target = path
	}
	temporary := filepath.Join(filepath.Dir(target), ".mercer-"+rand.Text()[:10]+".tmp")
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return failure(path, err)
	}
	defer os.Remove(temporary)
	defer f.Close()
	if old != nil {
		_ = f.Chmod(old.Mode().Perm()) // Some file systems have no permissions to keep.
	}
	if err := fill(path, f, write); err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close()); err != nil {
		return failure(path, err)
	}
	return failure(path, atomic.ReplaceFile(temporary, target))
}

func fill(path string, f *os.File, write func(io.Writer) error) error {
	w := bufio.NewWriterSize(namedWriter{path, f}, 1<<16)
	if err := write(w); err != nil {
		return err
	}
	return w.Flush()
}

// A namedWriter reports faults under the name that the user knows, not the temporary one.
type namedWriter struct {
	path string
	file *os.File
}

func (w namedWriter) Write(b []byte) (int, error) {
	n, err := w.file.Write(b)
	return n, failure(w.path, err)
}

func failure(path string, err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
