package container

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// hog holds a block of 300 MiB that nobody reads.
const hog = `dd if=/dev/zero bs=300M count=1 | sleep 600`

func sized(memoryBytes int64) func(*api.TokenClaims) {
	return func(c *api.TokenClaims) { c.Size.MemoryBytes = memoryBytes }
}

func TestTheMemoryLimitKillsOnlyTheOffender(t *testing.T) {
	inEachIsolation(t, func(t *testing.T, h *harness) {
		modest := h.start(script(`echo $$; exec sleep 600`), sized(64*units.MiB))
		bystander := h.printedProcesses(modest, 1)[0]
		exit := h.exit(h.start(script(`(`+hog+`) & sleep 600`), sized(64*units.MiB)))
		words := exit.GetDiagnostics()
		if exit.GetCause() != memoryLimit || !strings.HasPrefix(words, "killed: used ") || !strings.HasSuffix(words, "MiB, limit 64 MiB") {
			t.Error("the exit is", exit)
		}
		if !alive(bystander) || exit.GetPeakMemoryBytes() < 60*units.MiB {
			t.Errorf("bystander alive: %v; peak: %d", alive(bystander), exit.GetPeakMemoryBytes())
		}
	})
}

func TestAProgramIsInItsGroupFromTheStart(t *testing.T) {
	t.Parallel()
	h := newHarness(t, newGroup(t))
	for range 10 {
		id := h.start(&api.LaunchSpec{Argv: []string{"cat", "/proc/self/cgroup"}})
		if h.exit(id); !strings.Contains(h.stdout(id), "/"+id+"\n") {
			t.Fatal("it ran in", h.stdout(id))
		}
	}
}

func TestTheProcessLimitHolds(t *testing.T) {
	t.Parallel()
	h := newHarness(t, newGroup(t))
	exit := h.exit(h.start(script(`i=0; while [ $i -lt 200 ]; do sleep 600 & i=$((i+1)); done`)))
	if exit.GetCode() == 0 || !strings.Contains(exit.GetDiagnostics(), "limit of 64 processes") {
		t.Error("the exit is", exit)
	}
}

func TestTheCPUQuotaHolds(t *testing.T) {
	h := newHarness(t, newGroup(t))
	began := time.Now()
	id := h.start(script(`for i in 1 2 3 4; do (while :; do :; done) & pids="$pids $!"; done; sleep 1; kill $pids; wait; times`))
	h.expect(id, exited, 0, "")
	var minutes, user, system float64
	lines := strings.Split(strings.TrimSpace(h.stdout(id)), "\n")
	_, err := fmt.Sscanf(lines[len(lines)-1], "%fm%fs %fm%fs", &minutes, &user, &minutes, &system)
	// A busy machine can only lower the figure. The slack is for the first and last periods.
	if allowed := time.Since(began).Seconds() + 0.25; err != nil || user+system > allowed || user+system == 0 {
		t.Errorf("one core used %.2f s, want up to %.2f s (%v)", user+system, allowed, err)
	}
}

func TestAFullDiskFailsAContainerWithThatCause(t *testing.T) {
	t.Parallel()
	h := newHarness(t, cgroup.Group{})
	logs := filepath.Dir(filepath.Dir(h.Logs.Dir(h.claims().GetContainerId())))
	for _, dir := range []string{logs, h.Disks.Dirs()[0]} {
		if err := syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=16k"); err != nil {
			t.Skip("no right to mount a small disk:", err)
		}
		t.Cleanup(func() { must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	}
	h.expect(h.start(script(`cat /dev/zero >file 2>&-`)), exited, 1, "is full")
	exit := h.exit(h.start(script(`trap '' PIPE; cat /dev/zero; exit 0`)))
	if exit.GetCause() != nodeFault || !strings.Contains(exit.GetDiagnostics(), "no space left on device") {
		t.Error("the exit is", exit)
	}
	h.expect(h.start(script("true")), exited, 0, "")
}

func TestSubGroupsHaveLimitsOfTheirOwn(t *testing.T) {
	t.Parallel()
	h := newHarness(t, newGroup(t))
	user, program := "owner", filepath.Join(h.Disks.Dirs()[0], "slots")
	if os.Geteuid() == 0 {
		user, h.Accounts.Mapped["ann"] = "ann", "61001:61001"
	}
	self, err := os.ReadFile("/proc/self/exe") // The original may be out of that account's reach.
	must(t, err)
	must(t, os.WriteFile(program, self, 0o500))
	must(t, os.Chmod(program, 0o555))
	id := h.start(&api.LaunchSpec{Argv: []string{program, "slots"}, SubGroups: true}, func(c *api.TokenClaims) { c.User = user })
	if h.expect(id, exited, 0, ""); h.stdout(id) != "the slot ran out of memory: true\n" {
		t.Errorf("got %q", h.stdout(id))
	}
}

func TestMain(m *testing.M) {
	if len(os.Args) != 2 || os.Args[1] != "slots" {
		goleak.VerifyTestMain(m) // It exits.
	}
	if err := overrunASlot(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// overrunASlot is what an executor does with a task that takes too much, inside a container.
func overrunASlot() error {
	own, err := cgroup.Delegated()
	if err != nil {
		return err
	}
	slot := own.Child("slot-0")
	if err := slot.Create(cgroup.Limits{MemoryBytes: 16 * units.MiB}); err != nil {
		return err
	}
	task := exec.Command("tail", "-n", "1", "/dev/zero") //nolint:noctx // The container's end bounds it.
	task.SysProcAttr = new(syscall.SysProcAttr)
	if err := slot.Start(task.SysProcAttr, task.Start); err != nil {
		return err
	}
	fmt.Println("the slot ran out of memory:", task.Wait() != nil && slot.Usage().OutOfMemory)
	return nil
}
