package replica

import (
	"cmp"
	"context"
	"time"

	"github.com/hashicorp/raft"

	"github.com/bobbin-cluster/bobbin/internal/rpc"
)

const (
	maxQueuedProposals = 1 << 16
	watchPeriod        = 250 * time.Millisecond
)

// Term is one stretch of leadership. When it begins, the machines have seen every command
// that was ever committed.
type Term struct {
	replica *Replica
	number  uint64
	ctx     context.Context
	cancel  context.CancelCauseFunc
	queue   *rpc.Outbox[*proposal]
}

type termKey struct{}

// Bind returns a context that carries the term, and that ends with it.
func (t *Term) Bind(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(context.WithValue(ctx, termKey{}, t))
	stop := context.AfterFunc(t.ctx, func() { cancel(ErrNotLeader) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// TermOf returns the term of a context that came from Bind or Context.
func TermOf(ctx context.Context) *Term {
	term, _ := ctx.Value(termKey{}).(*Term)
	return term
}

// Context carries the term, and ends with it.
func (t *Term) Context() context.Context { return t.ctx }

// Number is raft's term. It never falls, but two Terms of one manager can share it.
func (t *Term) Number() uint64 { return t.number }

// Verify asks a quorum whether this manager still leads. After it, a read of the machines
// reflects everything that was acknowledged before it.
func (t *Term) Verify(ctx context.Context) error {
	if err := t.await(ctx, t.replica.raft.VerifyLeader); err != nil {
		return err
	}
	if t.replica.raft.CurrentTerm() != t.number {
		return ErrNotLeader
	}
	return nil
}

func (t *Term) end() { t.cancel(ErrNotLeader) }

func (t *Term) await(ctx context.Context, ask func() raft.Future) error {
	if t.ctx.Err() != nil {
		return ErrNotLeader
	}
	ctx, cancel := t.Bind(ctx)
	defer cancel()
	return await(ctx, ask)
}

type proposal struct {
	entry  []byte
	made   time.Time
	future raft.ApplyFuture
	done   chan struct{} // Closed only on success.
	result any
}

// Proposal is a command on its way into the log.
type Proposal[R any] struct {
	term *Term
	*proposal
}

// Propose sends a command to the log, and never blocks. The commands of a term commit in
// the order of their proposal, with none left out before the last; a failure ends the term.
func (l *Log[R]) Propose(term *Term, command []byte) *Proposal[R] {
	p := &proposal{entry: encodeEntry(l.name, term.number, command), made: time.Now(), done: make(chan struct{})}
	if !term.queue.Put(p) {
		term.end()
	}
	return &Proposal[R]{term, p}
}

// Wait returns what this manager's machine made of the command, once it is committed.
func (p *Proposal[R]) Wait(ctx context.Context) (result R, err error) {
	select {
	case <-p.done:
		result, _ = p.result.(R) // It fails only for a nil interface, which is the zero R.
		return result, nil
	case <-p.term.ctx.Done():
		return result, ErrNotLeader
	case <-ctx.Done():
		return result, ctx.Err()
	}
}

// Outcome joins what Wait and Commit return for a machine whose result is an error.
func Outcome(refusal, err error) error { return cmp.Or(err, refusal) }

// Commit proposes a command in the term that ctx carries, and waits for it.
func (l *Log[R]) Commit(ctx context.Context, command []byte) (R, error) {
	return l.Propose(TermOf(ctx), command).Wait(ctx)
}

// submit hands proposals to raft, which blocks when it is behind.
func (t *Term) submit(inFlight chan<- *proposal) {
	defer t.end()
	_ = t.queue.Run(t.ctx, func(batch []*proposal) error { // Every failure means the same.
		for _, p := range batch {
			if t.ctx.Err() != nil {
				return ErrNotLeader
			}
			p.future = t.replica.raft.Apply(p.entry, 0)
			select {
			case inFlight <- p:
			case <-t.ctx.Done():
			}
		}
		return nil
	})
}

func (t *Term) resolve(inFlight <-chan *proposal) {
	defer t.end()
	for {
		select {
		case <-t.ctx.Done():
			return
		case p := <-inFlight:
			if p.future.Error() != nil {
				return
			}
			if _, refused := p.future.Response().(notApplied); refused {
				return
			}
			t.replica.metrics.commitSeconds.Observe(time.Since(p.made).Seconds())
			p.result, p.entry = p.future.Response(), nil
			close(p.done)
		}
	}
}

// runTerms begins a term whenever this member may lead.
func (r *Replica) runTerms(lead func(*Term)) {
	for {
		select {
		case <-r.closing.Done():
			return
		case <-r.reconsider:
		}
		if term := r.beginTerm(); term != nil {
			r.runTerm(term, lead)
		}
	}
}

func (r *Replica) beginTerm() *Term {
	r.mu.Lock()
	defer r.mu.Unlock()
	number := r.raft.CurrentTerm()
	if !r.mayLead(number) {
		return nil
	}
	r.term = &Term{replica: r, number: number, queue: rpc.NewOutbox[*proposal](maxQueuedProposals)}
	r.term.ctx, r.term.cancel = context.WithCancelCause(context.WithValue(r.closing, termKey{}, r.term))
	return r.term
}

func (r *Replica) mayLead(number uint64) bool {
	return r.raft.State() == raft.Leader && r.raft.CurrentTerm() == number &&
		r.transfers == 0 && !r.yielding() && r.fsm.failed.Err() == nil
}

// yielding reports that the disk hangs and that another member could lead instead.
func (r *Replica) yielding() bool { return r.store.stalled() && len(voters(r.Members())) > 1 }

func (r *Replica) runTerm(term *Term, lead func(*Term)) {
	defer term.end()
	if term.await(r.closing, func() raft.Future { return r.raft.Barrier(0) }) != nil {
		return
	}
	r.config.Log.Info("leading", "term", term.number)
	r.metrics.terms.Inc()
	inFlight := make(chan *proposal, 2*entriesPerAppend)
	submitted := make(chan struct{})
	go func() {
		defer close(submitted)
		term.submit(inFlight)
	}()
	go term.resolve(inFlight)
	lead(term)
	term.end()
	r.config.Log.Info("no longer leading", "term", term.number)
	// The next term's barrier must come after this one's last proposal.
	select {
	case <-submitted:
	case <-r.closing.Done():
	}
}

// watch ends the term when its conditions no longer hold, and bounds the log by size.
func (r *Replica) watch() {
	ticker := time.NewTicker(watchPeriod)
	defer ticker.Stop()
	for {
		select {
		case <-r.closing.Done():
			return
		case <-r.raft.LeaderCh():
		case <-ticker.C:
			if r.fsm.bytesSinceSnapshot.Load() > bytesPerSnapshot {
				r.fsm.bytesSinceSnapshot.Store(0)
				go r.raft.Snapshot() // Raft logs a failure.
			}
		}
		r.review()
	}
}

func (r *Replica) review() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.term != nil && !r.mayLead(r.term.number) {
		if r.yielding() {
			r.config.Log.Error("a write to the log hangs, so another manager must lead", "dir", r.config.Dir)
		}
		r.term.end()
		r.term = nil
	}
	select {
	case r.reconsider <- struct{}{}:
	default:
	}
}
