// Package userstate keeps what a driver stores where there is no resource manager to keep
// it: under $XDG_STATE_HOME/bobbin, by default ~/.local/state/bobbin.
package userstate

import (
	"os"
	"path/filepath"
	"slices"
	"time"
)

// kept is how many applications' entries a folder holds.
const kept = 100

// Locate returns the path of one of the folders, which may not exist yet.
func Locate(kind string) (string, error) {
	base := os.Getenv("XDG_STATE_HOME")
	if base == "" {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		base = filepath.Join(home, ".local", "state")
	}
	return filepath.Join(base, "bobbin", kind), nil
}

func folder(kind string) (string, error) {
	dir, err := Locate(kind)
	if err != nil {
		return "", err
	}
	return dir, os.MkdirAll(dir, 0o700)
}

// TempDir makes a folder for one application, which removes it. One that a dead driver
// left goes after a month.
func TempDir(kind string) (string, error) {
	dir, err := folder(kind)
	if err != nil {
		return "", err
	}
	prune(dir, 0, 30*24*time.Hour)
	return os.MkdirTemp(dir, "")
}

// EventLogPath returns where an application's event log is, if it has one here.
func EventLogPath(applicationID string) (string, error) {
	dir, err := folder("events")
	return filepath.Join(dir, filepath.Base(applicationID)+".jsonl"), err
}

// CreateEventLog starts an application's event log, and drops the oldest to make room.
func CreateEventLog(applicationID string) (*os.File, error) {
	path, err := EventLogPath(applicationID)
	if err != nil {
		return nil, err
	}
	prune(filepath.Dir(path), kept-1, 0)
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

// prune removes the entries that are neither among the newest few nor younger than age.
// Another driver may be doing the same, so failures mean nothing.
func prune(dir string, newest int, age time.Duration) {
	found := newestFirst(dir)
	for _, info := range found[min(newest, len(found)):] {
		if time.Since(info.ModTime()) >= age {
			_ = os.RemoveAll(filepath.Join(dir, info.Name()))
		}
	}
}

func newestFirst(dir string) []os.FileInfo {
	entries, _ := os.ReadDir(dir)
	var found []os.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			found = append(found, info)
		}
	}
	slices.SortFunc(found, func(a, b os.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return found
}
