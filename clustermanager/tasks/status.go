package tasks

import (
	"fmt"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

// StatusUpdate takes an executor's report on a task.
func (s *Scheduler) StatusUpdate(from cm.ExecutorID, report *protocol.Report) {
	a := s.attempts[cm.TaskID(report.Task)]
	if a != nil && (a.Executor.ID != from || a.executor.disconnected) {
		a = nil
	}
	switch {
	case report.Kind == protocol.Report_ASK_COMMIT:
		s.answer(from, &protocol.Answer{Task: report.Task, Granted: a != nil && s.grantCommit(a)})
	case report.Kind == protocol.Report_SENT:
		s.relay(from, a, report)
	case a == nil:
	case report.Kind == protocol.Report_ASK_BARRIER:
		s.reachBarrier(a, report.Data)
	default:
		if report.Kind == protocol.Report_SUCCEEDED && a.reservedBytes == 0 {
			s.ReserveResult(a.ID, int64(len(report.Data)))
		}
		// A task that claims a denial which it was never given would be retried for ever.
		charged := report.Kind == protocol.Report_FAILED || report.Kind == protocol.Report_COMMIT_DENIED && !a.deniedCommit
		s.end(a, report, charged)
	}
}

func (s *Scheduler) answer(to cm.ExecutorID, answer *protocol.Answer) {
	s.backend.Send(to, &protocol.Order{Order: &protocol.Order_Answer{Answer: answer}})
}

// ReserveResult reports whether a task's result of this size is wanted and within the
// limit. If it is over the limit, the task's set fails.
func (s *Scheduler) ReserveResult(id cm.TaskID, size int64) bool {
	a := s.attempts[id]
	if a == nil || a.abandoned != "" {
		return false
	}
	if !a.Set.Collects {
		return true
	}
	a.reservedBytes = size
	a.set.resultBytes += size
	if limit := s.config.Driver.MaxResultBytes; a.set.resultBytes > limit {
		s.abort(a.set, fmt.Errorf("its results come to at least %s, over the limit of %s (driver.max-result-size); save them instead of collecting them",
			units.FormatSize(a.set.resultBytes), units.FormatSize(limit)))
		return false
	}
	return true
}

// end frees what an attempt held and decides what becomes of its partition.
func (s *Scheduler) end(a *attempt, report *protocol.Report, charged bool) {
	set := a.set
	ended := cm.TaskEnd{Task: a.Task, Kind: report.Kind, Data: report.Data, Message: report.Message, RunTime: time.Duration(report.RunNanos)}
	if a.abandoned != "" {
		ended.Kind, ended.Data, ended.Message = protocol.Report_KILLED, nil, a.abandoned
	}
	neverRan := report.Kind == protocol.Report_RETURNED || a.queued && ended.Kind == protocol.Report_EXECUTOR_LOST
	ended.GivenUp = set.Independent && charged && a.abandoned == "" && !set.zombie && s.isLastTry(a, ended.Kind)
	s.release(a)
	if ended.Kind != protocol.Report_SUCCEEDED {
		set.resultBytes -= a.reservedBytes
	}
	if !neverRan {
		s.host.TaskEnded(ended)
	}

	switch {
	case a.abandoned != "" || set.zombie:
	case ended.Kind == protocol.Report_SUCCEEDED || ended.GivenUp:
		set.runTimes.add(ended.RunTime, s.config.Speculate.Enabled)
		s.complete(set, a.index)
		s.checkBarrier(set)
		s.finishIfDone(set)
	case ended.Kind == protocol.Report_FAILED_PERMANENTLY:
		s.abort(set, fmt.Errorf("task %d failed on %s: %s", a.Partition, a.Executor.Node, ended.Message))
	case set.Barrier:
		s.stop(set, "another task of its barrier stage failed")
	case ended.Kind == protocol.Report_FETCH_FAILED:
		s.retire(set)
	case charged && set.Independent:
		s.retryIndependent(a, ended)
	case charged:
		s.chargeFailure(a, ended.Message)
	case report.Kind == protocol.Report_RETURNED:
		set.slots[a.index].tries--
		s.requeue(set, a.index)
	case a.deniedCommit && s.committers[a.commitKey()] != nil:
		// The holder's end decides whether the partition runs again.
	default:
		s.requeue(set, a.index)
	}

	s.releaseCommit(a, ended.Kind == protocol.Report_SUCCEEDED)
	if set.zombie {
		s.retire(set)
	}
	s.backend.ReviveOffers()
}

func (s *Scheduler) release(a *attempt) {
	delete(s.attempts, a.ID)
	e := a.executor
	e.attempts--
	a.set.assign(-1)
	if a.abandoned == "" {
		a.set.slots[a.index].copies--
	}
	if len(a.set.stragglers) > 0 {
		a.set.stragglers = without(a.set.stragglers, a)
	}
	if a.queued {
		e.queue = without(e.queue, a)
	} else {
		e.hold(a.set, -1)
	}
	if len(e.queue) > 0 && !e.disconnected {
		e.advance(s.host.Now())
	}
}

func (s *Scheduler) chargeFailure(a *attempt, message string) {
	slot := &a.set.slots[a.index]
	slot.failures++
	a.set.failures.add(a, message, s.host.Now())
	switch {
	case int(slot.failures) < s.options.MaxFailures:
		s.requeue(a.set, a.index)
	case slot.failures == 1:
		s.abort(a.set, fmt.Errorf("task %d failed on %s: %s", a.Partition, a.Executor.Node, message))
	default:
		s.abort(a.set, fmt.Errorf("task %d failed %d times, last on %s: %s", a.Partition, slot.failures, a.Executor.Node, message))
	}
}
