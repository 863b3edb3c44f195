package cgroup

// These two read one file each, for a group that is checked after every short command.

// Occupied reports whether any process is in the group itself.
func (g Group) Occupied() bool { return read(g.Unified+g.Memory, "cgroup.procs") != "" }

// MemoryKills counts the members that the kernel has killed for want of memory.
func (g Group) MemoryKills() int64 {
	return counter(g.Unified, "memory.events", "oom_kill") + counter(g.Memory, "memory.oom_control", "oom_kill")
}
