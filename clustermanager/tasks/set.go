package tasks

import (
	"time"

	cm "github.com/bobbin-cluster/bobbin/clustermanager"
)

// set tracks one stage attempt. Tasks are known by their index in Partitions.
type set struct {
	*cm.TaskSet
	pool  *pool
	slots []slot
	// A zombie launches nothing, but its tasks are followed to their end.
	zombie bool
	paused bool
	caps   []*taskCap

	pending, done int
	// assigned counts attempts on executors, and running those of them that hold cores.
	assigned, running int

	index      localityIndex
	failures   setFailures
	runTimes   runTimes
	stragglers []*attempt
	barrier    map[cm.TaskID][]byte

	resultBytes int64
	// stuck is set while no executor can take a pending task.
	stuck *stuck
}

// slot is a partition's state. It is small because a stage may have millions.
type slot struct {
	tries    uint16
	failures uint16
	// losses counts an independent task's executors that died, which are not among its failures.
	losses uint8
	// copies counts the attempts that may yet succeed.
	copies  uint8
	pending bool
	done    bool
	// suspect marks a task that was on an executor when it died. It is not queued behind
	// others again, so that a task that kills executors is the one that is charged.
	suspect bool
}

// attempt is a task on an executor.
type attempt struct {
	cm.Task
	set      *set
	executor *executor
	index    int32
	// since is when it was queued or, once it holds cores, when it started.
	since time.Time

	queued, recalled bool
	// abandoned is why it was killed, if its outcome no longer matters.
	abandoned     string
	deniedCommit  bool
	reservedBytes int64
}

func newSet(spec *cm.TaskSet, rackOf func(string) string) *set {
	s := &set{TaskSet: spec, slots: make([]slot, len(spec.Partitions))}
	s.index.rackOf = rackOf
	for index := int32(len(s.slots)) - 1; index >= 0; index-- {
		s.makePending(index)
	}
	return s
}

// makePending puts a task first in line.
func (s *set) makePending(index int32) {
	s.slots[index].pending = true
	s.pending++
	var locations []cm.Location
	if s.Locations != nil {
		locations = s.Locations(int(s.Partitions[index]))
	}
	s.index.add(index, locations)
}

// claim takes a task out of line, if it is in it.
func (s *set) claim(index int32) {
	if s.slots[index].pending {
		s.slots[index].pending = false
		s.pending--
	}
}

func (s *set) wantsRoom() bool {
	return (s.pending > 0 || len(s.stragglers) > 0) && s.allowance(nil) > 0
}
