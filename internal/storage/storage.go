// Package storage reaches files on local disks, object stores and HDFS through one interface.
//
// Local paths are built in. Other stores register themselves when imported, so that a
// program pays only for those that it uses.
package storage

import (
	"context"
	"errors"
	"io"
	"time"
)

// Store is one file system or bucket. Its paths are absolute and slash-separated, and
// a missing one gives an error that matches [io/fs.ErrNotExist].
type Store interface {
	Stat(ctx context.Context, path string) (Info, error)
	// List returns a folder's children in any order.
	List(ctx context.Context, dir string) ([]Info, error)
	Open(ctx context.Context, path string) (File, error)
	// Blocks says where a file's bytes are kept, or nothing if every host is as near.
	Blocks(ctx context.Context, path string) ([]Block, error)

	// Create replaces a file. Where the store has folders, the file's must exist.
	Create(ctx context.Context, path string) (Writer, error)
	MkdirAll(ctx context.Context, dir string) error
	// Rename moves a file. A store with folders also moves a folder in one step, onto
	// nothing or onto an empty folder; onto anything else the error matches [io/fs.ErrExist].
	Rename(ctx context.Context, from, to string) error
	// RemoveAll succeeds if the path is gone already.
	RemoveAll(ctx context.Context, path string) error

	// HasFolders is false for object stores, where a folder is only a prefix of names.
	HasFolders() bool
	Close() error
}

// Info describes a file or a folder.
type Info struct {
	Name     string
	Kind     Kind
	Size     int64
	Modified time.Time
}

// Kind tells files from folders.
type Kind int

// The kinds. Special covers pipes, devices and links that lead nowhere.
const (
	Regular Kind = iota
	Folder
	Special
)

// Block is a run of a file's bytes and the hosts that keep a copy.
type Block struct {
	Offset, Size int64
	Hosts        []string
}

// File is open for reading. Read streams; ReadAt may cost a request each time.
type File interface {
	io.ReadSeekCloser
	io.ReaderAt
}

// Writer is a file being written, which is complete only if Close succeeds.
type Writer interface {
	io.WriteCloser
	// Abort gives up, and leaves no file. It does nothing after Close.
	Abort()
}

// ErrNoStore marks a URL whose scheme is unknown or not linked into this program.
var ErrNoStore = errors.New("no storage for this URL")
