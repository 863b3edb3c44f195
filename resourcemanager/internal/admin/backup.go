package admin

import (
	"archive/tar"
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/internal/rpc"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/artifacts"
	"github.com/bobbin-cluster/bobbin/resourcemanager/replica"
)

// A backup is a tar file: the manifest, the state, the artifacts, and an empty last entry
// that shows that nothing was cut off.
const (
	backupVersion    = 1
	manifestEntry    = "manifest.json"
	stateEntry       = "state"
	artifactsFolder  = "artifacts"
	lastEntry        = "complete"
	maxManifestBytes = 1 << 20
)

// Manifest opens a backup.
type Manifest struct {
	Taken       time.Time      `json:"taken"`
	Authority   auth.Authority `json:"authority"`
	StateSHA256 string         `json:"stateSha256"`
}

// Backup implements api.ClusterServer.
func (s *Service) Backup(_ *emptypb.Empty, stream grpc.ServerStreamingServer[api.Chunk]) error {
	ctx := stream.Context()
	caller, err := requireKeyHolder(ctx)
	if err != nil {
		return err
	}
	if err := replica.TermOf(ctx).Verify(ctx); err != nil {
		return err
	}
	s.Log.Info("taking a backup", "by", caller)
	buffer := bufio.NewWriterSize(artifacts.Writer(stream), rpc.ChunkBytes)
	archive := tar.NewWriter(buffer)
	if err := s.backUpState(archive); err != nil {
		return err
	}
	if err := s.backUpArtifacts(ctx, archive); err != nil {
		return err
	}
	return errors.Join(writeHeader(archive, lastEntry, 0), archive.Close(), buffer.Flush())
}

func (s *Service) backUpState(archive *tar.Writer) error {
	// Tar wants the size first, and the state can be too large to hold twice in memory.
	file, err := os.CreateTemp(s.ScratchDir, ".backup")
	if err != nil {
		return err
	}
	defer file.Close()
	sum := sha256.New()
	if err := errors.Join(os.Remove(file.Name()), s.Replica.Export(io.MultiWriter(file, sum))); err != nil {
		return err
	}
	manifest, err := ondisk.Encode(backupVersion, Manifest{time.Now().UTC(), s.Identity.Authority, hex.EncodeToString(sum.Sum(nil))})
	if err != nil {
		return err
	}
	if err := writeHeader(archive, manifestEntry, int64(len(manifest))); err != nil {
		return err
	}
	if _, err := archive.Write(manifest); err != nil {
		return err
	}
	return writeFile(archive, stateEntry, file)
}

func (s *Service) backUpArtifacts(ctx context.Context, archive *tar.Writer) error {
	for hash := range s.State.Artifacts() {
		file, err := s.Artifacts.Open(ctx, hash)
		if status.Code(err) == codes.DataLoss && ctx.Err() == nil {
			s.Log.Warn("the backup leaves out an artifact that no manager has", "artifact", hash)
			continue
		}
		if err != nil {
			return err
		}
		if err := errors.Join(writeFile(archive, path.Join(artifactsFolder, hash), file), file.Close()); err != nil {
			return err
		}
	}
	return nil
}

func writeHeader(archive *tar.Writer, name string, size int64) error {
	return archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: time.Now()})
}

func writeFile(archive *tar.Writer, name string, file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if err := writeHeader(archive, name, info.Size()); err != nil {
		return err
	}
	_, err = io.Copy(archive, io.NewSectionReader(file, 0, info.Size()))
	return err
}

// BackupReader unpacks a backup.
type BackupReader struct {
	Manifest
	archive *tar.Reader
}

// ReadBackup reads a backup's manifest.
func ReadBackup(r io.Reader) (*BackupReader, error) {
	archive := tar.NewReader(r)
	if header, err := archive.Next(); err != nil || header.Name != manifestEntry {
		return nil, errors.New("it was not written by `bobbin cluster backup`, or has been compressed since")
	}
	data, err := io.ReadAll(io.LimitReader(archive, maxManifestBytes))
	if err != nil {
		return nil, damaged(err)
	}
	manifest, err := ondisk.Decode[Manifest]("its manifest", backupVersion, data)
	return &BackupReader{manifest, archive}, err
}

// Unpack passes the state to load and the artifacts to store, and checks them all.
func (b *BackupReader) Unpack(load func(io.Reader) error, store *artifacts.Store) error {
	if header, err := b.archive.Next(); err != nil || header.Name != stateEntry {
		return damaged(errors.New("it has no state"))
	}
	sum := sha256.New()
	errLoad := load(io.TeeReader(b.archive, sum))
	if _, err := io.Copy(sum, b.archive); err != nil {
		return damaged(err)
	}
	if hex.EncodeToString(sum.Sum(nil)) != b.StateSHA256 {
		return damaged(errors.New("the state does not match its checksum"))
	}
	if errLoad != nil {
		return errLoad
	}
	for {
		header, err := b.archive.Next()
		if err != nil {
			return damaged(err)
		}
		if header.Name == lastEntry {
			return nil
		}
		err = store.Put(path.Base(header.Name), func(w io.Writer) error {
			_, err := io.Copy(w, b.archive)
			return err
		})
		if errors.Is(err, artifacts.ErrMismatch) || errors.Is(err, io.ErrUnexpectedEOF) {
			return damaged(fmt.Errorf("%s: %w", header.Name, err))
		}
		if err != nil {
			return err
		}
	}
}

func damaged(cause error) error {
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) {
		return errors.New("it is cut short")
	}
	return fmt.Errorf("it is damaged: %w", cause)
}
