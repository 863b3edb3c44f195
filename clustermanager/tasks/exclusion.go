package tasks

import (
	"maps"
	"slices"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

// With exclude.enabled, this many failures are taken as a pattern: of one task on a node,
// of different tasks on an executor, or of executors on a node.
const pattern = 2

type failure struct {
	executor cm.ExecutorID
	node     string
	at       time.Time
}

// setFailures remembers where a set's tasks failed.
type setFailures struct {
	all        []failure
	last       string
	byTask     map[int32][]failure
	byExecutor map[cm.ExecutorID]int
	// badExecutors counts each node's executors that the set has excluded.
	badExecutors map[string]int
}

func (f *setFailures) addToTask(a *attempt, now time.Time) failure {
	if f.byTask == nil {
		f.byTask, f.byExecutor, f.badExecutors = map[int32][]failure{}, map[cm.ExecutorID]int{}, map[string]int{}
	}
	latest := failure{a.Executor.ID, a.Executor.Node, now}
	f.byTask[a.index] = append(f.byTask[a.index], latest)
	return latest
}

// add also holds the failure against its executor.
func (f *setFailures) add(a *attempt, message string, now time.Time) {
	latest := f.addToTask(a, now)
	f.all, f.last = append(f.all, latest), message
	if f.byExecutor[latest.executor]++; f.byExecutor[latest.executor] == pattern {
		f.badExecutors[latest.node]++
	}
}

func (f *setFailures) count(index int32, e *executor) (onExecutor, onNode int) {
	for _, past := range f.byTask[index] {
		if past.executor == e.ID {
			onExecutor++
		}
		if past.node == e.Node {
			onNode++
		}
	}
	return onExecutor, onNode
}

// excluded reports whether a set refuses an executor outright.
func (s *Scheduler) excluded(set *set, e *executor) bool {
	return s.config.Exclude.Enabled &&
		(set.failures.byExecutor[e.ID] >= pattern || set.failures.badExecutors[e.Node] >= pattern)
}

// avoids reports whether a task's failures keep it off an executor. Without
// exclude.enabled they do so only while it has a better place to go.
func (s *Scheduler) avoids(set *set, index int32, e *executor) bool {
	onExecutor, onNode := set.failures.count(index, e)
	if s.config.Exclude.Enabled {
		return onExecutor > 0 || onNode >= pattern
	}
	if onNode == 0 {
		return false
	}
	// Independent tasks may run for hours, so one does not wait long for a busy executor.
	past := set.failures.byTask[index]
	patient := !set.Independent || s.host.Now().Sub(past[len(past)-1].at) < s.config.Tasks.LocalityWait
	for _, other := range s.executors {
		otherExecutor, otherNode := set.failures.count(index, other)
		if other.usable() && (patient || other.room(set) > 0) && (otherNode < onNode || otherNode == onNode && otherExecutor < onExecutor) {
			return true
		}
	}
	return false
}

// health excludes executors and nodes from the whole application. It hears only of
// sets that succeeded in the end, whose failures cannot have been the code's fault.
type health struct {
	timeout time.Duration
	// recent holds failures that have not yet led to an exclusion.
	recent map[cm.ExecutorID][]time.Time
	// executors and nodes are excluded until the time given.
	executors map[cm.ExecutorID]failure
	nodes     map[string]time.Time
}

func newHealth(timeout time.Duration) health {
	return health{timeout, map[cm.ExecutorID][]time.Time{}, map[cm.ExecutorID]failure{}, map[string]time.Time{}}
}

func (h *health) charge(failures []failure, now time.Time) {
	h.expire(now)
	for _, f := range failures {
		if _, excluded := h.executors[f.executor]; excluded || now.Sub(f.at) >= h.timeout {
			continue
		}
		if h.recent[f.executor] = append(h.recent[f.executor], f.at); len(h.recent[f.executor]) >= pattern {
			h.exclude(f, now.Add(h.timeout))
		}
	}
}

func (h *health) exclude(f failure, until time.Time) {
	delete(h.recent, f.executor)
	h.executors[f.executor] = failure{f.executor, f.node, until}
	onNode := 0
	for _, other := range h.executors {
		if other.node == f.node {
			onNode++
		}
	}
	if onNode >= pattern {
		h.nodes[f.node] = until
	}
}

func (h *health) expire(now time.Time) {
	for id, times := range h.recent {
		if h.recent[id] = slices.DeleteFunc(times, func(at time.Time) bool { return now.Sub(at) >= h.timeout }); len(h.recent[id]) == 0 {
			delete(h.recent, id)
		}
	}
	maps.DeleteFunc(h.executors, func(_ cm.ExecutorID, f failure) bool { return !now.Before(f.at) })
	maps.DeleteFunc(h.nodes, func(_ string, until time.Time) bool { return !now.Before(until) })
}

func (h *health) excludes(e *executor, now time.Time) bool {
	return len(h.executors) > 0 && (now.Before(h.executors[e.ID].at) || now.Before(h.nodes[e.Node]))
}

func (h *health) excludedNodes(now time.Time) []string {
	h.expire(now)
	return slices.Sorted(maps.Keys(h.nodes))
}
