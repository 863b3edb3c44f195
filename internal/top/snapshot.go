// Package top shows a cluster's use on one screen of a terminal.
package top

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/cli"
	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

const (
	// mostExplained bounds the calls for waiting reasons, which a list lacks.
	mostExplained = 20
	barWidth      = 30
)

// Snapshot is a cluster at one moment, with the busiest of everything first.
type Snapshot struct {
	taken        time.Time
	queues       []*api.QueueStatus
	applications []*api.Application
	nodes        []*api.Node
}

// Take asks the leader.
func Take(ctx context.Context, c *client.Client) (*Snapshot, error) {
	s := &Snapshot{taken: time.Now()}
	var calls errgroup.Group
	calls.Go(func() (err error) { s.queues, err = c.Queues(ctx); return err })
	calls.Go(func() (err error) { s.nodes, err = c.Nodes(ctx); return err })
	calls.Go(func() (err error) {
		s.applications, err = c.List(ctx, &api.ListApplicationsRequest{States: []api.ApplicationState{
			api.ApplicationState_APPLICATION_STATE_ACCEPTED, api.ApplicationState_APPLICATION_STATE_RUNNING,
		}})
		return err
	})
	if err := calls.Wait(); err != nil {
		return nil, err
	}
	slices.SortStableFunc(s.applications, func(a, b *api.Application) int {
		return cmp.Or(cmp.Compare(b.GetAllocated().GetCores(), a.GetAllocated().GetCores()), cmp.Compare(a.GetSubmittedMs(), b.GetSubmittedMs()))
	})
	slices.SortStableFunc(s.nodes, func(a, b *api.Node) int {
		return cmp.Or(cmp.Compare(b.GetState(), a.GetState()), cmp.Compare(b.GetAllocated().GetCores(), a.GetAllocated().GetCores()))
	})
	for _, app := range s.applications[:min(len(s.applications), mostExplained)] {
		if app.GetPendingContainers() > 0 {
			explained, _ := c.Status(ctx, app.GetId()) // Without an answer it goes without a reason.
			app.WaitingReason = explained.GetWaitingReason()
		}
	}
	return s, nil
}

// View is a snapshot in JSON.
type View struct {
	Queues       []describe.Queue       `json:"queues"`
	Applications []describe.Application `json:"applications"`
	Nodes        []describe.Node        `json:"nodes"`
}

// JSON converts the snapshot.
func (s *Snapshot) JSON() View {
	return View{describe.Each(s.queues, describe.NewQueue), describe.Each(s.applications, describe.NewApplication), describe.Each(s.nodes, describe.NewNode)}
}

// section is a table, of which a screen may have room for only the first rows.
type section struct {
	name  string
	count int
	rows  func(t *cli.Table, count int)
}

func (s *Snapshot) sections() []section {
	return []section{
		{"queues", len(s.queues), func(t *cli.Table, count int) { describe.QueueRows(t, s.queues[:count]) }},
		{"applications", len(s.applications), s.applicationRows},
		{"nodes", len(s.nodes), func(t *cli.Table, count int) { describe.NodeRows(t, s.nodes[:count]) }},
	}
}

// Rows adds everything.
func (s *Snapshot) Rows(t *cli.Table) {
	s.summaryRows(t)
	for _, part := range s.sections() {
		t.Row()
		part.rows(t, part.count)
	}
}

func (s *Snapshot) summaryRows(t *cli.Table) {
	var capacity, allocated *api.Resources
	running := 0
	for _, n := range s.nodes {
		if n.GetState() == api.NodeState_NODE_STATE_RUNNING {
			running++
		}
		if n.GetState() != api.NodeState_NODE_STATE_LOST {
			capacity, allocated = capacity.Plus(n.GetInfo().GetCapacity()), allocated.Plus(n.GetAllocated())
		}
	}
	root := new(api.QueueStatus)
	if len(s.queues) > 0 {
		root = s.queues[0]
	}
	t.Row(fmt.Sprintf("%s   Nodes: %d of %d running   Applications: %d, %d waiting for containers",
		s.taken.Format(time.TimeOnly), running, len(s.nodes), root.GetApplications(), root.GetWaiting()))
	meter := func(name string, amount func(*api.Resources) int64, format func(int64) string) {
		t.Row(name, bar(amount(allocated), amount(capacity)),
			fmt.Sprintf("%s of %s, %s more wanted", format(amount(allocated)), format(amount(capacity)), format(amount(root.GetPending()))))
	}
	count := func(n int64) string { return fmt.Sprint(n) }
	meter("Cores", (*api.Resources).GetCores, count)
	meter("Memory", (*api.Resources).GetMemoryBytes, units.FormatSize)
	for _, name := range slices.Sorted(maps.Keys(capacity.GetNamed())) {
		meter(name, func(r *api.Resources) int64 { return r.GetNamed()[name] }, count)
	}
}

func bar(used, total int64) string {
	filled := int(min(1, float64(used)/float64(max(total, 1))) * barWidth)
	return "[" + strings.Repeat("|", filled) + strings.Repeat(" ", barWidth-filled) + "]"
}

func (s *Snapshot) applicationRows(t *cli.Table, count int) {
	t.Row("APPLICATION", "NAME", "USER", "QUEUE", "CORES", "MEMORY", "TIME", "DOING")
	for _, a := range s.applications[:count] {
		t.Row(a.GetId(), fmt.Sprintf("%.20s", a.GetName()), a.GetUser(), a.GetQueue(), a.GetAllocated().GetCores(), units.FormatSize(a.GetAllocated().GetMemoryBytes()),
			max(0, s.taken.Sub(time.UnixMilli(a.GetSubmittedMs()))).Round(time.Second), doing(a))
	}
}

func doing(a *api.Application) string {
	for _, item := range slices.Backward(a.GetProgress().GetItems()) {
		if item.GetRunning() > 0 {
			return fmt.Sprintf("%d/%d %s", item.GetDone(), item.GetTotal(), item.GetLabel())
		}
	}
	return cmp.Or(a.GetWaitingReason(), a.GetProgress().GetWaitingReason(), strings.ToLower(a.GetState().Text()))
}
