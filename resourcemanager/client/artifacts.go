package client

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// Artifact is a file that the cluster stores.
type Artifact struct {
	// Hash is the SHA-256 of the content, in hex.
	Hash string
	Size int64
}

// Upload stores a file on a quorum of managers, unless the user has stored it already.
func (c *Client) Upload(ctx context.Context, path string) (Artifact, error) {
	// Opening a named pipe would block, so look first.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return Artifact{}, fmt.Errorf("%s is not a regular file", path)
	} else if err == nil && info.Size() > api.MaxArtifactBytes { // Before it is hashed, which takes long.
		return Artifact{}, fmt.Errorf("%s is %s, and an artifact may be at most %s", path, units.FormatSize(info.Size()), units.FormatSize(api.MaxArtifactBytes))
	}
	file, err := os.Open(path)
	if err != nil {
		return Artifact{}, err
	}
	defer file.Close()
	artifact, err := hashOfFile(file, time.Now())
	if err != nil {
		return Artifact{}, err
	}
	return artifact, c.store(ctx, path, artifact, file)
}

// UploadBytes is Upload for content that is in no file.
func (c *Client) UploadBytes(ctx context.Context, data []byte) (Artifact, error) {
	artifact, _ := hashOf(bytes.NewReader(data)) // Reading memory cannot fail.
	return artifact, c.store(ctx, "the application's data", artifact, bytes.NewReader(data))
}

func (c *Client) store(ctx context.Context, path string, artifact Artifact, file io.ReaderAt) error {
	return c.Do(ctx, func(ctx context.Context, conn grpc.ClientConnInterface) error {
		artifacts := api.NewArtifactsClient(conn)
		if _, err := artifacts.Claim(ctx, &api.ClaimRequest{Sha256: artifact.Hash}); status.Code(err) != codes.NotFound {
			return err
		}
		err := upload(ctx, artifacts, artifact, io.NewSectionReader(file, 0, artifact.Size))
		if err != nil && status.Code(err) != codes.Unavailable {
			return fmt.Errorf("uploading %s: %w", path, rpc.Plain(err))
		}
		return err
	})
}

func upload(ctx context.Context, artifacts api.ArtifactsClient, artifact Artifact, content io.Reader) error {
	stream, err := artifacts.Upload(ctx)
	if err != nil {
		return err
	}
	if err = stream.Send(&api.UploadRequest{Sha256: artifact.Hash, SizeBytes: artifact.Size}); err == nil {
		_, err = rpc.ChunkWriter(func(chunk []byte) error { return stream.Send(&api.UploadRequest{Data: chunk}) }).ReadFrom(content)
	}
	if err == nil || errors.Is(err, io.EOF) { // EOF means that the server has answered already.
		_, err = stream.CloseAndRecv()
	}
	return err
}

// Download writes one of a user's artifacts to w, resuming after a failover, and checks
// its hash at the end. An empty user is the caller; only nodes and admins may name another.
func (c *Client) Download(ctx context.Context, user, hash string, w io.Writer) error {
	sum := sha256.New()
	request := &api.DownloadRequest{Sha256: hash, User: user}
	err := c.Do(ctx, func(ctx context.Context, conn grpc.ClientConnInterface) error {
		stream, err := api.NewArtifactsClient(conn).Download(ctx, request)
		if err != nil {
			return err
		}
		received, err := rpc.Receive(io.MultiWriter(w, sum), stream.Recv)
		request.Offset += received
		return err
	})
	if err == nil && hex.EncodeToString(sum.Sum(nil)) != hash {
		return fmt.Errorf("the artifact %s arrived damaged", hash)
	}
	return err
}
