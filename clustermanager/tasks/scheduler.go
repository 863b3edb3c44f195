// Package tasks is the task scheduler that the built-in cluster managers share: task
// sets, pools, locality, launching ahead, speculation, exclusion and commit rights.
//
// It is a plain state machine. It has no goroutine or lock, takes its time from the
// clock that it is given, and acts only through its events and its backend.
package tasks

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
	"github.com/bobbin-cluster/bobbin/clustermanager/protocol"
	"github.com/bobbin-cluster/bobbin/internal/units"
)

const (
	defaultMaxFailures = 4
	// reviewInterval paces the checks that depend on time alone.
	reviewInterval = 100 * time.Millisecond
)

// Host is the part of a [cm.Driver] that the scheduler uses.
type Host interface {
	cm.Clock
	cm.Events
	Config() *cm.Config
}

// Options is what differs between cluster managers.
type Options struct {
	// MaxFailures applies unless task.max-failures is set. Zero means 4.
	MaxFailures int
	// RackOf, if set, makes the scheduler rack-aware. It returns "" for an unknown host.
	RackOf func(host string) string
}

// Scheduler implements [cm.TaskScheduler].
type Scheduler struct {
	host    Host
	config  *cm.Config
	options Options
	backend cm.SchedulerBackend

	root  *pool
	pools map[string]*pool
	// stages holds each stage's sets, oldest first. Only the last can be live.
	stages    map[int][]*set
	attempts  map[cm.TaskID]*attempt
	executors map[cm.ExecutorID]*executor
	// committers holds the attempt that may publish each partition.
	committers map[commitKey]*attempt
	caps       map[string]*taskCap
	health     health

	lastTask cm.TaskID
	// turn rotates the executor that is tried first.
	turn      int
	reviewing bool
}

var _ cm.TaskScheduler = (*Scheduler)(nil)

// New returns a scheduler that is ready for Initialize.
func New(host Host, options Options) *Scheduler {
	config := host.Config()
	options.MaxFailures = cmp.Or(config.Tasks.MaxFailures, options.MaxFailures, defaultMaxFailures)
	return &Scheduler{
		host: host, config: config, options: options,
		stages:     map[int][]*set{},
		attempts:   map[cm.TaskID]*attempt{},
		executors:  map[cm.ExecutorID]*executor{},
		committers: map[commitKey]*attempt{},
		caps:       map[string]*taskCap{},
		health:     newHealth(config.Exclude.Timeout),
	}
}

// Initialize sets the backend and builds the pools.
func (s *Scheduler) Initialize(backend cm.SchedulerBackend) error {
	s.backend = backend
	s.buildPools()
	return nil
}

// Submit starts a stage attempt. Its earlier ones launch nothing more.
func (s *Scheduler) Submit(spec *cm.TaskSet) {
	for _, older := range slices.Clone(s.stages[spec.Stage]) {
		s.retire(older)
	}
	if err := fits(spec, s.backend.Capacity()); err != nil {
		s.host.TaskSetFailed(spec, err)
		return
	}
	set := newSet(spec, s.options.RackOf)
	s.stages[spec.Stage] = append(s.stages[spec.Stage], set)
	s.poolFor(spec.Pool).add(set)
	s.joinCaps(set)
	s.finishIfDone(set)
	s.backend.ReviveOffers()
	s.scheduleReview()
}

// Cancel kills the tasks of every attempt of a stage.
func (s *Scheduler) Cancel(stage int, reason string) {
	for _, set := range slices.Clone(s.stages[stage]) {
		s.stop(set, reason)
	}
}

// PartitionDone says that an earlier attempt has supplied a partition.
func (s *Scheduler) PartitionDone(stage, partition int) {
	if set, index, ok := s.locate(stage, partition); ok && !set.slots[index].done {
		s.complete(set, index)
		s.finishIfDone(set)
	}
}

// Rerun makes a finished partition of a running set pending again.
func (s *Scheduler) Rerun(stage, partition int) {
	if set, index, ok := s.locate(stage, partition); ok && set.slots[index].done && !set.Barrier {
		set.slots[index].done = false
		set.done--
		s.requeue(set, index)
	}
}

// LastTask returns the highest id given out.
func (s *Scheduler) LastTask() cm.TaskID { return s.lastTask }

// KillTask ends one running task, which is then tried again, uncharged.
func (s *Scheduler) KillTask(id cm.TaskID, reason string) bool {
	a := s.attempts[id]
	if a != nil {
		s.sendKill(a, reason)
	}
	return a != nil
}

// Running counts a stage's tasks that hold cores.
func (s *Scheduler) Running(stage int) (n int) {
	for _, set := range s.stages[stage] {
		n += set.running
	}
	return n
}

// locate finds a partition in its stage's live set.
func (s *Scheduler) locate(stage, partition int) (set *set, index int32, ok bool) {
	sets := s.stages[stage]
	if len(sets) == 0 || sets[len(sets)-1].zombie {
		return nil, 0, false
	}
	set = sets[len(sets)-1]
	i, ok := slices.BinarySearch(set.Partitions, int32(partition))
	return set, int32(i), ok
}

func (s *Scheduler) requeue(set *set, index int32) {
	if slot := set.slots[index]; !set.zombie && !slot.done && !slot.pending && slot.copies == 0 {
		set.makePending(index)
		s.backend.ReviveOffers()
	}
}

// complete marks a partition done and gives up on its other copies.
func (s *Scheduler) complete(set *set, index int32) {
	set.claim(index)
	set.slots[index].done = true
	set.done++
	if set.Independent {
		delete(set.failures.byTask, index)
	}
	if set.slots[index].copies > 0 {
		for _, a := range s.attemptsWhere(func(a *attempt) bool { return a.set == set && a.index == index }) {
			s.abandon(a, "another copy succeeded")
		}
	}
}

func (s *Scheduler) finishIfDone(set *set) {
	if !set.zombie && set.done == len(set.slots) {
		if s.config.Exclude.Enabled {
			s.health.charge(set.failures.all, s.host.Now())
		}
		s.retire(set)
		s.host.TaskSetFinished(set.TaskSet)
	}
}

// retire makes a set a zombie, which is forgotten once its last task has ended.
func (s *Scheduler) retire(set *set) {
	if !set.zombie {
		set.zombie = true
		set.pool.remove(set)
		s.recall(s.attemptsOf(set))
	}
	if set.assigned > 0 {
		return
	}
	s.leaveCaps(set)
	s.stages[set.Stage] = without(s.stages[set.Stage], set)
	if len(s.stages[set.Stage]) == 0 {
		delete(s.stages, set.Stage)
	}
}

// stop retires a set and kills its tasks.
func (s *Scheduler) stop(set *set, reason string) {
	for _, a := range s.attemptsOf(set) {
		s.abandon(a, reason)
	}
	s.retire(set)
	s.backend.ReviveOffers()
}

func (s *Scheduler) abort(set *set, cause error) {
	s.stop(set, "its stage failed")
	s.host.TaskSetFailed(set.TaskSet, cause)
}

// abandon kills an attempt whose outcome no longer matters.
func (s *Scheduler) abandon(a *attempt, reason string) {
	if a.abandoned == "" {
		a.abandoned = reason
		a.set.slots[a.index].copies--
		s.sendKill(a, reason)
	}
}

func (s *Scheduler) sendKill(a *attempt, reason string) {
	s.backend.Send(a.Executor.ID, &protocol.Order{Order: &protocol.Order_Kill{
		Kill: &protocol.Kill{Task: int64(a.ID), Reason: reason},
	}})
}

func (s *Scheduler) attemptsOf(set *set) []*attempt {
	if set.assigned == 0 {
		return nil
	}
	return s.attemptsWhere(func(a *attempt) bool { return a.set == set })
}

// attemptsWhere returns attempts in launch order, so that map order never shows.
func (s *Scheduler) attemptsWhere(match func(*attempt) bool) []*attempt {
	var found []*attempt
	for _, a := range s.attempts {
		if match(a) {
			found = append(found, a)
		}
	}
	slices.SortFunc(found, func(a, b *attempt) int { return cmp.Compare(a.ID, b.ID) })
	return found
}

func (s *Scheduler) scheduleReview() {
	if !s.reviewing && len(s.stages) > 0 {
		s.reviewing = true
		s.host.After(reviewInterval, s.review)
	}
}

func (s *Scheduler) review() {
	s.reviewing = false
	now := s.host.Now()
	s.recallStale(now)
	if s.config.Speculate.Enabled {
		s.findStragglers(now)
	}
	for _, set := range slices.Collect(s.root.inOrder) { // A check may take its set out.
		s.checkSchedulable(set, now)
	}
	s.backend.ReviveOffers()
	s.scheduleReview()
}

// fits refuses a set that the application's executors could never run.
func fits(spec *cm.TaskSet, capacity cm.Capacity) error {
	if spec.Cores > capacity.Cores {
		return fmt.Errorf("each task needs %d cores, but an executor has %d (see --executor-cores, or N in local[N])", spec.Cores, capacity.Cores)
	}
	if spec.MemoryBytes > capacity.MemoryBytes {
		return fmt.Errorf("each task needs %s of memory, but an executor has %s (see --executor-memory)",
			units.FormatSize(spec.MemoryBytes), units.FormatSize(capacity.MemoryBytes))
	}
	for _, c := range spec.Caps {
		if c.Tasks < 1 || spec.Barrier {
			return fmt.Errorf("the cap %q must be at least 1 task, and cannot apply to a barrier stage", c.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Resources)) {
		if need, have := spec.Resources[name], capacity.Resources[name]; need > have {
			return fmt.Errorf("each task needs %d %s, but an executor has %d (see --conf executor.resource.%s)", need, name, have, name)
		}
	}
	if most := tasksThatFit(spec, capacity.Cores, capacity.MemoryBytes, capacity.Resources) * capacity.Most; spec.Barrier && len(spec.Partitions) > most {
		return fmt.Errorf("its %d tasks must all run at once, but the application can run at most %d", len(spec.Partitions), most)
	}
	return nil
}

// tasksThatFit counts how many of a set's tasks the given room holds.
func tasksThatFit(spec *cm.TaskSet, cores int, memoryBytes int64, resources map[string]int) int {
	n := cores / spec.Cores
	if spec.MemoryBytes > 0 {
		n = min(n, int(memoryBytes/spec.MemoryBytes))
	}
	for name, need := range spec.Resources {
		if need > 0 {
			n = min(n, resources[name]/need)
		}
	}
	return n
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}
