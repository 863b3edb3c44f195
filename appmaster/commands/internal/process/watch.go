package process

import (
	"context"
	"fmt"
	"sync"
	"syscall"
	"time"
)

const (
	// timeoutGrace lies between TERM and KILL, as it does for a container.
	timeoutGrace = 5 * time.Second
	// cancelGrace is shorter, since the executor itself may have little time left.
	cancelGrace = time.Second
	// pollInterval paces the measuring of memory where no cgroup limits it.
	pollInterval = 100 * time.Millisecond
)

// running is a command that has started.
type running struct {
	Command
	slot *slot
	pid  int

	mu sync.Mutex
	// cause is why it is being stopped.
	cause error
	// strays had left its process group when it was told to stop.
	strays   []stray
	timers   []*time.Timer
	finished bool
}

// watch stops the command when it passes a limit or ctx ends.
func (c *running) watch(ctx context.Context) (release func() bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if limit := c.Limits.Time; limit > 0 {
		c.after(limit, func() { c.stop(&ExitError{codeTimedOut, fmt.Sprintf("timed out after %s", limit)}, timeoutGrace) })
	}
	if c.Limits.MemoryBytes > 0 && c.slot.group.IsZero() {
		c.after(pollInterval, c.pollMemory)
	}
	return context.AfterFunc(ctx, func() { c.stop(context.Cause(ctx), cancelGrace) })
}

// after needs the lock.
func (c *running) after(wait time.Duration, f func()) {
	c.timers = append(c.timers, time.AfterFunc(wait, f))
}

func (c *running) pollMemory() {
	for started := time.Now(); ; {
		began := time.Now()
		if usesMoreThan(c.pid, c.Limits.MemoryBytes) {
			c.stop(overMemory(c.Limits.MemoryBytes), 0)
		}
		// An old command is looked at less often, and none costs over a twentieth of a core.
		time.Sleep(max(pollInterval, min(time.Since(started)/20, time.Second), 20*time.Since(began)))
		c.mu.Lock()
		finished := c.finished
		c.mu.Unlock()
		if finished {
			return
		}
	}
}

func (c *running) abortOn(err error) {
	if err != nil {
		c.stop(err, 0)
	}
}

// stop keeps the first cause, and the earliest end.
func (c *running) stop(cause error, grace time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.finished {
		return
	}
	if c.cause == nil {
		c.cause = cause
	}
	if c.slot.group.IsZero() {
		c.strays = append(c.strays, descendants(c.pid)...)
	}
	if grace == 0 {
		c.signal(syscall.SIGKILL)
		return
	}
	c.signal(syscall.SIGTERM)
	c.after(grace, func() { c.stop(cause, 0) })
}

// signal reaches each process once, since a second TERM cuts many a clean-up short.
func (c *running) signal(signal syscall.Signal) {
	outside := func(pid int) bool {
		group, err := syscall.Getpgid(pid)
		return err == nil && group != c.pid
	}
	for _, pid := range c.slot.group.Processes() {
		if outside(pid) {
			_ = syscall.Kill(pid, signal)
		}
	}
	for _, s := range c.strays {
		if outside(s.PID) {
			s.Signal(signal)
		}
	}
	_ = syscall.Kill(-c.pid, signal)
}

// finish kills what the command has left behind, and returns why it was stopped, if it was.
func (c *running) finish() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finished = true
	for _, timer := range c.timers {
		timer.Stop()
	}
	_ = syscall.Kill(-c.pid, syscall.SIGKILL)
	for _, s := range c.strays {
		s.Signal(syscall.SIGKILL)
	}
	c.slot.vacate()
	return c.cause
}
