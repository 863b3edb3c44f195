// Package events describes what happens in a driver, and carries it to listeners and
// to the event log, which holds one [Event] per line as JSON.
package events

import "time"

// Type says what happened.
type Type string

// The types of event. Each comment names the field that is set.
const (
	ApplicationStarted Type = "applicationStarted" // Application
	ApplicationEnded   Type = "applicationEnded"   // Application
	JobStarted         Type = "jobStarted"         // Job
	JobEnded           Type = "jobEnded"           // Job
	StageStarted       Type = "stageStarted"       // Stage
	StageEnded         Type = "stageEnded"         // Stage
	StageRolledBack    Type = "stageRolledBack"    // Stage
	TaskEnded          Type = "taskEnded"          // Task
	ExecutorAdded      Type = "executorAdded"      // Executor
	ExecutorRemoved    Type = "executorRemoved"    // Executor
	Dropped            Type = "dropped"            // Count
)

// Event is one thing that happened.
type Event struct {
	Type Type      `json:"type"`
	Time time.Time `json:"time"`
	// Error is the cause of a failure, a loss or a rollback.
	Error string `json:"error,omitempty"`

	Application *Application `json:"application,omitempty"`
	Job         *Job         `json:"job,omitempty"`
	Stage       *Stage       `json:"stage,omitempty"`
	Task        *Task        `json:"task,omitempty"`
	Executor    *Executor    `json:"executor,omitempty"`
	// Count is how many events were left out, for a slow listener or a full log.
	Count int `json:"count,omitempty"`
}

// Application describes one attempt of an application.
type Application struct {
	// Format is the version of the event log.
	Format     int    `json:"format"`
	ID         string `json:"id"`
	Attempt    int    `json:"attempt"`
	Name       string `json:"name"`
	Master     string `json:"master"`
	DeployMode string `json:"deployMode"`
	// Scheduler and Backend name the types of the pair.
	Scheduler string `json:"scheduler"`
	Backend   string `json:"backend"`
}

// Job describes a job.
type Job struct {
	ID    int    `json:"id"`
	Name  string `json:"name"`
	Group string `json:"group,omitempty"`
	Pool  string `json:"pool,omitempty"`
	// Stage is its last stage.
	Stage int `json:"stage"`
	// Skipped, at its end, lists the parents of its stages whose output was there already.
	Skipped []int `json:"skipped,omitempty"`
}

// Stage describes one attempt of a stage.
type Stage struct {
	ID      int    `json:"id"`
	Attempt int    `json:"attempt"`
	Job     int    `json:"job"`
	Name    string `json:"name"`
	Parents []int  `json:"parents,omitempty"`
	// Tasks counts those of this attempt.
	Tasks int `json:"tasks"`
	// Bytes, at its end, sums the tasks that succeeded.
	Bytes Bytes `json:"bytes,omitzero"`
}

// Task describes one try of one partition.
type Task struct {
	ID           int64  `json:"id"`
	Stage        int    `json:"stage"`
	StageAttempt int    `json:"stageAttempt"`
	Partition    int    `json:"partition"`
	Attempt      int    `json:"attempt"`
	Executor     string `json:"executor"`
	Node         string `json:"node"`
	Locality     string `json:"locality"`
	Speculative  bool   `json:"speculative,omitempty"`
	// Outcome is SUCCEEDED, FAILED, FAILED_PERMANENTLY, FETCH_FAILED, COMMIT_DENIED,
	// KILLED or EXECUTOR_LOST.
	Outcome string        `json:"outcome"`
	RunTime time.Duration `json:"runNanos"`
	Bytes   Bytes         `json:"bytes,omitzero"`
}

// Bytes counts the data that tasks moved.
type Bytes struct {
	Input        int64 `json:"input,omitempty"`
	Output       int64 `json:"output,omitempty"`
	ShuffleRead  int64 `json:"shuffleRead,omitempty"`
	ShuffleWrite int64 `json:"shuffleWrite,omitempty"`
	Spill        int64 `json:"spill,omitempty"`
}

// Add adds other to b.
func (b *Bytes) Add(other Bytes) {
	b.Input += other.Input
	b.Output += other.Output
	b.ShuffleRead += other.ShuffleRead
	b.ShuffleWrite += other.ShuffleWrite
	b.Spill += other.Spill
}

// Executor describes an executor.
type Executor struct {
	ID    string `json:"id"`
	Node  string `json:"node"`
	Host  string `json:"host"`
	Cores int    `json:"cores"`
}
