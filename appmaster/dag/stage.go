package dag

import (
	"fmt"
	"slices"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/appmaster/graph"
	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

// stage is the tasks that compute one node: to write a shuffle, or for a job's results.
type stage struct {
	id int
	*pipeline
	// shuffle is nil for a result stage.
	shuffle *graph.Shuffle
	parents []*stage
	// children holds the stages that read this one.
	children map[int]*stage
	// jobs holds the active jobs that include it.
	jobs map[int]*job

	// picked, if set, lists the partitions that are wanted, in rising order.
	picked []int32
	// bounds is set if small partitions were merged. Like the number of tasks, it is
	// settled at the first submission and holds for good.
	bounds  []int
	settled bool
	done    []bool
	missing int

	outputs []mapOutput
	sizes   []uint64
	results [][]byte
	// feed, if set, takes the place of results.
	feed     *feed
	counters counters
	// sideEffects says that its tasks reach the outside world, and cannot be rolled back.
	sideEffects bool
	// generation changes whenever a rerun may have changed what the stage yields.
	generation int
	// started says that tasks have been submitted since it was made or rolled back.
	started bool
	// delivered says that user code has seen results that rest on it.
	delivered bool

	attempts int
	// oldestValid is the first attempt whose tasks still count.
	oldestValid int
	// failures counts failed attempts in a row.
	failures int
	// suspects are the addresses that the first of those failures may have shared its cause with.
	suspects map[string]bool
	latest   attempt
	// set is the running attempt. While it waits to be resubmitted, unpark is set instead.
	set    *cm.TaskSet
	unpark func()
	// distrustCache is set once a task has needed a shuffle that lay behind a cached node.
	distrustCache bool
}

// attempt is what a submission was based on.
type attempt struct {
	// job is nil once the attempt has ended, since a retained stage must not pin its recipe.
	job   *job
	jobID int
	// epoch is the last task launched before it, so the last whose output it can read.
	epoch         cm.TaskID
	addresses     map[string]string
	cacheVersions map[graph.ID]int
	bytes         events.Bytes
	progress      *progress
}

func (st *stage) String() string { return fmt.Sprintf("stage %d (%s)", st.id, st.last.Name) }

func (st *stage) complete() bool { return st.missing == 0 }

// stored lists what the stage leaves on executors, or reads from their caches.
func (st *stage) stored() []graph.ID {
	var ids []graph.ID
	if st.shuffle != nil {
		ids = append(ids, st.shuffle.ID)
	}
	for _, node := range st.cachedNodes {
		ids = append(ids, node.ID)
	}
	return ids
}

func (st *stage) indexOf(partition int) int {
	if st.picked == nil {
		return partition
	}
	index, _ := slices.BinarySearch(st.picked, int32(partition))
	return index
}

func (st *stage) missingPartitions() []int32 {
	partitions := make([]int32, 0, st.missing)
	for index, done := range st.done {
		switch {
		case done:
		case st.picked != nil:
			partitions = append(partitions, st.picked[index])
		default:
			partitions = append(partitions, int32(index))
		}
	}
	return partitions
}

// settle fixes the number of tasks.
func (st *stage) settle(tasks int) {
	st.settled, st.missing, st.done = true, tasks, make([]bool, tasks)
	if st.shuffle != nil {
		st.outputs, st.sizes = make([]mapOutput, tasks), make([]uint64, st.shuffle.Partitions)
	} else if st.feed == nil {
		st.results = make([][]byte, tasks)
	}
}

// undo makes every task missing again. Fingerprints stay, to judge the rerun by.
func (st *stage) undo() {
	if st.settled {
		clear(st.done)
		clear(st.results)
		st.missing = len(st.done)
	}
}

func (s *Scheduler) newStage(last *graph.Node, shuffle *graph.Shuffle) *stage {
	st := &stage{pipeline: newPipeline(last), shuffle: shuffle, missing: last.Partitions, children: map[int]*stage{}, jobs: map[int]*job{}}
	for _, read := range st.reads {
		if parent := s.mapStage(read.Shuffle); !slices.Contains(st.parents, parent) {
			st.parents = append(st.parents, parent)
		}
	}
	st.id, st.generation = s.nextStage, s.newGeneration()
	s.nextStage++
	s.stages[st.id] = st
	for _, parent := range st.parents {
		parent.children[st.id] = st
	}
	for _, node := range st.cachedNodes {
		s.trackCache(node)
	}
	return st
}

func (s *Scheduler) mapStage(shuffle *graph.Shuffle) *stage {
	st := s.shuffles[shuffle.ID]
	if st == nil {
		st = s.newStage(shuffle.Parent, shuffle)
		s.shuffles[shuffle.ID] = st
		owner := s.instance(shuffle.ID.Instance())
		owner.stages = append(owner.stages, st)
		s.dependOn(owner, st.pipeline)
	}
	return st
}

func (s *Scheduler) newResultStage(j *job) *stage {
	st := s.newStage(j.Plan.Final, nil)
	st.sideEffects = j.Plan.SideEffects || j.Plan.Feed != nil
	if j.Plan.Feed != nil {
		st.feed, st.mergeable = &feed{Feed: j.Plan.Feed, deliver: j.Deliver}, false
	}
	switch {
	case j.Plan.Result == nil:
		st.settle(0)
	case j.Partitions != nil:
		st.picked = make([]int32, 0, len(j.Partitions))
		for _, p := range slices.Sorted(slices.Values(j.Partitions)) {
			st.picked = append(st.picked, int32(p))
		}
		st.settle(len(st.picked))
	}
	return st
}

func (s *Scheduler) forget(st *stage) {
	delete(s.stages, st.id)
	if st.shuffle != nil {
		delete(s.shuffles, st.shuffle.ID)
	}
	for _, parent := range st.parents {
		delete(parent.children, st.id)
	}
}

// counters holds each counter's value per task, so that a rerun replaces rather than adds.
type counters map[string][]int64

func (c *counters) set(index, tasks int, values map[string]int64) {
	for _, byTask := range *c {
		byTask[index] = 0
	}
	for name, value := range values {
		if *c == nil {
			*c = counters{}
		}
		if (*c)[name] == nil {
			(*c)[name] = make([]int64, tasks)
		}
		(*c)[name][index] = value
	}
}

func (c *counters) addTo(totals map[string]int64) {
	for name, byTask := range *c {
		for _, value := range byTask {
			totals[name] += value
		}
	}
}
