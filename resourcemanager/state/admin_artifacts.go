package state

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// Artifact returns one of a user's artifacts. The error, a NotFound status, does not tell
// whether somebody else has it.
func (a *Admin) Artifact(user, hash string) (*statepb.StoredArtifact, error) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.ownedArtifact(user, hash)
}

// Artifacts returns every artifact, by hash.
func (a *Admin) Artifacts() map[string]*statepb.StoredArtifact {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return maps.Clone(a.artifacts)
}

// ArtifactTotals returns how many artifacts there are, and their size.
func (a *Admin) ArtifactTotals() (count int, bytes int64) {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return len(a.artifacts), a.artifactBytes
}

// CollectedUpTo is the time before which a file that is no artifact is garbage. A later
// one may be an upload that is about to be committed.
func (a *Admin) CollectedUpTo() time.Time {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.collectedUpTo.AsTime()
}

// ArtifactsChanged signals its one reader after artifacts are added or collected.
func (a *Admin) ArtifactsChanged() <-chan struct{} { return a.artifactsChanged }

func (a *Admin) noteArtifactsChanged() {
	select {
	case a.artifactsChanged <- struct{}{}:
	default:
	}
}

func (a *Admin) ownedArtifact(user, hash string) (*statepb.StoredArtifact, error) {
	if artifact := a.artifacts[hash]; slices.Contains(artifact.GetOwners(), user) {
		return artifact, nil
	}
	return nil, status.Errorf(codes.NotFound, "%s has no artifact %.64q: it was never uploaded, or has been collected", user, hash)
}

func (a *Admin) addArtifact(add *statepb.AddArtifact, now *timestamppb.Timestamp) {
	old := a.artifacts[add.GetSha256()]
	owners := slices.Concat(old.GetOwners(), []string{add.GetOwner()})
	slices.Sort(owners)
	a.artifactBytes += add.GetSizeBytes() - old.GetSizeBytes()
	a.artifacts[add.GetSha256()] = &statepb.StoredArtifact{
		Sha256: add.GetSha256(), SizeBytes: add.GetSizeBytes(), Owners: slices.Compact(owners), Claimed: now,
	}
	a.noteArtifactsChanged()
}

func (a *Admin) claimArtifacts(claim *statepb.ClaimArtifacts, now *timestamppb.Timestamp) error {
	for _, hash := range claim.GetSha256() {
		artifact, err := a.ownedArtifact(claim.GetOwner(), hash)
		if err != nil {
			return err
		}
		artifact = proto.CloneOf(artifact)
		artifact.Claimed = now
		a.artifacts[hash] = artifact
	}
	return nil
}

func (a *Admin) collectArtifacts(collect *statepb.CollectArtifacts) {
	a.collectedUpTo = collect.GetUnclaimedSince()
	for _, hash := range collect.GetSha256() {
		if artifact := a.artifacts[hash]; artifact != nil && artifact.GetClaimed().AsTime().Before(a.collectedUpTo.AsTime()) {
			a.artifactBytes -= artifact.GetSizeBytes()
			delete(a.artifacts, hash)
		}
	}
	a.noteArtifactsChanged()
}
