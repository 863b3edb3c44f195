package leader

import (
	"maps"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// itemWeight is roughly the encoded size of a grant, a completion or an order.
const itemWeight = 256

// holding is what the leader knows of a live container beyond the log. A new leader learns
// it again: nodes restate what runs, masters restate their releases, and the rest follows from the state.
type holding struct {
	since    time.Duration
	pid      int32
	launched bool
	kill     *api.ContainerKill
}

// startedByLeader tells the containers that the leader launches from those that a master does.
func startedByLeader(c state.Container) bool { return c.Master || c.Ask == api.ExecutorsAskID }

func role(c state.Container) api.ContainerRole {
	if c.Master {
		return api.ContainerRole_CONTAINER_ROLE_MASTER
	}
	return api.ContainerRole_CONTAINER_ROLE_EXECUTOR
}

func (l *Leader) containerID(c state.Container) string { return l.cluster.ContainerID(c).String() }

// hold books a container that is in the state.
func (l *Leader) hold(app *application, c state.Container) {
	n := l.nodeByNumber[c.Node]
	n.held[c.Key] = holding{since: l.clock}
	n.nextExpiry = min(n.nextExpiry, l.clock+l.config.Timeouts.Launch)
	n.allocated = n.allocated.Plus(c.Size)
	if c.Ask == api.ExecutorsAskID && c.Attempt == app.attempt {
		app.executors++
	}
}

func (l *Leader) token(c state.Container, id string, record *state.Application) string {
	return l.nodeByNumber[c.Node].key.Sign(&api.TokenClaims{
		ApplicationId: record.ID().String(), User: record.User,
		ExpiresMs:   l.now.Add(l.config.Timeouts.Launch).UnixMilli(),
		ContainerId: id, Attempt: int32(c.Attempt), Size: c.Size, Role: role(c),
	})
}

// start orders a node to launch a master or a template's executor.
func (l *Leader) start(c state.Container, record *state.Application) {
	spec := record.Executors.GetTemplate().GetLaunch()
	if c.Master {
		spec = proto.CloneOf(record.Spec.GetMaster().GetLaunch())
		if spec.Env == nil {
			spec.Env = map[string]string{}
		}
		maps.Copy(spec.Env, l.config.MasterEnv(record.User, l.cluster.ContainerID(c).Attempt.String()))
	}
	if orders := l.order(l.nodeByNumber[c.Node], itemWeight+proto.Size(spec)); orders != nil {
		orders.Starts = append(orders.Starts, &api.ContainerStart{Token: l.token(c, l.containerID(c), record), Spec: spec})
	}
}

// stop has a container killed. It keeps its room until its node reports that it is gone, or is lost.
func (l *Leader) stop(c state.Container, cause api.ExitCause, diagnostics string) {
	n := l.nodeByNumber[c.Node]
	held := n.held[c.Key]
	if held.kill != nil {
		return
	}
	held.kill = &api.ContainerKill{ContainerId: l.containerID(c), Cause: cause, Diagnostics: diagnostics}
	n.held[c.Key] = held
	l.sendKill(n, held.kill)
}

func (l *Leader) sendKill(n *node, kill *api.ContainerKill) {
	if orders := l.order(n, itemWeight); orders != nil {
		orders.Kills = append(orders.Kills, kill)
	}
}

// complete frees a container's room and tells whoever needs to know.
func (l *Leader) complete(c state.Container, pid int32, exit *api.Exit) {
	n := l.nodeByNumber[c.Node]
	pid = max(pid, n.held[c.Key].pid)
	delete(n.held, c.Key)
	n.allocated = n.allocated.Minus(c.Size)
	l.scheduler.Release(schedulerID(c.Key))
	l.do(&statepb.Op{Change: &statepb.Op_Complete{Complete: &statepb.Complete{App: c.Key.App(), Container: c.Key.Number(), Pid: pid, Exit: exit}}})
	l.round.Exits = append(l.round.Exits, exit.GetCause())

	app, record := l.application(c.Key.App())
	delete(app.notices, c.Key)
	if !c.Master && record.Current(c.Attempt) {
		l.sendCompletion(app, record.LastCompletion, c, exit)
		if c.Ask == api.ExecutorsAskID {
			l.replaceExecutor(app, record, c, exit)
		}
	}
	l.settle(app)
}

// An executor template is given up after this many executors in a row have died young.
const (
	maxExecutorFailures = 10
	executorInfancy     = time.Minute
)

func (l *Leader) replaceExecutor(app *application, record *state.Application, c state.Container, exit *api.Exit) {
	app.executors--
	switch {
	case app.executors >= record.Executors.GetCount(): // It was no longer wanted.
	case l.now.Sub(time.UnixMilli(c.GrantedMs)) >= executorInfancy:
		app.executorFailures = 0
	case !exit.Blameless() || exit.GetCause() == api.ExitCause_EXIT_CAUSE_NODE_FAULT:
		app.executorFailures++
	}
	if app.executorFailures >= maxExecutorFailures && app.executors == 0 {
		l.end(&statepb.End{
			App: app.number, Status: api.FinalStatus_FINAL_STATUS_FAILED,
			Diagnostics: strconv.Itoa(app.executorFailures) + " executors in a row ended soon after starting; the last: " + exit.Text(),
		})
		return
	}
	l.syncAsks(app, record, nil)
}
