package scheduler

import "time"

// A node is reserved only at the moment when an ask would be overtaken there by a smaller one
// that is behind it. A cluster of like containers therefore never has a reservation.
const (
	// A first reservation lasts firstPatience, and each one after a lapse twice as long, so that
	// it outlasts the containers in its way in the end. In between, others have the room for restTime.
	firstPatience = 5 * time.Second
	maxPatience   = time.Hour
	restTime      = 5 * time.Second

	// One node in reservedOneIn may be reserved, apart from those of a gang.
	reservedOneIn = 10
	maxPassed     = 16
)

// A passedAsk had its turn in this round and got nothing.
type passedAsk struct {
	*ask
	gate *gate
	// full is the account whose maximum stopped it, or nil if the nodes did.
	full *account
}

func (r *round) pass(k *ask, gate *gate, full *account) {
	switch {
	case len(r.passed) == maxPassed || k.held >= k.Count:
	case r.now.Before(k.restUntil):
		r.Wake = earlier(r.Wake, k.restUntil)
	case full != nil && (k.held > 0 && !k.Gang || !r.allowsNeed(full, need{k.shape, k.atOnce()}, full.masters.plus(k.app.workersUse(), 1))):
	case k.Gang && (r.gang != nil && r.gang != k || !r.canProgress(k.app)):
	default:
		r.passed = append(r.passed, passedAsk{k, gate, full})
	}
}

func (a *app) workersUse() vector {
	if a.master == nil {
		return a.used
	}
	return a.used.plus(a.master.size, -1)
}

// reserveAheadOf reserves a node for the first passed ask that k would overtake by taking room there.
func (r *round) reserveAheadOf(k *ask, n *node) bool {
	if len(n.holds) > 0 {
		return false
	}
	for _, p := range r.passed {
		if !r.mayReserve(p, k) || !p.allows(n) || !p.gate.admits(n) {
			continue
		}
		count := min(p.size.timesIn(n.roomInTheEnd(p.app)), p.atOnce(), p.Count-p.held)
		if count == 0 {
			continue
		}
		h := &hold{ask: p.ask, node: n, expires: r.now.Add(min(firstPatience<<min(p.lapses, 10), maxPatience))}
		if p.Gang {
			p.gangExpires = earlier(p.gangExpires, h.expires)
			h.expires = p.gangExpires
		}
		r.addHold(h, count)
		r.Wake = earlier(r.Wake, h.expires)
		return true
	}
	return false
}

func (r *round) mayReserve(p passedAsk, overtaker *ask) bool {
	switch {
	case p.held >= p.Count, p.full != nil && !overtaker.app.user.within(p.full):
		return false
	case p.Gang:
		return r.gang == nil || r.gang == p.ask
	case r.reservations >= max(len(r.nodes)/reservedOneIn, 1):
		return false
	case p.full != nil:
		return p.held == 0
	default:
		// Its turn was for one container. It reserves for more only while its queue is owed them.
		q := p.app.user.queue
		return p.held == 0 || q.share < q.guarantee && r.overMaximum(p.ask, p.held+1, false).kind == none
	}
}

// roomInTheEnd returns the room that an application can wait for: masters and its own containers
// may well stay until it has ended.
func (n *node) roomInTheEnd(a *app) vector {
	room := n.capacity.plus(n.masters, -1)
	if a.onNode[n] > 0 {
		for _, c := range n.containers {
			if c.app == a && !c.master {
				room.add(c.size, -1)
			}
		}
	}
	return room
}

// lapse ends a hold that has run out of time.
func (r *round) lapse(h *hold) {
	if k := h.ask; !h.claim && !r.now.Before(k.restUntil) {
		k.lapses++
		k.restUntil, k.gangExpires = r.now.Add(restTime), time.Time{}
	}
	r.dropHold(h)
}
