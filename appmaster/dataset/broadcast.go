package dataset

import (
	"errors"
	"fmt"
	"iter"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/memory"
	"github.com/bobbin-cluster/bobbin/appmaster/shuffle"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

// Side is a value that each executor builds once from a whole dataset. Its tasks share
// the value, so they must not change it.
type Side[S any] struct {
	shuffle *graph.Shuffle
	build   func(*Task) (S, int64, error)
}

// Broadcast sends all of d to every executor, where build makes a value of it, such as a
// map to look things up in. The records must fit in a fifth of an executor's memory.
//
// A small value that the driver knows needs no broadcast: put it in the job's arguments.
func Broadcast[T, S any](d Dataset[T], build func(records iter.Seq[T]) S) Side[S] {
	return buildFrom(gather(d, "broadcast"), func(t *Task, records Batches[T]) (S, int64, error) {
		var bytes int64
		limit := t.Worker.Broadcasts().Limit()
		input := stream[T]{batches: func(emit func([]T) error) error {
			bytes = 0
			return records(func(batch []T) error {
				if bytes += int64(len(batch)) * codec.Footprint(batch); bytes > limit {
					return Permanent(fmt.Errorf("a broadcast takes more than the %s that an executor has for one: "+
						"use a join, or raise --executor-memory", units.FormatSize(limit)))
				}
				return emit(batch)
			})
		}}
		value := build(input.records())
		return value, bytes, input.err
	})
}

// MapWith is [Map] for a function that also takes the value of a broadcast.
func MapWith[T, S, U any](d Dataset[T], side Side[S], f func(T, S) U) Dataset[U] {
	return MapPartitions(d.Using(side), func(t *Task, records iter.Seq[T], emit func(U)) error {
		value, err := side.Value(t)
		if err != nil {
			return err
		}
		for record := range records {
			emit(f(record, value))
		}
		return nil
	})
}

// AnySide is a [Side] of any type.
type AnySide interface{ source() *graph.Shuffle }

func (s Side[S]) source() *graph.Shuffle { return s.shuffle }

// Using lets the steps after it, up to the next shuffle, ask for the value of a broadcast.
func (d Dataset[T]) Using(side AnySide) Dataset[T] {
	return d.marked("using", func(n *graph.Node) { n.Reads = []graph.Read{{Shuffle: side.source(), Mode: graph.ReadAll}} })
}

// Value returns the broadcast value, to a step that follows [Dataset.Using]. If there is
// an error, the step must return it.
func (s Side[S]) Value(t *Task) (none S, err error) {
	input := t.Inputs[s.shuffle.ID]
	if input == nil {
		return none, &graph.FetchError{Shuffle: s.shuffle.ID, Cause: errors.New("a step asks for a broadcast's value with no Using before it")}
	}
	key := memory.Key{ID: uint64(s.shuffle.ID), Generation: input.Generation}
	return memory.Load(t.Context, t.Worker.Broadcasts(), key, func() (S, int64, error) { return s.build(t) })
}

// gathered is a dataset that any task may read all of.
type gathered[T any] struct {
	shuffle *graph.Shuffle
	codec   *codec.Codec[T]
}

func gather[T any](d Dataset[T], name string) gathered[T] {
	c := codecFor[T](d.b, name)
	return gathered[T]{newShuffle(d, name, c, 1, nil), c}
}

func (g gathered[T]) batches(t *Task) Batches[T] {
	return func(emit func([]T) error) error {
		return shuffle.Read(t, g.shuffle.ID, 0, 1, decodeBlocks(g.codec, emit))
	}
}

// buildFrom makes a side whose build function also says how large the value is.
func buildFrom[T, S any](g gathered[T], build func(*Task, Batches[T]) (S, int64, error)) Side[S] {
	return Side[S]{g.shuffle, func(t *Task) (S, int64, error) { return build(t, g.batches(t)) }}
}
