package text

import (
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	// flushSize keeps system calls few and the buffer within the processor's cache.
	flushSize = 256 << 10
	// encodeStep bounds the records encoded between two looks at the buffer's size.
	encodeStep = 256
)

// Writer encodes records into a buffer and writes it in large pieces.
type Writer[T any] struct {
	to     io.Writer
	encode func(buffer []byte, records []T) ([]byte, error)
	buffer []byte
}

// NewWriter returns a writer of a file that begins with header.
func NewWriter[T any](to io.Writer, header string, encode func([]byte, []T) ([]byte, error)) *Writer[T] {
	return &Writer[T]{to: to, encode: encode, buffer: []byte(header)}
}

// Write adds records.
func (w *Writer[T]) Write(records []T) (err error) {
	for len(records) > 0 && err == nil {
		n := min(len(records), encodeStep)
		w.buffer, err = w.encode(w.buffer, records[:n])
		if records = records[n:]; err == nil && len(w.buffer) >= flushSize {
			err = w.Flush()
		}
	}
	return err
}

// Flush writes what is buffered.
func (w *Writer[T]) Flush() error {
	_, err := w.to.Write(w.buffer)
	w.buffer = w.buffer[:0]
	return err
}

// Gzip compresses what is written to it.
func Gzip(to io.Writer) (io.WriteCloser, error) { return gzip.NewWriter(to), nil }

// Zstd compresses what is written to it, on the calling task's core alone.
func Zstd(to io.Writer) (io.WriteCloser, error) {
	return zstd.NewWriter(to, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
}
