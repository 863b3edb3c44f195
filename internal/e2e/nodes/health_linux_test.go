package nodes

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

func TestN2AnUnhealthyNodeSaysWhyAndGetsNoContainers(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start("--health-interval=50ms", "--health-script", n.program("check", "#!/bin/sh\ncat "+n.WriteFile("verdict", "")))
		a := n.submit()
		running := a.start(script(waiter)).process()
		n.WriteFile("verdict", "ERROR the fan is off\n")
		n.await("the fan is off", "node", "list")
		a.ask(nil)
		n.await("the fan is off", "why", a.id)
		if len(n.status().GetContainers()) != 1 || !alive(running) || n.metric("healthy") != "0" {
			t.Error("the node is", n.status())
		}
		n.WriteFile("verdict", "")
		a.launch(script("true")).output()
	})
}

func TestN2ABadDiskIsLeftUnusedUntilItIsMended(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		disks := []string{filepath.Join(n.shared, "a"), filepath.Join(n.shared, "b")}
		n.WriteFile("shared/a", "a file, where a folder should be")
		n.start("--disk", disks[0], "--disk", disks[1], "--health-interval=1h")
		a := n.submit()
		expectUse := func(disk string) {
			t.Helper()
			for range 2 {
				if dir := a.start(script("pwd")).output(); !strings.HasPrefix(dir, disk+"/") {
					t.Error("a container ran in", dir)
				}
			}
		}
		if expectUse(disks[1]); n.metric("bad_disks") != "1" {
			t.Error("bad disks:", n.metric("bad_disks"))
		}

		// The container that finds the last disk gone is not to blame, and no other follows it.
		must(t, os.Rename(disks[1], disks[1]+".gone"))
		n.WriteFile("shared/b", "")
		a.start(script("true")).expect(nodeFault, -1, disks[1])
		n.await("disk "+disks[0], "node", "list")

		must(t, os.Remove(disks[0]))
		expectUse(disks[0])
	})
}

// mount makes a disk of 4 MiB that any account can write to.
func (n *node) mount(dir string) {
	must(n.t, os.MkdirAll(dir, 0o755))
	must(n.t, syscall.Mount("tmpfs", dir, "tmpfs", 0, "size=4m,mode=0777"))
	n.t.Cleanup(func() { must(n.t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
}

func TestN2AFullOrReadOnlyDiskIsLeftUnused(t *testing.T) {
	onEachKindApart(t, func(t *testing.T, n *node) {
		disk := filepath.Join(n.shared, "disk")
		n.mount(disk)
		n.start("--disk", disk, "--health-interval=50ms")
		a := n.submit()
		filler := n.WriteFile("shared/disk/filler", strings.Repeat("x", 4*units.MiB-64*units.KiB))
		n.await("is full", "node", "list")
		a.ask(nil)
		n.await("is full", "why", a.id)
		must(t, os.Remove(filler))
		a.launch(script("true")).output()

		testcluster.Eventually(t, "a read-only disk", func() bool { return syscall.Mount("", disk, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, "") == nil })
		n.await("read-only file system", "node", "list")
	})
}

func TestAFullDiskFailsTheContainerThatMeetsIt(t *testing.T) {
	onEachKindApart(t, func(t *testing.T, n *node) {
		n.mount(n.dir)
		n.start("--health-interval=1h")
		a := n.submit()
		bystander := a.start(script(waiter))
		program := bystander.process()

		a.start(script(`cat /dev/zero >file 2>&-`)).expect(exited, 1, "is full")
		testcluster.Eventually(t, "the file's removal", func() bool {
			left, _ := filepath.Glob(n.dir + "/work/*/file")
			return len(left) == 0
		})
		a.start(script("true", a.upload("large", make([]byte, 5*units.MiB)))).expect(nodeFault, -1, "no space left on device")
		program.Signal(syscall.SIGUSR1)
		bystander.expect(exited, 42, "")

		exit := a.start(script(`trap '' PIPE; cat /dev/zero; exit 0`)).exit()
		if exit.GetCause() != nodeFault || !strings.Contains(exit.GetDiagnostics(), "no space left on device") {
			t.Error("the exit is", exit)
		}
		// Nothing but its logs fills the disk now, and those are the node's to give up.
		a.start(script("echo room")).expectOutput("room\n")
	})
}

// limitDescriptors sets the daemon's soft limit, and returns what it was.
func (n *node) limitDescriptors(count uint64) uint64 {
	if as := n.daemon.SysProcAttr.Credential; as != nil { // Root in a container may limit only its own account.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		setRealIDs := func(id uint32) {
			for _, call := range []uintptr{unix.SYS_SETRESGID, unix.SYS_SETRESUID} {
				_, _, _ = unix.RawSyscall(call, uintptr(id), 0, 0) // For this thread alone. Prlimit reports a failure.
			}
		}
		setRealIDs(as.Uid)
		defer setRealIDs(0)
	}
	var before unix.Rlimit
	must(n.t, unix.Prlimit(n.daemon.Process.Pid, unix.RLIMIT_NOFILE, nil, &before))
	must(n.t, unix.Prlimit(n.daemon.Process.Pid, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: count, Max: before.Max}, nil))
	return before.Cur
}

func TestRunningOutOfDescriptorsFailsNewContainersAlone(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start("--health-interval=1h")
		a := n.submit()
		running := a.start(script("touch file; " + waiter))
		program := running.process()
		before := n.limitDescriptors(3)
		a.start(script("true")).expect(nodeFault, -1, "too many open files")
		n.await("too many open files", "node", "list")
		program.Signal(syscall.SIGUSR1)
		running.expect(exited, 42, "")
		n.limitDescriptors(before)
		a.start(script("true")).output()
		testcluster.Eventually(t, "a clean node", func() bool { return len(n.leftovers()) == 0 })
	})
}
