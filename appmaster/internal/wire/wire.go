// Package wire holds what the DAG scheduler and executors put inside the opaque
// payloads and results that a cluster manager carries.
package wire

import (
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
)

// Stage is the second payload of a task set. The first is its plan's recipe.
type Stage struct {
	// Shuffle is what the tasks write, unless they make the plan's Results.
	Shuffle graph.ID
	Results bool
	Inputs  map[graph.ID]*graph.Input
	// Bounds, if partitions were merged, holds the first one of each task, then the end.
	Bounds        []int
	CacheVersions map[graph.ID]int
}

// Result is the data of a task that succeeded.
type Result struct {
	Value    []byte
	Output   graph.MapOutput
	Counters map[string]int64
	Cached   []graph.Block
	Metrics  graph.Metrics
}

// FetchFailure is the data of a task that could not read its input.
type FetchFailure struct {
	Shuffle graph.ID
	// Executor is empty if the shuffle was not among the stage's inputs.
	Executor string
}

// Message is any of the above.
type Message interface{ Stage | Result | FetchFailure }

// Encode returns the bytes of a message.
func Encode[M Message](message M) []byte {
	data, err := codec.Marshal(message)
	if err != nil {
		panic(err) // The codec refuses types, never values.
	}
	return data
}

// Decode reverses Encode.
func Decode[M Message](data []byte) (M, error) { return codec.Unmarshal[M](data) }
