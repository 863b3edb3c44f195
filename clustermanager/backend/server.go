package backend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
	"github.com/bobbin-cluster/bobbin/internal/apptls"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
)

const (
	// maxOrdersBytes bounds one batch of orders, payloads included.
	maxOrdersBytes = 1 << 30
	// outboxLimit is far above what the launch depth lets pile up for a live peer.
	outboxLimit = 1 << 20
	// farewellWait is how long executors have to take their last order.
	farewellWait = time.Second
)

// network is the endpoint's gRPC side. Its handlers reach the endpoint only by posting.
type network struct {
	protocol.UnimplementedDriverServer
	endpoint *Endpoint
	server   *grpc.Server
	contact  Contact
	// closed ends when the loop can no longer be relied on to answer.
	closed <-chan struct{}
	close  context.CancelFunc
}

// Contact is how a process of the application reaches its driver.
type Contact struct {
	Address string
	// Secret is the application's credential.
	Secret string
}

// Listen opens the endpoint on a free port of the host, which executors must be able to
// reach. Further services may be registered beside it. Call it from Start.
func (e *Endpoint) Listen(host string, services ...func(grpc.ServiceRegistrar)) (Contact, error) {
	secret := apptls.NewSecret()
	identity, err := apptls.NewIdentity(secret)
	if err != nil {
		return Contact{}, err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(host, "0"))
	if err != nil {
		return Contact{}, fmt.Errorf("opening the driver's port (see --conf driver.host): %w", err)
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	closed, cancel := context.WithCancel(context.Background())
	e.network = &network{
		endpoint: e, closed: closed.Done(), close: cancel,
		server:  rpc.NewServer(identity.Config(), grpc.MaxSendMsgSize(maxOrdersBytes)),
		contact: Contact{Address: net.JoinHostPort(host, port), Secret: string(secret)},
	}
	protocol.RegisterDriverServer(e.network.server, e.network)
	for _, register := range services {
		register(e.network.server)
	}
	go func() {
		if err := e.network.server.Serve(listener); err != nil && !errors.Is(err, grpc.ErrServerStopped) {
			e.driver.Fail(fmt.Errorf("the driver's port: %w", err))
		}
	}()
	return e.network.contact, nil
}

// Dismiss wants no more executors and tells those that there are to exit. Call it first in Stop.
func (e *Endpoint) Dismiss(ctx context.Context) {
	done := make(chan struct{})
	e.driver.Post(func() {
		defer close(done)
		if e.wanted.count > 0 {
			e.provider.Want(0, nil)
		}
		e.finishing = true
		for _, id := range slices.Sorted(maps.Keys(e.executors)) {
			e.detach(id, "")
		}
	})
	select {
	case <-done:
	case <-ctx.Done():
	}
}

// Close shuts the endpoint's port. Call it last in Stop.
func (e *Endpoint) Close() {
	if n := e.network; n != nil {
		n.close()
		impatience := time.AfterFunc(farewellWait, n.server.Stop)
		defer impatience.Stop()
		n.server.GracefulStop()
	}
}

// ask runs f on the loop and waits for its answer.
func (n *network) ask(f func() error) error {
	answer := make(chan error, 1)
	n.endpoint.driver.Post(func() { answer <- f() })
	select {
	case err := <-answer:
		return err
	case <-n.closed:
		return errors.New("the driver is stopping")
	}
}

type streamLink struct{ *rpc.Outbox[*protocol.Order] }

func (l streamLink) send(orders ...*protocol.Order) { l.Put(orders...) }

func (l streamLink) close() { l.Close() }

// Attach serves one executor for as long as it lives.
func (n *network) Attach(stream grpc.BidiStreamingServer[protocol.Reports, protocol.Orders]) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	if first.Registration == nil {
		return status.Error(codes.InvalidArgument, "an executor must register first")
	}
	e, id := n.endpoint, cm.ExecutorID(first.Registration.Executor)
	outbox := rpc.NewOutbox[*protocol.Order](outboxLimit)
	hear := func(reports []*protocol.Report) {
		if e.executors[id] != nil {
			e.driver.Heartbeat(id)
			e.receive(id, reports...)
		}
	}
	if err := n.ask(func() error {
		defer hear(nil)
		return e.register(first.Registration, streamLink{outbox})
	}); err != nil {
		return status.Errorf(codes.FailedPrecondition, "the driver refused this executor: %v", err)
	}

	// The handler's return ends the stream, and with it this goroutine.
	go func() {
		for {
			batch, err := stream.Recv()
			if err != nil {
				e.driver.Post(func() { e.disconnected(id) })
				return
			}
			e.driver.Post(func() { hear(batch.Reports) })
		}
	}()
	return outbox.Run(stream.Context(), func(orders []*protocol.Order) error {
		return stream.Send(&protocol.Orders{Orders: orders})
	})
}

// Deliver takes a large result, but only once the scheduler has made room for it.
func (n *network) Deliver(stream grpc.ClientStreamingServer[protocol.ResultChunk, protocol.Delivered]) error {
	head, err := stream.Recv()
	if err != nil {
		return err
	}
	e, report := n.endpoint, head.Report
	if report == nil || head.Size < 0 {
		return status.Error(codes.InvalidArgument, "a result must begin with its report and size")
	}
	if err := n.ask(func() error {
		if !e.scheduler.ReserveResult(cm.TaskID(report.Task), head.Size) {
			return errors.New("the driver has no room or use for it")
		}
		return nil
	}); err != nil {
		return status.Error(codes.ResourceExhausted, err.Error())
	}
	report.Data = make([]byte, 0, head.Size)
	for int64(len(report.Data)) < head.Size {
		chunk, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return status.Error(codes.DataLoss, "the result ended early")
		} else if err != nil {
			return err
		}
		report.Data = append(report.Data, chunk.Data...)
	}
	e.driver.Post(func() { e.receive(cm.ExecutorID(head.Executor), report) })
	return stream.SendAndClose(&protocol.Delivered{})
}
