package resourcemanager

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"

	"github.com/bobbin-cluster/bobbin/internal/join"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// idleNode registers and does nothing.
type idleNode struct{ registered chan struct{} }

func (idleNode) Registration() *api.NodeReport {
	return &api.NodeReport{Registration: &api.NodeInfo{Id: "n", Capacity: api.NewResources(1, 1<<30)}}
}

func (n idleNode) Obey(orders *api.NodeOrders) {
	if orders.GetRegistered() != nil {
		select {
		case n.registered <- struct{}{}:
		default:
		}
	}
}

func TestANodeThatKnewOneManagerRemembersThoseThatJoin(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, Config{})
	token, err := c.admin.JoinToken(t.Context(), "node", time.Hour)
	must(t, err)
	options := join.Options{Dir: t.TempDir(), Name: "n", Token: token.GetToken()}
	identity, cluster, err := join.Node(t.Context(), options)
	must(t, err)
	defer cluster.Close()
	node, ended := idleNode{make(chan struct{}, 1)}, make(chan error, 1)
	ctx, stop := context.WithCancel(t.Context())
	go func() { ended <- cluster.NewNodeTracker(node).Run(ctx) }()
	defer func() {
		stop()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	}()
	testcluster.Eventually(t, "the node has registered", func() bool { return len(node.registered) > 0 })

	newcomer := c.invite()
	c.start(newcomer)
	testcluster.Eventually(t, "the node's folder names the new manager", func() bool {
		restarted, err := join.Connect(identity, options)
		must(t, err)
		defer restarted.Close()
		return slices.Contains(restarted.Addresses(), newcomer.Listen)
	})
}

// onHeader is a call's transport that runs once the managers have been listed for the caller.
type onHeader struct {
	grpc.ServerTransportStream
	run func()
}

func (h onHeader) SetHeader(metadata.MD) error {
	h.run()
	return nil
}

func (onHeader) SetTrailer(metadata.MD) error { return nil }

func TestAManagerThatJoinsAsAStreamOpensInterruptsIt(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 1, Config{})
	c.managers[0].stop()
	config := c.managers[0].withDefaults()
	f, err := openFolder(config.Dir)
	must(t, err)
	config.Place, err = f.settle(config.Place)
	must(t, err)
	d, err := assemble(config, f)
	must(t, err)
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	ended := make(chan error)
	go func() { ended <- d.run(ctx) }()
	defer func() {
		stop()
		must(t, <-ended)
	}()
	c.awaitVoters(1)

	call := metadata.NewIncomingContext(ctx, metadata.Pairs("authorization", "Bearer "+c.access.Token))
	call = grpc.NewContextWithServerTransportStream(call, onHeader{run: d.gate.interruptAll})
	err = d.gate.route(call, api.NodeTracker_Track_FullMethodName, func(ctx context.Context) error { return ctx.Err() })
	wantCode(t, "a stream with the old list of managers", err, codes.Unavailable)
}
