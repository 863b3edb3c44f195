package clustermanager

import (
	"time"

	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// TaskID names one try of one partition. A driver never reuses one.
type TaskID int64

// ExecutorID names an executor. An application never reuses one.
type ExecutorID string

// TaskSet is one attempt at a stage: the partitions that it still lacks.
type TaskSet struct {
	Stage, Attempt int
	// Job orders sets within a pool.
	Job  int
	Pool string
	Name string

	// Partitions is in rising order.
	Partitions []int32
	// Locations, if set, says where a partition would best run.
	Locations func(partition int) []Location
	// Cores, MemoryBytes and Resources are what each task holds.
	Cores       int
	MemoryBytes int64
	Resources   map[string]int
	// Caps limit how many tasks run at once.
	Caps []Cap
	// Independent tasks may send messages, and never fail their set by running out of
	// tries: each runs again Retries times, and is then given up.
	Independent bool
	Retries     int
	// Input, if set, makes what a partition's task is launched with.
	Input func(partition int) []byte
	// Barrier tasks start all at once, and are never retried alone.
	Barrier bool
	// SideEffects tasks are never speculated.
	SideEffects bool
	// Collects says that the results stay in the driver, and count against its limit.
	Collects bool

	// Payloads tell an executor what the tasks are. Each is sent to it once.
	Payloads []*protocol.Load
}

// Cap is a limit on tasks at once, which all the sets that name it share.
type Cap struct {
	Name  string
	Tasks int
}

// Location is a host and, for cached data, the executor on it.
type Location struct {
	Host     string
	Executor ExecutorID
}

// Task is one try of one partition, placed on an executor.
type Task struct {
	ID        TaskID
	Set       *TaskSet
	Partition int
	// Attempt counts the partition's tries within the set, from 0.
	Attempt     int
	Executor    *ExecutorInfo
	Locality    Locality
	Speculative bool
}

// TaskEnd is a task's last word.
type TaskEnd struct {
	Task
	Kind protocol.Report_Kind
	// Data is the result, or the details of a failed fetch.
	Data    []byte
	Message string
	RunTime time.Duration
	// GivenUp marks the last try of an independent task that failed.
	GivenUp bool
}

// Locality is how near a task runs to its data, best first.
type Locality uint8

// The levels that delay scheduling widens through.
const (
	ProcessLocal Locality = iota
	NodeLocal
	NoPreference
	RackLocal
	Anywhere
)

func (l Locality) String() string {
	return [...]string{"process", "node", "none", "rack", "any"}[l]
}

// ExecutorInfo describes a registered executor.
type ExecutorInfo struct {
	ExecutorSpec
	// ShuffleAddress serves its map outputs.
	ShuffleAddress string
	// NodeServesShuffle says that those outputs outlive it.
	NodeServesShuffle bool
}

// Loss is why an executor is gone.
type Loss struct {
	Reason string
	// Blameless means a cause outside the application, such as preemption or a drain.
	// The executor's tasks are then not charged with a failure.
	Blameless bool
	// Node, if set, names the node that went with it.
	Node string
}
