package replica

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"github.com/bobbin-cluster/bobbin/internal/atomicfile"
	"github.com/bobbin-cluster/bobbin/internal/ondisk"
)

const (
	logFile  = "raft.db"
	lockWait = time.Second // A manager that was just killed may still hold the lock.
)

var (
	versionKey     = []byte("BobbinFormat")
	currentTermKey = []byte("CurrentTerm")
	// settingKeys is all that is stored besides the log. The last three are raft's.
	settingKeys = [][]byte{versionKey, currentTermKey, []byte("LastVoteTerm"), []byte("LastVoteCand")}

	errLocked = errors.New("a resource manager is running on it")
)

// DamagedError reports a store that cannot be trusted.
type DamagedError struct {
	Path  string
	Cause error
}

func (e *DamagedError) Error() string { return fmt.Sprintf("%s is damaged: %v", e.Path, e.Cause) }
func (e *DamagedError) Unwrap() error { return e.Cause }

func createStore(config Config) (*store, error) {
	return lockStore(config, func(s *store, _ string) error { return s.SetUint64(versionKey, formatVersion) })
}

// openStore never makes do with an empty store: a member that has lost its own has
// forgotten its votes, and must not take part as though nothing had happened.
func openStore(config Config) (*store, error) { return lockStore(config, (*store).copyFrom) }

// lockStore has fill write a new log file, which then replaces any old one. Rewriting at
// each start reads every entry, so damage is found now, and not as a panic in raft or in one
// of bolt's goroutines. It also gives back disk space, which bolt never does.
func lockStore(config Config, fill func(s *store, oldPath string) error) (_ *store, err error) {
	s := &store{beforeWrite: config.BeforeWrite}
	if s.snapshots, err = raft.NewFileSnapshotStoreWithLogger(config.Dir, snapshotsKept, raftLogger(config.Log)); err != nil {
		return nil, err
	}
	if s.lock, err = lockDir(config.Dir); err != nil {
		return nil, err
	}
	path := filepath.Join(config.Dir, logFile)
	draft, err := os.OpenFile(path+".new", os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	defer os.Remove(draft.Name())
	defer draft.Close()
	if s.BoltStore, err = openBolt(draft.Name(), false); err != nil {
		return nil, errors.Join(err, s.lock.Close())
	}
	if err = fill(s, path); err == nil {
		err = atomicfile.Publish(draft, path)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func lockDir(dir string) (*os.File, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(lockWait); ; time.Sleep(10 * time.Millisecond) {
		err := syscall.Flock(int(folder.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return folder, nil
		}
		if errors.Is(err, syscall.EWOULDBLOCK) {
			if time.Now().Before(deadline) {
				continue
			}
			err = errLocked
		}
		return nil, errors.Join(fmt.Errorf("cannot use %s: %w", dir, err), folder.Close())
	}
}

func openBolt(path string, readOnly bool) (*raftboltdb.BoltStore, error) {
	return raftboltdb.New(raftboltdb.Options{
		Path:                    path,
		MsgpackUseNewTimeFormat: true,
		// Writing the freelist makes every commit slower the larger the log has ever been.
		BoltOptions: &bbolt.Options{Timeout: lockWait, ReadOnly: readOnly, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
}

// copyFrom fills the store from the log file at path.
func (s *store) copyFrom(path string) (err error) {
	damaged := func(format string, args ...any) error { return &DamagedError{path, fmt.Errorf(format, args...)} }
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = damaged("its pages cannot be read (%v)", fault)
		}
	}()
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return damaged("it is missing or empty")
	}
	old := &store{}
	if err = checkTrees(path); err == nil {
		old.BoltStore, err = openBolt(path, true)
	}
	if errors.Is(err, fs.ErrPermission) {
		return err
	} else if err != nil {
		return damaged("%w", err)
	}
	defer old.BoltStore.Close()
	version, err := old.GetUint64(versionKey)
	if err != nil {
		return damaged("it has no format version")
	}
	if err := ondisk.Check(path, version, formatVersion); err != nil {
		return err
	}
	for _, key := range settingKeys {
		if value, err := old.Get(key); err == nil {
			if err := s.Set(key, value); err != nil {
				return err
			}
		}
	}
	return s.copyEntries(old, path)
}

func (s *store) copyEntries(old *store, path string) error {
	first, errFirst := old.FirstIndex()
	last, errLast := old.LastIndex()
	if err := errors.Join(errFirst, errLast); err != nil || first > last {
		return &DamagedError{path, fmt.Errorf("its entries run from %d to %d", first, last)}
	}
	covered, found := s.newestSoundSnapshot()
	if first > covered+1 || last == 0 && covered == 0 && found > 0 {
		return &DamagedError{filepath.Join(filepath.Dir(path), "snapshots"), errors.New("no sound snapshot holds what came before the log")}
	}
	term, _ := old.GetUint64(currentTermKey) // A member that has heard from nobody has none.
	var batch []*raft.Log
	for index := max(first, 1); index <= last; index++ {
		entry := new(raft.Log)
		err := old.GetLog(index, entry)
		if errors.Is(err, raft.ErrLogNotFound) && index <= covered {
			continue // A crash just after a snapshot was installed can leave a gap behind it.
		}
		if err == nil && entry.Term > term {
			err = errors.New("it is from a later term than the store knows of")
		}
		if err != nil {
			return &DamagedError{path, fmt.Errorf("entry %d: %w", index, err)}
		}
		if batch = append(batch, entry); len(batch) == entriesPerAppend {
			if err := s.StoreLogs(batch); err != nil {
				return err
			}
			batch = nil
		}
	}
	return s.StoreLogs(batch)
}

// newestSoundSnapshot returns its index, or zero, and how many snapshots there are.
func (s *store) newestSoundSnapshot() (index uint64, found int) {
	list, _ := s.snapshots.List()
	for _, meta := range list {
		if _, content, err := s.snapshots.Open(meta.ID); err == nil { // Open verifies the checksum.
			content.Close()
			return meta.Index, len(list)
		}
	}
	return 0, len(list)
}
