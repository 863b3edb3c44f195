// Package tree removes folders that hold read-only ones, as a node's cache does.
package tree

import (
	"errors"
	"io/fs"
	"os"
)

// Remove deletes a folder even if parts of it are read-only. It follows no link out of it.
func Remove(dir string) error {
	err := os.RemoveAll(dir)
	if !errors.Is(err, os.ErrPermission) {
		return err
	}
	_ = os.Chmod(dir, 0o700) // What stays locked fails the second try.
	if root, err := os.OpenRoot(dir); err == nil {
		defer root.Close()
		_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(path, 0o700)
			}
			return nil
		})
	}
	return os.RemoveAll(dir)
}
