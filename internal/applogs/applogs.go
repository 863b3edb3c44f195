// Package applogs shows an application's logs, from its nodes or, for those that are gone, from their archive.
package applogs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/logarchive"
	"github.com/bobbin-cluster/bobbin/internal/sleep"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

const (
	parallelNodes = 32
	// maxFollowed bounds the containers followed at once. The rest are shown as those end.
	maxFollowed      = 512
	newContainerLook = 500 * time.Millisecond
)

// Selection says what to show.
type Selection struct {
	Application string
	Container   string         // just this one, if set
	Stream      *api.LogStream // just this one, if set
	Follow      bool
	// Receive, if set, takes the output in place of the writer, from several goroutines.
	Receive func(client.Output) error
}

// source is one container's output.
type source struct {
	id       api.ContainerID
	node     string
	cursor   client.LogCursor
	followed bool
	complete bool
}

type viewer struct {
	Selection
	cluster *client.Client
	nodes   *client.NodeClient
	printer *printer
	sources map[string]*source
}

// Show writes logs to out. If some cannot be had, it shows the rest and then fails.
func Show(ctx context.Context, cluster *client.Client, selection Selection, out io.Writer) error {
	nodes, err := cluster.NewNodeClient()
	if err != nil {
		return err
	}
	defer nodes.Close()
	bare := selection.Container != "" && selection.Stream != nil
	v := &viewer{selection, cluster, nodes, &printer{out: out, only: selection.Stream, bare: bare}, map[string]*source{}}
	if selection.Follow {
		if err := v.follow(ctx); err != nil {
			return err
		}
	}
	return v.readRest(ctx)
}

// source returns nil for a container that is not selected.
func (v *viewer) source(container, node string) *source {
	id, err := api.ParseContainerID(container)
	if err != nil || v.Container != "" && v.Container != container {
		return nil
	}
	if v.sources[container] == nil {
		receive := func(o client.Output) error { return v.printer.print(o, node) }
		if v.Receive != nil {
			receive = v.Receive
		}
		v.sources[container] = &source{id: id, node: node, cursor: client.LogCursor{Container: container, Receive: receive}}
	}
	return v.sources[container]
}

// survey adds the containers that the nodes list, and returns how to reach each node, and why some did not answer.
func (v *viewer) survey(ctx context.Context) (access map[string]*api.NodeLogAccess, silent map[string]error, err error) {
	logs, err := v.cluster.LogAccess(ctx, v.Application)
	access, silent = map[string]*api.NodeLogAccess{}, map[string]error{}
	var mu sync.Mutex
	var calls errgroup.Group
	calls.SetLimit(parallelNodes)
	for _, node := range logs.GetNodes() {
		access[node.GetNodeId()] = node
		calls.Go(func() error {
			containers, err := v.nodes.ListLogs(ctx, node)
			mu.Lock()
			defer mu.Unlock()
			if err != nil || len(containers) == 0 {
				silent[node.GetNodeId()] = err
			}
			for _, container := range containers {
				v.source(container, node.GetNodeId())
			}
			return nil
		})
	}
	return access, silent, errors.Join(err, calls.Wait())
}

func (v *viewer) inOrder() []*source {
	return slices.SortedFunc(maps.Values(v.sources), func(a, b *source) int { return cmp.Compare(a.id.Number, b.id.Number) })
}

// follow shows output as it is written, until the application, or the one container, has ended.
func (v *viewer) follow(ctx context.Context) error {
	live, over := context.WithCancel(ctx)
	defer over()
	var followers errgroup.Group
	followers.SetLimit(maxFollowed)
	followers.Go(func() (err error) {
		defer over()
		for _, err = range v.cluster.Watch(live, v.Application) {
			continue // Only its end matters.
		}
		if live.Err() != nil {
			return ctx.Err()
		}
		return err
	})
	for live.Err() == nil {
		_, _, _ = v.survey(live) // Whatever fails for good is met again, and reported, by readRest.
		for _, s := range v.inOrder() {
			s.followed = s.followed || followers.TryGo(func() error {
				s.complete = v.cluster.FollowContainer(ctx, live, v.nodes, s.node, &s.cursor) == nil
				if v.Container != "" {
					over()
				}
				return nil
			})
		}
		_ = sleep.For(live, newContainerLook) // The loop sees the end of live.
	}
	return followers.Wait()
}

// readRest shows whatever has not been shown yet.
func (v *viewer) readRest(ctx context.Context) error {
	access, silent, err := v.survey(ctx)
	if err != nil {
		return err
	}
	for _, s := range v.inOrder() {
		if !s.complete && silent[s.node] == nil {
			if err := v.nodes.ReadLogs(ctx, access[s.node], &s.cursor, false); err != nil {
				silent[s.node] = err
			}
		}
	}
	var missing []error
	for _, node := range slices.Sorted(maps.Keys(silent)) {
		cause := silent[node]
		if url := access[node].GetLogArchiveUrl(); url != "" {
			if err := v.readArchive(ctx, url, node); err == nil {
				continue
			} else if cause != nil {
				cause = fmt.Errorf("it does not answer, and its archive cannot be read: %w", err)
			}
		}
		if cause != nil {
			missing = append(missing, fmt.Errorf("the logs on node %s are missing: %w", node, cause))
		}
	}
	if v.Container != "" && len(v.sources)+len(missing) == 0 {
		return fmt.Errorf("no node has logs of %s: it never started, or they have expired", v.Container)
	}
	if len(missing) > 1 {
		return fmt.Errorf("%w; so are those on %d more", missing[0], len(missing)-1)
	}
	return errors.Join(missing...)
}

func (v *viewer) readArchive(ctx context.Context, url, node string) error {
	path, err := logarchive.Locate(url, v.Application, node)
	if err != nil {
		return err
	}
	return logarchive.Read(ctx, path, func(container string, chunk *api.LogChunk) error {
		if s := v.source(container, node); s != nil {
			return s.cursor.Take(chunk)
		}
		return nil
	})
}
