package simulation

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/wire"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// lineage stands for data: it holds the fingerprint of every map output that went into it.
// An answer is right if no two of its parts rest on different runs of one map task.
type lineage map[graph.Block]uint64

// merge adds other to l, and reports whether they agree.
func (l lineage) merge(other lineage) bool {
	for block, value := range other {
		if known, ok := l[block]; ok && known != value {
			return false
		}
		l[block] = value
	}
	return true
}

func (l lineage) digest() (sum uint64) {
	for block, value := range l {
		sum += (uint64(block.Node) + uint64(block.Partition)<<20 + 1) * (value | 1)
	}
	return sum
}

// pipe delays messages and keeps their order, as a stream does.
type pipe struct{ busyUntil time.Time }

func (p *pipe) stall(w *world, d time.Duration) {
	if until := w.Now().Add(d); until.After(p.busyUntil) {
		p.busyUntil = until
	}
}

func (p *pipe) send(e *executor, deliver func()) {
	p.stall(e.w, time.Duration(e.random.Int64N(int64(2*time.Millisecond))))
	e.w.After(p.busyUntil.Sub(e.w.Now()), deliver)
}

type cacheKey struct {
	graph.Block
	version int
}

type task struct {
	id        int64
	partition int
	cores     int
	plan      *plan
	stage     wire.Stage
	// key names its partition across attempts.
	key    string
	cancel func()
	// answered is set while it waits for the driver.
	answered func(granted bool)
}

type executor struct {
	w      *world
	spec   cm.ExecutorSpec
	report func(*protocol.Report)
	// The driver gives one round's orders out in no fixed order, so each executor draws its own numbers.
	random               *rand.Rand
	toDriver, fromDriver pipe

	dead      bool
	payloads  map[int64][]byte
	cache     map[cacheKey]lineage
	queue     []*task
	running   map[int64]*task
	usedCores int
}

func (e *executor) Registration() *protocol.Registration {
	address := string(e.spec.ID)
	if e.w.nodesServeShuffle {
		address = e.spec.Node
	}
	return &protocol.Registration{
		Executor: string(e.spec.ID), Node: e.spec.Node, Host: e.spec.Host, Cores: int32(e.spec.Cores),
		ShuffleAddress: address, NodeServesShuffle: e.w.nodesServeShuffle,
	}
}

func (*executor) Close() error { return nil }

func (e *executor) die() {
	e.dead = true
	if !e.w.nodesServeShuffle {
		e.w.wipe(func(o *output) bool { return o.executor == e.spec.ID && o.shuffle != 0 })
	}
}

func (e *executor) faulty() bool { return e.random.Float64() < e.w.faultRate }

func (e *executor) send(report *protocol.Report) { e.toDriver.send(e, func() { e.report(report) }) }

func (e *executor) Obey(order *protocol.Order) {
	e.fromDriver.send(e, func() {
		if !e.dead {
			e.obey(order)
			e.startReady()
		}
	})
}

func (e *executor) obey(order *protocol.Order) {
	switch order := order.Order.(type) {
	case *protocol.Order_Load:
		e.payloads[order.Load.Id] = order.Load.Data
	case *protocol.Order_Launch:
		e.enqueue(order.Launch)
	case *protocol.Order_Recall:
		e.dequeue(order.Recall.Tasks, protocol.Report_RETURNED)
	case *protocol.Order_Kill:
		e.dequeue([]int64{order.Kill.Task}, protocol.Report_KILLED)
		// A task may finish before it notices.
		if t := e.running[order.Kill.Task]; t != nil && (t.answered != nil || e.random.IntN(2) == 0) {
			t.cancel()
			e.finish(t, protocol.Report_KILLED, nil, 0)
		}
	case *protocol.Order_Answer:
		if t := e.running[order.Answer.Task]; t != nil {
			t.answered(order.Answer.Granted)
		}
	case *protocol.Order_Discard:
		for _, id := range order.Discard.Payloads {
			delete(e.payloads, id)
		}
		discarded := func(id graph.ID) bool { return slices.Contains(order.Discard.Instances, uint32(id.Instance())) }
		maps.DeleteFunc(e.cache, func(key cacheKey, _ lineage) bool { return discarded(key.Node) })
		e.w.wipe(func(o *output) bool { return o.executor == e.spec.ID && o.shuffle != 0 && discarded(o.shuffle) })
	case *protocol.Order_Stop:
		e.die()
	}
}

func (e *executor) enqueue(launch *protocol.Launch) {
	plan := e.w.plans[string(e.payloads[launch.Payloads[0]])]
	stage, err := wire.Decode[wire.Stage](e.payloads[launch.Payloads[1]])
	e.w.check(plan != nil && err == nil, "%s was launched a task without its payloads: %v", e.spec.ID, err)
	for i, id := range launch.Tasks {
		e.w.check(!e.w.launched[id], "task %d was launched twice", id)
		e.w.launched[id] = true
		t := &task{id: id, partition: int(launch.Partitions[i]), cores: int(launch.Cores), plan: plan, stage: stage}
		t.key = fmt.Sprint(plan.Name, t.partition)
		e.w.check(t.cores <= e.spec.Cores, "task %d can never fit %s", id, e.spec.ID)
		e.queue = append(e.queue, t)
	}
}

func (e *executor) dequeue(ids []int64, kind protocol.Report_Kind) {
	e.queue = slices.DeleteFunc(e.queue, func(t *task) bool {
		if slices.Contains(ids, t.id) {
			e.send(&protocol.Report{Task: t.id, Kind: kind})
		}
		return slices.Contains(ids, t.id)
	})
}

func (e *executor) startReady() {
	for len(e.queue) > 0 && e.usedCores+e.queue[0].cores <= e.spec.Cores {
		t := e.queue[0]
		e.queue, e.running[t.id] = e.queue[1:], t
		e.usedCores += t.cores
		took := time.Duration(e.random.Int64N(int64(t.plan.taskTime)))
		if e.faulty() {
			took += time.Second
		}
		t.cancel = e.w.After(took, func() {
			if !e.dead {
				e.complete(t, took)
				e.startReady()
			}
		})
	}
}

func (e *executor) finish(t *task, kind protocol.Report_Kind, data []byte, took time.Duration) {
	delete(e.running, t.id)
	e.usedCores -= t.cores
	report := &protocol.Report{Task: t.id, Kind: kind, Data: data, RunNanos: int64(took)}
	if kind != protocol.Report_SUCCEEDED {
		report.Message = "fault: " + kind.String()
	}
	e.send(report)
	if e.faulty() {
		e.send(report)
	}
}

func (e *executor) complete(t *task, took time.Duration) {
	node := t.plan.Final
	if !t.stage.Results {
		node = t.plan.shuffles[t.stage.Shuffle].Parent
	}
	var result wire.Result
	data, err := e.compute(t, node, &result)
	if fetch, ok := errors.AsType[*graph.FetchError](err); ok {
		e.finish(t, protocol.Report_FETCH_FAILED, wire.Encode(wire.FetchFailure{Executor: fetch.Executor}), took)
		return
	}
	if e.faulty() {
		e.finish(t, protocol.Report_FAILED, nil, took)
		return
	}
	result.Counters = map[string]int64{"tasks": 1}
	if !t.stage.Results {
		result.Output.Fingerprint = data.digest()
		if t.plan.random[t.stage.Shuffle] {
			result.Output.Fingerprint = e.random.Uint64()
		}
		data[graph.Block{Node: t.stage.Shuffle, Partition: t.partition}] = result.Output.Fingerprint
	}
	result.Value = strconv.AppendInt(nil, t.id, 10)
	succeed := func() {
		o := &output{executor: e.spec.ID, shuffle: t.stage.Shuffle, lineage: data}
		if !t.stage.Results {
			o.node = e.spec.Node
		}
		e.w.outputs[t.id] = o
		e.finish(t, protocol.Report_SUCCEEDED, wire.Encode(result), took)
	}
	if t.stage.Results && t.plan.commits {
		e.commit(t, succeed)
	} else {
		succeed()
	}
}

func (e *executor) commit(t *task, succeed func()) {
	t.answered = func(granted bool) {
		if !granted {
			e.finish(t, protocol.Report_COMMIT_DENIED, nil, 0)
			return
		}
		// One that the driver has given up on may still hear an old answer.
		if slices.Contains(e.w.executors, e) {
			holder, held := e.w.committers[t.key]
			e.w.check(!held, "tasks %d and %d may both commit %s", holder, t.id, t.key)
			e.w.committers[t.key] = t.id
		}
		succeed()
	}
	e.send(&protocol.Report{Task: t.id, Kind: protocol.Report_ASK_COMMIT})
}

func (e *executor) compute(t *task, node *graph.Node, result *wire.Result) (lineage, error) {
	key := cacheKey{graph.Block{Node: node.ID, Partition: t.partition}, t.stage.CacheVersions[node.ID]}
	if cached, ok := e.cache[key]; ok && !e.faulty() {
		return maps.Clone(cached), nil
	}
	data := lineage{}
	for _, narrow := range node.Narrow {
		parent, err := e.compute(t, narrow.Parent, result)
		if err != nil {
			return nil, err
		}
		e.w.check(data.merge(parent), "task %d was given a cached partition of another generation", t.id)
	}
	for _, read := range node.Reads {
		input := t.stage.Inputs[read.Shuffle.ID]
		if input == nil {
			return nil, &graph.FetchError{}
		}
		count := 0
		for _, source := range input.Sources {
			for _, m := range source.Maps {
				o := e.w.outputs[m.Task]
				if o == nil {
					return nil, &graph.FetchError{Executor: source.Executor}
				}
				e.w.check(o.shuffle == read.Shuffle.ID && data.merge(o.lineage), "task %d was given inputs of two generations", t.id)
				count++
			}
		}
		e.w.check(count == read.Shuffle.Parent.Partitions, "task %d was given %d of a shuffle's outputs", t.id, count)
	}
	if node.Cached {
		e.cache[key] = maps.Clone(data)
		result.Cached = append(result.Cached, key.Block)
	}
	return data, nil
}
