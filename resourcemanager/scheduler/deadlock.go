package scheduler

import (
	"fmt"
	"slices"
	"time"
)

// returnTime is how long a closed node is expected back, as after a failover or a restart.
const returnTime = time.Minute

// canProgress reports whether an application gets its need once all containers but masters have ended.
func (s *Scheduler) canProgress(a *app) bool {
	for account := a.user.limits(); account != nil && account.capped(); account = account.parent {
		if !s.allowsNeed(account, a.need, account.masters) {
			return false
		}
	}
	times, _ := s.roomBesideMasters(a.need)
	return times >= a.need.count
}

func (s *Scheduler) allowsOwnMaster(a *app) bool {
	return s.allowsNeed(a.user.limits(), a.need, a.master.size)
}

// breakDeadlock finds the oldest application that only stuck masters keep from its need, and
// kills the newest of those. They have no work to save, so they get no notice.
func (r *round) breakDeadlock() {
	var stuck []*app
	for _, q := range r.queues {
		for _, l := range q.lines {
			for _, a := range l.apps {
				if a.master != nil && a.workers == 0 && !a.asks[0].master && !r.canProgress(a) {
					stuck = append(stuck, a)
				}
			}
		}
	}
	if len(stuck) > 0 && r.expectsNodes() {
		r.nextCheck = r.now.Add(checkInterval)
		return
	}
	slices.SortFunc(stuck, compareAges)
	tried := map[need]bool{}
	for i, winner := range stuck {
		if tried[winner.need] {
			continue
		}
		tried[winner.need] = true
		// Its own master may be the one in the way, and moves if it has somewhere better to go.
		movers := slices.Concat(stuck[:i], stuck[i+1:])
		if winner.Master != nil && r.fitTogether(r.masterShape(&winner.Application), winner.need, false) && r.allowsOwnMaster(winner) {
			movers = slices.Insert(movers, 0, winner)
		}
		var masters []*container
		for _, a := range movers {
			masters = append(masters, a.master)
			a.master.setLeaving(true)
		}
		helps := r.canProgress(winner)
		for _, c := range masters {
			if c.setLeaving(false); !helps || r.canProgress(winner) {
				continue
			}
			c.setLeaving(true)
			r.kill(c, fmt.Sprintf("masters left no room for the containers of %s; this one starts again when there is room", winner.Name))
		}
		if helps {
			r.changed = true
			return
		}
	}
}

// expectsNodes reports whether a node has closed so lately that its return may end the deadlock.
func (r *round) expectsNodes() (expects bool) {
	for _, n := range r.nodes {
		if n.Closed {
			n.closedSince = earlier(n.closedSince, r.now)
			expects = expects || r.now.Sub(n.closedSince) < returnTime
		}
	}
	return expects
}
