// Package load simulates nodes and application masters that speak the real protocol to real
// managers. Each has its own credential and TLS connection; only the processes are missing.
package load

import (
	"context"
	"fmt"
	"sync"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// A node is a node manager whose containers are entries in a map.
type node struct {
	info       *api.NodeInfo
	tracker    *client.NodeTracker
	registered func()

	mu  sync.Mutex
	key api.TokenKey
	// containers holds those that run, and those whose exits are not yet acknowledged.
	containers map[string]*api.ContainerStatus
}

func (n *node) Registration() *api.NodeReport {
	n.mu.Lock()
	defer n.mu.Unlock()
	report := &api.NodeReport{Registration: n.info}
	for _, status := range n.containers {
		report.Containers = append(report.Containers, status)
	}
	return report
}

func (n *node) Obey(orders *api.NodeOrders) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if registered := orders.GetRegistered(); registered != nil {
		n.key = registered.GetTokenKey()
		n.registered()
	}
	for _, kill := range orders.GetKills() {
		n.report(&api.ContainerStatus{ContainerId: kill.GetContainerId(), Exit: &api.Exit{Cause: kill.GetCause()}})
	}
	for _, id := range orders.GetAcknowledged() {
		delete(n.containers, id)
	}
}

func (n *node) report(status *api.ContainerStatus) {
	n.containers[status.ContainerId] = status
	n.tracker.Report(status)
}

// start checks a grant's token and reports that its container runs and, if it is brief, that it has ended.
func (n *node) start(grant *api.Grant, brief bool) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	id := grant.GetContainerId()
	claims, err := n.key.Verify(grant.GetToken())
	switch {
	case err != nil:
		return fmt.Errorf("starting %s: %w", id, err)
	case claims.GetContainerId() != id || n.containers[id] != nil:
		return fmt.Errorf("%s was granted twice, or with another's token", id)
	}
	n.report(&api.ContainerStatus{ContainerId: id, Pid: 1})
	if brief {
		n.report(&api.ContainerStatus{ContainerId: id, Pid: 1, Exit: &api.Exit{}})
	}
	return nil
}

func (n *node) run(ctx context.Context, c *client.Client) error {
	defer c.Close()
	return n.tracker.Run(ctx)
}
