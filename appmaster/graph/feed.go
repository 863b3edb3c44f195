package graph

// Feed makes the tasks of a plan's last stage independent of each other, and hands the
// driver what they yield while the stage runs. No result is kept, so there is no limit on
// their sum. A task that fails for good is given up, and the rest go on; only a
// [PermanentError] fails the job. Such tasks count as having side effects.
type Feed struct {
	// Retries is how often a task that returns an error runs again. The loss of its
	// executor is counted apart, against task.max-failures.
	Retries int
	// Input, if set, makes each task's [Task.Input]. It runs on the driver's loop.
	Input func(partition int) []byte
	// Receive runs on the goroutine that called RunPlan, and may block: tasks then wait
	// in Send, and soon no more are started. Its error cancels the job.
	Receive func(Delivery) error
}

// MaxSendBytes bounds one message from a running task, and what a failed one returns.
const MaxSendBytes = 1 << 20

// Delivery is word from one try of one task. A try's messages come in order, before its end.
type Delivery struct {
	Kind DeliveryKind
	// Task names the try, and Attempt counts the partition's earlier ones.
	Task               int64
	Partition, Attempt int
	Node               string
	// Data is a message, or what the task returned, with an error or without.
	Data []byte
	// Cause says why a try did not succeed.
	Cause string
}

// DeliveryKind says what a delivery tells of.
type DeliveryKind int

// A job that runs to its end delivers Succeeded or Failed exactly once for each partition.
const (
	// Sent is a message from a task that is still running.
	Sent DeliveryKind = iota
	Succeeded
	Failed
	// Retried ends a try that does not count, since another takes its place.
	Retried
)
