package artifacts

import (
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

func TestCollectionTakesTheExpiredThenTheOldestAndNothingNeeded(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		now, policy := time.Unix(1e9, 0), Policy{Retention: 2 * time.Hour, CapacityBytes: rapid.Int64Range(1, 500).Draw(t, "capacity")}
		artifacts, inUse, bytes := map[string]*statepb.StoredArtifact{}, map[string]bool{}, rapid.Int64Range(0, 50).Draw(t, "room")
		room := bytes
		for i := range rapid.IntRange(0, 20).Draw(t, "count") {
			hash, age := fmt.Sprint(i), time.Duration(rapid.IntRange(0, 180).Draw(t, "minutes"))*time.Minute
			artifacts[hash] = &statepb.StoredArtifact{Sha256: hash, SizeBytes: rapid.Int64Range(1, 50).Draw(t, "size"), Claimed: timestamppb.New(now.Add(-age))}
			inUse[hash] = rapid.Bool().Draw(t, "in use")
			bytes += artifacts[hash].GetSizeBytes()
		}
		age := func(hash string) time.Duration { return now.Sub(artifacts[hash].GetClaimed().AsTime()) }
		chosen := policy.choose(artifacts, inUse, room, now)
		for _, hash := range chosen {
			if inUse[hash] || age(hash) <= longestGrace || age(hash) <= policy.Retention && bytes <= policy.CapacityBytes {
				t.Fatalf("%s was collected", hash)
			}
			bytes -= artifacts[hash].GetSizeBytes()
		}
		for hash := range artifacts {
			due := age(hash) > policy.Retention || age(hash) > longestGrace && bytes > policy.CapacityBytes
			if due && !inUse[hash] && !slices.Contains(chosen, hash) {
				t.Fatalf("%s was kept", hash)
			}
		}
	})
}

func TestSweepSparesAFileThatWasKeptAfterTheCollection(t *testing.T) {
	const hashOfA = "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"
	store, err := OpenStore(t.TempDir())
	if err == nil {
		err = store.Put(hashOfA, func(w io.Writer) error {
			_, err := io.WriteString(w, "a")
			return err
		})
	}
	if err != nil {
		t.Fatal(err)
	}
	collected, unwanted := time.Now(), func(string) bool { return false }
	if !store.Keep(hashOfA) || store.Sweep(unwanted, collected) != nil || !store.Has(hashOfA) {
		t.Fatal("the file of an upload under way was swept")
	}
	if store.Sweep(unwanted, time.Now().Add(time.Minute)) != nil || store.Has(hashOfA) {
		t.Fatal("garbage stayed")
	}
}
