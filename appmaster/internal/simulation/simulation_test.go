package simulation

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster/dag"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
)

var (
	seeds   = flag.Uint64("seeds", 300, "how many seeds to run")
	oneSeed = flag.Uint64("seed", 0, "run this seed alone, and log its events")
)

// plan is a job, with what the simulated executors need to know of it.
type plan struct {
	*graph.Plan
	*library
	taskTime time.Duration
	commits  bool
}

// library holds the nodes that jobs share. Each belongs to a retained instance of its own.
type library struct {
	nodes    []*graph.Node
	shuffles map[graph.ID]*graph.Shuffle
	// out holds each node's shuffle.
	out          map[*graph.Node]*graph.Shuffle
	random       map[graph.ID]bool
	lastInstance graph.Instance
}

func (w *world) newNode(l *library) *graph.Node {
	l.lastInstance++
	w.dag.Retain(l.lastInstance)
	node := &graph.Node{ID: graph.NewID(l.lastInstance, 1), Name: fmt.Sprint("n", l.lastInstance), Partitions: 1 + w.random.IntN(6)}
	if len(l.nodes) > 0 && w.chance(0.4) {
		parent := l.nodes[w.random.IntN(len(l.nodes))]
		node.Partitions, node.Narrow = parent.Partitions, []graph.Narrow{{Parent: parent}}
	} else if w.chance(0.1) {
		node.Partitions = 20
	}
	for range min(len(l.nodes), w.random.IntN(3)) {
		node.Reads = append(node.Reads, graph.Read{Shuffle: l.out[l.nodes[w.random.IntN(len(l.nodes))]]})
	}
	node.Cached, node.Unrepeatable, node.Barrier = w.chance(0.25), w.chance(0.05), node.Partitions <= 2 && w.chance(0.2)
	if w.chance(0.1) {
		node.Needs.Cores = w.config.Executor.Cores
	}
	if host := w.random.IntN(2 * nodes); w.chance(0.2) {
		node.Hosts = func(partition int) []string { return []string{fmt.Sprint("node", (host+partition)%(nodes+1))} }
	}
	shuffle := &graph.Shuffle{ID: graph.NewID(l.lastInstance, 2), Parent: node, Partitions: 1}
	l.nodes, l.shuffles[shuffle.ID], l.out[node], l.random[shuffle.ID] = append(l.nodes, node), shuffle, shuffle, w.chance(0.3)
	return node
}

// program is the user's side: it runs jobs, and checks what it is told.
type program struct {
	*world
	library *library
	active  int
	// seen is what the results so far rest on.
	seen     lineage
	failures []error
	// released is an instance that each later job may compute afresh.
	released graph.Instance
}

func (p *program) run(final *graph.Node) int {
	p.library.lastInstance++
	name := fmt.Sprint("job", p.library.lastInstance, "/")
	p.plans[name] = &plan{
		Plan:    &graph.Plan{Name: name, Recipe: []byte(name), Instance: p.library.lastInstance, Final: final, Result: func(*graph.Task) ([]byte, error) { return nil, nil }},
		library: p.library, taskTime: []time.Duration{time.Millisecond, 300 * time.Millisecond}[p.random.IntN(2)], commits: p.chance(0.3),
	}
	p.active++
	ended := false
	return p.dag.Submit(dag.Job{Plan: p.plans[name].Plan, Pool: fmt.Sprint(p.random.IntN(2)), Done: func(outcome graph.Outcome, err error) {
		p.check(!ended, "%s ended twice", name)
		ended = true
		p.active--
		if err != nil {
			p.judgeFailure(err)
		} else {
			p.judgeAnswer(name, final, outcome)
		}
	}})
}

var errCancelled = errors.New("fault: cancelled")

func (p *program) judgeFailure(err error) {
	p.failures = append(p.failures, err)
	if strings.Contains(err.Error(), "already seen") {
		p.seen = lineage{}
	}
}

func (p *program) judgeAnswer(name string, final *graph.Node, outcome graph.Outcome) {
	p.check(len(outcome.Results) == final.Partitions, "%s has %d results", name, len(outcome.Results))
	answer := lineage{}
	for _, value := range outcome.Results {
		task, _ := strconv.ParseInt(string(value), 10, 64)
		p.check(p.outputs[task] != nil && answer.merge(p.outputs[task].lineage), "%s mixes two generations", name)
	}
	maps.DeleteFunc(answer, func(block graph.Block, _ uint64) bool { return block.Node.Instance() == p.released })
	p.check(p.seen.merge(answer), "%s contradicts an earlier job's answer", name)
}

func (p *program) awaitJobs() {
	for waited := time.Duration(0); p.active > 0 && p.failure == nil; waited += time.Second {
		p.check(waited < 10*time.Minute, "%d jobs hang: %s", p.active, p.scheduler.Waiting())
		p.Advance(time.Second)
	}
}

// simulate returns a digest of all that happened.
func simulate(t *testing.T, seed uint64) uint64 {
	t.Helper()
	w := newWorld(t, seed)
	l := &library{shuffles: map[graph.ID]*graph.Shuffle{}, out: map[*graph.Node]*graph.Shuffle{}, random: map[graph.ID]bool{}}
	p := &program{world: w, library: l, seen: lineage{}}
	for range 2 + w.random.IntN(6) {
		w.newNode(l)
	}
	const stormy = 4 * time.Second
	calm := w.faultRate == 0
	for range 1 + w.random.IntN(5) {
		w.After(w.upTo(stormy), func() {
			job := p.run(l.nodes[len(l.nodes)-1-w.random.IntN(2)])
			if !calm && w.chance(0.1) {
				w.After(w.upTo(time.Second), func() { w.dag.CancelJob(job, errCancelled) })
			}
		})
	}
	for range int(w.faultRate * 200) {
		w.After(w.upTo(stormy), w.breakSomething)
	}
	if !calm && w.chance(0.3) {
		w.After(w.upTo(stormy), func() {
			p.released = l.nodes[w.random.IntN(len(l.nodes))].ID.Instance()
			w.dag.Release(p.released)
		})
	}
	w.Advance(stormy + time.Second)
	w.faultRate = 0
	p.awaitJobs()
	w.check(!calm || len(p.failures) == 0 && w.failure == nil, "with no fault: %v %v", p.failures, w.failure)
	if w.failure != nil {
		return w.trace // Too many executors crashed in a row.
	}

	// Now a job must succeed, though it may first have to be told of each random step that was lost.
	w.Advance(w.config.Exclude.Timeout)
	for tries := 0; ; tries++ {
		p.failures = nil
		p.run(l.nodes[len(l.nodes)-1])
		if p.awaitJobs(); len(p.failures) == 0 {
			break
		}
		w.check(tries < len(l.nodes) && strings.Contains(p.failures[0].Error(), "already seen"), "after the faults: %v", p.failures)
	}
	for instance := range l.lastInstance {
		w.Post(func() { w.dag.Release(instance + 1) })
	}
	w.Advance(3 * time.Second)
	for _, e := range w.executors {
		w.check(len(e.payloads)+len(e.running)+len(e.queue) == 0 && !w.scheduler.Busy(e.spec.ID) && !w.dag.HoldsData(e.spec.ID), "%s is not left empty", e.spec.ID)
	}
	return w.trace
}

func TestSeeds(t *testing.T) {
	if *oneSeed != 0 {
		simulate(t, *oneSeed)
		return
	}
	for seed := range *seeds {
		t.Run(strconv.FormatUint(seed+1, 10), func(t *testing.T) { simulate(t, seed+1) })
	}
}

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(30) {
		if first := simulate(t, seed+1); simulate(t, seed+1) != first {
			t.Errorf("seed %d ran differently the second time", seed+1)
		}
	}
}
