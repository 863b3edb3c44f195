package scheduler

import (
	"fmt"
	"slices"
	"time"
)

// maxEvictions keeps a round short, since each reason takes a look at every node.
const maxEvictions = 64

// deadline returns when the application must be evicted, and whether that is for not having started.
func (a *app) deadline() (at time.Time, toStart bool) {
	after := func(own, queue time.Duration) (t time.Time) {
		for _, limit := range []time.Duration{own, queue} {
			if limit > 0 {
				t = earlier(t, a.Submitted.Add(limit))
			}
		}
		return t
	}
	end := after(a.Lifetime, a.user.queue.lifetime)
	if a.started {
		return end, false
	}
	at = earlier(end, after(a.StartDeadline, a.user.queue.startDeadline))
	return at, !at.Equal(end)
}

func (s *Scheduler) evictOverdue(now time.Time) {
	if !due(s.nextDeadline, now) {
		return
	}
	s.nextDeadline = time.Time{}
	var overdue []*app
	for _, a := range s.apps {
		switch at, _ := a.deadline(); {
		case a.removed || a.evicted:
		case due(at, now):
			overdue = append(overdue, a)
		default:
			s.nextDeadline = earlier(s.nextDeadline, at)
		}
	}
	slices.SortFunc(overdue, compareAges)
	if len(overdue) > maxEvictions {
		overdue, s.nextDeadline = overdue[:maxEvictions], now
	}
	for _, a := range overdue {
		at, toStart := a.deadline()
		reason := fmt.Sprintf("it passed its lifetime of %v", at.Sub(a.Submitted))
		if toStart {
			reason = fmt.Sprintf("it did not start within %v", at.Sub(a.Submitted))
		}
		if !a.started && len(a.asks) > 0 {
			reason += ": " + s.Explain(a.ID)
		}
		s.evict(a, reason)
	}
}

func (s *Scheduler) evict(a *app, reason string) {
	if !a.evicted {
		a.evicted = true
		s.replaceAsks(a, nil)
		s.evictions = append(s.evictions, Eviction{App: a.ID, Reason: reason})
	}
}
