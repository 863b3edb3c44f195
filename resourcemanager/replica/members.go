package replica

import (
	"context"
	"slices"

	"github.com/hashicorp/raft"
)

// Member is a manager of the group.
type Member struct {
	Name    string
	Address string
	// Voter is false for a learner, which receives the log and counts for no quorum.
	Voter bool
}

// Members returns the group as this member last heard of it.
func (r *Replica) Members() []Member {
	servers := r.raft.GetConfiguration().Configuration().Servers
	members := make([]Member, len(servers))
	for i, server := range servers {
		members[i] = Member{string(server.ID), string(server.Address), server.Suffrage == raft.Voter}
	}
	return members
}

func voters(members []Member) []Member {
	return slices.DeleteFunc(members, func(m Member) bool { return !m.Voter })
}

// Voters returns the members that count for a quorum.
func (r *Replica) Voters() []Member { return voters(r.Members()) }

// Leader returns the member that this one takes for the leader, if any.
func (r *Replica) Leader() (Member, bool) {
	address, name := r.raft.LeaderWithID()
	return Member{string(name), string(address), true}, name != "" && !r.yielding()
}

// AddLearner makes the log flow to a new member.
func (t *Term) AddLearner(ctx context.Context, name, address string) error {
	return t.await(ctx, func() raft.Future {
		return t.replica.raft.AddNonvoter(raft.ServerID(name), raft.ServerAddress(address), 0, 0)
	})
}

// Promote gives a learner its vote.
func (t *Term) Promote(ctx context.Context, m Member) error {
	return t.await(ctx, func() raft.Future {
		return t.replica.raft.AddVoter(raft.ServerID(m.Name), raft.ServerAddress(m.Address), 0, 0)
	})
}

// Remove takes a member out of the group.
func (t *Term) Remove(ctx context.Context, name string) error {
	return t.await(ctx, func() raft.Future { return t.replica.raft.RemoveServer(raft.ServerID(name), 0, 0) })
}

// Transfer hands the lead to another voter. The term ends whether or not that succeeds:
// raft refuses proposals meanwhile, and a term has no gaps.
func (t *Term) Transfer(to Member) error {
	r := t.replica
	count := func(change int) {
		r.mu.Lock()
		r.transfers += change
		r.mu.Unlock()
		r.review()
	}
	count(1)
	defer count(-1)
	return await(r.closing, func() raft.Future {
		return r.raft.LeadershipTransferToServer(raft.ServerID(to.Name), raft.ServerAddress(to.Address))
	})
}
