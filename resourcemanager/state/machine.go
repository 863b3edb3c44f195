package state

import (
	"errors"
	"fmt"
	"io"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// Machine feeds a [Cluster] from a replicated log. It is safe for concurrent use.
type Machine struct {
	mu      sync.Mutex
	cluster *Cluster
	// halted is set by an entry that cannot be read. Skipping one would make this
	// replica differ from the others, so it applies and saves nothing more.
	halted error
	onHalt func(error)
}

// NewMachine returns a machine with the empty state. It calls onHalt, once, if it meets an entry that it cannot read.
func NewMachine(onHalt func(error)) *Machine { return &Machine{cluster: NewCluster(), onHalt: onHalt} }

// Apply carries out an encoded [statepb.Command].
func (m *Machine) Apply(index uint64, entry []byte) error {
	command := new(statepb.Command)
	err := proto.Unmarshal(entry, command)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.halted != nil {
		return m.halted
	}
	if err == nil {
		err = m.cluster.Apply(command)
	}
	if err == nil || errors.Is(err, ErrFenced) {
		return err
	}
	m.halted = fmt.Errorf("cannot apply entry %d of the log: %w", index, err)
	m.onHalt(m.halted)
	return m.halted
}

// Fork returns a private copy of the state as applied so far, in constant time.
func (m *Machine) Fork() (*Cluster, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.cluster.Fork(), m.halted
}

// Snapshot captures the state in constant time, and returns what writes it out while the log goes on.
func (m *Machine) Snapshot() func(io.Writer) error {
	cluster, err := m.Fork()
	if err != nil {
		return func(io.Writer) error { return err }
	}
	return cluster.Save
}

// Restore replaces the state with a snapshot's.
func (m *Machine) Restore(from io.Reader) error {
	cluster, err := Load(from)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cluster = cluster
	return nil
}
