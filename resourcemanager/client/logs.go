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

	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// lastReadPatience is how long the output of a container that has ended is worth waiting for.
const lastReadPatience = 5 * time.Second

// Output is a piece of what a container wrote.
type Output struct {
	Container string
	Stream    api.LogStream
	Data      []byte
	// DroppedBytes is how much of the stream, just before Data, the node no longer has.
	DroppedBytes int64
}

// Cut words DroppedBytes as a line for a reader.
func (o Output) Cut() string {
	return fmt.Sprintf("[bobbin: %s of earlier output was dropped at the node's log limit]\n", units.FormatSize(o.DroppedBytes))
}

// CopyOutput returns a receiver that writes each stream to its writer, and states cuts on stderr.
func CopyOutput(stdout, stderr io.Writer) func(Output) error {
	return func(o Output) error {
		if o.DroppedBytes > 0 {
			if _, err := io.WriteString(stderr, o.Cut()); err != nil {
				return err
			}
		}
		to := stdout
		if o.Stream == api.LogStream_LOG_STREAM_STDERR {
			to = stderr
		}
		_, err := to.Write(o.Data)
		return err
	}
}

// LogCursor is a reader's place in one container's output, so that nothing is passed on twice.
type LogCursor struct {
	Container string
	Receive   func(Output) error

	stdout, stderr int64
}

// Take passes on what is new in a chunk.
func (c *LogCursor) Take(chunk *api.LogChunk) error {
	offset := &c.stdout
	if chunk.GetStream() == api.LogStream_LOG_STREAM_STDERR {
		offset = &c.stderr
	}
	gap, end := chunk.GetOffset()-*offset, chunk.GetOffset()+int64(len(chunk.GetData()))
	if end <= *offset {
		return nil
	}
	*offset = end
	return c.Receive(Output{c.Container, chunk.GetStream(), chunk.GetData()[max(-gap, 0):], max(gap, 0)})
}

// ListLogs names the application's containers that have logs on a node.
func (n *NodeClient) ListLogs(ctx context.Context, access *api.NodeLogAccess) ([]string, error) {
	node, err := n.node(access.GetRpcAddress())
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lastReadPatience)
	defer cancel()
	response, err := node.ListLogs(api.WithNodeToken(ctx, access.GetToken()), &api.ListLogsRequest{Token: access.GetToken()})
	return response.GetContainerIds(), rpc.Plain(err)
}

// ReadLogs moves a cursor to the end of what a node has now or, to follow, until the container
// has ended. It makes one try.
func (n *NodeClient) ReadLogs(ctx context.Context, access *api.NodeLogAccess, cursor *LogCursor, follow bool) error {
	node, err := n.node(access.GetRpcAddress())
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := node.ReadLogs(api.WithNodeToken(ctx, access.GetToken()), &api.ReadLogsRequest{
		Token: access.GetToken(), ContainerId: cursor.Container, StdoutOffset: cursor.stdout, StderrOffset: cursor.stderr, Follow: follow,
	})
	for err == nil {
		var chunk *api.LogChunk
		if chunk, err = stream.Recv(); err == nil {
			err = cursor.Take(chunk)
		}
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return rpc.Plain(err)
}

// Follow passes on a granted container's output until it has ended, across restarts of its
// node manager. If the node may never come back, end ctx when the container's completion arrives.
func (n *NodeClient) Follow(ctx context.Context, grant *api.Grant, receive func(Output) error) error {
	access := &api.NodeLogAccess{RpcAddress: grant.GetRpcAddress(), Token: grant.GetToken()}
	cursor := &LogCursor{Container: grant.GetContainerId(), Receive: receive}
	for {
		if err := n.ReadLogs(ctx, access, cursor, true); status.Code(err) != codes.Unavailable || !pause(ctx, nodePause) {
			return err
		}
	}
}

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
		if !passing || !giveUp.IsZero() && time.Now().After(giveUp) || !pause(ctx, wait) {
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
