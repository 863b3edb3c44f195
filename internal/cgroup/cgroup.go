// Package cgroup limits and measures groups of processes, on cgroups v1 and v2 alike.
package cgroup

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Env is the variable in which a container that may make sub-groups finds its own group.
const Env = "BOBBIN_CGROUP"

// Group names one cgroup by its folders. The zero Group stands for none: it
// limits nothing, and every method accepts it.
type Group struct {
	Unified string `json:"unified,omitempty"` // v2

	// v1 has a hierarchy per controller. Only Memory is always set.
	Memory string `json:"memory,omitempty"`
	CPU    string `json:"cpu,omitempty"`
	Pids   string `json:"pids,omitempty"`
}

// Limits bounds a group. A zero field is no bound.
type Limits struct {
	MemoryBytes int64
	Processes   int64 // threads count too
	CPUWeight   int64 // in cores: the group's share when the processors are contended
	CPUQuota    int64 // in cores: the most that it gets even when they are idle
}

// Delegated returns the group under which this process may make sub-groups, if it was given one.
func Delegated() (g Group, err error) {
	if text := os.Getenv(Env); text != "" {
		err = json.Unmarshal([]byte(text), &g)
	}
	return g, err
}

// String is the value for Env.
func (g Group) String() string {
	text, _ := json.Marshal(g) //nolint:errchkjson // Strings always encode.
	return string(text)
}

// IsZero reports whether g stands for no group.
func (g Group) IsZero() bool { return g == Group{} }

// Child names a group below g, without making it.
func (g Group) Child(name string) Group {
	return g.mapped(func(dir string) string { return filepath.Join(dir, name) })
}

func (g Group) mapped(f func(dir string) string) Group {
	for _, dir := range []*string{&g.Unified, &g.Memory, &g.CPU, &g.Pids} {
		if *dir != "" {
			*dir = f(*dir)
		}
	}
	return g
}

// dirs lists each folder once, although v1 controllers may share a hierarchy.
func (g Group) dirs() []string {
	dirs := []string{g.Unified, g.Memory, g.CPU, g.Pids}
	slices.Sort(dirs)
	return slices.DeleteFunc(slices.Compact(dirs), func(dir string) bool { return dir == "" })
}

const cpuPeriodMicros = 100_000

// setting is one write to a control file. An optional one depends on how the kernel was built.
type setting struct {
	dir, file string
	value     int64
	optional  bool
}

func (g Group) settings(l Limits) (all []setting) {
	add := func(limit int64, settings ...setting) {
		if limit > 0 && settings[0].dir != "" {
			all = append(all, settings...)
		}
	}
	add(l.MemoryBytes,
		setting{g.Unified, "memory.max", l.MemoryBytes, false},
		setting{g.Unified, "memory.swap.max", 0, true},
		setting{g.Unified, "memory.oom.group", 1, true})
	add(l.Processes, setting{g.Unified, "pids.max", l.Processes, true})
	add(l.CPUWeight, setting{g.Unified, "cpu.weight", min(l.CPUWeight*40, 10_000), true})
	add(l.CPUQuota, setting{g.Unified, "cpu.max", l.CPUQuota * cpuPeriodMicros, true})

	add(l.MemoryBytes,
		setting{g.Memory, "memory.limit_in_bytes", l.MemoryBytes, false},
		setting{g.Memory, "memory.memsw.limit_in_bytes", l.MemoryBytes, true})
	add(l.Processes, setting{g.Pids, "pids.max", l.Processes, false})
	add(l.CPUWeight, setting{g.CPU, "cpu.shares", l.CPUWeight * 1024, false})
	add(l.CPUQuota, setting{g.CPU, "cpu.cfs_quota_us", l.CPUQuota * cpuPeriodMicros, true})
	return all
}

// Create makes the group, if need be, and sets its limits.
func (g Group) Create(limits Limits) error {
	for _, dir := range g.dirs() {
		if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, os.ErrExist) {
			return err
		}
	}
	for _, s := range g.settings(limits) {
		err := write(s.dir, s.file, strconv.FormatInt(s.value, 10))
		if err != nil && (!s.optional || !errors.Is(err, os.ErrNotExist)) {
			return err
		}
	}
	return nil
}

// Delegate lets an account make sub-groups of g, whose own limits stay out of its reach.
// It returns the group for the first process to start in.
func (g Group) Delegate(uid, gid int) (Group, error) {
	for _, dir := range g.dirs() {
		for _, file := range []string{".", "cgroup.procs", "tasks"} {
			if err := os.Chown(filepath.Join(dir, file), uid, gid); err != nil && !errors.Is(err, os.ErrNotExist) {
				return Group{}, err
			}
		}
	}
	if g.Unified == "" {
		return g, nil
	}
	if err := enableControllers(g.Unified); err != nil {
		return Group{}, err
	}
	leaf := g.Child("main") // v2 allows processes in leaves alone
	return leaf, leaf.Create(Limits{})
}

// enableControllers offers the children of a v2 group the controllers that limits need.
func enableControllers(dir string) error {
	available := strings.Fields(read(dir, "cgroup.controllers"))
	if !slices.Contains(available, "memory") {
		return fmt.Errorf("%s has no memory controller", dir)
	}
	enabled := strings.Fields(read(dir, "cgroup.subtree_control"))
	for _, name := range []string{"memory", "cpu", "pids"} {
		if slices.Contains(available, name) && !slices.Contains(enabled, name) {
			if err := write(dir, "cgroup.subtree_control", "+"+name); err != nil {
				return err
			}
		}
	}
	return nil
}

// Processes lists the members of the group and of its sub-groups.
func (g Group) Processes() (pids []int) {
	for _, dir := range subtree(g.Unified + g.Memory) {
		for _, field := range strings.Fields(read(dir, "cgroup.procs")) {
			pids = append(pids, int(number(field)))
		}
	}
	return pids
}

// StopForks keeps the group from growing for good, so that killing its members one by one ends.
func (g Group) StopForks() {
	if dir := g.Unified + g.Pids; dir != "" {
		_ = write(dir, "pids.max", "0") // Without the controller, the caller just takes more rounds.
	}
}

// Remove deletes the group and its sub-groups, which must hold no process.
func (g Group) Remove() error {
	var errs []error
	for _, top := range g.dirs() {
		if err := os.Remove(top); err == nil || errors.Is(err, os.ErrNotExist) {
			continue
		}
		for _, dir := range slices.Backward(subtree(top)) {
			if err := os.Remove(dir); !errors.Is(err, os.ErrNotExist) {
				errs = append(errs, err)
			}
		}
	}
	return errors.Join(errs...)
}

// subtree lists a folder and those below it, parents first.
func subtree(top string) (dirs []string) {
	_ = filepath.WalkDir(top, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil // Groups may vanish during the walk.
	})
	return dirs
}

func write(dir, file, value string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value)
	return errors.Join(err, f.Close())
}

func read(dir, file string) string {
	if dir == "" {
		return ""
	}
	content, _ := os.ReadFile(filepath.Join(dir, file))
	return strings.TrimSpace(string(content))
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// counter reads one line of a file of "key value" lines.
func counter(dir, file, key string) int64 {
	for line := range strings.SplitSeq(read(dir, file), "\n") {
		if value, found := strings.CutPrefix(line, key+" "); found {
			return number(value)
		}
	}
	return 0
}
