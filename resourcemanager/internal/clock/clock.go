// Package clock gives a leader the time that most managers agree on, so that one wrong wall clock
// bills no usage and ends no lifetime. The time then runs on the monotonic clock.
package clock

import (
	"context"
	"iter"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// tolerance is how far apart two clocks may be and still agree. It exceeds pollTimeout, so a slow answer is no dissent.
	tolerance   = 2 * time.Second
	pollTimeout = time.Second
	pollPeriod  = 10 * time.Second
)

// Poll returns the number of voters, and their wall clocks as they answer, this manager's first.
type Poll func(context.Context) (voters int, readings iter.Seq[time.Time])

// Clock is safe for concurrent use.
type Clock struct {
	poll  Poll
	log   *slog.Logger
	began time.Time
	// zero is the agreed time at began, in Unix nanoseconds.
	zero atomic.Int64
}

// Agree returns a clock that is set by the majority. Without one it takes the earliest reading that
// the log's last time does not disprove, since a clock that is behind costs nobody anything.
func Agree(ctx context.Context, poll Poll, last time.Time, log *slog.Logger) *Clock {
	c := &Clock{poll: poll, log: log, began: time.Now()}
	zeros, agreed := c.consult(ctx)
	if agreed >= 0 {
		c.set(zeros[agreed], zeros[0])
	} else if possible := slices.DeleteFunc(slices.Clone(zeros), last.Add(-tolerance).After); len(possible) > 0 {
		c.set(slices.MinFunc(possible, time.Time.Compare), zeros[0])
	} else {
		c.set(last, zeros[0])
	}
	return c
}

// consult returns what each reading makes of the time at c.began, and which of them a majority agrees with, or -1.
func (c *Clock) consult(ctx context.Context) (zeros []time.Time, agreed int) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	voters, readings := c.poll(ctx)
	for reading := range readings {
		zeros = append(zeros, reading.Round(0).Add(-time.Since(c.began)))
		if agreed = slices.IndexFunc(zeros, func(zero time.Time) bool { return 2*countNear(zeros, zero) > voters }); agreed >= 0 {
			break
		}
	}
	return zeros, agreed
}

func near(a, b time.Time) bool { return a.Sub(b).Abs() <= tolerance }

func countNear(times []time.Time, to time.Time) (n int) {
	for _, t := range times {
		if near(t, to) {
			n++
		}
	}
	return n
}

func (c *Clock) set(zero, own time.Time) {
	if c.zero.Store(zero.UnixNano()); !near(zero, own) {
		c.log.Warn("this manager's clock is off, so it leads by the others'", "ahead", own.Sub(zero).Round(time.Second))
	}
}

// Now returns the agreed time.
func (c *Clock) Now() time.Time { return time.Unix(0, c.zero.Load()).Add(time.Since(c.began)) }

// Keep follows the majority until ctx ends, should their clocks be set or this machine sleep.
func (c *Clock) Keep(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pollPeriod):
		}
		if zeros, agreed := c.consult(ctx); agreed >= 0 && !near(zeros[agreed], time.Unix(0, c.zero.Load())) {
			c.set(zeros[agreed], zeros[0])
		}
	}
}
