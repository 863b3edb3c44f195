package nodemanager

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/internal/inject"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const maxSpecBytes = 4 * units.MiB

// service is the node's door for application masters and for readers of logs.
type service struct {
	api.UnimplementedNodeManagerServer
	*node
}

// awaitKey holds calls that reach a restarted node before it has registered again.
func (n *node) awaitKey(ctx context.Context) error {
	select {
	case <-n.registered:
		return nil
	case <-ctx.Done():
	case <-time.After(5 * time.Second):
	}
	return status.Errorf(codes.Unavailable, "node %s has not reached the resource manager yet", n.info.GetId())
}

// identify names the user whose token is in a call's headers. Until the node has its key all callers
// count as one, and their calls wait for it.
func (n *node) identify(ctx context.Context, _ string) (string, error) {
	select {
	case <-n.registered:
		claims, err := n.verify(ctx, api.NodeToken(ctx))
		return "user " + claims.GetUser(), err
	default:
		return "a node's first callers", nil
	}
}

// verify returns the claims of a token, expired or not.
func (n *node) verify(ctx context.Context, token string) (*api.TokenClaims, error) {
	if err := n.awaitKey(ctx); err != nil {
		return nil, err
	}
	claims, err := n.tokenKey.Load().Verify(token)
	if err != nil {
		return nil, status.Error(codes.Unauthenticated, err.Error())
	}
	return claims, nil
}

type startResult struct {
	container string // empty if the token is not to be believed
	refusal   error
}

func (n *node) start(starts []*api.ContainerStart) []startResult {
	results := make([]startResult, len(starts))
	var spec *api.LaunchSpec
	var specBytes int
	for i, start := range starts {
		if start.GetSpec() != nil {
			spec, specBytes = start.GetSpec(), proto.Size(start.GetSpec())
		}
		claims, err := n.tokenKey.Load().Verify(start.GetToken())
		id := claims.GetContainerId()
		switch {
		case err != nil:
		case id == "":
			err = errors.New("a log token starts no container")
		case n.containers.Ended(id) != nil: // A repeat.
		case n.leaderClock.Expired(claims, inject.Now()):
			err = errors.New("the container's token has expired")
		case specBytes > maxSpecBytes:
			err = fmt.Errorf("the launch takes %s, and the limit is %s", units.FormatSize(int64(specBytes)), units.FormatSize(maxSpecBytes))
		default:
			err = n.launch(claims, spec)
		}
		results[i] = startResult{id, err}
	}
	return results
}

func (s service) StartContainers(ctx context.Context, request *api.StartContainersRequest) (*api.StartContainersResponse, error) {
	if err := s.awaitKey(ctx); err != nil {
		return nil, err
	}
	response := &api.StartContainersResponse{Refusals: make([]string, len(request.GetStarts()))}
	for i, result := range s.start(request.GetStarts()) {
		if result.refusal != nil {
			response.Refusals[i] = result.refusal.Error()
		}
	}
	return response, nil
}

func (s service) StopContainers(ctx context.Context, request *api.StopContainersRequest) (*api.StopContainersResponse, error) {
	for _, token := range request.GetTokens() {
		claims, err := s.verify(ctx, token)
		if err != nil {
			return nil, err
		} else if claims.GetContainerId() == "" {
			return nil, status.Error(codes.PermissionDenied, "a log token stops no container")
		}
		s.containers.Stop(claims.GetContainerId(), api.ExitCause_EXIT_CAUSE_RELEASED, "stopped by its application master")
	}
	return &api.StopContainersResponse{}, nil
}

// authorizeLogs checks a token for one container's logs or, with none named, for its whole application's.
func (s service) authorizeLogs(ctx context.Context, token, container string) (application string, err error) {
	claims, err := s.verify(ctx, token)
	if err != nil {
		return "", err
	}
	id, _ := api.ParseContainerID(container)
	switch own := claims.GetContainerId(); {
	case own != "" && own == container:
	case own != "" || container != "" && (id.String() != container || id.Attempt.Application.String() != claims.GetApplicationId()):
		return "", status.Error(codes.PermissionDenied, "the token is for other logs")
	case s.leaderClock.Expired(claims, inject.Now()):
		return "", status.Error(codes.Unauthenticated, "the log token has expired")
	}
	return claims.GetApplicationId(), nil
}

func (s service) ListLogs(ctx context.Context, request *api.ListLogsRequest) (*api.ListLogsResponse, error) {
	application, err := s.authorizeLogs(ctx, request.GetToken(), "")
	if err != nil {
		return nil, err
	}
	ids, err := s.logs.Containers(application)
	return &api.ListLogsResponse{ContainerIds: ids}, err
}

func (s service) ReadLogs(request *api.ReadLogsRequest, stream grpc.ServerStreamingServer[api.LogChunk]) error {
	if request.GetContainerId() == "" {
		return status.Error(codes.InvalidArgument, "the request names no container")
	}
	if _, err := s.authorizeLogs(stream.Context(), request.GetToken(), request.GetContainerId()); err != nil {
		return err
	}
	return s.logs.Read(stream.Context(), request, s.containers.Ended, stream.Send)
}
