package tasks

import (
	"os"
	"path/filepath"
	"testing"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

func in(pool string) func(*cm.TaskSet) { return func(set *cm.TaskSet) { set.Pool = pool } }

func withPools(t *testing.T, text string) *harness {
	t.Helper()
	path := filepath.Join(t.TempDir(), "pools.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return newHarness(t, "scheduler.pools="+path)
}

// order offers one executor of so many cores, and returns the stages of what is launched.
func (h *harness) order(cores int, want string) {
	h.Helper()
	h.add(cores, "a")
	got := ""
	for _, name := range h.offer() {
		got += name[:1]
	}
	if got != want {
		h.Errorf("stages were served in the order %s, want %s", got, want)
	}
}

func TestP1_FIFOGoesByJobThenStage(t *testing.T) {
	h := newHarness(t)
	h.submit(1, 2, in("urgent"))
	h.submit(3, 2, func(set *cm.TaskSet) { set.Job = 0 })
	h.submit(2, 2, func(set *cm.TaskSet) { set.Job = 0 })
	h.order(5, "22331")
}

func TestP2_FairMeetsMinimumSharesThenWeights(t *testing.T) {
	h := withPools(t, "a: {weight: 3}\nb: {min-share: 2}\nc: {min-share: 1}\n")
	h.submit(1, 99, in("a"))
	h.submit(2, 99, in("b"))
	h.submit(3, 99, in("c"))
	h.order(11, "232"+"1111"+"3"+"111")
}

func TestP2_NestedPoolsShareTheSameWay(t *testing.T) {
	h := withPools(t, "a:\n  pools: {a1: {weight: 2}, a2: }\nb: {mode: fair}\n")
	h.submit(1, 99, in("a1"))
	h.submit(2, 99, in("a2"))
	h.submit(3, 99, in("b"))
	h.submit(4, 99, in("b"))
	h.order(8, "13241314")
}

func TestP3_UnnamedAndUnknownPools(t *testing.T) {
	h := newHarness(t, "scheduler.mode=FAIR")
	h.submit(1, 99)
	h.submit(2, 99, in("default"))
	h.submit(3, 99, in("new"))
	h.submit(4, 99, in("new"))
	h.order(4, "1313")
	if err := cm.NewConfig().Set("scheduler.pools", filepath.Join(t.TempDir(), "none.yaml")); err == nil {
		t.Error("a missing pool file was accepted")
	}
}

func TestAnOfferDoesNoWorkForTheSetsBehindItsLastCore(t *testing.T) {
	h := newHarness(t)
	h.add(1, "a")
	for stage := range 3 {
		h.submit(stage, 1)
	}
	// Looking at the last set would now panic.
	last := h.s.stages[2][0]
	spec := last.TaskSet
	last.TaskSet = nil
	launched := h.offer()
	last.TaskSet = spec
	if len(launched) != 1 {
		t.Errorf("launched %v", launched)
	}
}
