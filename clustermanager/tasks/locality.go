package tasks

import (
	"slices"
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

// line holds task indexes, the next one last. A task stands in several lines and
// leaves them lazily: an entry counts only while its slot is pending.
type line []int32

// next returns the first pending task that accept takes.
func (l *line) next(slots []slot, accept func(int32) bool) (int32, bool) {
	if l == nil {
		return 0, false
	}
	for i := len(*l) - 1; i >= 0; i-- {
		if index := (*l)[i]; !slots[index].pending {
			*l = slices.Delete(*l, i, i+1)
		} else if accept == nil || accept(index) {
			return index, true
		}
	}
	return 0, false
}

// lines holds a line per executor, host or rack.
type lines map[string]*line

func (ls *lines) add(key string, index int32) {
	if key == "" {
		return
	}
	if *ls == nil {
		*ls = lines{}
	}
	if (*ls)[key] == nil {
		(*ls)[key] = new(line)
	}
	*(*ls)[key] = append(*(*ls)[key], index)
}

// localityIndex finds a set's pending tasks by where they would like to run.
type localityIndex struct {
	byExecutor, byHost, byRack lines
	indifferent, particular    line
	rackOf                     func(host string) string
	// refusedSince is when each executor was first denied a task that was too far away.
	// Each waits once, and not again until it has been given a near one.
	refusedSince map[cm.ExecutorID]time.Time
}

func (x *localityIndex) add(index int32, locations []cm.Location) {
	if len(locations) == 0 {
		x.indifferent = append(x.indifferent, index)
		return
	}
	x.particular = append(x.particular, index)
	for _, at := range locations {
		x.byExecutor.add(string(at.Executor), index)
		x.byHost.add(at.Host, index)
		if x.rackOf != nil {
			x.byRack.add(x.rackOf(at.Host), index)
		}
	}
}

func (x *localityIndex) lineAt(level cm.Locality, e *executor) *line {
	switch level {
	case cm.ProcessLocal:
		return x.byExecutor[string(e.ID)]
	case cm.NodeLocal:
		return x.byHost[e.Host]
	case cm.NoPreference:
		return &x.indifferent
	case cm.RackLocal:
		return x.byRack[e.Rack]
	default:
		return &x.particular
	}
}

var (
	allLevels       = []cm.Locality{cm.ProcessLocal, cm.NodeLocal, cm.NoPreference, cm.RackLocal, cm.Anywhere}
	indifferentOnly = []cm.Locality{cm.NoPreference}
)

func (s *set) levels() []cm.Locality {
	if len(s.index.particular) == 0 {
		return indifferentOnly
	}
	return allLevels
}

// candidate returns a pending task that an executor may run at a level, waits aside.
func (s *Scheduler) candidate(set *set, e *executor, level cm.Locality) (int32, bool) {
	var accept func(int32) bool
	if len(set.failures.byTask) > 0 {
		accept = func(index int32) bool { return !s.avoids(set, index, e) }
	}
	return set.index.lineAt(level, e).next(set.slots, accept)
}

// nearEnough is delay scheduling: it reports whether an executor has waited long
// enough to take a task at this level, and starts its wait if need be.
func (s *Scheduler) nearEnough(set *set, e *executor, level cm.Locality, now time.Time) bool {
	if level == cm.NoPreference {
		return true
	}
	var wait time.Duration
	for _, nearer := range allLevels[:level] {
		if nearer != cm.NoPreference && s.couldRunAt(set, nearer) {
			wait += s.config.Tasks.LocalityWait
		}
	}
	if wait == 0 {
		delete(set.index.refusedSince, e.ID)
		return true
	}
	since, waiting := set.index.refusedSince[e.ID]
	if !waiting {
		if set.index.refusedSince == nil {
			set.index.refusedSince = map[cm.ExecutorID]time.Time{}
		}
		set.index.refusedSince[e.ID] = now
	}
	return waiting && now.Sub(since) >= wait
}

// couldRunAt reports whether waiting might place some task at this level.
func (s *Scheduler) couldRunAt(set *set, level cm.Locality) bool {
	for _, e := range s.executors {
		if e.usable() && !s.excluded(set, e) {
			if _, ok := s.candidate(set, e, level); ok {
				return true
			}
		}
	}
	return false
}
