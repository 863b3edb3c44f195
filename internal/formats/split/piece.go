package split

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/bobbin-cluster/bobbin/internal/storage"
)

// Piece is a byte range of a file. It owns the records that begin inside it.
type Piece struct {
	Path       string
	FileSize   int64
	Start, End int64

	ahead *load
}

// MarshalBinary lets a piece travel from the driver to executors.
func (p Piece) MarshalBinary() (data []byte, _ error) {
	for _, n := range []int64{p.FileSize, p.Start, p.End} {
		data = binary.AppendVarint(data, n)
	}
	return append(data, p.Path...), nil
}

// UnmarshalBinary reverses MarshalBinary.
func (p *Piece) UnmarshalBinary(data []byte) error {
	for _, field := range []*int64{&p.FileSize, &p.Start, &p.End} {
		var n int
		if *field, n = binary.Varint(data); n <= 0 {
			return errors.New("a piece is cut short")
		}
		data = data[n:]
	}
	p.Path = string(data)
	return nil
}

func (p Piece) openStored(ctx context.Context) (storage.File, error) {
	path, err := storage.Process.Resolve(p.Path, "")
	if err != nil {
		return nil, err
	}
	file, err := path.Open(ctx)
	if err != nil {
		return nil, err
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil && size != p.FileSize {
		err = fmt.Errorf("it has %d bytes, and had %d when the job began", size, p.FileSize)
	}
	if err != nil {
		file.Close()
		return nil, fmt.Errorf("cannot read %s: %w", path.Quoted(), err)
	}
	return file, nil
}

// ContentError is a fault in a file's content, which reading it again will not cure.
type ContentError struct {
	Path string
	// Place is a position in the file's own terms, if one is known.
	Place string
	Cause error
}

func (e *ContentError) Error() string {
	if e.Place == "" {
		return fmt.Sprintf("%s: %v", storage.Quote(e.Path), e.Cause)
	}
	return fmt.Sprintf("%s, %s: %v", storage.Quote(e.Path), e.Place, e.Cause)
}

func (e *ContentError) Unwrap() error { return e.Cause }
