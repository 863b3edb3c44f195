package scheduler

import (
	"container/heap"
	"slices"
	"time"
)

// checkInterval is how long demand stays unmet before preemption is considered, and how often after.
const checkInterval = time.Second

// A round is the working state of one call of Schedule.
type round struct {
	*Scheduler
	Round
	now   time.Time
	limit int
	// parked applications have stepped out of their lines, as nothing more fits for them.
	parked []*app
	// passed lists the first asks that had their turn but no room, and may reserve some.
	passed []passedAsk
	// open lists the wanted shapes that may still fit somewhere. It is filled when first needed.
	open []*shape
}

// Schedule places what it can, in order of entitlement, and preempts and evicts what is due.
// It stops at limit placements, though never within a gang, and then sets Wake to now.
// With nothing to do it returns at once, so call it after every batch of changes.
func (s *Scheduler) Schedule(now time.Time, limit int) Round {
	if !s.changed && !due(s.wake, now) {
		return Round{Wake: s.wake}
	}
	r := &round{Scheduler: s, now: now, limit: limit}
	s.rounds++
	s.updateAllShares()
	s.evictOverdue(now)
	r.tendHolds()
	s.changed = false
	r.placeInTurn()
	switch {
	case s.root.waiting == 0:
		s.nextCheck = time.Time{}
	case due(s.nextCheck, now) && !r.full():
		s.nextCheck = time.Time{}
		r.breakDeadlock()
		if unfinished := r.preempt(); unfinished {
			s.nextCheck = now.Add(checkInterval)
		}
	case s.nextCheck.IsZero():
		s.nextCheck = now.Add(checkInterval)
	}
	if s.changed || r.full() {
		s.changed, r.Wake = true, now
	}
	r.Wake = earlier(r.Wake, earlier(s.nextDeadline, s.nextCheck))
	r.Evictions, s.evictions, s.wake = s.evictions, nil, r.Wake
	return r.Round
}

func (r *round) full() bool { return len(r.Placements) >= r.limit }

// placeInTurn gives one container at a time to the application whose turn it is.
func (r *round) placeInTurn() {
	for !r.full() {
		l := r.nextLine()
		if l == nil {
			break
		}
		a := l.apps[0]
		switch r.serve(a) {
		case placed:
			continue
		case lineStopped:
			l.doneIn = r.rounds
		case appStopped:
			heap.Pop(l)
			r.parked = append(r.parked, a)
			if q := a.user.queue; r.atMaximumForAll(q) {
				q.doneIn = r.rounds
			}
		}
		if !r.anyRoom() {
			break
		}
	}
	for _, a := range r.parked {
		if a.line != nil && a.at < 0 {
			heap.Push(a.line, a)
		}
	}
}

// nextLine walks down the tree to the line whose turn it is.
func (r *round) nextLine() *line {
	for q := r.root; q != nil; {
		if child := q.nextChild(r.rounds); child != nil {
			q = child
			continue
		}
		if l := q.nextLine(r.rounds); l != nil {
			return l
		}
		q.doneIn, q = r.rounds, q.up
	}
	return nil
}

// anyRoom lets a round on a full cluster end without a visit to each waiting application.
func (r *round) anyRoom() bool {
	if r.open == nil {
		r.open = slices.Clone(r.wanted)
	}
	for len(r.open) > 0 && (r.open[0].asks == 0 || !r.hasRoom(r.open[0])) {
		r.open = r.open[1:]
	}
	return len(r.open) > 0
}

// atMaximumForAll does the same for a leaf whose maximum admits none of the shapes that wait there.
func (r *round) atMaximumForAll(q *queue) bool {
	for sh := range q.shapes {
		admitted := true
		for a := &q.account; admitted && a != nil && a.capped(); a = a.parent {
			admitted = r.exceeded(a.maximum, sh.size, 1, a.used.at) < 0
		}
		if admitted {
			return false
		}
	}
	return true
}

type outcome int

const (
	placed outcome = iota
	appStopped
	lineStopped
)

// serve places the first of an application's asks that can be placed.
func (r *round) serve(a *app) outcome {
	gate, obstacle := r.gateFor(a)
	switch obstacle.kind {
	case none:
	case noRoomForWork:
		return appStopped
	default:
		return lineStopped
	}
	for _, k := range a.asks {
		if k.stuckIn == r.rounds {
			continue
		}
		over := r.overMaximum(k, k.atOnce(), false)
		if over.kind == none && r.place(k, gate) {
			return placed
		}
		k.stuckIn = r.rounds
		r.pass(k, gate, over.account)
	}
	return appStopped
}

// place places one container of an ask, or its whole gang.
func (r *round) place(k *ask, gate *gate) bool {
	if k.Gang {
		return r.placeGang(k)
	}
	for {
		n := r.choose(k, gate)
		if n == nil {
			return false
		}
		if !r.reserveAheadOf(k, n) {
			r.grant(k, n)
			return true
		}
		if r.overMaximum(k, 1, false).kind != none {
			return false
		}
	}
}

// placeGang counts the room first. As the containers are alike, the order of filling it cannot matter.
func (r *round) placeGang(k *ask) bool {
	if r.gangRoom(k) < k.Count {
		return false
	}
	for len(k.holds) > 0 {
		r.dropHold(k.holds[0])
	}
	for k.Count > 0 {
		r.grant(k, r.choose(k, nil))
	}
	return true
}

// gangRoom returns how many of a gang's containers would fit now, up to its count.
func (s *Scheduler) gangRoom(k *ask) int {
	count := 0
	own := make(map[*node]vector, len(k.holds))
	for _, h := range k.holds {
		if own[h.node] == nil {
			own[h.node] = h.node.room
		}
		own[h.node] = own[h.node].plus(h.onNode, 1)
	}
	for _, room := range own {
		count += k.size.timesIn(room)
	}
	s.index.find(k.want, false, func(n *node) bool {
		if own[n] == nil && k.allows(n) {
			count += k.size.timesIn(n.room)
		}
		return count >= k.Count
	})
	return min(count, k.Count)
}

func (r *round) grant(k *ask, n *node) {
	a := k.app
	a.LastSeq++
	c := &container{id: ContainerID{a.ID, a.LastSeq}, app: a, node: n, size: k.size, master: k.master}
	r.Placements = append(r.Placements, Placement{ID: c.id, Node: n.ID, Size: k.resources, Master: k.master, Ask: k.ID})
	if k.Count--; k.Count == 0 {
		a.asks = without(a.asks, k)
		r.countWanted(k, -1)
	}
	r.addContainer(c)
	// Another master changes which nodes are safe for those that have had their turn.
	r.changed = r.changed || k.master && len(r.parked) > 0
	r.trimHolds(k)
}
