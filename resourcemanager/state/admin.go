package state

import (
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

const adminVersion = 1

// Admin is the replicated record of who may use the cluster and which artifacts they own.
// It is a machine of its own, because every call reads it and scheduling never does. Its
// records are replaced, never changed, so readers may keep them.
type Admin struct {
	mu            sync.RWMutex
	signingKey    []byte
	accounts      map[string]*statepb.Account
	artifacts     map[string]*statepb.StoredArtifact
	artifactBytes int64
	collectedUpTo *timestamppb.Timestamp

	artifactsChanged chan struct{}
}

// NewAdmin returns the empty state.
func NewAdmin() *Admin {
	return &Admin{
		accounts:         map[string]*statepb.Account{},
		artifacts:        map[string]*statepb.StoredArtifact{},
		artifactsChanged: make(chan struct{}, 1),
	}
}

// EncodeAdmin stamps a command and returns it as Apply takes it.
func EncodeAdmin(command *statepb.AdminCommand, now time.Time) []byte {
	command.Version, command.Time = adminVersion, timestamppb.New(now)
	data, _ := proto.Marshal(command) // Its text has come through gRPC, so it is UTF-8.
	return data
}

// Apply runs a command, and returns the reason if it refuses to.
func (a *Admin) Apply(_ uint64, data []byte) error {
	command := &statepb.AdminCommand{}
	if err := proto.Unmarshal(data, command); err != nil {
		return err
	}
	if err := ondisk.Check("the log of users and artifacts", command.GetVersion(), adminVersion); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	switch change := command.GetChange().(type) {
	case *statepb.AdminCommand_SigningKey:
		a.signingKey = change.SigningKey
	case *statepb.AdminCommand_PutAccount:
		return a.putAccount(change.PutAccount, command.GetTime())
	case *statepb.AdminCommand_RevokeAccount:
		return a.revokeAccount(change.RevokeAccount, command.GetTime())
	case *statepb.AdminCommand_AddArtifact:
		a.addArtifact(change.AddArtifact, command.GetTime())
	case *statepb.AdminCommand_ClaimArtifacts:
		return a.claimArtifacts(change.ClaimArtifacts, command.GetTime())
	case *statepb.AdminCommand_CollectArtifacts:
		a.collectArtifacts(change.CollectArtifacts)
	}
	return nil
}

// SigningKey returns the key behind the cluster's tokens. A manager that has just joined has none.
func (a *Admin) SigningKey() []byte {
	a.mu.RLock()
	defer a.mu.RUnlock()
	return a.signingKey
}

// Snapshot captures the state, and returns the function that encodes it.
func (a *Admin) Snapshot() func(io.Writer) error {
	a.mu.RLock()
	defer a.mu.RUnlock()
	snapshot := &statepb.AdminSnapshot{Version: adminVersion, SigningKey: a.signingKey, CollectedUpTo: a.collectedUpTo}
	accounts, artifacts := maps.Clone(a.accounts), maps.Clone(a.artifacts)
	return func(w io.Writer) error {
		snapshot.Accounts, snapshot.Artifacts = valuesByName(accounts), valuesByName(artifacts)
		data, err := proto.Marshal(snapshot)
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	}
}

// Restore replaces the state with a snapshot's.
func (a *Admin) Restore(r io.Reader) error {
	data, err := io.ReadAll(r)
	if err != nil {
		return err
	}
	snapshot := &statepb.AdminSnapshot{}
	if err := proto.Unmarshal(data, snapshot); err != nil {
		return err
	}
	if err := ondisk.Check("the snapshot of users and artifacts", snapshot.GetVersion(), adminVersion); err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.signingKey, a.collectedUpTo, a.artifactBytes = snapshot.GetSigningKey(), snapshot.GetCollectedUpTo(), 0
	clear(a.accounts)
	clear(a.artifacts)
	for _, account := range snapshot.GetAccounts() {
		a.accounts[account.GetUser().GetName()] = account
	}
	for _, artifact := range snapshot.GetArtifacts() {
		a.artifacts[artifact.GetSha256()] = artifact
		a.artifactBytes += artifact.GetSizeBytes()
	}
	a.noteArtifactsChanged()
	return nil
}

func valuesByName[V any](m map[string]V) []V {
	values := make([]V, 0, len(m))
	for _, name := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[name])
	}
	return values
}
