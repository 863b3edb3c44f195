package cgroup

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Own returns the group that this process is in: the zero Group if no hierarchy has a memory controller.
func Own() Group { return locate(read("/proc/self", "cgroup"), read("/proc/self", "mountinfo")) }

// locate matches a process's memberships with its mounts. The memory controller decides the version.
func locate(memberships, mounts string) Group {
	folder := func(controller string) string {
		for line := range strings.SplitSeq(memberships, "\n") {
			fields := strings.SplitN(line, ":", 3)
			if len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), controller) {
				return mounted(mounts, controller, fields[2])
			}
		}
		return ""
	}
	if memory := folder("memory"); memory != "" {
		return Group{Memory: memory, CPU: folder("cpu"), Pids: folder("pids")}
	}
	return Group{Unified: folder("")}
}

// mounted finds the folder of a path in a controller's hierarchy. No controller means v2.
func mounted(mounts, controller, path string) string {
	for line := range strings.SplitSeq(mounts, "\n") {
		before, after, _ := strings.Cut(line, " - ")
		mount, filesystem := strings.Fields(before), strings.Fields(after)
		if len(mount) < 5 || len(filesystem) < 3 {
			continue
		}
		matches := filesystem[0] == "cgroup2"
		if controller != "" {
			matches = filesystem[0] == "cgroup" && slices.Contains(strings.Split(filesystem[2], ","), controller)
		}
		if below, err := filepath.Rel(mount[3], path); matches && err == nil && filepath.IsLocal(below) {
			return filepath.Join(mount[4], below)
		}
	}
	return ""
}

// Bounds returns the tightest memory limit and CPU quota of a group and its ancestors.
// The quota is rounded up to whole cores.
func (g Group) Bounds() (bounds Limits) {
	tighten := func(bound *int64, value int64) {
		if value > 0 && (*bound == 0 || value < *bound) {
			*bound = value
		}
	}
	for _, dir := range g.dirs() {
		for ; isGroup(dir); dir = filepath.Dir(dir) {
			tighten(&bounds.MemoryBytes, number(read(dir, "memory.max")+read(dir, "memory.limit_in_bytes")))
			quota, period, unified := strings.Cut(read(dir, "cpu.max"), " ")
			if !unified {
				quota, period = read(dir, "cpu.cfs_quota_us"), read(dir, "cpu.cfs_period_us")
			}
			if quota, period := number(quota), number(period); quota > 0 && period > 0 {
				tighten(&bounds.CPUQuota, (quota+period-1)/period)
			}
		}
	}
	return bounds
}

func isGroup(dir string) bool {
	_, err := os.Stat(filepath.Join(dir, "cgroup.procs"))
	return err == nil
}

// NewRoot makes a group, next to this process, under which it can make limited groups.
func NewRoot(name string) (Group, error) {
	own := Own()
	switch {
	case own.IsZero():
		return Group{}, errors.New("no cgroup hierarchy is mounted")
	case own.Unified == "":
		return newRootUnder(own, name)
	}
	// A v2 group that holds processes cannot have limited children. So the root is our sibling,
	// or, if only our own group is ours to change, we step down into a leaf beside it.
	if parent := own.mapped(filepath.Dir); isGroup(parent.Unified) {
		if root, err := newRootUnder(parent, name); err == nil {
			return root, nil
		}
	}
	root, err := newRootUnder(own, name)
	if alone := len(strings.Fields(read(own.Unified, "cgroup.procs"))) == 1; err == nil || !alone {
		return root, err
	}
	leaf := own.Child("daemon")
	if err := leaf.Create(Limits{}); err != nil {
		return Group{}, err
	}
	if err := write(leaf.Unified, "cgroup.procs", "0"); err != nil {
		return Group{}, err
	}
	return newRootUnder(own, name)
}

func newRootUnder(parent Group, name string) (Group, error) {
	root := parent.Child(name)
	err := root.Create(Limits{})
	if err == nil && root.Unified != "" {
		if err = enableControllers(parent.Unified); err == nil {
			err = enableControllers(root.Unified)
		}
	}
	if err != nil {
		for _, dir := range root.dirs() {
			_ = os.Remove(dir) // It may never have been made.
		}
		return Group{}, err
	}
	return root, nil
}
