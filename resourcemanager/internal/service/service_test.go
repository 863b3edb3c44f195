package service_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/internal/service"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

// heldLog commits an entry for each nil on verdicts, and every entry once that is closed.
type heldLog struct {
	ctx       context.Context
	proposals chan []byte
	verdicts  chan error
}

func (h *heldLog) Context() context.Context     { return h.ctx }
func (h *heldLog) Verify(context.Context) error { return nil }
func (h *heldLog) Now() time.Time               { return time.Now() }

func (h *heldLog) Propose(entry []byte) func() error {
	h.proposals <- entry
	return func() error {
		select {
		case err := <-h.verdicts:
			return err
		case <-h.ctx.Done():
			return h.ctx.Err()
		}
	}
}

type manager struct {
	*service.Service
	log      *heldLog
	registry *prometheus.Registry
}

func newManager(ctx context.Context) (*manager, *leader.Leader) {
	m := &manager{log: &heldLog{ctx, make(chan []byte, 100), make(chan error)}, registry: prometheus.NewRegistry()}
	m.Service = service.New(service.Config{
		Log: slog.New(slog.DiscardHandler), Metrics: m.registry,
		ClaimArtifacts: func(context.Context, string, []string) error { return status.Error(codes.NotFound, "no such artifact") },
	})
	l, _ := leader.New(leader.Config{Secret: []byte("s"), Credential: func(_, attempt string) string { return attempt }}, state.NewCluster(), time.Now())
	return m, l
}

// lead returns once the first entry is committed. It must be called in a synctest bubble.
func lead(t *testing.T) *manager {
	m, l := newManager(t.Context())
	go func() { _ = m.Lead(m.log, l) }()
	<-m.log.proposals
	m.log.verdicts <- nil
	return m
}

func as(ctx context.Context, role auth.Role, name string) context.Context {
	return auth.NewContext(ctx, auth.Principal{Role: role, Name: name, Attempt: name})
}

type pipe[In, Out any] struct {
	ctx   context.Context
	up    chan *In
	down  chan *Out
	ended chan error
}

func open[In, Out any](ctx context.Context, serve func(service.Stream[In, Out]) error, first *In) *pipe[In, Out] {
	p := &pipe[In, Out]{ctx, make(chan *In, 10), make(chan *Out, 10), make(chan error, 1)}
	p.up <- first
	go func() { p.ended <- serve(p) }()
	return p
}

func (p *pipe[In, Out]) Context() context.Context { return p.ctx }

func (p *pipe[In, Out]) Send(message *Out) error {
	p.down <- message
	return nil
}

func (p *pipe[In, Out]) Recv() (*In, error) {
	select {
	case message := <-p.up:
		return message, nil
	case <-p.ctx.Done():
		return nil, p.ctx.Err()
	}
}

// passing lets entries commit while f runs.
func (m *manager) passing(f func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case m.log.verdicts <- nil:
				<-m.log.proposals
			case <-done:
				return
			}
		}
	}()
	f()
	synctest.Wait()
	close(done)
	synctest.Wait()
}

// attach registers a node and an unmanaged master.
func (m *manager) attach(t *testing.T) (id string, master *pipe[api.AllocateRequest, api.AllocateResponse]) {
	m.passing(func() {
		open(as(t.Context(), auth.RoleNode, "a"), m.Track, &api.NodeReport{Registration: &api.NodeInfo{Id: "a", Capacity: api.NewResources(8, 8<<30)}})
		response, err := m.Submit(as(t.Context(), auth.RoleUser, "alice"), &api.SubmitRequest{RequestId: "1", Spec: &api.ApplicationSpec{Name: "private"}})
		if err != nil {
			t.Fatal(err)
		}
		id, master = response.ApplicationId, open(as(t.Context(), auth.RoleAttempt, response.AttemptCredential), m.Allocate, &api.AllocateRequest{})
		<-master.down
	})
	return id, master
}

func askFor(total int64) *api.AllocateRequest {
	return &api.AllocateRequest{Asks: []*api.Ask{{Total: total, Size: api.NewResources(1, 1<<30)}}}
}

func TestNothingIsHeardBeforeItsCommitThoughRoundsOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := lead(t)
		id, master := m.attach(t)
		for total := range int64(2) {
			master.up <- askFor(total + 1)
			synctest.Wait()
		}
		read := make(chan error, 1)
		go func() {
			_, err := m.GetApplication(as(t.Context(), auth.RoleUser, "alice"), &api.GetApplicationRequest{ApplicationId: id})
			read <- err
		}()
		synctest.Wait()
		if len(m.log.proposals) != 2 || len(master.down)+len(read) != 0 {
			t.Fatalf("%d entries are in flight, and %d answers are out", len(m.log.proposals), len(master.down)+len(read))
		}
		m.log.verdicts <- nil
		m.log.verdicts <- errors.New("the lead is lost")
		if err := <-master.ended; status.Code(err) != codes.Unavailable || len(master.down) > 1 {
			t.Fatalf("the stream ended with %v after %d grants", err, len(master.down))
		}
		if err := <-read; status.Code(err) != codes.Unavailable {
			t.Fatalf("a read of what never committed gave %v", err)
		}
	})
}

func TestWatchHearsOfAMilestoneWithNoDelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := lead(t)
		id, master := m.attach(t)
		close(m.log.verdicts)
		alice := as(t.Context(), auth.RoleUser, "alice")
		reports, ended := make(chan *api.Application, 100), make(chan error)
		go func() {
			ended <- m.Watch(alice, id, func(report *api.Application) error { reports <- report; return nil })
		}()
		<-reports
		for done := range int64(50) {
			master.up <- &api.AllocateRequest{Progress: &api.Progress{Items: []*api.ProgressItem{{Done: done}}}}
			synctest.Wait()
		}
		if got := (<-reports).Progress.Items[0].Done; got != 49 {
			t.Errorf("the watcher should skip to the latest progress, and got %d", got)
		}
		began := time.Now()
		if _, err := m.KillApplication(alice, &api.KillApplicationRequest{ApplicationId: id}); err != nil {
			t.Fatal(err)
		}
		if report, err := <-reports, <-ended; !report.State.Ended() || err != nil || time.Since(began) > 0 {
			t.Errorf("after %s the watcher had %v, %v", time.Since(began), report.State, err)
		}
		if err := <-master.ended; status.Code(err) != codes.FailedPrecondition || !strings.Contains(err.Error(), "killed by alice") {
			t.Errorf("the master's stream ended with %v", err)
		}
	})
}

func TestEachRoleIsKeptToItsCalls(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := lead(t)
		id, master := m.attach(t)
		close(m.log.verdicts)
		user, node, attempt := as(t.Context(), auth.RoleUser, "alice"), as(t.Context(), auth.RoleNode, "alice"), master.ctx
		errorOf := func(_ any, err error) error { return err }
		submit := &api.SubmitRequest{RequestId: "2", Spec: &api.ApplicationSpec{}}
		for name, err := range map[string]error{
			"an attempt submits":   errorOf(m.Submit(attempt, submit)),
			"a node submits":       errorOf(m.Submit(node, submit)),
			"nobody lists":         errorOf(m.ListApplications(t.Context(), nil)),
			"a node kills":         errorOf(m.KillApplication(node, &api.KillApplicationRequest{ApplicationId: id})),
			"a node watches":       m.Watch(node, id, nil),
			"a user drains":        errorOf(m.DrainNode(user, &api.DrainNodeRequest{NodeId: "a"})),
			"a user resumes":       errorOf(m.ResumeNode(user, &api.NodeRequest{NodeId: "a"})),
			"a user finishes":      errorOf(m.Finish(user, &api.FinishRequest{})),
			"a user checkpoints":   errorOf(m.GetCheckpoint(user, nil)),
			"a user allocates":     <-open(user, m.Allocate, askFor(1)).ended,
			"a user acts the node": <-open(user, m.Track, &api.NodeReport{}).ended,
		} {
			if status.Code(err) != codes.PermissionDenied {
				t.Errorf("%s: %v", name, err)
			}
		}
		if err := <-open(node, m.Track, &api.NodeReport{Registration: &api.NodeInfo{Id: "a"}}).ended; !strings.Contains(err.Error(), "its certificate names") {
			t.Errorf("a node took another's name: %v", err)
		}
		launch := &api.LaunchSpec{Argv: []string{"x"}, Files: []*api.LocalFile{{Sha256: "another's"}}}
		master.up <- &api.AllocateRequest{Executors: &api.Executors{Template: &api.ContainerTemplate{Launch: launch}}}
		if err := <-master.ended; status.Code(err) != codes.NotFound {
			t.Errorf("a template named an artifact that its user lacks: %v", err)
		}
	})
}

func TestMetricsMoveWithTheWork(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := lead(t)
		_, master := m.attach(t)
		m.passing(func() { master.up <- askFor(10) })
		families, err := m.registry.Gather()
		if err != nil {
			t.Fatal(err)
		}
		sums := map[string]float64{}
		for _, family := range families {
			for _, metric := range family.Metric {
				sums[family.GetName()] += metric.GetGauge().GetValue() + metric.GetCounter().GetValue()
			}
		}
		for name, want := range map[string]float64{
			"bobbin_applications": 1, "bobbin_nodes": 1, "bobbin_containers": 8, "bobbin_containers_pending": 2, "bobbin_containers_granted_total": 8,
			"bobbin_cluster_capacity_cores": 8, "bobbin_cluster_allocated_memory_bytes": 8 << 30, "bobbin_queue_pending_cores": 2,
		} {
			if sums[name] != want {
				t.Errorf("%s is %v, want %v", name, sums[name], want)
			}
		}
		if problems, err := promlint.NewWithMetricFamilies(families).Lint(); err != nil || len(problems) > 0 {
			t.Error(problems, err)
		}
	})
}

// A door needs only to name the caller. Until this manager leads, the answer is to try another.
func ExampleService() {
	m, _ := newManager(context.Background())
	ctx := auth.NewContext(context.Background(), auth.Principal{Role: auth.RoleUser, Name: "alice"})
	_, err := m.ListApplications(ctx, &api.ListApplicationsRequest{})
	fmt.Println(status.Code(err))
	_, err = m.DrainNode(ctx, &api.DrainNodeRequest{NodeId: "a"})
	fmt.Println(status.Code(err))
	// Output:
	// Unavailable
	// PermissionDenied
}
