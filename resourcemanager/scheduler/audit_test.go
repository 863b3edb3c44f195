package scheduler

import (
	"fmt"
	"maps"
	"slices"
)

// audit works all the books out afresh from the containers, holds and asks, and returns the first
// difference from those that were kept.
func (s *Scheduler) audit() (err error) {
	expect := func(ok bool, format string, args ...any) {
		if !ok && err == nil {
			err = fmt.Errorf(format, args...)
		}
	}
	same := func(what, whose string, kept, want vector) {
		expect(!slices.ContainsFunc(kept.plus(want, -1), func(d int64) bool { return d != 0 }), "%s of %s is %v, want %v", what, whose, kept, want)
	}
	books := map[*account]*account{}
	above := func(a *app, enter func(*account)) {
		for kept := &a.user.account; kept != nil; kept = kept.parent {
			if books[kept] == nil {
				books[kept] = &account{needs: map[need]int{}}
			}
			enter(books[kept])
		}
	}
	var total vector
	open, reservations, containers := 0, 0, 0
	for _, n := range s.nodes {
		var used, masters, held vector
		for _, c := range n.containers {
			containers++
			used.add(c.size, 1)
			if c.master && !c.leaving {
				masters.add(c.size, 1)
			}
			expect(c.leaving == (c.killed || c.claim != nil), "%v is leaving for no reason", c.id)
			above(c.app, func(a *account) {
				a.used.add(c.size, 1)
				if c.leaving {
					a.leaving.add(c.size, 1)
				} else if c.master {
					a.masters.add(c.size, 1)
					a.masterCount++
				}
			})
		}
		for _, h := range n.holds {
			held.add(h.onNode, 1)
			expect(slices.Contains(h.ask.app.asks, h.ask) && h.ask.held <= h.ask.Count, "%s is held for more than is wanted", n.ID)
			if !h.claim {
				reservations++
			}
			above(h.ask.app, func(a *account) {
				a.held.add(h.ask.size, h.count)
				if h.claim {
					a.claimed.add(h.ask.size, h.count)
				}
			})
		}
		same("the use", n.ID, n.used, used)
		same("the masters' use", n.ID, n.masters, masters)
		same("the room", n.ID, n.room, n.capacity.plus(used, -1).plus(held, -1))
		if n.Closed {
			total.add(used, 1)
		} else {
			total.add(n.capacity, 1)
			open++
		}
	}
	same("the total", "the cluster", s.total, total)
	expect(reservations == s.reservations, "%d reservations are counted, want %d", s.reservations, reservations)
	expect(containers == len(s.containers), "%d containers are known, want %d", len(s.containers), containers)

	waiting, asks := 0, 0
	for _, a := range s.apps {
		above(a, func(account *account) {
			if a.master != nil {
				account.needs[a.need]++
			}
		})
		if asks += len(a.asks); len(a.asks) > 0 {
			waiting++
			expect(a.line != nil && a.at >= 0 && a.line.apps[a.at] == a, "%s is in no line", a.Name)
		}
		expect(!a.removed || len(a.onNode) > 0, "%s is not forgotten", a.Name)
	}
	for _, sh := range s.wanted {
		asks -= sh.asks
	}
	expect(waiting == s.root.waiting && asks == 0, "%d wait, want %d; the shapes miss %d asks", s.root.waiting, waiting, asks)
	for _, q := range s.queues {
		if books[&q.account] == nil {
			books[&q.account] = &account{}
		}
	}
	for kept, want := range books {
		same("the use", kept.title, kept.used, want.used)
		same("the held room", kept.title, kept.held, want.held)
		same("the claimed room", kept.title, kept.claimed, want.claimed)
		same("the leaving use", kept.title, kept.leaving, want.leaving)
		same("the masters' use", kept.title, kept.masters, want.masters)
		expect(kept.masterCount == want.masterCount && maps.Equal(kept.needs, want.needs), "the masters of %s are miscounted", kept.title)
	}

	var previous *node
	var walk func(n *node)
	walk = func(n *node) {
		if n == nil {
			return
		}
		walk(n.left)
		expect(previous == nil || previous.before(n), "%s is out of order in the index", n.ID)
		previous, open = n, open-1
		walk(n.right)
		kept := n.entry
		expect(kept == n.measure().summarize().entry, "the index is out of date at %s", n.ID)
	}
	walk(s.index.root)
	expect(open == 0, "the index misses %d nodes", open)
	return err
}
