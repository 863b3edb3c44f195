package tasks

import (
	"maps"
	"slices"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// lossReasonWait bounds how long the tasks of a disconnected executor wait to learn why.
const lossReasonWait = 3 * time.Second

// executor mirrors the real one, which starts its tasks in order as cores come free.
type executor struct {
	*cm.ExecutorInfo
	freeCores     int
	freeMemory    int64
	freeResources map[string]int
	// queue holds the attempts launched ahead of need.
	queue    []*attempt
	attempts int

	disconnected, decommissioned bool
	cancelLossWait               func()
}

func (e *executor) usable() bool { return !e.disconnected && !e.decommissioned }

// room counts the tasks of a set that could start on the executor now.
func (e *executor) room(set *set) int {
	if len(e.queue) > 0 {
		return 0
	}
	return tasksThatFit(set.TaskSet, e.freeCores, e.freeMemory, e.freeResources)
}

// hold takes or, with sign -1, returns what an attempt needs.
func (e *executor) hold(set *set, sign int) {
	e.freeCores -= sign * set.Cores
	e.freeMemory -= int64(sign) * set.MemoryBytes
	for name, need := range set.Resources {
		e.freeResources[name] -= sign * need
	}
	set.running += sign
	set.pool.addRunning(sign)
}

// advance starts the queued attempts that now fit.
func (e *executor) advance(now time.Time) {
	for len(e.queue) > 0 && e.queue[0].set.Cores <= e.freeCores && e.queue[0].set.MemoryBytes <= e.freeMemory {
		a := e.queue[0]
		e.queue[0], e.queue = nil, e.queue[1:]
		a.queued, a.since = false, now
		e.hold(a.set, 1)
	}
}

// ExecutorAdded makes an executor known.
func (s *Scheduler) ExecutorAdded(info cm.ExecutorInfo) {
	free := map[string]int{}
	maps.Copy(free, info.Resources)
	s.executors[info.ID] = &executor{ExecutorInfo: &info, freeCores: info.Cores, freeMemory: info.MemoryBytes, freeResources: free}
	s.host.ExecutorAdded(info)
}

// ExecutorDisconnected says that an executor is gone, for a reason not yet known.
func (s *Scheduler) ExecutorDisconnected(id cm.ExecutorID) {
	e := s.executors[id]
	if e == nil || e.disconnected {
		return
	}
	s.disconnect(e, "its connection broke")
	e.cancelLossWait = s.host.After(lossReasonWait, func() {
		s.ExecutorLost(id, cm.Loss{Reason: "its connection broke and the cluster has not said why"})
	})
}

func (s *Scheduler) disconnect(e *executor, reason string) {
	e.disconnected = true
	s.host.ExecutorLost(*e.ExecutorInfo, reason)
}

// ExecutorLost ends an executor's tasks.
func (s *Scheduler) ExecutorLost(id cm.ExecutorID, loss cm.Loss) {
	if loss.Node != "" {
		s.host.WorkerRemoved(loss.Node)
	}
	e := s.executors[id]
	if e == nil {
		return
	}
	delete(s.executors, id)
	if e.disconnected {
		e.cancelLossWait()
	} else {
		s.disconnect(e, loss.Reason)
	}
	// Last first: a queued attempt is then never taken for one that had started.
	for _, a := range slices.Backward(s.attemptsWhere(func(a *attempt) bool { return a.executor == e })) {
		blameless := loss.Blameless || e.decommissioned
		if !blameless {
			a.set.slots[a.index].suspect = true
		}
		s.end(a, &protocol.Report{
			Kind:    protocol.Report_EXECUTOR_LOST,
			Message: "its executor was lost: " + loss.Reason,
		}, !blameless && !a.queued)
	}
}

// Decommission gives an executor no more tasks, and forgives those that it loses.
func (s *Scheduler) Decommission(id cm.ExecutorID) {
	if e := s.executors[id]; e != nil {
		e.decommissioned = true
		s.recall(e.queue)
	}
}

// Busy reports whether an executor has tasks.
func (s *Scheduler) Busy(id cm.ExecutorID) bool {
	e := s.executors[id]
	return e != nil && e.attempts > 0
}

// Demand is the room that the application could use now.
func (s *Scheduler) Demand() cm.Demand {
	capacity := s.backend.Capacity()
	demand := cm.Demand{ExcludedNodes: s.health.excludedNodes(s.host.Now())}
	// Sets share executors, so their needs add up in cores.
	cores, promised := 0, map[*taskCap]int{}
	for _, stage := range slices.Sorted(maps.Keys(s.stages)) {
		for _, set := range s.stages[stage] {
			count := set.assigned
			if !set.zombie {
				more := min(set.pending+len(set.stragglers), set.allowance(promised))
				for _, c := range set.caps {
					promised[c] += more
				}
				count += more
			}
			cores += ceilDiv(count*capacity.Cores, tasksThatFit(set.TaskSet, capacity.Cores, capacity.MemoryBytes, capacity.Resources))
			demand.Backlog = demand.Backlog || count > set.running
		}
	}
	demand.Executors = ceilDiv(cores, capacity.Cores)
	return demand
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
