package dag

import (
	"errors"
	"testing"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/wire"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
)

// reducing starts the usual job, and finishes its maps on the given executors.
func reducing(t *testing.T, on ...string) (*harness, *result) {
	t.Helper()
	h := newHarness(t)
	_, reduce := h.mapReduce()
	job := h.run(reduce)
	h.finish("map", on...)
	h.expect("submit map [0 1]", "submit reduce [0 1]")
	return h, job
}

func TestD3_FetchFailureDropsAllOfTheExecutorsOutputs(t *testing.T) {
	h := newHarness(t)
	job := h.run(h.node("reduce", 2, h.shuffle(h.node("left", 2)), h.shuffle(h.node("right", 2))))
	h.finish("left", "a", "b")
	h.finish("right", "b", "a")
	h.ok("reduce", 0, "b")
	h.skip()
	h.loseAndRetry("reduce", 1, "a")
	h.expect("submit left [0]", "submit right [1]")
	h.finish("left", "b")
	h.finish("right", "b")
	h.expect("submit reduce [1]")
	h.finish("reduce", "b")
	h.succeeded(job, "0@0", "1@1")
}

func TestD4_ManyFetchFailuresAreOneStageFailure(t *testing.T) {
	h, _ := reducing(t, "a", "b")
	h.cannotFetch(h.latest("reduce"), 0, "a")
	h.cannotFetch(h.latest("reduce"), 1, "b")
	h.expect()
	h.Advance(gatherFailures)
	h.expect("submit map [0 1]")
	if n := h.count(events.StageEnded, true); n != 1 {
		t.Errorf("%d stage failures, want 1", n)
	}
}

func TestD5_FetchFailureDuringARerunStartsNoSecondAttempt(t *testing.T) {
	h, _ := reducing(t, "a", "b")
	h.loseAndRetry("reduce", 0, "a")
	h.expect("submit map [0]")
	h.loseAndRetry("reduce", 1, "b")
	h.expect("rerun map 1" /* not in that attempt, so it follows */)
	h.finish("map", "c")
	h.expect("submit map [1]")
}

func TestD6_FetchFailureOfAnOlderAttemptIsIgnored(t *testing.T) {
	h, job := reducing(t, "a", "b")
	old := h.latest("reduce")
	h.loseAndRetry("reduce", 0, "a")
	h.finish("map", "c")
	h.expect("submit map [0]", "submit reduce [0 1]")
	h.cannotFetch(old, 1, "b")
	h.Advance(gatherFailures)
	h.expect()
	h.finish("reduce", "c")
	h.succeeded(job)
}

func TestD7_FourFailedAttemptsInARowAbort(t *testing.T) {
	h, job := reducing(t, "a")
	for range maxConsecutiveAttempts - 1 {
		h.loseAndRetry("reduce", 0, "a")
		h.finish("map", "a")
	}
	if job.ended {
		t.Fatal("the job ended early")
	}
	h.loseAndRetry("reduce", 0, "a")
	h.failed(job, "stage 1 (reduce)", "4 attempts in a row", "it went wrong")
}

func TestD7_TheCountIsPerStageAndASuccessResetsIt(t *testing.T) {
	h := newHarness(t)
	job := h.run(h.node("last", 2, h.shuffle(h.node("middle", 2, h.shuffle(h.node("first", 2))))))
	h.finish("first", "a")
	for range 3 {
		for range maxConsecutiveAttempts - 1 {
			h.loseAndRetry("middle", 0, "a")
			h.finish("first", "a")
		}
		h.finish("middle", "b")
		h.loseAndRetry("last", 0, "b")
	}
	h.finish("middle", "b")
	h.finish("last", "b")
	h.succeeded(job)
}

func TestD8_SuccessFromBeforeTheLossIsNotRegistered(t *testing.T) {
	h := newHarness(t)
	_, reduce := h.mapReduce()
	h.run(reduce)
	h.lose("a")
	h.ok("map", 0, "a")
	h.ok("map", 1, "b")
	h.expect("submit map [0 1]", "rerun map 0")
	h.launched[h.latest("map")] = h.lastTask + 1
	h.ok("map", 0, "a")
	h.expect("submit reduce [0 1]")
}

func TestD9_AStageWithADroppedOutputIsResubmitted(t *testing.T) {
	h := newHarness(t)
	_, reduce := h.mapReduce()
	h.run(reduce)
	h.lose("a")
	h.finish("map", "b", "a")
	h.expect("submit map [0 1]", "rerun map 1", "submit map [1]")
}

func TestD10_OldAndNewAttemptsCompleteAStageTogether(t *testing.T) {
	h := newHarness(t)
	h.run(h.node("last", 2, h.shuffle(h.node("middle", 2, h.shuffle(h.node("first", 2))))))
	h.finish("first", "a", "b")
	old := h.latest("middle")
	h.loseAndRetry("middle", 0, "a")
	h.finish("first", "b")
	h.skip()
	h.report(old, 1, "b", wire.Result{})
	h.expect("done middle 1")
	h.finish("middle", "b")
	h.expect("submit last [0 1]")
}

func TestD11_OutputsThatANodeServesOutliveTheirExecutor(t *testing.T) {
	h, job := reducing(t, "n/a", "m/b")
	h.lose("n/a")
	h.Advance(gatherFailures)
	h.expect()
	old := h.latest("reduce")
	h.loseAndRetry("reduce", 0, "n/a")
	h.expect("submit map [0]")
	h.ok("map", 0, "n/c")
	h.cannotFetch(old, 1, "n/a")
	h.Advance(gatherFailures)
	h.expect("submit reduce [0 1]")
	h.finish("reduce", "m/b")
	h.succeeded(job)
}

func TestRemovedWorkerTakesItsOutputsWithIt(t *testing.T) {
	h := newHarness(t)
	_, reduce := h.mapReduce()
	h.run(reduce)
	h.ok("map", 0, "n/a")
	h.lose("n/a")
	h.expect("submit map [0 1]")
	h.dag.WorkerRemoved("n")
	h.expect("rerun map 0")
}

func TestT7_FinishedMapsOfALostExecutorRerun(t *testing.T) {
	h := newHarness(t)
	h.run(h.node("reduce", 2, h.shuffle(h.node("map", 3))))
	h.ok("map", 0, "a")
	h.ok("map", 1, "b")
	h.ok("map", 1, "a") // A losing copy.
	h.skip()
	h.lose("a")
	h.expect("rerun map 0")
}

func TestD13_AnUnrepeatableStageRerunsWholeWithItsReaders(t *testing.T) {
	h := newHarness(t)
	first := h.node("first", 2)
	first.Unrepeatable = true
	job := h.run(h.node("last", 2, h.shuffle(h.node("middle", 2, h.shuffle(first)))))
	h.finish("first", "a", "b")
	h.finish("middle", "a", "b")
	h.ok("last", 0, "b")
	h.skip()
	h.loseAndRetry("last", 1, "a")
	h.finish("first", "b")
	h.finish("middle", "b")
	h.expect("cancel last", "submit first [0 1]", "submit middle [0 1]", "submit last [0 1]")
	h.finish("last", "b")
	h.succeeded(job, "0@1", "1@1")
}

func TestD14_TasksWithSideEffectsAreNotRolledBack(t *testing.T) {
	h := newHarness(t)
	_, reduce := h.mapReduce()
	job := h.run(reduce, func(j *Job) { j.Plan.SideEffects = true })
	h.finish("map", "a", "b")
	h.ok("reduce", 0, "b")
	h.loseAndRetry("reduce", 1, "a")
	h.differ("map", 0, "b")
	h.failed(job, "side effects", "a rerun of stage 0 (map) gave different records")
}

func TestD14_ResultsThatTheProgramHasSeenAreNeverContradicted(t *testing.T) {
	h := newHarness(t)
	_, reduce := h.mapReduce()
	h.run(reduce)
	h.finish("map", "a", "b")
	h.finish("reduce", "b")
	h.lose("a")
	second := h.run(reduce)
	h.differ("map", 0, "b")
	if !errors.Is(second.err, errAlreadySeen) {
		t.Fatalf("the second job ended with %v", second.err)
	}
	third := h.run(reduce)
	h.finish("reduce", "b")
	h.succeeded(third)
}

func TestD15_AnUnrepeatableSiblingOnTheSameExecutorRerunsWhole(t *testing.T) {
	h := newHarness(t)
	random := h.node("random", 2)
	random.Unrepeatable = true
	job := h.run(h.node("join", 2, h.shuffle(h.node("steady", 2)), h.shuffle(random)))
	h.finish("steady", "a", "b")
	h.finish("random", "a", "b")
	h.ok("join", 0, "b")
	h.skip()
	h.loseAndRetry("join", 1, "a")
	h.expect("submit steady [0]", "cancel join", "submit random [0 1]")
	h.finish("steady", "b")
	h.finish("random", "b")
	h.finish("join", "b")
	h.succeeded(job, "0@1", "1@1")
}

func TestD16_ADifferentFingerprintRollsReadersBack(t *testing.T) {
	h, job := reducing(t, "a", "b")
	old, generation := h.latest("reduce"), h.work("reduce").Inputs
	h.ok("reduce", 0, "b")
	h.loseAndRetry("reduce", 1, "a")
	h.differ("map", 0, "b")
	h.expect("submit map [0]", "cancel reduce", "submit reduce [0 1]")
	for id, input := range h.work("reduce").Inputs {
		if input.Generation == generation[id].Generation {
			t.Error("the shuffle kept its generation")
		}
	}
	h.report(old, 1, "b", wire.Result{})
	h.finish("reduce", "b")
	h.succeeded(job, "0@1", "1@1")
}

// Order of arrival shows only in the fingerprints of the stage after the shuffle.
func TestD17_RollbackReachesEveryDescendantOfAnOrderDependentStage(t *testing.T) {
	h := newHarness(t)
	dealt := h.shuffle(h.node("deal", 2, h.shuffle(h.node("source", 2))))
	far := h.shuffle(h.node("far", 2, h.shuffle(h.node("near", 2, dealt))))
	job := h.run(h.node("last", 2, far, dealt))
	h.finish("source", "b")
	h.finish("deal", "a", "b")
	h.finish("near", "b")
	h.finish("far", "b")
	h.loseAndRetry("last", 0, "a")
	h.skip()
	h.differ("deal", 0, "b")
	h.finish("near", "b")
	h.finish("far", "b")
	h.expect("cancel last", "submit near [0 1]", "submit far [0 1]", "submit last [0 1]")
	h.finish("last", "b")
	h.succeeded(job)
}

func TestD18_ADuplicateSuccessCountsOnce(t *testing.T) {
	h := newHarness(t)
	_, reduce := h.mapReduce()
	job := h.run(reduce)
	counted := wire.Result{Counters: map[string]int64{"rows": 5}}
	for _, partition := range []int{0, 1, 1} {
		h.report(h.latest("map"), partition, "a", counted)
	}
	h.loseAndRetry("reduce", 0, "a")
	for _, name := range []string{"map", "reduce"} {
		for _, partition := range []int{0, 0, 1} {
			h.report(h.latest(name), partition, "b", counted)
		}
	}
	h.succeeded(job)
	if rows, ends := job.outcome.Counters["rows"], h.count(events.TaskEnded, false); rows != 20 || ends != 9 {
		t.Errorf("%d rows from %d events, want 20 from 9", rows, ends)
	}
}

func TestD19_OneFailureRerunsABarrierStageOnce(t *testing.T) {
	h := newHarness(t)
	gang := h.node("gang", 3)
	gang.Barrier = true
	h.run(h.node("reduce", 2, h.shuffle(gang)))
	old := h.latest("gang")
	h.ok("gang", 0, "a")
	h.end(old, 1, "a", protocol.Report_FAILED, nil)
	h.Advance(gatherFailures)
	h.expect("submit gang [0 1 2]", "cancel gang", "submit gang [0 1 2]")
	h.end(old, 2, "a", protocol.Report_KILLED, nil)
	h.report(old, 2, "a", wire.Result{})
	h.Advance(gatherFailures)
	h.ok("gang", 0, "a")
	h.ok("gang", 1, "a")
	h.expect()
	h.ok("gang", 2, "a")
	h.expect("submit reduce [0 1]")
}

func TestD20_CancellingAParkedJobIsFinal(t *testing.T) {
	h, job := reducing(t, "a")
	h.cannotFetch(h.latest("reduce"), 0, "a")
	h.dag.CancelJob(job.id, errors.New("enough"))
	h.failed(job, "enough")
	h.Advance(gatherFailures)
	h.expect("cancel reduce")
}

func TestReleasedAncestorsAreCheckedIfTheyRunAgain(t *testing.T) {
	h := newHarness(t)
	const base graph.Instance = 100
	h.dag.Retain(base)
	random := &graph.Shuffle{ID: graph.NewID(base, 1), Parent: h.node("random", 2), Partitions: 2}
	last := h.node("last", 2, h.shuffle(h.node("kept", 2, random)))
	h.run(last)
	for _, name := range []string{"random", "kept", "last"} {
		h.finish(name, "a", "b")
	}
	h.dag.Release(base)
	h.lose("a")
	h.skip()
	job := h.run(last)
	h.expect("submit random [0 1]")
	h.differ("random", 1, "b")
	h.failed(job, "already seen")
}

func TestANodeThatLosesOutputsTwiceHasItsExecutorsReplaced(t *testing.T) {
	h, job := reducing(t, "n/a", "m/b")
	for _, name := range []string{"n/a", "m/b", "n/c"} {
		h.dag.ExecutorAdded(*executorNamed(name))
	}
	h.loseAndRetry("reduce", 0, "n/a")
	h.finish("map", "n/c")
	h.expect("submit map [0]", "submit reduce [0 1]")
	h.loseAndRetry("reduce", 0, "n/c")
	h.expect("replace n/a", "replace n/c", "submit map [0]")
	h.finish("map", "m/b")
	h.finish("reduce", "m/b")
	h.succeeded(job)
}

func TestOutputsLostTogetherAtManyAddressesCostOneAttempt(t *testing.T) {
	h, executors := newHarness(t), []string{"a", "b", "c", "d", "e", "f"}
	job := h.run(h.node("reduce", 2, h.shuffle(h.node("map", len(executors)))))
	h.finish("map", executors...)
	for _, lost := range executors {
		h.loseAndRetry("reduce", 0, lost)
		h.finish("map", "z")
	}
	h.finish("reduce", "z")
	h.succeeded(job)
}
