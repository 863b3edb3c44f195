package tasks

import (
	"testing"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

func TestT1_AnOlderSetLaunchesNothingButIsFollowedToItsEnd(t *testing.T) {
	h := newHarness(t)
	h.add(1, "a")
	h.submit(0, 3)
	h.launches("0.0@a")
	h.submit(0, 0, func(set *cm.TaskSet) { set.Partitions = []int32{2} })
	h.launches()
	h.ok("0.0@a")
	h.launches("0.2@a")
	if len(h.ends) != 1 || h.ends[0].Set.Attempt != 0 || h.tasks["0.2@a"].Set.Attempt != 1 {
		t.Errorf("ends %v", h.ends)
	}
}

func TestT2_AZombiesEndLeavesTheLiveSetAlone(t *testing.T) {
	h := newHarness(t)
	h.add(1, "a", "b")
	h.submit(0, 2)
	h.launches("0.0@a", "0.1@b")
	h.report(protocol.Report_FETCH_FAILED, "0.0@a")
	h.launches()
	h.submit(0, 2)
	h.launches("0.0@a")
	h.fail("0.1@b")
	h.launches("0.1@b")
	h.ok("0.0@a", "0.1@b")
	h.expect("finished 0")
}

func TestT3_AZombiesSuccessIsDoneInTheLiveSet(t *testing.T) {
	h := newHarness(t)
	h.add(1, "a", "b")
	h.submit(0, 3)
	h.launches("0.0@a", "0.1@b")
	h.s.PartitionDone(0, 2)
	h.s.PartitionDone(0, 1)
	h.expect("kill 0.1@b")
	h.ok("0.0@a")
	h.expect("finished 0")
	h.launches()
}

func TestT4_OnlyOneTasksFailuresAddUp(t *testing.T) {
	h := newHarness(t)
	h.add(2, "a")
	h.submit(0, 2)
	for range 3 {
		h.fail(h.offer()...)
	}
	h.expect()
	h.offer()
	h.fail("0.1@a")
	h.expect("kill 0.0@a", "failed 0")
	h.failedWith("task 1 failed 4 times, last on a: it went wrong")
}

func TestT5_FaultsThatAreNotTheTasksAreNotCharged(t *testing.T) {
	h := newHarness(t, "task.max-failures=1")
	h.add(1, "a")
	h.submit(0, 1)
	h.launches("0.0@a")
	h.s.ExecutorLost("a", cm.Loss{Blameless: true, Node: "a"})
	h.add(1, "b")
	h.launches("0.0@b")
	h.s.KillTask(h.tasks["0.0@b"].ID, "by request")
	h.report(protocol.Report_KILLED, "0.0@b")
	h.launches("0.0@b")
	h.s.Decommission("b")
	h.s.ExecutorLost("b", cm.Loss{})
	h.add(1, "c")
	h.launches("0.0@c")
	h.report(protocol.Report_FETCH_FAILED, "0.0@c")
	h.expect("removed a", "kill 0.0@b")
}

func TestT6_TasksWaitBrieflyForTheCauseOfALoss(t *testing.T) {
	h := newHarness(t, "task.max-failures=1")
	h.add(1, "a", "b")
	h.submit(0, 1)
	h.launches("0.0@a")
	h.s.ExecutorDisconnected("a")
	h.launches()
	h.s.ExecutorLost("a", cm.Loss{Reason: "preempted", Blameless: true})
	h.launches("0.0@b")
	h.s.ExecutorDisconnected("b")
	h.Advance(lossReasonWait - 1)
	h.expect()
	h.Advance(1)
	h.failedWith("its executor was lost", "has not said why")
}

func TestT7_AFinishedPartitionCanBeRerun(t *testing.T) {
	h := newHarness(t)
	h.add(2, "a")
	h.submit(0, 2)
	h.offer()
	h.ok("0.0@a")
	h.s.Rerun(0, 0)
	h.ok("0.1@a")
	h.expect()
	h.launches("0.0@a")
	h.ok("0.0@a")
	h.expect("finished 0")
}

func TestT8_ASecondFinalStatusIsIgnored(t *testing.T) {
	h := newHarness(t)
	h.add(1, "a")
	h.submit(0, 3)
	h.launches("0.0@a")
	h.ok("0.0@a", "0.0@a")
	h.fail("0.0@a")
	h.launches("0.1@a")
	if len(h.ends) != 1 {
		t.Errorf("%d ends, want 1", len(h.ends))
	}
}

// Tasks are numbers, so the nearest thing to one that cannot be sent is one that no executor can run.
func TestT9_ASetThatCanNeverRunAbortsAlone(t *testing.T) {
	h := newHarness(t)
	h.add(4, "a")
	h.submit(0, 1, func(set *cm.TaskSet) { set.Cores = 5 })
	h.failedWith("needs 5 cores, but an executor has 4")
	h.submit(1, 1, func(set *cm.TaskSet) { set.Resources = map[string]int{"fpga": 1} })
	h.failedWith("needs 1 fpga, but an executor has 0")
	h.submit(2, 1)
	h.launches("2.0@a")
	h.report(protocol.Report_FAILED_PERMANENTLY, "2.0@a")
	h.expect("failed 0", "failed 1", "failed 2")
}

func TestT10_TasksNeedAllTheirCoresAndResources(t *testing.T) {
	h := newHarness(t)
	h.add(1, "a", "b")
	h.submit(0, 1, func(set *cm.TaskSet) { set.Cores = 2 })
	h.launches()
	h.s.Cancel(0, "")
	h.add(4, "c")
	h.submit(1, 9, func(set *cm.TaskSet) { set.Resources = map[string]int{"gpu": 1} })
	if got := h.offer("c"); len(got) != 2 {
		t.Errorf("launched %q on 2 GPUs", got)
	}
}

func TestT10_EqualOffersTakeTurns(t *testing.T) {
	h := newHarness(t)
	h.add(4, "a", "b")
	for stage, want := range []string{"0.0@a", "1.0@b", "2.0@a"} {
		h.submit(stage, 1)
		h.launches(want)
		h.ok(want)
	}
}

func TestT16_ResultsOverTheLimitAbort(t *testing.T) {
	h := newHarness(t, "driver.max-result-size=1k")
	h.add(3, "a")
	h.submit(0, 3, func(set *cm.TaskSet) { set.Collects = true })
	h.offer()
	h.send("0.0@a", &protocol.Report{Data: make([]byte, 600)})
	if h.s.ReserveResult(h.tasks["0.1@a"].ID, 600) {
		t.Error("room was made for a result over the limit")
	}
	h.expect("kill 0.1@a", "kill 0.2@a", "failed 0")
	h.failedWith("1 KiB", "driver.max-result-size")
}

func speculating(t *testing.T, adjust ...func(*cm.TaskSet)) *harness {
	t.Helper()
	h := newHarness(t, "speculation.enabled=true", "speculation.quantile=0.5", "task.max-failures=1")
	h.add(2, "n/a")
	h.submit(0, 2, adjust...)
	h.offer()
	h.ok("0.0@n/a")
	h.add(2, "m/b")
	h.Advance(3 * longTask)
	h.launches()
	h.Advance(reviewInterval)
	return h
}

func TestT14_AStragglerGetsOneCopyOnAnotherNode(t *testing.T) {
	h := speculating(t)
	h.launches("0.1@m/b")
	h.add(1, "k/c")
	h.Advance(time.Minute)
	h.launches()
	h.ok("0.1@m/b")
	h.expect("kill 0.1@n/a", "finished 0")
	if !h.tasks["0.1@m/b"].Speculative {
		t.Error("the copy is not marked")
	}
}

func TestT14_SideEffectsAreNeverSpeculated(t *testing.T) {
	speculating(t, func(set *cm.TaskSet) { set.SideEffects = true }).launches()
}

func TestT15_TheLosingCopyIsNeitherRerunNorCharged(t *testing.T) {
	h := speculating(t)
	h.launches("0.1@m/b")
	h.ok("0.1@n/a")
	h.s.ExecutorLost("m/b", cm.Loss{Reason: "it died"})
	h.launches()
	h.expect("kill 0.1@m/b", "finished 0")
}

func barrier(set *cm.TaskSet) { set.Barrier = true }

func TestBarrierTasksStartTogetherAndAreNotStarved(t *testing.T) {
	h := newHarness(t)
	h.add(1, "a", "b")
	h.submit(1, 9)
	h.launches("1.0@a", "1.1@b")
	h.submit(0, 2, barrier)
	h.ok("1.0@a")
	h.launches()
	h.ok("1.1@b")
	h.launches("0.0@a", "0.1@b")
	h.send("0.1@b", &protocol.Report{Kind: protocol.Report_ASK_BARRIER, Data: []byte("y")})
	h.expect()
	h.send("0.0@a", &protocol.Report{Kind: protocol.Report_ASK_BARRIER, Data: []byte("x")})
	h.expect("grant 0.0@a [x y]", "grant 0.1@b [x y]")
	h.fail("0.0@a")
	h.expect("kill 0.1@b")
}

func TestBarriersNeverHang(t *testing.T) {
	h := newHarness(t)
	h.add(2, "a")
	h.submit(0, 17, barrier)
	h.failedWith("17 tasks must all run at once", "at most 16")
	h.submit(1, 3, barrier)
	h.Advance(h.config.Tasks.UnschedulableTimeout + time.Second)
	h.failedWith("3 tasks must all run at once, and the executors hold 2")
	h.submit(2, 2, barrier)
	h.offer()
	h.report(protocol.Report_ASK_BARRIER, "2.0@a")
	h.ok("2.1@a")
	h.failedWith("every task must call Barrier")
}

func TestA4_RerunsAndCopiesCountAsNeed(t *testing.T) {
	h := speculating(t)
	h.capacity.Cores = 1
	if demand := h.s.Demand(); demand.Executors != 2 || !demand.Backlog {
		t.Errorf("with a copy to start: %+v", demand)
	}
	h.s.Rerun(0, 0)
	if demand := h.s.Demand(); demand.Executors != 3 {
		t.Errorf("with a rerun as well: %+v", demand)
	}
}
