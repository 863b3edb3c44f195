package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/atomicfile"
)

// Local is the machine's own file system, shared mounts included.
type Local struct{}

func resolveLocal(name, workDir string) (Path, error) {
	if name == "" {
		return Path{}, errors.New("the path is empty")
	}
	if !filepath.IsAbs(name) {
		if !filepath.IsAbs(workDir) {
			return Path{}, fmt.Errorf("%s: the path must be absolute", Quote(name))
		}
		name = workDir + "/" + name
	}
	// After a link, ".." is the parent of the link's target, which Clean cannot know.
	if i := strings.LastIndex(name+"/", "/../"); i >= 0 {
		if parent, err := filepath.EvalSymlinks(name[:i+3]); err == nil {
			name = parent + name[i+3:]
		}
	}
	return NewPath(Local{}, filepath.Clean(name)), nil
}

// InfoOf converts the standard library's description of a file.
func InfoOf(info fs.FileInfo) Info {
	kind := Special
	if info.IsDir() {
		kind = Folder
	} else if info.Mode().IsRegular() {
		kind = Regular
	}
	return Info{Name: info.Name(), Kind: kind, Size: info.Size(), Modified: info.ModTime()}
}

// Stat implements [Store].
func (Local) Stat(_ context.Context, path string) (Info, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Info{}, err
	}
	return InfoOf(info), nil
}

// List implements [Store].
func (l Local) List(ctx context.Context, dir string) ([]Info, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	children := make([]Info, len(entries))
	for i, entry := range entries {
		children[i], err = l.Stat(ctx, filepath.Join(dir, entry.Name()))
		if err != nil && (entry.Type() == fs.ModeSymlink || errors.Is(err, fs.ErrNotExist)) {
			children[i] = Info{Name: entry.Name(), Kind: Special}
		} else if err != nil {
			return nil, err
		}
	}
	return children, nil
}

// Open implements [Store].
func (Local) Open(_ context.Context, path string) (File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Blocks implements [Store].
func (Local) Blocks(context.Context, string) ([]Block, error) { return nil, nil }

// Create implements [Store].
func (Local) Create(_ context.Context, path string) (Writer, error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	// A large output would push out of memory the input and the shuffles that its job still needs.
	return &localWriter{atomicfile.WriteBehind{File: file, Uncached: true}}, nil
}

type localWriter struct{ atomicfile.WriteBehind }

// Close makes the content durable, as it is on the other stores.
func (w *localWriter) Close() error {
	if err := w.File.Sync(); err != nil {
		return err
	}
	return w.File.Close()
}

func (w *localWriter) Abort() {
	if !errors.Is(w.File.Close(), fs.ErrClosed) {
		_ = os.Remove(w.File.Name())
	}
}

// MkdirAll implements [Store].
func (Local) MkdirAll(_ context.Context, dir string) error { return os.MkdirAll(dir, 0o777) }

// Rename implements [Store]. Unlike os.Rename, the system call replaces an empty folder.
func (Local) Rename(_ context.Context, from, to string) error { return syscall.Rename(from, to) }

// RemoveAll implements [Store].
func (Local) RemoveAll(_ context.Context, path string) error { return os.RemoveAll(path) }

// HasFolders implements [Store].
func (Local) HasFolders() bool { return true }

// Close implements [Store].
func (Local) Close() error { return nil }
