package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/prometheus/procfs"

	"github.com/bobbin-cluster/bobbin/cmd/bench/internal/load"
	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/devcluster"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// A cluster is real daemons with default settings, and the admin's connection to them.
type cluster struct {
	*devcluster.Cluster
	admin *client.Client
	run   *run
}

// cluster starts daemons that last until the run ends.
func (r *run) cluster(options devcluster.Options) (_ *cluster, err error) {
	if options.Binary, err = r.program("bobbin"); err != nil {
		return nil, err
	}
	options.Dir, options.Attached = filepath.Join(r.dir, "cluster"), true
	dev, err := devcluster.Up(r.ctx, options)
	if err != nil {
		return nil, err
	}
	r.cleanup(func() { _ = dev.Down(context.WithoutCancel(r.ctx)) })
	admin, err := client.Connect(client.Options{Profile: dev.Profile()})
	if err != nil {
		return nil, err
	}
	r.cleanup(func() { _ = admin.Close() })
	return &cluster{dev, admin, r}, nil
}

// managers returns the managers, the leader first.
func (c *cluster) managers() ([]devcluster.Status, error) {
	managers := slices.DeleteFunc(c.Status(c.run.ctx), func(d devcluster.Status) bool { return d.Role != devcluster.Manager })
	at := slices.IndexFunc(managers, func(d devcluster.Status) bool { return d.Leader })
	if at < 0 {
		return nil, errors.New("no manager leads")
	}
	managers[0], managers[at] = managers[at], managers[0]
	return managers, nil
}

// simulator returns a load simulator for the cluster.
func (c *cluster) simulator() (*load.Simulator, error) {
	managers, err := c.managers()
	if err != nil {
		return nil, err
	}
	identity, err := auth.LoadIdentity(c.DaemonDir(managers[0].Name))
	if err != nil {
		return nil, err
	}
	simulator := load.New(c.run.ctx, c.admin, identity.Authority)
	c.run.cleanup(simulator.Close)
	return simulator, nil
}

// reportMemory reports a figure of /proc/PID/status for the leader, and the largest among the followers.
func (c *cluster) reportMemory(name string, figure func(procfs.ProcStatus) uint64) error {
	managers, err := c.managers()
	if err != nil {
		return err
	}
	var sizes []float64
	for _, manager := range managers {
		process, err := procfs.NewProc(manager.Pid)
		if err != nil {
			return fmt.Errorf("manager %s: %w", manager.Name, err)
		}
		status, err := process.NewStatus()
		if err != nil {
			return err
		}
		sizes = append(sizes, float64(figure(status))/units.MiB)
	}
	c.run.report(name+".leader", sizes[0], "MiB")
	c.run.report(name+".follower", slices.Max(sizes[1:]), "MiB")
	return nil
}

func residentNow(status procfs.ProcStatus) uint64  { return status.VmRSS }
func residentPeak(status procfs.ProcStatus) uint64 { return status.VmHWM }
