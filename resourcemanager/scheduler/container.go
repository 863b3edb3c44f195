package scheduler

type container struct {
	id   ContainerID
	app  *app
	node *node
	size vector
	// at is its place in node.containers. serial rises with each container placed.
	at     int
	serial uint64
	// claim is the hold that it is being preempted for.
	claim *hold
	// A container that is leaving is spared if its claim is dropped before it is killed.
	master, leaving, killed bool
}

// Recover enters a container that an earlier leader granted. No limit applies to it.
// Preemption takes the newest first, so recover the oldest first.
func (s *Scheduler) Recover(p Placement) {
	n := s.nodeByID[p.Node]
	if n == nil || s.containers[p.ID] != nil {
		return
	}
	a := s.apps[p.ID.App]
	if a == nil {
		// It has ended, but its container still takes room.
		a = &app{Application: Application{ID: p.ID.App}, removed: true, onNode: map[*node]int{}}
		a.need = need{s.shapeOf(p.Size, nil), 0}
		s.apps[a.ID] = a
		s.enterQueue(a)
	}
	a.LastSeq = max(a.LastSeq, p.ID.Seq)
	s.addContainer(&container{id: p.ID, app: a, node: n, size: s.shapeOf(p.Size, nil).size, master: p.Master})
	s.changed = true
}

// Release frees the room of a container that is gone.
func (s *Scheduler) Release(id ContainerID) {
	c := s.containers[id]
	if c == nil {
		return
	}
	delete(s.containers, id)
	n := c.node
	last := len(n.containers) - 1
	n.containers[c.at], n.containers[last].at = n.containers[last], c.at
	n.containers[last], n.containers = nil, n.containers[:last]
	s.charge(c, -1)
	if h := c.claim; h != nil {
		h.victims = without(h.victims, c)
		s.updateHold(h, h.count)
	}
	s.forgetIfDone(c.app)
}

func (s *Scheduler) addContainer(c *container) {
	s.serial++
	c.serial, c.at = s.serial, len(c.node.containers)
	c.node.containers = append(c.node.containers, c)
	s.containers[c.id] = c
	c.app.markStarted()
	s.charge(c, +1)
	c.app.updateLine()
}

// charge enters a container in the books of its node, application and accounts, or takes it out.
func (s *Scheduler) charge(c *container, sign int) {
	n, a := c.node, c.app
	n.used.add(c.size, sign)
	s.changeRoom(n, c.size, -sign)
	if n.Closed {
		s.total.add(c.size, sign)
		s.resized = true
	}
	if a.onNode[n] += sign; a.onNode[n] == 0 {
		delete(a.onNode, n)
	}
	a.used.add(c.size, sign)
	for account := &a.user.account; account != nil; account = account.parent {
		account.used.add(c.size, sign)
	}
	c.chargeRole(sign)
	s.updateAppShare(a)
	s.updateShares(a.user)
}

// chargeRole counts a container as one that is leaving, a master or a worker.
func (c *container) chargeRole(sign int) {
	a := c.app
	switch {
	case c.leaving:
		for account := &a.user.account; account != nil; account = account.parent {
			account.leaving.add(c.size, sign)
		}
	case c.master:
		c.node.masters.add(c.size, sign)
		for account := &a.user.account; account != nil; account = account.parent {
			account.masters.add(c.size, sign)
			account.masterCount += sign
		}
		// For a moment an application may also have the master of its last attempt.
		if sign > 0 && (a.master == nil || a.master.serial < c.serial) {
			a.setMaster(c)
		} else if sign < 0 && a.master == c {
			a.setMaster(nil)
		}
	default:
		a.workers += sign
	}
}

func (c *container) setLeaving(leaving bool) {
	c.chargeRole(-1)
	c.leaving = leaving
	c.chargeRole(+1)
}
