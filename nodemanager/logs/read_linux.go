package logs

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/segments"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const (
	chunkBytes = 256 << 10
	// A follower looks for more output at growing intervals. The end of a container wakes it at once.
	shortestLook = 2 * time.Millisecond
	longestLook  = 100 * time.Millisecond
)

// Read sends a container's output from the request's offsets. To follow, it asks ended for the
// channel that closes with the container, which is nil before it is admitted and once it is forgotten.
func (s *Store) Read(ctx context.Context, request *api.ReadLogsRequest, ended func(container string) <-chan struct{}, send func(*api.LogChunk) error) error {
	id := request.GetContainerId()
	cursors := []cursor{
		{s.Dir(id), segments.Stdout, api.LogStream_LOG_STREAM_STDOUT, request.GetStdoutOffset()},
		{s.Dir(id), segments.Stderr, api.LogStream_LOG_STREAM_STDERR, request.GetStderrOffset()},
	}
	last := !request.GetFollow()
	for pause := shortestLook; ; pause = min(2*pause, longestLook) {
		claimed := s.Claimed(id) // In this order, so that one admitted in between is not taken for forgotten.
		end := ended(id)
		last = last || claimed && end == nil
		for i := range cursors {
			before := cursors[i].offset
			if err := cursors[i].advance(send); err != nil {
				return err
			} else if cursors[i].offset > before {
				pause = shortestLook
			}
		}
		if last {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-end:
			last = true
		case <-time.After(pause):
		}
	}
}

// StderrTail returns the last bytes that a container wrote to stderr.
func (s *Store) StderrTail(container string, bytes int64) string {
	c := cursor{dir: s.Dir(container), name: segments.Stderr}
	starts, _ := c.segments()
	if len(starts) == 0 {
		return ""
	}
	if info, err := os.Stat(c.path(starts[len(starts)-1])); err == nil {
		c.offset = starts[len(starts)-1] + info.Size() - bytes
	}
	var tail []byte
	_ = c.advance(func(chunk *api.LogChunk) error { // Part of the tail is better than none.
		tail = append(tail, chunk.GetData()...)
		return nil
	})
	return string(tail)
}

// cursor is a reader's place in one stream.
type cursor struct {
	dir, name string
	stream    api.LogStream
	offset    int64
}

func (c *cursor) path(start int64) string { return filepath.Join(c.dir, segments.Name(c.name, start)) }

// segments lists where the stream's files start, in order.
func (c *cursor) segments() (starts []int64, err error) {
	entries, err := os.ReadDir(c.dir)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	for _, entry := range entries {
		if stream, start, ok := segments.Parse(entry.Name()); ok && stream == c.name {
			starts = append(starts, start)
		}
	}
	slices.Sort(starts)
	return starts, err
}

// advance sends what there is now. Each segment but the last was whole when it was listed,
// so the offset jumps only over bytes that were dropped.
func (c *cursor) advance(send func(*api.LogChunk) error) error {
	starts, err := c.segments()
	for i, start := range starts {
		if err == nil && (i == len(starts)-1 || starts[i+1] > c.offset) {
			err = c.sendSegment(start, send)
		}
	}
	return err
}

func (c *cursor) sendSegment(start int64, send func(*api.LogChunk) error) error {
	file, err := os.Open(c.path(start))
	if errors.Is(err, os.ErrNotExist) {
		return nil // Rotated away since the listing.
	} else if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	// Even an empty segment is sent if it lies ahead, to state the cut.
	for end := start + info.Size(); c.offset < end; {
		c.offset = max(c.offset, start)
		data := make([]byte, min(end-c.offset, chunkBytes))
		if _, err := io.ReadFull(io.NewSectionReader(file, c.offset-start, chunkBytes), data); err != nil {
			return err
		}
		if err := send(&api.LogChunk{Stream: c.stream, Offset: c.offset, Data: data}); err != nil {
			return err
		}
		c.offset += int64(len(data))
	}
	return nil
}
