package hdfs

import (
	"context"
	"errors"
	"io/fs"
	"sync"
	"time"

	"github.com/colinmarc/hdfs/v2"

	"github.com/bobbin-cluster/bobbin/internal/storage"
)

// reader bounds each wait for a data node.
type reader struct {
	*hdfs.FileReader
	// mu orders calls of ReadAt, which moves the stream.
	mu sync.Mutex
}

func (s *store) Open(_ context.Context, name string) (storage.File, error) {
	file, err := s.client.Open(name)
	if err != nil {
		return nil, explain(err)
	}
	return &reader{FileReader: file}, nil
}

func (r *reader) allow() { _ = r.SetDeadline(time.Now().Add(ioTimeout)) }

func (r *reader) Read(buffer []byte) (int, error) {
	r.allow()
	n, err := r.FileReader.Read(buffer)
	return n, explain(err)
}

func (r *reader) ReadAt(buffer []byte, offset int64) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.allow()
	n, err := r.FileReader.ReadAt(buffer, offset)
	return n, explain(err)
}

type writer struct {
	ctx    context.Context
	client *hdfs.Client
	name   string
	file   *hdfs.FileWriter
	closed bool
}

func (s *store) Create(ctx context.Context, name string) (storage.Writer, error) {
	file, err := s.client.Create(name)
	if errors.Is(err, fs.ErrExist) {
		if err = s.client.Remove(name); err == nil {
			file, err = s.client.Create(name)
		}
	}
	if err != nil {
		return nil, explain(err)
	}
	return &writer{ctx: ctx, client: s.client, name: name, file: file}, nil
}

// allow lifts its deadline after the call, since acknowledgements are awaited in the
// background while a task computes.
func (w *writer) allow() (lift func()) {
	_ = w.file.SetDeadline(time.Now().Add(ioTimeout))
	return func() { _ = w.file.SetDeadline(time.Time{}) }
}

func (w *writer) Write(data []byte) (int, error) {
	if len(data) == 0 { // or the library would start a block that can never be completed
		return 0, nil
	}
	defer w.allow()()
	n, err := w.file.Write(data)
	return n, explain(err)
}

// Close waits for the name node to hear of the last block, which only asking again reveals.
func (w *writer) Close() error {
	defer w.allow()()
	for pause := time.Millisecond; ; pause *= 2 {
		err := w.file.Close()
		if !hdfs.IsErrReplicating(err) || pause > ioTimeout/2 {
			w.closed = err == nil
			return explain(err)
		}
		select {
		case <-time.After(pause):
		case <-w.ctx.Done():
			return context.Cause(w.ctx)
		}
	}
}

func (w *writer) Abort() {
	if !w.closed {
		w.closed = true
		defer w.allow()()
		_ = w.file.Close()
		_ = w.client.Remove(w.name)
	}
}
