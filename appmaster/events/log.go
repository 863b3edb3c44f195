package events

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"sync"
	"time"
)

// Format is the version of the event log that this build writes.
const Format = 1

const (
	// successesPerStage bounds the successful tasks that are logged for a stage attempt.
	successesPerStage = 10_000
	// maxLogBytes bounds a log, but for its last lines. Tasks stop at three quarters of it.
	maxLogBytes = 64 << 20
)

// Log writes events as JSON lines, within a bound. Its Write method is a [Listener].
type Log struct {
	mu        sync.Mutex
	out       *bufio.Writer
	written   int
	successes map[int]int
	dropped   int
	err       error
}

// NewLog returns a log that writes to w.
func NewLog(w io.Writer) *Log {
	return &Log{out: bufio.NewWriterSize(w, 64<<10), successes: map[int]int{}}
}

// Write logs an event, if there is room for it.
func (l *Log) Write(event Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.admits(event) {
		l.dropped++
		return
	}
	if l.dropped > 0 && event.Type != TaskEnded {
		l.line(Event{Type: Dropped, Time: time.Now(), Count: l.dropped})
		l.dropped = 0
	}
	l.line(event)
}

func (l *Log) admits(event Event) bool {
	switch event.Type {
	case ApplicationEnded:
		return true
	case TaskEnded:
		if _, running := l.successes[event.Task.Stage]; running && event.Error == "" {
			if l.successes[event.Task.Stage]++; l.successes[event.Task.Stage] > successesPerStage {
				return false
			}
		}
		return l.written < maxLogBytes/4*3
	case StageStarted:
		l.successes[event.Stage.ID] = 0
	case StageEnded:
		delete(l.successes, event.Stage.ID)
	default:
	}
	return l.written < maxLogBytes
}

func (l *Log) line(event Event) {
	text, err := json.Marshal(&event)
	if err == nil {
		_, err = l.out.Write(append(text, '\n'))
	}
	l.written += len(text) + 1
	l.err = cmp.Or(l.err, err)
}

// Flush writes out what is buffered, and returns the first error that the log met.
func (l *Log) Flush() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return cmp.Or(l.err, l.out.Flush())
}

// Read yields the events of a log. One that its driver's death cut short just ends.
func Read(r io.Reader) iter.Seq2[Event, error] {
	return func(yield func(Event, error) bool) {
		for decoder := json.NewDecoder(r); ; {
			var event Event
			err := decoder.Decode(&event)
			if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
				return
			}
			if app := event.Application; err == nil && app != nil && app.Format > Format {
				err = fmt.Errorf("the event log has format %d, and this build reads up to %d", app.Format, Format)
			}
			if !yield(event, err) || err != nil {
				return
			}
		}
	}
}
