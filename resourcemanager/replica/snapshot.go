package replica

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http/httputil"

	"github.com/hashicorp/raft"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
)

// A snapshot is a header line, then for each machine its name on a line and its data. The
// data is in HTTP's chunked encoding, because its length is not known beforehand.
const snapshotHeader = "bobbin-snapshot %d index %d machines %d\n"

const snapshotBufferBytes = 64 << 10

type snapshot struct {
	index  uint64
	names  []string
	encode []func(io.Writer) error
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) { return f.capture() }

func (f *fsm) capture() (*snapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failed.Err() != nil {
		return nil, context.Cause(f.failed)
	}
	s := &snapshot{index: f.applied.Load()}
	for _, m := range f.machines {
		s.names, s.encode = append(s.names, m.name), append(s.encode, m.snapshot())
	}
	return s, nil
}

func (s *snapshot) Persist(sink raft.SnapshotSink) error { return s.write(sink) }
func (s *snapshot) Release()                             {}

func (s *snapshot) write(w io.Writer) error {
	if _, err := fmt.Fprintf(w, snapshotHeader, formatVersion, s.index, len(s.names)); err != nil {
		return err
	}
	for i, name := range s.names {
		if _, err := fmt.Fprintln(w, name); err != nil {
			return err
		}
		chunks := httputil.NewChunkedWriter(w)
		buffer := bufio.NewWriterSize(chunks, snapshotBufferBytes)
		if err := errors.Join(s.encode[i](buffer), buffer.Flush(), chunks.Close()); err != nil {
			return fmt.Errorf("writing the %s state: %w", name, err)
		}
	}
	return nil
}

func (f *fsm) Restore(r io.ReadCloser) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	err := f.restore(bufio.NewReaderSize(r, snapshotBufferBytes))
	if err != nil {
		// Raft has checked the checksum, so the content is beyond this version, and some
		// machines may have been replaced already.
		f.fail(fmt.Errorf("cannot load the snapshot: %w", err))
	}
	return err
}

func (f *fsm) restore(r *bufio.Reader) error {
	index, machines, err := readSnapshotHeader(r)
	if err != nil {
		return err
	}
	for range machines {
		name, err := r.ReadString('\n')
		if err != nil {
			return err
		}
		m, err := f.machine(name[:len(name)-1])
		if err != nil {
			return err
		}
		data := httputil.NewChunkedReader(r)
		if err := m.restore(data); err != nil {
			return err
		}
		if _, err := io.Copy(io.Discard, data); err != nil {
			return err
		}
	}
	f.advance(index)
	return nil
}

func readSnapshotHeader(r *bufio.Reader) (index uint64, machines int, err error) {
	var version uint64
	_, err = fmt.Fscanf(r, snapshotHeader, &version, &index, &machines)
	if err := ondisk.Check("the snapshot", version, formatVersion); err != nil {
		return 0, 0, err
	}
	if err != nil {
		return 0, 0, fmt.Errorf("it has no snapshot's header: %w", err)
	}
	return index, machines, nil
}

// Export writes the machines' present state, in the form that Import takes.
func (r *Replica) Export(w io.Writer) error {
	s, err := r.fsm.capture()
	if err != nil {
		return err
	}
	return s.write(w)
}
