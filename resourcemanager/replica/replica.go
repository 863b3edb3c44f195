// Package replica keeps state machines identical across the resource managers. It is
// hashicorp/raft on raft-boltdb over mutual TLS, behind an interface that is hard to misuse:
// leadership is a Term, which begins only once the state is current, and whose proposals
// commit in order or not at all.
package replica

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin-cluster/bobbin/internal/auth"
)

// ErrNotLeader means that this manager does not lead, or stopped leading. A proposal that
// fails with it may still commit, so commands must be safe to repeat.
var ErrNotLeader = errors.New("this resource manager is not the leader")

const (
	// silenceTimeout is how long followers put up with a silent leader. It can be generous
	// because they notice at once when the leader's process dies: see failover.go.
	silenceTimeout = time.Second
	// stallTimeout is how long a write may hang before a leader gives up its place.
	stallTimeout = 5 * time.Second

	entriesPerAppend    = 512
	entriesPerSnapshot  = 16384
	bytesPerSnapshot    = 64 << 20
	entriesKept         = 4096 // Behind a snapshot, for followers that lag a little.
	snapshotsKept       = 2
	snapshotCheckPeriod = 5 * time.Second
)

// Config describes one member.
type Config struct {
	// Dir holds the log and the snapshots.
	Dir string
	// Identity gives the member's name, and its certificate.
	Identity *auth.Identity
	// Address is where the others reach the server that uses Credentials.
	Address string
	// Lineage tells this group of managers from others with the same authority, such as
	// the one that it was restored from. Members of different lineages ignore each other.
	Lineage string
	Log     *slog.Logger
	Metrics prometheus.Registerer
	// BeforeWrite, if set, runs before each write to the log. Tests slow the disk with it.
	BeforeWrite func()

	tune func(*raft.Config)
}

// Replica is one member of the group.
type Replica struct {
	config  Config
	fsm     *fsm
	network *network
	metrics *metrics

	// Set by Open and Start.
	store     *store
	transport *transport
	raft      *raft.Raft

	closing context.Context
	close   context.CancelFunc
	workers sync.WaitGroup
	// reconsider wakes the goroutine that begins terms.
	reconsider chan struct{}

	mu        sync.Mutex
	term      *Term
	transfers int // Under way; no term begins meanwhile.
}

// New returns a replica to Attach machines to, then Open and Start.
func New(config Config) *Replica {
	r := &Replica{config: config, fsm: newFSM(), metrics: newMetrics(), reconsider: make(chan struct{}, 1)}
	r.network = newNetwork(config, func() bool { return r.store != nil && r.store.stalled() })
	r.closing, r.close = context.WithCancel(context.Background())
	return r
}

// Open checks the store and locks it. Close follows a successful Open.
func (r *Replica) Open() (err error) {
	r.store, err = openStore(r.config)
	return err
}

// Start restores the machines and takes part in the group. Whenever this member leads, lead
// is called, and must return once its term has ended. Calls never overlap.
func (r *Replica) Start(lead func(*Term)) error {
	r.transport = newTransport(r)
	cached, err := raft.NewLogCache(entriesPerAppend, r.store)
	if err == nil {
		r.raft, err = raft.NewRaft(r.raftConfig(), r.fsm, cached, r.store, r.store.snapshots, r.transport)
	}
	if err != nil {
		return errors.Join(r.explain(err), r.transport.Close())
	}
	r.transport.raft.Store(r.raft)
	if r.config.Metrics != nil {
		r.metrics.register(r.config.Metrics, r)
	}
	r.workers.Go(r.transport.relayCalls)
	r.workers.Go(r.watch)
	r.workers.Go(r.succeedCrashedLeaders)
	r.workers.Go(func() { r.runTerms(lead) })
	return nil
}

// explain names the cause of a failure to load the stored state.
func (r *Replica) explain(err error) error {
	if refusal := context.Cause(r.fsm.failed); refusal != nil {
		return refusal
	}
	return &DamagedError{Path: r.config.Dir, Cause: err}
}

func (r *Replica) raftConfig() *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(r.config.Identity.Name)
	config.Logger = raftLogger(r.config.Log)
	config.HeartbeatTimeout, config.ElectionTimeout, config.LeaderLeaseTimeout = silenceTimeout, silenceTimeout, silenceTimeout
	config.BatchApplyCh, config.MaxAppendEntries = true, entriesPerAppend
	config.SnapshotThreshold, config.SnapshotInterval, config.TrailingLogs = entriesPerSnapshot, snapshotCheckPeriod, entriesKept
	config.ShutdownOnRemove = false
	if r.config.tune != nil {
		r.config.tune(config)
	}
	return config
}

// Failed ends, with a cause, when the replica meets something that it cannot apply, such as
// an entry from a newer version. The process should then stop.
func (r *Replica) Failed() context.Context { return r.fsm.failed }

// Applied is the index of the last command that the machines have seen.
func (r *Replica) Applied() uint64 { return r.fsm.applied.Load() }

// AwaitApplied returns once the machines have seen the command at index.
func (r *Replica) AwaitApplied(ctx context.Context, index uint64) error {
	for {
		advanced := r.fsm.advanced()
		if r.Applied() >= index {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Close leaves the group's work to the others.
func (r *Replica) Close() error {
	r.close()
	if r.raft == nil {
		return r.store.Close()
	}
	r.workers.Wait()
	stopped := r.raft.Shutdown()
	_ = r.transport.Close() // Frees raft's goroutines from calls to members that are gone.
	if err := stopped.Error(); err != nil {
		return fmt.Errorf("stopping raft: %w", err)
	}
	return r.store.Close()
}

// await runs one of raft's operations. Both asking and waiting can block without limit, so
// they get a goroutine that the caller can walk away from.
func await[F raft.Future](ctx context.Context, ask func() F) error {
	done := make(chan error, 1)
	go func() { done <- ask().Error() }()
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-done:
		for _, lost := range []error{raft.ErrNotLeader, raft.ErrLeadershipLost, raft.ErrRaftShutdown, raft.ErrLeadershipTransferInProgress} {
			if errors.Is(err, lost) {
				return ErrNotLeader
			}
		}
		return err
	}
}
