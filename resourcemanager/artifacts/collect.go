package artifacts

import (
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

const (
	maxCount = 200_000

	longestGrace     = 30 * time.Minute
	maxPerCollection = 4096 // Keeps the entry small.
)

// Policy bounds the artifacts that no application needs.
type Policy struct {
	// Retention is how long one stays after it was last uploaded or named in a submit.
	Retention time.Duration
	// CapacityBytes bounds all artifacts together. To make room, unneeded ones go early.
	CapacityBytes int64
}

// grace is how long an artifact is safe after a claim, whatever the need for room. It covers
// the time from an upload to its submit.
func (p Policy) grace() time.Duration { return min(p.Retention, longestGrace) }

// choose returns the artifacts to collect: the expired, and then the least recently claimed
// until there is room for one more of the given size.
func (p Policy) choose(artifacts map[string]*statepb.StoredArtifact, inUse map[string]bool, room int64, now time.Time) []string {
	count, bytes := len(artifacts), room
	for _, artifact := range artifacts {
		bytes += artifact.GetSizeBytes()
	}
	oldestFirst := slices.SortedFunc(maps.Values(artifacts), func(a, b *statepb.StoredArtifact) int {
		return a.GetClaimed().AsTime().Compare(b.GetClaimed().AsTime())
	})
	var chosen []string
	for _, artifact := range oldestFirst {
		age, crowded := now.Sub(artifact.GetClaimed().AsTime()), bytes > p.CapacityBytes || count >= maxCount
		if age <= p.grace() || age <= p.Retention && !crowded || len(chosen) == maxPerCollection {
			break
		}
		if !inUse[artifact.GetSha256()] {
			chosen = append(chosen, artifact.GetSha256())
			count, bytes = count-1, bytes-artifact.GetSizeBytes()
		}
	}
	return chosen
}

// Collect has the log drop expired artifacts now and then, until the term that ctx carries ends.
func (k *Keeper) Collect(ctx context.Context) {
	ticker := time.NewTicker(k.Policy.grace() / 6)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			_ = k.collect(ctx, 0) // It fails only as the term ends.
		}
	}
}

// collect commits even with nothing chosen, since the command's time is also what lets
// managers remove the files of uploads that never completed.
func (k *Keeper) collect(ctx context.Context, room int64) error {
	now := time.Now()
	return k.commit(ctx, &statepb.AdminCommand{Change: &statepb.AdminCommand_CollectArtifacts{CollectArtifacts: &statepb.CollectArtifacts{
		Sha256:         k.Policy.choose(k.State.Artifacts(), k.InUse(), room, now),
		UnclaimedSince: timestamppb.New(now.Add(-k.Policy.grace())),
	}}})
}

// Claim checks that a user owns artifacts, and keeps them from collection long enough for
// an application to take them into use. It writes to the log only if a claim has grown old.
func (k *Keeper) Claim(ctx context.Context, user string, hashes []string) error {
	claim := &statepb.ClaimArtifacts{Owner: user}
	for _, hash := range hashes {
		artifact, err := k.State.Artifact(user, hash)
		if err != nil {
			return err
		}
		if time.Since(artifact.GetClaimed().AsTime()) > k.Policy.grace()/2 {
			claim.Sha256 = append(claim.Sha256, hash)
		}
	}
	if len(claim.GetSha256()) == 0 {
		return nil
	}
	return k.commit(ctx, &statepb.AdminCommand{Change: &statepb.AdminCommand_ClaimArtifacts{ClaimArtifacts: claim}})
}

func (k *Keeper) commit(ctx context.Context, command *statepb.AdminCommand) error {
	return replica.Outcome(k.Ledger.Commit(ctx, state.EncodeAdmin(command, time.Now())))
}
