package state

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

func drawAdminCommand(t *rapid.T, now int64) *statepb.AdminCommand {
	name := rapid.SampledFrom([]string{"root", "alice", "bob"}).Draw(t, "name")
	hash := rapid.SampledFrom([]string{"a", "bb", "ccc"}).Draw(t, "hash")
	account := &statepb.Account{User: &api.User{Name: name, Admin: rapid.Bool().Draw(t, "admin")}, Serial: hash}
	since := timestamppb.New(time.Unix(rapid.Int64Range(0, now).Draw(t, "since"), 0))
	return rapid.SampledFrom([]*statepb.AdminCommand{
		{Change: &statepb.AdminCommand_PutAccount{PutAccount: &statepb.PutAccount{Account: account, Replace: rapid.Bool().Draw(t, "replace")}}},
		{Change: &statepb.AdminCommand_RevokeAccount{RevokeAccount: name}},
		{Change: &statepb.AdminCommand_AddArtifact{AddArtifact: &statepb.AddArtifact{Sha256: hash, SizeBytes: int64(len(hash)), Owner: name}}},
		{Change: &statepb.AdminCommand_ClaimArtifacts{ClaimArtifacts: &statepb.ClaimArtifacts{Sha256: []string{hash}, Owner: name}}},
		{Change: &statepb.AdminCommand_CollectArtifacts{CollectArtifacts: &statepb.CollectArtifacts{Sha256: []string{hash}, UnclaimedSince: since}}},
	}).Draw(t, "command")
}

func TestAdminReplicasAgreeAndKeepAnAdminAndWhatIsClaimed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		encode := func(a *Admin) []byte {
			var buffer bytes.Buffer
			if err := a.Snapshot()(&buffer); err != nil {
				t.Fatal(err)
			}
			return buffer.Bytes()
		}
		steady, restored, hadAdmin := NewAdmin(), NewAdmin(), false
		for now := range rapid.Int64Range(1, 40).Draw(t, "commands") {
			command, before := drawAdminCommand(t, now), steady.Artifacts()
			data := EncodeAdmin(command, time.Unix(now, 0))
			if (steady.Apply(0, data) == nil) != (restored.Apply(0, data) == nil) || restored.Restore(bytes.NewReader(encode(restored))) != nil {
				t.Fatal("the replicas answered differently")
			}
			_, size := steady.ArtifactTotals()
			if _, other := restored.ArtifactTotals(); !bytes.Equal(encode(steady), encode(restored)) || size != other {
				t.Fatal("the replicas differ")
			}
			hasAdmin := slices.ContainsFunc(steady.Accounts(), func(a *statepb.Account) bool { return a.GetUser().GetAdmin() && a.GetUser().GetRevoked() == nil })
			if hadAdmin && !hasAdmin {
				t.Fatal("the last admin is gone")
			}
			hadAdmin = hasAdmin
			for hash, artifact := range before {
				if steady.Artifacts()[hash] == nil && !artifact.GetClaimed().AsTime().Before(command.GetCollectArtifacts().GetUnclaimedSince().AsTime()) {
					t.Fatalf("%s was collected in spite of its claim", hash)
				}
			}
		}
	})
}

func TestAdminRefusesNewerFormats(t *testing.T) {
	command, _ := proto.Marshal(&statepb.AdminCommand{Version: adminVersion + 1})
	snapshot, _ := proto.Marshal(&statepb.AdminSnapshot{Version: adminVersion + 1})
	if a, b := NewAdmin().Apply(1, command), NewAdmin().Restore(bytes.NewReader(snapshot)); !ondisk.IsNewer(a) || !ondisk.IsNewer(b) {
		t.Fatal(a, b)
	}
}
