package admin

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
)

const (
	maxManagers = 9
	// A voter should be nearly current. A learner's copying goes on between two tries.
	catchUpTimeout = 20 * time.Second
	promotePeriod  = time.Second
)

func (s *Service) member(name string) (replica.Member, bool) {
	members := s.Replica.Members()
	if i := slices.IndexFunc(members, func(m replica.Member) bool { return m.Name == name }); i >= 0 {
		return members[i], true
	}
	return replica.Member{}, false
}

// ListManagers implements api.ClusterServer.
func (s *Service) ListManagers(ctx context.Context, _ *emptypb.Empty) (*api.ListManagersResponse, error) {
	if _, err := auth.Require(ctx, auth.RoleUser, auth.RoleAdmin, auth.RoleManager); err != nil {
		return nil, err
	}
	return &api.ListManagersResponse{Managers: s.describeAll(ctx)}, replica.TermOf(ctx).Verify(ctx)
}

func errNameTaken(name string) error {
	return status.Errorf(codes.AlreadyExists, "a manager named %s is a member already: pass another --name, or first run `bobbin cluster remove %s`", name, name)
}

// AddManager implements api.ClusterServer.
func (s *Service) AddManager(ctx context.Context, request *api.AddManagerRequest) (*emptypb.Empty, error) {
	caller, err := auth.Require(ctx, auth.RoleManager)
	if err != nil {
		return nil, err
	}
	learner := replica.Member{Name: caller.Name, Address: request.GetAddress()}
	if _, _, err := net.SplitHostPort(learner.Address); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	members := s.Replica.Members()
	for _, member := range members {
		switch {
		case member.Name == learner.Name && member.Address == learner.Address:
			return &emptypb.Empty{}, nil
		case member.Name == learner.Name:
			return nil, errNameTaken(member.Name)
		case member.Address == learner.Address:
			return nil, status.Errorf(codes.AlreadyExists, "%s is the address of %s: first run `bobbin cluster remove %[2]s`", member.Address, member.Name)
		}
	}
	if len(members) >= maxManagers {
		return nil, status.Errorf(codes.ResourceExhausted, "the cluster has its limit of %d managers", maxManagers)
	}
	if reason := s.describe(ctx, learner).GetUnreachable(); reason != "" {
		return nil, status.Errorf(codes.FailedPrecondition, "the leader cannot reach %s at %s: %s", learner.Name, learner.Address, reason)
	}
	if err := replica.TermOf(ctx).AddLearner(ctx, learner.Name, learner.Address); err != nil {
		return nil, err
	}
	s.Log.Info("manager added", "manager", learner.Name, "address", learner.Address)
	s.OnManagerAdded()
	select {
	case s.learnerAdded <- struct{}{}:
	default:
	}
	return &emptypb.Empty{}, nil
}

// catchUp returns once a member has all that the leader has now, in the log and on disk.
func (s *Service) catchUp(ctx context.Context, m replica.Member) error {
	response, err := ask(ctx, s, m, catchUpTimeout, api.PeerClient.CatchUp, &api.CatchUpRequest{Index: s.Replica.Applied()})
	if err != nil {
		return fmt.Errorf("%s: %s", m.Name, brief(err))
	}
	// What the leader lacks too is lost, and must not stand in the way of repairing the group.
	if slices.ContainsFunc(response.GetMissing(), s.Artifacts.Store.Has) {
		return fmt.Errorf("%s lacks %d artifacts and cannot fetch them; see its log", m.Name, len(response.GetMissing()))
	}
	return nil
}

// Promote gives learners their votes as they catch up, until the term that ctx carries ends.
func (s *Service) Promote(ctx context.Context) {
	for {
		learners := slices.DeleteFunc(s.Replica.Members(), func(m replica.Member) bool { return m.Voter })
		forEach(learners, func(m replica.Member) error { return s.promote(ctx, m) })
		select {
		case <-ctx.Done():
			return
		case <-s.learnerAdded:
		case <-time.After(promotePeriod):
		}
	}
}

func (s *Service) promote(ctx context.Context, learner replica.Member) error {
	if err := s.catchUp(ctx, learner); err != nil {
		return err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	if now, _ := s.member(learner.Name); now != learner {
		return nil
	}
	s.Log.Info("manager has caught up, and gets its vote", "manager", learner.Name)
	return replica.TermOf(ctx).Promote(ctx, learner)
}

// RemoveManager implements api.ClusterServer.
func (s *Service) RemoveManager(ctx context.Context, request *api.ManagerRequest) (*emptypb.Empty, error) {
	caller, err := requireKeyHolder(ctx)
	if err != nil {
		return nil, err
	}
	s.changing.Lock()
	defer s.changing.Unlock()
	leaving, isMember := s.member(request.GetName())
	if !isMember {
		return &emptypb.Empty{}, replica.TermOf(ctx).Verify(ctx)
	}
	if leaving.Voter {
		heirs, err := s.soundQuorumWithout(ctx, leaving)
		if err != nil {
			return nil, err
		}
		if leaving.Name == s.Identity.Name {
			return nil, s.handOver(ctx, heirs[0])
		}
	}
	if err := replica.TermOf(ctx).Remove(ctx, leaving.Name); err != nil {
		return nil, err
	}
	s.Log.Info("manager removed", "manager", leaving.Name, "by", caller)
	_, _ = ask(ctx, s, leaving, answerTimeout, api.PeerClient.Retire, request) // It may be gone for good.
	s.Peers.Drop(leaving.Address)
	return &emptypb.Empty{}, nil
}

// soundQuorumWithout returns the other voters that are up and have everything, if they
// would be a quorum.
func (s *Service) soundQuorumWithout(ctx context.Context, leaving replica.Member) ([]replica.Member, error) {
	staying := slices.DeleteFunc(s.Replica.Voters(), func(m replica.Member) bool { return m == leaving })
	if len(staying) == 0 {
		return nil, status.Errorf(codes.FailedPrecondition, "%s is the only voter: add another manager first", leaving.Name)
	}
	var sound []replica.Member
	var faults []string
	for i, err := range forEach(staying, func(m replica.Member) error { return s.catchUp(ctx, m) }) {
		if err == nil {
			sound = append(sound, staying[i])
		} else {
			faults = append(faults, err.Error())
		}
	}
	if len(sound) <= len(staying)/2 {
		return nil, status.Errorf(codes.FailedPrecondition, "without %s the cluster would have no quorum (%s): repair or remove the others first", leaving.Name, strings.Join(faults, "; "))
	}
	return sound, nil
}

// TransferLeadership implements api.ClusterServer.
func (s *Service) TransferLeadership(ctx context.Context, request *api.ManagerRequest) (*emptypb.Empty, error) {
	if _, err := requireKeyHolder(ctx); err != nil {
		return nil, err
	}
	if request.GetName() == s.Identity.Name {
		return &emptypb.Empty{}, replica.TermOf(ctx).Verify(ctx)
	}
	heir, _ := s.member(request.GetName())
	if !heir.Voter {
		return nil, status.Errorf(codes.FailedPrecondition, "no voting manager is named %.80q", request.GetName())
	}
	if err := s.catchUp(ctx, heir); err != nil {
		return nil, status.Errorf(codes.FailedPrecondition, "cannot hand the lead to %v", err)
	}
	return nil, s.handOver(ctx, heir)
}

// handOver always returns ErrNotLeader, which makes the client ask whoever leads next.
func (s *Service) handOver(ctx context.Context, heir replica.Member) error {
	s.Log.Info("handing over the lead", "to", heir.Name)
	if err := replica.TermOf(ctx).Transfer(heir); err != nil {
		s.Log.Warn("the handover may have failed", "error", err)
	}
	return replica.ErrNotLeader
}
