package nodemanager

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/atomicfile"
	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/internal/tree"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/disk"
)

const (
	storeVersion = 1
	storeFile    = "node.json"

	// The folders of a node's state.
	journalsDir = "containers"
	logsDir     = "logs"
	cacheDir    = "cache"
	shuffleDir  = "shuffle"
	workDir     = "work"
)

// store is a node's state folder, which one process holds at a time.
type store struct {
	record
	dir  string
	lock *os.File
}

// record is what a node knows of itself across restarts.
type record struct {
	ID   string `json:"id"`
	Node string `json:"node"`
	Boot string `json:"boot"`
	// Groups lists the parent cgroups in use. A daemon that restarts elsewhere in the hierarchy adds one.
	Groups []cgroup.Group `json:"groups,omitempty"`
}

func openStore(dir string) (*store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if err := disk.MakePassable(dir); err != nil {
		return nil, err
	}
	s := &store{dir: dir}
	if s.lock, err = lock(s.path("node.lock")); err != nil {
		return nil, err
	}
	if err := s.load(); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// lock waits a moment, since a daemon that was just killed takes one to let go.
func lock(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	for range 100 {
		if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
			return file, nil
		}
		time.Sleep(20 * time.Millisecond)
	}
	_ = file.Close()
	return nil, fmt.Errorf("another node manager is using %s: %w", filepath.Dir(path), err)
}

func (s *store) load() (err error) {
	if s.record, err = ondisk.Read[record](s.path(storeFile), storeVersion); errors.Is(err, os.ErrNotExist) {
		s.ID = strings.ToLower(rand.Text())
	} else if err != nil {
		return err
	}
	boot, err := proc.BootID()
	if err != nil || boot == s.Boot {
		return err
	}
	// Cached files are never synced, so after a reboot they cannot be trusted.
	s.Boot, s.Groups = boot, nil
	return tree.Remove(s.path(cacheDir))
}

func (s *store) save() error {
	content, err := ondisk.Encode(storeVersion, s.record)
	if err != nil {
		return err
	}
	if old, _ := os.ReadFile(s.path(storeFile)); string(old) == string(content) {
		return nil // So a node with a full disk can still restart.
	}
	return atomicfile.Write(s.path(storeFile), content)
}

func (s *store) path(name string) string { return filepath.Join(s.dir, name) }

func (s *store) close() { _ = s.lock.Close() }

// newGroup makes the parent of this node's containers' cgroups. The id keeps it apart from
// those of other clusters on the same machine.
func (s *store) newGroup() (cgroup.Group, error) {
	group, err := cgroup.NewRoot("bobbin-" + s.Node + "-" + s.ID[:min(8, len(s.ID))])
	if err == nil && !slices.Contains(s.Groups, group) {
		s.Groups = append(s.Groups, group)
	}
	return group, err
}

// removeGroups deletes the parent cgroups other than one to keep. No container may be left in them.
func (s *store) removeGroups(keep cgroup.Group) (err error) {
	s.Groups = slices.DeleteFunc(s.Groups, func(group cgroup.Group) bool {
		if group == keep {
			return false
		}
		failure := group.Remove()
		err = errors.Join(err, failure)
		return failure == nil
	})
	return err
}
