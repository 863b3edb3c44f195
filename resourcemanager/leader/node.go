package leader

import (
	"bytes"
	"cmp"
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

// errReplaced ends a stream whose peer has opened another. If the peer is still there, it reconnects.
var errReplaced = status.Error(codes.Unavailable, "a newer stream has taken this one's place")

// errRekeyed ends the stream of a node that was lost. Until its new key arrives, masters can start
// containers there on grants that were given up, so what it has just reported may not be all.
var errRekeyed = status.Error(codes.Unavailable, "this node has a new key, and must register again")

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

func (l *Leader) heartbeatInterval() time.Duration { return l.config.Timeouts.Node / beatsPerTimeout }

// reconnectSpread is how long the nodes should take to reach the next leader. If thousands came
// at once, their handshakes would starve the managers just when they must hold an election.
func (l *Leader) reconnectSpread() time.Duration {
	return min(time.Duration(l.nodes.Len())*time.Millisecond, l.config.Timeouts.Node/3)
}

func (l *Leader) sendSpread(n *node) {
	n.spread = l.reconnectSpread()
	l.order(n, 0).ReconnectSpreadMs = new(n.spread.Milliseconds())
}

// NodeConnected handles the first report of a stream from the node with that id.
func (l *Leader) NodeConnected(id string, stream StreamID, report *api.NodeReport) error {
	info := report.GetRegistration()
	if err := checkNodeInfo(id, info); err != nil {
		return invalid(err)
	}
	n, known := l.nodes.Get(id)
	if !known {
		if l.nodes.Len() >= MaxNodes {
			return status.Errorf(codes.ResourceExhausted, "the cluster knows %d nodes, which is the limit", MaxNodes)
		}
		number := l.cluster.NextIncarnation()
		n = l.putNode(&statepb.Node{Number: number, Incarnation: number, Info: info})
		l.note("node joined", "node", id, "capacity", info.GetCapacity().Text())
	}
	if known && !n.seen {
		l.lastReturn = l.clock
	}
	l.hangUp(&n.stream, errReplaced)
	if !n.lost() && n.Info.GetStoreId() != info.GetStoreId() {
		l.loseNode(n, "it came back with a new state folder")
	}
	if n.lost() {
		l.note("node returned", "node", id)
	}
	l.editNode(n, func(record *statepb.Node) { record.Info, record.LostMs = info, 0 })

	// A deposed leader would take its successor's containers for strays. It cannot commit an entry.
	l.barrier = true
	n.stream, n.seen, n.acks, n.strays, n.health = stream, true, nil, nil, nil
	orders := l.order(n, 0)
	orders.Registered = &api.NodeRegistered{TokenKey: n.key, HeartbeatIntervalMs: l.heartbeatInterval().Milliseconds()}
	orders.Draining = new(n.Draining)
	l.sendSpread(n)
	if held := report.GetTokenKey(); len(held) > 0 && !bytes.Equal(held, n.key) {
		n.heard = l.clock
		l.hangUp(&n.stream, errRekeyed)
	} else {
		l.resync(n, report)
	}
	l.offer(n)
	return nil
}

// resync takes in all that a node knows, and repeats the orders that it may have missed.
func (l *Leader) resync(n *node, report *api.NodeReport) {
	for _, c := range l.containers(n) {
		held := n.held[c.Key]
		if held.kill != nil {
			l.sendKill(n, held.kill)
		}
		held.launched = false
		n.held[c.Key] = held
	}
	l.absorb(n, report)
	for _, c := range l.containers(n) {
		held := n.held[c.Key]
		if record := l.cluster.Application(c.Key.App()); !held.launched && held.kill == nil && startedByLeader(c) && record.Current(c.Attempt) {
			l.start(c, record)
		}
	}
	n.nextExpiry = l.clock
	for _, id := range report.GetApplications() {
		if record, err := l.find(id); err != nil || record.Retired() {
			l.sendFinished(n, id)
		}
	}
}

func (l *Leader) sendFinished(n *node, applicationID string) {
	if orders := l.order(n, itemWeight); orders != nil {
		orders.FinishedApplications = append(orders.FinishedApplications, applicationID)
	}
}

// NodeReported handles a later report.
func (l *Leader) NodeReported(id string, stream StreamID, report *api.NodeReport) {
	if n, known := l.nodes.Get(id); known && n.stream == stream {
		wasClosed := n.closed()
		if l.absorb(n, report); n.closed() != wasClosed {
			l.offer(n)
		}
	}
}

// NodeDisconnected handles the end of a stream. The node keeps its containers until it is lost.
func (l *Leader) NodeDisconnected(id string, stream StreamID) {
	if n, known := l.nodes.Get(id); known && n.stream == stream {
		n.stream = 0
		l.offer(n)
	}
}

func (l *Leader) absorb(n *node, report *api.NodeReport) {
	n.heard = l.clock
	if health := report.GetHealth(); health != nil {
		health.Problem = api.ClipDiagnostics(health.Problem)
		if health.Problem != n.health.GetProblem() {
			l.note("node health changed", "node", n.id(), "problem", health.Problem)
		}
		n.health = health
	}
	for _, reported := range report.GetContainers() {
		id := reported.GetContainerId()
		container, live := l.cluster.FindContainer(id)
		live = live && container.Node == n.Number
		switch exit := reported.GetExit(); {
		case exit != nil:
			if live {
				exit.Diagnostics = api.ClipDiagnostics(exit.Diagnostics)
				l.complete(container, reported.GetPid(), exit)
			}
			delete(n.strays, id)
			if len(n.acks) == 0 {
				n.acksDue = l.clock + l.heartbeatInterval()
			}
			n.acks = append(n.acks, id)
		case live:
			held := n.held[container.Key]
			held.launched, held.pid = true, cmp.Or(reported.GetPid(), held.pid)
			n.held[container.Key] = held
		case !n.strays[id]:
			if n.strays == nil {
				n.strays = map[string]bool{}
			}
			n.strays[id] = true
			l.sendKill(n, &api.ContainerKill{ContainerId: id, Cause: api.ExitCause_EXIT_CAUSE_KILLED, Diagnostics: "the resource manager had given this container up"})
		}
	}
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
