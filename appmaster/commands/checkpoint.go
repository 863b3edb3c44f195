package commands

import (
	"context"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/sleep"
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

// write stores what has been settled so far. It lingers first, so that others can share its write.
// It warns, once for each spell of failures, since work is worth more than its record.
func (c *checkpointer) write(ctx context.Context, linger time.Duration) {
	wanted := c.ledger.version()
	if linger > 0 && sleep.For(ctx, linger) != nil {
		return
	}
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
				c.write(periodic, 0)
			}
		}
	}()
	return func() {
		stop()
		last, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWriteWait, cancel) })()
		c.write(last, 0)
	}
}
