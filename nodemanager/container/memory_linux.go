package container

import (
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/lifecycle"
	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/internal/sleep"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// watchMemory samples every container. Without cgroups, that is what enforces the limit.
func (m *Manager) watchMemory() {
	interval := time.Second
	if m.Group.IsZero() {
		interval = 200 * time.Millisecond
	}
	for pause := interval; sleep.For(m.ctx, pause) == nil; {
		began := time.Now()
		table := sync.OnceValue(proc.Scan)
		for _, c := range m.all() {
			c.sampleMemory(table)
		}
		// On a machine with very many processes, spend at most a twentieth of a core.
		pause = min(max(interval, 20*time.Since(began)), 3*time.Second)
	}
}

func (c *container) sampleMemory(table func() proc.Table) {
	supervisor := c.supervisor.Load()
	if supervisor == nil {
		return
	}
	limit := c.Claims.GetSize().GetMemoryBytes()
	usage := c.Group.Usage()
	used, over := usage.MemoryBytes, usage.OutOfMemory // On v1 the kernel kills one process, and we the rest.
	if c.Group.IsZero() {
		used = proc.TreeBytes(table().Descendants(*supervisor), limit)
		over = limit > 0 && used > limit
	}
	if c.supervisor.Load() != supervisor {
		return // The supervisor may have moved on to another container.
	}
	c.memoryBytes.Store(used)
	peak := max(used, usage.PeakMemoryBytes, c.peakMemoryBytes.Load())
	c.peakMemoryBytes.Store(peak)
	if over {
		c.post(lifecycle.StopRequested{Reason: &api.Exit{Cause: api.ExitCause_EXIT_CAUSE_MEMORY_LIMIT, Diagnostics: c.overLimit(max(peak, limit))}})
	}
}
