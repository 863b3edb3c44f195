package clustermanager

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/exit"
)

// Manager is one kind of cluster. Its methods are called before the loop has work,
// in the order in which they stand here, and start nothing.
type Manager interface {
	// Forms shows the URLs that the manager claims, such as "slurm://[partition]".
	Forms() []string
	// CanCreate reports whether the URL is this manager's, well formed or not.
	CanCreate(url string) bool
	// CreateTaskScheduler makes the first of the pair. The URL is in the driver's Config.
	CreateTaskScheduler(Driver) (TaskScheduler, error)
	// CreateSchedulerBackend makes the second.
	CreateSchedulerBackend(Driver, TaskScheduler) (SchedulerBackend, error)
	// Initialize joins the two.
	Initialize(TaskScheduler, SchedulerBackend) error

	// Submit starts the program as a driver on the cluster, for cluster mode. It
	// returns ErrClientModeOnly if the manager cannot.
	Submit(context.Context, *Config) (Application, error)
}

// ErrClientModeOnly is the answer to Submit from a manager with no cluster mode.
var ErrClientModeOnly = Usagef("this master URL has no cluster mode: use --deploy-mode client")

// Usagef reports a wrong call, such as a malformed master URL. The submitter exits with 2.
func Usagef(format string, args ...any) error { return exit.Usagef(format, args...) }

// ErrKilled is wrapped by the cause with which a driver stops when somebody ends it.
var ErrKilled = errors.New("the application was killed")

// Application is a driver that runs on a cluster.
type Application interface {
	ID() string
	// Follow copies the driver's output and reports its progress until it has ended.
	Follow(ctx context.Context, stdout, stderr io.Writer, report func(Progress)) (Outcome, error)
	// Kill ends the application.
	Kill(context.Context) error
	// Close lets go of the application, which runs on.
	Close() error
}

// Outcome is how an application ended.
type Outcome struct {
	// ExitCode is zero if, and only if, it succeeded.
	ExitCode    int
	Diagnostics string
	// Killed says that it was interrupted rather than failed.
	Killed bool
	// EventLog is the path of the driver's finished event log, if it kept one.
	EventLog string
}

// Progress is what a person who waits for an application is shown.
type Progress struct {
	Stages []StageProgress
	// Waiting says why work that is ready does not run.
	Waiting string
	// RecentEvents, in some reports, is the end of the event log, gzipped.
	RecentEvents []byte
	// Work is for the cluster's metrics.
	Work Work
}

// Work is what a driver's tasks have done so far.
type Work struct {
	SucceededTasks, FailedTasks                                                  int64
	TaskTime                                                                     time.Duration
	InputBytes, OutputBytes, ShuffleReadBytes, ShuffleWrittenBytes, SpilledBytes int64
}

// StageProgress counts the tasks of one stage.
type StageProgress struct {
	Label                        string
	Done, Running, Failed, Total int
}
