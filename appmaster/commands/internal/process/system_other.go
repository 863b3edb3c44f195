//go:build !linux

package process

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
)

func openPipe(ends []int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	err := syscall.Pipe(ends)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	return err
}

func startIn(_ *cgroup.Slot, _ *syscall.SysProcAttr, start func() error) error { return start() }

// Without Linux's process table, only the process group is followed.
type stray struct{ PID int }

func (stray) Signal(syscall.Signal) {}

func descendants(int) []stray { return nil }

func usesMoreThan(leader int, limit int64) bool {
	table, _ := exec.Command("ps", "-A", "-o", "pgid=", "-o", "rss=").Output()
	for line := range strings.Lines(string(table)) {
		var group, kib int64
		if _, err := fmt.Sscan(line, &group, &kib); err == nil && group == int64(leader) {
			limit -= kib << 10
		}
	}
	return limit < 0
}
