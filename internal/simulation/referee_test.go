package simulation

import (
	"bytes"
	"slices"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

// referee is what the checks remember.
type referee struct {
	view           *state.Cluster // of the log
	launched       map[string]bool
	ranToTheEnd    map[string]bool
	claimedSuccess map[string]bool // by attempt
	requests       map[string]uint32
	endings        map[uint32]ending
}

type ending struct {
	state                  api.ApplicationState
	attempt, lastContainer uint32
}

func newReferee() referee {
	return referee{
		launched: map[string]bool{}, ranToTheEnd: map[string]bool{}, claimedSuccess: map[string]bool{},
		requests: map[string]uint32{}, endings: map[uint32]ending{},
	}
}

func (w *world) node(id string) *node {
	return w.nodes[slices.IndexFunc(w.nodes, func(n *node) bool { return n.info.Id == id })]
}

// record returns an application that a client has been told of.
func (w *world) record(text string) *state.Application {
	id, err := api.ParseApplicationID(text)
	w.must(err)
	record := w.view.Application(id.Number)
	w.require(record != nil && record.ID() == id, "%s was acknowledged, and is not in the log", text)
	return record
}

func (w *world) checkLaunch(c *container) {
	w.require(!w.launched[c.id], "%s was launched twice", c.id)
	w.launched[c.id] = true
	var used int64
	for _, other := range c.n.containers {
		if other.alive {
			used += other.claims.Size.Cores
		}
	}
	w.require(used <= nodeCores, "%s runs containers of %d cores", c.n.info.Id, used)
}

func (w *world) checkExit(c *container) {
	w.require(!c.alive, "%s has an exit while it runs", c.id)
	w.ranToTheEnd[c.id] = w.ranToTheEnd[c.id] || c.outcome != nil && !c.outcome.Interrupted
}

// checkCommitted runs after every entry.
func (w *world) checkCommitted() {
	w.view = w.committed.Fork()
	onNode, inQueue := map[uint32]int64{}, map[string]int64{}
	for number, app := range w.view.Applications() {
		first, repeated := w.requests[app.RequestId]
		w.require(!repeated || first == number, "one request made applications %d and %d", first, number)
		w.requests[app.RequestId] = number
		w.checkEnding(app)
		for _, c := range w.view.Containers(number, 0) {
			onNode[c.Node] += c.Size.Cores
			inQueue[app.Queue] += c.Size.Cores
			w.require(onNode[c.Node] <= nodeCores && inQueue["b"] <= queueMaximum, "the books are overcommitted: nodes %v, queues %v", onNode, inQueue)
		}
	}
	for _, record := range w.view.Nodes() {
		w.require(!w.gentle || record.LostMs == 0, "%s was lost to a failover or a restart", record.Info.Id)
		key := api.NewTokenKey([]byte("secret"), record.Info.Id, record.Incarnation)
		for id, c := range w.node(record.Info.Id).containers {
			if c.alive && bytes.Equal(c.key, key) { // Otherwise the node was lost with it.
				_, booked := w.view.FindContainer(id)
				w.require(booked, "the room of %s was freed while it runs", id)
			}
		}
	}
}

func (w *world) checkEnding(app *state.Application) {
	now := ending{app.State(), app.Attempt().Number, app.LastContainer}
	w.require(!w.gentle || now.attempt == 1, "%s needed another attempt after a failover or a restart: %v", app.ID(), app.Attempts[0])
	if then, ended := w.endings[app.App]; ended {
		w.require(now == then, "%s had ended as %v, and is now %v", app.ID(), then, now)
	} else if app.Ended() {
		w.endings[app.App] = now
		if app.Outcome.Status == succeeded {
			w.require(w.claimedSuccess[app.AttemptID().String()], "%s succeeded, though its master never said so", app.ID())
		} else {
			w.require(app.Outcome.Diagnostics != "", "%s ended with no reason", app.ID())
		}
	}
}

// checkReasons asks the leader why each application waits.
func (w *world) checkReasons(t *term) {
	for _, s := range w.submissions {
		if s.acknowledged && !t.deposed {
			report, err := t.Report(operator, &api.GetApplicationRequest{ApplicationId: s.id, WithContainers: true})
			w.must(err)
			w.require(report.PendingContainers == 0 || report.WaitingReason != "", "%s waits with no reason", s.id)
		}
	}
}

// leftover names something that is unfinished, if there is any.
func (w *world) leftover() string {
	for _, s := range w.submissions {
		if !s.acknowledged && !s.refused {
			return "a submit"
		}
	}
	for _, app := range w.view.Applications() {
		if !app.Retired() {
			return app.ID().String()
		}
	}
	for _, n := range w.nodes {
		for _, left := range slices.Concat(inOrder(n.containers), inOrder(n.files)) {
			return left + " on " + n.info.Id
		}
	}
	return ""
}

func (w *world) checkOutcomes() {
	for _, s := range w.submissions {
		if s.acknowledged {
			outcome := w.record(s.id).Outcome
			w.require(s.killed || outcome.Status != api.FinalStatus_FINAL_STATUS_KILLED, "%s was killed by nobody: %v", s.id, outcome)
			w.require(s.killed || !w.gentle || outcome.Status == succeeded, "%s did not outlive failovers and restarts: %v", s.id, outcome)
		}
	}
	w.require(bytes.Equal(w.snapshot(w.committed).Bytes(), w.snapshot(w.replica).Bytes()), "the replicas differ")
}

func (w *world) snapshot(m *state.Machine) *bytes.Buffer {
	saved := new(bytes.Buffer)
	w.must(m.Snapshot()(saved))
	return saved
}
