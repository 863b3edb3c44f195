package atomicfile

import (
	"os"

	"golang.org/x/sys/unix"
)

func startFlush(file *os.File, offset, size int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, size, unix.SYNC_FILE_RANGE_WRITE) // Sync reports what fails.
}

// uncache drops what has been written out of a file's first bytes.
func uncache(file *os.File, size int64) {
	_ = unix.Fadvise(int(file.Fd()), 0, size, unix.FADV_DONTNEED)
}
