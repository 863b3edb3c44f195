// Package disk checks a node's disks, spreads work over the good ones, and manages folders on them.
package disk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/bobbin-cluster/bobbin/internal/units"
)

// Check says why a folder's disk should take no more work. A reserve of zero is 5% of the disk, up to 2 GiB.
func Check(dir string, reserveBytes int64) error {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(dir, &stat); err != nil {
		return fmt.Errorf("disk %s: %w", dir, err)
	}
	if reserveBytes == 0 {
		reserveBytes = min(int64(stat.Blocks)*stat.Bsize/20, 2*units.GiB)
	}
	if free := int64(stat.Bavail) * stat.Bsize; free < reserveBytes {
		return fmt.Errorf("disk %s is full: less than %s is free", dir, units.FormatSize(reserveBytes))
	}
	probe := filepath.Join(dir, ".probe")
	defer os.Remove(probe)
	if err := os.WriteFile(probe, []byte{0}, 0o600); err != nil {
		return fmt.Errorf("disk %s cannot be written: %w", dir, errors.Unwrap(err))
	}
	return nil
}

// SizeBytes is the size of a folder's disk, or zero if that is unknown.
func SizeBytes(dir string) int64 {
	var stat syscall.Statfs_t
	_ = syscall.Statfs(dir, &stat)
	return int64(stat.Blocks) * stat.Bsize
}

// Set is the folders, one per disk, in which containers work.
type Set struct {
	dirs         []string
	reserveBytes int64

	mu   sync.Mutex
	good []string
	next int
}

// NewSet makes the folders. One that cannot be made just fails its checks.
func NewSet(dirs []string, reserveBytes int64) *Set {
	for _, dir := range dirs {
		_ = MakePassable(dir)
	}
	return &Set{dirs: dirs, reserveBytes: reserveBytes, good: dirs}
}

// Dirs lists all the folders, good or not.
func (s *Set) Dirs() []string { return s.dirs }

// Check takes bad disks out of use and mended ones back. It fails if under a quarter are good.
func (s *Set) Check() (bad int, err error) {
	var good, problems []string
	for _, dir := range s.dirs {
		_ = MakePassable(dir) // A disk that was replaced comes back empty.
		if err := Check(dir, s.reserveBytes); err != nil {
			problems = append(problems, err.Error())
		} else {
			good = append(good, dir)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(good) > 0 { // With none, a container that is under way should meet the real error.
		s.good = good
	}
	if len(good)*4 < len(s.dirs) {
		err = errors.New(strings.Join(problems, "; "))
	}
	return len(problems), err
}

// Pick returns the good disks in turn.
func (s *Set) Pick() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next++
	return s.good[s.next%len(s.good)]
}
