package dataset

import (
	"errors"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/internal/blocks"
)

// Cache keeps each partition on the executor that first computes it: in memory while
// there is room, and then on disk. A lost partition is computed again.
//
// It lasts until the job ends; to keep it for later jobs, see [DefineShared].
func (d Dataset[T]) Cache() Dataset[T] {
	c := codecFor[T](d.b, "cache")
	cached := d.child("cache")
	cached.node.Cached = true
	return Dataset[T]{shape: cached, compute: func(t *Task, partition int, emit func([]T) error) error {
		fill := func(store func(data []byte, records int) error) error {
			var data []byte
			records := 0
			err := d.compute(t, partition, func(batch []T) error {
				for i := range batch {
					data, records = c.Append(data, &batch[i]), records+1
					if len(data) >= blocks.TargetSize {
						if err := store(data, records); err != nil {
							return err
						}
						data, records = data[:0], 0
					}
				}
				return nil
			})
			if err != nil || records == 0 {
				return err
			}
			return store(data, records)
		}
		visit := decodeBlocks(c, unlessKilled(t, emit))
		return t.ReadCached(graph.Block{Node: cached.node.ID, Partition: partition}, fill, func(b blocks.Block) error {
			return visit(b.Data, b.Records)
		})
	}}.keepingKeys(d.shape)
}

// Shared is a registered function that builds a dataset for several jobs to use.
type Shared[A, T any] struct{ shared *graph.Shared[A, Dataset[T]] }

// DefineShared registers a dataset that outlives a job, under the same rules as [Define].
// Jobs that open the same handle of it share its shuffles and its cache. Its arguments may
// hold handles themselves, which is how a loop builds on its earlier rounds.
func DefineShared[A, T any](name string, build func(b *Builder, args A) Dataset[T]) Shared[A, T] {
	return Shared[A, T]{graph.DefineShared(name, build)}
}

// Bind applies the function to arguments. Nothing runs until a job opens the handle.
func (s Shared[A, T]) Bind(runner graph.Runner, args A) (Handle[T], error) {
	handle, err := s.shared.Bind(runner, args)
	return Handle[T]{sharedHandle[T]{handle}}, err
}

// Handle stands for a shared dataset. Pass it in a job's arguments, and open it there.
type Handle[T any] struct{ sharedHandle[T] }

// sharedHandle lets the codec reach a field that users do not see.
type sharedHandle[T any] struct{ Shared graph.Handle[Dataset[T]] }

// Open returns the dataset.
func (h Handle[T]) Open(b *Builder) Dataset[T] {
	d := h.Shared.Open(b)
	if d.node == nil {
		b.Fail(errors.New("a shared function returned no dataset"))
		return FromSource(b, Source[T]{})
	}
	d.b = b
	return d
}

// Release drops the dataset's shuffle files and cached partitions. A job that still
// needs them computes them again.
func (h Handle[T]) Release(runner graph.Runner) { h.Shared.Release(runner) }
