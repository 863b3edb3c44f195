package dataset

import (
	"fmt"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
)

// Source describes where records come from. The file readers are sources, and a program
// may bring its own.
type Source[T any] struct {
	Name       string
	Partitions int
	// Bytes estimates the size of all records, uncompressed. It decides how many
	// partitions later shuffles get.
	Bytes int64
	// Hosts, if set, names the hosts that hold a partition.
	Hosts func(partition int) []string
	// Unrepeatable says that reading a partition again may give other records.
	Unrepeatable bool
	// Read runs on an executor and pushes one partition's records to emit, by the rules
	// of [Batches]. It stops at emit's first error and returns it.
	Read func(t *Task, partition int, emit func(batch []T) error) error
}

// FromSource makes a dataset of a source's records. With no partitions, it is empty.
func FromSource[T any](b *Builder, source Source[T]) Dataset[T] {
	node := b.Node(graph.Node{Name: source.Name, Partitions: max(source.Partitions, 1), Unrepeatable: source.Unrepeatable})
	if source.Partitions > 0 {
		node.Hosts = source.Hosts
	}
	return Dataset[T]{shape: shape{b: b, node: node, size: size{node.ID: source.Bytes}}, compute: func(t *Task, partition int, emit func([]T) error) error {
		if source.Partitions < 1 {
			return nil
		}
		return source.Read(t, partition, func(batch []T) error {
			if err := t.Context.Err(); err != nil {
				return err
			}
			return inBatches(batch, emit)
		})
	}}
}

// Sink describes where records go. Each task returns a P, from which the driver makes the
// job's result, an R. The file writers are sinks, and a program may bring its own.
type Sink[T, P, R any] struct {
	Name string
	// Write runs on an executor, perhaps more than once for a partition.
	Write func(t *Task, records Batches[T]) (P, error)
	// Drive runs on the driver. Its call of run executes the tasks, and returns what the
	// one that counts for each partition returned, in order.
	Drive func(runner graph.Runner, run func() ([]P, error)) (R, error)
}

// ToSink is the action that sends a dataset to a sink.
func ToSink[T, P, R any](d Dataset[T], sink Sink[T, P, R]) Action[R] {
	codecFor[P](d.b, sink.Name)
	return Action[R]{
		Final: d.child(sink.Name).node,
		Task: asTask(func(t *Task) ([]byte, error) {
			part, err := sink.Write(t, d.batches(t, t.Partition))
			if err != nil {
				return nil, err
			}
			return codec.Marshal(part)
		}),
		Drive: func(runner graph.Runner, plan *graph.Plan) (R, error) {
			return sink.Drive(runner, func() ([]P, error) { return runPartitions[P](runner, plan, nil) })
		},
	}
}

func runPartitions[P any](runner graph.Runner, plan *graph.Plan, partitions []int) ([]P, error) {
	outcome, err := runner.RunPlan(plan, partitions)
	if err != nil {
		return nil, err
	}
	parts := make([]P, len(outcome.Results))
	for i, result := range outcome.Results {
		if parts[i], err = codec.Unmarshal[P](result); err != nil {
			return nil, fmt.Errorf("reading the result of task %d: %w", i, err)
		}
		outcome.Results[i] = nil
	}
	return parts, nil
}

// batchRecords is the most records in a batch: few enough that a chain of fused steps
// stays in the processor's cache.
const batchRecords = 512

func inBatches[T any](records []T, emit func([]T) error) error {
	for len(records) > 0 {
		n := min(len(records), batchRecords)
		if err := emit(records[:n]); err != nil {
			return err
		}
		records = records[n:]
	}
	return nil
}
