package tasks

import (
	"slices"
	"testing"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

func excluding(t *testing.T) *harness {
	t.Helper()
	return newHarness(t, "exclude.enabled=true", "exclude.timeout=10m", "task.unschedulable-timeout=1h")
}

// failOnce has a one-task stage fail on one executor, and then succeed on "good".
func (h *harness) failOnce(on cm.ExecutorID) {
	h.Helper()
	stage := len(h.attempts)
	h.submit(stage, 1)
	h.fail(h.offer(on)[0])
	h.ok(h.offer("good")[0])
	h.effects = nil
}

// takesTasks offers one executor to a new stage.
func (h *harness) takesTasks(id cm.ExecutorID) bool {
	stage := len(h.attempts)
	h.submit(stage, 1)
	launched := h.offer(id)
	h.ok(launched...)
	h.s.Cancel(stage, "")
	return launched != nil
}

func TestX1_ATaskIsNotRetriedWhereItFailed(t *testing.T) {
	h := excluding(t)
	h.add(1, "n/a")
	h.submit(0, 1, preferring("n/a"))
	h.fail(h.offer()...)
	h.add(1, "m/b")
	h.Advance(20 * time.Minute)
	h.launches("0.0@m/b")
}

func TestX1_ByDefaultItGoesBackOnlyForWantOfABetterPlace(t *testing.T) {
	h := newHarness(t)
	h.add(1, "n/a", "n/b", "m/c")
	h.submit(0, 1, preferring("n/a"))
	for _, want := range []string{"0.0@n/a", "0.0@m/c", "0.0@n/b"} {
		h.launches(want)
		h.fail(want)
	}
	h.launches("0.0@m/c")
}

func TestX2_OnlySetsThatSucceedCountAgainstAnExecutor(t *testing.T) {
	h := excluding(t)
	h.add(2, "n/a", "good")
	h.submit(0, 2)
	h.fail(h.offer("n/a")...)
	h.s.Cancel(0, "its code is broken")
	if !h.takesTasks("n/a") {
		t.Fatal("a failed set excluded the executor")
	}
	h.failOnce("n/a")
	h.failOnce("n/a")
	if h.takesTasks("n/a") {
		t.Fatal("the executor is not excluded")
	}
}

func TestX3_TwoExcludedExecutorsExcludeTheirNode(t *testing.T) {
	h := excluding(t)
	h.add(1, "n/a", "n/b", "n/c", "m/d", "m/e", "good")
	for _, id := range []cm.ExecutorID{"n/a", "n/a", "m/d", "m/d"} {
		h.failOnce(id)
	}
	if nodes := h.s.Demand().ExcludedNodes; nodes != nil {
		t.Fatalf("excluded %q", nodes)
	}
	h.s.ExecutorLost("n/a", cm.Loss{})
	h.failOnce("n/b")
	h.failOnce("n/b")
	if nodes := h.s.Demand().ExcludedNodes; !slices.Equal(nodes, []string{"n"}) || h.takesTasks("n/c") || !h.takesTasks("m/e") {
		t.Fatalf("excluded %q", nodes)
	}
}

func TestX4_ExclusionsAndFailuresAge(t *testing.T) {
	h := excluding(t)
	h.add(1, "n/a", "good")
	h.failOnce("n/a")
	h.Advance(10 * time.Minute)
	h.failOnce("n/a")
	if !h.takesTasks("n/a") {
		t.Fatal("an expired failure counted")
	}
	h.failOnce("n/a") // The success just now has not cleared the one before.
	h.Advance(10*time.Minute - 1)
	if h.takesTasks("n/a") {
		t.Fatal("the exclusion lifted early")
	}
	h.Advance(1)
	h.failOnce("n/a")
	if !h.takesTasks("n/a") {
		t.Fatal("the count was not reset")
	}
}

func TestX5_ATaskExcludedEverywhereGetsAFreshExecutorOrAborts(t *testing.T) {
	h := excluding(t)
	h.add(1, "n/a", "m/b")
	h.submit(0, 1)
	h.fail(h.offer()...)
	h.fail(h.offer()...)
	h.Advance(time.Minute)
	h.expect("replace m/b")
	h.add(1, "k/c")
	h.Advance(reviewInterval)
	h.launches("0.0@k/c")
	h.fail("0.0@k/c")
	h.Advance(time.Hour + time.Second)
	h.expect("replace k/c", "failed 0")
	h.failedWith("task 0 is excluded from every executor", "it went wrong", "gave up after 1h")
}

func TestX6_AnExcludedExecutorIsRefusedWithoutLookingAtTasks(t *testing.T) {
	h := excluding(t)
	h.add(2, "n/a")
	h.submit(0, 4)
	h.fail(h.offer()...)
	set := h.s.stages[0][0]
	line := set.index.indifferent
	set.index.indifferent = []int32{-1} // Looking at it would panic.
	h.launches()
	set.index.indifferent = line
}
