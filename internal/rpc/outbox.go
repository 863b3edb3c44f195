package rpc

import (
	"context"
	"errors"
	"sync"
)

// ErrOutboxFull means that a peer reads too slowly. Its stream should end, so that it
// reconnects and starts from the present state.
var ErrOutboxFull = errors.New("the peer has fallen too far behind")

// Outbox queues messages for one stream, so that an event loop never waits for a peer,
// and so that whatever piles up during one send travels together in the next.
type Outbox[T any] struct {
	limit int
	wake  chan struct{}

	mu     sync.Mutex
	queue  []T
	closed bool
	full   bool
}

// NewOutbox returns an outbox that holds at most limit unsent messages.
func NewOutbox[T any](limit int) *Outbox[T] {
	return &Outbox[T]{limit: limit, wake: make(chan struct{}, 1)}
}

// Put queues messages without blocking, and reports whether it did. Going past the limit
// closes the outbox and makes Run fail: a stream never carries on after a gap.
func (o *Outbox[T]) Put(messages ...T) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return false
	}
	if len(o.queue)+len(messages) > o.limit {
		o.queue, o.closed, o.full = nil, true, true
	} else {
		o.queue = append(o.queue, messages...)
	}
	o.signal()
	return !o.full
}

// Close makes Run return once it has sent what is queued.
func (o *Outbox[T]) Close() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closed = true
	o.signal()
}

func (o *Outbox[T]) signal() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// Run passes batches to send, in order, until the outbox closes or overflows, send fails
// or ctx ends. A batch is never empty, and send may keep it.
func (o *Outbox[T]) Run(ctx context.Context, send func(batch []T) error) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-o.wake:
		}
		o.mu.Lock()
		batch, closed, full := o.queue, o.closed, o.full
		o.queue = nil
		o.mu.Unlock()
		if full {
			return ErrOutboxFull
		}
		if len(batch) > 0 {
			if err := send(batch); err != nil {
				return err
			}
		}
		if closed {
			return nil
		}
	}
}
