package yarn

import (
	"context"
	"slices"
	"sync"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// allocator is the application master's job in both modes: it asks for containers and
// starts executors in them. It implements backend.Provider.
type allocator struct {
	session  *client.MasterSession
	nodes    *client.NodeClient
	template *api.ContainerTemplate
	// relay takes notices, completions and refusals, from any goroutine.
	relay func(*api.AllocateResponse)

	mu       sync.Mutex
	want     int
	excluded []string
	// granted counts every grant so far, and asked is the total last asked for.
	granted, asked int64
	live           map[string]bool
}

func newAllocator(c *client.Client, session *client.MasterSession, template *api.ContainerTemplate, relay func(*api.AllocateResponse)) (*allocator, error) {
	nodes, err := c.NewNodeClient()
	return &allocator{session: session, nodes: nodes, template: template, relay: relay, live: map[string]bool{}}, err
}

func (a *allocator) Want(count int, excludedNodes []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !slices.Equal(a.excluded, excludedNodes) {
		a.excluded = excludedNodes
		a.session.Exclude(excludedNodes)
	}
	a.want = count
	a.ask()
}

func (a *allocator) Kill(id cm.ExecutorID) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.live, string(id))
	a.session.Release(string(id))
	a.ask()
}

func (a *allocator) ask() {
	if total := a.granted + int64(max(0, a.want-len(a.live))); total != a.asked {
		a.asked = total
		a.session.Ask(&api.Ask{Total: total, Size: a.template.Size})
	}
}

func (a *allocator) hear(ctx context.Context, news *api.AllocateResponse) {
	a.mu.Lock()
	launches := map[string][]client.Launch{}
	for _, grant := range news.Grants {
		a.granted++
		if len(a.live) >= a.want {
			a.session.Release(grant.ContainerId)
			continue
		}
		a.live[grant.ContainerId] = true
		launches[grant.NodeId] = append(launches[grant.NodeId], client.Launch{Grant: grant, Spec: a.template.Launch})
	}
	for _, completion := range news.Completions {
		delete(a.live, completion.ContainerId)
	}
	a.ask()
	a.mu.Unlock()

	for _, onNode := range launches {
		go a.start(ctx, onNode)
	}
	if len(news.Notices)+len(news.Completions)+len(news.Refusals) > 0 {
		a.relay(&api.AllocateResponse{Notices: news.Notices, Completions: news.Completions, Refusals: news.Refusals})
	}
}

func (a *allocator) start(ctx context.Context, launches []client.Launch) {
	for i, err := range a.nodes.Start(ctx, launches...) {
		if grant := launches[i].Grant; err != nil && ctx.Err() == nil {
			exit := &api.Exit{Code: -1, Cause: api.ExitCause_EXIT_CAUSE_LAUNCH_FAILED, Diagnostics: api.ClipDiagnostics(err.Error())}
			a.relay(&api.AllocateResponse{Completions: []*api.Completion{{ContainerId: grant.ContainerId, NodeId: grant.NodeId, Exit: exit}}})
			a.Kill(cm.ExecutorID(grant.ContainerId))
		}
	}
}
