package client

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/internal/sleep"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const (
	// nodePatience is how long a call waits for a node manager, which may be restarting.
	nodePatience     = 30 * time.Second
	nodePause        = 50 * time.Millisecond
	startsPerCall    = 256
	specBytesPerCall = rpc.MaxRequestBytes / 4
)

// NodeClient calls the cluster's node managers, over one connection to each. It is safe for concurrent use.
type NodeClient struct{ conns *rpc.Pool }

// NewNodeClient returns a client that dials each node when it is first needed. It needs closing.
func (c *Client) NewNodeClient() (*NodeClient, error) {
	config, err := c.NodeTLS()
	if err != nil {
		return nil, err
	}
	return &NodeClient{rpc.NewPool(config)}, nil
}

// Close ends every connection, and with them the calls under way.
func (n *NodeClient) Close() error { return n.conns.Close() }

func (n *NodeClient) node(address string) (api.NodeManagerClient, error) {
	conn, err := n.conns.Conn(address)
	return api.NewNodeManagerClient(conn), err
}

// call repeats a call for as long as the node is unavailable, within its patience.
func (n *NodeClient) call(ctx context.Context, grant *api.Grant, try func(context.Context, api.NodeManagerClient) error) error {
	node, err := n.node(grant.GetRpcAddress())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(api.WithNodeToken(ctx, grant.GetToken()), nodePatience)
	defer cancel()
	for {
		if err = try(ctx, node); err == nil {
			return nil
		} else if status.Code(err) != codes.Unavailable || sleep.For(ctx, nodePause) != nil {
			return fmt.Errorf("node %s at %s: %w", grant.GetNodeId(), grant.GetRpcAddress(), rpc.Plain(err))
		}
	}
}

// Launch is a granted container and what it should run.
type Launch struct {
	Grant *api.Grant
	Spec  *api.LaunchSpec
}

// Start starts containers, on all their nodes at once, and returns an error or nil for each.
// Release those that failed. A container that was accepted and cannot run, say because its
// program is missing, ends with a completion that says so.
func (n *NodeClient) Start(ctx context.Context, launches ...Launch) []error {
	byNode := map[string][]int{}
	for i, launch := range launches {
		address := launch.Grant.GetRpcAddress()
		byNode[address] = append(byNode[address], i)
	}
	errs := make([]error, len(launches))
	var calls sync.WaitGroup
	for _, indexes := range byNode {
		for _, batch := range batches(launches, indexes) {
			calls.Go(func() { n.startBatch(ctx, launches, batch, errs) })
		}
	}
	calls.Wait()
	return errs
}

// batches splits one node's launches into calls. A spec travels once for each run of launches that share it.
func batches(launches []Launch, indexes []int) (all [][]int) {
	var begin, bytes int
	for position, i := range indexes {
		if position == begin || launches[i].Spec != launches[indexes[position-1]].Spec {
			bytes += proto.Size(launches[i].Spec)
		}
		if end := position + 1; end == len(indexes) || end-begin == startsPerCall || bytes > specBytesPerCall {
			all, begin, bytes = append(all, indexes[begin:end]), end, 0
		}
	}
	return all
}

func (n *NodeClient) startBatch(ctx context.Context, launches []Launch, batch []int, errs []error) {
	request := new(api.StartContainersRequest)
	for position, i := range batch {
		start := &api.ContainerStart{Token: launches[i].Grant.GetToken()}
		if position == 0 || launches[i].Spec != launches[batch[position-1]].Spec {
			start.Spec = cmp.Or(launches[i].Spec, new(api.LaunchSpec))
		}
		request.Starts = append(request.Starts, start)
	}
	var response *api.StartContainersResponse
	newest := launches[batch[len(batch)-1]].Grant // Earlier ones may date from before the node was lost.
	err := n.call(ctx, newest, func(ctx context.Context, node api.NodeManagerClient) (err error) {
		response, err = node.StartContainers(ctx, request)
		return err
	})
	for position, i := range batch {
		if errs[i] = err; position < len(response.GetRefusals()) && response.GetRefusals()[position] != "" {
			errs[i] = fmt.Errorf("node %s refused the container: %s", newest.GetNodeId(), response.GetRefusals()[position])
		}
	}
}

// Stop asks a container's node to end it. Unlike a release, it works while there is no leader.
func (n *NodeClient) Stop(ctx context.Context, grant *api.Grant) error {
	return n.call(ctx, grant, func(ctx context.Context, node api.NodeManagerClient) error {
		_, err := node.StopContainers(ctx, &api.StopContainersRequest{Tokens: []string{grant.GetToken()}})
		return err
	})
}
