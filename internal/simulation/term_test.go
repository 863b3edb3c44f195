package simulation

import (
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
)

const roundsInFlight = 3

// term is the loop around one leader, and keeps the rules that the service package keeps.
type term struct {
	*leader.Leader
	w    *world
	skew time.Duration
	// A deposed leader goes on deciding until it is over, but commits nothing.
	deposed, over bool

	events     []event
	flights    []*flight
	cancelWake func()
	links      map[leader.StreamID]*link
}

// An event runs in a round, and may return what to do once that is committed.
type event func() (committed func())

type flight struct {
	*leader.Round
	replies []func()
}

func (w *world) elect() {
	t := &term{w: w, skew: w.skew(), links: map[leader.StreamID]*link{}, cancelWake: func() {}}
	var err error
	t.Leader, err = leader.New(leader.Config{
		Timeouts: timeouts, Secret: []byte("secret"),
		Credential: func(_, attempt string) string { return attempt },
		MasterEnv:  func(_, attempt string) map[string]string { return map[string]string{"ATTEMPT": attempt} },
	}, w.committed.Fork(), t.now())
	w.must(err)
	w.trace("a leader is elected, with its clock %s off", t.skew)
	w.term = t
	t.round()
}

// failover commits some of the entries in flight with nobody told. The old leader may linger.
func (w *world) failover() {
	t := w.term
	if t == nil {
		return
	}
	var unsure [][]byte
	for _, f := range t.flights {
		unsure = append(unsure, f.Entries...)
	}
	for _, entry := range unsure[:w.IntN(len(unsure)+1)] {
		w.append(entry)
	}
	t.deposed, w.term = true, nil
	w.After(w.upTo(time.Second), w.elect)
	w.After(pick(w, []time.Duration{0, w.upTo(3 * time.Second)}), func() {
		t.over = true
		for _, l := range w.links {
			if l.term == t {
				l.cut(100 * ms)
			}
		}
	})
}

func (w *world) append(entry []byte) {
	w.log = append(w.log, entry)
	w.must(w.committed.Apply(uint64(len(w.log)), entry))
	w.must(w.replica.Apply(uint64(len(w.log)), entry))
	w.checkCommitted()
}

func (t *term) now() time.Time { return t.w.Now().Add(t.skew) }

func (t *term) post(e event) {
	if t.events = append(t.events, e); len(t.events) == 1 {
		t.wakeIn(t.w.upTo(5 * ms))
	}
}

func (t *term) wakeIn(d time.Duration) {
	t.cancelWake()
	t.cancelWake = t.w.After(d, t.round)
}

func (t *term) round() {
	if t.over || len(t.flights) == roundsInFlight {
		return
	}
	f := new(flight)
	t.Begin(t.now())
	for _, e := range t.events {
		if reply := e(); reply != nil {
			f.replies = append(f.replies, reply)
		}
	}
	var err error
	f.Round, err = t.Flush()
	t.w.must(err)
	t.events = nil
	t.wakeIn(max(f.Wake.Sub(t.now()), ms))
	if !f.Empty() || len(f.replies) > 0 {
		if t.flights = append(t.flights, f); len(t.flights) == 1 {
			t.w.After(t.w.latency(), t.land)
		}
	}
}

// land commits the oldest round, and delivers what it produced.
func (t *term) land() {
	f := t.flights[0]
	if t.over || t.deposed && len(f.Entries) > 0 {
		return
	}
	for _, entry := range f.Entries {
		t.w.append(entry)
	}
	for _, note := range f.Notes {
		t.w.trace("%s %v", note.Message, note.Attributes)
	}
	for _, m := range f.Responses {
		l := t.links[m.Stream]
		l.send(&l.down, func() { l.onResponse(m.Value) })
	}
	for _, m := range f.Orders {
		l := t.links[m.Stream]
		l.send(&l.down, func() { l.onOrders(m.Value) })
	}
	for _, m := range f.Hangups {
		t.links[m.Stream].hangUp(m.Value)
	}
	for _, reply := range f.replies {
		reply()
	}
	if t.flights = t.flights[1:]; len(t.flights) > 0 {
		t.w.After(t.w.latency(), t.land)
	}
	if len(t.flights) == roundsInFlight-1 {
		t.wakeIn(0)
	}
}

// call repeats a request until it is answered, or the caller is gone.
func call[T any](w *world, wanted func() bool, request func(*leader.Leader) (T, error), answered func(T, error)) {
	var done bool
	w.repeat(time.Second, func() bool {
		if done || !wanted() {
			return false
		}
		t := w.term
		w.transmit(func() {
			if t == nil || t.deposed { // A read is preceded by a poll of the quorum, and a change cannot commit.
				return
			}
			t.post(func() func() {
				result, err := request(t.Leader)
				return func() {
					w.transmit(func() {
						if !done && wanted() {
							done = true
							answered(result, err)
						}
					})
				}
			})
		})
		return true
	})
}

func always() bool { return true }

// link is a stream to a leader. It keeps messages in order until it is cut, which each end learns in its own time.
type link struct {
	w        *world
	term     *term
	id       leader.StreamID
	up, down pipe
	isCut    bool

	onOrders   func(*api.NodeOrders)
	onResponse func(*api.AllocateResponse)
	// closed tells the peer, with the leader's reason if it gave one. disconnected tells the leader.
	closed       func(error)
	disconnected func()
}

type pipe struct{ busyUntil time.Time }

// dial returns nil if there is no leader.
func (w *world) dial() *link {
	if w.term == nil {
		return nil
	}
	w.lastStream++
	l := &link{w: w, term: w.term, id: w.lastStream}
	l.term.links[l.id] = l
	w.links = append(slices.DeleteFunc(slices.Clone(w.links), func(other *link) bool { return other.isCut }), l)
	return l
}

func (l *link) send(p *pipe, deliver func()) {
	if arrival := l.w.Now().Add(l.w.latency()); arrival.After(p.busyUntil) {
		p.busyUntil = arrival
	}
	l.w.After(p.busyUntil.Sub(l.w.Now()), func() {
		if !l.isCut {
			deliver()
		}
	})
}

func (l *link) tell(e event) { l.send(&l.up, func() { l.term.post(e) }) }

func (l *link) hangUp(why error) {
	l.send(&l.down, func() {
		l.isCut = true
		l.closed(why)
	})
}

func (l *link) cut(noticedWithin time.Duration) {
	if !l.isCut {
		l.isCut = true
		l.w.After(l.w.upTo(noticedWithin), func() { l.closed(nil) })
		l.w.After(l.w.upTo(noticedWithin), func() { l.term.post(func() func() { l.disconnected(); return nil }) })
	}
}
