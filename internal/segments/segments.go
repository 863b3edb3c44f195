// Package segments stores an endless stream in a bounded set of files. Each is named after
// the stream and the offset of its first byte, so none is ever renamed or rewritten, and a
// reader needs no lock to follow the writer or to tell how much was dropped.
package segments

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The streams of a container.
const (
	Stdout = "stdout"
	Stderr = "stderr"
)

// kept is how many segments share a stream's limit.
const kept = 4

// Name is the file name of a segment.
func Name(stream string, offset int64) string { return stream + "." + strconv.FormatInt(offset, 10) }

// Parse is the inverse of Name. It reports false for any other file.
func Parse(name string) (stream string, offset int64, ok bool) {
	stream, digits, _ := strings.Cut(name, ".")
	offset, err := strconv.ParseInt(digits, 10, 64)
	return stream, offset, err == nil && offset >= 0 && name == Name(stream, offset) && (stream == Stdout || stream == Stderr)
}

// Writer appends to a stream. It makes no file until there is something to write.
type Writer struct {
	dir, stream  string
	segmentBytes int64
	offset       int64
	file         *os.File
}

// NewWriter starts a stream in dir that keeps its last limitBytes at most.
func NewWriter(dir, stream string, limitBytes int64) *Writer {
	return &Writer{dir: dir, stream: stream, segmentBytes: max(limitBytes/kept, 1)}
}

func (w *Writer) Write(data []byte) (written int, err error) {
	for written < len(data) && err == nil {
		used := w.offset % w.segmentBytes
		// After a write that failed, as on a full disk, the segment is there already.
		if used == 0 && (w.file == nil || w.file.Name() != w.path(w.offset)) {
			if err := w.rotate(); err != nil {
				return written, err
			}
		}
		var n int
		n, err = w.file.Write(data[written:][:min(int64(len(data)-written), w.segmentBytes-used)])
		written += n
		w.offset += int64(n)
	}
	return written, err
}

func (w *Writer) rotate() (err error) {
	if err := w.Close(); err != nil {
		return err
	}
	if oldest := w.offset - kept*w.segmentBytes; oldest >= 0 {
		if err := os.Remove(w.path(oldest)); err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
	}
	w.file, err = os.OpenFile(w.path(w.offset), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	return err
}

func (w *Writer) path(offset int64) string { return filepath.Join(w.dir, Name(w.stream, offset)) }

// Close ends the current segment.
func (w *Writer) Close() error {
	file := w.file
	if w.file = nil; file == nil {
		return nil
	}
	return file.Close()
}
