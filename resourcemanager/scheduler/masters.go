package scheduler

import (
	"slices"
)

// A master keeps its room until its application ends, and the application cannot end without
// other containers. So masters must never take the last room for those. Three rules see to it:
// masters have a share of each queue; a master starts only if every application with a master
// can still get what it needs once all other containers have ended; and if a need that nobody
// knew of causes a deadlock all the same, the newest masters make way.

// A need is the least that an application must get in order to make progress.
type need struct {
	*shape
	count int
}

func (a *app) setNeed(n need) {
	if n != a.need {
		a.countNeed(-1)
		a.need = n
		a.countNeed(+1)
	}
}

func (a *app) setMaster(c *container) {
	a.countNeed(-1)
	a.master = c
	a.countNeed(+1)
}

func (a *app) countNeed(sign int) {
	if a.master == nil {
		return
	}
	for account := &a.user.account; account != nil; account = account.parent {
		if account.needs[a.need] += sign; account.needs[a.need] == 0 {
			delete(account.needs, a.need)
		}
	}
}

// timesBesideMasters returns how often the need's size fits on a node that runs masters alone,
// with one more of the given size.
func (nd need) timesBesideMasters(n *node, master vector) int {
	if n.Closed || !n.hasLabels(nd.labels) {
		return 0
	}
	times := int64(MaxAskCount)
	for d, amount := range nd.size {
		if amount > 0 {
			times = min(times, max(n.capacity.at(d)-n.masters.at(d)-master.at(d), 0)/amount)
		}
	}
	return int(times)
}

// roomBesideMasters counts the room for a need. It stops, with ample set, as soon as there is
// enough whichever one node is lost.
func (s *Scheduler) roomBesideMasters(nd need) (times int, ample bool) {
	most := 0
	for _, n := range s.nodes {
		here := nd.timesBesideMasters(n, nil)
		times, most = times+here, max(most, here)
		if times-most >= nd.count {
			return times, true
		}
	}
	return times, false
}

// A gate keeps a master off the nodes where it would take the last room for a need. A nil gate is open.
type gate struct {
	master vector
	// spare holds, for each need that has little room, how much more than enough it has.
	spare map[need]int
}

func (g *gate) admits(n *node) bool {
	if g == nil {
		return true
	}
	for nd, spare := range g.spare {
		if nd.timesBesideMasters(n, nil)-nd.timesBesideMasters(n, g.master) > spare {
			return false
		}
	}
	return true
}

// startLimit returns the first limit on starting that an application has reached. Its whole line
// waits with it, or smaller masters would keep a large one out of the share for ever.
func (s *Scheduler) startLimit(a *app) obstacle {
	for q := a.user.queue; q != nil && !a.started; q = q.up {
		if q.maxRunning > 0 && q.running >= q.maxRunning {
			return obstacle{kind: atMaxRunning, queue: q}
		}
	}
	if k := a.asks[0]; k.master {
		return s.overMasterShare(k)
	}
	return obstacle{}
}

// gateFor returns the gate for an application's next container, or why it may not have one.
func (s *Scheduler) gateFor(a *app) (*gate, obstacle) {
	k := a.asks[0]
	if o := s.startLimit(a); o.kind != none || !k.master {
		return nil, o
	}
	for account := a.user.limits(); account != nil && account.capped(); account = account.parent {
		if account.masterCount > 0 && s.takesLastRoom(k, account) {
			return nil, obstacle{kind: noRoomForWork, account: account}
		}
	}
	g := &gate{master: k.size, spare: map[need]int{}}
	watch := func(nd need) {
		// A need that has too little room already is not this master's doing.
		if times, ample := s.roomBesideMasters(nd); !ample && times >= nd.count {
			g.spare[nd] = times - nd.count
		}
	}
	watch(a.need)
	for nd := range s.root.needs {
		watch(nd)
	}
	if times, _ := s.roomBesideMasters(a.need); times < a.need.count && s.root.masterCount > 0 && s.mastersDeny(a.need) {
		return nil, obstacle{kind: noRoomForWork, account: &s.root.account}
	}
	suits := func(n *node) bool { return k.allows(n) && need{k.shape, 1}.timesBesideMasters(n, nil) > 0 }
	switch {
	case len(g.spare) == 0 || !slices.ContainsFunc(s.nodes, suits):
		return nil, obstacle{}
	case slices.ContainsFunc(s.nodes, func(n *node) bool { return suits(n) && g.admits(n) }):
		return g, obstacle{}
	case s.root.masterCount == 0:
		// There is nobody to wait for, and the application may want no other container.
		return nil, obstacle{}
	default:
		return nil, obstacle{kind: noRoomForWork, account: &s.root.account}
	}
}

// mastersDeny reports whether a need would have room if there were no masters.
func (s *Scheduler) mastersDeny(nd need) bool {
	times := 0
	return slices.ContainsFunc(s.nodes, func(n *node) bool {
		if !n.Closed && n.hasLabels(nd.labels) {
			times += nd.size.timesIn(n.capacity)
		}
		return times >= nd.count
	})
}

// overMasterShare lets a queue's first master start whatever the share.
func (s *Scheduler) overMasterShare(k *ask) obstacle {
	q := k.app.user.queue
	if q.masterCount == 0 {
		return obstacle{}
	}
	for a := k.app.user.limits(); a != nil; a = a.parent {
		if d := s.exceeded(a.maximum*q.masterShare, k.size, 1, a.masters.at); d >= 0 && a.masterCount > 0 {
			return obstacle{kind: atMasterShare, account: a, dimension: d}
		}
	}
	return obstacle{}
}

// takesLastRoom reports whether a master would leave too little of an account's maximum for a need.
func (s *Scheduler) takesLastRoom(k *ask, a *account) bool {
	with := a.masters.plus(k.size, 1)
	for nd := range a.needs {
		if s.allowsNeed(a, nd, a.masters) && !s.allowsNeed(a, nd, with) {
			return true
		}
	}
	return !s.allowsNeed(a, k.app.need, with)
}

func (s *Scheduler) allowsNeed(a *account, nd need, masters vector) bool {
	return s.exceeded(a.maximum, nd.size, nd.count, masters.at) < 0
}
