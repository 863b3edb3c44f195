package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/sleep"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// FollowContainer is Follow for whoever may read an application, and holds no grant. The end of
// live says that the cluster has given the container up: what its node still has is then read once.
func (c *Client) FollowContainer(ctx, live context.Context, nodes *NodeClient, node string, cursor *LogCursor) error {
	id, err := api.ParseContainerID(cursor.Container)
	if err != nil {
		return err
	}
	var giveUp time.Time
	for wait := nodePause; ; wait = min(2*wait, time.Second) {
		logs, err := c.LogAccess(ctx, id.Attempt.Application.String())
		if errors.Is(err, ErrUnavailable) && ctx.Err() == nil {
			continue
		} else if err != nil {
			return err
		}
		i := slices.IndexFunc(logs.GetNodes(), func(n *api.NodeLogAccess) bool { return n.GetNodeId() == node })
		if i < 0 || logs.GetNodes()[i].GetLost() {
			return fmt.Errorf("node %s is lost", node)
		}
		access := logs.GetNodes()[i]
		if live.Err() == nil {
			if err = nodes.ReadLogs(live, access, cursor, true); err == nil {
				return nil
			}
		}
		if live.Err() != nil {
			if giveUp.IsZero() {
				giveUp = time.Now().Add(lastReadPatience)
			}
			err = nodes.ReadLogs(ctx, access, cursor, false)
		}
		passing := status.Code(err) == codes.Unavailable || status.Code(err) == codes.Unauthenticated
		if !passing || !giveUp.IsZero() && time.Now().After(giveUp) || sleep.For(ctx, wait) != nil {
			return err
		}
	}
}

// FollowMasters copies the output of each attempt's master in turn, from its start, and returns
// the application's report once it has ended and that output is complete. Each report on the way
// goes to observe, if set, from another goroutine than the output. Output that is lost with a node
// is noted on stderr, and is no error.
func (c *Client) FollowMasters(ctx context.Context, id string, stdout, stderr io.Writer, observe func(*api.Application)) (*api.Application, error) {
	nodes, err := c.NewNodeClient()
	if err != nil {
		return nil, err
	}
	defer nodes.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var (
		last     *api.Application
		followed int32
		giveUp   = func() {}
		copied   = make(chan struct{}) // closed when the latest master, and so each before it, is done with
	)
	close(copied)
	watch, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	for report, failure := range c.Watch(watch, id) {
		if failure != nil {
			if watch.Err() == nil || ctx.Err() != nil {
				err = failure
				cancel()
			}
			break
		}
		if last = report; observe != nil {
			observe(report)
		}
		for _, attempt := range report.GetAttempts() {
			if attempt.GetNumber() > followed && attempt.GetMasterContainerId() != "" {
				giveUp()
				followed = attempt.GetNumber()
				giveUp, copied = c.copyMaster(ctx, nodes, attempt, copied, stdout, stderr)
			}
		}
		if report.GetState().Ended() { // Other containers may linger, and are not waited for.
			go func(copied <-chan struct{}) {
				<-copied
				stopWatching()
			}(copied)
		}
	}
	giveUp()
	<-copied
	return last, err
}

// copyMaster follows one attempt's master once the previous one is done with.
func (c *Client) copyMaster(ctx context.Context, nodes *NodeClient, attempt *api.Attempt, previous <-chan struct{}, stdout, stderr io.Writer) (giveUp func(), done chan struct{}) {
	live, giveUp := context.WithCancel(ctx)
	done = make(chan struct{})
	go func() {
		defer close(done)
		<-previous
		cursor := &LogCursor{Container: attempt.GetMasterContainerId(), Receive: CopyOutput(stdout, stderr)}
		if err := c.FollowContainer(ctx, live, nodes, attempt.GetNodeId(), cursor); err != nil && ctx.Err() == nil {
			fmt.Fprintf(stderr, "[bobbin: the output of attempt %d may be incomplete: %v]\n", attempt.GetNumber(), err)
		}
	}()
	return giveUp, done
}
