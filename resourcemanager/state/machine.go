package state

import (
	"fmt"
	"io"
	"sync"

	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// Machine feeds a [Cluster] from a replicated log. It is safe for concurrent use.
type Machine struct {
	mu      sync.Mutex
	cluster *Cluster
}

// NewMachine returns a machine with the empty state.
func NewMachine() *Machine { return &Machine{cluster: NewCluster()} }

// Apply carries out an encoded [statepb.Command].
func (m *Machine) Apply(index uint64, entry []byte) error {
	command := new(statepb.Command)
	if err := proto.Unmarshal(entry, command); err != nil {
		return fmt.Errorf("entry %d of the log is damaged: %w", index, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.cluster.Apply(command)
}

// Fork returns a private copy of the state as applied so far, in constant time.
func (m *Machine) Fork() *Cluster {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.cluster.Fork()
}

// AttemptIsCurrent reports whether the attempt with that id may still act for its application.
func (m *Machine) AttemptIsCurrent(attemptID string) bool {
	id, err := api.ParseAttemptID(attemptID)
	m.mu.Lock()
	defer m.mu.Unlock()
	app := m.cluster.Application(id.Application.Number)
	return err == nil && app != nil && !app.Ended() && app.AttemptID() == id
}

// Snapshot captures the state in constant time, and returns what writes it out while the log goes on.
func (m *Machine) Snapshot() func(io.Writer) error { return m.Fork().Save }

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
