package dag

import (
	"errors"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/wire"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// missingParents lists the incomplete stages that a stage must read. Those behind a
// fully cached node need not be.
func (s *Scheduler) missingParents(st *stage) (missing []*stage) {
	if len(st.parents) == 0 {
		return nil
	}
	versions := s.cacheVersions(st)
	walkNarrow(st.last, func(node *graph.Node) bool {
		if node.Cached && !st.distrustCache && s.cached[node.ID].whole(versions[node.ID]) {
			return false
		}
		for _, read := range node.Reads {
			if parent := s.shuffles[read.Shuffle.ID]; !parent.complete() {
				missing = append(missing, parent)
			}
		}
		return true
	})
	return missing
}

// submit starts an attempt at a stage's missing partitions.
func (s *Scheduler) submit(st *stage, j *job) {
	if !st.settled {
		tasks := st.last.Partitions
		if st.bounds = s.mergeBounds(st); st.bounds != nil {
			tasks = len(st.bounds) - 1
		}
		st.settle(tasks)
	}
	if st.started && (st.barrier || st.unrepeatable) {
		s.restart(st)
		if st.unrepeatable && st.shuffle != nil {
			s.rollBackReaders(st, errors.New(st.String()+" is not repeatable and must run again"))
		}
		if j.ended {
			return
		}
	}

	st.latest = attempt{job: j, jobID: j.id, epoch: s.fx.LastTask(), cacheVersions: s.cacheVersions(st), addresses: map[string]string{}}
	st.set = &cm.TaskSet{
		Stage: st.id, Attempt: st.attempts, Job: j.id, Pool: j.Pool, Name: st.last.Name,
		Partitions: st.missingPartitions(),
		Cores:      st.needs.Cores, MemoryBytes: st.needs.MemoryBytes, Resources: st.needs.Resources, Caps: st.caps, Barrier: st.barrier,
		Collects:    st.shuffle == nil,
		SideEffects: st.sideEffects,
		Payloads:    []*protocol.Load{j.recipe, s.newPayload(wire.Encode(s.describeWork(st)))},
	}
	if f := st.feed; f != nil {
		st.set.Independent, st.set.Retries, st.set.Input = true, f.Retries, f.Input
		st.set.Collects = false
	}
	if st.placed {
		st.set.Locations = s.locator(st)
	}
	st.attempts++
	st.started = true
	j.users++
	for _, user := range st.jobs {
		user.ran[st] = true
	}
	s.show(st)
	s.emit(events.Event{Type: events.StageStarted, Stage: st.describe()}, nil)
	s.fx.Submit(st.set)
	if st.feed != nil && st.feed.paused {
		s.fx.Pause(st.id, true)
	}
}

func (s *Scheduler) describeWork(st *stage) wire.Stage {
	work := wire.Stage{Results: st.shuffle == nil, Bounds: st.bounds, CacheVersions: st.latest.cacheVersions}
	if st.shuffle != nil {
		work.Shuffle = st.shuffle.ID
	}
	for _, parent := range st.parents {
		if !parent.complete() {
			continue
		}
		if work.Inputs == nil {
			work.Inputs = map[graph.ID]*graph.Input{}
		}
		input := parent.locate()
		work.Inputs[parent.shuffle.ID] = input
		for _, source := range input.Sources {
			st.latest.addresses[source.Executor] = source.Address
		}
	}
	return work
}

func (st *stage) describe() *events.Stage {
	described := &events.Stage{ID: st.id, Attempt: st.attempts - 1, Job: st.latest.jobID, Name: st.last.Name, Bytes: st.latest.bytes}
	if st.set != nil {
		described.Tasks = len(st.set.Partitions)
	}
	for _, parent := range st.parents {
		described.Parents = append(described.Parents, parent.id)
	}
	return described
}

// conclude ends the running attempt, which failed if there is a cause.
func (s *Scheduler) conclude(st *stage, cause error) {
	if st.set == nil {
		return
	}
	s.emit(events.Event{Type: events.StageEnded, Stage: st.describe()}, cause)
	s.fx.Discard(&protocol.Discard{Payloads: []int64{st.set.Payloads[1].Id}})
	st.set = nil
	st.latest.progress.conclude(st)
	s.unuse(st.latest.job)
	st.latest.job = nil
}

// halt stops whatever a stage is doing, and makes sure that none of it counts.
func (s *Scheduler) halt(st *stage, cause error) {
	if st.unpark != nil {
		st.unpark()
		st.unpark = nil
	}
	if st.oldestValid < st.attempts {
		st.oldestValid = st.attempts
		s.fx.Cancel(st.id, cause.Error())
	}
	s.conclude(st, cause)
}

// restart throws away all that a stage has done.
func (s *Scheduler) restart(st *stage) {
	s.halt(st, errors.New("its stage starts again"))
	st.undo()
}
