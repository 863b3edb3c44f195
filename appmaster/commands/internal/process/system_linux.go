package process

import (
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/proc"
)

func openPipe(ends []int) error { return syscall.Pipe2(ends, syscall.O_CLOEXEC) }

func startIn(group *cgroup.Slot, attr *syscall.SysProcAttr, start func() error) error {
	return group.Start(attr, start)
}

type stray = proc.ID

// family lists a command's process group and all that descends from it.
func family(leader int) (members []proc.Process) {
	table, seen := proc.Scan(), map[int]bool{}
	for _, children := range table {
		for _, p := range children {
			if group, _ := syscall.Getpgid(p.PID); group != leader || seen[p.PID] {
				continue
			}
			for _, member := range append(table.Descendants(p.ID), p) {
				if !seen[member.PID] {
					seen[member.PID], members = true, append(members, member)
				}
			}
		}
	}
	return members
}

func descendants(leader int) (found []stray) {
	for _, p := range family(leader) {
		found = append(found, p.ID)
	}
	return found
}

func usesMoreThan(leader int, limit int64) bool { return proc.TreeBytes(family(leader), limit) > limit }
