package memory

import (
	"context"
	"slices"
	"sync"
)

// Key names a value on a shelf by what it was built from.
type Key struct {
	ID         uint64
	Generation int
}

// Shelf keeps values that are costly to build and that all tasks may read. It forgets
// the least recently used when they exceed its limit together.
type Shelf struct {
	limit int64

	mu    sync.Mutex
	items []*item // least recently used first
}

type item struct {
	key   Key
	turn  chan struct{} // held while the value is looked at or built
	built bool
	value any
	bytes int64 // guarded by the shelf
}

// NewShelf returns a shelf of so many bytes.
func NewShelf(limit int64) *Shelf { return &Shelf{limit: limit} }

// Limit is the most that one value should take.
func (s *Shelf) Limit() int64 { return s.limit }

// Load returns the value of a key. One caller at a time builds a missing value and says
// how large it is; if that fails, the next caller tries.
func Load[V any](ctx context.Context, s *Shelf, key Key, build func() (V, int64, error)) (none V, err error) {
	it := s.touch(key)
	select {
	case it.turn <- struct{}{}:
		defer func() { <-it.turn }()
	case <-ctx.Done():
		return none, ctx.Err()
	}
	if !it.built {
		value, bytes, err := build()
		if err != nil {
			return none, err
		}
		it.value, it.built = &value, true
		s.makeRoom(it, bytes)
	}
	return *it.value.(*V), nil
}

func (s *Shelf) touch(key Key) *item {
	s.mu.Lock()
	defer s.mu.Unlock()
	it := &item{key: key, turn: make(chan struct{}, 1)}
	if i := slices.IndexFunc(s.items, func(other *item) bool { return other.key == key }); i >= 0 {
		it = s.items[i]
		s.items = slices.Delete(s.items, i, i+1)
	}
	s.items = append(s.items, it)
	return it
}

func (s *Shelf) makeRoom(added *item, bytes int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	added.bytes = bytes
	excess := -s.limit
	for _, it := range s.items {
		excess += it.bytes
	}
	s.items = slices.DeleteFunc(s.items, func(it *item) bool {
		if excess <= 0 || it == added || it.bytes == 0 {
			return false
		}
		excess -= it.bytes
		return true
	})
}

// Drop forgets the values whose keys match.
func (s *Shelf) Drop(match func(Key) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.items = slices.DeleteFunc(s.items, func(it *item) bool { return match(it.key) })
}
