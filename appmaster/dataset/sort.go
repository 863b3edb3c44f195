package dataset

import (
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
)

// Sort orders the records, within partitions and across them. Numbers go by value,
// strings bytewise, times by instant and structs field by field; see [Descending].
//
// It computes d twice, first to sample it, though of large local files of lines it reads only
// a part for that. Cache d if it is costly.
func Sort[T comparable](d Dataset[T], options ...Option) Dataset[T] {
	keys := keyCodecFor[T](d.b, "sort")
	if keys == nil || !keys.Exact() {
		return SortBy(d, func(record T) T { return record }, options...)
	}
	newKeyer := func() keyer[T] {
		encoder := keys.NewEncoder()
		return func(batch []T) []string { return codec.EncodeKeys(encoder, batch) }
	}
	// A record can be had back from its key, so only keys are stored.
	return sortRecords(d, options, newKeyer, nil, keys.Decode)
}

// SortBy orders the records by a key, as [Sort] orders records. Records with equal keys
// keep their order.
func SortBy[T any, K comparable](d Dataset[T], key func(T) K, options ...Option) Dataset[T] {
	keys := keyCodecFor[K](d.b, "sort")
	newKeyer := func() keyer[T] {
		encoder := keys.NewEncoder()
		var plain []K
		return func(batch []T) []string {
			plain = slices.Grow(plain[:0], len(batch))[:len(batch)]
			for i := range batch {
				plain[i] = key(batch[i])
			}
			return codec.EncodeKeys(encoder, plain)
		}
	}
	return sortRecords(d, options, newKeyer, codecFor[T](d.b, "sort"), nil)
}

// Reversed is a sort key that orders the other way round. The tag does the same for a
// field of any struct.
type Reversed[K comparable] struct {
	Key K `bobbin:"desc"`
}

// Descending makes [SortBy] put the largest key first.
func Descending[K comparable](key K) Reversed[K] { return Reversed[K]{key} }

// keyer returns the encoded keys of a batch, which are valid until its next call.
type keyer[T any] func(batch []T) []string

// sortRecords stores each record with the values codec, or else rebuilds it with fromKey.
func sortRecords[T any](d Dataset[T], options []Option, newKeyer func() keyer[T], values *codec.Codec[T], fromKey func(string, *T)) Dataset[T] {
	ranged := partitionByRange(d, newLayout(d.b, d.size.bytes(), options), newKeyer)
	return narrow(ranged, "sort", func(t *Task, in Batches[T], emit func([]T) error) error {
		s := newSorter(t, values)
		defer s.Close()
		keysOf := newKeyer()
		err := in(func(batch []T) (err error) {
			for i, key := range keysOf(batch) {
				if values == nil {
					err = s.Add(key, "")
				} else {
					err = s.add(key, &batch[i])
				}
				if err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
		var decoder *codec.Decoder[T]
		if values != nil {
			decoder = values.NewDecoder()
		}
		out, slot := newBuffer(unlessKilled(t, emit)), make([]T, 1)
		err = s.Each(func(key, value string) error {
			if values == nil {
				fromKey(key, &slot[0])
			} else if _, err := decoder.Decode(value, slot); err != nil {
				return err
			}
			out.add(slot[0])
			return out.err
		})
		if err != nil {
			return err
		}
		return out.flush()
	})
}
