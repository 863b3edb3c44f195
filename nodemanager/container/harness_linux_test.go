package container

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/account"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/disk"
	"github.com/bobbin-cluster/bobbin/nodemanager/localize"
	"github.com/bobbin-cluster/bobbin/nodemanager/logs"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// harness is a Manager with real processes under it, and an ear in place of the resource manager.
type harness struct {
	*Manager
	t      *testing.T
	config Config
	serial uint32

	mu       sync.Mutex
	statuses map[string]*api.ContainerStatus
}

var application = api.ApplicationID{Cluster: 1, Number: 1}

// inEachIsolation runs a test with process trees and, given the rights, with cgroups.
func inEachIsolation(t *testing.T, test func(*testing.T, *harness)) {
	t.Parallel()
	t.Run("tree", func(t *testing.T) { test(t, newHarness(t, cgroup.Group{})) })
	t.Run("cgroups", func(t *testing.T) { test(t, newHarness(t, newGroup(t))) })
}

func newGroup(t *testing.T) cgroup.Group {
	group, err := cgroup.NewRoot("bobbin-test-" + rand.Text())
	if err != nil {
		t.Skip("no rights to cgroups:", err)
	}
	t.Cleanup(func() { eventually(t, "the cgroup's removal", func() bool { return group.Remove() == nil }) })
	return group
}

func newHarness(t *testing.T, group cgroup.Group) *harness {
	dir := t.TempDir()
	files, err := localize.Open(localize.Config{Dir: filepath.Join(dir, "cache"), LimitBytes: units.GiB})
	must(t, err)
	store, err := logs.Open(logs.Config{Dir: filepath.Join(dir, "logs"), ContainerLimitBytes: 64 * units.KiB})
	must(t, err)
	self := account.Current()
	h := &harness{t: t, statuses: map[string]*api.ContainerStatus{}}
	h.config = Config{
		Node: "n1", Dir: filepath.Join(dir, "journals"), Disks: disk.NewSet([]string{filepath.Join(dir, "work")}, 0),
		Accounts: account.Policy{Self: self, Mapped: map[string]string{"owner": self.Name}},
		Env:      map[string]string{"PATH": os.Getenv("PATH")},
		Grace:    300 * time.Millisecond, Group: group,
		Files: files, Logs: store, Observer: h, Log: slog.New(slog.NewTextHandler(t.Output(), nil)),
	}
	h.open()
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		must(t, h.StopAll(ctx, func(*api.TokenClaims) bool { return true }, api.ExitCause_EXIT_CAUSE_KILLED, ""))
		h.Close()
	})
	return h
}

// open starts a Manager, and hears from it what a registration would say.
func (h *harness) open() {
	h.mu.Lock()
	defer h.mu.Unlock()
	var err error
	h.Manager, err = Open(h.config)
	must(h.t, err)
	clear(h.statuses)
	for _, status := range h.Statuses() {
		h.statuses[status.GetContainerId()] = status
	}
}

func (h *harness) Changed(status *api.ContainerStatus) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.statuses[status.GetContainerId()] = status
}
func (h *harness) Launched(time.Duration)  {}
func (h *harness) Ended(string, *api.Exit) {}

func (h *harness) claims() *api.TokenClaims {
	h.serial++
	id := api.ContainerID{Attempt: api.AttemptID{Application: application, Number: 1}, Epoch: 1, Number: h.serial}
	return &api.TokenClaims{
		ApplicationId: application.String(), ContainerId: id.String(), Attempt: 1, User: "owner", Size: api.NewResources(1, 256*units.MiB),
	}
}

func script(text string) *api.LaunchSpec { return &api.LaunchSpec{Argv: []string{"sh", "-c", text}} }

func (h *harness) start(spec *api.LaunchSpec) string {
	claims := h.claims()
	h.Start(claims, spec)
	return claims.GetContainerId()
}

func (h *harness) status(id string) *api.ContainerStatus {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.statuses[id]
}

func (h *harness) pid(id string) int {
	h.t.Helper()
	eventually(h.t, "the start of "+id, func() bool { return h.status(id).GetPid() != 0 })
	return int(h.status(id).GetPid())
}

func (h *harness) exit(id string) *api.Exit {
	h.t.Helper()
	eventually(h.t, "the exit of "+id, func() bool { return h.status(id).GetExit() != nil })
	return h.status(id).GetExit()
}

func (h *harness) expect(id string, cause api.ExitCause, code int32, words string) {
	h.t.Helper()
	if exit := h.exit(id); exit.GetCause() != cause || exit.GetCode() != code || !strings.Contains(exit.GetDiagnostics(), words) {
		h.t.Errorf("the exit is {%v}, want %v, code %d and %q\nstderr: %s", exit, cause, code, words, h.config.Logs.StderrTail(id, 2000))
	}
}

func (h *harness) stdout(id string) (text string) {
	must(h.t, h.config.Logs.Read(h.t.Context(), &api.ReadLogsRequest{ContainerId: id}, h.Manager.Ended, func(chunk *api.LogChunk) error {
		if chunk.GetStream() == api.LogStream_LOG_STREAM_STDOUT {
			text += string(chunk.GetData())
		}
		return nil
	}))
	return text
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(3 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting for", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const (
	exited    = api.ExitCause_EXIT_CAUSE_EXITED
	killed    = api.ExitCause_EXIT_CAUSE_KILLED
	drained   = api.ExitCause_EXIT_CAUSE_DRAINED
	nodeFault = api.ExitCause_EXIT_CAUSE_NODE_FAULT
)
