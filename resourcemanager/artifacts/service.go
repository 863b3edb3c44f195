package artifacts

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// Register adds the Artifacts service to a server whose calls carry the leader's term.
// isCurrent tells whether an attempt may still act for its application's owner.
func (k *Keeper) Register(server grpc.ServiceRegistrar, isCurrent func(attempt string) bool) {
	api.RegisterArtifactsServer(server, &service{keeper: k, isCurrent: isCurrent})
}

type service struct {
	api.UnimplementedArtifactsServer
	keeper    *Keeper
	isCurrent func(attempt string) bool
}

// owner returns the user that the caller acts for.
func (s *service) owner(ctx context.Context) (string, error) {
	caller, err := auth.Require(ctx, auth.RoleUser, auth.RoleAdmin, auth.RoleAttempt)
	if caller.Role == auth.RoleAttempt && !s.isCurrent(caller.Attempt) {
		return "", status.Errorf(codes.PermissionDenied, "%s is over", caller.Attempt)
	}
	return caller.Name, err
}

func (s *service) Claim(ctx context.Context, request *api.ClaimRequest) (*emptypb.Empty, error) {
	user, err := s.owner(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.keeper.Claim(ctx, user, []string{request.GetSha256()}); err != nil {
		return nil, err
	}
	if !s.keeper.Store.Has(request.GetSha256()) {
		return nil, status.Error(codes.NotFound, "the leader lacks the artifact's content")
	}
	return &emptypb.Empty{}, nil
}

func (s *service) Upload(stream grpc.ClientStreamingServer[api.UploadRequest, emptypb.Empty]) error {
	ctx, k := stream.Context(), s.keeper
	user, err := s.owner(ctx)
	if err != nil {
		return err
	}
	header, err := stream.Recv()
	if err != nil {
		return err
	}
	hash, size := header.GetSha256(), header.GetSizeBytes()
	if err := checkHash(hash); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	if size < 0 || size > api.MaxArtifactBytes {
		return status.Errorf(codes.InvalidArgument, "it is %s, and an artifact may be at most %s", units.FormatSize(size), units.FormatSize(api.MaxArtifactBytes))
	}
	defer k.incoming.Add(-size)
	if err := k.makeRoom(ctx, size, k.incoming.Add(size)); err != nil {
		return err
	}
	// Even content that another user has stored is received in full: that is the proof of having it.
	err = k.Store.Put(hash, func(w io.Writer) error { return receiveExactly(w, size, stream) })
	if errors.Is(err, ErrMismatch) {
		return status.Error(codes.InvalidArgument, "its content does not match its hash; was it changed meanwhile?")
	}
	if err != nil {
		return err
	}
	if err := k.replicate(ctx, hash); err != nil {
		return err
	}
	add := &statepb.AddArtifact{Sha256: hash, SizeBytes: size, Owner: user}
	if err := k.commit(ctx, &statepb.AdminCommand{Change: &statepb.AdminCommand_AddArtifact{AddArtifact: add}}); err != nil {
		return err
	}
	return stream.SendAndClose(&emptypb.Empty{})
}

func receiveExactly(w io.Writer, size int64, stream grpc.ClientStreamingServer[api.UploadRequest, emptypb.Empty]) error {
	_, err := rpc.Receive(w, func() (*api.UploadRequest, error) {
		message, err := stream.Recv()
		size -= int64(len(message.GetData()))
		if size < 0 || size > 0 && errors.Is(err, io.EOF) {
			return nil, ErrMismatch
		}
		return message, err
	})
	return err
}

// makeRoom sees that the uploads under way, which total incoming, will fit.
func (k *Keeper) makeRoom(ctx context.Context, size, incoming int64) error {
	fits := func() bool {
		count, bytes := k.State.ArtifactTotals()
		return count < maxCount && bytes+incoming <= k.Policy.CapacityBytes
	}
	if !fits() && size <= k.Policy.CapacityBytes {
		if err := k.collect(ctx, incoming); err != nil {
			return err
		}
	}
	if fits() {
		return nil
	}
	count, bytes := k.State.ArtifactTotals()
	return status.Errorf(codes.ResourceExhausted, "there is no room for %s: the managers hold %d artifacts in recent use, %s of their --artifact-capacity of %s",
		units.FormatSize(size), count, units.FormatSize(bytes), units.FormatSize(k.Policy.CapacityBytes))
}

func (s *service) Download(request *api.DownloadRequest, stream grpc.ServerStreamingServer[api.Chunk]) (err error) {
	ctx, user := stream.Context(), request.GetUser()
	if caller := auth.FromContext(ctx); user == "" || user == caller.Name && caller.Role != auth.RoleNode {
		user, err = s.owner(ctx)
	} else {
		_, err = auth.Require(ctx, auth.RoleAdmin, auth.RoleNode)
	}
	if err != nil {
		return err
	}
	if _, err := s.keeper.State.Artifact(user, request.GetSha256()); err != nil {
		return err
	}
	file, err := s.keeper.Open(ctx, request.GetSha256())
	if err != nil {
		return err
	}
	if _, err := file.Seek(request.GetOffset(), io.SeekStart); err != nil {
		file.Close()
		return status.Errorf(codes.InvalidArgument, "%d is no offset into a file", request.GetOffset())
	}
	return Send(file, stream)
}
