package atomicfile

import "os"

// flushEvery is large enough for the disk to write at full speed.
const flushEvery = 2 << 20

// WriteBehind writes a new file from its start, and has the disk work meanwhile, so that the
// Sync at the end has little left to wait for.
type WriteBehind struct {
	File *os.File
	// Uncached lets go of a large file's memory as it reaches the disk.
	Uncached bool

	written, flushed int64
}

func (w *WriteBehind) Write(data []byte) (int, error) {
	n, err := w.File.Write(data)
	// The block that is still being filled stays behind, or it would be written twice.
	if w.written += int64(n); w.written-w.flushed >= flushEvery {
		size := (w.written - w.flushed) / flushEvery * flushEvery
		startFlush(w.File, w.flushed, size)
		if w.Uncached && w.flushed >= 2*flushEvery {
			uncache(w.File, w.flushed)
		}
		w.flushed += size
	}
	return n, err
}
