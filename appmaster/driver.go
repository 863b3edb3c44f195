package appmaster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bobbin-cluster/bobbin/appmaster/dag"
	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/panics"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/internal/exit"
	"github.com/bobbin-cluster/bobbin/internal/progress"
	"github.com/bobbin-cluster/bobbin/internal/userstate"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const (
	// stopTimeout covers a failover during the driver's last word to the cluster.
	stopTimeout = 30 * time.Second
	// successStopTimeout covers an outage, since a success that goes unsaid is recorded as a failure.
	successStopTimeout = time.Hour
	// killedStopTimeout is shorter, as somebody is waiting, and the cluster will notice anyway.
	killedStopTimeout = 8 * time.Second
	// listenerWait is how long listeners have to hear the last events.
	listenerWait = 5 * time.Second
)

var errClosed = errors.New("the driver has been closed")

// driver owns the event loop, and on it the DAG scheduler and the pair.
type driver struct {
	*loop
	caller context.Context // What ctx derives from. It outlives the work, unless the program is interrupted.
	ctx    context.Context
	cancel context.CancelCauseFunc
	config *cm.Config
	log    *slog.Logger

	heartbeats *heartbeats
	scheduler  cm.TaskScheduler
	backend    cm.SchedulerBackend
	dag        *dag.Scheduler
	// dagEvents holds what the task scheduler has said during this turn.
	dagEvents []func()

	bus      events.Bus
	eventLog *eventLog
	metrics  *metrics
	display  *progress.Display
	reported cm.Progress

	application  *events.Application
	environment  graph.Environment
	parallelism  atomic.Int64
	lastInstance atomic.Uint32

	// clusterKeeper is nil if the folder must do.
	clusterKeeper cm.Keeper
	folder        struct {
		once sync.Once
		app  *userstate.Application
		err  error
	}

	cleanUps []func() error
	stopOnce sync.Once
	stopErr  error
}

func startDriver(ctx context.Context, config *cm.Config, options Options) (*driver, error) {
	name, manager, err := cmp.Or(options.Registry, cm.Default).Find(config.Master)
	if err != nil {
		return nil, err
	}
	d := &driver{
		loop: newLoop(), caller: ctx, config: config, metrics: newMetrics(), display: options.display,
		log: progress.NewLogger(options.display.Beside(os.Stderr)),
	}
	d.ctx, d.cancel = context.WithCancelCause(ctx)
	for _, listener := range options.Listeners {
		d.bus.Listen(listener)
	}

	d.heartbeats = newHeartbeats(d, config.Executor.Timeout, func(id cm.ExecutorID, loss cm.Loss) { d.backend.KillExecutor(id, loss) })
	if err := panics.Catch(func() error { return d.createPair(manager) }); err != nil {
		d.cancel(err)
		d.bus.Close(ctx)
		return nil, fmt.Errorf("cluster manager %s: %w", name, err)
	}
	d.dag = dag.New(dagEffects{d.scheduler, d})
	err = panics.Catch(d.start)
	go d.run(d.turn)
	if err != nil {
		_ = d.stop(err) // The first error is the one to act on.
		return nil, err
	}
	return d, nil
}

func (d *driver) createPair(manager cm.Manager) (err error) {
	if d.scheduler, err = manager.CreateTaskScheduler(d); err != nil {
		return err
	}
	if d.backend, err = manager.CreateSchedulerBackend(d, d.scheduler); err != nil {
		return err
	}
	return manager.Initialize(d.scheduler, d.backend)
}

// start runs before the loop does, so the application's start is the first event.
func (d *driver) start() error {
	if err := errors.Join(d.gatherFiles(), d.serveMetrics()); err != nil {
		return err
	}
	attempt, err := d.backend.Start(d.ctx)
	if err != nil {
		return err
	}
	hostname, _ := os.Hostname()
	capacity := d.backend.Capacity()
	d.environment = graph.Environment{
		ApplicationID: attempt.ApplicationID, Attempt: attempt.Number, WorkDir: d.config.WorkDir,
		Node: cmp.Or(os.Getenv(api.EnvNode), hostname), TaskMemory: capacity.MemoryBytes / int64(capacity.Cores),
	}
	if d.clusterKeeper = attempt.Keeper; attempt.Keeper == nil && d.config.Manifest != nil {
		_, _ = d.ownFolder() // It warns.
	}
	d.noteCapacity()
	d.application = &events.Application{
		Format: events.Format, ID: attempt.ApplicationID, Attempt: attempt.Number, Name: d.config.Name,
		Master: d.config.Master, DeployMode: string(d.config.DeployMode),
		Scheduler: typeName(d.scheduler), Backend: typeName(d.backend),
	}
	d.openEventLog(attempt)
	d.emit(events.Event{Type: events.ApplicationStarted, Time: d.Now(), Application: d.application})
	d.After(progressInterval, d.reportProgress)
	return nil
}

func typeName[T any](value T) string { return strings.TrimPrefix(fmt.Sprintf("%T", value), "*") }

func (d *driver) noteCapacity() {
	capacity := d.backend.Capacity()
	d.parallelism.Store(int64(capacity.Expected * capacity.Cores))
}

// turn runs one posted function, then lets the DAG scheduler hear what came of it. A panic
// in either is a fault of Bobbin's or of a cluster manager's, and no state can be trusted after it.
func (d *driver) turn(f func()) {
	began := time.Now()
	if err := panics.Catch(func() error {
		f()
		for i := 0; i < len(d.dagEvents); i++ { //nolint:intrange // The list grows meanwhile.
			d.dagEvents[i]()
		}
		return nil
	}); err != nil {
		d.cancel(fmt.Errorf("internal error in the driver: %w", err))
	}
	clear(d.dagEvents)
	d.dagEvents = d.dagEvents[:0]
	d.metrics.turnSeconds.Observe(time.Since(began).Seconds())
}

func (d *driver) emit(event events.Event) {
	d.metrics.observe(event)
	d.bus.Post(event)
}

// stop ends the application: as a failure if there is a cause, or if the driver has failed.
func (d *driver) stop(cause error) error {
	d.stopOnce.Do(func() {
		earlier := context.Cause(d.ctx)
		cause = cmp.Or(cause, earlier)
		d.cancel(cmp.Or(cause, errClosed))
		outcome := cm.Outcome{ExitCode: exit.Code(cause), Killed: errors.Is(cause, cm.ErrKilled)}
		if cause != nil {
			outcome.Diagnostics = cause.Error()
		}
		ask(d.loop, func() bool {
			d.dag.CancelAll(context.Cause(d.ctx))
			return true
		})
		d.showProgress()
		d.display.Close()
		d.emit(events.Event{Type: events.ApplicationEnded, Time: d.Now(), Application: d.application, Error: outcome.Diagnostics})
		outcome.EventLog = d.closeListeners()

		d.stopErr = errors.Join(earlier, d.stopBackend(outcome))
		d.close()
		d.stopErr = errors.Join(d.stopErr, d.closeFolder(cause == nil))
		for _, cleanUp := range slices.Backward(d.cleanUps) {
			d.stopErr = errors.Join(d.stopErr, cleanUp())
		}
	})
	return d.stopErr
}

func (d *driver) stopBackend(outcome cm.Outcome) error {
	timeout := stopTimeout
	if outcome.Killed {
		timeout = killedStopTimeout
	} else if outcome.ExitCode == 0 {
		timeout = successStopTimeout
		defer time.AfterFunc(killedStopTimeout, func() { d.log.Warn("the work is done; waiting for the cluster to record it") }).Stop()
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(d.ctx), timeout)
	defer cancel()
	defer context.AfterFunc(d.caller, func() { time.AfterFunc(killedStopTimeout, cancel) })()
	return panics.Catch(func() error { return d.backend.Stop(ctx, outcome) })
}

// closeListeners returns the path of the event log, if there is a whole one.
func (d *driver) closeListeners() string {
	ctx, cancel := context.WithTimeout(context.Background(), listenerWait)
	defer cancel()
	d.bus.Close(ctx)
	if d.eventLog == nil {
		return ""
	}
	if err := d.eventLog.close(); err != nil {
		d.log.Warn("the event log is incomplete", "error", err)
		return ""
	}
	return d.eventLog.file.Name()
}
