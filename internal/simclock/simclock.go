// Package simclock is a clock that tests move by hand.
package simclock

import (
	"slices"
	"time"
)

// Clock runs its timers on the goroutine that advances it. The zero value is ready.
type Clock struct {
	elapsed time.Duration
	// timers is in the order in which they are due.
	timers []*timer
}

type timer struct {
	due time.Duration
	run func()
}

// Now returns the time.
func (c *Clock) Now() time.Time { return time.Unix(1_700_000_000, 0).Add(c.elapsed) }

// After runs f once d has passed, unless cancel is called first.
func (c *Clock) After(d time.Duration, f func()) (cancel func()) {
	t := &timer{c.elapsed + d, f}
	at := len(c.timers)
	for at > 0 && c.timers[at-1].due > t.due {
		at--
	}
	c.timers = slices.Insert(c.timers, at, t)
	return func() { c.timers = slices.DeleteFunc(c.timers, func(other *timer) bool { return other == t }) }
}

// Advance moves the time on, and runs the timers that come due.
func (c *Clock) Advance(d time.Duration) {
	end := c.elapsed + d
	for len(c.timers) > 0 && c.timers[0].due <= end {
		t := c.timers[0]
		c.timers, c.elapsed = c.timers[1:], t.due
		t.run()
	}
	c.elapsed = end
}
