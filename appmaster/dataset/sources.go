package dataset

import (
	"cmp"
	"fmt"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
)

// Range has the numbers from 0 to n-1, in order.
func Range(b *Builder, n int, options ...Option) Dataset[int] {
	n = max(n, 0)
	b.Note(fmt.Append(nil, n))
	bytes := 8 * min(int64(n), 1<<50)
	partitions := cmp.Or(chosenPartitions(b, options), min(defaultPartitions(b, bytes), max(n, 1)))
	return FromSource(b, Source[int]{
		Name: "range", Partitions: partitions, Bytes: bytes,
		Read: func(_ *Task, partition int, emit func([]int) error) error {
			next, end := share(n, partition, partitions)
			batch := make([]int, min(end-next, batchRecords))
			for ; next < end; next += len(batch) {
				batch = batch[:min(end-next, len(batch))]
				for i := range batch {
					batch[i] = next + i
				}
				if err := emit(batch); err != nil {
					return err
				}
			}
			return nil
		},
	})
}

// FromSlice has the records of a slice, in order. The slice should come from the job's
// arguments: the job fails if an executor builds it with other records.
func FromSlice[T any](b *Builder, records []T, options ...Option) Dataset[T] {
	c := codecFor[T](b, "from slice")
	bytes := int64(len(records)) * codec.Footprint(records)
	partitions := cmp.Or(chosenPartitions(b, options), min(defaultPartitions(b, bytes), max(len(records), 1)))
	encoded := make([]string, partitions)
	encode := func() (err error) {
		defer codec.Catch(&err)
		for partition := range encoded {
			var data []byte
			for i, end := share(len(records), partition, partitions); i < end; i++ {
				data = c.Append(data, &records[i])
			}
			b.Note(data)
			encoded[partition] = codec.String(data)
		}
		return nil
	}
	if b.Err() == nil {
		b.Fail(encode())
	}
	return FromSource(b, Source[T]{
		Name: "from slice", Partitions: partitions, Bytes: bytes,
		Read: func(_ *Task, partition int, emit func([]T) error) error {
			first, end := share(len(records), partition, partitions)
			return decodeBlocks(c, emit)(encoded[partition], end-first)
		},
	})
}
