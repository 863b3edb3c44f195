package replica

import (
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/bobbin-cluster/bobbin/internal/sleep"
)

const (
	callTimeout  = 10 * time.Second
	redialPeriod = 100 * time.Millisecond
)

// transport is raft's own, with what it takes to keep a group healthy unaided.
type transport struct {
	*raft.NetworkTransport
	replica *Replica
	raft    atomic.Pointer[raft.Raft] // Raft starts using the transport before it is returned.

	calls      chan raft.RPC
	outrunning atomic.Bool
}

func newTransport(r *Replica) *transport {
	return &transport{replica: r, calls: make(chan raft.RPC), NetworkTransport: raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:                  r.network,
		Logger:                  raftLogger(r.config.Log),
		MaxPool:                 3,
		Timeout:                 callTimeout,
		MsgpackUseNewTimeFormat: true,
	})}
}

func (t *transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse) error {
	heartbeat := request.PrevLogEntry == 0 && request.LeaderCommitIndex == 0 && len(request.Entries) == 0
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, response)
		// Raft backs off from a member that is down for up to 10 s, which would leave it
		// useless for that long after its restart. So the waiting is done here.
		if heartbeat || !errors.As(err, new(dialError)) || !t.stillOwes(id, request.Term) || sleep.For(t.replica.closing, redialPeriod) != nil {
			return err
		}
	}
}

func (t *transport) stillOwes(id raft.ServerID, term uint64) bool {
	r := t.raft.Load()
	return r != nil && r.State() == raft.Leader && r.CurrentTerm() == term &&
		slices.ContainsFunc(r.GetConfiguration().Configuration().Servers, func(s raft.Server) bool { return s.ID == id })
}

// InstallSnapshot makes up for a fault in raft: a follower whose conflicting entries reach
// past a snapshot keeps their last index after installing it, and refuses whatever follows.
// Only a snapshot from beyond that index frees it, so the leader makes one.
func (t *transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader) error {
	if err := t.NetworkTransport.InstallSnapshot(id, target, request, response, data); err != nil || !response.Success {
		return err
	}
	probe := raft.AppendEntriesRequest{RPCHeader: request.RPCHeader, Term: request.Term, PrevLogEntry: request.LastLogIndex, PrevLogTerm: request.LastLogTerm}
	var answer raft.AppendEntriesResponse
	if err := t.NetworkTransport.AppendEntries(id, target, &probe, &answer); err != nil {
		return err
	}
	if !answer.Success && t.outrunning.CompareAndSwap(false, true) {
		go t.outrun(answer.LastLog)
	}
	return nil
}

func (t *transport) outrun(index uint64) {
	defer t.outrunning.Store(false)
	r := t.raft.Load()
	for last := r.LastIndex(); last <= index; last++ {
		r.Barrier(0) // An entry that changes nothing.
	}
	if await(t.replica.closing, func() raft.Future { return r.Barrier(0) }) == nil {
		_ = await(t.replica.closing, r.Snapshot) // If it fails, the next install tries again.
	}
}
