package tasks

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// Short tasks are queued on executors so that no core waits for a round trip. A queue
// holds little work, and is taken back if it turns out otherwise.
const (
	// aheadWork is how much work is queued per core.
	aheadWork = 10 * time.Millisecond
	// aheadMostPerCore bounds the queue of tasks that take next to no time.
	aheadMostPerCore = 512
	// aheadLongest is the run time beyond which a round trip is not worth saving.
	aheadLongest = 50 * time.Millisecond
	// staleAfter is how long a task may sit in a queue.
	staleAfter = 4 * aheadLongest
)

// depth is how many of a set's tasks to queue on an executor.
func (s *set) depth(e *executor) int {
	if s.runTimes.count == 0 || s.runTimes.mean > aheadLongest || s.Barrier || len(s.Resources) > 0 {
		return 0
	}
	perCore := min(max(1, int(aheadWork/max(s.runTimes.mean, 1))), aheadMostPerCore)
	return perCore * (e.Cores / s.Cores)
}

// launchAhead tops up queues from the set whose turn it is. Under fair sharing that is
// known only while one set wants room.
func (r *round) launchAhead() {
	if r.contested() {
		return
	}
	for set := range r.root.inOrder {
		r.topUp(set)
		return
	}
}

func (r *round) topUp(set *set) {
	// Waiting for half of a queue to drain makes for large batches.
	low := slices.DeleteFunc(slices.Clone(r.offered), func(e *executor) bool {
		return e.room(set) > 0 || 2*len(e.queue) >= set.depth(e)
	})
	for _, level := range set.levels() {
		r.deal(low, math.MaxInt, func(e *executor) bool {
			if len(e.queue) >= set.depth(e) {
				return false
			}
			index, ok := r.pick(set, e, level)
			if ok = ok && !set.slots[index].suspect; ok {
				r.launch(set, index, e, level, true)
			}
			return ok
		})
	}
}

// feedIdle takes back half of the longest queue when a core has nothing to do.
func (r *round) feedIdle() {
	var longest *executor
	for _, e := range r.offered {
		if longest == nil || len(e.queue) > len(longest.queue) {
			longest = e
		}
	}
	if longest == nil || len(longest.queue) == 0 {
		return
	}
	last := longest.queue[len(longest.queue)-1]
	idle := func(e *executor) bool {
		return e.room(last.set) > 0 && !r.excluded(last.set, e) && !r.avoids(last.set, last.index, e)
	}
	// A task that is queued beside its data would only come back here.
	if !last.recalled && last.set.pending == 0 && last.set.Locations == nil && slices.ContainsFunc(r.offered, idle) {
		r.recall(longest.queue[len(longest.queue)/2:])
	}
}

// recallStale empties the queues that stand behind a long task.
func (s *Scheduler) recallStale(now time.Time) {
	for _, id := range slices.Sorted(maps.Keys(s.executors)) {
		if e := s.executors[id]; len(e.queue) > 0 && now.Sub(e.queue[0].since) > staleAfter {
			// Without this the same tasks would be queued again at once.
			e.queue[0].set.runTimes.mean = staleAfter
			s.recall(e.queue)
		}
	}
}

// recall asks for those of the attempts that are still queued to be returned.
func (s *Scheduler) recall(attempts []*attempt) {
	var executors []*executor
	tasks := map[*executor][]int64{}
	for _, a := range attempts {
		if a.queued && !a.recalled && a.abandoned == "" {
			a.recalled = true
			if tasks[a.executor] == nil {
				executors = append(executors, a.executor)
			}
			tasks[a.executor] = append(tasks[a.executor], int64(a.ID))
		}
	}
	for _, e := range executors {
		s.backend.Send(e.ID, &protocol.Order{Order: &protocol.Order_Recall{Recall: &protocol.Recall{Tasks: tasks[e]}}})
	}
}
