package replica

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/raft"
	"google.golang.org/grpc"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

// journal is a machine that remembers its commands.
type journal struct {
	mu      sync.Mutex
	entries []string
}

func (j *journal) Apply(_ uint64, command []byte) int {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, string(command))
	return len(j.entries)
}

func (j *journal) read() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clone(j.entries)
}

func (j *journal) Snapshot() func(io.Writer) error {
	entries := j.read()
	return func(w io.Writer) error { return json.NewEncoder(w).Encode(entries) }
}

func (j *journal) Restore(r io.Reader) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = nil
	return json.NewDecoder(r).Decode(&j.entries)
}

// testMember is a replica with its own port, disk and certificate.
type testMember struct {
	t       *testing.T
	config  Config
	replica *Replica
	journal *journal
	log     *Log[int]
	server  *grpc.Server
	term    atomic.Pointer[Term]
	disk    sync.RWMutex // Locking it hangs writes.
}

type group struct {
	t         *testing.T
	authority auth.Authority
	members   []*testMember
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// startGroup keeps no entries behind a snapshot, so that falling behind takes few.
func startGroup(t *testing.T, size int) *group {
	t.Helper()
	authority, err := auth.NewAuthority()
	must(t, err)
	g := &group{t: t, authority: authority}
	first := g.newMember()
	must(t, first.replica.Found())
	first.start()
	for range size - 1 {
		m := g.newMember()
		must(t, m.replica.Create())
		m.start()
		g.asLeader(func(term *Term, _ *testMember) error {
			return term.Promote(t.Context(), Member{Name: m.name(), Address: m.config.Address})
		})
	}
	return g
}

func (g *group) newMember() *testMember {
	identity, err := g.authority.NewIdentity(auth.Principal{Role: auth.RoleManager, Name: fmt.Sprint("m", len(g.members))}, "")
	must(g.t, err)
	m := &testMember{t: g.t}
	m.config = Config{
		Dir: g.t.TempDir(), Identity: identity, Address: testcluster.Loopback() + ":21000", Lineage: "test", Log: slog.New(slog.DiscardHandler),
		BeforeWrite: func() {
			m.disk.RLock()
			defer m.disk.RUnlock()
		},
		tune: func(config *raft.Config) { config.TrailingLogs = 0 },
	}
	m.renew()
	g.members = append(g.members, m)
	g.t.Cleanup(m.stop)
	return m
}

func (m *testMember) name() string { return m.config.Identity.Name }

func (m *testMember) renew() {
	m.replica, m.journal = New(m.config), &journal{}
	m.log = Attach(m.replica, "journal", m.journal)
}

func (m *testMember) start() {
	m.t.Helper()
	m.renew()
	must(m.t, m.replica.Open())
	listener, err := net.Listen("tcp", m.config.Address)
	must(m.t, err)
	must(m.t, m.replica.Start(func(term *Term) {
		m.term.Store(term)
		<-term.Context().Done()
	}))
	m.server = grpc.NewServer(grpc.Creds(m.replica.Credentials()))
	go m.server.Serve(listener) //nolint:errcheck // It returns when stopped.
}

func (m *testMember) stop() {
	if m.server != nil {
		m.server.Stop()
		m.server = nil
		must(m.t, m.replica.Close())
	}
}

// asLeader repeats f until it succeeds in some member's term, and returns that member.
func (g *group) asLeader(f func(*Term, *testMember) error) (leader *testMember) {
	g.t.Helper()
	testcluster.Eventually(g.t, "a leader to succeed", func() bool {
		return slices.ContainsFunc(g.members, func(m *testMember) bool {
			leader = m
			term := m.term.Load()
			return term != nil && term.Context().Err() == nil && f(term, m) == nil
		})
	})
	return leader
}

// commit puts a command in the journal exactly once, and returns the leader that did it.
func (g *group) commit(command string) *testMember {
	g.t.Helper()
	return g.asLeader(func(term *Term, m *testMember) error {
		if slices.Contains(m.journal.read(), command) {
			return term.Verify(context.Background())
		}
		_, err := m.log.Commit(term.Context(), []byte(command))
		return err
	})
}

func (g *group) others(m *testMember) []*testMember {
	return slices.DeleteFunc(slices.Clone(g.members), func(other *testMember) bool { return other == m })
}

func (m *testMember) awaitJournal(want ...string) {
	m.t.Helper()
	testcluster.Eventually(m.t, fmt.Sprintf("%s to hold %.80q", m.name(), fmt.Sprint(want)), func() bool { return slices.Equal(m.journal.read(), want) })
}

func (m *testMember) snapshot() {
	m.t.Helper()
	must(m.t, m.replica.raft.Snapshot().Error())
}
