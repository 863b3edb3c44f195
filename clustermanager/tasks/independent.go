package tasks

import (
	"math"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// isLastTry reports whether one more charge of this kind gives an independent task up.
func (s *Scheduler) isLastTry(a *attempt, kind protocol.Report_Kind) bool {
	slot := a.set.slots[a.index]
	if kind == protocol.Report_EXECUTOR_LOST {
		return int(slot.losses)+1 >= min(s.options.MaxFailures, math.MaxUint8)
	}
	return int(slot.failures) >= min(a.Set.Retries, math.MaxUint16)
}

// retryIndependent steers a task's next try elsewhere. Its own failure says nothing about
// the executor, since any number of such tasks may fail.
func (s *Scheduler) retryIndependent(a *attempt, ended cm.TaskEnd) {
	if slot := &a.set.slots[a.index]; ended.Kind == protocol.Report_EXECUTOR_LOST {
		slot.losses++
		a.set.failures.add(a, ended.Message, s.host.Now())
	} else {
		slot.failures++
		a.set.failures.addToTask(a, s.host.Now())
	}
	s.requeue(a.set, a.index)
}

// relay passes on a running task's message. The task waits for Acknowledge.
func (s *Scheduler) relay(from cm.ExecutorID, a *attempt, report *protocol.Report) {
	if a != nil && a.abandoned == "" && a.Set.Independent {
		s.host.TaskSent(a.Task, report.Data)
	} else {
		s.answer(from, &protocol.Answer{Task: report.Task})
	}
}

// Acknowledge lets a task go on that has sent a message.
func (s *Scheduler) Acknowledge(id cm.TaskID) {
	if a := s.attempts[id]; a != nil {
		s.answer(a.Executor.ID, &protocol.Answer{Task: int64(id), Granted: true})
	}
}
