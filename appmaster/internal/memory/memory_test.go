package memory

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
)

func TestAccountsLeaveRoomForEachOther(t *testing.T) {
	budget := NewBudget(900)
	first, second := budget.Account(), budget.Account()
	if !first.Hold(600) || second.Limit() != 200 || second.Hold(201) {
		t.Errorf("with 600 of 900 held, another may hold %d", second.Limit())
	}
	if first.Close(); !second.Hold(600) {
		t.Error("closing an account freed nothing")
	}
}

func TestShelfBuildsOnceAndForgetsTheOldest(t *testing.T) {
	shelf := NewShelf(100)
	var builds atomic.Int32
	load := func(id uint64) {
		got, err := Load(t.Context(), shelf, Key{ID: id}, func() (uint64, int64, error) {
			builds.Add(1)
			return id, 40, nil
		})
		if got != id || err != nil {
			t.Errorf("loading %d gave %d, %v", id, got, err)
		}
	}
	if _, err := Load(t.Context(), shelf, Key{ID: 1}, func() (uint64, int64, error) { return 0, 0, errors.ErrUnsupported }); err == nil {
		t.Error("a failed build gave a value")
	}
	var loaders sync.WaitGroup
	for range 8 {
		loaders.Go(func() { load(1) })
	}
	loaders.Wait()
	for _, step := range []struct{ id, builds int32 }{{2, 2}, {1, 2}, {3, 3}, {1, 3}, {2, 4}} {
		if load(uint64(step.id)); builds.Load() != step.builds {
			t.Fatalf("%d builds after loading %d, want %d", builds.Load(), step.id, step.builds)
		}
	}
}
