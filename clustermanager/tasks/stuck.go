package tasks

import (
	"fmt"
	"maps"
	"slices"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

// stuck describes a set that waiting for a free core will not help.
type stuck struct {
	since  time.Time
	reason string
	// replaced says that a fresh executor has been asked for.
	replaced bool
}

// checkSchedulable makes sure that no set waits for ever on executors that refuse it.
func (s *Scheduler) checkSchedulable(set *set, now time.Time) {
	reason := s.obstacle(set, now)
	if reason == "" {
		// While the replacement starts there may be no executor to judge by.
		if set.pending == 0 || s.totalRoom(set) > 0 {
			set.stuck = nil
		}
		return
	}
	if set.stuck == nil {
		set.stuck = &stuck{since: now}
	}
	set.stuck.reason = reason
	if timeout := s.config.Tasks.UnschedulableTimeout; now.Sub(set.stuck.since) >= timeout {
		s.abort(set, fmt.Errorf("%s; gave up after %s (task.unschedulable-timeout)", reason, timeout))
	} else if !set.Barrier && !set.stuck.replaced {
		set.stuck.replaced = s.replaceIdleExecutor()
	}
}

func (s *Scheduler) obstacle(set *set, now time.Time) string {
	if set.pending == 0 || len(s.executors) == 0 {
		return ""
	}
	if set.Barrier {
		if room := s.totalRoom(set); room < set.pending {
			return fmt.Sprintf("%d tasks must all run at once, and the executors hold %d", set.pending, room)
		}
		return ""
	}
	if !s.config.Exclude.Enabled {
		return ""
	}
	index, ok := set.index.indifferent.next(set.slots, nil)
	if !ok {
		index, _ = set.index.particular.next(set.slots, nil)
	}
	for _, e := range s.executors {
		if !e.usable() || !s.health.excludes(e, now) && !s.excluded(set, e) && !s.avoids(set, index, e) {
			return ""
		}
	}
	reason := fmt.Sprintf("task %d is excluded from every executor by earlier failures", set.Partitions[index])
	if set.failures.last != "" {
		reason += ", the last being: " + set.failures.last
	}
	return reason
}

func (s *Scheduler) replaceIdleExecutor() bool {
	for _, id := range slices.Sorted(maps.Keys(s.executors)) {
		if !s.Busy(id) {
			s.backend.KillExecutor(id, cm.Loss{Reason: "it was replaced, as a task was excluded from every executor", Blameless: true})
			return true
		}
	}
	return false
}

// Waiting says why pending tasks do not run, if they are held up.
func (s *Scheduler) Waiting() string {
	for set := range s.root.inOrder {
		if set.stuck != nil {
			return fmt.Sprintf("stage %d: %s", set.Stage, set.stuck.reason)
		}
		if len(s.executors) == 0 {
			return fmt.Sprintf("stage %d is ready, and there is no executor yet", set.Stage)
		}
	}
	return ""
}
