package cgroup

import (
	"os"
	"runtime"
	"sync"
	"syscall"
)

// Start calls start, which must create one process with attr, such that the process is in the
// group from its first instruction.
func (g Group) Start(attr *syscall.SysProcAttr, start func() error) error {
	switch {
	case g.IsZero():
		return start()
	case g.Unified == "":
		done := make(chan error, 1)
		go g.startFromThread(start, done)
		return <-done
	}
	dir, err := os.Open(g.Unified)
	if err != nil {
		return err
	}
	defer dir.Close()
	attr.UseCgroupFD, attr.CgroupFD = true, int(dir.Fd())
	return start()
}

var home = sync.OnceValue(Own)

// startFromThread relies on v1 placing single threads: one joins the group, forks, and leaves.
// That needs no helper process, nor the system-wide lock that moving a whole process takes.
func (g Group) startFromThread(start func() error, done chan<- error) {
	runtime.LockOSThread()
	if syscall.Gettid() == os.Getpid() {
		// The main thread would take the process's memory charges along. Holding it here
		// forces the second try onto another.
		defer runtime.UnlockOSThread()
		other := make(chan error, 1)
		go g.startFromThread(start, other)
		done <- <-other
		return
	}
	back := home()
	err := g.admitThread()
	if err == nil {
		err = start()
	}
	if back.admitThread() == nil { // Otherwise the thread stays locked, and ends with this goroutine.
		runtime.UnlockOSThread()
	}
	done <- err
}

func (g Group) admitThread() error {
	for _, dir := range g.dirs() {
		if err := write(dir, "tasks", "0"); err != nil {
			return err
		}
	}
	return nil
}
