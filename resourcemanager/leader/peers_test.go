package leader_test

import (
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
)

// fakeNode keeps the node tracker's rules, and fails the test if it is ever given more than fits.
type fakeNode struct {
	w      *world
	info   *api.NodeInfo
	stream leader.StreamID
	key    api.TokenKey
	// away keeps it from the leader, slow keeps killed containers alive until reap, and mute keeps masters from registering.
	away, slow, mute bool

	running  map[string]*api.TokenClaims
	dying    map[string]*api.ContainerKill
	exits    map[string]*api.Exit // not yet acknowledged
	spent    map[string]bool
	files    map[string]bool // by application
	unsent   []*api.ContainerStatus
	health   *api.NodeHealth
	draining bool
	spreadMs int64
}

func (w *world) addNode(size int64) *fakeNode {
	n := &fakeNode{w: w, info: &api.NodeInfo{Id: fmt.Sprintf("n%d", len(w.nodes)), Capacity: cores(size)}}
	n.forget()
	w.nodes = append(w.nodes, n)
	return n
}

// forget is a machine that starts with an empty disk.
func (n *fakeNode) forget() {
	for _, id := range slices.Sorted(maps.Keys(n.running)) {
		n.exit(id, &api.Exit{})
	}
	n.info = &api.NodeInfo{Id: n.info.Id, Capacity: n.info.Capacity, StoreId: n.info.StoreId + "x"}
	n.running, n.dying, n.exits = map[string]*api.TokenClaims{}, map[string]*api.ContainerKill{}, map[string]*api.Exit{}
	n.spent, n.files, n.key, n.stream = map[string]bool{}, map[string]bool{}, nil, 0
}

func (n *fakeNode) speak() {
	switch {
	case n.away:
	case n.stream != 0:
		n.w.leader.NodeReported(n.info.Id, n.stream, &api.NodeReport{Containers: n.unsent, Health: n.health})
	default:
		report := &api.NodeReport{Registration: n.info, Applications: slices.Sorted(maps.Keys(n.files)), Health: n.health, TokenKey: n.key}
		for _, id := range slices.Sorted(maps.Keys(n.running)) {
			report.Containers = append(report.Containers, &api.ContainerStatus{ContainerId: id, Pid: 100})
		}
		for _, id := range slices.Sorted(maps.Keys(n.exits)) {
			report.Containers = append(report.Containers, &api.ContainerStatus{ContainerId: id, Exit: n.exits[id]})
		}
		n.stream = n.w.newStream()
		n.w.must(n.w.leader.NodeConnected(n.info.Id, n.stream, report))
	}
	n.unsent = nil
}

// leave cuts the node off, without the leader seeing its stream end.
func (n *fakeNode) leave() { n.away, n.stream = true, 0 }

func (n *fakeNode) obey(orders *api.NodeOrders) {
	if orders.Registered != nil {
		n.key = orders.Registered.TokenKey
	}
	for _, start := range orders.Starts {
		if claims := n.start(start.Token); claims != nil && claims.Role == api.ContainerRole_CONTAINER_ROLE_MASTER && !n.mute {
			n.w.addMaster(claims.User, start.Spec.Env["ATTEMPT"]).container = claims.ContainerId
		}
	}
	for _, kill := range orders.Kills {
		n.dying[kill.ContainerId] = kill
	}
	if !n.slow {
		n.reap()
	}
	for _, id := range orders.Acknowledged {
		delete(n.exits, id)
	}
	for _, id := range orders.FinishedApplications {
		delete(n.files, id)
	}
	if orders.ReconnectSpreadMs != nil {
		n.spreadMs = *orders.ReconnectSpreadMs
	}
	if orders.Draining != nil {
		n.draining = *orders.Draining
	}
}

// start returns nil if the token is bad or has been used.
func (n *fakeNode) start(token string) *api.TokenClaims {
	claims, err := n.key.Verify(token)
	if err != nil || n.spent[claims.ContainerId] || claims.Expired(n.w.now) {
		return nil
	}
	n.running[claims.ContainerId], n.spent[claims.ContainerId], n.files[claims.ApplicationId] = claims, true, true
	n.unsent = append(n.unsent, &api.ContainerStatus{ContainerId: claims.ContainerId, Pid: 100})
	var used *api.Resources
	for _, container := range n.running {
		used = used.Plus(container.Size)
	}
	if !used.FitsIn(n.info.Capacity) {
		n.w.Fatalf("%s runs %s and has %s", n.info.Id, used.Text(), n.info.Capacity.Text())
	}
	return claims
}

func (n *fakeNode) reap() {
	for _, id := range slices.Sorted(maps.Keys(n.dying)) {
		n.exit(id, &api.Exit{Code: 143, Cause: n.dying[id].Cause, Diagnostics: n.dying[id].Diagnostics})
	}
}

func (n *fakeNode) exit(id string, exit *api.Exit) {
	delete(n.running, id)
	delete(n.dying, id)
	n.spent[id] = true
	if n.exits[id] == nil {
		n.exits[id] = exit
	}
	n.unsent = append(n.unsent, &api.ContainerStatus{ContainerId: id, Exit: n.exits[id]})
	for _, m := range n.w.masters {
		m.dead = m.dead || m.container == id
	}
}

// fakeMaster keeps a master's side of the protocol, and fails the test if it hears of anything twice.
type fakeMaster struct {
	w           *world
	caller      auth.Principal
	application string
	container   string
	number      uint32
	stream      leader.StreamID
	// idle leaves its grants unstarted.
	away, dead, idle bool
	over             error

	asks      map[uint32]*api.Ask
	released  []string
	executors *api.Executors
	cursor    *api.Cursor
	unsent    *api.AllocateRequest

	grants      []*api.Grant
	granted     map[string]bool
	completions map[string]*api.Exit
	notices     []*api.Notice
	refusals    []*api.Refusal
}

func (w *world) addMaster(user, attempt string) *fakeMaster {
	id, err := api.ParseAttemptID(attempt)
	w.must(err)
	m := &fakeMaster{
		w: w, caller: auth.Principal{Role: auth.RoleAttempt, Name: user, Attempt: attempt}, application: id.Application.String(),
		asks: map[uint32]*api.Ask{}, granted: map[string]bool{}, completions: map[string]*api.Exit{}, unsent: new(api.AllocateRequest),
	}
	w.masters = append(w.masters, m)
	return m
}

func (m *fakeMaster) ask(ask *api.Ask) {
	m.asks[ask.Id], m.unsent.Asks = ask, append(m.unsent.Asks, ask)
}

func (m *fakeMaster) release(id string) {
	m.released, m.unsent.Releases = append(m.released, id), append(m.unsent.Releases, id)
}

func (m *fakeMaster) setExecutors(executors *api.Executors) {
	m.executors, m.unsent.Executors = executors, executors
}

func (m *fakeMaster) speak() {
	switch {
	case m.dead && m.stream != 0:
		m.w.leader.MasterDisconnected(m.number, m.stream)
		m.stream = 0
	case m.away || m.dead || m.over != nil:
		return
	case m.stream != 0:
		m.unsent.Cursor = m.cursor
		m.w.leader.MasterRequested(m.number, m.stream, m.unsent)
	default:
		request := &api.AllocateRequest{Releases: m.released, Executors: m.executors, Cursor: m.cursor}
		for _, id := range slices.Sorted(maps.Keys(m.asks)) {
			request.Asks = append(request.Asks, m.asks[id])
		}
		stream := m.w.newStream()
		if number, err := m.w.leader.MasterConnected(m.caller, stream, request); err == nil {
			m.number, m.stream = number, stream
		} else if !m.w.committedAsCurrent(m) { // A refusal counts only once what it rests on is committed.
			m.hungUp(err)
		}
	}
	m.unsent = new(api.AllocateRequest)
}

func (w *world) committedAsCurrent(m *fakeMaster) bool {
	return w.machine.AttemptIsCurrent(m.caller.Attempt)
}

func (m *fakeMaster) hungUp(err error) {
	if status.Code(err) != codes.Unavailable {
		m.over = err
	}
}

func (m *fakeMaster) hear(response *api.AllocateResponse) {
	for _, grant := range response.Grants {
		if m.granted[grant.ContainerId] {
			m.w.Fatalf("%s was granted twice", grant.ContainerId)
		}
		m.grants, m.granted[grant.ContainerId] = append(m.grants, grant), true
		if !m.idle && !m.dead && grant.AskId != api.ExecutorsAskID {
			m.start(grant)
		}
	}
	for _, completion := range response.Completions {
		if !m.granted[completion.ContainerId] || m.completions[completion.ContainerId] != nil {
			m.w.Fatalf("%s completed twice, or before its grant", completion.ContainerId)
		}
		m.completions[completion.ContainerId] = completion.Exit
	}
	m.notices, m.refusals, m.cursor = append(m.notices, response.Notices...), append(m.refusals, response.Refusals...), response.Cursor
}

// start gives a grant back if its node refuses it.
func (m *fakeMaster) start(grant *api.Grant) bool {
	for _, n := range m.w.nodes {
		if n.info.Id == grant.NodeId && n.start(grant.Token) != nil {
			return true
		}
	}
	m.release(grant.ContainerId)
	return false
}

func (m *fakeMaster) finish(result api.FinalStatus, code int32, diagnostics string) error {
	return m.w.do(func() error {
		return m.w.leader.Finish(m.caller, &api.FinishRequest{Status: result, ExitCode: code, Diagnostics: diagnostics})
	})
}
