package graph

import (
	"context"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"

	"github.com/bobbin-cluster/bobbin/appmaster/internal/codec"
)

// Builder is what a registered function builds its graph with. It keeps the first error,
// which fails the job before any task runs, so building needs no error checks.
type Builder struct {
	session   *session
	call      *call
	replaying bool

	ordinal   uint32
	nodes     []*Node
	shuffles  []*Shuffle
	factsUsed int
	notes     []byte
	err       error
}

// session is one process's building of one plan, with the shared calls that it uses.
type session struct {
	driver   Runner // nil on an executor
	bindings map[uint64]*binding
	opened   []*binding // on the driver
}

func newSession(driver Runner) *session {
	return &session{driver: driver, bindings: map[uint64]*binding{}}
}

// close lets go of the lineage. What a shared function built may hold its builder for long,
// and each round of a loop would then hold a list of all the earlier ones.
func (s *session) close() { s.bindings = nil }

func newDriverBuilder[A any](runner Runner, name string, args A) (*Builder, error) {
	encoded, err := codec.Marshal(args)
	if err != nil {
		return nil, fmt.Errorf("%s: its arguments: %w", name, err)
	}
	c := &call{Name: name, Instance: runner.NewInstance(), Environment: runner.Environment(), Args: encoded}
	return &Builder{session: newSession(runner), call: c}, nil
}

// Environment describes the application, alike on the driver and on executors.
func (b *Builder) Environment() Environment { return b.call.Environment }

// Instance returns the number of this evaluation of the function.
func (b *Builder) Instance() Instance { return b.call.Instance }

// Node gives a node its ID and makes it part of the graph.
func (b *Builder) Node(n Node) *Node {
	n.ID = b.nextID()
	b.nodes = append(b.nodes, &n)
	return &n
}

// Shuffle gives a shuffle its ID and makes it part of the graph.
func (b *Builder) Shuffle(s Shuffle) *Shuffle {
	s.ID = b.nextID()
	b.shuffles = append(b.shuffles, &s)
	return &s
}

func (b *Builder) nextID() ID {
	b.ordinal++
	return NewID(b.call.Instance, b.ordinal)
}

// Fail makes the job fail with err, unless err is nil or an earlier error is kept.
func (b *Builder) Fail(err error) {
	if b.err == nil {
		b.err = err
	}
}

// Err returns the first error given to Fail.
func (b *Builder) Err() error { return b.err }

// Note adds data to the graph's fingerprint: the job fails if an executor notes other data.
func (b *Builder) Note(data []byte) { b.notes = fmt.Appendf(b.notes, "%x;", xxh3.Hash(data)) }

// Fact returns something that only the driver can or should find out, such as a file
// listing or the time. The driver calls find, and executors receive its result. If find
// fails, so does the job, and Fact returns the zero value.
func Fact[T any](b *Builder, find func(context.Context) (T, error)) (fact T) {
	if b.err != nil {
		return fact
	}
	if !b.replaying {
		found, err := find(b.session.driver)
		if b.Fail(err); err != nil {
			return fact
		}
		encoded, err := codec.Marshal(found)
		if b.Fail(err); err != nil {
			return fact
		}
		b.call.Facts = append(b.call.Facts, encoded)
	}
	if b.factsUsed == len(b.call.Facts) {
		b.Fail(errDiffers)
		return fact
	}
	fact, err := codec.Unmarshal[T](b.call.Facts[b.factsUsed])
	b.factsUsed++
	b.Fail(err)
	return fact
}

var errDiffers = errors.New("it built another graph when called again: " +
	"it must depend only on its arguments, not on globals, flags, the time or map order")

// seal records the graph's fingerprint, or on a replay checks it.
func (b *Builder) seal() error {
	if b.err == nil {
		fingerprint := b.fingerprint()
		if !b.replaying {
			b.call.Fingerprint = fingerprint
		} else if fingerprint != b.call.Fingerprint {
			b.err = errDiffers
		}
	}
	if b.err != nil {
		return fmt.Errorf("%s: %w", b.call.Name, b.err)
	}
	return nil
}

func (b *Builder) fingerprint() uint64 {
	text := fmt.Appendln(b.notes, b.factsUsed)
	for _, n := range b.nodes {
		text = fmt.Appendln(text, n.ID, n.Name, n.Partitions, n.Cached, n.Barrier, n.Unrepeatable, n.Needs)
		for _, narrow := range n.Narrow {
			text = fmt.Appendln(text, narrow.Parent.ID)
		}
		for _, read := range n.Reads {
			text = fmt.Appendln(text, read.Shuffle.ID, read.Mode)
		}
	}
	for _, s := range b.shuffles {
		text = fmt.Appendln(text, s.ID, s.Parent.ID, s.Partitions)
	}
	return xxh3.Hash(text)
}
