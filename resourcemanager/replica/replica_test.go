package replica

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestProposalsInFlightCommitInOrderWithNoGapAcrossACrash(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	leader := g.commit("0")
	var proposals []*Proposal[int]
	for i := 1; i <= 5000; i++ {
		proposals = append(proposals, leader.log.Propose(leader.term.Load(), fmt.Append(nil, i)))
	}
	_, _ = proposals[100].Wait(t.Context())
	leader.stop()
	acknowledged := 0
	for i, p := range proposals {
		if position, err := p.Wait(t.Context()); err == nil {
			if acknowledged = i + 1; position != i+2 {
				t.Fatalf("proposal %d landed at %d", i+1, position)
			}
		} else if !errors.Is(err, ErrNotLeader) {
			t.Fatal(err)
		}
	}
	entries := g.commit("end").journal.read()
	for i, entry := range entries[:len(entries)-1] {
		if entry != fmt.Sprint(i) {
			t.Fatalf("entry %d is %s", i, entry)
		}
	}
	if len(entries)-2 < acknowledged {
		t.Fatalf("%d proposals were acknowledged, and %d survive", acknowledged, len(entries)-2)
	}
	leader.start()
	leader.awaitJournal(entries...)
}

func TestFollowersDoNotWaitOutTheTimeoutOfALeaderWhoseProcessDied(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	leader := g.commit("before")
	for _, m := range g.others(leader) {
		m.awaitJournal("before")
		config := m.replica.raft.ReloadableConfig()
		config.HeartbeatTimeout = time.Hour
		config.ElectionTimeout = time.Hour
		must(t, m.replica.raft.ReloadConfig(config))
	}
	leader.stop()
	g.commit("after")
}

func TestAMemberThatMissedChangesOfMembershipStillVotes(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	founder, current, behind := g.members[0], g.members[1], g.members[2]
	g.commit("a")
	current.awaitJournal("a")
	behind.awaitJournal("a")
	for _, m := range g.members {
		m.stop()
	}
	s, err := openStore(behind.config)
	must(t, err)
	last, err := s.LastIndex()
	must(t, errors.Join(err, s.DeleteRange(2, last), s.Close()))

	behind.start()
	if known := behind.replica.Members(); len(known) != 1 || known[0].Name != founder.name() {
		t.Fatalf("the member that is behind knows of %v", known)
	}
	current.start()
	g.commit("b")
	behind.awaitJournal("a", "b")
}

func TestR2ADeposedLeaderCannotWrite(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	first := g.commit("a")
	stale := first.term.Load()
	for _, heir := range []*testMember{g.others(first)[0], first} {
		g.asLeader(func(term *Term, m *testMember) error {
			if m == heir {
				return nil
			}
			return errors.Join(ErrNotLeader, term.Transfer(Member{Name: heir.name(), Address: heir.config.Address}))
		})
	}
	if _, err := first.log.Propose(stale, []byte("stale")).Wait(t.Context()); !errors.Is(err, ErrNotLeader) {
		t.Errorf("a proposal in an old term: %v", err)
	}
	if err := stale.Verify(t.Context()); !errors.Is(err, ErrNotLeader) {
		t.Errorf("verifying an old term: %v", err)
	}
	// As if the old term's loop had got its entry to raft just before noticing.
	g.asLeader(func(_ *Term, m *testMember) error {
		return m.replica.raft.Apply(encodeEntry("journal", stale.Number(), []byte("slipped in")), 0).Error()
	})
	g.commit("b").awaitJournal("a", "b")
}

func TestAFollowerFarBehindCatchesUpFromASnapshot(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	laggard := g.others(g.commit("a"))[0]
	laggard.stop()
	g.commit("b")
	g.commit("c")
	for _, m := range g.others(laggard) {
		m.awaitJournal("a", "b", "c")
		m.snapshot()
	}
	g.commit("d")
	laggard.start()
	laggard.awaitJournal("a", "b", "c", "d")
	laggard.stop()
	laggard.start()
	laggard.awaitJournal("a", "b", "c", "d")
}

func TestAFollowerWithAConflictingTailCatchesUp(t *testing.T) {
	t.Parallel()
	for _, compacted := range []bool{false, true} {
		t.Run(fmt.Sprint("compacted=", compacted), func(t *testing.T) {
			t.Parallel()
			g := startGroup(t, 3)
			old := g.commit("a")
			// Write the tail that a leader cut off from the rest would have written.
			for _, m := range g.members {
				m.awaitJournal("a")
			}
			for _, m := range append(g.others(old), old) {
				m.stop()
			}
			s, err := openStore(old.config)
			must(t, err)
			last, err := s.LastIndex()
			must(t, err)
			var tip raft.Log
			must(t, s.GetLog(last, &tip))
			var tail []*raft.Log
			for i := range uint64(200) {
				tail = append(tail, &raft.Log{Index: last + 1 + i, Term: tip.Term, Data: encodeEntry("journal", tip.Term, []byte("lost"))})
			}
			must(t, errors.Join(s.StoreLogs(tail), s.Close()))

			for _, m := range g.others(old) {
				m.start()
			}
			g.commit("b")
			for _, m := range g.others(old) {
				if m.awaitJournal("a", "b"); compacted {
					m.snapshot()
				}
			}
			old.start()
			g.commit("c")
			old.awaitJournal("a", "b", "c")
		})
	}
}

func TestALeaderWhoseDiskHangsStepsDown(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	stuck := g.commit("a")
	stuck.disk.Lock()
	release := sync.OnceFunc(stuck.disk.Unlock)
	defer release()
	_, err := stuck.log.Propose(stuck.term.Load(), []byte("never")).Wait(t.Context())
	if !errors.Is(err, ErrNotLeader) {
		t.Errorf("the hung proposal: %v", err)
	}
	next := g.commit("b")
	release()
	if next == stuck {
		t.Fatal("the manager with the hung disk committed")
	}
	stuck.awaitJournal("a", "b")
}

func TestRecoverMakesAGroupOfOneThatIgnoresTheOldOne(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 3)
	g.commit("a")
	survivor := g.members[2]
	survivor.awaitJournal("a")
	if err := New(survivor.config).Recover(func() error { return errors.New("prepared") }); !errors.Is(err, errLocked) {
		t.Fatalf("recovering a running member: %v", err)
	}
	survivor.stop()
	survivor.config.Lineage = "recovered"
	survivor.renew()
	must(t, survivor.replica.Recover(func() error { return nil }))
	survivor.start()

	oldGroup, newGroup := &group{t: t, members: g.members[:2]}, &group{t: t, members: g.members[2:]}
	for i := range 5 {
		oldGroup.commit(fmt.Sprint("old", i))
	}
	newGroup.commit("b")
	survivor.awaitJournal("a", "b")
	if members := survivor.replica.Members(); len(members) != 1 {
		t.Errorf("members: %v", members)
	}
}

func TestExportedStateFoundsANewGroup(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1)
	long := strings.Repeat("x", 3*snapshotBufferBytes)
	g.commit("a")
	var state bytes.Buffer
	must(t, g.commit(long).replica.Export(&state))
	g.members[0].stop()

	m := g.newMember()
	must(t, m.replica.Import(bytes.NewReader(state.Bytes())))
	m.start()
	g.commit("b").awaitJournal("a", long, "b")

	newer := bytes.Replace(state.Bytes(), []byte("snapshot 1"), []byte("snapshot 2"), 1)
	if err := g.newMember().replica.Import(bytes.NewReader(newer)); !ondisk.IsNewer(err) {
		t.Errorf("a newer snapshot: %v", err)
	}
	if err := g.newMember().replica.Import(bytes.NewReader(state.Bytes()[:state.Len()-2])); err == nil {
		t.Error("a snapshot that is cut short was taken")
	}
}

func TestAnEntryFromANewerVersionStopsTheReplica(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1)
	m := g.commit("a")
	entry := encodeEntry("journal", m.term.Load().Number(), []byte("new"))
	entry[0]++
	must(t, m.replica.raft.Apply(entry, 0).Error())
	if err := context.Cause(m.replica.Failed()); !ondisk.IsNewer(err) {
		t.Fatalf("got %v", err)
	}
	if _, err := m.log.Propose(m.term.Load(), []byte("b")).Wait(t.Context()); err == nil || !slices.Equal(m.journal.read(), []string{"a"}) {
		t.Errorf("the replica went on: %v, %v", err, m.journal.read())
	}
}

func TestOnlyThisLineagesManagersCanSpeakRaft(t *testing.T) {
	t.Parallel()
	g := startGroup(t, 1)
	target := g.commit("a")
	strangers, err := auth.NewAuthority()
	must(t, err)
	for _, test := range []struct {
		name      string
		authority auth.Authority
		role      auth.Role
		lineage   string
		admitted  bool
	}{
		{"a manager", g.authority, auth.RoleManager, "test", true},
		{"a node", g.authority, auth.RoleNode, "test", false},
		{"another lineage", g.authority, auth.RoleManager, "other", false},
		{"another cluster", strangers, auth.RoleManager, "test", false},
	} {
		identity, err := test.authority.NewIdentity(auth.Principal{Role: test.role, Name: "caller"}, "")
		must(t, err)
		r := New(Config{Identity: identity, Lineage: test.lineage, Address: net.JoinHostPort(testcluster.Loopback(), "1"), Log: target.config.Log})
		r.network.client.RootCAs = target.replica.network.client.RootCAs
		transport := newTransport(r)
		request := &raft.RequestPreVoteRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax}}
		err = transport.RequestPreVote("m0", raft.ServerAddress(target.config.Address), request, &raft.RequestPreVoteResponse{})
		if (err == nil) != test.admitted {
			t.Errorf("%s: %v", test.name, err)
		}
		transport.Close()
	}
}
