package client

import (
	"context"
	"fmt"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/sleep"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Nodes returns every node that the cluster knows, in order of id.
func (c *Client) Nodes(ctx context.Context) ([]*api.Node, error) {
	return allPages(func(page string) ([]*api.Node, string, error) {
		response, err := api.NewNodesClient(c.Leader()).ListNodes(ctx, &api.ListNodesRequest{Page: page})
		return response.GetNodes(), response.GetNextPage(), err
	})
}

// NodeStatus reports on one node, with the containers on it that the caller may see.
func (c *Client) NodeStatus(ctx context.Context, id string) (*api.Node, error) {
	return api.NewNodesClient(c.Leader()).GetNode(ctx, &api.NodeRequest{NodeId: id})
}

// DrainNode keeps new containers off a node, and gives notice to those on it.
func (c *Client) DrainNode(ctx context.Context, request *api.DrainNodeRequest) (*api.Node, error) {
	return api.NewNodesClient(c.Leader()).DrainNode(ctx, request)
}

// WaitDrained returns a draining node's report once it holds no container. It fails if the node is resumed first.
func (c *Client) WaitDrained(ctx context.Context, id string) (*api.Node, error) {
	for {
		node, err := c.NodeStatus(ctx, id)
		if err != nil || node.GetLiveContainers() == 0 {
			return node, err
		}
		if node.GetState() != api.NodeState_NODE_STATE_DRAINING {
			return nil, fmt.Errorf("node %s is no longer draining", id)
		}
		if err := sleep.For(ctx, 200*time.Millisecond); err != nil {
			return nil, err
		}
	}
}

// ResumeNode ends a drain.
func (c *Client) ResumeNode(ctx context.Context, id string) (*api.Node, error) {
	return api.NewNodesClient(c.Leader()).ResumeNode(ctx, &api.NodeRequest{NodeId: id})
}
