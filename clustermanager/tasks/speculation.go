package tasks

import (
	"slices"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

// sampleSize bounds the run times from which the median is taken.
const sampleSize = 1024

// runTimes summarises how long a set's successful tasks took.
type runTimes struct {
	count int
	// mean leans towards recent tasks.
	mean   time.Duration
	recent []time.Duration
}

func (t *runTimes) add(d time.Duration, sample bool) {
	t.count++
	t.mean += (d - t.mean) / time.Duration(min(t.count, 8))
	if !sample {
		return
	}
	if len(t.recent) < sampleSize {
		t.recent = append(t.recent, d)
	} else {
		t.recent[t.count%sampleSize] = d
	}
}

func (t *runTimes) median() time.Duration {
	return slices.Sorted(slices.Values(t.recent))[len(t.recent)/2]
}

// findStragglers marks the tasks that deserve a second copy.
func (s *Scheduler) findStragglers(now time.Time) {
	rules := s.config.Speculate
	limits := map[*set]time.Duration{}
	for _, sets := range s.stages {
		set := sets[len(sets)-1]
		set.stragglers = nil
		enough := max(1, int(rules.Quantile*float64(len(set.slots))))
		if !set.zombie && !set.Barrier && !set.SideEffects && set.runTimes.count > 0 && set.done >= enough {
			limits[set] = max(rules.MinRunTime, time.Duration(rules.Multiplier*float64(set.runTimes.median())))
		}
	}
	for _, a := range s.attemptsWhere(func(a *attempt) bool {
		limit, ok := limits[a.set]
		return ok && !a.queued && a.abandoned == "" && now.Sub(a.since) > limit &&
			a.set.slots[a.index].copies == 1 && s.committers[a.commitKey()] == nil
	}) {
		a.set.stragglers = append(a.set.stragglers, a)
	}
}

// launchCopy starts a second copy of a straggler from another node, if there is one.
func (r *round) launchCopy(set *set, e *executor) bool {
	if e.room(set) == 0 || set.allowance(nil) == 0 || r.excluded(set, e) {
		return false
	}
	i := slices.IndexFunc(set.stragglers, func(slow *attempt) bool {
		return slow.abandoned == "" && slow.Executor.Node != e.Node && !r.avoids(set, slow.index, e)
	})
	if i >= 0 {
		r.launch(set, set.stragglers[i].index, e, cm.Anywhere, false)
		set.stragglers = slices.Delete(set.stragglers, i, i+1)
	}
	return i >= 0
}
