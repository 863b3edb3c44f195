package simulation

import (
	"fmt"
	"hash/fnv"
	"log/slog"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster/dag"
	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/backend"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
	"github.com/bobbin-cluster/bobbin/clustermanager/tasks"
	"github.com/bobbin-cluster/bobbin/internal/simclock"
)

const nodes = 3

// world is the driver's loop, and the cluster that provides its executors.
type world struct {
	simclock.Clock
	t      *testing.T
	seed   uint64
	random *rand.Rand
	config *cm.Config

	dag       *dag.Scheduler
	scheduler cm.TaskScheduler
	endpoint  *backend.Endpoint
	dagEvents []func()
	failure   error
	// trace sums up every event, to show that a seed replays.
	trace uint64

	// faultRate is the chance that any one step goes wrong.
	faultRate         float64
	nodesServeShuffle bool
	want, started     int
	executors         []*executor
	// starting counts the executors that have been asked for and are not up yet.
	starting int

	plans      map[string]*plan
	outputs    map[int64]*output
	launched   map[int64]bool
	committers map[string]int64
}

// driver is the world as the pair sees it. A call that it does not expect panics.
type driver struct {
	*world
	unexpectedDriver
}

type effects struct {
	cm.StageRunner
	*world
}

type simBackend struct {
	*backend.Endpoint
	unexpectedBackend
}

type unexpectedBackend struct{ cm.SchedulerBackend }

type unexpectedDriver struct{ deeper }

type deeper struct{ cm.Driver }

func newWorld(t *testing.T, seed uint64) *world {
	t.Helper()
	w := &world{
		t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), config: cm.NewConfig(),
		plans: map[string]*plan{}, outputs: map[int64]*output{}, launched: map[int64]bool{}, committers: map[string]int64{},
	}
	config := w.config
	config.Executor.Count, config.Executor.Cores = []int{0, 2, 3, 5}[w.random.IntN(4)], 1+w.random.IntN(3)
	config.Dynamic.Max, config.Dynamic.IdleTimeout = 5, time.Second
	config.Tasks.Fair, config.Speculate.Enabled, config.Exclude.Enabled = w.chance(0.5), w.chance(0.5), w.chance(0.2)
	config.Speculate.Quantile, config.Exclude.Timeout = 0.5, 20*time.Second
	w.faultRate, w.nodesServeShuffle = []float64{0, 0.005, 0.02, 0.06}[w.random.IntN(4)], w.chance(0.5)

	d := driver{world: w}
	w.scheduler = tasks.New(d, tasks.Options{})
	w.endpoint = backend.NewEndpoint(d, w.scheduler, w)
	w.check(w.scheduler.Initialize(simBackend{Endpoint: w.endpoint}) == nil, "initializing")
	w.dag = dag.New(effects{w.scheduler, w})
	w.endpoint.Begin()
	return w
}

func (w *world) check(ok bool, format string, args ...any) {
	if !ok {
		w.t.Helper()
		w.t.Fatalf("seed %d: %s", w.seed, fmt.Sprintf(format, args...))
	}
}

func (w *world) chance(p float64) bool { return w.random.Float64() < p }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.random.Int64N(int64(d))) }

// After is a turn of the loop.
func (w *world) After(d time.Duration, f func()) func() {
	return w.Clock.After(d, func() {
		f()
		for len(w.dagEvents) > 0 {
			event := w.dagEvents[0]
			w.dagEvents = w.dagEvents[1:]
			event()
		}
	})
}

func (w *world) tell(event func()) { w.dagEvents = append(w.dagEvents, event) }

func (w *world) Post(f func())                           { w.After(0, f) }
func (w *world) Config() *cm.Config                      { return w.config }
func (*world) Logger() *slog.Logger                      { return slog.New(slog.DiscardHandler) }
func (w *world) Fail(cause error)                        { w.failure = cause }
func (w *world) HoldsData(id cm.ExecutorID) bool         { return w.dag.HoldsData(id) }
func (w *world) Discard(d *protocol.Discard)             { w.endpoint.Discard(d) }
func (*world) Parallelism() int                          { return 2 }
func (w *world) Replace(id cm.ExecutorID, reason string) { w.endpoint.Warned(id, reason) }
func (w *world) TaskEnded(end cm.TaskEnd)                { w.tell(func() { w.dag.TaskEnded(end) }) }
func (w *world) TaskSetFinished(set *cm.TaskSet)         { w.tell(func() { w.dag.TaskSetFinished(set) }) }
func (w *world) WorkerRemoved(node string)               { w.tell(func() { w.dag.WorkerRemoved(node) }) }
func (w *world) ExecutorAdded(e cm.ExecutorInfo)         { w.tell(func() { w.dag.ExecutorAdded(e) }) }

func (w *world) TaskSetFailed(set *cm.TaskSet, cause error) {
	w.tell(func() { w.dag.TaskSetFailed(set, cause) })
}

func (w *world) ExecutorLost(e cm.ExecutorInfo, reason string) {
	w.tell(func() { w.dag.ExecutorLost(e, reason) })
}

func (w *world) Emit(event events.Event) {
	line := fmt.Sprint(event.Time.UnixNano(), event.Type, event.Job, event.Stage, event.Task, event.Executor, event.Error)
	if *oneSeed != 0 {
		w.t.Log(line)
	}
	w.trace = hash(w.trace, line)
	if event.Type == events.TaskEnded {
		for key, holder := range w.committers {
			if holder == event.Task.ID {
				delete(w.committers, key)
			}
		}
	}
}

func hash(parts ...any) uint64 {
	h := fnv.New64a()
	fmt.Fprint(h, parts...)
	return h.Sum64()
}

func (w *world) Want(count int, _ []string) {
	for w.want = count; len(w.executors)+w.starting < w.want; {
		w.starting++
		w.After(w.upTo(200*time.Millisecond), func() {
			w.starting--
			w.started++
			node := fmt.Sprint("node", w.random.IntN(nodes))
			_, err := w.endpoint.StartInProcess(cm.ExecutorSpec{ID: cm.ExecutorID(fmt.Sprint("e", w.started)), Node: node, Host: node, Cores: w.config.Executor.Cores})
			w.check(err == nil, "starting an executor: %v", err)
		})
	}
}

// Kill takes a while, during which the executor goes on working and reporting.
func (w *world) Kill(id cm.ExecutorID) {
	if i := slices.IndexFunc(w.executors, func(e *executor) bool { return e.spec.ID == id }); i >= 0 {
		w.After(w.upTo(100*time.Millisecond), w.executors[i].die)
		w.executors = slices.Delete(w.executors, i, i+1)
		w.Want(w.want, nil)
	}
}

func (w *world) StartExecutor(spec cm.ExecutorSpec, report func(*protocol.Report)) (cm.Executor, error) {
	e := &executor{
		w: w, spec: spec, report: report, random: rand.New(rand.NewPCG(w.seed, uint64(w.started))),
		payloads: map[int64][]byte{}, cache: map[cacheKey]lineage{}, running: map[int64]*task{},
	}
	w.executors = append(w.executors, e)
	return e, nil
}

// breakSomething is one fault from outside the application.
func (w *world) breakSomething() {
	if len(w.executors) == 0 {
		return
	}
	victim := w.executors[w.random.IntN(len(w.executors))]
	crash := func(e *executor, loss cm.Loss) {
		e.die()
		w.After(w.upTo(300*time.Millisecond), func() {
			w.endpoint.Exited(e.spec.ID, loss)
			w.Kill(e.spec.ID)
		})
	}
	switch w.random.IntN(5) {
	case 0:
		crash(victim, cm.Loss{Reason: "fault: it crashed"})
	case 1:
		w.endpoint.Warned(victim.spec.ID, "fault: preempted")
		w.After(w.upTo(time.Second), func() { crash(victim, cm.Loss{Reason: "fault: preempted", Blameless: true}) })
	case 2:
		// It is only cut off, and works on until it hears that it has been declared lost.
		victim.toDriver.stall(w, 2*time.Second)
		victim.fromDriver.stall(w, 2*time.Second)
		w.After(time.Second, func() { w.endpoint.KillExecutor(victim.spec.ID, cm.Loss{Reason: "fault: it was silent"}) })
	case 3:
		w.wipe(func(o *output) bool { return o.node == victim.spec.Node })
	default:
		w.wipe(func(o *output) bool { return o.node == victim.spec.Node })
		for _, e := range w.executors {
			if e.spec.Node == victim.spec.Node {
				crash(e, cm.Loss{Reason: "fault: its node was lost", Blameless: true, Node: e.spec.Node})
			}
		}
	}
}

func (w *world) wipe(lost func(*output) bool) {
	for task, o := range w.outputs {
		if lost(o) {
			delete(w.outputs, task)
		}
	}
}

// output is what a task made: a map output or a result.
type output struct {
	executor cm.ExecutorID
	node     string
	shuffle  graph.ID
	lineage  lineage
}
