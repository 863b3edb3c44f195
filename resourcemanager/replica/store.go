package replica

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
)

const logFile = "raft.db"

var (
	versionKey = []byte("BobbinFormat")
	currentTermKey    = []byte("CurrentTerm") // Raft's own.
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

// DamagedError reports a store that cannot be trusted.
type DamagedError struct {
	Path  string
	Cause error
}

func (e *DamagedError) Error() string { return fmt.Sprintf("%s is damaged: %v", e.Path, e.Cause) }
func (e *DamagedError) Unwrap() error { return e.Cause }

// store is the bolt file, with a checksum on each entry (bolt has none) and a watch on
// how long a write takes.
type store struct {
	*raftboltdb.BoltStore
	snapshots   *raft.FileSnapshotStore
	beforeWrite func()

	writing    sync.Mutex // Bolt takes one writer at a time anyway.
	writeBegan atomic.Pointer[time.Time]
}

func openBolt(config Config, readOnly bool) (*store, error) {
	snapshots, err := raft.NewFileSnapshotStoreWithLogger(config.Dir, snapshotsKept, raftLogger(config.Log))
	if err != nil {
		return nil, err
	}
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path:                    filepath.Join(config.Dir, logFile),
		MsgpackUseNewTimeFormat: true,
		// Writing the freelist makes every commit slower the larger the log has ever been.
		BoltOptions: &bbolt.Options{Timeout: time.Second, ReadOnly: readOnly, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType},
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use: %w", config.Dir, errLocked)
	}
	return &store{BoltStore: bolt, snapshots: snapshots, beforeWrite: config.BeforeWrite}, err
}

var errLocked = errors.New("a resource manager is running on it")

func createStore(config Config) (*store, error) {
	s, err := openBolt(config, false)
	if err != nil {
		return nil, err
	}
	if err := s.SetUint64(versionKey, formatVersion); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// openStore never makes a store: a member that has lost its own has forgotten its votes,
// and must not take part as though nothing had happened.
func openStore(config Config) (*store, error) {
	path := filepath.Join(config.Dir, logFile)
	err := inspect(config, path)
	if err == nil {
		return openBolt(config, false)
	}
	if ondisk.IsNewer(err) || errors.Is(err, errLocked) || errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	if damaged, ok := errors.AsType[*DamagedError](err); ok {
		return nil, damaged
	}
	return nil, &DamagedError{path, err}
}

// inspect reads the whole store, since raft and bolt both answer damage with a panic.
func inspect(config Config, path string) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("its pages cannot be read (%v)", fault)
		}
	}()
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.Size() == 0 {
		return errors.New("it is missing or empty")
	}
	s, err := openBolt(config, true)
	if err != nil {
		return err
	}
	// A panic skips Close, which could wait for a transaction that was broken off.
	if err := s.check(config.Dir); err != nil {
		s.Close()
		return err
	}
	return s.Close()
}

func (s *store) check(dir string) error {
	version, err := s.GetUint64(versionKey)
	if err != nil {
		return fmt.Errorf("it has no format version: %w", err)
	}
	first, errFirst := s.FirstIndex()
	last, errLast := s.LastIndex()
	if err := errors.Join(ondisk.Check(filepath.Join(dir, logFile), version, formatVersion), errFirst, errLast); err != nil {
		return err
	}
	if first > last {
		return fmt.Errorf("its entries run from %d back to %d", first, last)
	}
	covered, found := s.newestSoundSnapshot()
	if first > covered+1 || last == 0 && covered == 0 && found > 0 {
		return &DamagedError{filepath.Join(dir, "snapshots"), errors.New("no sound snapshot holds what came before the log")}
	}
	for index := max(first, 1); index <= last; index++ {
		// A crash just after a snapshot was installed can leave a gap behind it.
		if err := s.GetLog(index, new(raft.Log)); err != nil && (index > covered || !errors.Is(err, raft.ErrLogNotFound)) {
			return fmt.Errorf("entry %d: %w", index, err)
		}
	}
	return nil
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

func checksum(entry *raft.Log) []byte {
	header := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(entry.Type)}, entry.Index), entry.Term)
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(header, castagnoli), castagnoli, entry.Data))
}

func (s *store) GetLog(index uint64, entry *raft.Log) error {
	if err := s.BoltStore.GetLog(index, entry); err != nil {
		return err
	}
	if entry.Index != index || !bytes.Equal(entry.Extensions, checksum(entry)) {
		return errors.New("its checksum is wrong")
	}
	entry.Extensions = nil
	return nil
}

func (s *store) StoreLog(entry *raft.Log) error { return s.StoreLogs([]*raft.Log{entry}) }

func (s *store) StoreLogs(entries []*raft.Log) error {
	summed := make([]*raft.Log, len(entries))
	for i, entry := range entries {
		withSum := *entry
		withSum.Extensions = checksum(entry)
		summed[i] = &withSum
	}
	return s.write(func() error { return s.BoltStore.StoreLogs(summed) })
}

func (s *store) DeleteRange(first, last uint64) error {
	return s.write(func() error { return s.BoltStore.DeleteRange(first, last) })
}

// IsMonotonic makes raft drop the old entries when it installs a snapshot. Among them
// may be some that never committed, which it would otherwise keep and could pass on.
func (s *store) IsMonotonic() bool { return true }

func (s *store) write(change func() error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.writeBegan.Store(new(time.Now()))
	defer s.writeBegan.Store(nil)
	if s.beforeWrite != nil {
		s.beforeWrite()
	}
	return change()
}

func (s *store) stalled() bool {
	began := s.writeBegan.Load()
	return began != nil && time.Since(*began) > stallTimeout
}
