package admin

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/artifacts"
)

// The server lets only managers make the calls in this file.

// Describe implements api.PeerServer.
func (s *Service) Describe(context.Context, *emptypb.Empty) (*api.Manager, error) {
	count, _ := s.State.ArtifactTotals()
	return &api.Manager{
		Name:             s.Identity.Name,
		Http:             s.HTTP(),
		Hadoop:           s.Hadoop,
		AppliedIndex:     s.Replica.Applied(),
		Artifacts:        int64(count),
		MissingArtifacts: int64(len(s.Artifacts.Missing())),
	}, nil
}

// Fetch implements api.PeerServer.
func (s *Service) Fetch(ctx context.Context, request *api.PeerFetchRequest) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, s.Artifacts.Fetch(ctx, request.GetSha256(), request.GetSource())
}

// Read implements api.PeerServer.
func (s *Service) Read(request *api.PeerReadRequest, stream grpc.ServerStreamingServer[api.Chunk]) error {
	file, err := s.Artifacts.Store.Open(request.GetSha256())
	if err != nil {
		return status.Error(codes.NotFound, "it has no sound copy")
	}
	return artifacts.Send(file, stream)
}

// CatchUp implements api.PeerServer.
func (s *Service) CatchUp(ctx context.Context, request *api.CatchUpRequest) (*api.CatchUpResponse, error) {
	if err := s.Replica.AwaitApplied(ctx, request.GetIndex()); err != nil {
		return nil, err
	}
	return &api.CatchUpResponse{Missing: s.Artifacts.FetchMissing(ctx)}, ctx.Err()
}

// Retire implements api.PeerServer.
func (s *Service) Retire(_ context.Context, request *api.ManagerRequest) (*emptypb.Empty, error) {
	if request.GetName() != s.Identity.Name {
		return nil, status.Errorf(codes.FailedPrecondition, "this is %s", s.Identity.Name)
	}
	return &emptypb.Empty{}, s.OnRetired()
}
