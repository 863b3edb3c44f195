package state

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

const (
	// defaultMaxAttempts applies when a spec names none.
	defaultMaxAttempts = 2
	// maxUnchargedAttempts stops a master that is forever preempted, or forever meets broken nodes.
	maxUnchargedAttempts = 100
	keptAttempts         = 10
)

// Application is one submitted application. A later change may make a new one, so do not keep it.
type Application struct {
	*statepb.Submit
	*statepb.Status
	Executors  *api.Executors
	Checkpoint []byte

	owner *byte
}

// Attempt returns the current attempt, or the last if the application has ended.
func (a *Application) Attempt() *statepb.Attempt { return a.Attempts[len(a.Attempts)-1] }

// Ended reports whether the application has its outcome. Its containers may outlast that.
func (a *Application) Ended() bool { return a.Outcome != nil }

// Current reports whether that attempt may still act for the application.
func (a *Application) Current(attempt uint32) bool {
	return !a.Ended() && a.Attempt().Number == attempt
}

// Registered reports whether the master of the current or last attempt has registered.
func (a *Application) Registered() bool { return a.Attempt().Registration != nil }

// Unmanaged reports whether the submitter acts as the master.
func (a *Application) Unmanaged() bool { return a.Spec.GetMaster() == nil }

// State returns where the application is in its life.
func (a *Application) State() api.ApplicationState {
	switch {
	case !a.Ended() && a.Registered():
		return api.ApplicationState_APPLICATION_STATE_RUNNING
	case !a.Ended():
		return api.ApplicationState_APPLICATION_STATE_ACCEPTED
	case a.Outcome.Status == api.FinalStatus_FINAL_STATUS_SUCCEEDED:
		return api.ApplicationState_APPLICATION_STATE_FINISHED
	case a.Outcome.Status == api.FinalStatus_FINAL_STATUS_KILLED:
		return api.ApplicationState_APPLICATION_STATE_KILLED
	default:
		return api.ApplicationState_APPLICATION_STATE_FAILED
	}
}

// ID returns the application's public name.
func (a *Application) ID() api.ApplicationID {
	return api.ApplicationID{Cluster: a.LeaderMs, Number: a.App}
}

// AttemptID returns the public name of the current or last attempt.
func (a *Application) AttemptID() api.AttemptID {
	return api.AttemptID{Application: a.ID(), Number: a.Attempt().Number}
}

// NextApplication returns the number for the next submit.
func (c *Cluster) NextApplication() uint32 { return c.lastApplication + 1 }

// Application returns nil for one that never was, or has left the history.
func (c *Cluster) Application(number uint32) *Application {
	app, _ := c.applications.Get(number)
	return app
}

// Submitted returns the application that a user's request made, or nil.
func (c *Cluster) Submitted(user, requestID string) *Application {
	number, _ := c.requests.Get(pair(user, requestID))
	return c.Application(number)
}

// Applications yields all applications, oldest first.
func (c *Cluster) Applications() iter.Seq2[uint32, *Application] { return c.applications.Scan }

// ApplicationsDownFrom yields the applications up to that number, newest first.
func (c *Cluster) ApplicationsDownFrom(number uint32) iter.Seq2[uint32, *Application] {
	return func(yield func(uint32, *Application) bool) { c.applications.Descend(number, yield) }
}

func pair(first, second string) string { return first + "\x00" + second }

// edit returns an application that may be changed in place, or nil.
func (c *Cluster) edit(number uint32) *Application {
	app := c.Application(number)
	if app == nil || app.owner == c.owner {
		return app
	}
	own := *app
	own.Status, own.owner = proto.CloneOf(app.Status), c.owner
	c.applications.Set(number, &own)
	return &own
}

func (c *Cluster) editActive(number uint32) *Application {
	if app := c.Application(number); app == nil || app.Ended() {
		return nil
	}
	return c.edit(number)
}

func (c *Cluster) submit(op *statepb.Submit) {
	_, reserved := c.reservations.Delete(reservationKey(op.GetUser(), op.GetApp()))
	if !reserved && op.GetApp() <= c.lastApplication || c.Submitted(op.User, op.RequestId) != nil {
		return
	}
	c.lastApplication = max(c.lastApplication, op.App)
	c.insert(&Application{
		Submit:    op,
		Status:    &statepb.Status{SubmittedMs: c.nowMs, Attempts: []*statepb.Attempt{{Number: 1, StartedMs: c.nowMs}}},
		Executors: op.Spec.GetExecutors(),
	})
}

func (c *Cluster) insert(app *Application) {
	app.owner = c.owner
	c.applications.Set(app.App, app)
	c.requests.Set(pair(app.User, app.RequestId), app.App)
}

func (c *Cluster) update(op *statepb.Update) {
	if app := c.editActive(op.GetApp()); app != nil && app.Spec != nil {
		app.Submit = proto.CloneOf(app.Submit)
		app.Queue, app.Spec.Priority, app.Spec.LifetimeMs = op.Queue, op.Priority, op.LifetimeMs
	}
}

func (c *Cluster) registerMaster(op *statepb.RegisterMaster) {
	if app := c.editActive(op.GetApp()); app != nil {
		app.Attempt().Registration = op
		app.StartedMs = cmp.Or(app.StartedMs, c.nowMs)
	}
}

func (c *Cluster) setExecutors(op *statepb.SetExecutors) {
	if app := c.editActive(op.GetApp()); app != nil {
		template := cmp.Or(op.Executors.GetTemplate(), app.Executors.GetTemplate())
		app.Executors = &api.Executors{Template: template, Count: op.Executors.GetCount()}
	}
}

func (c *Cluster) setCheckpoint(op *statepb.SetCheckpoint) {
	if app := c.editActive(op.GetApp()); app != nil && op.Checkpoint.GetSequence() > app.Attempt().CheckpointSequence {
		app.Checkpoint, app.Attempt().CheckpointSequence = op.Checkpoint.Data, op.Checkpoint.Sequence
	}
}

// failAttempt starts the next attempt, or fails the application if it has none left.
func (c *Cluster) failAttempt(app *Application, exitCode int32, diagnostics string, charged bool) {
	if charged {
		app.ChargedAttempts++
	}
	failed := app.Attempt()
	failed.Diagnostics = diagnostics
	allowed := cmp.Or(app.Spec.GetMaxAttempts(), defaultMaxAttempts)
	if app.Unmanaged() || app.ChargedAttempts >= allowed || int32(failed.Number)-app.ChargedAttempts >= maxUnchargedAttempts {
		if failed.Number > 1 {
			diagnostics = fmt.Sprintf("after %d attempts, %s", failed.Number, diagnostics)
		}
		c.end(app, &statepb.End{Status: api.FinalStatus_FINAL_STATUS_FAILED, ExitCode: exitCode, Diagnostics: diagnostics})
		return
	}
	c.closeAttempt(app)
	app.Executors = app.Spec.GetExecutors()
	app.Attempts = append(app.Attempts, &statepb.Attempt{Number: failed.Number + 1, StartedMs: c.nowMs})
	app.Attempts = slices.Delete(app.Attempts, 0, max(0, len(app.Attempts)-keptAttempts))
}

func (c *Cluster) closeAttempt(app *Application) {
	app.Attempt().FinishedMs = c.nowMs
	deleteWithin(&c.granted, app.App)
	c.trim(app, app.LastCompletion)
}

func (c *Cluster) end(app *Application, outcome *statepb.End) {
	c.closeAttempt(app)
	app.Outcome, app.FinishedMs = outcome, c.nowMs
	c.retireIfDone(app)
}
