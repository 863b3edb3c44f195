package events

import (
	"context"
	"sync"
	"time"
)

// Listener hears events in order, on a goroutine of its own. It must not change them.
type Listener func(Event)

// A listener that is this far behind misses task events, and at twice as far, all.
const queueLimit = 1 << 15

// Bus hands events to listeners without ever making the driver wait for one.
// The zero value is ready.
type Bus struct {
	mu     sync.Mutex
	queues []*queue
	closed bool
}

type queue struct {
	events  []Event
	dropped int
	wake    chan struct{}
	done    chan struct{}
}

// Listen adds a listener, which hears of everything posted from now on.
func (b *Bus) Listen(listener Listener) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.closed {
		q := &queue{wake: make(chan struct{}, 1), done: make(chan struct{})}
		b.queues = append(b.queues, q)
		go b.deliver(q, listener)
	}
}

// Post queues an event for every listener.
func (b *Bus) Post(event Event) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return
	}
	for _, q := range b.queues {
		if behind := len(q.events); behind >= 2*queueLimit || behind >= queueLimit && event.Type == TaskEnded {
			q.dropped++
			continue
		}
		if q.events = append(q.events, event); len(q.events) == 1 {
			select {
			case q.wake <- struct{}{}:
			default:
			}
		}
	}
}

func (b *Bus) deliver(q *queue, listener Listener) {
	defer close(q.done)
	var batch []Event
	for open := true; open; {
		_, open = <-q.wake
		b.mu.Lock()
		batch, q.events = q.events, batch[:0]
		if q.dropped > 0 {
			batch = append(batch, Event{Type: Dropped, Time: time.Now(), Count: q.dropped})
			q.dropped = 0
		}
		b.mu.Unlock()
		for _, event := range batch {
			listener(event)
		}
	}
}

// Close waits until the listeners have heard everything, or ctx ends.
func (b *Bus) Close(ctx context.Context) {
	b.mu.Lock()
	queues := b.queues
	b.queues, b.closed = nil, true
	b.mu.Unlock()
	for _, q := range queues {
		close(q.wake)
	}
	for _, q := range queues {
		select {
		case <-q.done:
		case <-ctx.Done():
		}
	}
}
