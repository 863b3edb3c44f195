package dag

import (
	"errors"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	"github.com/bobbin-cluster/bobbin/appmaster/internal/wire"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

func TestD1_ADiamondHasOneStagePerShuffleAndLaterJobsReuseIt(t *testing.T) {
	h := newHarness(t)
	top := h.shuffle(h.node("top", 2))
	first := h.run(h.node("bottom", 2, h.shuffle(h.node("left", 2, top)), h.shuffle(h.node("right", 2, top))))
	h.finish("top", "a", "b")
	for _, name := range []string{"left", "right", "bottom"} {
		h.finish(name, "b")
	}
	h.expect("submit top [0 1]", "submit left [0 1]", "submit right [0 1]", "submit bottom [0 1]")
	h.succeeded(first, "0@0", "1@0")

	h.run(h.node("again", 2, top))
	h.finish("again", "b")
	h.expect("submit again [0 1]")
	if skipped := h.events[len(h.events)-1].Job.Skipped; !slices.Equal(skipped, []int{0}) {
		t.Errorf("skipped stages %v, want the top one", skipped)
	}
	h.lose("a")
	h.run(h.node("once more", 2, top))
	h.expect("submit top [0]")
}

// The harness checks the tables after every test.
func TestD2_AJobOfNoPartitionsEndsAtOnce(t *testing.T) {
	h := newHarness(t)
	h.succeeded(h.run(h.node("none", 0, h.shuffle(h.node("map", 2)))))
	h.succeeded(h.run(h.node("some", 2), func(j *Job) { j.Partitions = []int{} }))
	h.expect()
	h.run(h.node("reduce", 2, h.shuffle(h.node("empty", 0))))
	h.expect("submit reduce [0 1]")
}

func sharedStage(t *testing.T) (h *harness, first, second *result) {
	t.Helper()
	h = newHarness(t)
	common := h.shuffle(h.node("common", 2))
	first = h.run(h.node("first", 2, common, h.shuffle(h.node("own", 2))))
	second = h.run(h.node("second", 2, common))
	h.expect("submit common [0 1]", "submit own [0 1]")
	return h, first, second
}

func TestD12_AFailedSharedStageFailsBothJobs(t *testing.T) {
	h, first, second := sharedStage(t)
	h.dag.TaskSetFailed(h.latest("common"), errors.New("bad code"))
	h.failed(first, "stage 0 (common): bad code")
	h.failed(second, "stage 0 (common): bad code")
	h.expect("cancel common", "cancel own")
}

func TestD12_ASharedStageRunsOnWhenOneJobIsCancelled(t *testing.T) {
	h, first, second := sharedStage(t)
	h.dag.CancelJob(first.id, errors.New("enough"))
	h.expect("cancel own")
	if len(h.discarded) > 0 {
		t.Errorf("instances %v were discarded under a running stage", h.discarded)
	}
	h.finish("common", "a")
	h.finish("second", "a")
	h.succeeded(second)
}

func TestCancelling(t *testing.T) {
	enough := errors.New("enough")
	for name, test := range map[string]struct {
		cancel func(*Scheduler)
		ended  []bool
	}{
		"job":   {func(s *Scheduler) { s.CancelJob(1, enough) }, []bool{false, true, false}},
		"group": {func(s *Scheduler) { s.CancelGroup("g", enough) }, []bool{true, true, false}},
		"stage": {func(s *Scheduler) { s.CancelStage(2, enough) }, []bool{false, false, true}},
		"all":   {func(s *Scheduler) { s.CancelAll(enough) }, []bool{true, true, true}},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			var jobs []*result
			for _, group := range []string{"g", "g", ""} {
				jobs = append(jobs, h.run(h.node("only", 1), func(j *Job) { j.Group = group }))
			}
			test.cancel(h.dag)
			for i, job := range jobs {
				if errors.Is(job.err, enough) != test.ended[i] {
					t.Errorf("job %d ended with %v", i, job.err)
				}
			}
		})
	}
}

func TestAMapStageJobRunsNoResultTask(t *testing.T) {
	h := newHarness(t)
	_, reduce := h.mapReduce()
	job := h.run(reduce, func(j *Job) { j.Plan.Result = nil })
	h.finish("map", "a")
	h.succeeded(job)
	h.expect("submit map [0 1]")
	h.run(reduce)
	h.expect("submit reduce [0 1]")
}

func TestPickedPartitionsComeBackInTheOrderAskedFor(t *testing.T) {
	h := newHarness(t)
	job := h.run(h.node("only", 5), func(j *Job) { j.Partitions = []int{3, 1} })
	h.expect("submit only [1 3]")
	h.finish("only", "a")
	h.succeeded(job, "3@0", "1@0")
	h.failed(h.run(h.node("only", 5), func(j *Job) { j.Partitions = []int{5} }), "no partition 5")
	h.failed(h.run(h.node("only", 5), func(j *Job) { j.Partitions = []int{1, 1} }), "twice")
}

func TestSmallPartitionsMergeOnceAndForAll(t *testing.T) {
	h := newHarness(t)
	shuffle := h.shuffle(h.node("map", 1))
	shuffle.Partitions = 5
	reduce := h.node("reduce", 5)
	reduce.Reads = []graph.Read{{Shuffle: shuffle, Mode: graph.ReadMergeable}}
	job := h.run(reduce)
	h.report(h.latest("map"), 0, "a", wire.Result{Output: graph.MapOutput{Sizes: []uint64{10, 10, 64 << 20, 10, 10}}})
	h.loseAndRetry("reduce", 0, "a")
	h.finish("map", "b")
	if bounds := h.work("reduce").Bounds; !slices.Equal(bounds, []int{0, 2, 3, 5}) {
		t.Fatalf("bounds %v", bounds)
	}
	h.finish("reduce", "b")
	h.succeeded(job, "0@1", "1@1", "2@1")
}

// cachedJob runs a job that leaves a node, fed by a shuffle on "m", cached on "a" and "b".
func cachedJob(t *testing.T) (*harness, *graph.Node) {
	t.Helper()
	h := newHarness(t)
	_, cached := h.mapReduce()
	cached.Cached = true
	user := h.node("user", 2)
	user.Narrow = []graph.Narrow{{Parent: cached}}
	h.run(user)
	h.finish("map", "m")
	for partition, on := range []string{"a", "b"} {
		h.report(h.latest("user"), partition, on, wire.Result{Cached: []graph.Block{{Node: cached.ID, Partition: partition}}})
	}
	h.lose("m")
	h.skip()
	return h, user
}

func TestCachedPartitionsAttractTasksAndHideTheirInputs(t *testing.T) {
	h, user := cachedJob(t)
	h.run(user)
	h.expect("submit user [0 1]")
	if at := h.latest("user").Locations(1); !reflect.DeepEqual(at, []cm.Location{{Host: "b", Executor: "b"}}) {
		t.Errorf("partition 1 prefers %v", at)
	}
	if !h.dag.HoldsData("a") || h.dag.HoldsData("m") {
		t.Error("only the executors with cached partitions hold data")
	}
	h.finish("user", "a", "b")
	h.lose("a")
	h.run(user)
	h.expect("submit map [0 1]")
}

func TestATaskThatMissesTheCacheGetsItsInputsBack(t *testing.T) {
	h, user := cachedJob(t)
	job := h.run(user)
	h.loseAndRetry("user", 0, "")
	h.finish("map", "a")
	h.expect("submit user [0 1]", "submit map [0 1]", "submit user [0 1]")
	h.finish("user", "a")
	h.succeeded(job)
}

func TestRollbackOutdatesCachedPartitions(t *testing.T) {
	h := newHarness(t)
	_, cached := h.mapReduce()
	cached.Cached = true
	h.run(cached)
	h.finish("map", "m")
	before := h.work("reduce").CacheVersions[cached.ID]
	h.report(h.latest("reduce"), 0, "a", wire.Result{Cached: []graph.Block{{Node: cached.ID}}})
	h.loseAndRetry("reduce", 1, "m")
	h.differ("map", 0, "a")
	h.differ("map", 1, "a")
	if h.work("reduce").CacheVersions[cached.ID] <= before || h.latest("reduce").Locations(0) != nil {
		t.Error("the cached partition is still taken as valid")
	}
	if n := h.count(events.StageRolledBack, true); n != 1 {
		t.Errorf("%d rollbacks, want 1", n)
	}
}

func TestReleaseWaitsForTheJobsThatUseAnInstance(t *testing.T) {
	h, _ := reducing(t, "a")
	h.dag.Release(shared)
	if slices.Contains(h.discarded, uint32(shared)) {
		t.Fatal("discarded under a running job")
	}
	h.finish("reduce", "a")
	if !slices.Contains(h.discarded, uint32(shared)) {
		t.Fatal("not discarded after the job")
	}
}

func TestARetainedStageDoesNotPinThePlanThatRanIt(t *testing.T) {
	h := newHarness(t)
	_, reduce := h.mapReduce()
	var plan weak.Pointer[graph.Plan]
	job := h.run(reduce, func(j *Job) { plan = weak.Make(j.Plan) })
	h.finish("map", "a")
	h.finish("reduce", "a")
	h.succeeded(job)
	if runtime.GC(); plan.Value() != nil || len(h.dag.shuffles) != 1 {
		t.Errorf("the plan is %p, with %d shuffles retained", plan.Value(), len(h.dag.shuffles))
	}
}
