// Package executor runs tasks. It rebuilds each job's graph from its recipe, starts
// queued tasks as cores come free, and reports how they end. The same executor runs
// in a container and, in local mode, inside the driver.
package executor

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// closeWait is how long killed tasks have to notice before their files are removed.
const closeWait = 2 * time.Second

// Executor implements [cm.Executor].
type Executor struct {
	spec   cm.ExecutorSpec
	worker *graph.Worker
	report func(*protocol.Report)
	// idle hands a task to a goroutine that has finished one, whose stack is grown already.
	idle      chan *task
	ctx       context.Context
	stop      context.CancelCauseFunc
	runners   sync.WaitGroup
	rebuilder graph.Rebuilder

	mu         sync.Mutex
	payloads   map[int64]*payload
	queue      []*task
	running    []*task
	freeCores  int
	freeMemory int64
	devices    devices
}

var _ cm.Executor = (*Executor)(nil)

// New returns an executor that owns the worker and calls report, from many goroutines.
func New(spec cm.ExecutorSpec, worker *graph.Worker, report func(*protocol.Report)) *Executor {
	e := &Executor{
		spec: spec, worker: worker, report: report, idle: make(chan *task),
		payloads: map[int64]*payload{}, freeCores: spec.Cores, freeMemory: spec.MemoryBytes, devices: findDevices(spec.Resources),
	}
	e.ctx, e.stop = context.WithCancelCause(context.Background())
	return e
}

// Registration describes the executor to its driver.
func (e *Executor) Registration() *protocol.Registration {
	return &protocol.Registration{
		Executor: string(e.spec.ID), Node: e.spec.Node, Host: e.spec.Host, Rack: e.spec.Rack,
		Cores: int32(e.spec.Cores), Resources: backend.ConvertResources[int32](e.spec.Resources),
		ShuffleAddress: e.worker.Address, NodeServesShuffle: e.worker.ShuffleDir != "",
	}
}

// Obey carries out an order without waiting for any task.
func (e *Executor) Obey(order *protocol.Order) {
	e.mu.Lock()
	defer e.mu.Unlock()
	switch order := order.Order.(type) {
	case *protocol.Order_Load:
		e.payloads[order.Load.Id] = &payload{data: order.Load.Data}
	case *protocol.Order_Launch:
		e.enqueue(order.Launch)
	case *protocol.Order_Kill:
		e.dequeue([]int64{order.Kill.Task}, protocol.Report_KILLED, order.Kill.Reason)
		if t := e.find(order.Kill.Task); t != nil {
			t.kill(errors.New(order.Kill.Reason))
		}
	case *protocol.Order_Recall:
		e.dequeue(order.Recall.Tasks, protocol.Report_RETURNED, "")
	case *protocol.Order_Answer:
		if t := e.find(order.Answer.Task); t != nil && t.answer != nil {
			t.answer <- order.Answer
			t.answer = nil
		}
	case *protocol.Order_Discard:
		e.discard(order.Discard)
	case *protocol.Order_Credentials:
		for name, value := range order.Credentials.Variables {
			_ = os.Setenv(name, value) // The driver has set the same.
		}
	}
	e.startReady()
}

func (e *Executor) enqueue(launch *protocol.Launch) {
	shared := &work{launch: launch, rebuilder: &e.rebuilder}
	for _, id := range launch.Payloads {
		shared.payloads = append(shared.payloads, e.payloads[id])
	}
	tasks := make([]task, len(launch.Tasks))
	for i, id := range launch.Tasks {
		t := &tasks[i]
		t.work, t.id, t.partition, t.attempt = shared, id, int(launch.Partitions[i]), int(launch.Attempts[i])
		if launch.Inputs != nil {
			t.input = launch.Inputs[i]
		}
		e.queue = append(e.queue, t)
	}
}

// dequeue removes those of the tasks that have not started. Their ids are in rising order.
func (e *Executor) dequeue(ids []int64, kind protocol.Report_Kind, message string) {
	e.queue = slices.DeleteFunc(e.queue, func(t *task) bool {
		_, found := slices.BinarySearch(ids, t.id)
		if found {
			e.report(&protocol.Report{Task: t.id, Kind: kind, Message: message})
		}
		return found
	})
}

func (e *Executor) find(id int64) *task {
	if i := slices.IndexFunc(e.running, func(t *task) bool { return t.id == id }); i >= 0 {
		return e.running[i]
	}
	return nil
}

// take claims room for the task at the head of the queue, if it fits.
func (e *Executor) take() *task {
	if len(e.queue) == 0 || e.ctx.Err() != nil {
		return nil
	}
	t := e.queue[0]
	if int(t.launch.Cores) > e.freeCores || t.launch.MemoryBytes > e.freeMemory || !e.devices.has(t.launch.Resources) {
		return nil
	}
	e.queue[0], e.queue = nil, e.queue[1:]
	e.freeCores -= int(t.launch.Cores)
	e.freeMemory -= t.launch.MemoryBytes
	t.devices = e.devices.take(t.launch.Resources)
	t.ctx, t.kill = context.WithCancelCause(e.ctx)
	e.running = append(e.running, t)
	return t
}

func (e *Executor) startReady() {
	for t := e.take(); t != nil; t = e.take() {
		select {
		case e.idle <- t:
		default:
			e.runners.Go(func() { e.serve(t) })
		}
	}
}

// serve runs one task after another. A report goes out before the next task starts,
// which is how the driver knows which of an executor's tasks are running.
func (e *Executor) serve(t *task) {
	// Only runtime.Goexit in user code leaves a task unfinished.
	defer func() {
		if t != nil {
			e.report(&protocol.Report{Task: t.id, Kind: protocol.Report_FAILED, Message: "the task called runtime.Goexit"})
			if next := e.finish(t); next != nil {
				e.runners.Go(func() { e.serve(next) })
			}
		}
	}()
	for t != nil {
		if report := e.run(t); e.ctx.Err() == nil {
			e.report(report)
		}
		if t = e.finish(t); t == nil {
			select {
			case t = <-e.idle:
			case <-e.ctx.Done():
			}
		}
	}
}

// finish frees a task's room and returns the next task for its goroutine, if one is ready.
func (e *Executor) finish(t *task) *task {
	t.kill(nil)
	e.mu.Lock()
	defer e.mu.Unlock()
	e.running = slices.DeleteFunc(e.running, func(other *task) bool { return other == t })
	e.freeCores += int(t.launch.Cores)
	e.freeMemory += t.launch.MemoryBytes
	e.devices.give(t.devices)
	next := e.take()
	e.startReady()
	return next
}

func (e *Executor) discard(discard *protocol.Discard) {
	for _, id := range discard.Payloads {
		delete(e.payloads, id)
	}
	for _, id := range discard.Instances {
		e.worker.Release(graph.Instance(id))
	}
}

// Close kills the tasks and removes the executor's files.
func (e *Executor) Close() error {
	e.mu.Lock()
	e.stop(errors.New("its executor is stopping"))
	e.mu.Unlock()
	done := make(chan struct{})
	go func() {
		e.runners.Wait()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(closeWait):
	}
	return e.worker.Close()
}
