package service

import (
	"context"
	"errors"
	"io"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
)

// maxUnsent is how many messages a peer may fall behind before it must reconnect and catch up.
const maxUnsent = 4096

// Stream is a door's two-way line to a node or a master. Recv must fail once the call that was given it returns.
type Stream[In, Out any] interface {
	Context() context.Context
	Recv() (*In, error)
	Send(*Out) error
}

// Track serves one node until its stream or the term ends.
func (s *Service) Track(stream Stream[api.NodeReport, api.NodeOrders]) error {
	caller, lp, id, err := s.accept(stream.Context(), auth.RoleNode)
	if err != nil {
		return err
	}
	return converse(lp, &lp.nodes, id, stream, dialogue[api.NodeReport]{
		first: func(l *leader.Leader, report *api.NodeReport) error { return l.NodeConnected(caller.Name, id, report) },
		later: func(l *leader.Leader, report *api.NodeReport) { l.NodeReported(caller.Name, id, report) },
		last:  func(l *leader.Leader) { l.NodeDisconnected(caller.Name, id) },
	})
}

// Allocate serves one master until its stream, its attempt or the term ends.
func (s *Service) Allocate(stream Stream[api.AllocateRequest, api.AllocateResponse]) error {
	caller, lp, id, err := s.accept(stream.Context(), auth.RoleAttempt)
	if err != nil {
		return err
	}
	var app uint32 // Only the loop touches it.
	return converse(lp, &lp.masters, id, stream, dialogue[api.AllocateRequest]{
		check: func(request *api.AllocateRequest) error {
			s.drivers.count(caller.Attempt, request.GetProgress())
			return s.claim(stream.Context(), caller.Name, api.Artifacts(request.GetExecutors().GetTemplate()))
		},
		first: func(l *leader.Leader, request *api.AllocateRequest) (err error) {
			if app, err = l.MasterConnected(caller, id, request); err == nil {
				s.drivers.follow(stream.Context(), caller.Attempt, request.GetProgress())
			}
			return err
		},
		later: func(l *leader.Leader, request *api.AllocateRequest) { l.MasterRequested(app, id, request) },
		last:  func(l *leader.Leader) { l.MasterDisconnected(app, id) },
	})
}

func (s *Service) accept(ctx context.Context, role auth.Role) (caller auth.Principal, lp *loop, id leader.StreamID, err error) {
	if caller, err = auth.Require(ctx, role); err == nil {
		lp, err = s.current()
	}
	return caller, lp, leader.StreamID(s.lastStream.Add(1)), err
}

// dialogue is how one kind of stream's messages reach the leader.
type dialogue[In any] struct {
	check func(*In) error // may be nil; it runs outside the loop, so it may block
	first func(*leader.Leader, *In) error
	later func(*leader.Leader, *In)
	last  func(*leader.Leader)
}

func converse[In, Out any](lp *loop, all *peers[Out], id leader.StreamID, stream Stream[In, Out], d dialogue[In]) error {
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	defer context.AfterFunc(lp.ctx, func() { end(errNotLeading) })()
	p := all.add(id)
	defer all.remove(id)

	go func() {
		end(listen(ctx, lp, stream, d))
		_ = lp.post(lp.ctx, event{run: d.last}) // It fails only once there is no leader to tell.
	}()
	err := p.outbox.Run(ctx, func(batch []*Out) error {
		for _, message := range batch {
			if err := stream.Send(message); err != nil {
				return err
			}
		}
		return nil
	})
	switch {
	case err == nil:
		return p.farewell
	case errors.Is(err, rpc.ErrOutboxFull):
		return status.Error(codes.Unavailable, err.Error())
	case errors.Is(context.Cause(ctx), io.EOF):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	default:
		return err
	}
}

func listen[In, Out any](ctx context.Context, lp *loop, stream Stream[In, Out], d dialogue[In]) error {
	for first := true; ; first = false {
		message, err := stream.Recv()
		if err == nil && d.check != nil {
			err = d.check(message)
		}
		switch {
		case err != nil:
		case first:
			_, err = call(ctx, lp, false, func(l *leader.Leader) (struct{}, error) { return struct{}{}, d.first(l, message) })
		case rpc.Heavy(ctx):
			_, err = call(ctx, lp, false, func(l *leader.Leader) (none struct{}, _ error) {
				d.later(l, message)
				return none, nil
			})
		default:
			err = lp.post(ctx, event{run: func(l *leader.Leader) { d.later(l, message) }})
		}
		if err != nil {
			return err
		}
	}
}

type peer[Out any] struct {
	outbox   *rpc.Outbox[*Out]
	farewell error // set before the outbox is closed
}

// peers holds the open streams of one kind.
type peers[Out any] struct {
	mu   sync.Mutex
	open map[leader.StreamID]*peer[Out]
}

func (ps *peers[Out]) add(id leader.StreamID) *peer[Out] {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.open == nil {
		ps.open = map[leader.StreamID]*peer[Out]{}
	}
	ps.open[id] = &peer[Out]{outbox: rpc.NewOutbox[*Out](maxUnsent)}
	return ps.open[id]
}

func (ps *peers[Out]) remove(id leader.StreamID) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	delete(ps.open, id)
}

func (ps *peers[Out]) send(messages []leader.Addressed[*Out]) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, message := range messages {
		if p := ps.open[message.Stream]; p != nil {
			p.outbox.Put(message.Value)
		}
	}
}

func (ps *peers[Out]) hangUp(hangups []leader.Addressed[error]) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, hangup := range hangups {
		if p := ps.open[hangup.Stream]; p != nil {
			p.farewell = hangup.Value
			p.outbox.Close()
		}
	}
}
