// Package atomicfile replaces files so that a crash leaves the old content or the new.
package atomicfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Write durably replaces path with data. Only the owner can read the file.
func Write(path string, data []byte) error {
	return Fill(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Fill is Write for content that fill streams. If fill fails, path is left as it was.
func Fill(path string, fill func(io.Writer) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return &os.PathError{Op: "create", Path: path, Err: errors.Unwrap(err)} // Nobody knows the temporary name.
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := fill(&WriteBehind{File: file}); err != nil {
		return err
	}
	return Publish(file, path)
}

// Publish makes a written file durable under the name path. The caller still closes it.
func Publish(file *os.File, path string) error {
	if err := file.Sync(); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	return SyncDir(filepath.Dir(path))
}

// SyncDir makes the names in a folder durable.
func SyncDir(path string) error {
	dir, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
