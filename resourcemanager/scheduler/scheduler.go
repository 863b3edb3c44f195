// Package scheduler decides which application gets which room on which node.
//
// A Scheduler is a plain state machine with no goroutine, lock, clock or randomness: the same
// calls always give the same decisions. The leader's loop tells it what has happened, calls
// Schedule, and carries out the Round. It stores nothing; a new leader builds one from the log.
//
// Two invariants hold after every placement: the node has no more in use than its capacity, and
// no queue or user above the container has more than its maximum.
package scheduler

import (
	"maps"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Scheduler holds the queues, nodes, applications and containers of one cluster.
// It is not safe for concurrent use, and it keeps the slices and sizes that it is given.
type Scheduler struct {
	config *Config
	root   *queue
	// queues lists the tree, parents first.
	queues []*queue
	leaves map[string]*queue
	// orphans holds the applications that have no queue, until their containers are gone.
	orphans *queue

	dimensions  dimensions
	nodes       []*node
	nodeByID    map[string]*node
	nodesByHost map[string][]*node
	index       index
	// installed is the capacity of all nodes. total, of which queues get their shares,
	// leaves out the unused part of closed nodes.
	installed, total vector

	apps       map[AppID]*app
	containers map[ContainerID]*container
	shapes     map[shapeKey]*shape
	wanted     []*shape

	// holds may include dropped ones until the next round.
	holds        []*hold
	reservations int
	// gang is the one gang that may hold nodes. Two could keep each other waiting.
	gang *ask

	// serial numbers nodes and containers. stamp rises whenever room appears on a node.
	serial, stamp  uint64
	rounds, checks uint64
	// changed says that a round has work to do, and resized that all shares are out of date.
	changed, resized bool
	evictions        []Eviction

	wake, nextDeadline, nextCheck time.Time
}

// New returns a scheduler for an empty cluster.
func New(config *Config) *Scheduler {
	s := &Scheduler{
		dimensions:  dimensions{cores: api.ResourceCores, memory: api.ResourceMemory},
		nodeByID:    map[string]*node{},
		nodesByHost: map[string][]*node{},
		apps:        map[AppID]*app{},
		containers:  map[ContainerID]*container{},
		shapes:      map[shapeKey]*shape{},
	}
	s.SetConfig(config)
	return s
}

// Config returns the queues in force.
func (s *Scheduler) Config() *Config { return s.config }

// SetConfig replaces the queues. Containers stay, even above a new maximum, and the next round
// evicts the applications that are left without a queue.
func (s *Scheduler) SetConfig(config *Config) {
	for _, h := range s.holds {
		s.dropHold(h)
	}
	apps := slices.SortedFunc(maps.Values(s.apps), compareAges)
	for _, a := range apps {
		s.chargeAccounts(a, -1)
	}
	s.config, s.queues, s.leaves = config, nil, map[string]*queue{}
	s.root = s.addQueue(config.root, nil)
	s.orphans = newQueue(defaultQueue(), s.root)
	for _, a := range apps {
		s.enterQueue(a)
		s.chargeAccounts(a, +1)
	}
	s.changed, s.resized = true, true
}

// updateAllShares follows a change in the size of the cluster.
func (s *Scheduler) updateAllShares() {
	if !s.resized {
		return
	}
	s.resized = false
	for _, q := range s.queues {
		q.updateTurn(s.total)
		for _, u := range q.users {
			u.updateShare(s.total)
		}
	}
	// The order of these updates shapes the heaps, but not the order in which they yield.
	for _, a := range s.apps {
		s.updateAppShare(a)
	}
}

// earlier returns the earlier of two times, of which zero means never.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func due(t, now time.Time) bool { return !t.IsZero() && !now.Before(t) }
