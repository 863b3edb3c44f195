package tasks

import (
	"errors"
	"math"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// placeBarrier starts all of a set's tasks or none. It reports whether free cores are
// being held for the set, as they must be if it is ever to see enough of them at once.
func (r *round) placeBarrier(set *set, free []*executor) (held bool) {
	room := 0
	for _, e := range free {
		room += e.room(set)
	}
	if room >= set.pending {
		r.place(set, free, math.MaxInt)
		return false
	}
	return r.totalRoom(set) >= set.pending
}

// totalRoom counts the tasks of a set that the executors would hold if all were idle.
func (s *Scheduler) totalRoom(set *set) (room int) {
	now := s.host.Now()
	for _, e := range s.executors {
		if e.usable() && !s.health.excludes(e, now) {
			room += tasksThatFit(set.TaskSet, e.Cores, e.MemoryBytes, e.Resources)
		}
	}
	return room
}

func (s *Scheduler) reachBarrier(a *attempt, message []byte) {
	if !a.Set.Barrier || a.abandoned != "" {
		s.answer(a.Executor.ID, &protocol.Answer{Task: int64(a.ID)})
		return
	}
	if a.set.barrier == nil {
		a.set.barrier = map[cm.TaskID][]byte{}
	}
	a.set.barrier[a.ID] = message
	s.checkBarrier(a.set)
}

// checkBarrier lets the tasks go on once all have arrived.
func (s *Scheduler) checkBarrier(set *set) {
	if len(set.barrier) == 0 {
		return
	}
	if set.done > 0 {
		s.abort(set, errors.New("a task finished while others wait at a barrier: every task must call Barrier equally often"))
		return
	}
	if len(set.barrier) < len(set.slots) {
		return
	}
	waiting := s.attemptsOf(set)
	messages := make([][]byte, len(set.slots))
	for _, a := range waiting {
		messages[a.index] = set.barrier[a.ID]
	}
	clear(set.barrier)
	for _, a := range waiting {
		s.answer(a.Executor.ID, &protocol.Answer{Task: int64(a.ID), Granted: true, Messages: messages})
	}
}
