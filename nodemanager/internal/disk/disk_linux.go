// Package disk checks a node's disks, spreads work over the good ones, and manages folders on them.
package disk

import (
	"errors"
	"fmt"
	"io/fs"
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

// MakePassable makes a folder that every account can pass through and none can list, whatever the umask.
func MakePassable(dir string) error {
	if err := os.MkdirAll(dir, 0o711); err != nil {
		return err
	}
	info, err := os.Stat(dir)
	if err != nil || info.Mode()&0o011 == 0o011 {
		return err
	}
	return os.Chmod(dir, info.Mode()|0o011)
}

// TreeBytes adds up the files below a folder.
func TreeBytes(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				total += info.Size()
			}
		}
		return nil
	})
	return total
}
