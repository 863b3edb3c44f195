package scheduler

import (
	"math"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Queues reports on every queue, parents first, beginning with the root.
func (s *Scheduler) Queues() []*api.QueueStatus {
	statuses := make([]*api.QueueStatus, len(s.queues))
	for i, q := range s.queues {
		statuses[i] = s.status(q)
	}
	return statuses
}

// Queue reports on one queue, with its settings and its users.
func (s *Scheduler) Queue(name string) (*api.QueueStatus, error) {
	config, err := s.config.find(name)
	if err != nil {
		return nil, err
	}
	q := s.queues[config.at]
	status := s.status(q)
	for _, setting := range settings {
		if value := setting.show(config); value != "" {
			status.Settings = append(status.Settings, &api.QueueSetting{Name: setting.key, Value: value})
		}
	}
	for _, name := range sortedKeys(q.users) {
		u := q.users[name]
		status.Users = append(status.Users, &api.QueueUser{Name: name, Applications: int32(u.apps), Used: s.dimensions.resources(u.used)})
	}
	return status, nil
}

func (s *Scheduler) status(q *queue) *api.QueueStatus {
	return &api.QueueStatus{
		Name: q.name, Leaf: len(q.children) == 0, Stopped: q.stopped,
		GuaranteeShare: tidy(q.guarantee), MaximumShare: tidy(q.maximum),
		UsedShare:    tidy(dominantShare(s.total, s.total, q.used.at)),
		Guarantee:    s.dimensions.resources(s.total.portion(q.guarantee)),
		Maximum:      s.dimensions.resources(s.total.portion(q.maximum)),
		Used:         s.dimensions.resources(q.used),
		Masters:      s.dimensions.resources(q.masters),
		Reserved:     s.dimensions.resources(q.held),
		Pending:      s.dimensions.resources(q.pending()),
		Applications: int32(q.apps), Running: int32(q.running), Waiting: int32(q.waiting),
	}
}

// tidy drops the noise that products of fractions have.
func tidy(share float64) float64 { return math.Round(share*1e9) / 1e9 }

func (q *queue) pending() (sum vector) {
	for _, child := range q.children {
		sum.add(child.pending(), 1)
	}
	for _, l := range q.lines {
		for _, a := range l.apps {
			for _, k := range a.asks {
				sum.add(k.size, k.Count)
			}
		}
	}
	return sum
}

// Largest returns the most cores, and the most memory, that one container could get in a queue, or
// anywhere if the name is empty. The two may come from different nodes. With no node it is zero.
func (s *Scheduler) Largest(queue string) (*api.Resources, error) {
	largest := vector{cores: 0, memory: 0}
	for _, n := range s.nodes {
		largest[cores], largest[memory] = max(largest[cores], n.capacity[cores]), max(largest[memory], n.capacity[memory])
	}
	if queue == "" {
		return s.dimensions.resources(largest), nil
	}
	config, err := s.config.find(queue)
	if err != nil {
		return nil, err
	}
	q := s.queues[config.at]
	for d := range largest {
		largest[d] = min(largest[d], portion(q.maximum*q.userMaximum, s.installed.at(d)))
		if q.largest != nil {
			largest[d] = min(largest[d], s.dimensions.vector(q.largest)[d])
		}
	}
	return s.dimensions.resources(largest), nil
}

// Stranded returns the queues that hold applications and would not be leaves under config.
func (s *Scheduler) Stranded(config *Config) (names []string) {
	for _, q := range s.queues {
		if next := config.byName[q.name]; len(q.children) == 0 && q.apps > 0 && (next == nil || len(next.queues) > 0) {
			names = append(names, q.name)
		}
	}
	return names
}
