package localize

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/bobbin-cluster/bobbin/internal/archive"
	"github.com/bobbin-cluster/bobbin/internal/units"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const (
	maxFiles        = 10_000
	parallelFetches = 4
)

// Link fetches files and links them into dir, which nobody else may be able to change yet.
// It returns the entries to Release when the container has ended, even if it fails.
func (c *Cache) Link(ctx context.Context, requester Requester, files []*api.LocalFile, dir string) (keys []string, err error) {
	if err := validate(files); err != nil {
		return nil, err
	}
	held := make([]string, len(files))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for i, file := range files {
		group.Go(func() (err error) {
			if held[i], err = c.place(ctx, requester, file, dir); err != nil {
				return fmt.Errorf("cannot fetch %.200q: %w", file.GetName(), err)
			}
			return nil
		})
	}
	err = group.Wait()
	return slices.DeleteFunc(held, func(key string) bool { return key == "" }), err
}

// validate makes sure that no name leaves the folder, or passes through another's link.
func validate(files []*api.LocalFile) error {
	if len(files) > maxFiles {
		return fmt.Errorf("the launch names %d files, and the limit is %d", len(files), maxFiles)
	}
	names := map[string]bool{}
	for _, file := range files {
		name := file.GetName()
		hash, err := hex.DecodeString(file.GetSha256())
		switch {
		case !filepath.IsLocal(name) || filepath.Clean(name) != name || name == "." || len(name) > 4096:
			return fmt.Errorf("the file name %.200q is not a plain path inside the container's folder", name)
		case names[name]:
			return fmt.Errorf("two files are named %.200q", name)
		case file.Content != nil && (file.GetSha256() != "" || file.GetUrl() != "" || file.GetArchive()):
			return fmt.Errorf("the file %.200q is given inline, so it can have no hash or URL and be no archive", name)
		case file.Content == nil && (file.GetSha256() != "" || file.GetUrl() == "") && (err != nil || len(hash) != sha256.Size):
			return fmt.Errorf("the file %.200q has no valid SHA-256", name)
		}
		names[name] = true
	}
	for name := range names {
		for parent := filepath.Dir(name); parent != "."; parent = filepath.Dir(parent) {
			if names[parent] {
				return fmt.Errorf("the file %.200q lies inside the file %.200q", name, parent)
			}
		}
	}
	return nil
}

// place puts one file into dir, and returns the key of the entry that it holds for that, if any.
func (c *Cache) place(ctx context.Context, requester Requester, file *api.LocalFile, dir string) (key string, err error) {
	path := filepath.Join(dir, file.GetName())
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	for parent := filepath.Dir(file.GetName()); parent != "."; parent = filepath.Dir(parent) {
		if err := requester.Account.Give(filepath.Join(dir, parent)); err != nil {
			return "", err
		}
	}
	if file.Content != nil {
		if err := os.WriteFile(path, file.GetContent(), archive.ReadOnly(file.GetExecutable())&0o700|0o200); err != nil {
			return "", err
		}
		return "", requester.Account.Give(path)
	}
	if key, err = c.fetch(ctx, requester, file); err != nil {
		return "", err
	}
	return key, os.Symlink(filepath.Join(c.path(key), filepath.Base(path)), path)
}

// fetch returns the key of the entry that holds a file.
func (c *Cache) fetch(ctx context.Context, requester Requester, file *api.LocalFile) (string, error) {
	version := strings.ToLower(file.GetSha256())
	download := func(to io.Writer) error { return c.config.Download(ctx, requester.User, version, to) }
	if url := file.GetUrl(); url != "" {
		// It is opened even if it is cached, which checks that the user may still read it.
		content, source, err := openURL(ctx, requester, url)
		if err != nil {
			return "", err
		}
		defer content.Close()
		if want := file.GetModifiedMs(); want != 0 && !sameTime(want, source.ModifiedMs) {
			return "", errors.New("it has changed since it was submitted")
		}
		if version == "" {
			version = url + "\x00" + source.Version
		}
		if source.Folder {
			file = &api.LocalFile{Name: file.GetName(), Sha256: file.GetSha256(), Archive: true}
		}
		download = func(to io.Writer) error {
			_, err := io.Copy(to, content)
			return err
		}
	}
	// The content keeps the file's name, since programs look at their own.
	name := filepath.Base(file.GetName())
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %d %q %q %t %t", requester.User, requester.Account.UID, version, name, file.GetExecutable(), file.GetArchive()))
	key := hex.EncodeToString(sum[:16])
	if err := c.acquire(ctx, key, requester.Account, func(dir string) error {
		return c.store(ctx, file, download, filepath.Join(dir, name))
	}); err != nil {
		return "", err
	}
	return key, nil
}

// sameTime allows for stores, and clients, that know only whole seconds.
func sameTime(aMs, bMs int64) bool {
	return aMs == bMs || (aMs%1000 == 0 || bMs%1000 == 0) && aMs/1000 == bMs/1000
}

// store downloads and verifies a file, and leaves it, or what it unpacks to, at path.
func (c *Cache) store(ctx context.Context, file *api.LocalFile, download func(io.Writer) error, path string) error {
	raw, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer raw.Close()
	hash := sha256.New()
	tooLarge := fmt.Errorf("it is larger than the node's cache, %s", units.FormatSize(c.config.LimitBytes))
	size := &archive.Quota{LeftBytes: c.config.LimitBytes, Exceeded: tooLarge}
	if err := download(io.MultiWriter(size, hash, raw)); err != nil {
		return err
	}
	if got, want := hex.EncodeToString(hash.Sum(nil)), file.GetSha256(); want != "" && !strings.EqualFold(got, want) {
		return fmt.Errorf("its SHA-256 is %s, not %s", got, want)
	}
	if !file.GetArchive() {
		return errors.Join(raw.Chmod(archive.ReadOnly(file.GetExecutable())), raw.Close())
	}
	packed := path + "~"
	if err := os.Rename(path, packed); err != nil {
		return err
	}
	if err := errors.Join(archive.Unpack(ctx, packed, path, c.config.LimitBytes), os.Remove(packed)); err != nil {
		return err
	}
	return filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			err = os.Chmod(path, 0o555) //nolint:gosec // Containers share it, and none can reach it yet.
		}
		return err
	})
}
