package client

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
)

// conversation is the client's half of a long-lived stream to the leader. Changes gather in one
// pending message, which goes out as soon as the stream is free, or empty as a heartbeat.
type conversation[Up, Down any] struct {
	mu        sync.Mutex // guards pending, and the owner's state that the greeting restates
	pending   *Up
	changed   chan struct{}
	heartbeat *time.Ticker
}

func newConversation[Up, Down any]() *conversation[Up, Down] {
	return &conversation[Up, Down]{pending: new(Up), changed: make(chan struct{}, 1), heartbeat: time.NewTicker(time.Second)}
}

// change edits the pending message under the lock, and has it sent.
func (c *conversation[Up, Down]) change(edit func(pending *Up)) {
	c.mu.Lock()
	edit(c.pending)
	c.mu.Unlock()
	select {
	case c.changed <- struct{}{}:
	default:
	}
}

func (c *conversation[Up, Down]) takePending() *Up {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.pending
	c.pending = new(Up)
	return taken
}

func (c *conversation[Up, Down]) beatEvery(milliseconds int64) {
	c.heartbeat.Reset(time.Duration(max(milliseconds, 1)) * time.Millisecond)
}

// hold carries one stream until it fails. The greeting must restate whatever was pending
// before it, and hear's context ends when the stream does.
func (c *conversation[Up, Down]) hold(
	ctx context.Context,
	open func(context.Context, ...grpc.CallOption) (grpc.BidiStreamingClient[Up, Down], error),
	greeting func() *Up,
	hear func(context.Context, *Down),
) error {
	var sender sync.WaitGroup
	defer sender.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := open(ctx)
	if err != nil {
		return err
	}
	alive, broken := context.WithCancel(ctx)
	defer broken()
	c.takePending()
	first := greeting()
	sender.Go(func() {
		defer broken()
		// A failed Send says only that the stream is over. Recv says why.
		for message := first; stream.Send(message) == nil; message = c.takePending() {
			select {
			case <-c.changed:
			case <-c.heartbeat.C:
			case <-ctx.Done():
				return
			}
		}
	})
	for {
		message, err := stream.Recv()
		if err != nil {
			return err
		}
		hear(alive, message)
	}
}
