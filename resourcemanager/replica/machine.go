package replica

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
)

// formatVersion covers the store, the framing of entries and the framing of snapshots.
// Each machine versions what is inside.
const formatVersion = 1

// Machine is replicated state. No two of its methods are called at once.
type Machine[R any] interface {
	// Apply runs a committed command. It runs on every manager, and again after a restart,
	// so it must depend on nothing but the state and the command. A result that is an
	// ondisk.NewerError stops the replica, since skipping a command would fork the state.
	Apply(index uint64, command []byte) R
	// Snapshot captures the state quickly. The function that it returns encodes the
	// capture, while later commands are being applied.
	Snapshot() func(io.Writer) error
	// Restore replaces all state with what a snapshot wrote.
	Restore(io.Reader) error
}

// Log takes the commands of one machine.
type Log[R any] struct{ name string }

// Attach adds a machine to a replica that has not started. The name is stored with the
// machine's commands and snapshots.
func Attach[R any](r *Replica, name string, m Machine[R]) *Log[R] {
	r.fsm.machines = append(r.fsm.machines, machine{
		name:     name,
		apply:    func(index uint64, command []byte) any { return m.Apply(index, command) },
		snapshot: m.Snapshot,
		restore:  m.Restore,
	})
	return &Log[R]{name}
}

type machine struct {
	name     string
	apply    func(uint64, []byte) any
	snapshot func() func(io.Writer) error
	restore  func(io.Reader) error
}

// notApplied is the result of an entry that no machine saw.
type notApplied struct{}

// fsm shares raft's one log between the machines.
type fsm struct {
	failed             context.Context
	fail               context.CancelCauseFunc
	applied            atomic.Uint64
	bytesSinceSnapshot atomic.Int64
	waiters            atomic.Pointer[chan struct{}]

	mu       sync.Mutex // Keeps a backup's capture apart from raft's calls.
	machines []machine
}

func newFSM() *fsm {
	f := &fsm{}
	f.failed, f.fail = context.WithCancelCause(context.Background())
	return f
}

// An entry is the format's version, the proposer's term, the machine's name and the command.
func encodeEntry(name string, term uint64, command []byte) []byte {
	entry := make([]byte, 0, 10+len(name)+len(command))
	entry = binary.BigEndian.AppendUint64(append(entry, formatVersion), term)
	entry = append(append(entry, byte(len(name))), name...)
	return append(entry, command...)
}

func decodeEntry(entry []byte) (name []byte, term uint64, command []byte, err error) {
	const header = 10
	if len(entry) > 0 && entry[0] > formatVersion {
		return nil, 0, nil, ondisk.Check("the log", uint64(entry[0]), formatVersion)
	}
	if len(entry) < header || len(entry) < header+int(entry[header-1]) {
		return nil, 0, nil, errors.New("it is cut short")
	}
	end := header + int(entry[header-1])
	return entry[header:end], binary.BigEndian.Uint64(entry[1:]), entry[end:], nil
}

func (f *fsm) Apply(entry *raft.Log) any {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failed.Err() != nil {
		return notApplied{}
	}
	result, err := f.apply(entry)
	if err != nil {
		f.fail(fmt.Errorf("cannot apply entry %d: %w", entry.Index, err))
		return notApplied{}
	}
	f.bytesSinceSnapshot.Add(int64(len(entry.Data)))
	f.advance(entry.Index)
	return result
}

func (f *fsm) apply(entry *raft.Log) (any, error) {
	name, term, command, err := decodeEntry(entry.Data)
	if err != nil {
		return nil, err
	}
	// A manager can lose the lead and win it back before its loop notices. What that loop
	// decided rests on a state that others have changed since.
	if term != entry.Term {
		return notApplied{}, nil
	}
	m, err := f.machine(string(name))
	if err != nil {
		return nil, err
	}
	result := m.apply(entry.Index, command)
	if err, ok := result.(error); ok && ondisk.IsNewer(err) {
		return nil, err
	}
	return result, nil
}

func (f *fsm) machine(name string) (*machine, error) {
	for i := range f.machines {
		if f.machines[i].name == name {
			return &f.machines[i], nil
		}
	}
	return nil, fmt.Errorf("this bobbin does not know the state named %q: upgrade it", name)
}

func (f *fsm) advance(index uint64) {
	f.applied.Store(index)
	if waiters := f.waiters.Swap(nil); waiters != nil {
		close(*waiters)
	}
}

// advanced returns a channel that the next command closes.
func (f *fsm) advanced() <-chan struct{} {
	for {
		if waiters := f.waiters.Load(); waiters != nil {
			return *waiters
		}
		waiters := make(chan struct{})
		f.waiters.CompareAndSwap(nil, &waiters)
	}
}
