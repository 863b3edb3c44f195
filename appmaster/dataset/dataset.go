package dataset

import (
	"errors"
	"fmt"
	"maps"
	"reflect"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
)

type (
	// Builder is what a job's function starts its datasets from.
	Builder = graph.Builder
	// Action ends a job's graph and says what its result is.
	Action[R any] = graph.Action[R]
	// Task is one run of one partition on an executor.
	Task = graph.Task
)

// Define registers a job. Call it in a package-level variable's declaration, so that
// executors know the job too.
//
// The driver and each executor call build for themselves. So it, and the functions that
// it passes to operations, must depend only on args.
func Define[A, R any](name string, build func(b *Builder, args A) Action[R]) *graph.Job[A, R] {
	return graph.Define(name, build)
}

// Dataset is a recipe for records of type T, in partitions. It is immutable, and may be
// used any number of times.
type Dataset[T any] struct {
	shape
	compute computation[T]
	// skim, if set, yields an even share of each partition for a like share of the work.
	skim computation[T]
}

type computation[T any] func(t *Task, partition int, emit func([]T) error) error

// shape is what is known of a dataset whatever its type.
type shape struct {
	b    *Builder
	node *graph.Node
	size size
	// byKey says that the records are pairs, each in the partition of its key's hash.
	byKey bool
}

// size estimates a dataset's size as that of the sources it stems from. Each counts once,
// or a loop that unites its rounds would double its estimate every time.
type size map[graph.ID]int64

func (s size) bytes() (total int64) {
	for _, bytes := range s {
		total += bytes
	}
	return total
}

func sizeOfAll(inputs ...shape) size {
	all := size{}
	for _, in := range inputs {
		maps.Copy(all, in.size)
	}
	return all
}

// Pair is a record with a key. The operations that group and join work on pairs.
type Pair[K, V any] struct {
	Key   K
	Value V
}

// KV makes a pair.
func KV[K, V any](key K, value V) Pair[K, V] { return Pair[K, V]{key, value} }

// Builder returns the builder that the dataset belongs to.
func (d Dataset[T]) Builder() *Builder { return d.b }

// Partitions returns the number of partitions. Small ones may be merged at run time.
func (d Dataset[T]) Partitions() int { return d.node.Partitions }

// Batches pushes a partition's records to emit, and returns the first error, emit's or
// its own.
//
// A batch is lent: emit must neither change the slice nor keep it. It may keep records,
// because the memory that they point to is never written again. That memory may be part
// of a buffer, of about 64 KiB, which stays alive with them.
type Batches[T any] func(emit func(batch []T) error) error

func (d Dataset[T]) batches(t *Task, partition int) Batches[T] {
	return func(emit func([]T) error) error { return d.compute(t, partition, emit) }
}

// child is the shape of a step that works on each partition by itself.
func (s shape) child(name string) shape {
	node := s.b.Node(graph.Node{Name: name, Partitions: s.node.Partitions, Narrow: []graph.Narrow{{Parent: s.node}}})
	return shape{b: s.b, node: node, size: s.size}
}

// A step makes the records of a task from those of its parent.
type step[T, U any] func(t *Task, in Batches[T], emit func([]U) error) error

func (s step[T, U]) after(parent computation[T]) computation[U] {
	return func(t *Task, partition int, emit func([]U) error) error {
		return s(t, func(emit func([]T) error) error { return parent(t, partition, emit) }, emit)
	}
}

// narrow adds a step that runs within its parent's tasks.
func narrow[T, U any](d Dataset[T], name string, s step[T, U]) Dataset[U] {
	return Dataset[U]{shape: d.child(name), compute: s.after(d.compute)}
}

// recordwise is narrow for a step that treats each record by itself, and so can be given only some.
func recordwise[T, U any](d Dataset[T], name string, s step[T, U]) Dataset[U] {
	result := narrow(d, name, s)
	if d.skim != nil {
		result.skim = s.after(d.skim)
	}
	return result
}

// codecFor fails the job, in the name of an operation, if T cannot be encoded.
func codecFor[T any](b *Builder, operation string) *codec.Codec[T] {
	c, err := codec.For[T]()
	if err != nil {
		b.Fail(fmt.Errorf("%s: %w", operation, err))
	}
	b.Note([]byte(reflect.TypeFor[T]().String()))
	return c
}

// asTask runs the body of a task. No retry can cure a value that has no encoding.
func asTask[R any](body func(*Task) (R, error)) func(*Task) (R, error) {
	return func(t *Task) (result R, err error) {
		defer func() {
			if _, ok := errors.AsType[*codec.Error](err); ok {
				err = Permanent(err)
			}
		}()
		defer codec.Catch(&err)
		return body(t)
	}
}

// Permanent marks an error that no retry can cure. Returned from a task, it fails the job
// at once; any other error has the task tried again first.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &graph.PermanentError{Cause: err}
}
