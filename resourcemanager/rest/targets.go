package rest

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/gateway"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// discoveryTimeout makes the call fail soon without a leader. Prometheus then keeps the targets that it has.
const discoveryTimeout = 10 * time.Second

type targetGroup struct {
	Targets []string          `json:"targets"`
	Labels  map[string]string `json:"labels"`
}

// targets is Prometheus's HTTP service discovery. It leaves out lost nodes, and managers that
// the leader cannot reach: the leader's own metrics count those.
func targets(c *gateway.Call) error {
	ctx, cancel := context.WithTimeout(c.Context(), discoveryTimeout)
	defer cancel()
	managers, err := c.Cluster.Managers(ctx)
	if err != nil {
		return err
	}
	nodes, err := c.Cluster.Nodes(ctx)
	if err != nil {
		return err
	}
	groups := []targetGroup{}
	add := func(role, name, address string) {
		if base, err := url.Parse(address); err == nil && base.Host != "" {
			groups = append(groups, targetGroup{[]string{base.Host}, map[string]string{"__scheme__": base.Scheme, "role": role, "instance": name}})
		}
	}
	for _, manager := range managers {
		add("manager", manager.GetName(), manager.GetHttp())
	}
	for _, node := range nodes {
		if node.GetState() != api.NodeState_NODE_STATE_LOST {
			add("node", node.GetInfo().GetId(), node.GetInfo().GetHttpUrl())
		}
	}
	return c.Reply(http.StatusOK, groups)
}
