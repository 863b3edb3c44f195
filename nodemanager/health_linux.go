package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/nodemanager/internal/disk"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const (
	recheckInterval   = 2 * time.Second // while the node is out of use
	scriptTimeout     = 30 * time.Second
	scriptOutputBytes = 16 << 10
)

func (n *node) health() *api.NodeHealth {
	return &api.NodeHealth{Problem: *n.problem.Load(), UsedMemoryBytes: n.containers.Load().UsedMemoryBytes}
}

// ready is shown to anyone, so it leaves out what the operator's script said.
func (n *node) ready() error {
	switch {
	case n.tokenKey.Load() == nil:
		return errors.New("not yet registered with the resource manager")
	case *n.problem.Load() != "":
		return errors.New("unhealthy: bobbin node list says why")
	}
	return nil
}

func (n *node) watchHealth(ctx context.Context) {
	for {
		interval := n.config.HealthInterval
		if *n.problem.Load() != "" {
			interval = min(interval, recheckInterval)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(interval):
		case <-n.checkNow:
		}
		if n.checkHealth(ctx); ctx.Err() == nil {
			n.tracker.SetHealth(n.health())
		}
	}
}

func (n *node) checkHealth(ctx context.Context) {
	reserve := int64(n.config.DiskReserve)
	err := disk.Check(n.store.dir, reserve)
	if err != nil {
		// The cache, and logs past their limit, are all that the node may give up by itself.
		n.files.Purge()
		n.sweepNow.ring()
		err = disk.Check(n.store.dir, reserve)
	}
	bad, workErr := n.disks.Check()
	n.metrics.badDisks.Set(float64(bad))
	if err == nil {
		err = workErr
	}
	if err == nil && n.config.HealthScript != "" {
		err = runHealthScript(ctx, n.config.HealthScript, scriptTimeout)
	}
	var problem string
	if err != nil {
		problem = api.ClipDiagnostics(err.Error())
	}
	if before := n.problem.Swap(&problem); problem != "" && (before == nil || *before == "") {
		n.log.Warn("the node is unhealthy", "problem", problem)
	} else if problem == "" && before != nil && *before != "" {
		n.log.Info("the node is healthy again")
	}
}

// runHealthScript fails if the script prints a line that begins with ERROR, as YARN's do, or if it fails or hangs.
func runHealthScript(ctx context.Context, path string, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	output := &head{limit: scriptOutputBytes}
	command := exec.CommandContext(ctx, path)
	command.Stdout, command.Stderr, command.WaitDelay = output, output, time.Second
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	err := command.Run()
	for line := range strings.Lines(output.String()) {
		if strings.HasPrefix(line, "ERROR") {
			return fmt.Errorf("health script: %.300s", strings.TrimSpace(line))
		}
	}
	switch first, _, _ := strings.Cut(strings.TrimSpace(output.String()), "\n"); {
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("health script: no answer in %v", timeout)
	case first != "":
		return fmt.Errorf("health script: %.300s (%w)", strings.TrimSpace(first), err)
	default:
		return fmt.Errorf("health script: %w", err)
	}
}

// head keeps the start of what is written to it.
type head struct {
	text  strings.Builder
	limit int
}

func (h *head) Write(data []byte) (int, error) {
	h.text.Write(data[:min(len(data), h.limit-h.text.Len())])
	return len(data), nil
}

func (h *head) String() string { return h.text.String() }
