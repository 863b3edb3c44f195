package service

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
)

const (
	// A watcher hears of a milestone at once, and of new figures at most this often.
	figuresInterval = 100 * time.Millisecond
	// Why an application waits can change with no event of its own.
	reasonInterval = 2 * time.Second
)

// Watch passes an application's report to send now and after each change, until it has
// ended and its containers are gone.
func (s *Service) Watch(ctx context.Context, id string, send func(*api.Application) error) error {
	lp, leave, err := s.enter(ctx)
	if err != nil {
		return err
	}
	defer leave()
	parsed, _ := api.ParseApplicationID(id) // The first report refuses a bad id.
	w := lp.watchers.add(parsed.Number)
	defer lp.watchers.remove(parsed.Number, w)
	if err := lp.term.Verify(ctx); err != nil {
		return err
	}
	var last *api.Application
	for {
		report, err := call(ctx, lp, true, func(l *leader.Leader) (*api.Application, error) {
			return l.Report(auth.FromContext(ctx), &api.GetApplicationRequest{ApplicationId: id})
		})
		if err != nil {
			return err
		}
		if last != nil {
			last.Usage = report.Usage // The passing of time is no news.
		}
		if !proto.Equal(last, report) {
			if err := send(report); err != nil {
				return err
			}
		}
		if report.State.Ended() && report.LiveContainers == 0 {
			return nil
		}
		last = proto.CloneOf(report)
		w.wait(ctx, lp.ctx, report.PendingContainers > 0)
	}
}

type watcher struct{ milestone, figures chan struct{} }

// wait returns when it is time for another report, or for the attempt at one to fail.
func (w *watcher) wait(ctx, term context.Context, waiting bool) {
	rested := time.After(figuresInterval)
	var figures chan struct{}
	var stale <-chan time.Time
	if waiting {
		stale = time.After(reasonInterval)
	}
	for {
		select {
		case <-rested:
			figures = w.figures
			continue
		case <-w.milestone:
		case <-figures:
		case <-stale:
		case <-ctx.Done():
		case <-term.Done():
		}
		return
	}
}

type watchers struct {
	mu    sync.Mutex
	byApp map[uint32][]*watcher
}

func (ws *watchers) add(app uint32) *watcher {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.byApp == nil {
		ws.byApp = map[uint32][]*watcher{}
	}
	w := &watcher{make(chan struct{}, 1), make(chan struct{}, 1)}
	ws.byApp[app] = append(ws.byApp[app], w)
	return w
}

func (ws *watchers) remove(app uint32, w *watcher) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.byApp[app] = slices.DeleteFunc(ws.byApp[app], func(other *watcher) bool { return other == w }); len(ws.byApp[app]) == 0 {
		delete(ws.byApp, app)
	}
}

func (ws *watchers) notify(changes []leader.Change) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	for _, change := range changes {
		for _, w := range ws.byApp[change.App] {
			signal := w.figures
			if change.Milestone {
				signal = w.milestone
			}
			select {
			case signal <- struct{}{}:
			default:
			}
		}
	}
}
