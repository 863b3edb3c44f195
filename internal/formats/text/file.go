// Package text reads files of line-like records in pieces, through compression and
// byte-order marks, and writes them.
//
// Records are substrings of chunks that are never written again. That costs no allocation
// per record, and a record stays valid for as long as anyone keeps it.
package text

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/bobbin-cluster/bobbin/internal/formats/split"
	"github.com/bobbin-cluster/bobbin/internal/storage"
)

// Options says what a reader tolerates.
type Options struct {
	// MaxRecord is the most bytes in one record.
	MaxRecord int
	// SetAside, if not nil, takes the malformed records that would otherwise end the read.
	SetAside func(offset int64, record string, cause error) error
}

// File is a file opened to read one piece. Offsets count bytes of its text, which for a
// plain file are the file's own.
type File struct {
	Options
	// Start and End bound the offsets at which this piece's records begin. Text that must
	// be decoded from its start belongs wholly to the file's first piece.
	Start, End int64
	// First is the offset of the first record, past any byte-order mark.
	First int64

	ctx     context.Context
	piece   split.Piece
	raw     storage.File
	decoded bool
	text    io.Reader // at offset next
	next    int64
	release func()
}

// Open opens a piece. It returns nil if the piece owns none of the text.
func Open(ctx context.Context, piece split.Piece, options Options) (*File, error) {
	raw, err := piece.Open(ctx)
	if err != nil {
		return nil, err
	}
	f := &File{Options: options, Start: piece.Start, End: piece.End, ctx: ctx, piece: piece, raw: raw, release: func() {}}
	if err := f.rewind(); err != nil {
		f.Close()
		return nil, err
	}
	if f.decoded && piece.Start > 0 {
		f.Close()
		return nil, nil
	}
	if f.decoded {
		f.End = 1 << 62
	}
	return f, nil
}

// Close releases the file.
func (f *File) Close() {
	f.release()
	f.raw.Close()
}

// moveTo makes the next read begin at offset.
func (f *File) moveTo(offset int64) error {
	if !f.decoded && offset != f.next {
		_, err := f.raw.Seek(offset, io.SeekStart)
		f.text, f.next = &rawReader{f.raw, f.piece.FileSize - offset}, offset
		return f.explain(err)
	}
	if offset < f.next {
		if err := f.rewind(); err != nil {
			return err
		}
	}
	_, err := io.CopyN(io.Discard, f.text, offset-f.next)
	f.next = offset
	return f.explain(err)
}

// fill reads until the buffer is full or the text ends. Unlike io.ReadFull, it keeps the
// end of the text apart from the unexpected end of an archive.
func (f *File) fill(buffer []byte) (n int, end bool, err error) {
	if err := context.Cause(f.ctx); err != nil {
		return 0, false, err
	}
	for n < len(buffer) && err == nil {
		var read int
		read, err = f.text.Read(buffer[n:])
		n += read
	}
	f.next += int64(n)
	if err == io.EOF { //nolint:errorlint // readers return it bare
		return n, true, nil
	}
	return n, false, f.explain(err)
}

// Reread fills the buffer from a plain file. It ends the use of any window.
func (f *File) Reread(buffer []byte, offset int64) error {
	f.next = -1 // some stores move the stream
	if err := context.Cause(f.ctx); err != nil {
		return err
	}
	if n, err := f.raw.ReadAt(buffer, offset); n < len(buffer) {
		return f.explain(err)
	}
	return nil
}

// rawReader marks the store's own failures, which unlike a decoder's are worth a retry.
type rawReader struct {
	file io.Reader
	left int64
}

type storeError struct{ error }

func (e storeError) Unwrap() error { return e.error }

func (r *rawReader) Read(buffer []byte) (int, error) {
	if r.left <= 0 {
		return 0, io.EOF
	}
	n, err := r.file.Read(buffer[:min(int64(len(buffer)), r.left)])
	r.left -= int64(n)
	switch {
	case err == nil || r.left == 0:
		return n, nil
	case errors.Is(err, io.EOF):
		return n, storeError{errors.New("it was cut short while the job ran")}
	}
	return n, storeError{err}
}

func (f *File) explain(err error) error {
	if err == nil {
		return nil
	}
	if _, ok := errors.AsType[storeError](err); ok || !f.decoded {
		return fmt.Errorf("cannot read %s: %w", storage.Quote(f.piece.Path), err)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) {
		return f.Invalid(errors.New("the archive is truncated"))
	}
	return f.Invalid(fmt.Errorf("the archive is damaged: %w", err))
}

// Invalid returns the error for a fault in the file as a whole.
func (f *File) Invalid(cause error) error {
	return &split.ContentError{Path: f.piece.Path, Cause: cause}
}

// Malformed sets a record aside if that was asked for, and otherwise returns its error.
func (f *File) Malformed(offset int64, record string, cause error) error {
	if f.SetAside != nil {
		return f.SetAside(offset, record, cause)
	}
	return f.InvalidAt(offset, cause)
}

// maxCounted bounds the text that is read again only to give an error its line number.
const maxCounted = 2 << 30

// InvalidAt returns the error for a fault at an offset. The file cannot be read afterwards.
func (f *File) InvalidAt(offset int64, cause error) error {
	place := fmt.Sprintf("byte %d", offset)
	if offset <= maxCounted && f.moveTo(0) == nil {
		var lines lineCounter
		if _, err := io.CopyN(&lines, f.text, offset); err == nil {
			place = fmt.Sprintf("line %d", lines+1)
		}
	}
	return &split.ContentError{Path: f.piece.Path, Place: place, Cause: cause}
}

type lineCounter int64

func (c *lineCounter) Write(text []byte) (int, error) {
	*c += lineCounter(bytes.Count(text, []byte{'\n'}))
	return len(text), nil
}
