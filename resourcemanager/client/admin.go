package client

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bobbin-cluster/bobbin/internal/atomicfile"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Authority returns the cluster's CA certificate, in PEM.
func (c *Client) Authority() string { return c.config.Authority }

// Managers lists the resource managers, as the leader sees them.
func (c *Client) Managers(ctx context.Context) ([]*api.Manager, error) {
	response, err := api.NewClusterClient(c.Leader()).ListManagers(ctx, &emptypb.Empty{})
	return response.GetManagers(), err
}

// Targets lists the managers, nodes and drivers whose metrics can be scraped.
func (c *Client) Targets(ctx context.Context) ([]*api.Target, error) {
	response, err := api.NewClusterClient(c.Leader()).ListTargets(ctx, &emptypb.Empty{})
	return response.GetTargets(), err
}

// JoinToken returns a token with which daemons of a role, "manager" or "node", can join.
func (c *Client) JoinToken(ctx context.Context, role string, lifetime time.Duration) (*api.JoinToken, error) {
	return api.NewClusterClient(c.Leader()).CreateJoinToken(ctx, &api.CreateJoinTokenRequest{Role: role, Lifetime: durationpb.New(lifetime)})
}

// RemoveManager takes a manager out of the cluster, if it is in it.
func (c *Client) RemoveManager(ctx context.Context, name string) error {
	_, err := api.NewClusterClient(c.Leader()).RemoveManager(ctx, &api.ManagerRequest{Name: name})
	return err
}

// TransferLeadership returns once the named manager leads. With no name, it picks one of
// the followers. It returns the new leader's name.
func (c *Client) TransferLeadership(ctx context.Context, name string) (string, error) {
	if name == "" {
		managers, err := c.Managers(ctx)
		if err != nil {
			return "", err
		}
		i := slices.IndexFunc(managers, func(m *api.Manager) bool { return m.GetVoter() && !m.GetLeader() && m.GetUnreachable() == "" })
		if i < 0 {
			return "", errors.New("no other voting manager is up")
		}
		name = managers[i].GetName()
	}
	_, err := api.NewClusterClient(c.Leader()).TransferLeadership(ctx, &api.ManagerRequest{Name: name})
	return name, err
}

// Backup writes the cluster's state, artifacts and keys to a new file, whole or not at all.
func (c *Client) Backup(ctx context.Context, path string) (size int64, err error) {
	if _, err := os.Lstat(path); err == nil {
		return 0, fmt.Errorf("%s exists, and a backup overwrites nothing: choose another name, or remove it", path)
	}
	err = c.Do(ctx, func(ctx context.Context, conn grpc.ClientConnInterface) error {
		return atomicfile.Fill(path, func(w io.Writer) error {
			stream, err := api.NewClusterClient(conn).Backup(ctx, &emptypb.Empty{})
			if err == nil {
				size, err = rpc.Receive(w, stream.Recv)
			}
			return err
		})
	})
	return size, err
}

// AddUser returns the new user's token.
func (c *Client) AddUser(ctx context.Context, request *api.AddUserRequest) (string, error) {
	request = proto.CloneOf(request)
	request.RequestId = rand.Text()
	response, err := api.NewUsersClient(c.Leader()).AddUser(ctx, request)
	return response.GetToken(), err
}

// Users lists the users, the revoked too, by name.
func (c *Client) Users(ctx context.Context) ([]*api.User, error) {
	response, err := api.NewUsersClient(c.Leader()).ListUsers(ctx, &emptypb.Empty{})
	return response.GetUsers(), err
}

// RevokeUser ends a user's access, kills their unfinished applications, and returns how many
// those were. After a failure it is safe to call again.
func (c *Client) RevokeUser(ctx context.Context, name string) (killed int, err error) {
	if _, err := api.NewUsersClient(c.Leader()).RevokeUser(ctx, &api.RevokeUserRequest{Name: name}); err != nil {
		return 0, err
	}
	unfinished := []api.ApplicationState{api.ApplicationState_APPLICATION_STATE_ACCEPTED, api.ApplicationState_APPLICATION_STATE_RUNNING}
	applications, err := c.List(ctx, &api.ListApplicationsRequest{User: name, States: unfinished})
	for i := 0; err == nil && i < len(applications); i++ {
		_, err = c.Kill(ctx, applications[i].GetId())
	}
	if err != nil {
		return 0, fmt.Errorf("%s is revoked, but may have applications left to kill: %w", name, err)
	}
	return len(applications), nil
}

// Audit returns the latest entries of the managers' audit logs.
func (c *Client) Audit(ctx context.Context, request *api.AuditRequest) (*api.AuditResponse, error) {
	return api.NewClusterClient(c.Leader()).ListAudit(ctx, request)
}
