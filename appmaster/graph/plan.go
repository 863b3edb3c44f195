package graph

import "context"

// Plan is a graph with the work to do on its last node. The driver and every
// executor each build their own, from the same recipe.
type Plan struct {
	Name     string
	Instance Instance
	// Recipe is what [Rebuilder.Rebuild] needs to make the same plan in another process.
	Recipe []byte

	Final *Node
	// Result runs on an executor, once per task of the last stage. If it is nil the
	// job only completes the shuffles that Final reads.
	Result func(*Task) ([]byte, error)
	// SideEffects says that Result hands records to the outside world. Such tasks are
	// never speculated, and the job fails rather than roll them back.
	SideEffects bool
	// Feed, which an action's Drive may set, takes the place of [Outcome.Results].
	Feed *Feed
}

// Outcome is what a job's tasks returned.
type Outcome struct {
	// Results holds one entry per task of the last stage, in partition order.
	// There are fewer than Final has partitions if small ones were merged.
	Results [][]byte
	// Counters sums Task.Counters over the job's tasks, each counted once.
	Counters map[string]int64
}

// Runner is the driver as a job sees it. Ending the context cancels the job.
type Runner interface {
	context.Context

	// Environment describes the application.
	Environment() Environment
	// NewInstance returns a number that this driver has not used.
	NewInstance() Instance
	// RunPlan runs the given partitions of the plan's last node, which are then never
	// merged, or all of them if partitions is nil.
	RunPlan(plan *Plan, partitions []int) (Outcome, error)
	// Release drops an instance's map outputs and cached partitions once no job uses them.
	Release(Instance)
	// ConfirmAttempt fails unless this driver is still its application's current attempt.
	ConfirmAttempt() error
}

// Environment is what building a graph may depend on besides its arguments.
type Environment struct {
	ApplicationID string
	// Attempt counts from 1.
	Attempt int
	// WorkDir is the submitter's directory, which relative paths refer to.
	WorkDir string
	// Node names the machine that the driver runs on.
	Node string
	// Parallelism is the number of cores that the application expects to have.
	Parallelism int
	// TaskMemory is the memory that an executor has per core, in bytes.
	TaskMemory int64
}
