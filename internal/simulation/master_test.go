package simulation

import (
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
)

const succeeded = api.FinalStatus_FINAL_STATUS_SUCCEEDED

var task = &api.LaunchSpec{Argv: []string{"task"}}

// master has a few tasks run to success, in containers that it starts itself. If it has a template
// instead, it waits until it has all its executors.
type master struct {
	w         *world
	caller    auth.Principal
	app       string
	container *container // nil if it is the submitter
	left      bool

	link   *link
	number uint32
	cursor *api.Cursor

	tasks, done int
	ask         *api.Ask
	executors   *api.Executors
	grants      int64
	held        map[string]bool // true once released
	heard       map[string]bool
	finishing   bool
}

func (w *world) startMaster(user, attempt string, in *container) {
	id, err := api.ParseAttemptID(attempt)
	w.must(err)
	m := &master{
		w: w, caller: auth.Principal{Role: auth.RoleAttempt, Name: user, Attempt: attempt}, app: id.Application.String(), container: in,
		tasks: 1 + w.IntN(4), held: map[string]bool{}, heard: map[string]bool{},
	}
	if w.IntN(4) == 0 {
		m.tasks = 1 // Any more might wait for room that its own executors hold.
		m.executors = &api.Executors{Count: 1, Template: &api.ContainerTemplate{Size: cores(1), Launch: &api.LaunchSpec{Argv: []string{"executor"}}}}
	} else {
		m.ask = &api.Ask{Total: int64(m.tasks), Size: cores(1 + w.Int64N(2))}
	}
	m.connect()
	w.repeat(heartbeat, func() bool {
		if m.say(&api.AllocateRequest{}); !m.alive() && m.link != nil {
			m.link.cut(100 * ms)
		}
		return m.alive()
	})
}

func (m *master) alive() bool { return !m.left && (m.container == nil || m.container.alive) }

func (m *master) exit(code int32) {
	if m.left = true; m.container != nil {
		m.container.die(&api.Exit{Code: code}, false)
	}
}

func (m *master) connect() {
	if m.link = nil; !m.alive() {
		return
	}
	l := m.w.dial()
	if m.link = l; l == nil {
		m.w.After(500*ms, m.connect)
		return
	}
	l.onResponse, l.disconnected = m.hear, func() { l.term.MasterDisconnected(m.number, l.id) }
	l.closed = func(why error) {
		if m.link = nil; why == nil || status.Code(why) == codes.Unavailable {
			m.connect()
		} else if !m.finishing {
			m.exit(1)
		}
	}
	greeting := &api.AllocateRequest{Executors: m.executors, Cursor: m.cursor}
	if m.ask != nil {
		greeting.Asks = []*api.Ask{m.ask}
	}
	for _, id := range inOrder(m.held) {
		if m.held[id] {
			greeting.Releases = append(greeting.Releases, id)
		}
	}
	l.tell(func() func() {
		number, err := l.term.MasterConnected(m.caller, l.id, greeting)
		if err != nil {
			return func() { l.hangUp(err) }
		}
		m.number = number
		return nil
	})
}

func (m *master) say(request *api.AllocateRequest) {
	if l := m.link; l != nil && m.alive() {
		request.Cursor = m.cursor
		l.tell(func() func() {
			l.term.MasterRequested(m.number, l.id, request)
			return nil
		})
	}
}

func (m *master) hear(response *api.AllocateResponse) {
	if !m.alive() {
		return
	}
	w := m.w
	m.cursor = response.Cursor
	for _, grant := range response.Grants {
		id := grant.ContainerId
		m.grants++
		w.require(!m.heard[id], "%s was granted twice", id)
		w.require(m.ask == nil || m.grants <= m.ask.Total, "%s got more than it asked for", m.caller)
		if m.heard[id], m.held[id] = true, false; m.ask != nil {
			m.start(grant)
		} else {
			w.After(w.upTo(4*time.Second), m.finish)
		}
	}
	for _, completion := range response.Completions {
		id := completion.ContainerId
		_, held := m.held[id]
		w.require(held, "%s completed twice, or before its grant", id)
		delete(m.held, id)
		switch {
		case m.ask == nil:
		case completion.Exit.Succeeded():
			w.require(w.ranToTheEnd[id], "%s is reported as a success, but did not run to its end", id)
			m.done++
		default:
			m.ask = &api.Ask{Total: m.ask.Total + 1, Size: m.ask.Size}
			m.say(&api.AllocateRequest{Asks: []*api.Ask{m.ask}})
		}
	}
	if len(response.Refusals) > 0 { // Too many nodes are lost for what it asks.
		w.require(!w.gentle, "%s was refused: %v", m.caller, response.Refusals)
		m.exit(1)
	}
	if m.done == m.tasks {
		m.finish()
	}
}

// start asks the node until it answers, and gives the grant back if it refuses. Now and then it
// takes its time, or forgets.
func (m *master) start(grant *api.Grant) {
	w, id, n := m.w, grant.ContainerId, m.w.node(grant.NodeId)
	answered, delay := w.mishap(50), time.Duration(0)
	if w.mishap(6) {
		delay = w.upTo(12 * time.Second)
	}
	w.After(delay, func() {
		w.repeat(time.Second, func() bool {
			if answered || !m.alive() {
				return false
			}
			w.transmit(func() {
				if n.daemon == nil || n.daemon.key == nil {
					return
				}
				started := n.start(grant.Token, task)
				if _, held := m.held[id]; held && !started && !answered {
					m.held[id] = true
					m.say(&api.AllocateRequest{Releases: []string{id}})
				}
				answered = true
			})
			return true
		})
	})
}

func (m *master) finish() {
	if m.finishing || !m.alive() {
		return
	}
	m.finishing, m.w.claimedSuccess[m.caller.Attempt] = true, true
	call(m.w, m.alive, func(l *leader.Leader) (struct{}, error) {
		return struct{}{}, l.Finish(m.caller, &api.FinishRequest{Status: succeeded})
	}, func(_ struct{}, err error) {
		if err != nil {
			m.exit(1)
			return
		}
		m.w.require(m.w.record(m.app).Outcome.GetStatus() == succeeded, "%s was told that it had succeeded, which the log does not say", m.caller)
		m.exit(0)
	})
}

// submission is one request to run an application, however often the network repeats it.
type submission struct {
	user         auth.Principal
	id           string // as any leader has answered, once committed
	acknowledged bool
	refused      bool
	killed       bool // someone has at least tried
}

func (w *world) submit(request *api.SubmitRequest) {
	s := &submission{user: auth.Principal{Role: auth.RoleUser, Name: pick(w, []string{"ann", "ben"})}}
	w.submissions = append(w.submissions, s)
	call(w, always, func(l *leader.Leader) (*api.SubmitResponse, error) { return l.Submit(s.user, request) },
		func(response *api.SubmitResponse, err error) {
			if s.refused = err != nil; s.refused {
				return
			}
			s.id, s.acknowledged = response.ApplicationId, true
			if record := w.record(s.id); record.Unmanaged() {
				w.startMaster(s.user.Name, response.AttemptCredential, nil)
			}
		})
}

func (w *world) kill(s *submission, by auth.Principal) {
	allowed := by == s.user
	s.killed = s.killed || allowed
	call(w, always, func(l *leader.Leader) (*api.Application, error) {
		return l.Kill(by, &api.KillApplicationRequest{ApplicationId: s.id})
	}, func(_ *api.Application, err error) {
		w.require(allowed == (err == nil), "%s's kill of %s: %v", by, s.id, err)
		w.require(!allowed || w.record(s.id).Ended(), "the kill of %s was acknowledged, and is not in the log", s.id)
	})
}
