package admin

import (
	"context"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// ListTargets implements api.ClusterServer. It leaves out managers that the leader cannot
// reach, whose HTTP addresses it does not know.
func (s *Service) ListTargets(ctx context.Context, _ *emptypb.Empty) (*api.ListTargetsResponse, error) {
	if _, err := auth.Require(ctx, auth.RoleAdmin, auth.RoleMonitor); err != nil {
		return nil, err
	}
	targets, err := s.NodeTargets(ctx)
	if err != nil {
		return nil, err
	}
	for _, m := range s.describeAll(ctx) {
		if m.GetUnreachable() == "" {
			targets = append(targets, &api.Target{Role: api.ManagerTarget, Name: m.GetName(), Http: m.GetHttp()})
		}
	}
	for _, name := range s.DriverTargets() {
		targets = append(targets, &api.Target{Role: api.DriverTarget, Name: name, Http: s.HTTP()})
	}
	return &api.ListTargetsResponse{Targets: targets}, nil
}
