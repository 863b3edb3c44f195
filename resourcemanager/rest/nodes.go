package rest

import (
	"net/http"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/gateway"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/hadoop"
)

var nodeStates = []string{"NEW", "RUNNING", "UNHEALTHY", "DECOMMISSIONING", "DECOMMISSIONED", "LOST", "REBOOTED", "SHUTDOWN"}

type resource struct {
	Memory int64 `json:"memory"`
	Cores  int64 `json:"vCores"`
}

func newResource(r *api.Resources) resource { return resource{mebibytes(r), r.GetCores()} }

type node struct {
	ID               string   `json:"id"`
	Rack             string   `json:"rack"`
	State            string   `json:"state"`
	HostName         string   `json:"nodeHostName"`
	HTTPAddress      string   `json:"nodeHTTPAddress"`
	LastHealthUpdate int64    `json:"lastHealthUpdate"`
	Version          string   `json:"version"`
	HealthReport     string   `json:"healthReport"`
	Containers       int32    `json:"numContainers"`
	UsedMemory       int64    `json:"usedMemoryMB"`
	AvailableMemory  int64    `json:"availMemoryMB"`
	UsedCores        int64    `json:"usedVirtualCores"`
	AvailableCores   int64    `json:"availableVirtualCores"`
	Labels           []string `json:"nodeLabels,omitempty"`
	Total            resource `json:"totalResource"`
	Used             resource `json:"usedResource"`
	Available        resource `json:"availableResource"`

	// Bobbin's own.
	BobbinState string `json:"bobbinState"`
	Isolation   string `json:"isolation"`
}

func newNode(n *api.Node) node {
	info, total, used := n.Info, newResource(n.Info.GetCapacity()), newResource(n.Allocated)
	return node{
		ID: info.GetId(), Rack: info.GetRack(), State: hadoop.NodeState(n.State), HostName: info.GetHost(), HTTPAddress: info.GetHttpAddress(),
		LastHealthUpdate: n.LastHeardMs, Version: info.GetVersion(), HealthReport: n.Health.GetProblem(), Containers: n.LiveContainers,
		UsedMemory: used.Memory, AvailableMemory: total.Memory - used.Memory, UsedCores: used.Cores, AvailableCores: total.Cores - used.Cores,
		Labels: info.GetLabels(), Total: total, Used: used, Available: newResource(info.GetCapacity().Minus(n.Allocated)),
		BobbinState: n.State.Text(), Isolation: info.GetIsolation(),
	}
}

func listNodes(c *gateway.Call) error {
	p := &parameters{Values: c.URL.Query()}
	wanted := p.among(nodeStates, "states")
	if p.err != nil {
		return p.err
	}
	nodes, err := c.Cluster.Nodes(c.Context())
	if err != nil {
		return err
	}
	var shown []node
	for _, n := range describe.Each(nodes, newNode) {
		if admits(wanted, n.State) {
			shown = append(shown, n)
		}
	}
	return c.Reply(http.StatusOK, wrapList("nodes", "node", shown))
}

func getNode(c *gateway.Call) error {
	n, err := c.Cluster.NodeStatus(c.Context(), c.Var("id"))
	if err != nil {
		return err
	}
	return c.Reply(http.StatusOK, wrap("node", newNode(n)))
}

func putNodeState(c *gateway.Call) error {
	body, err := gateway.Decode[struct {
		State     string
		TimeoutMs *int64
	}](c)
	switch {
	case err != nil:
	case body.State == "DECOMMISSIONING":
		_, err = c.Cluster.DrainNode(c.Context(), &api.DrainNodeRequest{NodeId: c.Var("id"), TimeoutMs: body.TimeoutMs})
	case body.State == "RUNNING":
		_, err = c.Cluster.ResumeNode(c.Context(), c.Var("id"))
	default:
		err = status.Errorf(codes.InvalidArgument, "a node's state can be set to DECOMMISSIONING or RUNNING, not %q", body.State)
	}
	if err != nil {
		return err
	}
	return getNode(c)
}
