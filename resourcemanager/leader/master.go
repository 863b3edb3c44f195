package leader

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// MasterConnected handles the first request of a master's stream, and returns its application's number.
func (l *Leader) MasterConnected(caller auth.Principal, stream StreamID, request *api.AllocateRequest) (uint32, error) {
	record, err := l.currentAttempt(caller)
	if err != nil {
		return 0, err
	}
	if err := checkAllocate(request, record); err != nil {
		return 0, invalid(err)
	}
	app, _ := l.apps.Get(record.App)
	l.hangUp(&app.stream, errReplaced)
	if !record.Registered() {
		l.do(&statepb.Op{Change: &statepb.Op_RegisterMaster{RegisterMaster: &statepb.RegisterMaster{
			App: app.number, TrackingUrl: request.GetTrackingUrl(), Host: request.GetHost(), RpcPort: request.GetRpcPort(),
		}}})
		record = l.cluster.Application(app.number)
		l.changed(app, true)
	}
	app.stream = stream
	app.cursor = &api.Cursor{Grant: request.GetCursor().GetGrant(), Completion: max(request.GetCursor().GetCompletion(), record.Acknowledged)}
	l.respond(app, 0).Registered = &api.MasterRegistered{
		ApplicationId: record.ID().String(), Attempt: int32(app.attempt), User: record.User, Queue: record.Queue,
		HeartbeatIntervalMs: (l.config.Timeouts.Master / beatsPerTimeout).Milliseconds(),
		Granted:             l.cluster.GrantedByAsk(app.number), LastGrant: record.LastContainer,
	}
	l.replay(app, record)
	l.serve(app, request, true)
	return app.number, nil
}

// MasterRequested handles a later request.
func (l *Leader) MasterRequested(number uint32, stream StreamID, request *api.AllocateRequest) {
	app, record := l.application(number)
	if app == nil || app.stream != stream {
		return
	}
	if err := checkAllocate(request, record); err != nil {
		l.hangUp(&app.stream, invalid(err))
		l.masterLeft(app, record)
		return
	}
	l.serve(app, request, false)
}

// MasterDisconnected handles the end of a master's stream.
func (l *Leader) MasterDisconnected(number uint32, stream StreamID) {
	if app, record := l.application(number); app != nil && app.stream == stream {
		app.stream = 0
		l.masterLeft(app, record)
	}
}

func (l *Leader) masterLeft(app *application, record *state.Application) {
	if record.Unmanaged() {
		app.deadline, app.fault = l.clock+l.config.Timeouts.Unmanaged, hungUp
	}
}

func (l *Leader) serve(app *application, request *api.AllocateRequest, first bool) {
	app.deadline, app.fault = l.clock+l.config.Timeouts.Master, fellSilent
	record := l.cluster.Application(app.number)
	// An acknowledgement only lets completions be forgotten, so most need no place in the log.
	if seen := min(request.GetCursor().GetCompletion(), record.LastCompletion); seen >= record.Acknowledged+state.KeptCompletions {
		l.do(&statepb.Op{Change: &statepb.Op_Acknowledge{Acknowledge: &statepb.Acknowledge{App: app.number, Completion: seen}}})
	}
	if wanted := request.GetExecutors(); wanted != nil {
		if wanted.Template != nil && proto.Equal(wanted.Template, record.Executors.GetTemplate()) {
			wanted = &api.Executors{Count: wanted.Count}
		}
		if wanted.Template != nil || wanted.Count != record.Executors.GetCount() {
			l.do(&statepb.Op{Change: &statepb.Op_SetExecutors{SetExecutors: &statepb.SetExecutors{App: app.number, Executors: wanted}}})
		}
	}
	for _, id := range request.GetReleases() {
		if c, live := l.cluster.FindContainer(id); live && c.Key.App() == app.number && !c.Master {
			l.stop(c, api.ExitCause_EXIT_CAUSE_RELEASED, "its master released it")
		}
	}
	if request.GetExcluded() != nil {
		app.excluded = request.Excluded.GetNodes()
	}
	if first || len(request.GetAsks()) > 0 || request.GetExcluded() != nil || request.GetExecutors() != nil {
		l.syncAsks(app, l.cluster.Application(app.number), request.GetAsks())
		l.changed(app, false)
	}
	if request.GetProgress() != nil {
		l.takeProgress(app, request.Progress)
	}
}

func (l *Leader) takeProgress(app *application, progress *api.Progress) {
	if size := len(progress.RecentEvents); size > 0 && size <= maxEventBytes {
		app.recentEvents = progress.RecentEvents
	}
	if shown := clipProgress(progress); !proto.Equal(shown, app.progress) {
		app.progress = shown
		l.changed(app, false)
	}
}

// respond returns the message in which to put news for a master. It returns nil for one that is
// out of touch, which is told all that it missed when it comes back.
func (l *Leader) respond(app *application, weight int) *api.AllocateResponse {
	if app.stream == 0 {
		return nil
	}
	response := l.responses.add(&l.round.Responses, app.stream, weight)
	if response.Cursor == nil {
		app.cursor = &api.Cursor{Grant: app.cursor.Grant, Completion: app.cursor.Completion}
		response.Cursor = app.cursor
	}
	return response
}

// replay sends what follows the master's cursor, and the notices that still stand.
func (l *Leader) replay(app *application, record *state.Application) {
	mine := func(c state.Container) bool { return c.Attempt == app.attempt && !c.Master }
	var missed []state.Container
	for _, c := range l.cluster.Containers(app.number, app.cursor.Grant) {
		missed = append(missed, c)
	}
	for _, ended := range l.cluster.Completions(app.number, app.cursor.Completion) {
		if ended.Key.Number() > app.cursor.Grant {
			missed = append(missed, ended.Container)
		}
	}
	slices.SortFunc(missed, func(a, b state.Container) int { return cmp.Compare(a.Key, b.Key) })
	for _, c := range missed {
		if mine(c) {
			l.sendGrant(app, record, c)
		}
	}
	for place, ended := range l.cluster.Completions(app.number, app.cursor.Completion) {
		if mine(ended.Container) {
			l.sendCompletion(app, place.Number(), ended.Container, ended.Exit)
		}
	}
	for key, c := range l.cluster.Containers(app.number, 0) {
		if deadline, preempted := app.notices[key]; preempted && deadline.After(l.now) {
			l.warn(c, api.ExitCause_EXIT_CAUSE_PREEMPTED, deadline)
		} else if n := l.nodeByNumber[c.Node]; n.Draining {
			l.warn(c, api.ExitCause_EXIT_CAUSE_DRAINED, n.drainDeadline())
		}
	}
}

func (l *Leader) sendGrant(app *application, record *state.Application, c state.Container) {
	response := l.respond(app, 2*itemWeight)
	if response == nil {
		return
	}
	info := l.nodeInfo(c.Node)
	grant := &api.Grant{
		ContainerId: l.containerID(c), AskId: c.Ask, Size: c.Size,
		NodeId: info.GetId(), Host: info.GetHost(), Rack: info.GetRack(),
		RpcAddress: info.GetRpcAddress(), ShuffleAddress: info.GetShuffleAddress(), HttpAddress: info.GetHttpAddress(), HadoopAddress: info.GetHadoopAddress(),
	}
	// A container that has ended gets no token: its room may be another's by now.
	if n := l.nodeByNumber[c.Node]; n != nil {
		if _, live := n.held[c.Key]; live {
			grant.Token = l.token(c, grant.ContainerId, record)
		}
	}
	response.Grants, app.cursor.Grant = append(response.Grants, grant), c.Key.Number()
}

func (l *Leader) sendCompletion(app *application, place uint32, c state.Container, exit *api.Exit) {
	if response := l.respond(app, itemWeight+len(exit.GetDiagnostics())); response != nil {
		completion := &api.Completion{ContainerId: l.containerID(c), AskId: c.Ask, NodeId: l.nodeInfo(c.Node).GetId(), Exit: exit}
		response.Completions, app.cursor.Completion = append(response.Completions, completion), place
	}
}

// warn gives a master notice that a container will be taken. The deadline is zero if there is none.
func (l *Leader) warn(c state.Container, cause api.ExitCause, deadline time.Time) {
	app, record := l.application(c.Key.App())
	if !record.Current(c.Attempt) {
		return
	}
	if cause == api.ExitCause_EXIT_CAUSE_PREEMPTED {
		if app.notices == nil {
			app.notices = map[state.Key]time.Time{}
		}
		app.notices[c.Key] = deadline
	}
	if response := l.respond(app, itemWeight); response != nil {
		notice := &api.Notice{ContainerId: l.containerID(c), Cause: cause}
		if !deadline.IsZero() {
			notice.GraceMs = max(1, deadline.Sub(l.now).Milliseconds())
		}
		response.Notices = append(response.Notices, notice)
	}
}
