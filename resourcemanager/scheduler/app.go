package scheduler

import (
	"cmp"
	"container/heap"
	"fmt"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

type app struct {
	Application
	user *user
	// line is where it waits, if it does, and at is its place there.
	line *line
	at   int
	// share is its dominant share under fair order, and zero under FIFO order.
	share float64
	used  vector

	// asks holds those with containers still to place, by id. A master's ask stands alone.
	asks []*ask
	need need
	// accepted is the last shape that it was allowed to ask for. That is not judged again, so
	// that a lost node or a lower limit makes a running application wait and not fail.
	accepted *shape

	// master is its current master, unless that is leaving.
	master *container
	// onNode counts its containers by node. workers counts those that are not masters or leaving.
	onNode  map[*node]int
	workers int

	started, evicted, removed bool
}

// AddApplication enters an application that Admit has accepted, now or under an earlier leader.
// If its queue is gone or has become a parent, the next round evicts it.
func (s *Scheduler) AddApplication(spec Application) {
	if s.apps[spec.ID] != nil {
		return
	}
	a := &app{Application: spec, started: spec.LastSeq > 0, onNode: map[*node]int{}}
	executor := spec.Executor
	if executor == nil {
		executor = api.NewResources(1, 0) // a guess, until it asks
	}
	a.need = need{s.shapeOf(executor, spec.Labels), 1}
	if spec.Executor != nil {
		a.accepted = a.need.shape
	}
	s.apps[spec.ID] = a
	s.enterQueue(a)
}

// RemoveApplication ends an application's asks. Its containers stay charged until they are released.
func (s *Scheduler) RemoveApplication(id AppID) {
	a := s.apps[id]
	if a == nil || a.removed {
		return
	}
	s.replaceAsks(a, nil)
	a.count(-1)
	a.removed, s.changed = true, true
	s.forgetIfDone(a)
}

func (s *Scheduler) enterQueue(a *app) {
	q := s.leaves[a.Queue]
	if q == nil {
		q = s.orphans
	}
	a.user, a.line = q.user(a.User), nil
	a.user.apps++
	if a.removed {
		return
	}
	a.count(+1)
	for _, k := range a.asks {
		q.countShape(k.shape, +1)
	}
	if q == s.orphans {
		s.evict(a, fmt.Sprintf("its queue %s was removed or has become a parent", a.Queue))
	}
	deadline, _ := a.deadline()
	s.nextDeadline = earlier(s.nextDeadline, deadline)
	s.updateAppShare(a)
	a.updateLine()
	s.changed = true
}

func (s *Scheduler) forgetIfDone(a *app) {
	if !a.removed || len(a.onNode) > 0 {
		return
	}
	delete(s.apps, a.ID)
	a.user.forget()
}

func (a *app) count(sign int) {
	for q := a.user.queue; q != nil; q = q.up {
		q.apps += sign
		if a.started {
			q.running += sign
		}
	}
}

func (a *app) markStarted() {
	if !a.started && !a.removed {
		a.count(-1)
		a.started = true
		a.count(+1)
	}
}

// updateLine puts the application in the line where it belongs.
func (a *app) updateLine() {
	var next *line
	switch {
	case len(a.asks) == 0:
	case a.asks[0].master && a.started:
		next = &a.user.restarting
	case a.asks[0].master:
		next = &a.user.starting
	case a.started:
		next = &a.user.growing
	default:
		next = &a.user.unmanaged
	}
	if next == a.line {
		return
	}
	if a.line != nil {
		a.line.leave(a)
	}
	if a.line = next; next != nil {
		next.join(a)
	}
}

func (s *Scheduler) updateAppShare(a *app) {
	if a.user.queue.order != orderFair {
		a.share = 0
		return
	}
	a.share = dominantShare(s.total, s.total, a.used.at)
	if a.line != nil && a.at >= 0 {
		heap.Fix(a.line, a.at)
	}
}

func compareAges(a, b *app) int { return cmp.Compare(a.ID, b.ID) }
