// Package output joins the output of many tasks into one stdout and one stderr, so that no
// line holds the bytes of two tasks.
package output

import (
	"bytes"
	"cmp"
	"io"
	"sync"
)

// Mode says when a task's output is printed.
type Mode int

const (
	// Whole holds it until Print.
	Whole Mode = iota
	// Lines prints each line once it is complete.
	Lines
	// Raw prints every byte at once. It is for a task that runs alone.
	Raw
)

// Printer is safe for concurrent use.
type Printer struct {
	mu      sync.Mutex
	spool   spool
	streams [2]stream
}

type stream struct {
	to io.Writer
	// writer is whose bytes came last, and midLine whether they left a line open.
	writer  *Task
	midLine bool
}

func (s *stream) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	s.midLine = data[len(data)-1] != '\n'
	return s.to.Write(data)
}

// turnTo ends a line that another task left open.
func (s *stream) turnTo(t *Task) (err error) {
	if s.writer != t && s.midLine {
		_, err = s.Write([]byte{'\n'})
	}
	s.writer = t
	return err
}

// New returns a printer that holds nothing.
func New(stdout, stderr io.Writer) *Printer {
	return &Printer{streams: [2]stream{{to: stdout}, {to: stderr}}}
}

// Task is the output of one try of one task. The zero value holds none.
type Task struct{ held [2][]piece }

// Empty reports whether nothing of the task's is held.
func (t *Task) Empty() bool { return len(t.held[0])+len(t.held[1]) == 0 }

// Add takes more of a task's output.
func (p *Printer) Add(t *Task, mode Mode, stdout, stderr []byte) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i, data := range [...][]byte{stdout, stderr} {
		ready := 0
		switch mode {
		case Lines:
			ready = bytes.LastIndexByte(data, '\n') + 1
		case Raw:
			ready = len(data)
		case Whole:
		}
		if ready > 0 {
			if err := p.print(t, i, data[:ready]); err != nil {
				return err
			}
		}
		if ready < len(data) {
			held, err := p.spool.hold(data[ready:])
			if err != nil {
				return err
			}
			t.held[i] = append(t.held[i], held)
		}
	}
	return nil
}

// Print prints all that is held of a task's output.
func (p *Printer) Print(t *Task) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(p.print(t, 0, nil), p.print(t, 1, nil))
}

func (p *Printer) print(t *Task, i int, more []byte) error {
	s, held := &p.streams[i], t.held[i]
	if len(held)+len(more) == 0 {
		return nil
	}
	t.held[i] = nil
	defer p.spool.release(held)
	err := s.turnTo(t)
	for _, piece := range held {
		if err == nil {
			err = piece.writeTo(s)
		}
	}
	if err == nil {
		_, err = s.Write(more)
	}
	return err
}

// Drop forgets what is held of a task's output.
func (p *Printer) Drop(t *Task) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spool.release(t.held[0])
	p.spool.release(t.held[1])
	*t = Task{}
}

// Say writes text of Bobbin's own to stderr, on a fresh line.
func (p *Printer) Say(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if stderr := &p.streams[1]; stderr.turnTo(nil) == nil {
		_, _ = io.WriteString(stderr, text) // There is nowhere else to complain.
	}
}
