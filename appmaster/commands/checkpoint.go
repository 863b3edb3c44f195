package commands

import (
	"context"
	"sync"
	"time"
)

const (
	// checkpointInterval, with the time that a write takes, stays well within the second
	// of finished work that a new attempt may repeat.
	checkpointInterval = 400 * time.Millisecond
	// lastWriteWait is within the time that an interrupted driver has to return.
	lastWriteWait = 2 * time.Second
)

// checkpointer stores a ledger whenever it has changed.
type checkpointer struct {
	ledger *ledger
	store  func(context.Context, []byte) error
	warn   func(error)

	mu      sync.Mutex
	stored  int
	failing bool
}

// write warns, once for each spell of failures, since work is worth more than its record.
func (c *checkpointer) write(ctx context.Context) {
	wanted := c.ledger.version()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stored >= wanted { // One write serves all who waited for it.
		return
	}
	snapshot := c.ledger.snapshot()
	err := c.store(ctx, snapshot.encode())
	if err == nil {
		c.stored = snapshot.changes
	} else if !c.failing && ctx.Err() == nil {
		c.warn(err)
	}
	c.failing = err != nil
}

// start writes until the function that it returns is called, which writes a last time.
func (c *checkpointer) start(ctx context.Context) (finish func()) {
	periodic, stop := context.WithCancel(ctx)
	go func() {
		for ticks := time.Tick(checkpointInterval); ; {
			select {
			case <-periodic.Done():
				return
			case <-ticks:
				c.write(periodic)
			}
		}
	}()
	return func() {
		stop()
		last, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWriteWait, cancel) })()
		c.write(last)
	}
}
