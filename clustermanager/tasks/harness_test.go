package tasks

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
	"github.com/bobbin-cluster/bobbin/internal/simclock"
)

// harness plays both the DAG scheduler and the backend. An executor "n1/a" is on node
// and host n1, and a host "n1" is in rack "n". A task is written stage.partition@executor.
type harness struct {
	simclock.Clock
	cm.SchedulerBackend
	*testing.T
	s        *Scheduler
	config   *cm.Config
	capacity cm.Capacity

	executors []cm.ExecutorID
	tasks     map[string]cm.Task
	names     map[int64]string
	effects   []string
	ends      []cm.TaskEnd
	failure   error
	attempts  map[int]int
}

func newHarness(t *testing.T, settings ...string) *harness {
	t.Helper()
	h := &harness{
		T: t, config: cm.NewConfig(), capacity: cm.Capacity{Cores: 4, Resources: map[string]int{"gpu": 2}, Most: 4},
		tasks: map[string]cm.Task{}, names: map[int64]string{}, attempts: map[int]int{},
	}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		if err := h.config.Set(key, value); err != nil {
			t.Fatal(err)
		}
	}
	h.s = New(h, Options{RackOf: func(host string) string { return host[:1] }})
	if err := h.s.Initialize(h); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.checkNothingIsLeft)
	return h
}

func (h *harness) checkNothingIsLeft() {
	for stage := range h.attempts {
		h.s.Cancel(stage, "the test is over")
	}
	for _, id := range h.executors {
		h.s.ExecutorLost(id, cm.Loss{})
	}
	if s := h.s; len(s.stages)+len(s.attempts)+len(s.committers)+len(s.caps)+len(s.executors)+len(slices.Collect(s.root.inOrder)) > 0 || s.root.running != 0 {
		h.Errorf("tables are not empty: %v %v %v, %d running", s.stages, s.attempts, s.committers, s.root.running)
	}
}

func (h *harness) note(format string, args ...any) {
	h.effects = append(h.effects, fmt.Sprintf(format, args...))
}

func (h *harness) Config() *cm.Config                 { return h.config }
func (h *harness) Capacity() cm.Capacity              { return h.capacity }
func (*harness) ReviveOffers()                        {}
func (*harness) ExecutorAdded(cm.ExecutorInfo)        {}
func (*harness) ExecutorLost(cm.ExecutorInfo, string) {}
func (h *harness) WorkerRemoved(node string)          { h.note("removed %s", node) }
func (h *harness) TaskEnded(end cm.TaskEnd)           { h.ends = append(h.ends, end) }
func (h *harness) TaskSetFinished(set *cm.TaskSet)    { h.note("finished %d", set.Stage) }

func (h *harness) TaskSent(task cm.Task, message []byte) {
	h.note("%s sent %s", h.names[int64(task.ID)], message)
}

func (h *harness) TaskSetFailed(set *cm.TaskSet, cause error) {
	h.failure = cause
	h.note("failed %d", set.Stage)
}

func (h *harness) KillExecutor(id cm.ExecutorID, loss cm.Loss) {
	h.note("replace %s", id)
	h.s.ExecutorLost(id, loss)
}

func (h *harness) Send(_ cm.ExecutorID, order *protocol.Order) {
	switch order := order.Order.(type) {
	case *protocol.Order_Kill:
		h.note("kill %s", h.names[order.Kill.Task])
	case *protocol.Order_Recall:
		for _, id := range order.Recall.Tasks {
			h.note("recall %s", h.names[id])
		}
	case *protocol.Order_Answer:
		verdict := map[bool]string{true: "grant", false: "deny"}[order.Answer.Granted]
		h.note("%s", strings.TrimSuffix(fmt.Sprintf("%s %s %s", verdict, h.names[order.Answer.Task], order.Answer.Messages), " []"))
	}
}

func (h *harness) expect(want ...string) {
	h.Helper()
	if !slices.Equal(h.effects, want) {
		h.Fatalf("effects:\n  %q\nwant:\n  %q", h.effects, want)
	}
	h.effects = nil
}

func (h *harness) failedWith(words ...string) {
	h.Helper()
	for _, word := range words {
		if h.failure == nil || !strings.Contains(h.failure.Error(), word) {
			h.Fatalf("the failure is %v; want it to mention %q", h.failure, word)
		}
	}
}

func (h *harness) add(cores int, names ...string) {
	for _, name := range names {
		node, _, _ := strings.Cut(name, "/")
		h.executors = append(h.executors, cm.ExecutorID(name))
		h.s.ExecutorAdded(cm.ExecutorInfo{ExecutorSpec: cm.ExecutorSpec{
			ID: cm.ExecutorID(name), Node: node, Host: node, Rack: node[:1], Cores: cores, MemoryBytes: h.capacity.MemoryBytes, Resources: h.capacity.Resources,
		}})
	}
}

func (h *harness) submit(stage, tasks int, adjust ...func(*cm.TaskSet)) {
	set := &cm.TaskSet{Stage: stage, Attempt: h.attempts[stage], Job: stage, Cores: 1}
	h.attempts[stage]++
	for p := range tasks {
		set.Partitions = append(set.Partitions, int32(p))
	}
	for _, f := range adjust {
		f(set)
	}
	h.s.Submit(set)
}

// preferring gives each partition one place: a host, an executor, or "" for none.
func preferring(places ...string) func(*cm.TaskSet) {
	return func(set *cm.TaskSet) {
		set.Locations = func(p int) []cm.Location {
			host, _, isExecutor := strings.Cut(places[p], "/")
			switch {
			case isExecutor:
				return []cm.Location{{Host: host, Executor: cm.ExecutorID(places[p])}}
			case host != "":
				return []cm.Location{{Host: host}}
			}
			return nil
		}
	}
}

// offer makes a round of offers, of these executors or else all.
func (h *harness) offer(executors ...cm.ExecutorID) (launched []string) {
	if executors == nil {
		executors = h.executors
	}
	for _, task := range h.s.Offer(executors) {
		name := fmt.Sprintf("%d.%d@%s", task.Set.Stage, task.Partition, task.Executor.ID)
		h.tasks[name], h.names[int64(task.ID)] = task, name
		launched = append(launched, name)
	}
	return launched
}

// launches offers every executor, and checks what is launched.
func (h *harness) launches(want ...string) {
	h.Helper()
	if got := h.offer(); !slices.Equal(got, want) {
		h.Fatalf("launched %q, want %q", got, want)
	}
}

// longTask is too long to be launched ahead.
const longTask = time.Second

func (h *harness) send(name string, report *protocol.Report) {
	h.Helper()
	task, ok := h.tasks[name]
	if !ok {
		h.Fatalf("%s was never launched", name)
	}
	report.Task = int64(task.ID)
	h.s.StatusUpdate(task.Executor.ID, report)
}

func (h *harness) report(kind protocol.Report_Kind, names ...string) {
	h.Helper()
	for _, name := range names {
		h.send(name, &protocol.Report{Kind: kind, Message: "it went wrong", RunNanos: int64(longTask)})
	}
}

func (h *harness) ok(names ...string) {
	h.Helper()
	h.report(protocol.Report_SUCCEEDED, names...)
}

func (h *harness) fail(names ...string) {
	h.Helper()
	h.report(protocol.Report_FAILED, names...)
}
