package logs

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/atomicfile"
	"github.com/bobbin-cluster/bobbin/internal/logarchive"
	"github.com/bobbin-cluster/bobbin/internal/segments"
	"github.com/bobbin-cluster/bobbin/internal/storage"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/account"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/disk"
)

// SetOwner notes whose an application's logs are, as the owner of a folder that it cannot reach.
func (s *Store) SetOwner(application string, owner account.Account) error {
	return owner.Give(s.applicationDir(application))
}

// Archive gathers an application's logs, if it has any, into one file under a storage URL. On a
// file system only the application's account can read it.
func (s *Store) Archive(ctx context.Context, application, url, node string) error {
	dir := s.applicationDir(application)
	files, err := s.segmentFiles(application)
	if err != nil || !exists(dir) || s.finished(dir) {
		return err
	}
	target, err := logarchive.Locate(url, application, node)
	if err != nil {
		return err
	}
	pack := func(to io.Writer) error { return logarchive.Write(to, os.DirFS(dir), slices.Values(files)) }
	if !target.IsLocal() {
		return upload(ctx, target, "."+node+".partial", pack)
	}
	var owner syscall.Stat_t
	if err := errors.Join(syscall.Stat(dir, &owner), disk.MakePassable(target.Parent().String())); err != nil {
		return err
	}
	if err := atomicfile.Fill(target.String(), pack); err != nil {
		return err
	}
	return account.Account{UID: int(owner.Uid), GID: int(owner.Gid)}.Give(target.String())
}

// upload never shows a reader part of an archive. An object appears whole, and a file does not.
func upload(ctx context.Context, target storage.Path, draftName string, pack func(io.Writer) error) error {
	if err := target.Parent().MkdirAll(ctx); err != nil {
		return err
	}
	draft := target
	if target.HasFolders() {
		draft = target.Parent().Join(draftName)
	}
	file, err := draft.Create(ctx)
	if err != nil {
		return err
	}
	defer file.Abort()
	if err := pack(file); err != nil {
		return err
	}
	if err := file.Close(); err != nil || !target.HasFolders() {
		return err
	}
	return draft.Rename(ctx, target)
}

func (s *Store) segmentFiles(application string) (files []string, err error) {
	containers, err := s.Containers(application)
	for _, container := range containers {
		for _, stream := range []string{segments.Stdout, segments.Stderr} {
			starts, failure := (&cursor{dir: s.Dir(container), name: stream}).segments()
			err = errors.Join(err, failure)
			for _, start := range starts {
				files = append(files, filepath.Join(container, segments.Name(stream, start)))
			}
		}
	}
	return files, err
}
