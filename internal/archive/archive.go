// Package archive unpacks archives that cannot be trusted.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/units"
)

const (
	// entryBytes is what each entry counts for besides its content, which bounds their number too.
	entryBytes = 4 << 10
	// MaxDepth bounds the folders above an entry.
	MaxDepth = 64
)

// unpacker writes an archive's entries through an os.Root, which no name or link can lead out of.
type unpacker struct {
	ctx   context.Context
	root  *os.Root
	size  *Quota
	links []string
}

// Unpack makes the folder dir, and fills it with what a zip, tar or gzipped tar holds, as read-only
// files. It refuses an entry that points outside, and stops at limitBytes. After an error, dir is
// the caller's to remove.
func Unpack(ctx context.Context, path, dir string, limitBytes int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := os.Mkdir(dir, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	tooLarge := fmt.Errorf("it unpacks to more than %s", units.FormatSize(limitBytes))
	u := &unpacker{ctx: ctx, root: root, size: &Quota{limitBytes, tooLarge}}
	stream := bufio.NewReader(file)
	switch magic, _ := stream.Peek(4); {
	case bytes.Equal(magic, []byte("PK\x03\x04")), bytes.Equal(magic, []byte("PK\x05\x06")):
		err = u.zip(file)
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		var inflated io.Reader
		if inflated, err = gzip.NewReader(stream); err == nil {
			err = u.tar(inflated)
		}
	default:
		err = u.tar(stream)
	}
	if err != nil {
		return err
	}
	return u.checkLinks()
}

func (u *unpacker) tar(stream io.Reader) error {
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("it is not a whole zip, tar or gzipped tar: %w", err)
		case header.Typeflag == tar.TypeXGlobalHeader:
			err = u.size.spend(entryBytes)
		case header.Typeflag == tar.TypeLink:
			err = u.add(header.Name, func(name string) error {
				if !filepath.IsLocal(header.Linkname) {
					return pointsOutside(name)
				}
				u.links = append(u.links, name) // It may be a second name for a symbolic link.
				return u.root.Link(header.Linkname, name)
			})
		default:
			err = u.entry(header.Name, header.FileInfo(), header.Linkname, archive)
		}
		if err != nil {
			return err
		}
	}
}

func (u *unpacker) zip(file *os.File) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(file, info.Size())
	if err != nil {
		return err
	}
	for _, member := range archive.File {
		content, err := member.Open()
		if err != nil {
			return err
		}
		var target []byte
		if member.Mode()&fs.ModeSymlink != 0 {
			target, err = io.ReadAll(io.LimitReader(content, entryBytes))
		}
		if err == nil {
			err = u.entry(member.Name, member.FileInfo(), string(target), content)
		}
		if err = errors.Join(err, content.Close()); err != nil {
			return err
		}
	}
	return nil
}

func (u *unpacker) entry(name string, info fs.FileInfo, target string, content io.Reader) error {
	return u.add(name, func(name string) error {
		switch mode := info.Mode(); {
		case mode.IsDir():
			return u.root.MkdirAll(name, 0o700)
		case mode&fs.ModeSymlink != 0:
			if filepath.IsAbs(target) || !filepath.IsLocal(filepath.Join(filepath.Dir(name), target)) {
				return pointsOutside(name)
			}
			u.links = append(u.links, name)
			return u.root.Symlink(target, name)
		case !mode.IsRegular():
			return fmt.Errorf("its entry %.200q is a device or a pipe", name)
		}
		file, err := u.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(io.MultiWriter(u.size, file), content)
		if err = errors.Join(err, file.Chmod(ReadOnly(info.Mode()&0o111 != 0)), file.Close()); err != nil {
			return err
		}
		return u.root.Chtimes(name, info.ModTime(), info.ModTime()) // Python's bytecode caches depend on it.
	})
}

// add checks a name and makes room for it, since a later entry replaces an earlier one.
func (u *unpacker) add(name string, create func(name string) error) error {
	if name = filepath.Clean(name); !filepath.IsLocal(name) {
		return pointsOutside(name)
	} else if strings.Count(name, "/") >= MaxDepth {
		return fmt.Errorf("its entry %.200q is more than %d folders deep", name, MaxDepth)
	}
	if err := errors.Join(u.ctx.Err(), u.size.spend(entryBytes)); err != nil {
		return err
	}
	if err := u.root.MkdirAll(filepath.Dir(name), 0o700); errors.As(err, new(syscall.Errno)) {
		return err
	} else if err != nil { // The root's own refusal: the way leads through a link.
		return pointsOutside(name)
	}
	if old, err := u.root.Lstat(name); err == nil && !old.IsDir() {
		if err := u.root.Remove(name); err != nil {
			return err
		}
	}
	return create(name)
}

// checkLinks refuses links that escape only by way of other links.
func (u *unpacker) checkLinks() error {
	for _, name := range u.links {
		if _, err := u.root.Stat(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return pointsOutside(name)
		}
	}
	return nil
}

func pointsOutside(name string) error {
	return fmt.Errorf("its entry %.200q points outside its folder", name)
}

// ReadOnly is the mode of a file that everyone may read and nobody may change.
func ReadOnly(executable bool) fs.FileMode {
	if executable {
		return 0o555
	}
	return 0o444
}

// Quota is a writer that only counts, and fails with Exceeded once it has been given too much.
type Quota struct {
	LeftBytes int64
	Exceeded  error
}

func (q *Quota) Write(data []byte) (int, error) { return len(data), q.spend(int64(len(data))) }

func (q *Quota) spend(bytes int64) error {
	if q.LeftBytes -= bytes; q.LeftBytes < 0 {
		return q.Exceeded
	}
	return nil
}
