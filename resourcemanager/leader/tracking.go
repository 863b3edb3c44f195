package leader

import (
	"bytes"
	"cmp"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// errReplaced ends a stream whose peer has opened another. If the peer is still there, it reconnects.
var errReplaced = status.Error(codes.Unavailable, "a newer stream has taken this one's place")

// errRekeyed ends the stream of a node that was lost. Until its new key arrives, masters can start
// containers there on grants that were given up, so what it has just reported may not be all.
var errRekeyed = status.Error(codes.Unavailable, "this node has a new key, and must register again")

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
