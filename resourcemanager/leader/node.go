package leader

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

const (
	// MaxNodes bounds the nodes that a cluster knows, lost ones included.
	MaxNodes = 50_000
	// lostNodeMemory is how long a lost node stays listed.
	lostNodeMemory = 7 * 24 * time.Hour

	beatsPerTimeout = 10
	never           = time.Duration(math.MaxInt64)
)

type node struct {
	*statepb.Node
	key       api.TokenKey
	stream    StreamID
	seen      bool // by this leader
	heard     time.Duration
	health    *api.NodeHealth
	held      map[state.Key]holding
	allocated *api.Resources
	// strays are containers that the node runs and the log does not know. They take room,
	// so nothing is placed there until they are gone.
	strays     map[string]bool
	nextExpiry time.Duration
	spread     time.Duration // as it was last told
	// Acknowledgements are not urgent, so they wait for other orders to travel with.
	acks    []string
	acksDue time.Duration
}

func (n *node) id() string { return n.Info.GetId() }
func (n *node) lost() bool { return n.LostMs != 0 }

func (n *node) closed() bool {
	return n.stream == 0 || n.Draining || n.health.GetProblem() != "" || len(n.strays) > 0
}

// containers returns what a node holds, oldest application first.
func (l *Leader) containers(n *node) []state.Container {
	containers := make([]state.Container, 0, len(n.held))
	for _, key := range slices.Sorted(maps.Keys(n.held)) {
		container, _ := l.cluster.Container(key)
		containers = append(containers, container)
	}
	return containers
}

// adoptNode brings the leader's view of a node in line with its record.
func (l *Leader) adoptNode(record *statepb.Node) *node {
	n := l.nodeByNumber[record.Number]
	if n == nil {
		n = &node{held: map[state.Key]holding{}, heard: l.clock, nextExpiry: never}
		l.nodeByNumber[record.Number] = n
		l.nodes.Set(record.Info.GetId(), n)
	}
	n.Node, n.key = record, api.NewTokenKey(l.config.Secret, record.Info.GetId(), record.Incarnation)
	l.offer(n)
	return n
}

func (l *Leader) putNode(record *statepb.Node) *node {
	l.do(&statepb.Op{Change: &statepb.Op_PutNode{PutNode: record}})
	return l.adoptNode(record)
}

func (l *Leader) editNode(n *node, edit func(*statepb.Node)) {
	record := proto.CloneOf(n.Node)
	if edit(record); !proto.Equal(record, n.Node) {
		l.putNode(record)
	}
}

// offer tells the scheduler how a node stands.
func (l *Leader) offer(n *node) {
	if n.lost() {
		l.scheduler.RemoveNode(n.id())
		return
	}
	l.scheduler.SetNode(scheduler.Node{
		ID: n.id(), Host: n.Info.GetHost(), Rack: n.Info.GetRack(), Labels: n.Info.GetLabels(), Capacity: n.Info.GetCapacity(), Closed: n.closed(),
	})
}

// order returns the message in which to put an order. It returns nil for a node that is
// out of touch, which is told all that it missed when it registers.
func (l *Leader) order(n *node, weight int) *api.NodeOrders {
	if n.stream == 0 {
		return nil
	}
	orders := l.orders.add(&l.round.Orders, n.stream, weight)
	orders.NowMs = l.now.UnixMilli()
	orders.Acknowledged, n.acks = append(orders.Acknowledged, n.acks...), nil
	return orders
}

func (l *Leader) loseNode(n *node, why string) {
	l.note("node lost", "node", n.id(), "why", why, "containers", len(n.held))
	l.hangUp(&n.stream, status.Error(codes.Unavailable, "this node was declared lost: "+why))
	exit := &api.Exit{Code: -1, Cause: api.ExitCause_EXIT_CAUSE_NODE_LOST, Diagnostics: fmt.Sprintf("node %s was lost: %s", n.id(), why)}
	for _, container := range l.containers(n) {
		l.complete(container, 0, exit)
	}
	l.editNode(n, func(record *statepb.Node) {
		record.LostMs, record.Incarnation = l.now.UnixMilli(), l.cluster.NextIncarnation()
	})
}

func (l *Leader) sweepNodes() {
	nowMs := l.now.UnixMilli()
	for _, n := range l.nodes.Values() {
		switch {
		case n.lost() && nowMs-n.LostMs > lostNodeMemory.Milliseconds():
			l.do(&statepb.Op{Change: &statepb.Op_ForgetNode{ForgetNode: n.Number}})
			l.nodes.Delete(n.id())
			delete(l.nodeByNumber, n.Number)
		case n.lost():
		// Thousands of nodes take a while to reach a new leader. While they are still
		// arriving, silence is more likely the leader's doing than a node's.
		case l.clock-max(n.heard, l.lastReturn) > l.config.Timeouts.Node:
			l.loseNode(n, fmt.Sprintf("nothing was heard from it for %s", l.config.Timeouts.Node))
		case n.stream != 0:
			l.expireGrants(n)
			l.enforceDrain(n)
			if l.reconnectSpread() > n.spread+n.spread/4 {
				l.sendSpread(n)
			}
			if len(n.acks) > 0 && l.clock >= n.acksDue {
				l.order(n, 0)
			}
		}
	}
}

func (l *Leader) expireGrants(n *node) {
	if l.clock < n.nextExpiry {
		return
	}
	n.nextExpiry = never
	var expired []state.Key
	for key, held := range n.held {
		switch expiry := held.since + l.config.Timeouts.Launch; {
		case held.launched:
		case l.clock >= expiry:
			expired = append(expired, key)
		default:
			n.nextExpiry = min(n.nextExpiry, expiry)
		}
	}
	slices.Sort(expired)
	for _, key := range expired {
		container, _ := l.cluster.Container(key)
		l.stop(container, api.ExitCause_EXIT_CAUSE_EXPIRED, fmt.Sprintf("it was not started within %s of its grant", l.config.Timeouts.Launch))
	}
}
