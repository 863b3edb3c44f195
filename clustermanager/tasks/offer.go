package tasks

import (
	"math"
	"slices"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

// round is one pass over a batch of offers.
type round struct {
	*Scheduler
	now     time.Time
	offered []*executor
	tasks   []cm.Task
}

// Offer places pending tasks on the free cores of these executors, and queues short
// ones behind those that run.
func (s *Scheduler) Offer(ids []cm.ExecutorID) []cm.Task {
	if len(s.stages) == 0 {
		return nil
	}
	r := round{Scheduler: s, now: s.host.Now(), offered: make([]*executor, 0, len(ids))}
	for _, id := range ids {
		if e := s.executors[id]; e != nil && e.usable() && !s.health.excludes(e, r.now) {
			r.offered = append(r.offered, e)
		}
	}
	for r.fill() {
	}
	r.launchAhead()
	r.feedIdle()
	return r.tasks
}

// fill serves the sets in order. It reports whether the order may have changed, so
// that it should be called again.
func (r *round) fill() bool {
	free := slices.DeleteFunc(slices.Clone(r.offered), func(e *executor) bool { return e.freeCores == 0 })
	if len(free) == 0 {
		return false
	}
	limit := math.MaxInt
	if r.contested() {
		limit = 1
	}
	for set := range r.root.inOrder {
		if set.Barrier {
			if held := r.placeBarrier(set, free); held {
				return false
			}
		} else if r.place(set, free, limit) == limit {
			return true
		}
		if !slices.ContainsFunc(free, func(e *executor) bool { return e.freeCores > 0 }) {
			break
		}
	}
	return false
}

// place starts up to limit tasks of a set, the nearest first, and spreads them.
func (r *round) place(set *set, free []*executor, limit int) (placed int) {
	for _, level := range set.levels() {
		placed += r.deal(free, limit-placed, func(e *executor) bool {
			if e.room(set) == 0 {
				return false
			}
			index, ok := r.pick(set, e, level)
			if ok {
				r.launch(set, index, e, level, false)
			}
			return ok
		})
	}
	if len(set.stragglers) > 0 {
		placed += r.deal(free, limit-placed, func(e *executor) bool { return r.launchCopy(set, e) })
	}
	return placed
}

// deal goes round the executors until give has succeeded limit times or has failed for each.
func (r *round) deal(executors []*executor, limit int, give func(*executor) bool) (given int) {
	for at, refusals := r.turn, 0; given < limit && refusals < len(executors); at++ {
		if give(executors[at%len(executors)]) {
			given, refusals, r.turn = given+1, 0, at+1
		} else {
			refusals++
		}
	}
	return given
}

func (r *round) pick(set *set, e *executor, level cm.Locality) (int32, bool) {
	if set.pending == 0 || set.allowance(nil) == 0 || r.excluded(set, e) {
		return 0, false
	}
	index, ok := r.candidate(set, e, level)
	return index, ok && (set.Barrier || r.nearEnough(set, e, level, r.now))
}

func (r *round) launch(set *set, index int32, e *executor, level cm.Locality, ahead bool) {
	slot := &set.slots[index]
	r.lastTask++
	a := &attempt{
		Task: cm.Task{
			ID: r.lastTask, Set: set.TaskSet, Partition: int(set.Partitions[index]), Attempt: int(slot.tries),
			Executor: e.ExecutorInfo, Locality: level, Speculative: slot.copies > 0,
		},
		set: set, executor: e, index: index, since: r.now, queued: ahead,
	}
	set.claim(index)
	slot.tries++
	slot.copies++
	set.assign(1)
	e.attempts++
	if ahead {
		e.queue = append(e.queue, a)
	} else {
		e.hold(set, 1)
	}
	r.attempts[a.ID] = a
	r.tasks = append(r.tasks, a.Task)
}
