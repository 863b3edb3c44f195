package nodes

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

const envInNamespaces = "BOBBIN_TEST_IN_NAMESPACES"

// onEachKindApart is onEachKind with pids and mounts of the test's own for each kind. It starts
// the test binary again, under a shell that reaps orphans as init would.
func onEachKindApart(t *testing.T, test func(*testing.T, *node)) {
	if inside := os.Getenv(envInNamespaces); inside != "" {
		must(t, syscall.Mount("proc", "/proc", "proc", 0, ""))
		test(t, newNode(t, kind(inside)))
		return
	}
	needRoot(t)
	t.Parallel()
	testcluster.Bobbin(t)
	self, err := os.Executable()
	must(t, err)
	only := "-test.run=^" + t.Name() + "$"
	together(t, []kind{root, user}, func(t *testing.T, kind kind) {
		again := exec.CommandContext(t.Context(), "sh", "-c", `"$@"; exit $?`, "init", self, "-test.v", only)
		again.Env = append(os.Environ(), envInNamespaces+"="+string(kind), testcluster.EnvPrograms+"="+testcluster.Programs())
		again.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS}
		if output, err := again.CombinedOutput(); again.Process == nil {
			t.Skip("no right to make namespaces:", err)
		} else if err != nil || !strings.Contains(string(output), "--- PASS") {
			t.Fatalf("%v\n%s", err, output)
		}
	})
}

// takePid starts a bystander of the daemon's account, with a given pid if no thread gets there first.
func (n *node) takePid(pid int) proc.ID {
	bystander := exec.CommandContext(n.t.Context(), "sleep", "600")
	bystander.SysProcAttr = &syscall.SysProcAttr{Credential: n.command().SysProcAttr.Credential}
	must(n.t, os.WriteFile("/proc/sys/kernel/ns_last_pid", fmt.Append(nil, pid-1), 0))
	must(n.t, bystander.Start())
	n.t.Cleanup(func() { _ = bystander.Wait() })
	p, err := proc.Find(bystander.Process.Pid)
	must(n.t, err)
	return p.ID
}

func TestAReusedPidIsNeverSignalled(t *testing.T) {
	onEachKindApart(t, func(t *testing.T, n *node) {
		n.start()
		a := n.submit()
		testcluster.Eventually(t, "both pids to be reused", func() bool {
			c := a.start(script(`echo $PPID; echo $$; exec sleep 600`))
			old, reused := c.processes(2), true
			n.end(syscall.SIGKILL)
			for _, id := range old {
				id.Signal(syscall.SIGKILL)
				testcluster.Eventually(t, "a free pid", func() bool { return syscall.Kill(id.PID, 0) != nil })
			}
			var heirs []proc.ID
			for _, id := range old {
				heir := n.takePid(id.PID)
				heirs, reused = append(heirs, heir), reused && heir.PID == id.PID
			}
			n.restart()
			if c.expect(nodeFault, -1, "its supervisor died"); !alive(heirs[0]) || !alive(heirs[1]) {
				t.Fatal("a bystander was killed")
			}
			return reused
		})
	})
}

// After a reboot, a stranger can have a container's pid and even its start time. Here the
// container's own processes play that part.
func TestARebootIsToldApartFromARestart(t *testing.T) {
	onEachKindApart(t, func(t *testing.T, n *node) {
		n.start("--cgroups=false") // They would not outlive a real reboot.
		a := n.submit()
		file := a.upload("data", []byte("content"))
		c := a.start(script(`echo $PPID; echo $$; exec sleep 600`, file))
		strangers := c.processes(2)
		n.end(syscall.SIGKILL)
		must(t, syscall.Mount(n.WriteFile("boot_id", "another boot\n"), "/proc/sys/kernel/random/boot_id", "", syscall.MS_BIND, ""))
		n.restart()
		if c.expect(nodeLost, -1, "node n1 rebooted"); !alive(strangers[0]) || !alive(strangers[1]) {
			t.Error("a process of the new boot was killed")
		}
		if a.start(script("cat data", file)).expectOutput("content"); n.metric("cache_fetches_total") != "1" {
			t.Error("a file that was never synced was trusted after the reboot")
		}
	})
}
