package client

import (
	"context"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc"

	"github.com/bobbin-cluster/bobbin/internal/sleep"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// NodeAgent is the node's side of a [NodeTracker]. Its methods are called one at a time.
type NodeAgent interface {
	// Registration states all that the node knows. It is called for each new stream, and
	// replaces whatever was reported before the call.
	Registration() *api.NodeReport
	// Obey carries out the leader's orders. It should not block for long.
	Obey(*api.NodeOrders)
}

// outageReminder is how often a lasting outage is reported.
const outageReminder = time.Minute

// NodeTracker keeps a node registered with whichever manager leads.
type NodeTracker struct {
	// OnOutage, if set before Run, hears now and then why there has been no leader for longer than a failover.
	OnOutage func(error)

	client *Client
	agent  NodeAgent
	talk   *conversation[api.NodeReport, api.NodeOrders]
	// A node waits a random part of the spread after losing a leader, and of half that after
	// each manager that turns it away, so that a large cluster does not swamp an election.
	spread, pause time.Duration
}

// NewNodeTracker returns a tracker that does nothing until it is run.
func (c *Client) NewNodeTracker(agent NodeAgent) *NodeTracker {
	return &NodeTracker{client: c, agent: agent, talk: newConversation[api.NodeReport, api.NodeOrders]()}
}

// Run registers, sends heartbeats and reconnects until ctx ends or the node is refused.
func (t *NodeTracker) Run(ctx context.Context) error {
	var reported time.Time
	report := func(s *search) error {
		if err := t.client.outage(s); err != nil && t.OnOutage != nil && time.Since(reported) >= outageReminder {
			reported = time.Now()
			t.OnOutage(err)
		}
		return nil
	}
	return t.client.do(ctx, func(ctx context.Context, conn grpc.ClientConnInterface) error {
		t.pause = t.spread / 2
		err := t.talk.hold(ctx, api.NewNodeTrackerClient(conn).Track, t.agent.Registration, t.hear)
		_ = sleep.For(ctx, rand.N(t.pause+1)) // The search sees the end of ctx.
		return err
	}, report)
}

func (t *NodeTracker) hear(_ context.Context, orders *api.NodeOrders) {
	if registered := orders.GetRegistered(); registered != nil {
		t.talk.beatEvery(registered.GetHeartbeatIntervalMs())
	}
	if orders.ReconnectSpreadMs != nil {
		t.spread = time.Duration(orders.GetReconnectSpreadMs()) * time.Millisecond
		t.pause = t.spread
	}
	t.agent.Obey(orders)
}

// Report tells the leader that containers have started or ended. It never blocks.
// The agent must list an exit in each registration until it is acknowledged.
func (t *NodeTracker) Report(statuses ...*api.ContainerStatus) {
	t.talk.change(func(report *api.NodeReport) { report.Containers = append(report.Containers, statuses...) })
}

// SetHealth tells the leader how the node is. It never blocks.
func (t *NodeTracker) SetHealth(health *api.NodeHealth) {
	t.talk.change(func(report *api.NodeReport) { report.Health = health })
}
