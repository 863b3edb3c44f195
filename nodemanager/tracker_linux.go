package nodemanager

import (
	"slices"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/inject"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Registration implements client.NodeAgent.
func (n *node) Registration() *api.NodeReport {
	applications := append(n.logs.Unfinished(), n.shuffle.Applications()...)
	slices.Sort(applications)
	report := &api.NodeReport{
		Registration: n.info, Applications: slices.Compact(applications),
		Containers: n.containers.Statuses(), Health: n.health(),
	}
	if key := n.tokenKey.Load(); key != nil {
		report.TokenKey = *key
	}
	return report
}

// Obey implements client.NodeAgent.
func (n *node) Obey(orders *api.NodeOrders) {
	n.leaderClock.Set(orders, inject.Now())
	if registered := orders.GetRegistered(); registered != nil {
		key := api.TokenKey(registered.GetTokenKey())
		if n.tokenKey.Swap(&key) == nil {
			close(n.registered)
		}
		n.log.Info("registered with the leader")
	}
	for _, result := range n.start(orders.GetStarts()) {
		switch {
		case result.refusal != nil && result.container != "":
			n.containers.Stop(result.container, api.ExitCause_EXIT_CAUSE_LAUNCH_FAILED, result.refusal.Error())
		case result.refusal != nil:
			n.log.Error("the leader sent a start that names no container", "error", result.refusal)
		}
	}
	for _, kill := range orders.GetKills() {
		if _, err := api.ParseContainerID(kill.GetContainerId()); err == nil {
			n.containers.Stop(kill.GetContainerId(), kill.GetCause(), kill.GetDiagnostics())
		}
	}
	for _, id := range orders.GetAcknowledged() {
		n.containers.Acknowledge(id)
	}
	for _, id := range orders.GetFinishedApplications() {
		if _, err := api.ParseApplicationID(id); err == nil {
			n.finished.add(id)
		}
	}
	for _, order := range orders.GetSignals() {
		n.containers.Signal(order.GetContainerId(), syscall.Signal(order.GetSignal()))
	}
	if orders.Draining != nil {
		n.metrics.draining.Set(indicator(orders.GetDraining()))
	}
}

// Changed implements container.Observer.
func (n *node) Changed(status *api.ContainerStatus) { n.tracker.Report(status) }

// Launched implements container.Observer.
func (n *node) Launched(took time.Duration) { n.metrics.launches.Observe(took.Seconds()) }

// Ended implements container.Observer.
func (n *node) Ended(id string, exit *api.Exit) {
	n.metrics.exits.WithLabelValues(causeLabel(exit.GetCause())).Inc()
	if exit.GetCause() == api.ExitCause_EXIT_CAUSE_NODE_FAULT {
		n.log.Warn("the node failed a container", "container", id, "cause", exit.GetDiagnostics())
		n.checkNow.ring() // Before more containers meet the same fate.
	}
}
