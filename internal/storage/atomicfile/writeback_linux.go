package atomicfile

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback does not wait for the disk, and reports nothing: the final sync does both.
func startWriteback(f *os.File, offset, length int64) {
	if raw, err := f.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SyncFileRange(int(fd), offset, length, unix.SYNC_FILE_RANGE_WRITE) })
	}
}
