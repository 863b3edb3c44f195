package main

import (
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/devcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

var _ = register(row{
	name:    "failover",
	about:   "3 managers and a node: memory after 5 idle seconds, then the time from kill -9 of the leader to an accepted submit (kills=5)",
	measure: measureFailover,
	peers:   []string{"nomad.sh failover"},
	ratios:  []ratio{{"leader_kill_to_submit", "nomad.leader_kill_to_submit", 3}, {"idle_rss.leader", "nomad.idle_rss.leader", 2}},
})

func measureFailover(r *run) error {
	c, err := r.cluster(devcluster.Options{Managers: 3, Nodes: 1})
	if err != nil {
		return err
	}
	time.Sleep(5 * time.Second)
	if err := c.reportMemory("idle_rss", residentNow); err != nil {
		return err
	}
	spec := &api.ApplicationSpec{Name: "true", Master: &api.ContainerTemplate{
		Size: api.NewResources(1, 64<<20), Launch: &api.LaunchSpec{Argv: []string{"true"}},
	}}
	var worst time.Duration
	for range r.size("kills", 5) {
		// The client learns who leads, so that it has to find that out again.
		if _, err := c.admin.Queues(r.ctx); err != nil {
			return err
		}
		managers, err := c.managers()
		if err != nil {
			return err
		}
		began := time.Now()
		if err := c.End(managers[0].Name, syscall.SIGKILL); err != nil {
			return err
		}
		if _, err := c.admin.Submit(r.ctx, spec); err != nil {
			return err
		}
		took := time.Since(began)
		worst = max(worst, took)
		r.report("leader_kill_to_submit", took.Seconds(), "s")
		if err := c.Start(r.ctx, managers[0].Name); err != nil {
			return err
		}
		time.Sleep(time.Second)
	}
	r.report("leader_kill_to_submit.worst", worst.Seconds(), "s")
	return nil
}
