package dataset

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

// Counted is a job's result with its counters.
type Counted[R any] = graph.Counted[R]

// WithCounters makes an action return the job's counters too; see [graph.Task.Count].
func WithCounters[R any](action Action[R]) Action[Counted[R]] { return graph.WithCounters(action) }

// ErrEmpty is the error of reducing a dataset that has no records.
var ErrEmpty = errors.New("there is nothing to reduce: the dataset is empty")

// gatherParts is the action whose driver side just finishes what its tasks return.
func gatherParts[T, P, R any](d Dataset[T], name string, part func(*Task, Batches[T]) (P, error), finish func([]P) (R, error)) Action[R] {
	return ToSink(d, Sink[T, P, R]{Name: name, Write: part, Drive: func(_ graph.Runner, run func() ([]P, error)) (none R, err error) {
		parts, err := run()
		if err != nil {
			return none, err
		}
		return finish(parts)
	}})
}

// Count counts the records.
func (d Dataset[T]) Count() Action[int64] {
	return gatherParts(d, "count", func(_ *Task, in Batches[T]) (n int64, err error) {
		err = in(func(batch []T) error {
			n += int64(len(batch))
			return nil
		})
		return n, err
	}, func(counts []int64) (total int64, _ error) {
		for _, n := range counts {
			total += n
		}
		return total, nil
	})
}

// Reduce reduces the records to one, or fails with [ErrEmpty]. The function must be
// associative. It may change either argument and return it.
func (d Dataset[T]) Reduce(reduce func(a, b T) T) Action[T] {
	c := codecFor[T](d.b, "reduce")
	add := func(total *Optional[T], records ...T) {
		for _, record := range records {
			if total.Present {
				record = reduce(total.Value, record)
			}
			*total = Optional[T]{record, true}
		}
	}
	return gatherParts(d, "reduce", func(_ *Task, in Batches[T]) (total Optional[T], err error) {
		err = owned(c, in)(func(batch []T) error {
			add(&total, batch...)
			return nil
		})
		return total, err
	}, func(parts []Optional[T]) (T, error) {
		var total Optional[T]
		for _, part := range parts {
			if part.Present {
				add(&total, part.Value)
			}
		}
		if !total.Present {
			return total.Value, ErrEmpty
		}
		return total.Value, nil
	})
}

// packed is some encoded records.
type packed struct {
	Records int
	Data    string
}

// pack encodes up to limit records of a partition.
func pack[T any](t *Task, c *codec.Codec[T], in Batches[T], limit int) (packed, error) {
	room := max(t.Worker.MemoryBytes/int64(8*t.Worker.Cores), 8<<20) // a result is copied several times on its way
	var data []byte
	records := 0
	err := until(in, func(batch []T) (bool, error) {
		for i := 0; i < len(batch) && records < limit; i++ {
			data, records = c.Append(data, &batch[i]), records+1
		}
		if int64(len(data)) > room {
			return false, Permanent(fmt.Errorf("one task's records take more than the %s that it may send to the driver: "+
				"save them, or use more partitions", units.FormatSize(room)))
		}
		return records < limit, nil
	})
	return packed{records, codec.String(data)}, err
}

func unpack[T any](c *codec.Codec[T], records []T, parts []packed) ([]T, error) {
	decoder := c.NewDecoder()
	for _, part := range parts {
		n := len(records)
		records = slices.Grow(records, part.Records)[:n+part.Records]
		if _, err := decoder.Decode(part.Data, records[n:]); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// Collect brings all records to the driver, in the order of their partitions.
func (d Dataset[T]) Collect() Action[[]T] {
	c := codecFor[T](d.b, "collect")
	return gatherParts(d, "collect",
		func(t *Task, in Batches[T]) (packed, error) { return pack(t, c, in, math.MaxInt) },
		func(parts []packed) ([]T, error) { return unpack(c, nil, parts) })
}

// Take brings the first n records to the driver. It computes only as many partitions, and
// as much of each, as it needs.
func (d Dataset[T]) Take(n int) Action[[]T] {
	c := codecFor[T](d.b, "take")
	action := ToSink(d, Sink[T, packed, []T]{
		Name:  "take",
		Write: func(t *Task, in Batches[T]) (packed, error) { return pack(t, c, in, n) },
	})
	action.Drive = func(runner graph.Runner, plan *graph.Plan) (records []T, _ error) {
		for next := 0; next < d.Partitions() && len(records) < n; {
			var wave []int
			for end := min(4*next+1, d.Partitions()); next < end; next++ {
				wave = append(wave, next)
			}
			parts, err := runPartitions[packed](runner, plan, wave)
			if err == nil {
				records, err = unpack(c, records, parts)
			}
			if err != nil {
				return nil, err
			}
		}
		return records[:min(len(records), max(n, 0))], nil
	}
	return action
}

// Top brings the n largest records to the driver, the largest first. Of equal records,
// the earlier come first.
func (d Dataset[T]) Top(n int, compare func(a, b T) int) Action[[]T] {
	c := codecFor[T](d.b, "top")
	n = min(max(n, 0), math.MaxInt/2)
	largest := func(records []T) []T {
		slices.SortStableFunc(records, func(a, b T) int { return compare(b, a) })
		return records[:min(n, len(records))]
	}
	return gatherParts(d, "top", func(_ *Task, in Batches[T]) ([]T, error) {
		var best []T
		full, copier := false, c.NewDecoder() // once full, best[n-1] is the record to beat
		err := until(in, func(batch []T) (bool, error) {
			known := len(best)
			for _, record := range batch {
				if !full || compare(record, best[n-1]) > 0 {
					best = append(best, record)
				}
			}
			if len(best) > 2*n {
				best, full, known = largest(best), true, 0
			}
			_, err := copier.Detach(best[known:])
			return n > 0, err
		})
		return largest(best), err
	}, func(parts [][]T) ([]T, error) { return largest(slices.Concat(parts...)), nil })
}

// ForEach calls f for each record, on the executors. A task that is tried again calls it
// again, so what f does should bear repeating.
func (d Dataset[T]) ForEach(f func(T) error) Action[struct{}] {
	return d.ForEachPartition(func(_ *Task, records iter.Seq[T]) error {
		for record := range records {
			if err := f(record); err != nil {
				return err
			}
		}
		return nil
	})
}

// ForEachPartition calls f once per task, as [MapPartitions] does.
//
// Before f makes its work final, as by committing a transaction, it should call the task's
// RequestCommit. That fails if records ended early, or if another try has the right.
func (d Dataset[T]) ForEachPartition(f func(t *Task, records iter.Seq[T]) error) Action[struct{}] {
	type none = struct{}
	action := gatherParts(d, "for each", func(t *Task, in Batches[T]) (none, error) {
		input := stream[T]{batches: in}
		request := t.RequestCommit
		t.RequestCommit = func() error {
			if input.err != nil {
				return input.err
			}
			return request()
		}
		err := f(t, input.records())
		return none{}, cmp.Or(input.err, err)
	}, func([]none) (none, error) { return none{}, nil })
	action.SideEffects = true
	return action
}
