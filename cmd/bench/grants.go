package main

import (
	"cmp"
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
	c, simulator, err := r.loadedCluster(r.size("nodes", 5000), queues, mixedNode)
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
	leader, err := c.meterLeader()
	if err != nil {
		return err
	}
	began, granted, completed := time.Now(), simulator.Granted.Load(), simulator.Completed.Load()
	if err := simulator.Sleep(time.Duration(r.size("seconds", 10)) * time.Second); err != nil {
		return err
	}
	// The lesser count, so that grants that are still under way at the end add nothing.
	done := min(simulator.Granted.Load()-granted, simulator.Completed.Load()-completed)
	r.report("grants", float64(done)/time.Since(began).Seconds(), "/s")
	cpu, _ := leader.lap()
	r.report("grants.leader_cpu", cpu/float64(done), "µs")
	return nil
}

var _ = register(row{name: "nodes", about: "what each of nodes=5000 idle, simulated nodes costs the leader", measure: measureNodes})

func measureNodes(r *run) error {
	const settle, watch = 2 * time.Second, 5 * time.Second
	c, simulator, err := r.loadedCluster(0, 1, nil)
	if err != nil {
		return err
	}
	leader, err := c.meterLeader()
	if err != nil {
		return err
	}
	nodes := r.size("nodes", 5000)
	if err := cmp.Or(simulator.AddNodes(nodes, mixedNode), simulator.Sleep(settle)); err != nil {
		return err
	}
	cpu, memory := leader.lap()
	r.report("nodes.leader_cpu_to_connect", cpu/float64(nodes), "µs")
	r.report("nodes.leader_memory", memory/float64(nodes), "KiB")
	err = simulator.Sleep(watch)
	cpu, _ = leader.lap()
	r.report("nodes.leader_cpu_each_second", cpu/float64(nodes)/watch.Seconds(), "µs")
	return err
}
