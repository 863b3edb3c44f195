package dataset

import (
	"unsafe"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/keytable"
)

// codecs are those of an operation on two datasets of pairs.
type codecs[K comparable, V, W any] struct {
	keys  *codec.Key[K]
	left  *codec.Codec[V]
	right *codec.Codec[W]
}

func codecsFor[K comparable, V, W any](b *Builder, operation string) codecs[K, V, W] {
	return codecs[K, V, W]{keyCodecFor[K](b, operation), codecFor[V](b, operation), codecFor[W](b, operation)}
}

// joiner joins the records of one task.
type joiner[K comparable, V, W, R any] struct {
	codecs[K, V, W]
	joinKind[V, W, R]
}

// join hashes the right side, or sorts both if that does not fit.
func (j joiner[K, V, W, R]) join(t *Task, left Batches[Pair[K, V]], right Batches[Pair[K, W]], emit func([]Pair[K, R]) error) error {
	account := t.Memory().Account()
	defer account.Close()
	rights := newSorter(t, j.right)
	defer rights.Close()
	table, overflow := newJoinTable(j.keys, j.right), addPairs(rights, j.keys)
	err := right(func(batch []Pair[K, W]) error {
		if table != nil && table.fits(len(batch), account.Limit()) {
			defer func() { account.Hold(table.bytes(0)) }()
			return table.add(batch)
		}
		if table != nil {
			if err := table.moveTo(rights); err != nil {
				return err
			}
			table = nil
			account.Close()
		}
		return overflow(batch)
	})
	if err != nil {
		return err
	}
	if table == nil {
		return j.merge(t, left, rights.groups(), emit)
	}
	table.seal()
	return j.probe(t, left, table, emit)
}

func (j joiner[K, V, W, R]) probe(t *Task, left Batches[Pair[K, V]], table *joinTable[K, W], emit func([]Pair[K, R]) error) error {
	out := newBuffer(unlessKilled(t, emit))
	encoder := j.keys.NewEncoder()
	var probe keytable.Probe
	var matched []bool
	if j.onlyRight != nil {
		matched = make([]bool, table.index.Len())
	}
	err := left(func(batch []Pair[K, V]) error {
		numbers := table.index.Lookup(&probe, codec.EncodeKeys(encoder, batch))
		if table.starts == nil {
			keytable.Touch(&probe, table.values)
		}
		for i, n := range numbers {
			record := &batch[i]
			if n == keytable.Missing {
				if j.onlyLeft != nil {
					out.add(Pair[K, R]{record.Key, j.onlyLeft(record.Value)})
				}
				continue
			}
			for _, w := range table.valuesOf(n) {
				out.add(Pair[K, R]{record.Key, j.both(record.Value, w)})
			}
			if matched != nil {
				matched[n] = true
			}
		}
		return out.flush()
	})
	if err != nil {
		return err
	}
	key := new(K)
	for n := range matched {
		if !matched[n] {
			j.keys.Decode(table.index.Key(n), key)
			for _, w := range table.valuesOf(uint32(n)) {
				out.add(Pair[K, R]{*key, j.onlyRight(w)})
			}
		}
	}
	return out.flush()
}

func (j joiner[K, V, W, R]) merge(t *Task, left Batches[Pair[K, V]], r *groups[W], emit func([]Pair[K, R]) error) error {
	lefts := newSorter(t, j.left)
	defer lefts.Close()
	if err := left(addPairs(lefts, j.keys)); err != nil {
		return err
	}
	l := lefts.groups()
	return emitCoGroups(t, j.keys, l, r, emit, func(key K, inLeft, inRight bool, out *buffer[Pair[K, R]]) error {
		add := func(row R) bool {
			out.add(Pair[K, R]{key, row})
			return out.err == nil
		}
		switch {
		case inLeft && inRight:
			l.all(func(v V) bool {
				r.all(func(w W) bool { return add(j.both(v, w)) })
				return out.err == nil
			})
		case inLeft && j.onlyLeft != nil:
			l.all(func(v V) bool { return add(j.onlyLeft(v)) })
		case inRight && j.onlyRight != nil:
			r.all(func(w W) bool { return add(j.onlyRight(w)) })
		}
		return nil
	})
}

// joinTable holds one side of a join. Once sealed it may be read concurrently.
type joinTable[K comparable, W any] struct {
	index  keytable.Table
	values []W
	// numbers holds each value's key until the table is sealed. From then on, starts bounds
	// each key's values, unless every key has just one.
	numbers, starts []uint32
	beyond          int64

	encoder *codec.KeyEncoder[K]
	copier  *codec.Decoder[W] // nil if values point to nothing
	probe   keytable.Probe
}

func newJoinTable[K comparable, W any](keys *codec.Key[K], values *codec.Codec[W]) *joinTable[K, W] {
	table := &joinTable[K, W]{encoder: keys.NewEncoder()}
	if !values.Flat() {
		table.copier = values.NewDecoder()
	}
	return table
}

// bytes counts values twice, for growing and for sealing.
func (j *joinTable[K, W]) bytes(more int) int64 {
	return j.index.Bytes(more) + 2*int64(len(j.values)+more)*int64(unsafe.Sizeof(*new(W))+4) + j.beyond
}

func (j *joinTable[K, W]) fits(more int, limit int64) bool {
	return j.bytes(more) <= min(limit, keytable.MaxBytes)
}

func (j *joinTable[K, W]) add(batch []Pair[K, W]) error {
	j.numbers = append(keytable.Reserve(j.numbers, len(batch)), j.index.Intern(&j.probe, codec.EncodeKeys(j.encoder, batch))...)
	j.values = keytable.Reserve(j.values, len(batch))
	for i := range batch {
		j.values = append(j.values, batch[i].Value)
	}
	if j.copier == nil {
		return nil
	}
	bytes, err := j.copier.Detach(j.values[len(j.values)-len(batch):])
	j.beyond += bytes
	return err
}

func (j *joinTable[K, W]) moveTo(s *sorter[W]) error {
	for i, n := range j.numbers {
		if err := s.add(j.index.Key(int(n)), &j.values[i]); err != nil {
			return err
		}
	}
	return nil
}

// seal brings each key's values together, in the order they came.
func (j *joinTable[K, W]) seal() {
	if keys := j.index.Len(); keys < len(j.values) {
		next := make([]uint32, keys+2)
		for _, n := range j.numbers {
			next[n+2]++
		}
		for n := 2; n < len(next); n++ {
			next[n] += next[n-1]
		}
		grouped := make([]W, len(j.values))
		for i, n := range j.numbers {
			grouped[next[n+1]] = j.values[i]
			next[n+1]++
		}
		j.values, j.starts = grouped, next
	}
	j.numbers = nil
}

func (j *joinTable[K, W]) valuesOf(n uint32) []W {
	if j.starts == nil {
		return j.values[n : n+1]
	}
	return j.values[j.starts[n]:j.starts[n+1]]
}
