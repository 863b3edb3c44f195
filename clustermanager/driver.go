package clustermanager

import (
	"log/slog"
	"time"

	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// Clock is the only source of time for the schedulers, so tests can supply their own.
type Clock interface {
	Now() time.Time
	// After runs f on the loop once d has passed, unless cancel is called first.
	After(d time.Duration, f func()) (cancel func())
}

// Driver is what a pair needs from the application master above it.
type Driver interface {
	Clock
	Events

	// Config, Logger, Post and Fail may be called from any goroutine.
	Config() *Config
	Logger() *slog.Logger
	// Post runs f on the loop, after everything posted before it.
	Post(f func())
	// Fail cancels every job and stops the driver with the cause.
	Fail(cause error)

	// Heartbeat notes a sign of life. An executor that falls silent is killed.
	Heartbeat(ExecutorID)
	// HoldsData reports whether map outputs or cached partitions would go with the executor.
	HoldsData(ExecutorID) bool
	// StartExecutor runs an executor inside the driver's process.
	StartExecutor(spec ExecutorSpec, report func(*protocol.Report)) (Executor, error)
}

// Events is how a task scheduler tells the DAG scheduler what happened. Nothing that
// it hears makes it call back before the current turn of the loop is over.
type Events interface {
	TaskEnded(TaskEnd)
	// TaskSent carries an independent task's message. The task waits to be acknowledged.
	TaskSent(task Task, message []byte)
	// TaskSetFinished follows the end of the task that completed the set.
	TaskSetFinished(*TaskSet)
	TaskSetFailed(set *TaskSet, cause error)
	ExecutorAdded(ExecutorInfo)
	ExecutorLost(executor ExecutorInfo, reason string)
	// WorkerRemoved says that a node is gone, with the map outputs that it served.
	WorkerRemoved(node string)
}

// Executor runs tasks. Its methods are called from one goroutine at a time.
type Executor interface {
	Registration() *protocol.Registration
	// Obey carries out an order without waiting for any task.
	Obey(*protocol.Order)
	// Close kills the tasks and removes the executor's files.
	Close() error
}

// ExecutorSpec is what an executor is started with.
type ExecutorSpec struct {
	ID               ExecutorID
	Node, Host, Rack string
	Cores            int
	MemoryBytes      int64
	Resources        map[string]int
}
