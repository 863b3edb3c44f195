package split

import (
	"bytes"
	"context"
	"io"
	"slices"
	"sync"

	"github.com/bobbin-cluster/bobbin/internal/storage"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

// A small file costs a wait for a disk or a server, and little else, so the waits should overlap.
const (
	smallFile  = 128 * units.KiB
	filesAhead = 16
)

// readAhead loads a task's small files a little before it opens them.
type readAhead struct {
	ctx     context.Context
	pieces  []Piece
	started int
	loading sync.WaitGroup
}

// load is the content of one file, which is nil if it could not be read.
type load struct {
	from    *readAhead
	index   int
	content chan []byte
}

// ReadAhead returns pieces that are quicker to open in order, from one goroutine. Call stop after their last use.
func ReadAhead(ctx context.Context, pieces []Piece) (_ []Piece, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	r := &readAhead{ctx: ctx, pieces: slices.Clone(pieces)}
	for i := 1; i < len(pieces); i++ {
		if pieces[i].FileSize <= smallFile {
			r.pieces[i].ahead = &load{from: r, index: i}
		}
	}
	return r.pieces, func() {
		cancel()
		r.loading.Wait()
	}
}

// take gives the content once. Without it the file is opened as usual, which also words any failure.
func (l *load) take() []byte {
	r := l.from
	for r.started = max(r.started, l.index); r.started < min(l.index+filesAhead, len(r.pieces)); r.started++ {
		if next := r.pieces[r.started]; next.ahead != nil {
			content := make(chan []byte, 1)
			next.ahead.content = content
			r.loading.Go(func() { content <- next.readFile(r.ctx) })
		}
	}
	content := l.content
	if l.content = nil; content == nil {
		return nil
	}
	return <-content
}

func (p Piece) readFile(ctx context.Context) []byte {
	file, err := p.openStored(ctx)
	if err != nil {
		return nil
	}
	defer file.Close()
	content := make([]byte, p.FileSize)
	if n, _ := file.ReadAt(content, 0); n < len(content) {
		return nil
	}
	return content
}

type loadedFile struct {
	*bytes.Reader
	io.Closer
}

// Open opens the piece's file, and fails if it is not the one that was listed.
func (p Piece) Open(ctx context.Context) (storage.File, error) {
	if p.ahead != nil {
		if content := p.ahead.take(); content != nil {
			return loadedFile{bytes.NewReader(content), io.NopCloser(nil)}, nil
		}
	}
	return p.openStored(ctx)
}
