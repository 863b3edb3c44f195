package backend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
)

// directResultBytes is the largest result that travels with the other reports.
const directResultBytes = 1 << 20

// attachment is an executor's end of its stream.
type attachment struct {
	id     cm.ExecutorID
	client protocol.DriverClient
	// outbox holds reports, and nil for a heartbeat.
	outbox *rpc.Outbox[*protocol.Report]
}

// Attach starts an executor, registers it with the driver and serves it until it is told
// to stop. It fails if it is refused or declared lost, or if the driver goes away.
func (b *Bootstrap) Attach(ctx context.Context, start func(report func(*protocol.Report)) (cm.Executor, error)) (err error) {
	conn, err := b.Driver.Dial()
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	a := &attachment{b.Spec.ID, protocol.NewDriverClient(conn), rpc.NewOutbox[*protocol.Report](outboxLimit)}
	executor, err := start(func(report *protocol.Report) { a.report(ctx, report) })
	if err != nil {
		return err
	}
	defer func() {
		cancel()
		err = errors.Join(err, executor.Close())
	}()

	stream, err := a.client.Attach(ctx)
	if err != nil {
		return fmt.Errorf("reaching the driver at %s: %w", b.Driver.Address, rpc.Plain(err))
	}
	// A failed send shows, with its cause, in the next receive.
	_ = stream.Send(&protocol.Reports{Registration: executor.Registration()})
	go func() {
		_ = a.outbox.Run(ctx, func(batch []*protocol.Report) error { return sendReports(stream, batch) })
	}()
	go a.beat(ctx, b.Heartbeat)
	return obey(ctx, stream, executor)
}

func obey(ctx context.Context, stream grpc.BidiStreamingClient[protocol.Reports, protocol.Orders], executor cm.Executor) error {
	for {
		batch, err := stream.Recv()
		if ctx.Err() != nil {
			return context.Cause(ctx)
		} else if err != nil {
			return fmt.Errorf("the driver is gone: %w", rpc.Plain(err))
		}
		for _, order := range batch.Orders {
			if stop := order.GetStop(); stop == nil {
				executor.Obey(order)
			} else if stop.Reason == "" {
				return nil
			} else {
				return fmt.Errorf("the driver stopped this executor: %s", stop.Reason)
			}
		}
	}
}

func (a *attachment) beat(ctx context.Context, interval time.Duration) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ticks:
			a.outbox.Put(nil)
		case <-ctx.Done():
			return
		}
	}
}

// sendReports splits a batch so that no message is much over a few results.
func sendReports(stream grpc.BidiStreamingClient[protocol.Reports, protocol.Orders], batch []*protocol.Report) error {
	batch = slices.DeleteFunc(batch, func(report *protocol.Report) bool { return report == nil })
	for {
		count := 0
		for size := 0; count < len(batch) && size < 4*directResultBytes; count++ {
			size += len(batch[count].Data) + len(batch[count].Message)
		}
		if err := stream.Send(&protocol.Reports{Reports: batch[:count]}); err != nil || count == len(batch) {
			return err
		}
		batch = batch[count:]
	}
}

// report runs on the task's goroutine, so a task holds its cores until its result is out.
func (a *attachment) report(ctx context.Context, report *protocol.Report) {
	if report.Kind != protocol.Report_SUCCEEDED || len(report.Data) <= directResultBytes {
		a.outbox.Put(report)
	} else if err := a.deliver(ctx, report); err != nil {
		a.outbox.Put(&protocol.Report{
			Task: report.Task, Kind: protocol.Report_FAILED, RunNanos: report.RunNanos,
			Message: "its result did not reach the driver: " + rpc.Plain(err).Error(),
		})
	}
}

func (a *attachment) deliver(ctx context.Context, report *protocol.Report) error {
	stream, err := a.client.Deliver(ctx)
	if err != nil {
		return err
	}
	err = stream.Send(&protocol.ResultChunk{
		Executor: string(a.id), Size: int64(len(report.Data)),
		Report: &protocol.Report{Task: report.Task, RunNanos: report.RunNanos},
	})
	for chunk := range slices.Chunk(report.Data, directResultBytes) {
		if err == nil {
			err = stream.Send(&protocol.ResultChunk{Data: chunk})
		}
	}
	if err == nil || errors.Is(err, io.EOF) {
		_, err = stream.CloseAndRecv()
	}
	return err
}
