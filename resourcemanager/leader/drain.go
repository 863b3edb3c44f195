package leader

import (
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

func (l *Leader) findNode(id string) (*node, error) {
	n, known := l.nodes.Get(id)
	if !known {
		return nil, status.Errorf(codes.NotFound, "there is no node %.80q: `bobbin node list` shows those there are", id)
	}
	return n, nil
}

// Drain keeps new containers off a node and gives notice to those on it. The caller is an administrator.
func (l *Leader) Drain(caller auth.Principal, request *api.DrainNodeRequest) (*api.Node, error) {
	n, err := l.findNode(request.GetNodeId())
	if err != nil {
		return nil, err
	}
	var deadlineMs int64
	if request.TimeoutMs != nil {
		if !validMilliseconds(*request.TimeoutMs) {
			return nil, invalid(errors.New("a drain's timeout must be between 0 and 100 years"))
		}
		deadlineMs = l.now.UnixMilli() + *request.TimeoutMs
	}
	l.setDraining(n, true, deadlineMs)
	l.note("node draining", "node", n.id(), "by", caller.Name)
	for _, container := range l.containers(n) {
		l.warn(container, api.ExitCause_EXIT_CAUSE_DRAINED, n.drainDeadline())
	}
	l.enforceDrain(n)
	return l.nodeReport(n), nil
}

// Resume ends a drain. The caller is an administrator.
func (l *Leader) Resume(caller auth.Principal, id string) (*api.Node, error) {
	n, err := l.findNode(id)
	if err != nil {
		return nil, err
	}
	l.setDraining(n, false, 0)
	l.note("node resumed", "node", n.id(), "by", caller.Name)
	return l.nodeReport(n), nil
}

func (l *Leader) setDraining(n *node, draining bool, deadlineMs int64) {
	l.editNode(n, func(record *statepb.Node) { record.Draining, record.DrainDeadlineMs = draining, deadlineMs })
	if orders := l.order(n, 0); orders != nil {
		orders.Draining = &draining
	}
}

// drainDeadline is zero if there is none.
func (n *node) drainDeadline() time.Time {
	if n.DrainDeadlineMs == 0 {
		return time.Time{}
	}
	return time.UnixMilli(n.DrainDeadlineMs)
}

func (l *Leader) enforceDrain(n *node) {
	if n.DrainDeadlineMs == 0 || l.now.UnixMilli() < n.DrainDeadlineMs {
		return
	}
	for _, container := range l.containers(n) {
		l.stop(container, api.ExitCause_EXIT_CAUSE_DRAINED, "node "+n.id()+" was drained")
	}
}
