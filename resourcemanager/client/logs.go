package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/internal/sleep"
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
		if err := n.ReadLogs(ctx, access, cursor, true); status.Code(err) != codes.Unavailable || sleep.For(ctx, nodePause) != nil {
			return err
		}
	}
}
