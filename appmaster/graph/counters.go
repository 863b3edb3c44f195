package graph

// Count adds n to one of the job's counters, if the task succeeds. It is not safe for
// concurrent use.
func (t *Task) Count(name string, n int64) {
	if t.Counters == nil {
		t.Counters = map[string]int64{}
	}
	t.Counters[name] += n
}

// Rehearse runs steps that a later stage will run again, as a sort does to sample its
// input. So that nothing counts twice, it keeps only what they count on the way into the cache.
func (t *Task) Rehearse(steps func() error) (err error) {
	var cached map[string]int64
	t.countApart(func() {
		err = steps()
		cached = t.cachedCounters
	})
	t.Counters = addCounters(t.Counters, cached)
	return err
}

// countApart returns what f counts, and leaves the task's counters as they were.
func (t *Task) countApart(f func()) map[string]int64 {
	counters, cached := t.Counters, t.cachedCounters
	defer func() { t.Counters, t.cachedCounters = counters, cached }()
	t.Counters, t.cachedCounters = nil, nil
	f()
	return t.Counters
}

func addCounters(sum, more map[string]int64) map[string]int64 {
	if sum == nil && len(more) > 0 {
		sum = map[string]int64{}
	}
	for name, n := range more {
		sum[name] += n
	}
	return sum
}

// Counted is a job's result with its counters.
type Counted[R any] struct {
	Result   R
	Counters map[string]int64
}

// WithCounters makes an action return the job's counters too.
func WithCounters[R any](action Action[R]) Action[Counted[R]] {
	return Action[Counted[R]]{
		Final: action.Final, Task: action.Task, SideEffects: action.SideEffects,
		Drive: func(runner Runner, plan *Plan) (Counted[R], error) {
			counting := &countingRunner{runner, map[string]int64{}}
			result, err := action.Drive(counting, plan)
			return Counted[R]{result, counting.counters}, err
		},
	}
}

type countingRunner struct {
	Runner
	counters map[string]int64
}

func (r *countingRunner) RunPlan(plan *Plan, partitions []int) (Outcome, error) {
	outcome, err := r.Runner.RunPlan(plan, partitions)
	addCounters(r.counters, outcome.Counters)
	return outcome, err
}
