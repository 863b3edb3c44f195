package scheduler

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bobbin-cluster/bobbin/internal/text"
)

// Explain says in one line, with the numbers, why an application waits for a container.
// It returns "" if it wants none. It may visit every node.
func (s *Scheduler) Explain(id AppID) string {
	a := s.apps[id]
	if a == nil || len(a.asks) == 0 {
		return ""
	}
	k := a.asks[0]
	if len(s.nodes) == 0 {
		return k.describe() + "; the cluster has no nodes"
	}
	gate, o := s.gateFor(a)
	if o.kind == none && k.master {
		o = s.limitAhead(a)
	}
	if o.kind == none {
		o = s.overMaximum(k, k.atOnce(), false)
	}
	var reasons []string
	if o.kind == none || o.kind == atMaximum {
		reasons = append(reasons, s.explainNodes(k, gate))
	}
	reasons = append(reasons, s.explainObstacle(k, o), s.explainHolds(k))
	if reasons = slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" }); len(reasons) == 0 {
		reasons = []string{"there is room, and it is about to be placed"}
	}
	return strings.Join(slices.Concat([]string{k.describe()}, reasons, s.explainTurn(a)), "; ")
}

// limitAhead returns the limit that stops the first application to be stopped ahead of a in its line.
func (s *Scheduler) limitAhead(a *app) (first obstacle) {
	for _, other := range a.line.apps {
		if compareApps(other, a) >= 0 {
			continue
		}
		if o := s.startLimit(other); o.kind != none {
			a, first = other, o
		}
	}
	return first
}

func (k *ask) describe() string {
	words := fmt.Sprintf("needs %s of %s", text.Counted(k.Count, "container"), k.resources.Text())
	switch {
	case k.master:
		words = "its master needs " + k.resources.Text()
	case k.Gang:
		words += " all at once"
	}
	if len(k.labels) > 0 {
		words += " with " + labelsText(k.labels)
	}
	if others := len(k.app.asks) - 1; others > 0 {
		words += fmt.Sprintf(" (and has %s)", text.Counted(others, "other request"))
	}
	return words
}

func (s *Scheduler) explainObstacle(k *ask, o obstacle) string {
	a, d := o.account, o.dimension
	switch o.kind {
	case atMaximum:
		words := s.describeUse(a, d)
		if held := a.held.at(d) - int64(k.held)*k.size[d]; held > 0 {
			words += fmt.Sprintf(" and has reserved %s for requests ahead of this one", s.dimensions.text(d, held))
		}
		return words
	case atMaxRunning:
		return o.queue.describeRunning()
	case atMasterShare:
		share := k.app.user.queue.masterShare
		return fmt.Sprintf("masters of %s use %s, and their share of %s is %s", a.title,
			s.dimensions.text(d, a.masters.at(d)), percent(share), s.dimensions.text(d, portion(a.maximum*share, s.total.at(d))))
	case noRoomForWork:
		return fmt.Sprintf("masters of %s use %s of %s, and one more would leave no room for an executor", a.title,
			s.dimensions.resources(a.masters).Text(), s.dimensions.resources(s.total.portion(a.maximum)).Text())
	default:
		return ""
	}
}

func (s *Scheduler) describeUse(a *account, d int) string {
	used, maximum := a.used.at(d), portion(a.maximum, s.total.at(d))
	if used == maximum {
		return fmt.Sprintf("%s is at its maximum of %s", a.title, s.dimensions.text(d, maximum))
	}
	return fmt.Sprintf("%s uses %s of its maximum of %s", a.title, s.dimensions.text(d, used), s.dimensions.text(d, maximum))
}

func (q *queue) describeRunning() string {
	return fmt.Sprintf("%s runs %s, which is its limit", q.title, text.Counted(q.running, "application"))
}

// explainNodes returns "" if the nodes have room.
func (s *Scheduler) explainNodes(k *ask, gate *gate) string {
	var allowed []*node
	closed := 0
	for _, n := range s.nodes {
		if n.Closed {
			closed++
		} else if k.allows(n) {
			allowed = append(allowed, n)
		}
	}
	switch {
	case closed == len(s.nodes):
		return fmt.Sprintf("no node takes containers (%d draining, unhealthy or out of touch)", closed)
	case len(allowed) == 0:
		return fmt.Sprintf("its labels, locality or exclusions rule out all of %s", text.Counted(len(s.nodes)-closed, "open node"))
	case k.Gang:
		if room := s.gangRoom(k); room < k.Count {
			return fmt.Sprintf("there is room for %d on %s", room, text.Counted(len(allowed), "node"))
		}
		return ""
	}
	var reserved, kept, nearest *node
	var nearestFree, mostFree vector
	mostFree.add(k.size, 0)
	for _, n := range allowed {
		free := n.capacity.plus(n.used, -1)
		switch {
		case k.size.fitsIn(n.room) && gate.admits(n):
			return ""
		case k.size.fitsIn(n.room):
			kept = n
		case k.size.fitsIn(free):
			reserved = n
		case nearest == nil || k.size.partIn(free) > k.size.partIn(nearestFree):
			nearest, nearestFree = n, free
		}
		for d := range mostFree {
			mostFree[d] = max(mostFree[d], free.at(d))
		}
	}
	switch {
	case reserved != nil && reserved.holds[0].ask == k:
		return ""
	case reserved != nil:
		other := reserved.holds[0].ask
		return fmt.Sprintf("the room on %s is reserved for %s, which needs %s", reserved.ID, other.app.Name, other.resources.Text())
	case kept != nil:
		return fmt.Sprintf("the room on %s is the last that executors can use", kept.ID)
	}
	for d, amount := range k.size {
		if amount > mostFree[d] {
			return fmt.Sprintf("the most free on %s is %s", anyOf(allowed), s.dimensions.text(d, mostFree[d]))
		}
	}
	return fmt.Sprintf("none of %s has all of that free; the nearest is %s with %s",
		text.Counted(len(allowed), "node"), nearest.ID, s.dimensions.resources(nearestFree).Text())
}

func anyOf(nodes []*node) string {
	if len(nodes) == 1 {
		return "its only node, " + nodes[0].ID + ","
	}
	return "any of " + text.Counted(len(nodes), "node")
}

func (s *Scheduler) explainHolds(k *ask) string {
	victims := 0
	for _, h := range k.holds {
		victims += len(h.victims)
	}
	switch {
	case victims > 0:
		return fmt.Sprintf("preempting %s of other queues for it", text.Counted(victims, "container"))
	case len(k.holds) == 1:
		return k.holds[0].node.ID + " is reserved for it"
	case len(k.holds) > 1:
		return text.Counted(len(k.holds), "node") + " are reserved for it"
	default:
		return ""
	}
}

// explainTurn says where the application stands among others that wait.
func (s *Scheduler) explainTurn(a *app) (reasons []string) {
	q, ahead := a.user.queue, 0
	for _, l := range q.lines {
		for _, other := range l.apps {
			if compareApps(other, a) < 0 {
				ahead++
			}
		}
	}
	if share := dominantShare(s.total, s.total, q.used.at); q.guarantee < 1 {
		reasons = append(reasons, fmt.Sprintf("%s uses %s of the cluster and is guaranteed %s", q.title, percent(share), percent(q.guarantee)))
	}
	if q.userMinimum < 1 && len(q.users) > 1 && a.user.share >= q.userLimit() {
		reasons = append(reasons, fmt.Sprintf("user %s has %s of the cluster, so others of the queue's %d users come first",
			a.User, percent(a.user.share), len(q.users)))
	}
	if ahead > 0 {
		reasons = append(reasons, fmt.Sprintf("it is behind %s in %s", text.Counted(ahead, "waiting application"), q.title))
	}
	return reasons
}
