package container

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/bobbin-cluster/bobbin/internal/lifecycle"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/disk"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/supervisor"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// explain puts a program's outcome, and what its cgroup saw, into words.
func (c *container) explain(outcome *supervisor.Outcome) lifecycle.Finished {
	usage := c.Group.Usage()
	exit := &api.Exit{Code: int32(outcome.Code), PeakMemoryBytes: max(usage.PeakMemoryBytes, c.peakMemoryBytes.Load())}
	switch {
	case usage.OutOfMemory:
		exit.Cause = api.ExitCause_EXIT_CAUSE_MEMORY_LIMIT
		exit.Diagnostics = c.overLimit(max(exit.GetPeakMemoryBytes(), c.Claims.GetSize().GetMemoryBytes()))
	case outcome.Fault != "":
		exit.Cause, exit.Diagnostics = api.ExitCause_EXIT_CAUSE_NODE_FAULT, c.m.here(outcome.Fault)
	case outcome.NotStarted != "":
		exit.Cause, exit.Diagnostics = api.ExitCause_EXIT_CAUSE_LAUNCH_FAILED, c.m.here(outcome.NotStarted)
	case outcome.Interrupted: // The reason for our own stop, if it was one, replaces this.
		exit.Cause, exit.Diagnostics = api.ExitCause_EXIT_CAUSE_NODE_FAULT, c.m.here("its supervisor was told to stop")
	case usage.Starved && outcome.Code != 0:
		exit.Cause, exit.Diagnostics = api.ExitCause_EXIT_CAUSE_NODE_FAULT, c.m.here("killed within its limit: out of memory")
	case outcome.Signal != 0:
		exit.Diagnostics = fmt.Sprintf("ended by %s (%v)", unix.SignalName(outcome.Signal), outcome.Signal)
	case outcome.Code != 0:
		exit.Diagnostics = fmt.Sprintf("exited with code %d", outcome.Code)
	}
	if usage.OutOfProcesses && outcome.Code != 0 && !outcome.Interrupted {
		exit.Diagnostics += fmt.Sprintf("; it had reached the limit of %d processes and threads", c.m.MaxProcesses)
	}
	if outcome.Code != 0 && exit.GetCause() == api.ExitCause_EXIT_CAUSE_EXITED {
		if err := disk.Check(filepath.Dir(c.Dir), units.MiB); err != nil { // The program may not have said so.
			exit.Diagnostics += "; " + c.m.here(err.Error())
		}
	}
	return lifecycle.Finished{Exit: exit, Interrupted: outcome.Interrupted}
}

func (c *container) overLimit(usedBytes int64) string {
	return fmt.Sprintf("killed: used %s, limit %s", units.FormatSize(usedBytes), units.FormatSize(c.Claims.GetSize().GetMemoryBytes()))
}
