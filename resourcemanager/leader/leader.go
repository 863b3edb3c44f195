// Package leader makes the decisions of the resource manager that leads.
//
// A [Leader] is a plain state machine: it has no goroutine, lock, clock or socket. Its owner
// works in rounds: [Leader.Begin] with the time, any number of events, then [Leader.Flush].
// The leader applies each decision at once to its own fork of the replicated state, so it
// never waits for the log. In return the owner keeps two rules:
//
//   - Nothing that a round produced, results of calls included, may be shown to anyone until
//     the entries of that round and of all earlier rounds are committed.
//   - If an entry fails to commit, the Leader is thrown away.
//
// Errors are gRPC statuses, which every door can translate.
package leader

import (
	"cmp"
	"fmt"
	"log/slog"
	"time"

	"github.com/tidwall/btree"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state/statepb"
)

const (
	sweepInterval = 500 * time.Millisecond
	// longestStep is the most that one gap between rounds counts toward anyone's silence.
	// A leader that was itself held up must not blame its nodes and masters.
	longestStep = 2 * time.Second

	maxEntryBytes = 512 << 10
)

// Timeouts says how patient the leader is. A zero field takes its default.
type Timeouts struct {
	// Node is the silence after which a node's containers are given up. The default is 30s.
	Node time.Duration
	// Master is the silence after which an attempt fails. The default is 1m.
	Master time.Duration
	// Launch bounds the time from a grant to its start, and to a master's registration. The default is 10m.
	Launch time.Duration
	// Unmanaged is how long an unmanaged master has to come back after hanging up. The default is 3s.
	Unmanaged time.Duration
	// Exit is how long a master that has finished may take to exit. The default is 10s.
	Exit time.Duration
}

// Config is what a leader needs beside the state.
type Config struct {
	Timeouts Timeouts
	// Secret is the same on all managers. Nodes' token keys derive from it.
	Secret []byte
	// Groups returns a user's groups, for the queues' lists. The default is none.
	Groups func(user string) []string
	// Credential returns the bearer token of an attempt.
	Credential func(user, attemptID string) string
	// MasterEnv returns the variables by which a master finds the cluster and proves its attempt.
	MasterEnv func(user, attemptID string) map[string]string
}

// StreamID names one stream from a node or a master. The owner picks it; 0 is none.
type StreamID uint64

// Addressed is something for the peer on one stream.
type Addressed[T any] struct {
	Stream StreamID
	Value  T
}

// Change says that an application's report is out of date.
type Change struct {
	App uint32
	// Milestone marks a new state, attempt or master, as opposed to new figures.
	Milestone bool
}

// Note is a line for the operator's log.
type Note struct {
	Message    string
	Attributes []slog.Attr
}

// Round is what the leader decided between Begin and Flush.
type Round struct {
	// Entries go to the log, in order. All else waits for them.
	Entries   [][]byte
	Orders    []Addressed[*api.NodeOrders]
	Responses []Addressed[*api.AllocateResponse]
	// Hangups end streams, after their messages.
	Hangups []Addressed[error]
	Changes []Change
	Notes   []Note

	Granted int
	// Waits holds how long each ask that was served had waited.
	Waits []time.Duration
	Exits []api.ExitCause
	// Wake is when to run a round even if nothing happens.
	Wake time.Time
}

// Empty reports whether there is nothing to commit or deliver.
func (r *Round) Empty() bool {
	return len(r.Entries)+len(r.Orders)+len(r.Responses)+len(r.Hangups)+len(r.Changes)+len(r.Notes) == 0
}

// Leader is the resource manager's mind for one term.
type Leader struct {
	config     Config
	cluster    *state.Cluster
	epoch      uint32
	tookOverMs int64
	scheduler  *scheduler.Scheduler

	now             time.Time
	clock           time.Duration // how long this leader has been awake; liveness is timed by it
	lastReturn      time.Duration // when a node that an earlier leader had last reached this one
	nextSweep       time.Duration
	nextExplanation time.Duration

	nodes        btree.Map[string, *node]
	nodeByNumber map[uint32]*node
	apps         btree.Map[uint32, *application] // those that have not ended, or still hold room

	round     *Round
	serial    uint64 // of the round
	ops       []*statepb.Op
	orders    drafts[api.NodeOrders]
	responses drafts[api.AllocateResponse]
	barrier   bool // the round needs an entry even if it has no ops
}

// New takes over from a fork of the state that holds every committed entry, and begins the first round.
func New(config Config, cluster *state.Cluster, now time.Time) (*Leader, error) {
	queues, err := scheduler.ParseConfig(cluster.Queues())
	if err != nil {
		return nil, fmt.Errorf("the stored queues: %w", err)
	}
	if config.Groups == nil {
		config.Groups = func(string) []string { return nil }
	}
	t := &config.Timeouts
	t.Node, t.Master = cmp.Or(t.Node, 30*time.Second), cmp.Or(t.Master, time.Minute)
	t.Launch, t.Unmanaged, t.Exit = cmp.Or(t.Launch, 10*time.Minute), cmp.Or(t.Unmanaged, 3*time.Second), cmp.Or(t.Exit, 10*time.Second)
	l := &Leader{
		config: config, cluster: cluster, epoch: cluster.Epoch() + 1, scheduler: scheduler.New(queues),
		tookOverMs: now.UnixMilli(), now: now, nodeByNumber: map[uint32]*node{},
	}
	l.newRound()
	l.barrier = true // It claims the epoch.
	l.Begin(now)
	for _, record := range cluster.Nodes() {
		l.adoptNode(record)
	}
	for _, record := range cluster.Applications() {
		if !record.Retired() {
			l.adoptApplication(record)
		}
	}
	return l, nil
}

// Begin starts a round. Only the first round, which New begins, may go without.
func (l *Leader) Begin(now time.Time) {
	l.clock += min(max(now.Sub(l.now), 0), longestStep)
	l.now = now
	l.cluster.Begin(l.epoch, now.UnixMilli())
}

// Flush runs the timers and the scheduler, and ends the round. Until the next Begin,
// only methods that read may be called.
func (l *Leader) Flush() (*Round, error) {
	if l.clock >= l.nextSweep {
		l.nextSweep = l.clock + sweepInterval
		l.sweepNodes()
		l.sweepApplications()
	}
	wake := l.schedule()
	round := l.round
	if round.Wake = l.now.Add(l.nextSweep - l.clock); !wake.IsZero() && wake.Before(round.Wake) {
		round.Wake = wake
	}
	var err error
	if len(l.ops) > 0 || l.barrier {
		round.Entries, err = l.encode(nil, l.ops)
	}
	l.newRound()
	return round, err
}

func (l *Leader) encode(entries [][]byte, ops []*statepb.Op) ([][]byte, error) {
	entry, err := proto.Marshal(&statepb.Command{Version: state.Version, Epoch: l.epoch, TimeMs: l.now.UnixMilli(), Ops: ops})
	if err != nil || len(entry) <= maxEntryBytes || len(ops) == 1 {
		return append(entries, entry), err
	}
	if entries, err = l.encode(entries, ops[:len(ops)/2]); err != nil {
		return nil, err
	}
	return l.encode(entries, ops[len(ops)/2:])
}

// do applies a decision here and now, and queues it for the log.
func (l *Leader) do(op *statepb.Op) {
	l.cluster.Do(op)
	l.ops = append(l.ops, op)
}

func (l *Leader) note(message string, attributes ...any) {
	l.round.Notes = append(l.round.Notes, Note{message, slog.Group("", attributes...).Value.Group()})
}

func (l *Leader) hangUp(stream *StreamID, why error) {
	if *stream != 0 {
		l.round.Hangups = append(l.round.Hangups, Addressed[error]{*stream, why})
		*stream = 0
	}
}

// drafts holds the message that this round is writing to each stream.
type drafts[T any] map[StreamID]draft[T]

type draft[T any] struct {
	message *T
	weight  int
}

// maxMessageWeight is roughly in bytes.
const maxMessageWeight = 512 << 10

// add returns the message that has room for one more item, and lists it in the round if it is new.
func (ds drafts[T]) add(list *[]Addressed[*T], stream StreamID, weight int) *T {
	d := ds[stream]
	if d.message == nil || d.weight > maxMessageWeight {
		d = draft[T]{message: new(T)}
		*list = append(*list, Addressed[*T]{stream, d.message})
	}
	d.weight += weight
	ds[stream] = d
	return d.message
}

func (l *Leader) newRound() {
	l.round, l.ops, l.barrier = new(Round), nil, false
	l.orders, l.responses = drafts[api.NodeOrders]{}, drafts[api.AllocateResponse]{}
	l.serial++
}
