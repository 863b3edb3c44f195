package dag

import (
	"errors"
	"fmt"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/wire"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

const (
	maxConsecutiveAttempts = 4
	// gatherFailures is how long a failed stage waits to hear of more lost outputs.
	gatherFailures = 50 * time.Millisecond
)

// TaskEnded records a task's outcome.
func (s *Scheduler) TaskEnded(end cm.TaskEnd) {
	var result wire.Result
	var err error
	if end.Kind == protocol.Report_SUCCEEDED {
		result, err = wire.Decode[wire.Result](end.Data)
	}
	task := describeTask(end, result)
	s.emit(events.Event{Type: events.TaskEnded, Task: task, Error: end.Message}, nil)

	st := s.stages[end.Set.Stage]
	if st == nil || end.Set.Attempt < st.oldestValid {
		return
	}
	if st.feed != nil && err == nil {
		s.deliverEnd(st, end, result)
	}
	switch {
	case err != nil:
		s.abort(st, fmt.Errorf("reading the result of task %d: %w", end.Partition, err))
	case end.Kind == protocol.Report_SUCCEEDED:
		st.latest.bytes.Add(task.Bytes)
		s.taskSucceeded(st, end, result)
	case end.GivenUp:
		st.latest.progress.Failed++
		s.taskSucceeded(st, end, result) // as far as the stage is concerned
	case end.Set.Attempt < st.attempts-1:
		// What an earlier attempt ran into has been dealt with.
	case end.Kind == protocol.Report_FETCH_FAILED:
		s.fetchFailed(st, end)
	case st.barrier && end.Kind != protocol.Report_FAILED_PERMANENTLY:
		s.attemptFailed(st, fmt.Errorf("task %d failed on %s: %s", end.Partition, end.Executor.Node, end.Message))
	case end.Kind == protocol.Report_FAILED && st.feed == nil || end.Kind == protocol.Report_FAILED_PERMANENTLY:
		st.latest.progress.Failed++
	}
}

func describeTask(end cm.TaskEnd, result wire.Result) *events.Task {
	moved := result.Metrics
	return &events.Task{
		ID: int64(end.ID), Stage: end.Set.Stage, StageAttempt: end.Set.Attempt, Partition: end.Partition, Attempt: end.Attempt,
		Executor: string(end.Executor.ID), Node: end.Executor.Node, Locality: end.Locality.String(), Speculative: end.Speculative,
		Outcome: protocol.Report_Kind_name[int32(end.Kind)], RunTime: end.RunTime,
		Bytes: events.Bytes{
			Input: moved.InputBytes, Output: moved.OutputBytes, Spill: moved.SpillBytes,
			ShuffleRead: moved.ShuffleReadBytes, ShuffleWrite: moved.ShuffleWriteBytes,
		},
	}
}

func (s *Scheduler) taskSucceeded(st *stage, end cm.TaskEnd, result wire.Result) {
	for _, block := range result.Cached {
		if node := s.cached[block.Node]; node != nil {
			node.put(block.Partition, st.latest.cacheVersions[block.Node], end.Executor)
		}
	}
	index := st.indexOf(end.Partition)
	if st.done[index] {
		return
	}
	if st.shuffle != nil && end.ID <= s.epochs[end.Executor.ShuffleAddress] {
		s.fx.Rerun(st.id, end.Partition)
		return
	}
	st.done[index] = true
	st.missing--
	st.counters.set(index, len(st.done), result.Counters)
	if st.set != nil && end.Set != st.set {
		s.fx.PartitionDone(st.id, end.Partition)
	}
	if st.results != nil {
		st.results[index] = result.Value
	} else if st.shuffle != nil && st.register(index, end, result.Output) {
		s.outputChanged(st)
		s.advanceAll(s.jobs)
	}
	if st.complete() {
		st.failures, st.distrustCache = 0, false
		s.conclude(st, nil)
		s.halt(st, errors.New("its stage has finished"))
		s.advanceAll(st.jobs)
	}
}

// fetchFailed drops what the reader could not reach, and has the reader try again.
func (s *Scheduler) fetchFailed(st *stage, end cm.TaskEnd) {
	failure, err := wire.Decode[wire.FetchFailure](end.Data)
	if err != nil {
		s.abort(st, fmt.Errorf("reading the failure of task %d: %w", end.Partition, err))
		return
	}
	if address, known := st.latest.addresses[failure.Executor]; known {
		if before := s.epochs[address]; before > 0 && before < st.latest.epoch {
			s.replaceExecutorsAt(address)
		}
		s.dropOutputsAt(address, st.latest.epoch)
		st.forgiveOnce(address)
	} else {
		st.distrustCache = true
	}
	s.attemptFailed(st, errors.New(end.Message))
}

// forgiveOnce makes one event that took outputs from many addresses cost one attempt, though
// each attempt finds only the first address that fails it.
func (st *stage) forgiveOnce(address string) {
	switch {
	case st.set == nil:
	case st.failures == 0:
		st.suspects = map[string]bool{}
		for _, other := range st.latest.addresses {
			st.suspects[other] = true
		}
	case st.suspects[address]:
		st.failures--
	}
	delete(st.suspects, address)
}

// attemptFailed ends the running attempt, if it has not ended yet, and plans the next.
func (s *Scheduler) attemptFailed(st *stage, cause error) {
	if st.set == nil {
		return
	}
	if st.failures++; st.failures >= maxConsecutiveAttempts {
		s.abort(st, fmt.Errorf("%d attempts in a row failed, the last because: %w", st.failures, cause))
		return
	}
	s.conclude(st, cause)
	st.unpark = s.fx.After(gatherFailures, func() {
		st.unpark = nil
		s.advanceAll(st.jobs)
	})
}

// TaskSetFinished resubmits a stage whose tasks all succeeded but whose output was
// partly lost meanwhile.
func (s *Scheduler) TaskSetFinished(set *cm.TaskSet) {
	if st := s.stages[set.Stage]; st != nil && st.set == set {
		s.conclude(st, fmt.Errorf("%d of its outputs were lost", st.missing))
		s.advanceAll(st.jobs)
	}
}

// TaskSetFailed fails every job that includes the set's stage.
func (s *Scheduler) TaskSetFailed(set *cm.TaskSet, cause error) {
	if st := s.stages[set.Stage]; st != nil && set.Attempt >= st.oldestValid {
		s.abort(st, cause)
	}
}
