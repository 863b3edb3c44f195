package replica

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/bobbin-cluster/bobbin/internal/inject"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// store is the bolt file, with a checksum on each entry (bolt has none) and a watch on
// how long a write takes.
type store struct {
	*raftboltdb.BoltStore
	snapshots   *raft.FileSnapshotStore
	lock        *os.File
	beforeWrite func()

	writing    sync.Mutex // Bolt takes one writer at a time anyway.
	writeBegan atomic.Pointer[time.Time]
}

func (s *store) Close() error { return errors.Join(s.BoltStore.Close(), s.lock.Close()) }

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
	inject.BeforeLogWrite()
	if s.beforeWrite != nil {
		s.beforeWrite()
	}
	return change()
}

func (s *store) stalled() bool {
	began := s.writeBegan.Load()
	return began != nil && time.Since(*began) > stallTimeout
}
