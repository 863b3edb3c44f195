package appmaster

import (
	"sync"
	"time"
)

// loop runs functions one at a time, in the order posted. Its queue is bounded by what
// feeds it: the tasks that are launched, and the calls that are waiting.
type loop struct {
	mu     sync.Mutex
	queue  []func()
	closed bool
	wake   chan struct{}
	done   chan struct{}
}

func newLoop() *loop { return &loop{wake: make(chan struct{}, 1), done: make(chan struct{})} }

// Post runs f on the loop, unless the loop has been closed.
func (l *loop) Post(f func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return
	}
	if l.queue = append(l.queue, f); len(l.queue) == 1 {
		select {
		case l.wake <- struct{}{}:
		default:
		}
	}
}

func (*loop) Now() time.Time { return time.Now() }

// After runs f on the loop once d has passed. Call cancel on the loop.
func (l *loop) After(d time.Duration, f func()) (cancel func()) {
	cancelled := false
	timer := time.AfterFunc(d, func() {
		l.Post(func() {
			if !cancelled {
				f()
			}
		})
	})
	return func() {
		cancelled = true
		timer.Stop()
	}
}

// run passes each posted function to turn, until close.
func (l *loop) run(turn func(func())) {
	defer close(l.done)
	var batch []func()
	for open := true; open; {
		_, open = <-l.wake
		l.mu.Lock()
		batch, l.queue = l.queue, batch[:0]
		l.mu.Unlock()
		for _, f := range batch {
			turn(f)
		}
		clear(batch)
	}
}

// close waits for what has been posted.
func (l *loop) close() {
	l.mu.Lock()
	l.closed = true
	close(l.wake)
	l.mu.Unlock()
	<-l.done
}

// ask returns what f returns on the loop, or the zero value if the loop has ended.
func ask[T any](l *loop, f func() T) (answer T) {
	answers := make(chan T, 1)
	l.Post(func() {
		defer close(answers)
		answers <- f()
	})
	select {
	case answer = <-answers:
	case <-l.done:
	}
	return answer
}
