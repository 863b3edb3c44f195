package clustermanager

import (
	"context"

	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// TaskScheduler turns task sets into launches, and sees each task through its retries.
type TaskScheduler interface {
	// Initialize sets the backend and builds the pools.
	Initialize(SchedulerBackend) error

	StageRunner
	// KillTask ends one running task, which is then tried again, uncharged.
	KillTask(id TaskID, reason string) bool
	// Waiting says why pending tasks do not run, if they are held up.
	Waiting() string
	// Running counts a stage's tasks that hold cores.
	Running(stage int) int

	// The rest is called by the backend.

	ExecutorAdded(ExecutorInfo)
	// ExecutorDisconnected says that an executor is gone, for a reason not yet known.
	// Its tasks wait a short while for ExecutorLost.
	ExecutorDisconnected(ExecutorID)
	ExecutorLost(ExecutorID, Loss)
	// Decommission gives an executor no more tasks, and forgives those that it loses.
	Decommission(ExecutorID)
	// Offer places pending tasks on the free cores of these executors.
	Offer([]ExecutorID) []Task
	StatusUpdate(ExecutorID, *protocol.Report)
	// ReserveResult reports whether a task's result of this size is wanted and within
	// the limit. If it is over the limit, the task's set fails.
	ReserveResult(id TaskID, size int64) bool
	// Busy reports whether an executor has tasks.
	Busy(ExecutorID) bool
	Demand() Demand
}

// StageRunner is the part of a task scheduler that the DAG scheduler drives.
type StageRunner interface {
	// Submit starts a stage attempt. Its earlier ones launch nothing more.
	Submit(*TaskSet)
	// Cancel kills the tasks of every attempt of a stage.
	Cancel(stage int, reason string)
	// PartitionDone says that an earlier attempt has supplied a partition.
	PartitionDone(stage, partition int)
	// Rerun makes a finished partition of a running set pending again.
	Rerun(stage, partition int)
	// Pause stops, or resumes, the launching of a stage's tasks.
	Pause(stage int, paused bool)
	// Acknowledge lets a task go on that has sent a message.
	Acknowledge(TaskID)
	// LastTask returns the highest id given out. Ids rise, so it dates an event.
	LastTask() TaskID
}

// SchedulerBackend obtains executors, offers them to the task scheduler, and carries
// orders to them.
type SchedulerBackend interface {
	// Start and Stop are called off the loop, and may block. The loop begins once Start
	// has returned. Stop is called even if Start failed, and leaves nothing running.
	Start(context.Context) (Attempt, error)
	Stop(context.Context, Outcome) error
	// ConfirmAttempt, also called off the loop, fails if the cluster has ended this
	// attempt or begun another.
	ConfirmAttempt(context.Context) error

	// Capacity describes the executors that the application can have.
	Capacity() Capacity
	// ReviveOffers asks for a round of offers soon.
	ReviveOffers()
	// Send queues an order for one executor.
	Send(ExecutorID, *protocol.Order)
	// Discard tells every executor what it may drop.
	Discard(*protocol.Discard)
	// SetCredentials sets environment variables on every executor, later ones too.
	SetCredentials(map[string]string)
	// KillExecutor ends an executor at once. Another is obtained if one is wanted.
	KillExecutor(ExecutorID, Loss)
	// KillExecutorsOnHost does so for a whole host.
	KillExecutorsOnHost(host string, loss Loss)
	// DecommissionExecutor lets an executor finish its tasks, then replaces it.
	DecommissionExecutor(id ExecutorID, reason string)
	// ReportProgress passes on what a person who waits should see.
	ReportProgress(Progress)
	// Waiting says why the cluster withholds executors, if it has said.
	Waiting() string
}

// Attempt identifies one run of an application's driver.
type Attempt struct {
	ApplicationID string
	// Number counts from 1.
	Number int
	// Keeper is set if the cluster keeps the application's record, its checkpoint and its
	// executors' output. Otherwise the driver uses the user's state folder.
	Keeper Keeper
}

// Capacity describes an application's executors, which are all alike.
type Capacity struct {
	Cores       int
	MemoryBytes int64
	Resources   map[string]int
	// Expected is how many there are or will soon be, and Most how many there can be.
	Expected, Most int
}

// Demand is the room that an application could use now.
type Demand struct {
	// Executors is how many would hold every running and pending task.
	Executors int
	// Backlog says that some tasks wait for room.
	Backlog bool
	// ExcludedNodes should get no new executors.
	ExcludedNodes []string
}
