package artifacts

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
)

// A member that does not answer may be restarting. If a quorum stays away, the term ends
// well within this time, and the client uploads to the next leader.
const (
	absencePatience = 10 * time.Second
	absencePause    = 200 * time.Millisecond
)

// replicate returns once a quorum of voters, this one among them, has an artifact on disk.
// The rest go on fetching it.
func (k *Keeper) replicate(ctx context.Context, hash string) error {
	voters := k.Replica.Voters()
	others := slices.DeleteFunc(slices.Clone(voters), func(m replica.Member) bool { return m.Address == k.Address })
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	results := make(chan error, len(others))
	for _, member := range others {
		go func() { results <- k.askToFetch(ctx, member, hash) }()
	}
	var failure error
	for wanted, pending := len(voters)/2, len(others); wanted > 0; pending-- {
		if pending < wanted {
			return status.Errorf(codes.Aborted, "too few managers could store it: %v", failure)
		}
		if err := <-results; err != nil {
			failure = err
		} else {
			wanted--
		}
	}
	return nil
}

func (k *Keeper) askToFetch(ctx context.Context, member replica.Member, hash string) error {
	for began := time.Now(); ; time.Sleep(absencePause) {
		conn, err := k.Peers.Fresh(member.Address)
		if err == nil {
			_, err = api.NewPeerClient(conn).Fetch(ctx, &api.PeerFetchRequest{Sha256: hash, Source: k.Address})
		}
		if err == nil {
			return nil
		}
		absent := status.Code(err) == codes.Unavailable || status.Code(err) == codes.Canceled
		if !absent || ctx.Err() != nil || time.Since(began) > absencePatience {
			return fmt.Errorf("%s: %w", member.Name, rpc.Plain(err))
		}
	}
}
