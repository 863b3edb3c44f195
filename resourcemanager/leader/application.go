package leader

import (
	"cmp"
	"fmt"
	"time"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// application is what the leader knows of an application beyond the log.
type application struct {
	number       uint32
	ended        bool
	changeSerial uint64 // the last round that listed it as changed
	session
}

// session is the part that starts afresh with each attempt.
type session struct {
	attempt uint32
	stream  StreamID
	cursor  *api.Cursor // shared with the draft, so replaced when a new one is begun

	// The master is given up at the deadline, for that fault.
	deadline time.Duration
	fault    fault

	asks             map[uint32]*api.Ask
	excluded         []string
	waitingSince     time.Duration
	reason           string // why it waits, as last worked out
	executors        int32  // live ones from the template
	executorFailures int
	notices          map[state.Key]time.Time // deadlines of preemptions
	recentEvents     []byte
	progress         *api.Progress
}

type fault int

const (
	neverRegistered fault = iota
	fellSilent
	hungUp
	neverCameBack
)

func (l *Leader) application(number uint32) (*application, *state.Application) {
	app, _ := l.apps.Get(number)
	return app, l.cluster.Application(number)
}

func (l *Leader) changed(app *application, milestone bool) {
	if milestone || app.changeSerial != l.serial {
		app.changeSerial = l.serial
		l.round.Changes = append(l.round.Changes, Change{app.number, milestone})
	}
}

// adoptApplication takes charge of one that was just submitted, or that an earlier leader left.
func (l *Leader) adoptApplication(record *state.Application) {
	app := &application{number: record.App, ended: record.Ended(), session: session{attempt: record.Attempt().Number}}
	l.apps.Set(app.number, app)
	// One that has ended is added too, so that its last containers count against its queue.
	l.scheduler.AddApplication(schedulerApplication(record.Submit, time.UnixMilli(record.SubmittedMs), record.LastContainer))
	for _, c := range l.cluster.Containers(app.number, 0) {
		l.hold(app, c)
		l.scheduler.Recover(scheduler.Placement{ID: schedulerID(c.Key), Node: l.nodeByNumber[c.Node].id(), Size: c.Size, Master: c.Master, Ask: uint64(c.Ask)})
	}
	l.stopLeftovers(app, record)
	if app.ended {
		l.scheduler.RemoveApplication(scheduler.AppID(app.number))
	} else {
		l.openAttempt(app, record)
	}
}

func (l *Leader) openAttempt(app *application, record *state.Application) {
	app.waitingSince = l.clock
	l.syncAsks(app, record, nil)
	if !record.Unmanaged() && record.Attempt().MasterContainer == 0 {
		l.scheduler.AskMaster(scheduler.AppID(app.number))
	}
	l.awaitMaster(app, record)
}

// awaitMaster starts the wait for a master that this leader has not heard from.
func (l *Leader) awaitMaster(app *application, record *state.Application) {
	switch {
	case record.Unmanaged():
		// It may be slow to notice that its leader has gone, as a node may.
		app.deadline, app.fault = l.clock+l.config.Timeouts.Node, neverCameBack
	case record.Registered():
		app.deadline, app.fault = l.clock+l.config.Timeouts.Master, fellSilent
	case record.Attempt().MasterContainer != 0:
		app.deadline, app.fault = l.clock+l.config.Timeouts.Launch, neverRegistered
	default:
		app.deadline = never
	}
}

// stopLeftovers stops the containers of attempts that are over, but for a master that finished in good order.
func (l *Leader) stopLeftovers(app *application, record *state.Application) {
	why := "its attempt has ended"
	if app.deadline = never; record.Ended() {
		why = "its application has ended"
	}
	for _, c := range l.cluster.Containers(app.number, 0) {
		switch {
		case record.Current(c.Attempt):
		case record.Outcome.GetByMaster() && c.Key.Number() == record.Attempt().MasterContainer:
			app.deadline = l.clock + l.config.Timeouts.Exit
		default:
			l.stop(c, api.ExitCause_EXIT_CAUSE_KILLED, why)
		}
	}
}

// settle follows up on whatever the last op did to an application's life.
func (l *Leader) settle(app *application) {
	record := l.cluster.Application(app.number)
	over := !app.ended && !record.Current(app.attempt)
	if over {
		id := record.ID().String()
		l.hangUp(&app.stream, l.attemptOver(record, app.attempt))
		app.ended, app.session = record.Ended(), session{attempt: record.Attempt().Number}
		l.stopLeftovers(app, record)
		if app.ended {
			l.scheduler.RemoveApplication(scheduler.AppID(app.number))
			l.note("application ended", "application", id, "state", record.State().Text())
		} else {
			l.openAttempt(app, record)
			l.note("attempt failed", "application", id, "attempt", app.attempt-1)
		}
	}
	if record.Retired() {
		l.apps.Delete(app.number)
		id := record.ID().String()
		for number := range l.cluster.Visited(app.number) {
			if n := l.nodeByNumber[number]; n != nil {
				l.sendFinished(n, id)
			}
		}
	}
	l.changed(app, over || record.Retired())
}

// end gives an application its outcome, unless it has one.
func (l *Leader) end(outcome *statepb.End) {
	app, record := l.application(outcome.App)
	if app == nil || record.Ended() {
		return
	}
	if outcome.Status == api.FinalStatus_FINAL_STATUS_SUCCEEDED {
		outcome.ExitCode = 0
	} else if outcome.ExitCode <= 0 || outcome.ExitCode > 255 {
		outcome.ExitCode = 1 // A shell would read 256 as success.
	}
	outcome.Diagnostics = api.ClipDiagnostics(outcome.Diagnostics)
	if last := cmp.Or(outcome.Progress, app.progress); last != nil {
		outcome.Progress = &api.Progress{Items: clipProgress(last).Items}
	}
	l.do(&statepb.Op{Change: &statepb.Op_End{End: outcome}})
	l.settle(app)
}

func (l *Leader) sweepApplications() {
	for _, app := range l.apps.Values() {
		if l.clock < app.deadline {
			continue
		}
		app.deadline = never
		if !app.ended {
			l.do(&statepb.Op{Change: &statepb.Op_FailAttempt{FailAttempt: &statepb.FailAttempt{App: app.number, Diagnostics: l.describe(app.fault)}}})
			l.settle(app)
			continue
		}
		for _, c := range l.cluster.Containers(app.number, 0) {
			l.stop(c, api.ExitCause_EXIT_CAUSE_KILLED, fmt.Sprintf("it still ran %s after its application had ended", l.config.Timeouts.Exit))
		}
	}
}

func (l *Leader) describe(f fault) string {
	switch f {
	case neverRegistered:
		return fmt.Sprintf("the master did not register within %s: is the program built on Bobbin?", l.config.Timeouts.Launch)
	case fellSilent:
		return fmt.Sprintf("nothing was heard from the master for %s", l.config.Timeouts.Master)
	case hungUp:
		return "the submitter, which was the master, went away"
	default:
		return fmt.Sprintf("nothing was heard for %s from the submitter, which was the master", l.config.Timeouts.Node)
	}
}
