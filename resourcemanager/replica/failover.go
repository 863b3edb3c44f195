package replica

import (
	"context"
	"errors"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/hashicorp/raft"

	"github.com/bobbin-cluster/bobbin/internal/sleep"
)

// Timeouts short enough for a quick failover also depose a leader that is merely busy. But
// when a leader's process dies, its kernel says so: its connections close, and its port
// refuses new ones. Followers that see both stand for election at once. They take turns,
// so as not to split the vote. Raft's safety does not depend on when elections are held.
const (
	turnLength  = 150 * time.Millisecond
	probes      = 10 // A dying process closes its listener a moment after its connections.
	probePeriod = 5 * time.Millisecond
)

func (r *Replica) succeedCrashedLeaders() {
	if group := r.Voters(); len(group) == 1 && group[0].Name == r.config.Identity.Name {
		r.stand() // There is nobody to wait for.
	}
	for {
		select {
		case <-r.closing.Done():
			return
		case name := <-r.network.hangups:
			if leader, ok := r.Leader(); ok && leader.Name == name && r.refuses(leader.Address) {
				r.succeed(leader)
			}
		}
	}
}

func (r *Replica) refuses(address string) bool {
	ctx, cancel := context.WithTimeout(r.closing, silenceTimeout)
	defer cancel()
	for range probes {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if errors.Is(err, syscall.ECONNREFUSED) {
			return true
		}
		if err == nil {
			conn.Close()
		}
		if sleep.For(ctx, probePeriod) != nil {
			break
		}
	}
	return false
}

func (r *Replica) succeed(dead Member) {
	heirs := slices.DeleteFunc(r.Voters(), func(m Member) bool { return m.Name == dead.Name })
	turn := slices.IndexFunc(heirs, func(m Member) bool { return m.Name == r.config.Identity.Name })
	if turn < 0 || sleep.For(r.closing, time.Duration(turn)*turnLength) != nil {
		return
	}
	if leader, ok := r.Leader(); r.raft.State() == raft.Follower && (!ok || leader == dead) {
		r.config.Log.Info("the leader's process is gone; standing for election", "leader", dead.Name)
		r.stand()
	}
}

// stand starts an election, by sending ourselves what a leader sends its chosen successor.
// If that fails, raft's own timer starts one a little later.
func (r *Replica) stand() {
	id, address := raft.ServerID(r.config.Identity.Name), raft.ServerAddress(r.config.Address)
	request := &raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(id), Addr: []byte(address)}}
	_ = r.transport.TimeoutNow(id, address, request, &raft.TimeoutNowResponse{})
}
