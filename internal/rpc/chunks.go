package rpc

import (
	"errors"
	"io"
)

// ChunkBytes is how much of a file travels in one message.
const ChunkBytes = 256 << 10

// ChunkWriter passes what is written to a stream's send, at most ChunkBytes at a time.
type ChunkWriter func(chunk []byte) error

func (send ChunkWriter) Write(data []byte) (written int, err error) {
	for written < len(data) {
		chunk := data[written:min(written+ChunkBytes, len(data))]
		if err := send(chunk); err != nil {
			return written, err
		}
		written += len(chunk)
	}
	return written, nil
}

// ReadFrom sends all of r in full chunks.
func (send ChunkWriter) ReadFrom(r io.Reader) (int64, error) {
	return io.CopyBuffer(struct{ io.Writer }{send}, struct{ io.Reader }{r}, make([]byte, ChunkBytes))
}

// Receive writes the data of a stream's messages to w, until the stream ends.
func Receive[M interface{ GetData() []byte }](w io.Writer, recv func() (M, error)) (written int64, err error) {
	for {
		message, err := recv()
		if errors.Is(err, io.EOF) {
			return written, nil
		}
		if err != nil {
			return written, err
		}
		n, err := w.Write(message.GetData())
		written += int64(n)
		if err != nil {
			return written, err
		}
	}
}
