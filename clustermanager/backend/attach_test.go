package backend

import (
	"bytes"
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// wired is a harness with a real port. Its loop is whoever holds the lock.
type wired struct {
	*harness
	mu      sync.Mutex
	contact Contact
}

func (w *wired) Post(f func()) {
	go w.do(f)
}

func (w *wired) do(f func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f()
	w.Advance(0)
}

func (*wired) Heartbeat(cm.ExecutorID) {}

func (w *wired) await(condition func() bool) {
	for met := false; !met; time.Sleep(time.Millisecond) {
		w.do(func() { met = condition() })
	}
}

func newWired(t *testing.T, settings ...string) *wired {
	t.Helper()
	w := &wired{harness: newHarness(t, 1, settings...)}
	w.endpoint.driver = w
	var err error
	if w.contact, err = w.endpoint.Listen("127.0.0.1"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.endpoint.network.server.Stop)
	return w
}

// echo is an executor whose every task returns the same result.
type echo struct {
	id     cm.ExecutorID
	result []byte
	report func(*protocol.Report)
}

func (e echo) Registration() *protocol.Registration {
	return &protocol.Registration{Executor: string(e.id), Cores: 1}
}
func (echo) Close() error { return nil }

func (e echo) Obey(order *protocol.Order) {
	for _, task := range order.GetLaunch().GetTasks() {
		go e.report(&protocol.Report{Task: task, Data: e.result})
	}
}

func attach(t *testing.T, contact Contact, id cm.ExecutorID, result []byte) <-chan error {
	t.Helper()
	ended := make(chan error, 1)
	boot := &Bootstrap{Driver: contact, Spec: cm.ExecutorSpec{ID: id}, Heartbeat: time.Second}
	go func() {
		ended <- boot.Attach(t.Context(), func(report func(*protocol.Report)) (cm.Executor, error) { return echo{id, result, report}, nil })
	}()
	return ended
}

func endsWith(t *testing.T, ended <-chan error, want string) {
	t.Helper()
	if err := <-ended; err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the executor ended with %v, want %q", err, want)
	}
}

func TestB2_AnExecutorEndsWithTheCauseWhenRefusedOrOrphaned(t *testing.T) {
	w := newWired(t)
	first := attach(t, w.contact, "a", nil)
	w.await(func() bool { return len(w.endpoint.executors) == 1 })
	endsWith(t, attach(t, w.contact, "a", nil), "the driver refused this executor: the id a has been used before")
	endsWith(t, attach(t, Contact{w.contact.Address, "another secret"}, "b", nil), "reaching the driver")
	w.endpoint.network.server.Stop()
	endsWith(t, first, "the driver is gone")
}

func TestADismissedExecutorEndsCleanly(t *testing.T) {
	w := newWired(t)
	ended := attach(t, w.contact, "a", nil)
	w.await(func() bool { return len(w.endpoint.executors) == 1 })
	w.endpoint.Dismiss(context.Background())
	w.endpoint.Close()
	if err := <-ended; err != nil {
		t.Error(err)
	}
}

func TestB3_ALargeResultTravelsApartWithinTheLimit(t *testing.T) {
	w := newWired(t, "driver.max-result-size=8m")
	result := bytes.Repeat([]byte("12345"), 1<<20)
	attach(t, w.contact, "a", result)
	w.do(func() { w.scheduler.Submit(&cm.TaskSet{Cores: 1, Partitions: []int32{0, 1}, Collects: true}) })
	w.await(func() bool { return len(w.ends) == 2 })
	if !bytes.Equal(w.ends[0].Data, result) || w.ends[1].Data != nil || !strings.Contains(w.failure.Error(), "8 MiB") {
		t.Errorf("results of %d and %d bytes, and %v", len(w.ends[0].Data), len(w.ends[1].Data), w.failure)
	}
}
