package dataset

import (
	"iter"
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
)

// batchBytes is about the most that the records of a batch should take.
const batchBytes = 256 << 10

// buffer gathers the records that a step makes into batches. Batches start small and grow
// while their records prove to be small. After an error it drops what it is given.
type buffer[T any] struct {
	records []T
	limit   int
	emit    func([]T) error
	err     error
}

func newBuffer[T any](emit func([]T) error) *buffer[T] { return &buffer[T]{limit: 2, emit: emit} }

func (b *buffer[T]) add(record T) {
	b.records = append(b.records, record)
	if len(b.records) >= b.limit {
		b.pass()
	}
}

// extend adds up to n records for the caller to set, who must then flush.
func (b *buffer[T]) extend(n int) []T {
	n = min(n, b.limit)
	b.records = slices.Grow(b.records[:0], n)[:n]
	return b.records
}

func (b *buffer[T]) pass() {
	if b.err == nil && len(b.records) > 0 {
		if len(b.records) >= b.limit {
			b.limit = int(max(1, min(batchBytes/(codec.Footprint(b.records)+1), 4*int64(b.limit), batchRecords)))
		}
		b.err = b.emit(b.records)
	}
	b.records = b.records[:0]
}

// flush passes on what has gathered. Steps call it after each batch of their input, so
// that a batch never keeps many of a source's buffers alive.
func (b *buffer[T]) flush() error {
	b.pass()
	return b.err
}

// stream is a partition as user code sees it: a sequence that ends early on an error.
type stream[T any] struct {
	batches Batches[T]
	// between runs after each batch.
	between func() error
	err     error
}

// enough is the error with which a consumer stops its producer early.
type enough struct{ _ byte }

func (*enough) Error() string { return "no more records are needed" }

// until runs batches until they end or emit reports that it wants no more.
func until[T any](batches Batches[T], emit func([]T) (more bool, err error)) error {
	stop := new(enough)
	err := batches(func(batch []T) error {
		more, err := emit(batch)
		if err == nil && !more {
			return stop
		}
		return err
	})
	if err == stop { //nolint:errorlint // only this very value, not a stop from further downstream
		return nil
	}
	return err
}

func (s *stream[T]) records() iter.Seq[T] {
	return func(yield func(T) bool) {
		if s.err != nil {
			return
		}
		s.err = until(s.batches, func(batch []T) (bool, error) {
			for _, record := range batch {
				if !yield(record) {
					return false, nil
				}
			}
			if s.between != nil {
				return true, s.between()
			}
			return true, nil
		})
	}
}

// decodeBlocks returns a function that emits the records of each encoded block it is given.
func decodeBlocks[T any](c *codec.Codec[T], emit func([]T) error) func(data string, records int) error {
	decoder := c.NewDecoder()
	var batch []T
	return func(data string, records int) (err error) {
		for ; records > 0 && err == nil; records -= len(batch) {
			n := min(records, batchRecords)
			batch = slices.Grow(batch[:0], n)[:n]
			if data, err = decoder.Decode(data, batch); err == nil {
				err = emit(batch)
			}
		}
		return err
	}
}

// owned gives a step records whose slices, maps and pointers it may change.
func owned[T any](c *codec.Codec[T], in Batches[T]) Batches[T] {
	if !c.Mutable() {
		return in
	}
	return func(emit func([]T) error) error {
		decoder := c.NewDecoder()
		var copies []T
		return in(func(batch []T) error {
			copies = append(copies[:0], batch...)
			if _, err := decoder.Detach(copies); err != nil {
				return err
			}
			return emit(copies)
		})
	}
}
