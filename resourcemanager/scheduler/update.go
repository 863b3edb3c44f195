package scheduler

import "fmt"

// UpdateApplication gives a live application the Queue, Priority and Lifetime of spec, and
// returns the queue's full name. A move must pass Admit for the owner, whose Groups spec has,
// and the containers must fit under the new queue's maximum. After an error nothing has changed.
func (s *Scheduler) UpdateApplication(spec Application) (string, error) {
	a := s.apps[spec.ID]
	if a == nil || a.removed || a.evicted {
		return "", fmt.Errorf("%s has ended", spec.Name)
	}
	if spec.Lifetime < 0 {
		return "", errNegativeTime
	}
	next := a.Application
	next.Groups, next.Queue, next.Priority, next.Lifetime = spec.Groups, spec.Queue, spec.Priority, spec.Lifetime
	target, err := s.config.findLeaf(spec.Queue)
	if err != nil {
		return "", err
	}
	next.Queue = target.name

	// It leaves first, so that queues above both the old and the new do not count it twice.
	s.leaveQueue(a)
	if next.Queue != a.Queue {
		if _, err = s.Admit(next); err == nil {
			err = s.checkMove(a, s.leaves[next.Queue])
		}
	}
	if err == nil {
		a.Application = next
	}
	s.enterQueue(a)
	s.chargeAccounts(a, +1)
	return a.Queue, err
}

func (s *Scheduler) leaveQueue(a *app) {
	for _, k := range a.asks {
		a.user.queue.countShape(k.shape, -1)
		for len(k.holds) > 0 {
			s.dropHold(k.holds[0])
		}
	}
	if a.line != nil {
		a.line.leave(a)
	}
	a.count(-1)
	s.chargeAccounts(a, -1)
	a.user.forget()
}

func (s *Scheduler) checkMove(a *app, to *queue) error {
	u := to.user(a.User)
	u.apps++
	defer u.forget()
	for account := u.limits(); account != nil && account.capped(); account = account.parent {
		if d := s.exceeded(account.maximum, a.used, 1, account.used.at); d >= 0 {
			return fmt.Errorf("%w: it uses %s, and %s", ErrFull, s.dimensions.text(d, a.used[d]), s.describeUse(account, d))
		}
	}
	for q := to; q != nil && a.started; q = q.up {
		if q.maxRunning > 0 && q.running >= q.maxRunning {
			return fmt.Errorf("%w: %s", ErrFull, q.describeRunning())
		}
	}
	return nil
}

// chargeAccounts moves an application's containers into or out of its accounts.
func (s *Scheduler) chargeAccounts(a *app, sign int) {
	for account := &a.user.account; account != nil; account = account.parent {
		account.used.add(a.used, sign)
	}
	for n := range a.onNode {
		for _, c := range n.containers {
			if c.app == a {
				c.chargeRole(sign)
			}
		}
	}
	s.updateShares(a.user)
}
