package dataset

import (
	"cmp"
	"fmt"
	"iter"
	"math/rand/v2"
)

// buffered adds a step that turns each batch of its input into any number of records.
func buffered[T, U any](d Dataset[T], name string, step func(t *Task, batch []T, out *buffer[U]) error) Dataset[U] {
	return recordwise(d, name, func(t *Task, in Batches[T], emit func([]U) error) error {
		out := newBuffer(emit)
		return in(func(batch []T) error {
			if err := step(t, batch, out); err != nil {
				return cmp.Or(out.err, err)
			}
			return out.flush()
		})
	})
}

// oneToOne adds a step that sets one record of out for each record of in.
func oneToOne[T, U any](d Dataset[T], name string, step func(in []T, out []U)) Dataset[U] {
	return buffered(d, name, func(_ *Task, batch []T, out *buffer[U]) error {
		for len(batch) > 0 && out.flush() == nil {
			made := out.extend(len(batch))
			step(batch[:len(made)], made)
			batch = batch[len(made):]
		}
		return nil
	})
}

// keepingKeys marks a step that left each pair's key as it was in parent.
func (d Dataset[T]) keepingKeys(parent shape) Dataset[T] {
	d.byKey = parent.byKey
	return d
}

// Map turns each record into another.
func Map[T, U any](d Dataset[T], f func(T) U) Dataset[U] {
	return oneToOne(d, "map", func(in []T, out []U) {
		for i := range in {
			out[i] = f(in[i])
		}
	})
}

// TryMap is [Map] for a function that can fail, which fails the task; see [Permanent].
func TryMap[T, U any](d Dataset[T], f func(T) (U, error)) Dataset[U] {
	return buffered(d, "map", func(_ *Task, batch []T, out *buffer[U]) error {
		for i := 0; i < len(batch) && out.err == nil; i++ {
			made, err := f(batch[i])
			if err != nil {
				return err
			}
			out.add(made)
		}
		return nil
	})
}

// MapPairs turns each record into a key and a value.
func MapPairs[T, K, V any](d Dataset[T], f func(T) (K, V)) Dataset[Pair[K, V]] {
	return oneToOne(d, "map", func(in []T, out []Pair[K, V]) {
		for i := range in {
			out[i].Key, out[i].Value = f(in[i])
		}
	})
}

// KeyBy pairs each record with its key.
func KeyBy[T, K any](d Dataset[T], key func(T) K) Dataset[Pair[K, T]] {
	return MapPairs(d, func(record T) (K, T) { return key(record), record })
}

// MapValues turns each pair's value into another. Unlike [Map], it spares a later
// operation on the same keys its shuffle.
func MapValues[K, V, W any](d Dataset[Pair[K, V]], f func(V) W) Dataset[Pair[K, W]] {
	return oneToOne(d, "map values", func(in []Pair[K, V], out []Pair[K, W]) {
		for i := range in {
			out[i] = Pair[K, W]{in[i].Key, f(in[i].Value)}
		}
	}).keepingKeys(d.shape)
}

// Keys returns the key of each pair.
func Keys[K, V any](d Dataset[Pair[K, V]]) Dataset[K] {
	return Map(d, func(p Pair[K, V]) K { return p.Key })
}

// Values returns the value of each pair.
func Values[K, V any](d Dataset[Pair[K, V]]) Dataset[V] {
	return Map(d, func(p Pair[K, V]) V { return p.Value })
}

// FlatMap turns each record into a sequence of records.
func FlatMap[T, U any](d Dataset[T], f func(T) iter.Seq[U]) Dataset[U] {
	return recordwise(d, "flat map", func(t *Task, in Batches[T], emit func([]U) error) error {
		out := newBuffer(unlessKilled(t, emit))
		yield := func(record U) bool {
			out.add(record)
			return out.err == nil
		}
		return in(func(batch []T) error {
			for i := 0; i < len(batch) && out.err == nil; i++ {
				f(batch[i])(yield)
			}
			return out.flush()
		})
	})
}

// Transform is the general step: f may emit any number of records for each one, fail,
// and use the task, as for [graph.Task.Count].
func Transform[T, U any](d Dataset[T], f func(t *Task, record T, emit func(U)) error) Dataset[U] {
	return narrow(d, "transform", func(t *Task, in Batches[T], emit func([]U) error) error {
		out := newBuffer(unlessKilled(t, emit))
		add := out.add
		return in(func(batch []T) error {
			for i := 0; i < len(batch) && out.err == nil; i++ {
				if err := f(t, batch[i], add); err != nil {
					return cmp.Or(out.err, err)
				}
			}
			return out.flush()
		})
	})
}

// MapPartitions calls f once per task, which suits set-up that is too costly per record.
//
// If the task fails elsewhere, records ends early and whatever f makes of that is
// dropped. Each range over records computes them anew. Neither records nor emit is safe
// for concurrent use, also with each other.
func MapPartitions[T, U any](d Dataset[T], f func(t *Task, records iter.Seq[T], emit func(U)) error) Dataset[U] {
	return narrow(d, "map partitions", func(t *Task, in Batches[T], emit func([]U) error) error {
		out := newBuffer(unlessKilled(t, emit))
		input := stream[T]{batches: in, between: out.flush}
		if err := f(t, input.records(), out.add); err != nil || input.err != nil {
			return cmp.Or(out.err, input.err, err)
		}
		return out.flush()
	})
}

// unlessKilled guards a step that can make many records from few.
func unlessKilled[T any](t *Task, emit func([]T) error) func([]T) error {
	return func(batch []T) error {
		if err := t.Context.Err(); err != nil {
			return err
		}
		return emit(batch)
	}
}

// Filter keeps the records for which keep is true.
func (d Dataset[T]) Filter(keep func(T) bool) Dataset[T] {
	return recordwise(d, "filter", func(_ *Task, in Batches[T], emit func([]T) error) error {
		return filter(in, keep, emit)
	}).keepingKeys(d.shape)
}

func filter[T any](in Batches[T], keep func(T) bool, emit func([]T) error) error {
	var kept []T
	return in(func(batch []T) error {
		kept = kept[:0]
		for _, record := range batch {
			if keep(record) {
				kept = append(kept, record)
			}
		}
		return inBatches(kept, emit)
	})
}

// Sample keeps each record with a probability from 0 to 1. The same seed picks the same
// records from the same partitions.
func (d Dataset[T]) Sample(probability float64, seed uint64) Dataset[T] {
	if !(probability >= 0 && probability <= 1) {
		d.b.Fail(fmt.Errorf("sample: the probability is %v, and must be from 0 to 1", probability))
	}
	d.b.Note(fmt.Append(nil, probability, seed))
	return Dataset[T]{shape: d.child("sample"), compute: func(t *Task, partition int, emit func([]T) error) error {
		random := rand.New(rand.NewPCG(seed, uint64(partition)*0x9e3779b97f4a7c15))
		return filter(d.batches(t, partition), func(T) bool { return random.Float64() < probability }, emit)
	}}.keepingKeys(d.shape)
}
