package main

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

var _ = register(row{
	name:      "reconnect",
	about:     "kill -9 of the leader of a large cluster: the time to an accepted submit, and until every simulated node is back (nodes=5000)",
	measure:   measureReconnect,
	onRequest: true,
})

const reconnectPatience = time.Minute

func measureReconnect(r *run) error {
	c, simulator, err := r.loadedCluster(r.size("nodes", 5000), 100, mixedNode)
	if err != nil {
		return err
	}
	managers, err := c.managers()
	if err != nil {
		return err
	}
	if err := simulator.Sleep(2 * time.Second); err != nil {
		return err
	}
	began := time.Now()
	if err := c.End(managers[0].Name, syscall.SIGKILL); err != nil {
		return err
	}
	if _, err := c.admin.Submit(r.ctx, &api.ApplicationSpec{Queue: queueName(0)}); err != nil {
		return err
	}
	r.report("reconnect.submit", time.Since(began).Seconds(), "s")
	for {
		nodes, err := c.admin.Nodes(r.ctx)
		if err != nil {
			return err
		}
		away := slices.DeleteFunc(nodes, func(n *api.Node) bool { return n.State == api.NodeState_NODE_STATE_RUNNING })
		lost := slices.ContainsFunc(away, func(n *api.Node) bool { return n.State == api.NodeState_NODE_STATE_LOST })
		if len(away) == 0 {
			r.report("reconnect.all_nodes", time.Since(began).Seconds(), "s")
			return nil
		}
		if lost || time.Since(began) > reconnectPatience {
			return fmt.Errorf("%d nodes are lost or still away after %s", len(away), time.Since(began).Round(time.Second))
		}
		if err := simulator.Sleep(500 * time.Millisecond); err != nil {
			return err
		}
	}
}
