package main

import (
	"math/rand/v2"
	"time"

	"github.com/bobbin-cluster/bobbin/cmd/bench/internal/load"
	"github.com/bobbin-cluster/bobbin/internal/devcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

var _ = register(row{
	name:    "grants",
	about:   "containers granted through 3 managers, started and completed, on simulated nodes (nodes=5000 queues=100 masters=100 containers=50000 seconds=10)",
	measure: measureGrants,
	ratios:  []ratio{{"grants", "yunikorn.placements", 4}},
})

// loadedCluster starts three managers with a tree of queues, and joins simulated nodes to them.
func (r *run) loadedCluster(nodes, queues int, capacity func(int) *api.Resources) (*cluster, *load.Simulator, error) {
	c, err := r.cluster(devcluster.Options{Managers: 3, Nodes: devcluster.NoNodes})
	if err != nil {
		return nil, nil, err
	}
	if _, err := c.admin.ApplyQueues(r.ctx, &api.ApplyQueuesRequest{Text: []byte(queueFile(queues))}); err != nil {
		return nil, nil, err
	}
	simulator, err := c.simulator()
	if err != nil {
		return nil, nil, err
	}
	return c, simulator, simulator.AddNodes(nodes, capacity)
}

func measureGrants(r *run) error {
	queues, masters := r.size("queues", 100), r.size("masters", 100)
	_, simulator, err := r.loadedCluster(r.size("nodes", 5000), queues, mixedNode)
	if err != nil {
		return err
	}
	random, each := rand.New(rand.NewPCG(1, 2)), max(r.size("containers", 50_000)/masters, 1)
	for i := range masters {
		job := load.Job{Queue: queueName(i % queues), Size: mixedSize(random), Containers: each, Brief: true}
		if err := simulator.AddMaster(job); err != nil {
			return err
		}
	}
	// The clock starts once the first wave of containers has ended.
	for simulator.Completed.Load() < int64(each*masters) {
		if err := simulator.Sleep(50 * time.Millisecond); err != nil {
			return err
		}
	}
	began, granted, completed := time.Now(), simulator.Granted.Load(), simulator.Completed.Load()
	if err := simulator.Sleep(time.Duration(r.size("seconds", 10)) * time.Second); err != nil {
		return err
	}
	// The lesser count, so that grants that are still under way at the end add nothing.
	done := min(simulator.Granted.Load()-granted, simulator.Completed.Load()-completed)
	r.report("grants", float64(done)/time.Since(began).Seconds(), "/s")
	return nil
}
