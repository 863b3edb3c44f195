package yarn

import (
	"context"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/tasks"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// Scheduler is the base task scheduler, told which rack each of the cluster's hosts is in.
type Scheduler struct {
	*tasks.Scheduler
	driver cm.Driver
	racks  map[string]string
}

// ClusterScheduler is the Scheduler of a driver that runs in a container.
type ClusterScheduler struct{ *Scheduler }

func newScheduler(driver cm.Driver) *Scheduler {
	s := &Scheduler{driver: driver, racks: map[string]string{}}
	s.Scheduler = tasks.New(driver, tasks.Options{RackOf: func(host string) string { return s.racks[host] }})
	return s
}

// ExecutorAdded learns of hosts that have joined since the start.
func (s *Scheduler) ExecutorAdded(info cm.ExecutorInfo) {
	s.racks[info.Host] = info.Rack
	s.Scheduler.ExecutorAdded(info)
}

// learnRacks asks for the hosts that may hold input but no executor. Without the answer,
// tasks lose only their preference for a rack.
func (s *Scheduler) learnRacks(ctx context.Context, c *client.Client) {
	nodes, _ := c.Nodes(ctx)
	s.driver.Post(func() {
		for _, node := range nodes {
			s.racks[node.Info.GetHost()] = node.Info.GetRack()
		}
	})
}
