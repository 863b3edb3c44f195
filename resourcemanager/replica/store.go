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
)

const logFile = "raft.db"

var (
	versionKey = []byte("BobbinFormat")
	termKey    = []byte("CurrentTerm") // Raft's own.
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
	if isNewerFormat(err) || errors.Is(err, errLocked) || errors.Is(err, fs.ErrPermission) {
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
	first, last, err := s.checkLog(path)
	// A panic skips this, since Close would wait for the transaction that it broke off.
	if err := errors.Join(err, s.Close()); err != nil {
		return err
	}
	if covered := s.newestSoundSnapshot(); first > covered+1 || last == 0 && covered == 0 && s.hasSnapshots() {
		return &DamagedError{filepath.Join(config.Dir, "snapshots"), fmt.Errorf("no sound snapshot holds what came before the log's first entry, %d", first)}
	}
	return nil
}

func (s *store) checkLog(path string) (first, last uint64, err error) {
	version, err := s.GetUint64(versionKey)
	if err != nil {
		return 0, 0, fmt.Errorf("it has no format version: %w", err)
	}
	if version > formatVersion {
		return 0, 0, &NewerFormatError{path, version, formatVersion}
	}
	first, errFirst := s.FirstIndex()
	last, errLast := s.LastIndex()
	if err := errors.Join(errFirst, errLast); err != nil || last == 0 {
		return 0, 0, err
	}
	if first > last {
		return 0, 0, fmt.Errorf("its entries run from %d back to %d", first, last)
	}
	for index := first; index <= last; index++ {
		if err := s.GetLog(index, new(raft.Log)); err != nil {
			return 0, 0, fmt.Errorf("entry %d: %w", index, err)
		}
	}
	return first, last, nil
}

func (s *store) hasSnapshots() bool {
	list, _ := s.snapshots.List()
	return len(list) > 0
}

// newestSoundSnapshot returns its index, or zero.
func (s *store) newestSoundSnapshot() uint64 {
	list, _ := s.snapshots.List()
	for _, meta := range list {
		if _, content, err := s.snapshots.Open(meta.ID); err == nil { // Open verifies the checksum.
			content.Close()
			return meta.Index
		}
	}
	return 0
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

// IsMonotonic makes raft drop the old entries when it installs a snapshot, so that a gap
// in the log always means damage.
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
