// Package service runs a [leader.Leader] against a replicated log and real peers.
//
// [Service] is the one way in for every door. Its methods take the caller from the context
// (see the auth package), return gRPC statuses as errors, and know nothing else of gRPC.
package service

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
)

var errNotLeading = status.Error(codes.Unavailable, "this resource manager is not leading")

// Term is one stretch of leadership over the log.
type Term interface {
	// Context ends with the term.
	Context() context.Context
	// Propose appends an entry without blocking, and returns what waits for its commit.
	// Entries commit in order, and none after one that failed.
	Propose(entry []byte) (wait func() error)
	// Verify fails unless a quorum still follows this leader.
	Verify(context.Context) error
	// Now is the time by which the leader works.
	Now() time.Time
}

// Config is what a Service needs from its daemon.
type Config struct {
	Log     *slog.Logger
	Metrics prometheus.Registerer
	// ClaimArtifacts fails unless the user has stored each of these hashes, and keeps
	// them from collection until the log shows them in use.
	ClaimArtifacts func(ctx context.Context, user string, hashes []string) error
}

// Service answers for applications and nodes while this manager leads, and with Unavailable otherwise.
type Service struct {
	config     Config
	metrics    *metrics
	drivers    *drivers
	loop       atomic.Pointer[loop]
	lastStream atomic.Uint64
	allowances allowances
}

// New returns a service that does not lead yet.
func New(config Config) *Service {
	s := &Service{config: config}
	s.metrics, s.drivers = newMetrics(config.Metrics, s), newDrivers(config.Metrics)
	return s
}

// Lead serves with a new leader until the term ends or an entry fails. Calls must not overlap.
func (s *Service) Lead(term Term, l *leader.Leader) error {
	lp := newLoop(term, l, s.config.Log, s.metrics)
	s.loop.Store(lp)
	defer s.loop.Store(nil)
	return lp.run()
}

func (s *Service) current() (*loop, error) {
	if lp := s.loop.Load(); lp != nil {
		return lp, nil
	}
	return nil, errNotLeading
}

// enter lets a call in, unless its user is past a limit.
func (s *Service) enter(ctx context.Context) (lp *loop, leave func(), err error) {
	if lp, err = s.current(); err == nil {
		leave, err = s.allowances.take(auth.FromContext(ctx), time.Now())
	}
	return lp, leave, err
}

// Change runs f within a round, and returns its result once that round is committed.
func Change[T any](ctx context.Context, s *Service, f func(*leader.Leader) (T, error)) (result T, err error) {
	lp, leave, err := s.enter(ctx)
	if err != nil {
		return result, err
	}
	defer leave()
	return call(ctx, lp, false, f)
}

// Read runs f, which must change nothing, between rounds. Its result reflects every change
// that any leader had acknowledged when Read was called.
func Read[T any](ctx context.Context, s *Service, f func(*leader.Leader) (T, error)) (result T, err error) {
	lp, leave, err := s.enter(ctx)
	if err != nil {
		return result, err
	}
	defer leave()
	if err := lp.term.Verify(ctx); err != nil {
		return result, err
	}
	return call(ctx, lp, true, f)
}

func (s *Service) claim(ctx context.Context, user string, hashes []string) error {
	if len(hashes) == 0 {
		return nil
	}
	return s.config.ClaimArtifacts(ctx, user, hashes)
}
