package service

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
)

const (
	eventsPerRound = 4096
	// roundsInFlight bounds the rounds that await their commit. When the log is the
	// bottleneck, events gather and the next round carries more of them.
	roundsInFlight = 3
)

// event is work for the goroutine that owns the leader.
type event struct {
	run func(*leader.Leader)
	// read events run after the round has been scheduled.
	read bool
	// committed, if set, is closed once all that run saw is in the log.
	committed chan struct{}
	// turn, if set, is the place in its caller's lane that the event holds until it has run.
	turn lane
}

// flight is a round on its way through the log.
type flight struct {
	*leader.Round
	began   time.Time
	commits []func() error
	replies []chan struct{}
}

// loop is one term's pair of goroutines: one decides, and one delivers what has been committed.
type loop struct {
	ctx     context.Context
	stop    context.CancelCauseFunc
	term    Term
	leader  *leader.Leader
	log     *slog.Logger
	metrics *metrics
	events  chan event
	flights chan flight
	slots   chan struct{}

	nodes    peers[api.NodeOrders]
	masters  peers[api.AllocateResponse]
	watchers watchers
	lanes    lanes
}

func newLoop(term Term, l *leader.Leader, log *slog.Logger, m *metrics) *loop {
	ctx, stop := context.WithCancelCause(term.Context())
	return &loop{
		ctx: ctx, stop: stop, term: term, leader: l, log: log, metrics: m,
		events: make(chan event, eventsPerRound), flights: make(chan flight, roundsInFlight), slots: make(chan struct{}, roundsInFlight),
	}
}

func (lp *loop) run() error {
	var delivering sync.WaitGroup
	delivering.Go(func() { lp.stop(lp.deliver()) })
	lp.stop(lp.decide())
	delivering.Wait()
	if lp.term.Context().Err() != nil {
		return nil
	}
	return context.Cause(lp.ctx)
}

func (lp *loop) decide() error {
	wake := time.NewTimer(0)
	defer wake.Stop()
	var batch []event
	for {
		select {
		case lp.slots <- struct{}{}:
		case <-lp.ctx.Done():
			return nil
		}
		select {
		case first := <-lp.events:
			batch = append(batch, first)
		case <-wake.C:
		case <-lp.ctx.Done():
			return nil
		}
		for range len(lp.events) {
			batch = append(batch, <-lp.events)
		}
		f, err := lp.round(batch)
		if err != nil {
			return err
		}
		clear(batch)
		batch = batch[:0]
		wake.Reset(f.Wake.Sub(lp.term.Now()))
		if f.Empty() && len(f.replies) == 0 {
			<-lp.slots
		} else {
			lp.flights <- f
		}
	}
}

func (lp *loop) round(batch []event) (f flight, err error) {
	f.began = time.Now()
	lp.leader.Begin(lp.term.Now())
	for _, e := range batch {
		if !e.read {
			e.run(lp.leader)
		}
	}
	if f.Round, err = lp.leader.Flush(); err != nil {
		return f, err
	}
	for _, entry := range f.Entries {
		f.commits = append(f.commits, lp.term.Propose(entry))
	}
	for _, e := range batch {
		if e.read {
			e.run(lp.leader)
		}
		e.turn.leave()
		if e.committed != nil {
			f.replies = append(f.replies, e.committed)
		}
	}
	lp.metrics.roundSeconds.Observe(time.Since(f.began).Seconds())
	return f, nil
}

func (lp *loop) deliver() error {
	for {
		var f flight
		select {
		case f = <-lp.flights:
		case <-lp.ctx.Done():
			return nil
		}
		for _, wait := range f.commits {
			if err := wait(); err != nil {
				return err
			}
		}
		lp.masters.send(f.Responses)
		lp.nodes.send(f.Orders)
		lp.masters.hangUp(f.Hangups)
		lp.nodes.hangUp(f.Hangups)
		for _, reply := range f.replies {
			close(reply)
		}
		lp.watchers.notify(f.Changes)
		lp.metrics.count(f.Round, time.Since(f.began))
		for _, note := range f.Notes {
			lp.log.LogAttrs(lp.ctx, slog.LevelInfo, note.Message, note.Attributes...)
		}
		<-lp.slots
	}
}

func (lp *loop) post(ctx context.Context, e event) error {
	if e.turn = lp.lanes.of(auth.FromContext(ctx)); e.turn != nil {
		if err := send(ctx, lp, e.turn, struct{}{}); err != nil {
			return err
		}
	}
	err := send(ctx, lp, lp.events, e)
	if err != nil {
		e.turn.leave()
	}
	return err
}

func send[T any](ctx context.Context, lp *loop, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	default:
	}
	select {
	case to <- value:
		return nil
	case <-lp.ctx.Done():
		return errNotLeading
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

// call waits for the commit even if f fails, since a refusal too may rest on what is not yet in the log.
func call[T any](ctx context.Context, lp *loop, read bool, f func(*leader.Leader) (T, error)) (none T, err error) {
	var result T
	var failure error
	committed := make(chan struct{})
	if err := lp.post(ctx, event{run: func(l *leader.Leader) { result, failure = f(l) }, read: read, committed: committed}); err != nil {
		return none, err
	}
	select {
	case <-committed:
		return result, failure
	case <-lp.ctx.Done():
		return none, errNotLeading
	case <-ctx.Done():
		return none, status.FromContextError(ctx.Err()).Err()
	}
}
