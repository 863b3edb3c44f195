package tasks

import (
	"slices"
	"testing"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

func independent(retries int) func(*cm.TaskSet) {
	return func(set *cm.TaskSet) { set.Independent, set.Retries = true, retries }
}

func capped(caps ...cm.Cap) func(*cm.TaskSet) { return func(set *cm.TaskSet) { set.Caps = caps } }

func (h *harness) gaveUp(want ...bool) {
	h.Helper()
	var got []bool
	for _, end := range h.ends {
		got = append(got, end.GivenUp)
	}
	if !slices.Equal(got, want) {
		h.Fatalf("given up: %v, want %v", got, want)
	}
}

func TestAnIndependentTaskIsGivenUpAndTheRestGoOn(t *testing.T) {
	h := newHarness(t)
	h.add(1, "a")
	h.submit(0, 2, independent(1))
	for range 2 {
		h.launches("0.0@a")
		h.fail("0.0@a")
	}
	h.launches("0.1@a")
	h.ok("0.1@a")
	h.gaveUp(false, true, false)
	h.expect("finished 0")
}

func TestLostExecutorsAreCountedApartFromRetries(t *testing.T) {
	h := newHarness(t, "task.max-failures=2")
	h.submit(0, 1, independent(0))
	for i, name := range []string{"a", "b", "c"} {
		h.add(1, name)
		h.launches("0.0@" + name)
		h.s.ExecutorLost(cm.ExecutorID(name), cm.Loss{Blameless: i == 1})
	}
	h.gaveUp(false, false, true)
	h.expect("finished 0")
}

func TestAnIndependentTaskWaitsBrieflyForABetterPlace(t *testing.T) {
	h := newHarness(t)
	h.add(1, "n/a", "m/b")
	h.submit(0, 2, independent(1))
	h.launches("0.0@n/a", "0.1@m/b")
	h.fail("0.0@n/a")
	h.launches()
	h.Advance(h.config.Tasks.LocalityWait)
	h.launches("0.0@n/a")
}

func TestFailingIndependentTasksExcludeNoExecutor(t *testing.T) {
	h := newHarness(t, "exclude.enabled=true")
	h.add(1, "a")
	h.submit(0, 4, independent(0))
	for _, name := range []string{"0.0@a", "0.1@a", "0.2@a", "0.3@a"} {
		h.launches(name)
		h.fail(name)
	}
	h.expect("finished 0")
}

func TestAPermanentFailureStillFailsAnIndependentSet(t *testing.T) {
	h := newHarness(t)
	h.add(1, "a")
	h.submit(0, 2, independent(5))
	h.launches("0.0@a")
	h.report(protocol.Report_FAILED_PERMANENTLY, "0.0@a")
	h.expect("failed 0")
}

func TestAMessageIsAnsweredOnlyOnceItIsAcknowledged(t *testing.T) {
	h := newHarness(t)
	h.add(2, "a")
	h.submit(0, 1, independent(0))
	h.submit(1, 1)
	h.launches("0.0@a", "1.0@a")
	h.send("0.0@a", &protocol.Report{Kind: protocol.Report_SENT, Data: []byte("hello")})
	h.send("1.0@a", &protocol.Report{Kind: protocol.Report_SENT})
	h.expect("0.0@a sent hello", "deny 1.0@a")
	h.s.Acknowledge(h.tasks["0.0@a"].ID)
	h.expect("grant 0.0@a")
}

func TestAPausedStageLaunchesNothingAndWantsNoExecutors(t *testing.T) {
	h := newHarness(t)
	h.add(1, "a")
	h.submit(0, 99)
	h.s.Pause(0, true)
	h.launches()
	if demand := h.s.Demand(); demand.Executors != 0 || demand.Backlog {
		t.Errorf("demand is %+v", demand)
	}
	h.s.Pause(0, false)
	h.launches("0.0@a")
}

func TestStagesShareACap(t *testing.T) {
	h := newHarness(t)
	h.capacity.Cores = 1
	all := cm.Cap{Name: "all", Tasks: 3}
	h.submit(0, 9, capped(all, cm.Cap{Name: "first", Tasks: 2}))
	h.submit(1, 9, capped(all))
	if demand := h.s.Demand(); demand.Executors != 3 {
		t.Errorf("%d executors are wanted for 3 tasks at once", demand.Executors)
	}
	h.add(8, "a")
	h.launches("0.0@a", "0.1@a", "1.0@a")
	h.ok("0.1@a")
	h.launches("0.2@a")
	h.s.Cancel(0, "no longer wanted")
	h.launches() // until the killed tasks are gone
	h.report(protocol.Report_KILLED, "0.0@a", "0.2@a")
	h.launches("1.1@a", "1.2@a")
}

func TestQueuedTasksCountAgainstACap(t *testing.T) {
	h := newHarness(t)
	h.add(1, "a")
	h.submit(0, 99, capped(cm.Cap{Tasks: 2}))
	h.launches("0.0@a")
	h.send("0.0@a", &protocol.Report{RunNanos: int64(time.Microsecond)})
	h.launches("0.1@a", "0.2@a")
}

func TestTasksThatNeedMemoryDoNotMeet(t *testing.T) {
	h := newHarness(t)
	needing := func(bytes int64) func(*cm.TaskSet) { return func(set *cm.TaskSet) { set.MemoryBytes = bytes } }
	h.capacity.MemoryBytes = 1000
	h.add(4, "a")
	h.submit(0, 6, needing(400))
	h.submit(1, 1)
	h.launches("0.0@a", "0.1@a", "1.0@a")
	if demand := h.s.Demand(); demand.Executors != 4 {
		t.Errorf("%d executors are wanted, not three for the first stage and one for the second", demand.Executors)
	}
	h.ok("0.0@a")
	h.launches("0.2@a")
	h.submit(2, 1, needing(1001))
	h.failedWith("memory", "--executor-memory")
}
