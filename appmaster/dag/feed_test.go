package dag

import (
	"fmt"
	"testing"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// fed runs a job whose deliveries are noted, and gathered unread.
func (h *harness) fed(final *graph.Node) (*result, *[]graph.Delivery) {
	unread := new([]graph.Delivery)
	return h.run(final, func(j *Job) {
		j.Plan.Feed = &graph.Feed{Retries: 3}
		j.Deliver = func(d graph.Delivery) {
			*unread = append(*unread, d)
			h.note("%s %d %.5s", [...]string{"sent", "succeeded", "failed", "retried"}[d.Kind], d.Partition, d.Data)
		}
	}), unread
}

func (h *harness) task(name string, partition int) cm.Task {
	return cm.Task{ID: cm.TaskID(partition + 1), Set: h.latest(name), Partition: partition, Executor: executorNamed("a")}
}

func TestAFeedHearsOfEveryTryAndSurvivesFailures(t *testing.T) {
	h := newHarness(t)
	job, _ := h.fed(h.node("work", 2))
	if set := h.latest("work"); !set.Independent || set.Retries != 3 || set.Collects || !set.SideEffects {
		t.Errorf("the set is %+v", set)
	}
	h.skip()
	h.end(h.latest("work"), 0, "a", protocol.Report_FAILED, []byte("first"))
	h.dag.TaskEnded(cm.TaskEnd{Task: h.task("work", 0), Kind: protocol.Report_FAILED, Data: []byte("last"), GivenUp: true})
	h.ok("work", 1, "a")
	h.expect("retried 0 first", "failed 0 last", "succeeded 1 1@0")
	h.succeeded(job)
	if p := h.dag.Progress(nil)[0]; job.outcome.Results != nil || p.Done != 2 || p.Failed != 1 {
		t.Errorf("results %q, progress %+v", job.outcome.Results, p)
	}
}

func TestAFeedThatIsBehindPausesItsStage(t *testing.T) {
	h := newHarness(t)
	job, unread := h.fed(h.node("work", 9))
	for p := range 7 {
		h.dag.TaskSent(h.task("work", p), make([]byte, graph.MaxSendBytes))
	}
	h.skip()
	h.dag.TaskSent(h.task("work", 7), fmt.Appendf(nil, "%-*s", graph.MaxSendBytes/2, "large"))
	h.dag.TaskSent(h.task("work", 8), fmt.Appendf(nil, "%-*s", graph.MaxSendBytes/2, "large"))
	h.expect("sent 7 large", "sent 8 large", "pause work true")
	h.dag.Received(job.id, (*unread)[:2])
	h.expect("acknowledge 1", "acknowledge 2")
	h.dag.Received(job.id, (*unread)[2:5])
	h.expect("acknowledge 3", "acknowledge 4", "acknowledge 5", "pause work false")
}

func TestAFeedHearsOfAPartitionOnceAcrossStageAttempts(t *testing.T) {
	h := newHarness(t)
	_, reduce := h.mapReduce()
	h.fed(reduce)
	h.finish("map", "a")
	old := h.latest("reduce")
	h.loseAndRetry("reduce", 0, "a")
	h.finish("map", "b")
	h.skip()
	h.ok("reduce", 1, "b")
	h.dag.TaskEnded(cm.TaskEnd{Task: cm.Task{Set: old, Partition: 1, Executor: executorNamed("a")}, Kind: protocol.Report_FAILED})
	h.expect("succeeded 1 1@1", "retried 1 ")
}

func TestAStageTakesTheLargestMemoryAndEveryCap(t *testing.T) {
	h := newHarness(t)
	first, last := h.node("first", 1), h.node("last", 1)
	last.Narrow = []graph.Narrow{{Parent: first}}
	first.Needs = graph.Needs{MemoryBytes: 9, Caps: []graph.Cap{{Name: "a", Tasks: 1}, {Name: "b", Tasks: 2}}}
	last.Needs = graph.Needs{MemoryBytes: 5, Caps: []graph.Cap{{Name: "a", Tasks: 1}}}
	h.run(last)
	if set := h.latest("last"); set.MemoryBytes != 9 || fmt.Sprint(set.Caps) != "[{a 1} {b 2}]" {
		t.Errorf("the set is %+v", set)
	}
}
