package cgroup

// Usage is what a group has consumed.
type Usage struct {
	MemoryBytes     int64
	PeakMemoryBytes int64
	OutOfMemory     bool // the kernel killed a process at the group's memory limit
	Starved         bool // it killed one within that limit, as the machine or a group above had run out
	OutOfProcesses  bool // a fork was refused at the process limit
}

// Usage reads the group's counters. Those that the kernel lacks read as zero.
func (g Group) Usage() Usage {
	if dir := g.Unified; dir != "" {
		killed := counter(dir, "memory.events", "oom_kill") > 0
		return Usage{
			MemoryBytes:     number(read(dir, "memory.current")),
			PeakMemoryBytes: number(read(dir, "memory.peak")),
			// The local count leaves out sub-groups that met limits of their own.
			OutOfMemory:    killed && counter(dir, "memory.events.local", "oom") > 0,
			Starved:        killed && counter(dir, "memory.events", "oom") == 0,
			OutOfProcesses: counter(dir, "pids.events", "max") > 0,
		}
	}
	usage := Usage{
		MemoryBytes:     number(read(g.Memory, "memory.usage_in_bytes")),
		PeakMemoryBytes: number(read(g.Memory, "memory.max_usage_in_bytes")),
		OutOfProcesses:  counter(g.Pids, "pids.events", "max") > 0,
	}
	if counter(g.Memory, "memory.oom_control", "oom_kill") > 0 {
		// v1 counts kills whatever their cause. The charge that met a limit was a few pages short of it at most.
		const slackBytes = 1 << 20
		peak := max(usage.PeakMemoryBytes, number(read(g.Memory, "memory.memsw.max_usage_in_bytes")))
		usage.OutOfMemory = peak >= number(read(g.Memory, "memory.limit_in_bytes"))-slackBytes
		usage.Starved = !usage.OutOfMemory
	}
	return usage
}
