package hadoop

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/hadoopipc"
	"github.com/bobbin-cluster/bobbin/internal/hadoopipc/yarnpb"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const (
	// grantWait is how long a call that asks for more waits for the leader's next round. With
	// room in the cluster, that saves the master a whole heartbeat.
	grantWait = 100 * time.Millisecond

	maxExcludedBytes = 512 << 10
)

// session turns one master's polling into its stream.
type session struct {
	attempt api.AttemptID
	line    *line

	mu         sync.Mutex // held throughout a call
	registered *api.MasterRegistered
	asks       *askBook
	excluded   map[string]bool
	percent    int64
	nodeStates map[string]yarnpb.NodeState // as last told, if not running

	// next gathers the news for the coming reply, and last is kept in case it was lost.
	next, last *yarnpb.AllocateReply
	cursor     *api.Cursor
	refusal    error
	victims    map[string]time.Time // until when their preemption is announced
	// unwanted holds the grants that are given back without the master ever hearing of them.
	unwanted map[string]bool

	ledger  *ledger
	unsaved *yarnpb.Delivery // must be in the log before last is sent
}

func newSession(attempt string, line *line, l *ledger) *session {
	id, _ := api.ParseAttemptID(attempt) // The leader has just accepted it.
	return &session{
		attempt: id, line: line, ledger: l, next: new(yarnpb.AllocateReply),
		cursor:   &api.Cursor{Grant: l.GetAfter().GetGrant(), Completion: l.GetAfter().GetCompletion()},
		excluded: map[string]bool{}, nodeStates: map[string]yarnpb.NodeState{}, victims: map[string]time.Time{}, unwanted: map[string]bool{},
	}
}

func nextReplyID(id int32) int32 { return (id + 1) & math.MaxInt32 }

// advance passes a request on, and makes its reply the last one.
func (s *session) advance(request *yarnpb.AllocateRequest, cluster *overview) error {
	if request.GetReplyId() != s.last.GetReplyId() {
		return hadoopipc.Throw(invalidMasterRequest, "Invalid responseId in AllocateRequest from application attempt: %s, expect responseId to be %d, but get %d",
			s.attempt, s.last.GetReplyId(), request.GetReplyId())
	}
	native, err := s.translate(request)
	if err != nil {
		return err
	}
	var more bool
	native.Asks, more, err = s.asks.update(request.GetAsks())
	s.line.post(native)
	if more {
		s.line.await(time.After(grantWait), func(r *api.AllocateResponse) bool { return len(r.GetGrants())+len(r.GetRefusals()) > 0 })
	}
	s.post(s.digest())
	if err, s.refusal = cmp.Or(err, s.refusal), nil; err != nil {
		return err
	}
	reply := s.next
	reply.ReplyId = new(nextReplyID(request.GetReplyId()))
	s.describeCluster(reply, cluster)
	s.announcePreemption(reply)
	if len(reply.Granted)+len(reply.Completed) > 0 {
		after := &yarnpb.Delivery_Position{Grant: new(s.cursor.GetGrant()), Completion: new(s.cursor.GetCompletion())}
		s.unsaved = &yarnpb.Delivery{ReplyId: reply.ReplyId, Before: s.ledger.GetAfter(), After: after}
	}
	s.last, s.next = reply, new(yarnpb.AllocateReply)
	return nil
}

// translate converts all of a request but its asks.
func (s *session) translate(request *yarnpb.AllocateRequest) (*api.AllocateRequest, error) {
	if len(request.GetResizes())+len(request.GetConstrainedAsks()) > 0 {
		return nil, hadoopipc.Throw(invalidAsk, "Bobbin supports neither resizing containers nor placement constraints")
	}
	// This call shows that the last reply arrived, so what that held may be forgotten.
	seen := s.ledger.GetAfter()
	native := &api.AllocateRequest{Cursor: &api.Cursor{Grant: seen.GetGrant(), Completion: seen.GetCompletion()}}
	for _, id := range request.GetReleases() {
		if id.Native().Attempt != s.attempt {
			return nil, hadoopipc.Throw(invalidRelease, "%s does not belong to %s", id.Native(), s.attempt)
		}
		native.Releases = append(native.Releases, id.Native().String())
	}
	if change := request.GetExclusions(); len(change.GetAdded())+len(change.GetRemoved()) > 0 {
		excluded := maps.Clone(s.excluded)
		for _, host := range change.GetAdded() {
			excluded[host] = true
		}
		for _, host := range change.GetRemoved() {
			delete(excluded, host)
		}
		hosts := slices.Sorted(maps.Keys(excluded))
		if excluded[anywhere] || len(strings.Join(hosts, ",,,")) > maxExcludedBytes {
			return nil, hadoopipc.Throw(invalidExclusion, "a master cannot exclude every node, nor more than %d KiB of names", maxExcludedBytes>>10)
		}
		s.excluded, native.Excluded = excluded, &api.ExcludedNodes{Nodes: hosts}
	}
	if p := float64(request.GetProgress()); !math.IsNaN(p) {
		if percent := int64(math.Round(100 * max(0, min(p, 1)))); percent != s.percent {
			s.percent, native.Progress = percent, &api.Progress{Items: []*api.ProgressItem{{Label: "percent, as its master reports", Done: percent, Total: 100}}}
		}
	}
	return native, nil
}

func (s *session) post(releases []string) {
	if len(releases) > 0 {
		s.line.post(&api.AllocateRequest{Releases: releases})
	}
}

// digest moves the line's news into the next reply, and returns the grants that nobody wants.
func (s *session) digest() (releases []string) {
	for _, news := range s.line.take() {
		s.cursor = news.GetCursor()
		for _, grant := range news.GetGrants() {
			if !s.accept(grant) {
				s.unwanted[grant.GetContainerId()], releases = true, append(releases, grant.GetContainerId())
			}
		}
		for _, notice := range news.GetNotices() {
			if notice.GetCause() == api.ExitCause_EXIT_CAUSE_PREEMPTED {
				s.victims[notice.GetContainerId()] = time.Now().Add(time.Duration(notice.GetGraceMs()) * time.Millisecond)
			}
		}
		for _, completion := range news.GetCompletions() {
			id := completion.GetContainerId()
			if !s.unwanted[id] {
				s.next.Completed = append(s.next.Completed, yarnpb.NewContainerStatus(id, completion.GetExit()))
			}
			delete(s.unwanted, id)
			delete(s.victims, id)
		}
		for _, refusal := range news.GetRefusals() {
			s.asks.refused(refusal.GetAskId())
			s.refusal = hadoopipc.Throw(invalidAsk, "%s", refusal.GetReason())
		}
	}
	return releases
}

// accept refuses a grant from before this session, whose priority is not known any more.
// The master has not counted it, and so asks again.
func (s *session) accept(grant *api.Grant) bool {
	id := yarnpb.NewContainerID(grant.GetContainerId())
	if id.Native().Number <= s.registered.GetLastGrant() {
		return false
	}
	a := s.asks.take(grant)
	if a == nil {
		return false
	}
	node := yarnpb.NewNodeID(grant.GetHadoopAddress())
	s.next.Granted = append(s.next.Granted, &yarnpb.Container{
		Id: id, Node: node, NodeHttp: new(grant.GetHttpAddress()), Size: yarnpb.NewResource(grant.GetSize()),
		Priority: yarnpb.NewPriority(a.priority), RequestId: new(a.requestID),
		Token: &hadoopipc.Token{Identifier: []byte(grant.GetToken()), Password: []byte{}, Kind: new(yarnpb.ContainerTokenKind), Service: new(node.Address())},
	})
	// Each reply renews the token of each node that it names, which also covers a node whose key has changed.
	told := slices.ContainsFunc(s.next.NodeTokens, func(t *yarnpb.AllocateReply_NodeToken) bool { return t.GetToken().GetService() == node.Address() })
	if claims := api.PeekToken(grant.GetToken()); !told && claims != nil {
		token := hadoopipc.DeriveToken(yarnpb.NodeTokenKind, claims, grant.GetToken())
		token.Service = new(node.Address())
		s.next.NodeTokens = append(s.next.NodeTokens, &yarnpb.AllocateReply_NodeToken{Node: node, Token: token})
	}
	return true
}

func (s *session) describeCluster(reply *yarnpb.AllocateReply, cluster *overview) {
	var running int32
	for _, n := range cluster.nodes {
		if n.GetState() == yarnpb.NodeState_NODE_RUNNING {
			if running++; len(s.nodeStates) == 0 {
				continue
			}
		}
		address := n.GetId().Address()
		if n.GetState() != cmp.Or(s.nodeStates[address], yarnpb.NodeState_NODE_RUNNING) {
			reply.ChangedNodes = append(reply.ChangedNodes, n)
		}
		if s.nodeStates[address] = n.GetState(); n.GetState() == yarnpb.NodeState_NODE_RUNNING {
			delete(s.nodeStates, address)
		}
	}
	reply.Nodes = &running
	reply.Headroom = yarnpb.NewResource(cluster.queues.headroom(cluster.queues.byPath[QueuePath(s.registered.GetQueue())]))
}

func (s *session) announcePreemption(reply *yarnpb.AllocateReply) {
	maps.DeleteFunc(s.victims, func(_ string, deadline time.Time) bool { return time.Now().After(deadline) })
	if len(s.victims) == 0 {
		return
	}
	strict := new(yarnpb.AllocateReply_Preemption_Victims)
	for _, id := range slices.Sorted(maps.Keys(s.victims)) {
		strict.Victims = append(strict.Victims, &yarnpb.AllocateReply_Preemption_Victim{Id: yarnpb.NewContainerID(id)})
	}
	reply.Preemption = &yarnpb.AllocateReply_Preemption{Strict: strict}
}
