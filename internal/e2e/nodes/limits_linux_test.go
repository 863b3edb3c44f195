package nodes

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// hog holds a block of 300 MiB that nobody reads.
const hog = `dd if=/dev/zero bs=300M count=1 | sleep 600`

func TestTheNodeListSaysWhichIsolationIsInForce(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		want, flags := "process tree", []string{}
		if n.kind == root {
			n.confine(cgroup.Limits{})
		}
		switch {
		case n.service.Unified != "":
			want = "cgroups v2"
		case n.service.Memory != "":
			want = "cgroups v1"
		case os.Geteuid() != 0:
			flags = []string{"--cgroups=false"} // This account may have a delegated cgroup.
		}
		n.start(flags...)
		if list := n.MustRun("node", "list"); !strings.Contains(list, want) {
			t.Errorf("want %q in\n%s", want, list)
		}
		first := n.submit().start(&api.LaunchSpec{Argv: []string{"cat", "/proc/self/cgroup"}})
		if groups := first.output(); strings.Contains(groups, "/"+first.id+"\n") == n.service.IsZero() {
			t.Errorf("under %s, a program starts in\n%s", want, groups)
		}
	})
}

func TestTheMemoryLimitKillsOnlyTheOffender(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start()
		a, small := n.submit(), api.NewResources(1, 64*units.MiB)
		bystander := a.startSized(small, script(waiter)).process()
		exit := a.startSized(small, script(`(setsid sh -c '`+hog+`' &); sleep 600`)).exit()
		if exit.GetCause() != memoryLimit || !regexp.MustCompile(`^killed: used [\d.]+ MiB, limit 64 MiB$`).MatchString(exit.GetDiagnostics()) {
			t.Error("the exit is", exit)
		}
		if !alive(bystander) || exit.GetPeakMemoryBytes() < 60*units.MiB {
			t.Errorf("bystander alive: %v; peak: %d", alive(bystander), exit.GetPeakMemoryBytes())
		}
		// The page cache is not the container's to answer for.
		a.startSized(api.NewResources(1, 16*units.MiB), script(`cat `+n.binary+` >/dev/null`)).output()
	})
}

func TestAContainerWithinItsLimitIsNotBlamedWhenTheNodeRunsOutOfMemory(t *testing.T) {
	onEachKind(t, func(_ *testing.T, n *node) {
		n.confine(cgroup.Limits{MemoryBytes: 200 * units.MiB})
		n.start()
		n.needCgroups()
		greedy := n.submit().startSized(api.NewResources(1, units.GiB), script(`exec dd if=/dev/zero of=/dev/null bs=300M count=1`))
		greedy.expect(nodeFault, 137, "killed within its limit: out of memory on node n1")
	})
}

func TestTheProcessLimitHolds(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start("--max-processes=16")
		n.needCgroups()
		exit := n.submit().start(script(`for i in $(seq 200); do sleep 600 & done`)).exit()
		if exit.GetCode() == 0 || !strings.Contains(exit.GetDiagnostics(), "it had reached the limit of 16 processes") {
			t.Error("the exit is", exit)
		}
	})
}

func TestTheCPULimitHolds(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start()
		if n.needCgroups(); runtime.NumCPU() < 2 {
			t.Skip("one core needs no quota")
		}
		began := time.Now()
		spinner := n.submit().start(script(`for i in 1 2 3; do (while :; do :; done) & pids="$pids $!"; done; sleep 0.6; kill $pids; wait; times`))
		lines := strings.Split(strings.TrimSpace(spinner.output()), "\n")
		var minutes, user, system float64
		_, err := fmt.Sscanf(lines[len(lines)-1], "%fm%fs %fm%fs", &minutes, &user, &minutes, &system)
		// A busy machine can only lower the figure. The slack is for the first and last periods.
		if allowed := time.Since(began).Seconds() + 0.2; err != nil || user+system > allowed {
			t.Errorf("one core used %.2f s, want up to %.2f s (%v)", user+system, allowed, err)
		}
		// So that the test bites on a busy machine too, see what the kernel was told.
		running := n.submit().start(script(waiter))
		running.process()
		group := n.groups()[0].Child(running.id)
		if quota := readFile(group.Unified+"/cpu.max") + readFile(group.CPU+"/cpu.cfs_quota_us"); !strings.HasPrefix(quota, "100000") {
			t.Errorf("the quota is %q", quota)
		}
	})
}

func TestATaskSlotHasALimitOfItsOwn(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start()
		n.needCgroups()
		task := `if [ $BOBBIN_INDEX = 1 ]; then exec dd if=/dev/zero of=/dev/null bs=300M count=1; fi; cat /proc/self/cgroup`
		result := n.Run("run", "--array=1-2", "--memory=32m", "--retries=0", "--num-executors=1", "--executor-cores=2", "--executor-memory=1g", "--", "sh", "-c", task)
		if result.Code == 0 || !strings.Contains(result.Stderr, "32 MiB") || !regexp.MustCompile(`/container_\w+/.*slot`).MatchString(result.Stdout) {
			t.Error(result)
		}
		if kills := n.metric(`exits_total{cause="memory_limit"}`); kills != "0" {
			t.Error("executors killed along with the task:", kills)
		}
	})
}

func TestCapacityIsDetectedWithinTheDaemonsCgroup(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.confine(cgroup.Limits{MemoryBytes: 1000 * units.MiB, CPUQuota: 1})
		n.start("--cores=0", "--memory=0")
		if capacity := n.status().GetInfo().GetCapacity(); capacity.GetCores() != 1 || capacity.GetMemoryBytes() != 900*units.MiB {
			t.Error("the node offers", capacity)
		}
		n.submit().start(script("true")).output()
	})
}

// systemd's Delegate=yes starts a daemon in the very group that it hands over, where v2 allows no limited children.
func TestADaemonAloneInItsCgroupStepsDownIntoALeaf(t *testing.T) {
	needRoot(t)
	t.Parallel()
	n := newNode(t, delegated)
	if n.service.Unified == "" {
		t.Skip("this is a matter of cgroups v2")
	}
	control := n.service.Unified + "/cgroup.subtree_control"
	must(t, errors.Join(n.leaf.Remove(), os.WriteFile(control, []byte("-memory -cpu -pids"), 0), os.Chown(control, daemonUID, -1)))
	n.leaf = n.service
	n.start()
	n.needCgroups()
	running := n.submit().start(script(waiter))
	program := running.process()
	n.end(syscall.SIGKILL)
	n.leaf = n.service.Child("daemon")
	n.restart()
	n.needCgroups()
	program.Signal(syscall.SIGUSR1)
	running.expect(exited, 42, "")
}
