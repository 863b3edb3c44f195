package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const (
	// deadBand is how far above its guarantee a queue may be, as a part of it, and be left alone.
	deadBand = 0.05
	// One check gives notice for checkShare of the cluster, or for one container or gang if that is more.
	checkShare = 0.1
	// A check looks at checkEffort containers and the first checkApps applications of a queue at most.
	checkEffort = 1 << 20
	checkApps   = 64
	maxHolds    = 1 << 14
	// killTime is how long a claim waits for killed containers to be gone.
	killTime = time.Minute
)

// A check is one search for containers to preempt.
type check struct {
	*round
	anyBorrower bool
	// lenders lists the nodes with a borrower's containers, the newest first, or with a reservation.
	lenders []*lender
	effort  int
	taken   vector
}

type lender struct {
	*node
	newest uint64
	// candidates are in the order in which they are taken. They are listed when first needed.
	candidates []*container
}

// preempt claims room for the queues that are below their guarantee. It reports whether it
// stopped at a bound, with more to do.
func (r *round) preempt() (unfinished bool) {
	c := &check{round: r}
	for _, q := range r.queues {
		q.borrowing = len(q.children) == 0 && q.preemptible && q.beyondDeadBand(r.total, r.total)
		c.anyBorrower = c.anyBorrower || q.borrowing
	}
	if len(r.leaves) == 1 || !c.anyBorrower && r.reservations == 0 {
		return false
	}
	r.checks++
	for i := range r.queues {
		// Each check begins at another queue, so that none can use up every check.
		q := r.queues[(uint64(i)+r.checks)%uint64(len(r.queues))]
		for _, a := range q.firstWaiting() {
			gate, o := r.gateFor(a)
			if o.kind != none {
				continue
			}
			for _, k := range a.asks {
				if c.claimFor(k, gate); c.spent() {
					return true
				}
			}
		}
	}
	return false
}

func (c *check) spent() bool {
	return c.effort > checkEffort || len(c.holds) >= maxHolds || dominantShare(c.total, c.total, c.taken.at) >= checkShare-slack
}

// beyondDeadBand reports whether an account uses clearly more than its guarantee of some resources.
func (a *account) beyondDeadBand(of, total vector) bool {
	return dominantShare(of, total, a.used.at) > a.guarantee*(1+deadBand)+slack
}

func (q *queue) firstWaiting() (apps []*app) {
	if q.guarantee == 0 {
		return nil
	}
	for _, l := range q.lines {
		apps = append(apps, l.apps...)
	}
	slices.SortFunc(apps, compareApps)
	return apps[:min(len(apps), checkApps)]
}

func (k *ask) claimed() (count int) {
	for _, h := range k.holds {
		if h.claim {
			count += h.count
		}
	}
	return count
}

// entitled reports whether count more containers for the ask stay within an account's guarantee.
func (s *Scheduler) entitled(a *account, k *ask, count int) bool {
	return s.exceeded(a.guarantee, k.size, count, func(d int) int64 { return a.used.at(d) + a.claimed.at(d) }) < 0
}

// claimFor claims room for as much of an ask as its queue is owed, from masters only as a last resort.
func (c *check) claimFor(k *ask, gate *gate) {
	owed := &k.app.user.queue.account
	wanted := k.Count - k.claimed()
	if wanted == 0 || !c.entitled(owed, k, k.atOnce()) || k.Gang && c.gang != nil && c.gang != k && c.gang.claimed() > 0 {
		return
	}
	if c.lenders == nil {
		c.findLenders()
	}
	var made []*hold
	for _, masters := range []bool{false, true} {
		for _, l := range c.lenders {
			for wanted > 0 && (k.Gang || !c.spent() && c.entitled(owed, k, 1)) && k.allows(l.node) && gate.admits(l.node) {
				h := c.claimOn(l, k, wanted, masters)
				if h == nil {
					break
				}
				made, wanted = append(made, h), wanted-h.count
				c.taken.add(k.size, h.count)
			}
		}
	}
	if k.Gang && (len(made) == 0 || !c.completeGang(k, made[0])) {
		for _, h := range made {
			c.taken.add(k.size, -h.count)
			c.dropHold(h)
		}
		return
	}
	for _, h := range made {
		c.announce(h)
	}
	// Claims take the place of reservations.
	for _, h := range slices.Clone(k.holds) {
		if !h.claim && k.held > k.Count {
			c.dropHold(h)
		}
	}
}

func (c *check) findLenders() {
	c.lenders = []*lender{}
	for _, n := range c.nodes {
		var newest uint64
		for _, victim := range n.containers {
			if c.anyBorrower && victim.serial > newest && victim.app.user.queue.borrowing {
				newest = victim.serial
			}
		}
		if (newest > 0 || len(n.holds) > 0) && !n.Closed {
			c.lenders = append(c.lenders, &lender{node: n, newest: newest})
		}
	}
	slices.SortFunc(c.lenders, func(a, b *lender) int { return cmp.Compare(b.newest, a.newest) })
}

// victims returns a lender's containers: masters last, low priorities first, then the newest.
func (l *lender) victims() []*container {
	if l.candidates == nil {
		l.candidates = slices.Clone(l.containers)
		slices.SortFunc(l.candidates, func(a, b *container) int {
			if a.master != b.master {
				if a.master {
					return 1
				}
				return -1
			}
			return cmp.Or(cmp.Compare(a.app.Priority, b.app.Priority), cmp.Compare(b.serial, a.serial))
		})
	}
	return l.candidates
}

func (c *check) announce(h *hold) {
	h.deadline = c.now
	for _, victim := range h.victims {
		if at := c.now.Add(victim.app.user.queue.grace); at.After(h.deadline) {
			h.deadline = at
		}
	}
	for _, victim := range h.victims {
		c.Notices = append(c.Notices, Preemption{ID: victim.id, Deadline: h.deadline, Reason: h.reason(victim)})
	}
	h.expires = h.deadline.Add(killTime)
	c.changed = true
}

func (h *hold) reason(victim *container) string {
	return fmt.Sprintf("preempted: %s is above its guarantee of %s, and %s is below its own of %s",
		victim.app.user.queue.title, percent(victim.app.user.queue.guarantee),
		h.ask.app.user.queue.title, percent(h.ask.app.user.queue.guarantee))
}

// enforce kills a claim's victims, unless their queue has shrunk to its guarantee meanwhile.
func (r *round) enforce(h *hold) {
	h.deadline = time.Time{}
	for _, victim := range h.victims {
		if q := victim.app.user.queue; r.shareStaying(&q.account, victim, 0) < q.guarantee-slack {
			r.dropHold(h)
			return
		}
	}
	for _, victim := range h.victims {
		r.kill(victim, h.reason(victim))
	}
}

func (r *round) kill(c *container, reason string) {
	c.killed = true
	r.Kills = append(r.Kills, Preemption{ID: c.id, Deadline: r.now, Reason: reason})
}
