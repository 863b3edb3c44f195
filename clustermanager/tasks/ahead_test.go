package tasks

import (
	"testing"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// queued leaves task 1 running on "a", with 2 to 5 queued behind it.
func queued(t *testing.T, tasks int, settings ...string) *harness {
	t.Helper()
	h := newHarness(t, settings...)
	h.add(1, "a")
	h.submit(0, tasks)
	h.launches("0.0@a")
	h.send("0.0@a", &protocol.Report{RunNanos: int64(aheadWork / 4)})
	h.launches("0.1@a", "0.2@a", "0.3@a", "0.4@a", "0.5@a")
	return h
}

func TestShortTasksAreQueuedInBatches(t *testing.T) {
	h := queued(t, 99)
	for _, name := range []string{"0.1@a", "0.2@a", "0.3@a"} {
		h.launches()
		h.send(name, &protocol.Report{RunNanos: int64(aheadWork / 4)})
	}
	h.launches("0.6@a", "0.7@a", "0.8@a")
	if n := h.s.Running(0); n != 1 {
		t.Errorf("%d tasks run on one core", n)
	}
}

func TestAnIdleExecutorTakesQueuedTasks(t *testing.T) {
	h := queued(t, 6)
	h.add(1, "b")
	h.launches()
	h.launches()
	h.expect("recall 0.4@a", "recall 0.5@a")
	h.report(protocol.Report_RETURNED, "0.5@a")
	h.launches("0.5@b")
	if len(h.ends) != 1 || h.tasks["0.5@b"].Attempt != 0 {
		t.Error("a task that never started counts as a try")
	}
}

func TestAQueueBehindALongTaskIsTakenBack(t *testing.T) {
	h := queued(t, 99)
	h.Advance(staleAfter + reviewInterval)
	h.expect("recall 0.2@a", "recall 0.3@a", "recall 0.4@a", "recall 0.5@a")
	h.report(protocol.Report_RETURNED, "0.2@a", "0.3@a", "0.4@a", "0.5@a")
	h.Advance(time.Second)
	h.launches()
}

func TestOnlyTheRunningTaskIsChargedForALostExecutor(t *testing.T) {
	h := queued(t, 6, "task.max-failures=2")
	h.s.ExecutorLost("a", cm.Loss{Reason: "it crashed"})
	h.add(1, "b")
	h.launches("0.1@b") // None of the suspects is queued.
	h.ok("0.1@b")
	h.launches("0.2@b")
	h.fail("0.2@b")
	h.expect()
}
