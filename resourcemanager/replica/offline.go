package replica

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/hashicorp/raft"
)

// The methods in this file prepare the folder of a replica that is not running.

// Create makes the empty store of a member that an existing group will add.
func (r *Replica) Create() error {
	s, err := createStore(r.config)
	if err != nil {
		return err
	}
	return s.Close()
}

// Found makes the store of a new group's only member. Its state is what the attached
// machines hold now.
func (r *Replica) Found() error {
	var state bytes.Buffer
	if err := r.Export(&state); err != nil {
		return err
	}
	return r.Import(&state)
}

// Import makes the store of a new group's only member from what Export wrote. The attached
// machines load it too, which proves that it can be loaded.
func (r *Replica) Import(state io.Reader) (err error) {
	s, err := createStore(r.config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := r.fsm.restore(bufio.NewReaderSize(state, snapshotBufferBytes)); err != nil {
		return err
	}
	index := r.Applied() + 1
	_, addresses := raft.NewInmemTransport("")
	sink, err := s.snapshots.Create(raft.SnapshotVersionMax, index, 1, r.alone(), index, addresses)
	if err != nil {
		return err
	}
	if err := r.Export(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return errors.Join(sink.Close(), s.SetUint64(currentTermKey, 1))
}

// Recover makes this member a group of one. Everything in its log then counts as
// committed, even what never reached a quorum. prepare runs once the store is known to be
// sound and not in use.
func (r *Replica) Recover(prepare func() error) (err error) {
	s, err := openStore(r.config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := prepare(); err != nil {
		return err
	}
	_, addresses := raft.NewInmemTransport("")
	return raft.RecoverCluster(r.raftConfig(), r.fsm, s, s, s.snapshots, addresses, r.alone())
}

func (r *Replica) alone() raft.Configuration {
	self := raft.Server{ID: raft.ServerID(r.config.Identity.Name), Address: raft.ServerAddress(r.config.Address)}
	return raft.Configuration{Servers: []raft.Server{self}}
}
