package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Path is a place in a store. Its methods are those of [Store], with errors that name it.
type Path struct {
	store Store
	root  string // scheme and authority; empty for local paths
	name  string
}

// NewPath returns a path in a store that no URL leads to.
func NewPath(store Store, name string) Path { return Path{store: store, name: name} }

// String returns an absolute form that resolves to the same place.
func (p Path) String() string { return p.root + p.name }

// Quoted returns the path as messages show it.
func (p Path) Quoted() string { return Quote(p.String()) }

// Quote returns a name as it is, or in quotes if it would garble a line of text.
func Quote(name string) string {
	if utf8.ValidString(name) && !strings.ContainsFunc(name, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return name
	}
	return strconv.Quote(name)
}

// IsLocal reports whether the path is on this machine's file system.
func (p Path) IsLocal() bool { return p.root == "" }

// HasFolders reports whether the path's store can rename a folder in one step.
func (p Path) HasFolders() bool { return p.store.HasFolders() }

// Base returns the last element.
func (p Path) Base() string { return path.Base(p.name) }

// Parent returns the folder that holds the path.
func (p Path) Parent() Path { return p.at(path.Dir(p.name)) }

// Join returns a path below this one.
func (p Path) Join(name string) Path { return p.at(path.Join(p.name, name)) }

func (p Path) at(name string) Path {
	p.name = name
	return p
}

// Stat describes the file or folder, following links.
func (p Path) Stat(ctx context.Context) (Info, error) {
	info, err := p.store.Stat(ctx, p.name)
	return info, p.explain("read", err)
}

// List returns a folder's children in name order.
func (p Path) List(ctx context.Context) ([]Info, error) {
	children, err := p.store.List(ctx, p.name)
	slices.SortFunc(children, func(a, b Info) int { return strings.Compare(a.Name, b.Name) })
	return children, p.explain("list", err)
}

// Open opens a file for reading.
func (p Path) Open(ctx context.Context) (File, error) {
	file, err := p.store.Open(ctx, p.name)
	return file, p.explain("read", err)
}

// Blocks says where a file's bytes are kept, if that matters.
func (p Path) Blocks(ctx context.Context) ([]Block, error) {
	blocks, err := p.store.Blocks(ctx, p.name)
	return blocks, p.explain("locate", err)
}

// Create starts a file in a folder that exists.
func (p Path) Create(ctx context.Context) (Writer, error) {
	w, err := p.store.Create(ctx, p.name)
	return w, p.explain("create", err)
}

// Write stores all of r as the file, or leaves no file.
func (p Path) Write(ctx context.Context, r io.Reader) error {
	w, err := p.Create(ctx)
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err = io.Copy(w, r); err == nil {
		err = w.Close()
	}
	return p.explain("write", err)
}

// MkdirAll makes the folder and its parents.
func (p Path) MkdirAll(ctx context.Context) error {
	return p.explain("create", p.store.MkdirAll(ctx, p.name))
}

// Rename moves the path within its store.
func (p Path) Rename(ctx context.Context, to Path) error {
	return to.explain("move "+p.Quoted()+" to", p.store.Rename(ctx, p.name, to.name))
}

// RemoveAll removes the path and everything below it.
func (p Path) RemoveAll(ctx context.Context) error {
	return p.explain("remove", p.store.RemoveAll(ctx, p.name))
}

func (p Path) explain(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot %s %s: %w", verb, p.Quoted(), Cause(err))
}

// Cause strips a store's error of its path, for a message that names the path itself.
func Cause(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}
