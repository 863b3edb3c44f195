package dataset

import (
	"iter"

	"github.com/bobbin-cluster/bobbin/appmaster/graph"
)

// GroupByKey makes one result from the values of each key.
//
// The values are streamed, from disk if need be, so a group may be larger than memory.
// They can be ranged over any number of times, but only until f returns. Where f merely
// folds them, [ReduceByKey] and [AggregateByKey] shuffle far less.
func GroupByKey[K comparable, V, U any](d Dataset[Pair[K, V]], f func(key K, values iter.Seq[V]) U, options ...Option) Dataset[Pair[K, U]] {
	grouped := TransformGroups(d, func(_ *Task, key K, values iter.Seq[V], emit func(Pair[K, U])) error {
		emit(Pair[K, U]{key, f(key, values)})
		return nil
	}, options...)
	grouped.byKey = true
	return grouped
}

// TransformGroups is [GroupByKey] for a function that may emit any number of records,
// fail, and use the task.
func TransformGroups[K comparable, V, U any](
	d Dataset[Pair[K, V]], f func(t *Task, key K, values iter.Seq[V], emit func(U)) error, options ...Option,
) Dataset[U] {
	const name = "group by key"
	keys, values := keyCodecFor[K](d.b, name), codecFor[V](d.b, name)
	d = partitionByKey(d, name, keyLayout(options, d.shape))
	return narrow(d, name, func(t *Task, in Batches[Pair[K, V]], emit func([]U) error) error {
		s := newSorter(t, values)
		defer s.Close()
		if err := in(addPairs(s, keys)); err != nil {
			return err
		}
		var add func(U)
		return emitGroups(t, keys, s.groups(), emit, func(key K, g *groups[V], out *buffer[U]) error {
			if add == nil {
				add = out.add
			}
			return f(t, key, g.values, add)
		})
	})
}

// CoGroup makes one result for each key that either dataset has, from its values in both.
// They are streamed as in [GroupByKey].
func CoGroup[K comparable, V, W, U any](
	left Dataset[Pair[K, V]], right Dataset[Pair[K, W]], f func(key K, left iter.Seq[V], right iter.Seq[W]) U, options ...Option,
) Dataset[Pair[K, U]] {
	const name = "cogroup"
	c := codecsFor[K, V, W](left.b, name)
	return zipByKey(left, right, name, options, func(t *Task, left Batches[Pair[K, V]], right Batches[Pair[K, W]], emit func([]Pair[K, U]) error) error {
		lefts, rights := newSorter(t, c.left), newSorter(t, c.right)
		defer lefts.Close()
		defer rights.Close()
		if err := left(addPairs(lefts, c.keys)); err != nil {
			return err
		}
		l := lefts.groups()
		if err := right(addPairs(rights, c.keys)); err != nil {
			return err
		}
		r := rights.groups()
		return emitCoGroups(t, c.keys, l, r, emit, func(key K, inLeft, inRight bool, out *buffer[Pair[K, U]]) error {
			out.add(Pair[K, U]{key, f(key, valuesIf(inLeft, l), valuesIf(inRight, r))})
			return nil
		})
	})
}

func valuesIf[V any](present bool, g *groups[V]) iter.Seq[V] {
	if present {
		return g.values
	}
	return g.none
}

// zipByKey partitions two datasets alike, and adds a step that sees a partition of each
// and keeps their keys.
func zipByKey[K comparable, V, W, U any](
	left Dataset[Pair[K, V]], right Dataset[Pair[K, W]], name string, options []Option,
	step func(*Task, Batches[Pair[K, V]], Batches[Pair[K, W]], func([]Pair[K, U]) error) error,
) Dataset[Pair[K, U]] {
	l := keyLayout(options, left.shape, right.shape)
	left, right = partitionByKey(left, name, l), partitionByKey(right, name, l)
	zipped := left.child(name)
	zipped.node.Narrow = append(zipped.node.Narrow, graph.Narrow{Parent: right.node})
	zipped.size, zipped.byKey = sizeOfAll(left.shape, right.shape), true
	return Dataset[Pair[K, U]]{shape: zipped, compute: func(t *Task, partition int, emit func([]Pair[K, U]) error) error {
		return step(t, left.batches(t, partition), right.batches(t, partition), emit)
	}}
}
