package scheduler

import "slices"

// A plan gathers the victims that would make room for containers of an ask on one node.
type plan struct {
	*check
	ask  *ask
	node *node
	// room is what the node will have once the victims are gone.
	room    vector
	victims []*container
}

// claimOn claims room on a node for one container of an ask, and for more, up to wanted, if the
// same victims free enough. If no victims there would do, it changes nothing and returns nil.
func (c *check) claimOn(l *lender, k *ask, wanted int, masters bool) *hold {
	c.effort++
	if !k.size.fitsIn(l.capacity) {
		return nil
	}
	p := &plan{check: c, ask: k, node: l.node, room: slices.Clone(l.room)}
	for _, h := range l.holds {
		if c.yieldsTo(h, k) {
			p.room.add(h.onNode, 1)
		}
	}
	p.takeFrom(l, masters)
	// Room under a maximum can be freed on any node.
	for _, other := range c.lenders {
		if !k.size.fitsIn(p.room) || p.enough(1) {
			break
		}
		p.takeFrom(other, masters)
	}
	if !p.enough(1) {
		for _, victim := range p.victims {
			victim.setLeaving(false)
		}
		return nil
	}
	p.spareNeedless()
	count := 1
	for count < wanted && p.enough(count+1) && c.entitled(&k.app.user.queue.account, k, count+1) {
		count++
	}
	for _, h := range slices.Clone(l.holds) {
		if c.yieldsTo(h, k) {
			c.dropHold(h)
		}
	}
	return c.addClaim(&hold{ask: k, node: l.node, victims: p.victims}, count)
}

// yieldsTo reports whether a hold gives way to a claim for k. A reservation does if it is k's own,
// or another queue's and for room that this queue is not owed.
func (s *Scheduler) yieldsTo(h *hold, k *ask) bool {
	q := h.ask.app.user.queue
	return !h.claim && (h.ask == k || q != k.app.user.queue && !s.entitled(&q.account, h.ask, h.ask.held))
}

func (c *check) addClaim(h *hold, count int) *hold {
	for k := c.gang; h.ask.Gang && k != nil && k != h.ask && len(k.holds) > 0; {
		c.dropHold(k.holds[0])
	}
	h.claim = true
	for _, victim := range h.victims {
		victim.claim = h
	}
	c.addHold(h, count)
	return h
}

// completeGang claims free room for the part of a gang that has no claim yet, if there is enough.
func (c *check) completeGang(k *ask, first *hold) bool {
	for _, h := range slices.Clone(k.holds) {
		if !h.claim {
			c.dropHold(h)
		}
	}
	var nodes []*node
	missing := k.Count - k.held
	c.index.find(k.want, false, func(n *node) bool {
		if missing > 0 && k.size.fitsIn(n.room) && k.allows(n) {
			nodes, missing = append(nodes, n), missing-k.size.timesIn(n.room)
		}
		return missing <= 0
	})
	if missing > 0 || (&plan{check: c, ask: k}).fullAccount(k.Count-k.held) != nil {
		return false
	}
	for _, n := range nodes {
		c.addClaim(&hold{ask: k, node: n, expires: c.now.Add(first.ask.app.user.queue.grace + killTime)}, min(k.size.timesIn(n.room), k.Count-k.held))
	}
	return true
}

func (p *plan) takeFrom(l *lender, masters bool) {
	for _, victim := range l.victims() {
		if p.enough(1) || victim.master && !masters {
			return
		}
		p.effort++
		if p.helps(victim) && p.mayTake(victim) {
			p.victims = append(p.victims, victim)
			p.setTaken(victim, true)
		}
	}
}

func (p *plan) setTaken(victim *container, taken bool) {
	victim.setLeaving(taken)
	if victim.node != p.node {
		return
	}
	if taken {
		p.room.add(victim.size, +1)
	} else {
		p.room.add(victim.size, -1)
	}
}

// spareNeedless lets go of the victims that later, larger ones have made unnecessary.
func (p *plan) spareNeedless() {
	for i := len(p.victims) - 1; i >= 0; i-- {
		if p.setTaken(p.victims[i], false); p.enough(1) {
			p.victims = slices.Delete(p.victims, i, i+1)
		} else {
			p.setTaken(p.victims[i], true)
		}
	}
}

func (p *plan) enough(count int) bool {
	return p.ask.size.timesIn(p.room) >= count && p.fullAccount(count) == nil
}

// fullAccount returns the first account that would still be too full for count more containers.
func (p *plan) fullAccount(count int) *account {
	for a := p.ask.app.user.limits(); a != nil && a.capped(); a = a.parent {
		taken := func(d int) int64 { return a.used.at(d) - a.leaving.at(d) + a.claimed.at(d) }
		if p.exceeded(a.maximum, p.ask.size, count, taken) >= 0 {
			return a
		}
	}
	return nil
}

// helps reports whether the victim has something that is still lacking.
func (p *plan) helps(victim *container) bool {
	if p.ask.size.fitsIn(p.room) {
		return victim.app.user.within(p.fullAccount(1))
	}
	for d, amount := range p.ask.size {
		if amount > 0 && amount > p.room.at(d) && victim.size.at(d) > 0 {
			return true
		}
	}
	return false
}

// mayTake compares the two branches of the tree from where they part. All along the victim's,
// the queue must be above its guarantee and stay at it; all along the ask's, it must be owed the room.
func (p *plan) mayTake(victim *container) bool {
	from, to := victim.app.user.queue, p.ask.app.user.queue
	if victim.leaving || from == to || !from.borrowing || victim.master && victim.app.workers > 0 {
		return false
	}
	for a := &from.account; !to.within(a); a = a.parent {
		if !a.beyondDeadBand(victim.size, p.total) || p.shareStaying(a, victim, 1) < a.guarantee-slack {
			return false
		}
	}
	for a := &to.account; !from.within(a); a = a.parent {
		if !p.entitled(a, p.ask, 1) {
			return false
		}
	}
	return true
}

// shareStaying returns an account's share, in the resources that the victim uses, without what
// is leaving and without the victim itself if less is 1.
func (s *Scheduler) shareStaying(a *account, victim *container, less int64) float64 {
	return dominantShare(victim.size, s.total, func(d int) int64 {
		return a.used.at(d) - a.leaving.at(d) - less*victim.size[d]
	})
}
