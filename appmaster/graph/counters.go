package graph

import (
	"fmt"
	"strings"
)

// Count adds n to one of the job's counters, if the task succeeds. It is not safe for
// concurrent use.
func (t *Task) Count(name string, n int64) {
	if t.Counters == nil {
		t.Counters = map[string]int64{}
	}
	t.Counters[name] += n
}

// CountApart returns what steps count, and leaves the task's counters as they were.
func (t *Task) CountApart(steps func() error) (map[string]int64, error) {
	outer := t.Counters
	defer func() { t.Counters = outer }()
	t.Counters = nil
	err := steps()
	return t.Counters, err
}

// The task that fills a cached partition may fail, and a lost partition is filled again.
// So its counts go into the report of every task that reads it, under names of the form
// NUL block NUL name, with the number of reads under NUL block. The driver divides.
const blockMark = "\x00"

func attribute(counted map[string]int64, block Block) map[string]int64 {
	attributed := map[string]int64{}
	reads := fmt.Sprint(blockMark, block)
	for name, n := range counted {
		if !strings.HasPrefix(name, blockMark) { // else it is that of a cache further up
			attributed[reads], name = 1, reads+blockMark+name
		}
		attributed[name] = n
	}
	return attributed
}

// settle counts each cached partition once.
func settle(reported map[string]int64) map[string]int64 {
	counters := map[string]int64{}
	for name, n := range reported {
		if rest, cached := strings.CutPrefix(name, blockMark); !cached {
			counters[name] += n
		} else if block, name, ok := strings.Cut(rest, blockMark); ok {
			counters[name] += n / max(reported[blockMark+block], 1)
		}
	}
	return counters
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
			return Counted[R]{result, settle(counting.counters)}, err
		},
	}
}

type countingRunner struct {
	Runner
	counters map[string]int64
}

func (r *countingRunner) RunPlan(plan *Plan, partitions []int) (Outcome, error) {
	outcome, err := r.Runner.RunPlan(plan, partitions)
	for name, n := range outcome.Counters {
		r.counters[name] += n
	}
	return outcome, err
}
