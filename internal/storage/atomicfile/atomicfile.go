// Package atomicfile replaces a file so that a kill, a full disk or an error leaves the old one whole.
package atomicfile

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/natefinch/atomic"
)

// Write makes what write produces the content of path, or leaves path as it was. The writer is
// buffered. An error from write itself is returned as it is. Once ctx ends, nothing is left of the
// new content, even if write never returns.
//
// A file that is replaced keeps its permissions, and a symbolic link is followed, also to a file
// that does not exist yet. A device, a named pipe or an open descriptor such as /dev/stdout cannot
// be replaced, and is written directly.
func Write(ctx context.Context, path string, write func(io.Writer) error) error {
	target, descriptor, err := follow(path)
	if err != nil {
		return failure(path, err)
	}
	// Opening one of these anew would lose its place in a file that others write to as well.
	if shared := map[string]*os.File{"1": os.Stdout, "2": os.Stderr}[descriptor]; shared != nil {
		return fill(path, shared, write)
	}
	old, err := os.Stat(path)
	if descriptor == "" && (err != nil || old.Mode().IsRegular()) {
		err := replace(ctx, path, target, old, write)
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		return err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return failure(path, err)
	}
	defer f.Close()
	return fill(path, f, write)
}

func replace(ctx context.Context, path, target string, old fs.FileInfo, write func(io.Writer) error) error {
	temporary := filepath.Join(filepath.Dir(target), ".mercer-"+rand.Text()[:10]+".tmp")
	f, err := os.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return failure(path, err)
	}
	discard := func() {
		f.Close()
		os.Remove(temporary)
	}
	defer discard()
	defer context.AfterFunc(ctx, discard)()
	if old != nil {
		_ = f.Chmod(old.Mode().Perm()) // Some file systems have no permissions to keep.
	}
	if err := fill(path, f, write); err != nil {
		return err
	}
	if err := errors.Join(f.Sync(), f.Close(), ctx.Err()); err != nil {
		return failure(path, err)
	}
	return failure(path, atomic.ReplaceFile(temporary, target))
}

// follow returns the file at the end of a path's links, or the number of the open descriptor that they lead to.
func follow(path string) (target, descriptor string, err error) {
	const mostLinks = 40
	for range mostLinks {
		folder, name := filepath.Split(path)
		if folder, err = filepath.EvalSymlinks(folder + "."); err != nil {
			return path, "", nil // Creating the file reports it.
		}
		if folder == "/dev/fd" || folder == fmt.Sprintf("/proc/%d/fd", os.Getpid()) {
			return "", name, nil
		}
		link, err := os.Readlink(path)
		if err != nil {
			return filepath.Join(folder, name), "", nil
		}
		if path = link; !filepath.IsAbs(link) {
			path = folder + string(filepath.Separator) + link // Join would undo a .. after a linked folder.
		}
	}
	return "", "", errors.New("its links form a loop")
}

// IsStdout reports whether a path names this process's standard output, as /dev/stdout does.
func IsStdout(path string) bool {
	_, descriptor, _ := follow(path)
	return descriptor == "1"
}

// IsClosedPipe reports whether a write failed because its reader has gone.
func IsClosedPipe(err error) bool {
	const brokenPipe, noData syscall.Errno = 109, 232 // as Windows numbers them
	return errors.Is(err, syscall.EPIPE) || runtime.GOOS == "windows" && (errors.Is(err, brokenPipe) || errors.Is(err, noData))
}

func fill(path string, f *os.File, write func(io.Writer) error) error {
	w := bufio.NewWriterSize(&namedWriter{path: path, file: f}, 1<<16)
	if err := write(w); err != nil {
		return err
	}
	return w.Flush()
}

// A namedWriter reports faults under the name that the user knows, not the temporary one.
type namedWriter struct {
	path          string
	file          *os.File
	written, sent int64 // the latter are on their way to the disk
}

// Write keeps the disk busy, so that little is left for the final sync.
func (w *namedWriter) Write(b []byte) (n int, err error) {
	const step = 4 << 20
	for n < len(b) && err == nil {
		var count int
		count, err = w.file.Write(b[n:min(len(b), n+step)])
		n, w.written = n+count, w.written+int64(count)
		if whole := w.written / step * step; whole > w.sent {
			startWriteback(w.file, w.sent, whole-w.sent)
			w.sent = whole
		}
	}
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
