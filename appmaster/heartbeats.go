package appmaster

import (
	"fmt"
	"maps"
	"slices"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

// checksPerTimeout is how many checks in a row an executor may miss. Counting checks, not
// time, means that a driver which was itself stopped does not blame its executors.
const checksPerTimeout = 8

// heartbeats finds executors that are connected but silent.
type heartbeats struct {
	clock    cm.Clock
	timeout  time.Duration
	expire   func(cm.ExecutorID, cm.Loss)
	missed   map[cm.ExecutorID]int
	checking bool
}

func newHeartbeats(clock cm.Clock, timeout time.Duration, expire func(cm.ExecutorID, cm.Loss)) *heartbeats {
	return &heartbeats{clock: clock, timeout: timeout, expire: expire, missed: map[cm.ExecutorID]int{}}
}

func (h *heartbeats) hear(id cm.ExecutorID) {
	h.missed[id] = 0
	h.schedule()
}

func (h *heartbeats) forget(id cm.ExecutorID) { delete(h.missed, id) }

func (h *heartbeats) schedule() {
	if !h.checking && len(h.missed) > 0 {
		h.checking = true
		h.clock.After(h.timeout/checksPerTimeout, h.check)
	}
}

func (h *heartbeats) check() {
	h.checking = false
	for _, id := range slices.Sorted(maps.Keys(h.missed)) {
		if h.missed[id]++; h.missed[id] > checksPerTimeout {
			h.forget(id)
			h.expire(id, cm.Loss{Reason: fmt.Sprintf("it was silent for %s (executor.timeout)", h.timeout)})
		}
	}
	h.schedule()
}
