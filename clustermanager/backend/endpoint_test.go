package backend

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
	"github.com/bobbin-cluster/bobbin/clustermanager/tasks"
	"github.com/bobbin-cluster/bobbin/internal/simclock"
)

// harness is the driver and the provider, around a real task scheduler and endpoint.
type harness struct {
	simclock.Clock
	cm.Driver
	t         *testing.T
	config    *cm.Config
	scheduler *tasks.Scheduler
	endpoint  *Endpoint

	wants   []int
	killed  []cm.ExecutorID
	holders []cm.ExecutorID
	ends    []cm.TaskEnd
	failure error
	links   map[cm.ExecutorID]*recordedLink
	stages  int
}

type recordedLink struct {
	orders  []*protocol.Order
	running []int64
	closed  bool
}

func (l *recordedLink) send(orders ...*protocol.Order) {
	l.orders = append(l.orders, orders...)
	for _, order := range orders {
		l.running = append(l.running, order.GetLaunch().GetTasks()...)
	}
}

func (l *recordedLink) close() { l.closed = true }

type testBackend struct {
	*Endpoint
	lifecycle
}

type lifecycle struct{ cm.SchedulerBackend }

func newHarness(t *testing.T, executors int, settings ...string) *harness {
	t.Helper()
	h := &harness{t: t, config: cm.NewConfig(), links: map[cm.ExecutorID]*recordedLink{}}
	h.config.Executor.Count = executors
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		if err := h.config.Set(key, value); err != nil {
			t.Fatal(err)
		}
	}
	h.scheduler = tasks.New(h, tasks.Options{})
	h.endpoint = NewEndpoint(h, h.scheduler, h)
	if err := h.scheduler.Initialize(testBackend{Endpoint: h.endpoint}); err != nil {
		t.Fatal(err)
	}
	h.endpoint.Begin()
	h.Advance(0)
	return h
}

func (h *harness) Now() time.Time                           { return h.Clock.Now() }
func (h *harness) After(d time.Duration, f func()) func()   { return h.Clock.After(d, f) }
func (h *harness) Post(f func())                            { h.After(0, f) }
func (h *harness) Config() *cm.Config                       { return h.config }
func (*harness) Logger() *slog.Logger                       { return slog.New(slog.DiscardHandler) }
func (h *harness) Fail(cause error)                         { h.failure = cause }
func (h *harness) HoldsData(id cm.ExecutorID) bool          { return slices.Contains(h.holders, id) }
func (h *harness) TaskEnded(end cm.TaskEnd)                 { h.ends = append(h.ends, end) }
func (*harness) TaskSetFinished(*cm.TaskSet)                {}
func (h *harness) TaskSetFailed(_ *cm.TaskSet, cause error) { h.failure = cause }
func (*harness) ExecutorAdded(cm.ExecutorInfo)              {}
func (*harness) ExecutorLost(cm.ExecutorInfo, string)       {}
func (h *harness) Want(count int, _ []string)               { h.wants = append(h.wants, count) }
func (h *harness) Kill(id cm.ExecutorID)                    { h.killed = append(h.killed, id) }

func (h *harness) register(id cm.ExecutorID) error {
	link := &recordedLink{}
	host, _, _ := strings.Cut(string(id), "/")
	err := h.endpoint.register(&protocol.Registration{Executor: string(id), Node: host, Host: host, Cores: 1}, link)
	if err == nil {
		h.links[id] = link
	}
	h.Advance(0)
	return err
}

func (h *harness) add(ids ...cm.ExecutorID) {
	h.t.Helper()
	for _, id := range ids {
		if err := h.register(id); err != nil {
			h.t.Fatal(err)
		}
	}
}

func (h *harness) submit(count int, payloads ...*protocol.Load) {
	set := &cm.TaskSet{Stage: h.stages, Cores: 1, Payloads: payloads}
	h.stages++
	for p := range count {
		set.Partitions = append(set.Partitions, int32(p))
	}
	h.scheduler.Submit(set)
	h.Advance(0)
}

func (h *harness) finish(id cm.ExecutorID) {
	link := h.links[id]
	task := link.running[0]
	link.running = link.running[1:]
	h.endpoint.receive(id, &protocol.Report{Task: task, RunNanos: int64(time.Second)})
	h.Advance(0)
}

func equal[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: %v, want %v", what, got, want)
	}
}

func TestB1_AnExecutorDeclaredLostIsStoppedAndIgnored(t *testing.T) {
	h := newHarness(t, 1)
	h.add("a")
	h.submit(1)
	h.endpoint.KillExecutor("a", cm.Loss{Reason: "it was silent"})
	link := h.links["a"]
	if last := link.orders[len(link.orders)-1]; last.GetStop().GetReason() != "it was silent" || !link.closed {
		t.Errorf("its last order was %v", last)
	}
	sent := len(link.orders)
	h.endpoint.receive("a", &protocol.Report{Task: link.running[0], Kind: protocol.Report_ASK_COMMIT})
	h.finish("a")
	if len(h.ends) != 1 || h.ends[0].Kind != protocol.Report_EXECUTOR_LOST || len(link.orders) != sent {
		t.Errorf("ends %v, orders %v", h.ends, link.orders[sent:])
	}
	if h.register("a") == nil {
		t.Error("it registered again")
	}
}

func TestABrokenStreamWaitsForTheClustersReason(t *testing.T) {
	h := newHarness(t, 2)
	h.add("a", "b")
	h.submit(2)
	h.endpoint.disconnected("a")
	h.endpoint.disconnected("b")
	h.endpoint.Exited("a", cm.Loss{Reason: "used too much memory"})
	h.Advance(exitWait)
	if !strings.Contains(h.ends[0].Message, "used too much memory") || !strings.Contains(h.ends[1].Message, "connection broke") {
		t.Errorf("ends %v", h.ends)
	}
	equal(t, "killed", h.killed, "b")
}

func TestExecutorsThatKeepFailingFailTheApplication(t *testing.T) {
	h := newHarness(t, 1)
	for i := range leastFailureLimit {
		if h.failure != nil {
			t.Fatalf("failed after %d: %v", i, h.failure)
		}
		h.endpoint.Exited(cm.ExecutorID(fmt.Sprint("preempted", i)), cm.Loss{Blameless: true})
		h.endpoint.Exited(cm.ExecutorID(fmt.Sprint("broken", i)), cm.Loss{Reason: "built for arm64"})
		h.Advance(0)
	}
	if h.failure == nil || !strings.Contains(h.failure.Error(), "built for arm64") {
		t.Errorf("the failure is %v", h.failure)
	}
}

func TestKillingTheExecutorsOfAHost(t *testing.T) {
	h := newHarness(t, 3)
	h.add("n/a", "m/b", "n/c")
	h.endpoint.KillExecutorsOnHost("n", cm.Loss{Blameless: true})
	equal(t, "killed", h.killed, "n/a", "n/c")
}

func TestADecommissionedExecutorFinishesItsTaskAndServesItsData(t *testing.T) {
	h := newHarness(t, 1)
	h.add("a")
	h.submit(2)
	h.holders = []cm.ExecutorID{"a"}
	h.endpoint.Warned("a", "its node is being drained")
	h.Advance(time.Minute)
	h.finish("a")
	equal(t, "running", h.links["a"].running)
	equal(t, "killed", h.killed)
	h.holders = nil
	h.Advance(supplyInterval)
	equal(t, "killed", h.killed, "a")
	equal(t, "wants", h.wants, 1, 2, 1)
}

func TestASurplusExecutorGoesOnceIdle(t *testing.T) {
	h := newHarness(t, 1)
	h.add("a", "b")
	h.submit(2)
	h.Advance(time.Second)
	equal(t, "killed", h.killed)
	h.finish("b")
	h.Advance(time.Second)
	equal(t, "killed", h.killed, "b")
}

func TestAPayloadIsSentOnceUntilItIsDiscarded(t *testing.T) {
	h := newHarness(t, 1)
	h.add("a")
	payload := &protocol.Load{Id: 1}
	for i := range 3 {
		if i == 2 {
			h.endpoint.Discard(&protocol.Discard{Payloads: []int64{1}})
			h.Advance(discardDelay)
		}
		h.submit(1, payload)
		h.finish("a")
	}
	var kinds []string
	for _, order := range h.links["a"].orders {
		kinds = append(kinds, strings.TrimPrefix(fmt.Sprintf("%T", order.Order), "*protocol.Order_"))
	}
	equal(t, "orders", kinds, "Load", "Launch", "Launch", "Discard", "Load", "Launch")
}

func TestA1_TheTargetDoublesWhileABacklogLasts(t *testing.T) {
	h := newHarness(t, 0, "dynamic.initial=1", "dynamic.max=20")
	h.submit(12)
	h.Advance(time.Second)
	equal(t, "wants", h.wants, 1, 2, 4, 8, 12)
	h.submit(100)
	h.Advance(time.Second)
	equal(t, "wants", h.wants[5:], 13, 15, 19, 20)
}

func TestA2_OnlyIdleExecutorsAboveTheTargetGo(t *testing.T) {
	h := newHarness(t, 0, "dynamic.initial=4", "dynamic.min=2", "dynamic.idle-timeout=10s")
	h.add("a", "b", "c", "d")
	h.submit(1)
	h.Advance(9 * time.Second)
	equal(t, "wants", h.wants, 4, 2)
	equal(t, "killed", h.killed)
	h.Advance(time.Minute)
	equal(t, "killed", h.killed, "b", "c")
}

func TestA3_AnExecutorBeingRemovedCountsAsGone(t *testing.T) {
	h := newHarness(t, 0, "dynamic.initial=2", "dynamic.min=1", "dynamic.idle-timeout=1s")
	h.add("a", "b")
	h.Advance(time.Minute) // Its exit is never reported meanwhile.
	for range 2 {
		h.endpoint.Exited("a", cm.Loss{})
		h.Advance(time.Minute)
	}
	equal(t, "killed", h.killed, "a")
	if h.endpoint.failures != 0 {
		t.Error("the removal counted as a failure")
	}
}

func TestA4_AnIdleExecutorWithTheOnlyCopyOfDataStays(t *testing.T) {
	h := newHarness(t, 0, "dynamic.idle-timeout=1s")
	h.add("a", "b")
	h.holders = []cm.ExecutorID{"a"}
	h.Advance(time.Minute)
	equal(t, "killed", h.killed, "b")
	h.holders = nil
	h.Advance(time.Minute)
	equal(t, "killed", h.killed, "b", "a")
	h.submit(1)
	h.Advance(supplyInterval)
	equal(t, "wants", h.wants, 2, 0, 1)
}
