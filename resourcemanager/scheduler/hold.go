package scheduler

import (
	"slices"
	"time"
)

// A hold sets room on a node aside for an ask. It is a reservation, which waits for containers
// to end by themselves, or a claim, whose victims are preempted.
type hold struct {
	ask   *ask
	node  *node
	count int
	// onNode is what it takes from the node's room: its size less what its victims there still use.
	onNode  vector
	expires time.Time

	claim bool
	// victims are those still running. They are killed at the deadline, which is then zero.
	victims  []*container
	deadline time.Time
}

func (s *Scheduler) addHold(h *hold, count int) {
	h.ask.holds, h.node.holds, s.holds = append(h.ask.holds, h), append(h.node.holds, h), append(s.holds, h)
	if !h.claim {
		s.reservations++
	}
	if h.ask.Gang {
		s.gang = h.ask
	}
	s.updateHold(h, count)
}

// updateHold sets the count of a hold and brings the books in line with it and its victims.
func (s *Scheduler) updateHold(h *hold, count int) {
	k, change := h.ask, count-h.count
	h.count, k.held = count, k.held+change
	for a := &k.app.user.account; a != nil; a = a.parent {
		a.held.add(k.size, change)
		if h.claim {
			a.claimed.add(k.size, change)
		}
	}
	s.updateShares(k.app.user)

	onNode := vector{}.plus(k.size, count)
	for _, c := range h.victims {
		if c.node == h.node {
			onNode.add(c.size, -1)
		}
	}
	for d := range onNode {
		onNode[d] = max(onNode[d], 0)
	}
	if h.onNode != nil {
		s.changeRoom(h.node, h.onNode, +1)
	}
	s.changeRoom(h.node, onNode, -1)
	h.onNode = onNode
}

// dropHold ends a hold and spares the victims that have not been killed yet.
func (s *Scheduler) dropHold(h *hold) {
	if h.count == 0 {
		return
	}
	for _, c := range h.victims {
		c.claim = nil
		c.setLeaving(c.killed)
	}
	h.victims = nil
	s.updateHold(h, 0)
	h.ask.holds, h.node.holds = without(h.ask.holds, h), without(h.node.holds, h)
	if !h.claim {
		s.reservations--
	}
	if s.gang == h.ask && len(h.ask.holds) == 0 {
		s.gang = nil
	}
}

// trimHolds gives up the newest holds of an ask that has come to want fewer containers.
func (s *Scheduler) trimHolds(k *ask) {
	for k.held > k.Count {
		h := k.holds[len(k.holds)-1]
		if keep := h.count - (k.held - k.Count); keep > 0 {
			s.updateHold(h, keep)
		} else {
			s.dropHold(h)
		}
	}
}

// tendHolds fills the holds whose room has come, before anyone else has a turn, and moves the others on.
func (r *round) tendHolds() {
	if k := r.gang; k != nil && r.overMaximum(k, k.Count, true).kind == none {
		if _, o := r.gateFor(k.app); o.kind == none {
			r.placeGang(k)
		}
	}
	for _, h := range r.holds {
		switch {
		case h.count == 0 || !h.ask.Gang && r.fill(h):
		case due(h.expires, r.now):
			r.lapse(h)
		case due(h.deadline, r.now):
			r.enforce(h)
		}
		if h.count > 0 {
			r.Wake = earlier(r.Wake, earlier(h.expires, h.deadline))
		}
	}
	r.holds = slices.DeleteFunc(r.holds, func(h *hold) bool { return h.count == 0 })
}

func (r *round) fill(h *hold) bool {
	k, n, count := h.ask, h.node, h.count
	for d, amount := range k.size {
		if amount > 0 && int64(count)*amount > n.room.at(d)+h.onNode.at(d) {
			return false
		}
	}
	if r.full() || r.overMaximum(k, count, true).kind != none {
		return false
	}
	gate, o := r.gateFor(k.app)
	r.dropHold(h)
	if o.kind == none && gate.admits(n) {
		for range count {
			r.grant(k, n)
		}
	}
	return true
}
