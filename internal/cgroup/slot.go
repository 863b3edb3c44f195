package cgroup

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
)

// Slot is a group that one short command after another runs in. It keeps open the files
// that each of them needs, which take longer to open than to use. The zero Slot is for no group.
type Slot struct {
	Group
	// enter and leave are v1's lists of threads: the slot's, and those of this process's own group.
	enter, leave []*os.File
	// Either of these is nil if the kernel lacks it.
	members, memoryEvents *os.File
}

// OpenSlot makes the group.
func (g Group) OpenSlot(limits Limits) (Slot, error) {
	s := Slot{Group: g}
	err := g.Create(limits)
	if err != nil || g.IsZero() {
		return s, err
	}
	if dir := g.Unified + g.Pids; dir != "" {
		s.members, _ = os.Open(filepath.Join(dir, "pids.current"))
	}
	if g.Unified != "" {
		s.memoryEvents, _ = os.Open(filepath.Join(g.Unified, "memory.events"))
		return s, nil
	}
	s.memoryEvents, _ = os.Open(filepath.Join(g.Memory, "memory.oom_control"))
	if s.enter, err = g.openThreadLists(); err == nil {
		s.leave, err = Own().openThreadLists()
	}
	if err != nil {
		return Slot{}, errors.Join(err, s.Close())
	}
	return s, nil
}

func (g Group) openThreadLists() (files []*os.File, err error) {
	for _, dir := range g.dirs() {
		file, err := os.OpenFile(filepath.Join(dir, "tasks"), os.O_WRONLY, 0)
		if err != nil {
			return files, err
		}
		files = append(files, file)
	}
	return files, nil
}

// Close removes the group, which must hold no process.
func (s *Slot) Close() error {
	for _, files := range [][]*os.File{s.enter, s.leave, {s.members, s.memoryEvents}} {
		for _, file := range files {
			_ = file.Close()
		}
	}
	return s.Remove()
}

// Occupied reports whether any process is in the group.
func (s *Slot) Occupied() bool {
	// The count includes zombies, so only the list can say that there is something to kill.
	return !s.IsZero() && reread(s.members, "") != "0" && len(s.Processes()) > 0
}

// MemoryKills counts the members that the kernel has killed for want of memory.
func (s *Slot) MemoryKills() int64 { return number(reread(s.memoryEvents, "oom_kill ")) }

// reread returns the rest of the first line that begins with the prefix.
func reread(file *os.File, prefix string) string {
	var buffer [512]byte
	n, _ := file.ReadAt(buffer[:], 0)
	for line := range bytes.Lines(buffer[:n]) {
		if rest, found := bytes.CutPrefix(line, []byte(prefix)); found {
			return string(bytes.TrimSpace(rest))
		}
	}
	return ""
}
