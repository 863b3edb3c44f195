package rest

import (
	"net/http"

	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/gateway"
	"github.com/bobbin-cluster/bobbin/internal/version"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/hadoop"
)

type info struct {
	ID        int64  `json:"id"`
	StartedOn int64  `json:"startedOn"`
	State     string `json:"state"`
	// HAState is ACTIVE on every manager, since every one serves.
	HAState string `json:"haState"`
	Version string `json:"resourceManagerVersion"`
	Manager string `json:"manager"`
}

func (s *server) info(c *gateway.Call) error {
	// The answer is this manager's own, but only the leader knows whether the credential still holds.
	if _, err := c.Cluster.Queues(c.Context()); err != nil {
		return err
	}
	started := s.started.UnixMilli()
	answer := info{ID: started, StartedOn: started, State: "STARTED", HAState: "ACTIVE", Version: version.Number(), Manager: s.Manager}
	return c.Reply(http.StatusOK, wrap("clusterInfo", answer))
}

func managers(c *gateway.Call) error {
	members, err := c.Cluster.Managers(c.Context())
	if err != nil {
		return err
	}
	return c.Reply(http.StatusOK, wrap("managers", describe.Each(members, describe.NewManager)))
}

// metrics counts the applications that the caller may read, and all of the cluster's room.
func metrics(c *gateway.Call) error {
	apps, err := c.Cluster.List(c.Context(), &api.ListApplicationsRequest{})
	if err != nil {
		return err
	}
	nodes, err := c.Cluster.Nodes(c.Context())
	if err != nil {
		return err
	}
	queues, err := c.Cluster.Queues(c.Context())
	if err != nil {
		return err
	}
	root, byState := queues[0], countStates(apps)
	figures := map[string]int64{
		"appsSubmitted": int64(len(apps)), "appsPending": int64(byState["ACCEPTED"]), "appsRunning": int64(byState["RUNNING"]),
		"appsCompleted": int64(byState["FINISHED"]), "appsFailed": int64(byState["FAILED"]), "appsKilled": int64(byState["KILLED"]),
		"totalNodes": int64(len(nodes)), "activeNodes": 0, "unhealthyNodes": 0, "lostNodes": 0, "decommissioningNodes": 0,
		"decommissionedNodes": 0, "rebootedNodes": 0, "shutdownNodes": 0, "containersAllocated": 0, "containersPending": 0,
	}
	for name, amount := range map[string]*api.Resources{
		"total": root.Maximum, "allocated": root.Used, "available": root.Maximum.Minus(root.Used), "pending": root.Pending, "reserved": root.Reserved,
	} {
		figures[name+"MB"], figures[name+"VirtualCores"] = max(mebibytes(amount), 0), max(amount.GetCores(), 0)
	}
	for _, a := range apps {
		figures["containersPending"] += a.PendingContainers
	}
	for _, n := range nodes {
		figures["containersAllocated"] += int64(n.LiveContainers)
		figures[nodeFigures[hadoop.NodeState(n.State)]]++
	}
	return c.Reply(http.StatusOK, wrap("clusterMetrics", figures))
}

var nodeFigures = map[string]string{
	"RUNNING": "activeNodes", "UNHEALTHY": "unhealthyNodes", "LOST": "lostNodes",
	"DECOMMISSIONING": "decommissioningNodes", "DECOMMISSIONED": "decommissionedNodes",
}
