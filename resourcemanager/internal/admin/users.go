package admin

import (
	"context"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

const maxGroups = 64

// requireKeyHolder lets a manager's certificate stand in for an admin's token. Whoever can
// read it has the cluster's keys anyway, and it is the way back in after a lost profile.
func requireKeyHolder(ctx context.Context) (auth.Principal, error) {
	return auth.Require(ctx, auth.RoleAdmin, auth.RoleManager)
}

// AddUser implements api.UsersServer.
func (s *Service) AddUser(ctx context.Context, request *api.AddUserRequest) (*api.AddUserResponse, error) {
	caller, err := requireKeyHolder(ctx)
	if err != nil {
		return nil, err
	}
	if len(request.GetGroups()) > maxGroups {
		return nil, status.Errorf(codes.InvalidArgument, "a user may be in at most %d groups", maxGroups)
	}
	if request.GetAdmin() && request.GetMonitor() {
		return nil, status.Error(codes.InvalidArgument, "a monitor cannot be an admin")
	}
	for _, name := range append([]string{request.GetName(), request.GetRequestId()}, request.GetGroups()...) {
		if err := auth.CheckName(name); err != nil {
			return nil, status.Error(codes.InvalidArgument, err.Error())
		}
	}
	user := &api.User{
		Name: request.GetName(), Admin: request.GetAdmin(), Monitor: request.GetMonitor(),
		Groups: slices.Compact(slices.Sorted(slices.Values(request.GetGroups()))),
	}
	if err := s.commit(ctx, putAccount(user, request.GetRequestId(), request.GetReplace())); err != nil {
		return nil, err
	}
	s.Log.Info("user added", "user", user.GetName(), "role", user.Role(), "by", caller)
	if request.GetReplace() {
		s.OnCredentialVoided(user.GetName())
	}
	return &api.AddUserResponse{Token: userToken(s.key(), user, request.GetRequestId())}, nil
}

func putAccount(user *api.User, serial string, replace bool) *statepb.AdminCommand {
	put := &statepb.PutAccount{Account: &statepb.Account{User: user, Serial: serial}, Replace: replace}
	return &statepb.AdminCommand{Change: &statepb.AdminCommand_PutAccount{PutAccount: put}}
}

func userToken(key auth.Key, user *api.User, serial string) string {
	return (&auth.Claims{Role: user.Role(), Name: user.GetName(), Serial: serial}).Token(key)
}

// ListUsers implements api.UsersServer.
func (s *Service) ListUsers(ctx context.Context, _ *emptypb.Empty) (*api.ListUsersResponse, error) {
	if _, err := requireKeyHolder(ctx); err != nil {
		return nil, err
	}
	if err := replica.TermOf(ctx).Verify(ctx); err != nil {
		return nil, err
	}
	response := &api.ListUsersResponse{}
	for _, account := range s.State.Accounts() {
		response.Users = append(response.Users, account.GetUser())
	}
	return response, nil
}

// RevokeUser implements api.UsersServer.
func (s *Service) RevokeUser(ctx context.Context, request *api.RevokeUserRequest) (*emptypb.Empty, error) {
	caller, err := requireKeyHolder(ctx)
	if err != nil {
		return nil, err
	}
	if err := auth.CheckName(request.GetName()); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	if err := s.commit(ctx, &statepb.AdminCommand{Change: &statepb.AdminCommand_RevokeAccount{RevokeAccount: request.GetName()}}); err != nil {
		return nil, err
	}
	s.Log.Info("user revoked", "user", request.GetName(), "by", caller)
	s.OnCredentialVoided(request.GetName())
	return &emptypb.Empty{}, nil
}
