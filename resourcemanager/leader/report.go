package leader

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

const (
	// Reports are made between rounds, so their sizes bound how long a reader can delay scheduling.
	pageSize            = 500
	maxListedContainers = 10_000

	logTokenLife = 10 * time.Minute
)

// Report describes one application.
func (l *Leader) Report(caller auth.Principal, request *api.GetApplicationRequest) (*api.Application, error) {
	record, err := l.open(caller, request.GetApplicationId())
	if err != nil {
		return nil, err
	}
	report := l.report(record)
	if report.PendingContainers > 0 {
		report.WaitingReason = l.explain(record.App, request.GetWithContainers())
	}
	if app, _ := l.apps.Get(record.App); app != nil && request.GetWithRecentEvents() {
		report.RecentEvents = app.recentEvents
	}
	if request.GetWithContainers() {
		report.Containers = l.containerReports(record.App)
	}
	return report, nil
}

// explain says why an application waits. That takes a look at every node, so on a large
// cluster the many watchers share a budget, and are given their last answer when it is spent.
func (l *Leader) explain(number uint32, fresh bool) string {
	app, _ := l.apps.Get(number)
	if fresh || app.reason == "" || l.clock >= l.nextExplanation {
		app.reason = l.scheduler.Explain(scheduler.AppID(number))
		l.nextExplanation = l.clock + time.Duration(l.nodes.Len()/1000)*time.Millisecond
	}
	return app.reason
}

func (l *Leader) report(record *state.Application) *api.Application {
	report := &api.Application{
		Id: record.ID().String(), Name: record.Spec.GetName(), Type: record.Spec.GetType(),
		User: record.User, Queue: record.Queue, Priority: record.Spec.GetPriority(), Tags: record.Spec.GetTags(),
		State: record.State(), FinalStatus: record.Outcome.GetStatus(), ExitCode: record.Outcome.GetExitCode(),
		Diagnostics: record.Outcome.GetDiagnostics(), EventLogSha256: record.Outcome.GetEventLogSha256(),
		SubmittedMs: record.SubmittedMs, StartedMs: record.StartedMs, FinishedMs: record.FinishedMs,
		Unmanaged: record.Unmanaged(), Attempts: l.attemptReports(record), FinishedByMaster: record.Outcome.GetByMaster(),
		TrackingUrl: cmp.Or(record.Outcome.GetTrackingUrl(), record.Attempt().Registration.GetTrackingUrl()),
		LifetimeMs:  record.Spec.GetLifetimeMs(), Labels: record.Spec.GetLabels(), Progress: record.Outcome.GetProgress(),
		Allocated: record.Allocated, LiveContainers: record.LiveContainers, Usage: record.Usage(l.now.UnixMilli()),
	}
	if app, _ := l.apps.Get(record.App); !record.Ended() {
		report.Progress, report.PendingContainers = app.progress, l.pending(app, record)
	}
	return report
}

func (l *Leader) attemptReports(record *state.Application) []*api.Attempt {
	reports := make([]*api.Attempt, len(record.Attempts))
	for i, attempt := range record.Attempts {
		said := attempt.Registration
		reports[i] = &api.Attempt{
			Number: int32(attempt.Number), StartedMs: attempt.StartedMs, FinishedMs: attempt.FinishedMs, Diagnostics: attempt.Diagnostics,
			Registered: said != nil, Host: said.GetHost(), RpcPort: said.GetRpcPort(), TrackingUrl: said.GetTrackingUrl(),
		}
		if attempt.MasterContainer != 0 {
			master := state.Container{Key: state.NewKey(record.App, attempt.MasterContainer), Attempt: attempt.Number, Epoch: attempt.MasterEpoch}
			reports[i].MasterContainerId, reports[i].NodeId = l.containerID(master), l.nodeInfo(attempt.MasterNode).GetId()
		}
	}
	return reports
}

// nodeInfo is nil for a node that was lost long ago.
func (l *Leader) nodeInfo(number uint32) *api.NodeInfo {
	if n := l.nodeByNumber[number]; n != nil {
		return n.Info
	}
	return nil
}

// containerReports lists live containers, then ended ones, each oldest first.
func (l *Leader) containerReports(app uint32) []*api.Container {
	var reports []*api.Container
	for _, c := range l.cluster.Containers(app, 0) {
		if reports = append(reports, l.liveContainerReport(c)); len(reports) == maxListedContainers {
			break
		}
	}
	last := l.cluster.Application(app).LastCompletion
	for _, ended := range l.cluster.Completions(app, last-min(last, state.KeptCompletions)) {
		report := l.containerReport(ended.Container)
		report.State, report.Pid, report.FinishedMs, report.Exit = api.ContainerState_CONTAINER_STATE_COMPLETE, ended.Pid, ended.FinishedMs, ended.Exit
		reports = append(reports, report)
	}
	return reports
}

func (l *Leader) containerReport(c state.Container) *api.Container {
	return &api.Container{Id: l.containerID(c), Role: role(c), NodeId: l.nodeInfo(c.Node).GetId(), Size: c.Size, GrantedMs: c.GrantedMs}
}

func (l *Leader) liveContainerReport(c state.Container) *api.Container {
	report, held := l.containerReport(c), l.nodeByNumber[c.Node].held[c.Key]
	switch report.Pid = held.pid; {
	case held.kill != nil:
		report.State = api.ContainerState_CONTAINER_STATE_STOPPING
	case held.pid != 0:
		report.State = api.ContainerState_CONTAINER_STATE_RUNNING
	}
	return report
}

// List returns one page of the applications that pass a filter and that the caller may read.
func (l *Leader) List(caller auth.Principal, request *api.ListApplicationsRequest) (*api.ListApplicationsResponse, error) {
	from, err := strconv.ParseUint(cmp.Or(request.GetPage(), strconv.FormatUint(math.MaxUint32, 10)), 10, 32)
	if err != nil {
		return nil, invalid(fmt.Errorf("%.80q does not name a page", request.GetPage()))
	}
	response := new(api.ListApplicationsResponse)
	for number, record := range l.cluster.ApplicationsDownFrom(uint32(from)) {
		if !passes(record, request) || !l.mayAccess(caller, record) {
			continue
		}
		if len(response.Applications) == pageSize {
			response.NextPage = strconv.FormatUint(uint64(number), 10)
			break
		}
		report := l.report(record)
		for _, attempt := range report.Attempts {
			attempt.Diagnostics = "" // Ten of these for each application could outgrow a message.
		}
		response.Applications = append(response.Applications, report)
	}
	return response, nil
}

func passes(record *state.Application, filter *api.ListApplicationsRequest) bool {
	return (len(filter.GetStates()) == 0 || slices.Contains(filter.GetStates(), record.State())) &&
		(filter.GetUser() == "" || filter.GetUser() == record.User) &&
		(filter.GetQueue() == "" || filter.GetQueue() == "root" || strings.HasPrefix(record.Queue+".", filter.GetQueue()+"."))
}

// LogAccess says where an application's logs are, with a token for each node.
func (l *Leader) LogAccess(caller auth.Principal, id string) (*api.LogAccess, error) {
	record, err := l.open(caller, id)
	if err != nil {
		return nil, err
	}
	access := &api.LogAccess{Attempts: l.attemptReports(record)}
	claims := &api.TokenClaims{ApplicationId: record.ID().String(), User: record.User, ExpiresMs: l.now.Add(logTokenLife).UnixMilli()}
	for number := range l.cluster.Visited(record.App) {
		if n := l.nodeByNumber[number]; n != nil {
			access.Nodes = append(access.Nodes, &api.NodeLogAccess{
				NodeId: n.id(), RpcAddress: n.Info.GetRpcAddress(), Token: n.key.Sign(claims), LogArchiveUrl: n.Info.GetLogArchiveUrl(), Lost: n.lost(),
			})
		}
	}
	return access, nil
}

// Usage returns every account for an administrator, and else the caller's own.
func (l *Leader) Usage(caller auth.Principal) []*api.AccountUsage {
	return slices.DeleteFunc(l.cluster.Accounts(l.now.UnixMilli()), func(account *api.AccountUsage) bool {
		return caller.Role != auth.RoleAdmin && account.User != caller.Name
	})
}

// Nodes returns one page of nodes.
func (l *Leader) Nodes(request *api.ListNodesRequest) *api.ListNodesResponse {
	response := new(api.ListNodesResponse)
	l.nodes.Ascend(request.GetPage(), func(id string, n *node) bool {
		if len(response.Nodes) == pageSize {
			response.NextPage = id
			return false
		}
		response.Nodes = append(response.Nodes, l.nodeReport(n))
		return true
	})
	return response
}

// Node describes one node, with those of its containers that the caller may see.
func (l *Leader) Node(caller auth.Principal, id string) (*api.Node, error) {
	n, err := l.findNode(id)
	if err != nil {
		return nil, err
	}
	report := l.nodeReport(n)
	for _, c := range l.containers(n) {
		if l.mayAccess(caller, l.cluster.Application(c.Key.App())) {
			report.Containers = append(report.Containers, l.liveContainerReport(c))
		}
	}
	return report, nil
}

func (l *Leader) nodeReport(n *node) *api.Node {
	report := &api.Node{
		Info: n.Info, State: n.state(), Health: n.health, Allocated: n.allocated, LiveContainers: int32(len(n.held)), DrainDeadlineMs: n.DrainDeadlineMs,
	}
	if n.seen {
		report.LastHeardMs = l.now.Add(n.heard - l.clock).UnixMilli()
	}
	return report
}

func (n *node) state() api.NodeState {
	switch {
	case n.lost():
		return api.NodeState_NODE_STATE_LOST
	case n.Draining && len(n.held) == 0:
		return api.NodeState_NODE_STATE_DRAINED
	case n.Draining:
		return api.NodeState_NODE_STATE_DRAINING
	case n.stream == 0:
		return api.NodeState_NODE_STATE_DISCONNECTED
	case n.health.GetProblem() != "":
		return api.NodeState_NODE_STATE_UNHEALTHY
	default:
		return api.NodeState_NODE_STATE_RUNNING
	}
}

// Totals is the whole cluster in figures.
type Totals struct {
	Applications        map[api.ApplicationState]int
	Nodes               map[api.NodeState]int
	Capacity, Allocated *api.Resources // of the nodes that are not lost
	Containers, Pending int64
	Queues              []*api.QueueStatus
}

// Totals adds up the cluster.
func (l *Leader) Totals() Totals {
	totals := Totals{Applications: map[api.ApplicationState]int{}, Nodes: map[api.NodeState]int{}, Queues: l.scheduler.Queues()}
	for number, record := range l.cluster.Applications() {
		totals.Applications[record.State()]++
		if !record.Retired() {
			app, _ := l.apps.Get(number)
			totals.Containers += int64(record.LiveContainers)
			totals.Pending += l.pending(app, record)
			totals.Allocated = totals.Allocated.Plus(record.Allocated)
		}
	}
	for _, n := range l.nodes.Scan {
		if totals.Nodes[n.state()]++; !n.lost() {
			totals.Capacity = totals.Capacity.Plus(n.Info.GetCapacity())
		}
	}
	return totals
}
