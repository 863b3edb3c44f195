package dataset

import (
	"cmp"
	"iter"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/extsort"
)

// sorter orders values by their encoded keys, within the task's memory.
type sorter[V any] struct {
	*extsort.Sorter
	values  *codec.Codec[V]
	scratch []byte
}

func newSorter[V any](t *Task, values *codec.Codec[V]) *sorter[V] {
	return &sorter[V]{Sorter: extsort.New(t.Context, t.Memory().Account(), t.Worker.TempDir(), &t.Metrics.SpillBytes), values: values}
}

func (s *sorter[V]) add(key string, value *V) error {
	s.scratch = s.values.Append(s.scratch[:0], value)
	return s.Add(key, codec.String(s.scratch))
}

// addPairs returns a function that adds batches of pairs to a sorter.
func addPairs[K comparable, V any](s *sorter[V], keys *codec.Key[K]) func([]Pair[K, V]) error {
	encoder := keys.NewEncoder()
	return func(batch []Pair[K, V]) error {
		for i, key := range codec.EncodeKeys(encoder, batch) {
			if err := s.add(key, &batch[i].Value); err != nil {
				return err
			}
		}
		return nil
	}
}

// groups walks a sorter's keys, and decodes the values of each on demand.
type groups[V any] struct {
	*extsort.Groups
	// values is all, and none is empty. They are made once, so that no group allocates them.
	values, none iter.Seq[V]
	decoder      *codec.Decoder[V]
	slot         []V
	// open is true while the current group may be read.
	open bool
	// read counts bytes, for knowing when results may be keeping many blocks alive.
	read int
	err  error
}

func (s *sorter[V]) groups() *groups[V] {
	g := &groups[V]{Groups: s.Groups(), decoder: s.values.NewDecoder(), slot: make([]V, 1)}
	g.values, g.none = g.all, func(func(V) bool) {}
	return g
}

func (g *groups[V]) all(yield func(V) bool) {
	if !g.open {
		panic("the values of a group were read after its function returned; collect those that must outlive it")
	}
	g.Values(func(data string) bool {
		g.read += len(data) + 1
		_, g.err = g.decoder.Decode(data, g.slot)
		return g.err == nil && yield(g.slot[0])
	})
}

func (g *groups[V]) failure() error { return cmp.Or(g.Err(), g.err) }

// emitGroups lets visit add records for each key.
func emitGroups[K comparable, V, U any](t *Task, keys *codec.Key[K], g *groups[V], emit func([]U) error, visit func(K, *groups[V], *buffer[U]) error) error {
	return emitCoGroups(t, keys, g, new(groups[struct{}]), emit, func(key K, _, _ bool, out *buffer[U]) error {
		return visit(key, g, out)
	})
}

// emitCoGroups lets visit add records for each key that either side has. A right side
// with no Groups is empty.
func emitCoGroups[K comparable, V, W, U any](
	t *Task, keys *codec.Key[K], left *groups[V], right *groups[W], emit func([]U) error,
	visit func(key K, inLeft, inRight bool, out *buffer[U]) error,
) error {
	if right.Groups == nil {
		right.Groups = new(extsort.Groups)
	}
	out := newBuffer(unlessKilled(t, func(batch []U) error {
		wasLeft, wasRight := left.open, right.open
		left.open, right.open = false, false
		err := cmp.Or(left.failure(), right.failure()) // then the records came from part of a group
		if err == nil {
			err = emit(batch)
		}
		left.open, right.open = wasLeft, wasRight
		return err
	}))
	key := new(K)
	for moreLeft, moreRight := left.Next(), right.Next(); (moreLeft || moreRight) && out.err == nil; {
		inLeft := moreLeft && (!moreRight || left.Key() <= right.Key())
		inRight := moreRight && (!inLeft || left.Key() == right.Key())
		if inLeft {
			keys.Decode(left.Key(), key)
		} else {
			keys.Decode(right.Key(), key)
		}
		left.open, right.open = inLeft, inRight
		if err := visit(*key, inLeft, inRight, out); err != nil {
			return cmp.Or(out.err, left.failure(), right.failure(), err)
		}
		if left.read+right.read > batchBytes {
			left.read, right.read = 0, 0
			out.pass()
			out.err = cmp.Or(out.err, t.Context.Err())
		}
		if inLeft {
			moreLeft = left.Next()
		}
		if inRight {
			moreRight = right.Next()
		}
	}
	return cmp.Or(out.flush(), left.failure(), right.failure())
}
