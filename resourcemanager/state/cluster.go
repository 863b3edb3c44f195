package state

import (
	"errors"
	"iter"
	"time"

	"github.com/tidwall/btree"

	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

// Version is the newest format of commands and snapshots that this build reads, and the one it writes.
// A new kind of op needs a new version, since an older build would skip it.
const Version = 1

// ErrFenced refuses a command from a leader that has been succeeded.
var ErrFenced = errors.New("a later leader has taken over")

// Key is an application's number in the high half, and the number of something of its own
// in the low half, so that one application's keys are neighbours.
type Key uint64

// NewKey joins the two numbers.
func NewKey(app, number uint32) Key { return Key(app)<<32 | Key(number) }

// App returns the application's number.
func (k Key) App() uint32 { return uint32(k >> 32) }

// Number returns the number within the application.
func (k Key) Number() uint32 { return uint32(k) }

// Cluster is what the log says of applications, containers, nodes and queues. It has no clock
// and no lock, and it lives in ordered copy-on-write trees, so one log always gives the same
// bytes and a copy costs nothing. What its methods return must not be changed.
type Cluster struct {
	epoch           uint32
	nowMs           int64
	lastApplication uint32
	lastIncarnation uint32
	queues          []byte
	historyBytes    int64

	nodes        btree.Map[uint32, *statepb.Node]
	applications btree.Map[uint32, *Application]
	requests     btree.Map[string, uint32]           // by user and request id
	reservations btree.Map[string, *statepb.Reserve] // by user and number
	containers   btree.Map[Key, Container]
	completions  btree.Map[Key, Completion] // by order of completion
	granted      btree.Map[Key, int64]      // by ask, in the current attempt
	visits       btree.Map[Key, struct{}]   // by node
	history      btree.Map[Key, int64]      // bytes, by place in line (high half) and application (low half)
	accounts     btree.Map[string, *api.AccountUsage]

	// owner marks the applications that no fork shares, which may be changed in place.
	owner *byte
}

// NewCluster returns the state before any command.
func NewCluster() *Cluster { return &Cluster{owner: new(byte)} }

// Fork returns an independent copy in constant time. It counts as a write to c.
func (c *Cluster) Fork() *Cluster {
	fork := *c
	fork.nodes = *c.nodes.Copy()
	fork.applications = *c.applications.Copy()
	fork.requests = *c.requests.Copy()
	fork.reservations = *c.reservations.Copy()
	fork.containers = *c.containers.Copy()
	fork.completions = *c.completions.Copy()
	fork.granted = *c.granted.Copy()
	fork.visits = *c.visits.Copy()
	fork.history = *c.history.Copy()
	fork.accounts = *c.accounts.Copy()
	fork.owner, c.owner = new(byte), new(byte)
	return &fork
}

// Apply carries out a command, or refuses all of it.
func (c *Cluster) Apply(command *statepb.Command) error {
	if err := ondisk.Check("a log entry about applications", uint64(command.GetVersion()), Version); err != nil {
		return err
	}
	if command.GetEpoch() < c.epoch {
		return ErrFenced
	}
	c.Begin(command.GetEpoch(), command.GetTimeMs())
	for _, op := range command.GetOps() {
		c.Do(op)
	}
	return nil
}

// Begin starts a command. With Do, it lets a leader apply a command while composing it.
func (c *Cluster) Begin(epoch uint32, timeMs int64) {
	c.epoch, c.nowMs = epoch, timeMs
}

// Do makes one change, which it keeps. One that names what is gone or over does nothing:
// a log entry must never be able to crash every replica.
func (c *Cluster) Do(op *statepb.Op) {
	switch change := op.GetChange().(type) {
	case *statepb.Op_Submit:
		c.submit(change.Submit)
	case *statepb.Op_Reserve:
		c.reserve(change.Reserve)
	case *statepb.Op_Update:
		c.update(change.Update)
	case *statepb.Op_RegisterMaster:
		c.registerMaster(change.RegisterMaster)
	case *statepb.Op_Grant:
		c.grant(change.Grant)
	case *statepb.Op_Complete:
		c.complete(change.Complete)
	case *statepb.Op_Acknowledge:
		c.acknowledge(change.Acknowledge)
	case *statepb.Op_FailAttempt:
		if app := c.editActive(change.FailAttempt.GetApp()); app != nil {
			c.failAttempt(app, 1, change.FailAttempt.GetDiagnostics(), true)
		}
	case *statepb.Op_End:
		if app := c.editActive(change.End.GetApp()); app != nil {
			c.end(app, change.End)
		}
	case *statepb.Op_SetExecutors:
		c.setExecutors(change.SetExecutors)
	case *statepb.Op_SetCheckpoint:
		c.setCheckpoint(change.SetCheckpoint)
	case *statepb.Op_PutNode:
		c.nodes.Set(change.PutNode.GetNumber(), change.PutNode)
		c.lastIncarnation = max(c.lastIncarnation, change.PutNode.GetIncarnation())
	case *statepb.Op_ForgetNode:
		c.nodes.Delete(change.ForgetNode)
	case *statepb.Op_SetQueues:
		c.queues = change.SetQueues
	}
}

// Epoch counts the leaders so far.
func (c *Cluster) Epoch() uint32 { return c.epoch }

// Time is that of the latest command.
func (c *Cluster) Time() time.Time { return time.UnixMilli(c.nowMs) }

// Queues returns the text of the queue file, which is empty until one is applied.
func (c *Cluster) Queues() []byte { return c.queues }

// Node returns nil for a node that is not known.
func (c *Cluster) Node(number uint32) *statepb.Node {
	node, _ := c.nodes.Get(number)
	return node
}

// Nodes yields all nodes, lost ones too.
func (c *Cluster) Nodes() iter.Seq2[uint32, *statepb.Node] { return c.nodes.Scan }

// NextIncarnation returns a number that no node has had, as its number or its incarnation.
func (c *Cluster) NextIncarnation() uint32 { return c.lastIncarnation + 1 }

// within yields an application's entries in a tree, from the given number on.
func within[V any](tree *btree.Map[Key, V], app, from uint32) iter.Seq2[Key, V] {
	return func(yield func(Key, V) bool) {
		tree.Ascend(NewKey(app, from), func(key Key, value V) bool { return key.App() == app && yield(key, value) })
	}
}

// deleteWithin removes all of an application's entries from a tree.
func deleteWithin[V any](tree *btree.Map[Key, V], app uint32) {
	var keys []Key
	for key := range within(tree, app, 0) {
		keys = append(keys, key)
	}
	for _, key := range keys {
		tree.Delete(key)
	}
}
