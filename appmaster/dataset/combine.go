package dataset

import (
	"unsafe"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/keytable"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/memory"
	"github.com/bobbin-cluster/bobbin/internal/blocks"
)

// fold adds each record of a batch to the accumulator with its key's number. A number
// equal to len(accs) is a new key, whose accumulator it appends.
type fold[R, A any] func(accs []A, numbers []uint32, batch []R) []A

// aggregation is the part of a by-key aggregation that does not depend on its input.
type aggregation[K comparable, A any] struct {
	keys  *codec.Key[K]
	accs  *codec.Codec[A]
	merge func(A, A) A
}

// aggregate folds records, which are keys or pairs, by key: first within each map task,
// so that less is shuffled, and then across them.
func aggregate[K comparable, R, A any](d Dataset[R], name string, add fold[R, A], merge func(A, A) A, options []Option) Dataset[Pair[K, A]] {
	a := aggregation[K, A]{keyCodecFor[K](d.b, name), codecFor[A](d.b, name), merge}
	l := keyLayout(options, d.shape)
	var result Dataset[Pair[K, A]]
	if d.has(l) {
		result = narrow(d, name, func(t *Task, in Batches[R], emit func([]Pair[K, A]) error) error {
			return combineFully(t, a, in, add, emit)
		})
	} else {
		partial := narrow(d, "combine", func(t *Task, in Batches[R], emit func([]Pair[K, A]) error) error {
			c := newCombiner(t, a)
			defer c.account.Close()
			drain := func() error { return c.emit(emit) }
			if err := feed(c, in, add, drain); err != nil {
				return err
			}
			return drain()
		})
		result = narrow(partitionByKey(partial, name, l), name, func(t *Task, in Batches[Pair[K, A]], emit func([]Pair[K, A]) error) error {
			return combineFully(t, a, in, reducing[K](merge), emit)
		})
	}
	result.byKey = true
	return result
}

// reducing is the fold whose accumulators are values.
func reducing[K comparable, V any](reduce func(V, V) V) fold[Pair[K, V], V] {
	return func(accs []V, numbers []uint32, batch []Pair[K, V]) []V {
		for i, n := range numbers {
			if int(n) == len(accs) {
				accs = append(accs, batch[i].Value)
			} else {
				accs[n] = reduce(accs[n], batch[i].Value)
			}
		}
		return accs
	}
}

// combineFully emits each key once. Accumulators that do not fit are sorted on disk.
func combineFully[K comparable, R, A any](t *Task, a aggregation[K, A], in Batches[R], add fold[R, A], emit func([]Pair[K, A]) error) error {
	c := newCombiner(t, a)
	defer c.account.Close()
	overflow := newSorter(t, a.accs)
	defer overflow.Close()
	spilled := false
	spill := func() error {
		spilled = true
		for n := range c.values {
			if err := overflow.add(c.table.Key(n), &c.values[n]); err != nil {
				return err
			}
		}
		return nil
	}
	if err := feed(c, in, add, spill); err != nil {
		return err
	}
	if !spilled {
		return c.emit(emit)
	}
	if err := spill(); err != nil {
		return err
	}
	c.reset()
	return emitGroups(t, a.keys, overflow.groups(), emit, func(key K, g *groups[A], out *buffer[Pair[K, A]]) error {
		var total A
		first := true
		for acc := range g.all {
			if first {
				total, first = acc, false
			} else {
				total = a.merge(total, acc)
			}
		}
		out.add(Pair[K, A]{key, total})
		return nil
	})
}

// combiner holds an accumulator per key, within the task's memory.
type combiner[K comparable, A any] struct {
	aggregation[K, A]
	account *memory.Account
	table   keytable.Table
	values  []A
	// beyond bounds what the accumulators point to. Each batch raises it by all that user
	// code could have kept of the batch, and copying the accumulators brings it down again.
	beyond int64
}

func newCombiner[K comparable, A any](t *Task, a aggregation[K, A]) *combiner[K, A] {
	return &combiner[K, A]{aggregation: a, account: t.Memory().Account()}
}

// smallTable is the most keys to hold once holding more has not paid: it still absorbs
// hot keys, and stays in the processor's cache.
const smallTable = 8 << 10

// feed folds all of in, and calls drain and starts afresh whenever the combiner is full.
func feed[K comparable, R, A any](c *combiner[K, A], in Batches[R], add fold[R, A], drain func() error) error {
	encoder := c.keys.NewEncoder()
	var probe keytable.Probe
	records, futile := 0, false
	return in(func(batch []R) error {
		room, err := c.roomFor(len(batch))
		if err != nil {
			return err
		}
		if keys := c.table.Len(); keys > 0 && (!room || futile && keys >= smallTable) {
			futile, records = keys > records-records/8, 0
			if err := drain(); err != nil {
				return err
			}
			c.reset()
		}
		known := len(c.values)
		numbers := c.table.Intern(&probe, codec.EncodeKeys(encoder, batch))
		c.values = add(keytable.Reserve(c.values, c.table.Len()-known), numbers, batch)
		records += len(batch)
		if !c.accs.Flat() {
			c.beyond += blocks.TargetSize + int64(len(batch))*codec.Footprint(batch)
			c.beyond += int64(len(c.values)-known) * codec.Footprint(c.values[known:])
		}
		return nil
	})
}

func (c *combiner[K, A]) roomFor(keys int) (bool, error) {
	fixed := c.table.Bytes(keys) + 2*int64(len(c.values))*int64(unsafe.Sizeof(*new(A)))
	if c.account.Hold(fixed + c.beyond) {
		return fixed < keytable.MaxBytes, nil
	}
	roomy := c.account.Limit() / 2
	if fixed > roomy {
		return false, nil
	}
	var err error
	c.beyond, err = c.accs.NewDecoder().Detach(c.values)
	c.account.Hold(fixed + c.beyond)
	return fixed+c.beyond <= roomy, err
}

func (c *combiner[K, A]) reset() {
	c.table.Reset()
	c.values, c.beyond = nil, 0
	c.account.Hold(0)
}

func (c *combiner[K, A]) emit(emit func([]Pair[K, A]) error) error {
	out := newBuffer(emit)
	for n := 0; n < len(c.values) && out.err == nil; out.pass() {
		pairs := out.extend(len(c.values) - n)
		for i := range pairs {
			c.keys.Decode(c.table.Key(n), &pairs[i].Key)
			pairs[i].Value = c.values[n]
			n++
		}
	}
	return out.err
}
