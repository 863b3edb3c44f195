package service

import (
	"context"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
)

// NodeTargets lists the nodes to scrape, for any caller. Lost nodes are left out: the leader's own metrics count those.
func (s *Service) NodeTargets(ctx context.Context) (targets []*api.Target, err error) {
	for request := new(api.ListNodesRequest); ; {
		page, err := Read(ctx, s, func(l *leader.Leader) (*api.ListNodesResponse, error) { return l.Nodes(request), nil })
		if err != nil {
			return nil, err
		}
		for _, node := range page.GetNodes() {
			if node.GetState() != api.NodeState_NODE_STATE_LOST {
				targets = append(targets, &api.Target{Role: api.NodeTarget, Name: node.GetInfo().GetId(), Http: node.GetInfo().GetHttpUrl()})
			}
		}
		if request.Page = page.GetNextPage(); request.Page == "" {
			return targets, nil
		}
	}
}

// DriverTargets names the drivers for which this manager answers now.
func (s *Service) DriverTargets() (names []string) {
	s.drivers.mu.Lock()
	defer s.drivers.mu.Unlock()
	for _, seat := range s.drivers.seats {
		if seat.taken {
			names = append(names, seat.name)
		}
	}
	return names
}

// DriverMetrics are those of one of the DriverTargets. An unknown name has none, and is no error:
// a scraper's list is some seconds old, and may be from before this manager's restart.
func (s *Service) DriverMetrics(name string) prometheus.Gatherer {
	s.drivers.mu.Lock()
	defer s.drivers.mu.Unlock()
	for _, seat := range s.drivers.seats {
		if seat.name == name {
			return seat.registry
		}
	}
	return prometheus.Gatherers{}
}
