package state_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"pgregory.net/rapid"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

func submitOp(app uint32, spec *api.ApplicationSpec) *statepb.Op {
	return &statepb.Op{Change: &statepb.Op_Submit{Submit: &statepb.Submit{App: app, RequestId: fmt.Sprint(app), User: "alice", Queue: "default", Spec: spec}}}
}

func grantOp(app, first uint32, master bool, size *api.Resources, nodes ...uint32) *statepb.Op {
	return &statepb.Op{Change: &statepb.Op_Grant{Grant: &statepb.Grant{App: app, First: first, Master: master, Size: size, Nodes: nodes}}}
}

func completeOp(app, container uint32, exit *api.Exit) *statepb.Op {
	return &statepb.Op{Change: &statepb.Op_Complete{Complete: &statepb.Complete{App: app, Container: container, Exit: exit}}}
}

func endOp(app uint32) *statepb.Op {
	return &statepb.Op{Change: &statepb.Op_End{End: &statepb.End{App: app, Status: api.FinalStatus_FINAL_STATUS_KILLED}}}
}

func acknowledgeOp(app, completion uint32) *statepb.Op {
	return &statepb.Op{Change: &statepb.Op_Acknowledge{Acknowledge: &statepb.Acknowledge{App: app, Completion: completion}}}
}

func saved(c *state.Cluster) []byte {
	var out bytes.Buffer
	if err := c.Save(&out); err != nil {
		panic(err)
	}
	return out.Bytes()
}

func ExampleCluster() {
	c := state.NewCluster()
	spec := &api.ApplicationSpec{Master: &api.ContainerTemplate{}, MaxAttempts: 1}
	_ = c.Apply(&statepb.Command{Version: state.Version, Epoch: 1, TimeMs: 1000, Ops: []*statepb.Op{
		submitOp(1, spec), grantOp(1, 1, true, api.NewResources(2, 1<<30), 1),
	}})
	before := c.Fork()
	_ = c.Apply(&statepb.Command{Version: state.Version, Epoch: 1, TimeMs: 4000, Ops: []*statepb.Op{
		completeOp(1, 1, &api.Exit{Code: 3}),
	}})
	app := c.Application(1)
	fmt.Println(before.Application(1).State().Text(), "then", app.State().Text())
	fmt.Println(app.Outcome.Diagnostics, "after", app.Usage(4000).CoreSeconds, "core-seconds")
	// Output:
	// ACCEPTED then FAILED
	// the master failed: exit code 3 after 6 core-seconds
}

// anyOp draws ops that no leader would write as readily as ones that it would.
func anyOp(t *rapid.T) *statepb.Op {
	app, number := rapid.Uint32Range(0, 4).Draw(t, "app"), rapid.Uint32Range(0, 9).Draw(t, "number")
	size := &api.Resources{Cores: int64(number), Named: map[string]int64{"gpu": 1, "fpga": int64(app), "disk": 2}}
	template := &api.ContainerTemplate{Size: size, Launch: &api.LaunchSpec{Env: map[string]string{"A": "1", "B": "2", "C": "3"}}}
	return rapid.SampledFrom([]*statepb.Op{
		submitOp(app, &api.ApplicationSpec{Master: template}), submitOp(app, nil),
		grantOp(app, number, false, size, 1, 2), grantOp(app, number, true, nil, number), grantOp(app, number, true, size),
		completeOp(app, number, &api.Exit{Cause: api.ExitCause(number)}), completeOp(app, number, nil),
		acknowledgeOp(app, number), endOp(app), {},
		{Change: &statepb.Op_Reserve{Reserve: &statepb.Reserve{App: app, User: "alice"}}},
		{Change: &statepb.Op_Update{Update: &statepb.Update{App: app, Queue: "other", Priority: int32(number)}}},
		{Change: &statepb.Op_RegisterMaster{RegisterMaster: &statepb.RegisterMaster{App: app}}},
		{Change: &statepb.Op_FailAttempt{FailAttempt: &statepb.FailAttempt{App: app}}},
		{Change: &statepb.Op_SetExecutors{SetExecutors: &statepb.SetExecutors{App: app, Executors: &api.Executors{Template: template}}}},
		{Change: &statepb.Op_SetCheckpoint{SetCheckpoint: &statepb.SetCheckpoint{App: app, Checkpoint: &api.Checkpoint{Data: []byte{1}, Sequence: uint64(number)}}}},
		{Change: &statepb.Op_SetCheckpoint{SetCheckpoint: &statepb.SetCheckpoint{App: app}}},
		{Change: &statepb.Op_PutNode{PutNode: &statepb.Node{Number: number, Incarnation: app, Info: &api.NodeInfo{Capacity: size}}}},
		{Change: &statepb.Op_ForgetNode{ForgetNode: number}},
		{Change: &statepb.Op_SetQueues{SetQueues: []byte{byte(number)}}},
	}).Draw(t, "op")
}

func TestReplicasFedOneLogEndIdenticalAndSnapshotsStandStill(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steady, restored := state.NewMachine(), state.NewMachine()
		for i := range rapid.IntRange(1, 60).Draw(t, "entries") {
			entry, err := proto.Marshal(&statepb.Command{
				Version: state.Version, Epoch: uint32(i/10) + rapid.Uint32Range(0, 1).Draw(t, "epoch"), TimeMs: rapid.Int64Range(0, 9999).Draw(t, "time"),
				Ops: rapid.SliceOfN(rapid.Custom(anyOp), 0, 6).Draw(t, "ops"),
			})
			if err != nil {
				t.Fatal(err)
			}
			// The snapshot is written only after the entry that follows it has been applied.
			before, write := saved(steady.Fork()), restored.Snapshot()
			_, _ = steady.Apply(uint64(i), entry), restored.Apply(uint64(i), entry)
			var late bytes.Buffer
			if err := write(&late); err != nil || !bytes.Equal(late.Bytes(), before) {
				t.Fatalf("the snapshot before entry %d differs (%v)", i, err)
			}
			if rapid.Bool().Draw(t, "restart") {
				if err := restored.Restore(&late); err != nil {
					t.Fatal(err)
				}
				_ = restored.Apply(uint64(i), entry)
			}
		}
		if !bytes.Equal(saved(steady.Fork()), saved(restored.Fork())) {
			t.Fatal("the replicas differ")
		}
	})
}

func TestHistoryIsBoundedByCountAndKeepsUsageAndLiveApplications(t *testing.T) {
	c := state.NewCluster()
	c.Do(submitOp(1, nil))
	const last = state.MaxHistory + 101
	for app := uint32(2); app <= last; app++ {
		c.Do(submitOp(app, nil))
		c.Do(grantOp(app, 1, false, api.NewResources(1, 0), 1))
		c.Begin(1, int64(app-1)*1000)
		c.Do(endOp(app))
		c.Do(completeOp(app, 1, nil))
	}
	if c.Application(1) == nil || c.Application(101) != nil || c.Submitted("alice", "101") != nil || c.Application(102) == nil {
		t.Error("the history should have dropped exactly the 100 that ended first")
	}
	for range c.Completions(101, 0) {
		t.Error("a forgotten application has left a container behind")
	}
	if got := c.Accounts(0)[0].Usage.CoreSeconds; got != last-1 {
		t.Errorf("usage is %v core-seconds, want %d", got, last-1)
	}
}

func TestHistoryIsBoundedByBytes(t *testing.T) {
	c := state.NewCluster()
	spec := &api.ApplicationSpec{Name: strings.Repeat("x", 1<<20)}
	for app := uint32(1); app <= 100; app++ {
		c.Do(submitOp(app, spec))
		c.Do(endOp(app))
	}
	if c.Application(37) != nil || c.Application(38) == nil {
		t.Error("63 applications of just over 1 MiB should be left")
	}
}

func TestCompletionsAreKeptUntilSeenAndThenBounded(t *testing.T) {
	c := state.NewCluster()
	c.Do(submitOp(1, nil))
	for container := uint32(1); container <= 1000; container++ {
		c.Do(grantOp(1, container, false, nil, 1))
		c.Do(completeOp(1, container, nil))
	}
	for _, step := range []struct{ seen, kept uint32 }{{0, 1000}, {300, 700}, {5000, state.KeptCompletions}} {
		c.Do(acknowledgeOp(1, step.seen))
		var kept uint32
		for range c.Completions(1, 0) {
			kept++
		}
		if kept != step.kept {
			t.Errorf("with %d seen, %d are kept; want %d", step.seen, kept, step.kept)
		}
	}
}

func TestArtifactsInUse(t *testing.T) {
	naming := func(hash string) *api.ContainerTemplate {
		return &api.ContainerTemplate{Launch: &api.LaunchSpec{Files: []*api.LocalFile{{Sha256: hash}, {Sha256: "elsewhere", Url: "/x"}}}}
	}
	c := state.NewCluster()
	c.Do(submitOp(1, &api.ApplicationSpec{Master: naming("master")}))
	c.Do(&statepb.Op{Change: &statepb.Op_SetExecutors{SetExecutors: &statepb.SetExecutors{App: 1, Executors: &api.Executors{Template: naming("executor")}}}})
	c.Do(submitOp(2, &api.ApplicationSpec{Master: naming("ended"), ManifestSha256: "manifest"}))
	c.Do(&statepb.Op{Change: &statepb.Op_End{End: &statepb.End{App: 2, EventLogSha256: "events"}}})
	if got := fmt.Sprint(c.ArtifactsInUse()); got != "map[events:true executor:true manifest:true master:true]" {
		t.Error(got)
	}
}

func TestNewerFormatsAreRefusedByName(t *testing.T) {
	entry, _ := proto.Marshal(&statepb.Command{Version: state.Version + 1, Ops: []*statepb.Op{submitOp(1, nil)}})
	m := state.NewMachine()
	if err := m.Apply(1, entry); !ondisk.IsNewer(err) || m.Fork().Application(1) != nil {
		t.Errorf("a newer entry gave %v", err)
	}
	header, _ := proto.Marshal(&statepb.Record{Kind: &statepb.Record_Header{Header: &statepb.Header{Version: state.Version + 1}}})
	if err := m.Restore(bytes.NewReader(append([]byte{byte(len(header))}, header...))); !ondisk.IsNewer(err) {
		t.Errorf("a newer snapshot gave %v", err)
	}
}

func TestSnapshotThatIsCutShortIsRefused(t *testing.T) {
	c := state.NewCluster()
	c.Do(submitOp(1, nil))
	c.Do(grantOp(1, 1, false, api.NewResources(1, 1), 1, 2))
	whole := saved(c)
	for length := range whole {
		if _, err := state.Load(bytes.NewReader(whole[:length])); err == nil {
			t.Fatalf("the first %d of %d bytes passed for a snapshot", length, len(whole))
		}
	}
}
