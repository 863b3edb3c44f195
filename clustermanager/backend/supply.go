package backend

import (
	"slices"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

// supplyInterval paces the review of how many executors are wanted.
const supplyInterval = 100 * time.Millisecond

// request is what the provider was last asked for.
type request struct {
	count    int
	excluded []string
}

// Begin asks the provider for the first executors. Call it last in Start.
func (e *Endpoint) Begin() {
	e.driver.Post(func() {
		e.updateWanted(nil)
		e.driver.After(supplyInterval, e.reviewSupply)
	})
}

func (e *Endpoint) reviewSupply() {
	if e.finishing {
		return
	}
	demand := e.scheduler.Demand()
	if e.allocator != nil {
		e.allocator.follow(demand, e.driver.Now())
	}
	// The count must fall before idle executors go, or they would be replaced.
	e.updateWanted(demand.ExcludedNodes)
	e.removeIdle()
	e.releaseDecommissioned()
	e.driver.After(supplyInterval, e.reviewSupply)
}

func (e *Endpoint) removeIdle() {
	now := e.driver.Now()
	for _, id := range slices.Clone(e.offerable) {
		x := e.executors[id]
		if !e.spares(now.Sub(x.lastActive)) {
			continue
		}
		if e.scheduler.Busy(id) || e.driver.HoldsData(id) {
			x.lastActive = now
		} else {
			e.KillExecutor(id, cm.Loss{Reason: "it was idle", Blameless: true})
		}
	}
}

// spares reports whether an executor may go, having been idle so long. With a fixed count there
// is one too many only if a decommissioned executor was replaced twice.
func (e *Endpoint) spares(idle time.Duration) bool {
	if e.allocator == nil {
		return len(e.offerable) > e.capacity.Expected
	}
	return len(e.offerable) > e.allocator.target && idle >= e.allocator.rules.IdleTimeout
}

func (e *Endpoint) updateWanted(excluded []string) {
	count := e.capacity.Expected
	if e.allocator != nil {
		count = e.allocator.target
	}
	count += len(e.executors) - len(e.offerable)
	if !e.finishing && (count != e.wanted.count || !slices.Equal(excluded, e.wanted.excluded)) {
		e.wanted = request{count, excluded}
		e.provider.Want(count, excluded)
	}
}

// allocator is dynamic allocation: it sets a target number of executors from the demand.
type allocator struct {
	rules  cm.DynamicConfig
	target int
	// step is the next increase, which doubles while the backlog lasts.
	step int
	// growAt is when to take it; zero while there is no backlog.
	growAt time.Time
	// worked is false until there has been a task. Until then the initial target stands.
	worked bool
	began  time.Time
}

func newAllocator(rules cm.DynamicConfig, most int) *allocator {
	if most > 0 {
		rules.Max = min(rules.Max, most)
	}
	return &allocator{rules: rules, target: min(max(rules.Initial, rules.Min), rules.Max), step: 1}
}

func (a *allocator) follow(demand cm.Demand, now time.Time) {
	if a.began.IsZero() {
		a.began = now
	}
	if a.worked = a.worked || demand.Executors > 0 || now.Sub(a.began) >= a.rules.IdleTimeout; !a.worked {
		return
	}
	need := min(max(demand.Executors, a.rules.Min), a.rules.Max)
	switch {
	case need <= a.target || !demand.Backlog:
		a.target, a.step, a.growAt = min(a.target, need), 1, time.Time{}
	case a.growAt.IsZero() && a.target > 0:
		a.growAt = now.Add(a.rules.BacklogTimeout)
	case !now.Before(a.growAt):
		a.target = min(a.target+a.step, need)
		a.step *= 2
		a.growAt = now.Add(a.rules.BacklogTimeout)
	}
}
