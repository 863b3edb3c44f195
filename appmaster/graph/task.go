package graph

import (
	"context"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/memory"
)

// Task is one run of one partition on an executor.
type Task struct {
	// Context ends when the task is killed. Long loops should check it.
	Context context.Context
	// ID is unique within the driver, across retries. It names the task's map output.
	ID int64
	// Partition is the task's index within its stage.
	Partition int
	// First and End bound the partitions that a mergeable read covers. Unless small
	// partitions were merged, they are Partition and Partition+1.
	First, End int
	// Merged is true in every task of a stage whose partitions were merged.
	Merged bool
	// Attempt counts this partition's tries within the stage attempt, from 0.
	Attempt int
	// Inputs locates the shuffles that the stage reads. One behind a fully cached
	// node may be absent; needing it after all is a FetchError with no executor.
	Inputs map[ID]*Input
	// CacheVersions rises for a cached node when a shuffle beneath it is rolled back. A
	// cached partition is valid only for the version that it was computed under.
	CacheVersions map[ID]int
	// Resources holds the ids of the named resources, such as GPUs, given to the task.
	Resources map[string][]string
	// Worker is what the tasks of one executor share.
	Worker *Worker

	// Input is what the plan's [Feed] gives this task.
	Input []byte
	// Send hands a message to the plan's [Feed], and waits until it has been received.
	// Calls must not overlap.
	Send func(message []byte) error

	// RequestCommit asks for the sole right to publish this partition's side effects.
	// A task that is refused must return the error.
	RequestCommit func() error
	// Barrier waits until every task of a barrier stage has called it, and returns
	// their messages by partition.
	Barrier func(message []byte) ([][]byte, error)

	// Counters are added to the job's if the task succeeds. Nil until first used.
	Counters map[string]int64
	// Cached lists the partitions that the task left in its executor's cache.
	Cached []Block
	// Metrics is filled in by the data path.
	Metrics Metrics

	budget *memory.Budget
}

// Memory returns the budget that the task's tables and buffers share.
func (t *Task) Memory() *memory.Budget {
	if t.budget == nil {
		t.budget = memory.NewBudget(t.Worker.plan.Task)
	}
	return t.budget
}

// Block is one partition of a cached node.
type Block struct {
	Node      ID
	Partition int
}

// Metrics counts the bytes that a task moved.
type Metrics struct {
	InputBytes, OutputBytes, ShuffleReadBytes, ShuffleWriteBytes, SpillBytes int64
}

// Input locates every map output of one shuffle.
type Input struct {
	// Generation changes whenever the shuffle's content does, so whatever an executor
	// derives from a shuffle must be keyed by it.
	Generation int
	Sources    []Source
}

// Source is the part of a shuffle that one executor wrote.
type Source struct {
	Executor string
	// Address serves the files: the executor itself, or its node's shuffle service.
	Address string
	Maps    []Map
}

// Map names one map output.
type Map struct {
	Partition int
	Task      int64
}

// FetchError reports map output that could not be read. The stage that wrote it
// runs again, and the reading task is not charged.
type FetchError struct {
	Shuffle  ID
	Executor string
	Cause    error
}

func (e *FetchError) Error() string {
	return "reading shuffle " + e.Shuffle.String() + " from executor " + e.Executor + ": " + e.Cause.Error()
}

func (e *FetchError) Unwrap() error { return e.Cause }

// PermanentError marks a failure that no retry can cure, such as a malformed record.
// It fails the job at once.
type PermanentError struct{ Cause error }

func (e *PermanentError) Error() string { return e.Cause.Error() }

func (e *PermanentError) Unwrap() error { return e.Cause }
