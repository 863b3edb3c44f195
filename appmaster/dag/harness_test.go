package dag

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/wire"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
	"github.com/bobbin-cluster/bobbin/internal/simclock"
)

// harness plays the task scheduler. Stages are known by the name of their last node.
type harness struct {
	simclock.Clock
	*testing.T
	dag *Scheduler

	effects   []string
	sets      map[string][]*cm.TaskSet
	names     map[int]string
	events    []events.Event
	discarded []uint32
	lastTask  cm.TaskID
	// launched holds the id of each set's first task, as if all started at once.
	launched     map[*cm.TaskSet]cm.TaskID
	ordinal      uint32
	lastInstance graph.Instance
}

// shared is the instance of every node that a test makes.
const shared graph.Instance = 1

func newHarness(t *testing.T) *harness {
	t.Helper()
	h := &harness{T: t, sets: map[string][]*cm.TaskSet{}, names: map[int]string{}, launched: map[*cm.TaskSet]cm.TaskID{}, lastInstance: shared}
	h.dag = New(h)
	h.dag.Retain(shared)
	t.Cleanup(h.checkNothingIsLeft)
	return h
}

func (h *harness) checkNothingIsLeft() {
	h.dag.CancelAll(fmt.Errorf("the test is over"))
	h.dag.Release(shared)
	if s := h.dag; len(s.jobs)+len(s.stages)+len(s.shuffles)+len(s.cached)+len(s.instances)+len(s.epochs) > 0 {
		h.Errorf("tables are not empty: %v %v %v %v %v %v", s.jobs, s.stages, s.shuffles, s.cached, s.instances, s.epochs)
	}
}

func (h *harness) note(format string, args ...any) {
	h.effects = append(h.effects, fmt.Sprintf(format, args...))
}

func (h *harness) Submit(set *cm.TaskSet) {
	h.sets[set.Name], h.names[set.Stage] = append(h.sets[set.Name], set), set.Name
	h.launched[set] = h.lastTask + 1
	h.lastTask += 100
	h.note("submit %s %v", set.Name, set.Partitions)
}

func (h *harness) Cancel(stage int, reason string) {
	if reason != "its stage has finished" {
		h.note("cancel %s", h.names[stage])
	}
}

func (h *harness) PartitionDone(stage, p int)         { h.note("done %s %d", h.names[stage], p) }
func (h *harness) Rerun(stage, p int)                 { h.note("rerun %s %d", h.names[stage], p) }
func (h *harness) Acknowledge(id cm.TaskID)           { h.note("acknowledge %d", id) }
func (h *harness) Pause(stage int, on bool)           { h.note("pause %s %v", h.names[stage], on) }
func (h *harness) LastTask() cm.TaskID                { return h.lastTask }
func (h *harness) Emit(event events.Event)            { h.events = append(h.events, event) }
func (*harness) Parallelism() int                     { return 2 }
func (h *harness) Replace(id cm.ExecutorID, _ string) { h.note("replace %s", id) }
func (h *harness) Discard(d *protocol.Discard) {
	h.discarded = append(h.discarded, d.Instances...)
}

// expect checks all that has happened since it was last called.
func (h *harness) expect(want ...string) {
	h.Helper()
	if !slices.Equal(h.effects, want) {
		h.Fatalf("effects:\n  %q\nwant:\n  %q", h.effects, want)
	}
	h.effects = nil
}

func (h *harness) skip() { h.effects = nil }

func (h *harness) count(kind events.Type, failed bool) (n int) {
	for _, event := range h.events {
		if event.Type == kind && (event.Error != "") == failed {
			n++
		}
	}
	return n
}

func (h *harness) id() graph.ID {
	h.ordinal++
	return graph.NewID(shared, h.ordinal)
}

func (h *harness) node(name string, partitions int, reads ...*graph.Shuffle) *graph.Node {
	node := &graph.Node{ID: h.id(), Name: name, Partitions: partitions}
	for _, shuffle := range reads {
		node.Reads = append(node.Reads, graph.Read{Shuffle: shuffle})
	}
	return node
}

func (h *harness) shuffle(parent *graph.Node) *graph.Shuffle {
	return &graph.Shuffle{ID: h.id(), Parent: parent, Partitions: 2}
}

// mapReduce returns the usual job: two tasks of "map", read by two of "reduce".
func (h *harness) mapReduce() (mapNode, reduceNode *graph.Node) {
	mapNode = h.node("map", 2)
	return mapNode, h.node("reduce", 2, h.shuffle(mapNode))
}

type result struct {
	id      int
	ended   bool
	outcome graph.Outcome
	err     error
}

func (h *harness) run(final *graph.Node, adjust ...func(*Job)) *result {
	h.lastInstance++
	r := &result{}
	job := Job{
		Plan: &graph.Plan{Name: "test", Instance: h.lastInstance, Final: final, Result: func(*graph.Task) ([]byte, error) { return nil, nil }},
		Done: func(outcome graph.Outcome, err error) {
			if r.ended {
				h.Error("a job ended twice")
			}
			r.ended, r.outcome, r.err = true, outcome, err
		},
	}
	for _, f := range adjust {
		f(&job)
	}
	r.id = h.dag.Submit(job)
	return r
}

func (h *harness) succeeded(r *result, want ...string) {
	h.Helper()
	var got []string
	for _, value := range r.outcome.Results {
		got = append(got, string(value))
	}
	if !r.ended || r.err != nil || want != nil && !slices.Equal(got, want) {
		h.Fatalf("ended %v with %q, %v; want success with %q", r.ended, got, r.err, want)
	}
}

func (h *harness) failed(r *result, words ...string) {
	h.Helper()
	for _, word := range words {
		if r.err == nil || !strings.Contains(r.err.Error(), word) {
			h.Fatalf("the job's error is %v; want it to mention %q", r.err, word)
		}
	}
}

// executorNamed gives "a" its own files, and has node "n" serve those of "n/a".
func executorNamed(name string) *cm.ExecutorInfo {
	node, _, served := strings.Cut(name, "/")
	return &cm.ExecutorInfo{ExecutorSpec: cm.ExecutorSpec{ID: cm.ExecutorID(name), Node: node, Host: node}, ShuffleAddress: node, NodeServesShuffle: served}
}

func (h *harness) latest(name string) *cm.TaskSet { return h.sets[name][len(h.sets[name])-1] }

func (h *harness) end(set *cm.TaskSet, partition int, on string, kind protocol.Report_Kind, data []byte) {
	task := cm.Task{ID: h.launched[set] + cm.TaskID(partition), Set: set, Partition: partition, Executor: executorNamed(on)}
	end := cm.TaskEnd{Task: task, Kind: kind, Data: data}
	if kind != protocol.Report_SUCCEEDED {
		end.Message = "it went wrong"
	}
	h.dag.TaskEnded(end)
}

// report ends a task with a value that says which attempt made it.
func (h *harness) report(set *cm.TaskSet, partition int, on string, result wire.Result) {
	result.Value = fmt.Appendf(nil, "%d@%d", partition, set.Attempt)
	h.end(set, partition, on, protocol.Report_SUCCEEDED, wire.Encode(result))
}

func (h *harness) ok(name string, partition int, on string) {
	h.report(h.latest(name), partition, on, wire.Result{})
}

// finish completes a stage's latest attempt, each task on the next of the executors.
func (h *harness) finish(name string, on ...string) {
	set := h.latest(name)
	for i, partition := range set.Partitions {
		h.report(set, int(partition), on[i%len(on)], wire.Result{})
	}
	h.dag.TaskSetFinished(set)
}

func (h *harness) differ(name string, partition int, on string) {
	h.report(h.latest(name), partition, on, wire.Result{Output: graph.MapOutput{Fingerprint: uint64(h.lastTask)}})
}

func (h *harness) cannotFetch(set *cm.TaskSet, partition int, from string) {
	h.end(set, partition, "reader", protocol.Report_FETCH_FAILED, wire.Encode(wire.FetchFailure{Executor: from}))
}

// loseAndRetry has a task fail to fetch, and lets the retry timer pass.
func (h *harness) loseAndRetry(name string, partition int, from string) {
	h.cannotFetch(h.latest(name), partition, from)
	h.Advance(gatherFailures)
}

func (h *harness) lose(executor string) { h.dag.ExecutorLost(*executorNamed(executor), "it died") }

func (h *harness) work(name string) wire.Stage {
	work, err := wire.Decode[wire.Stage](h.latest(name).Payloads[1].Data)
	if err != nil {
		h.Fatal(err)
	}
	return work
}
