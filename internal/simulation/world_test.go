package simulation

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/internal/simclock"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

const (
	ms        = time.Millisecond
	heartbeat = 2 * time.Second
	nodeCores = 3
)

var (
	timeouts = leader.Timeouts{Node: 7 * time.Second, Master: 9 * time.Second, Launch: 15 * time.Second, Exit: 2 * time.Second}
	operator = auth.Principal{Role: auth.RoleAdmin, Name: "operator"}
)

// world is one cluster and all who use it.
type world struct {
	simclock.Clock
	*rand.Rand
	trace func(format string, args ...any)
	// gentle worlds have only the faults that must cost nothing: failovers and restarts of node managers.
	gentle bool
	// faulty is false once the faults have stopped.
	faulty bool

	log       [][]byte
	committed *state.Machine
	replica   *state.Machine // follows the log, and is now and then rebuilt from its snapshot
	term      *term          // nil during an election

	nodes       []*node
	submissions []*submission
	links       []*link
	lastStream  leader.StreamID
	referee
}

// violation is the panic that ends a seed.
type violation string

func (w *world) require(holds bool, format string, args ...any) {
	if !holds {
		panic(violation(w.Now().Format("04:05.000 ") + fmt.Sprintf(format, args...)))
	}
}

func (w *world) must(err error) { w.require(err == nil, "%v", err) }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.Int64N(int64(d))) }

// mishap is true once in n times, while there are faults.
func (w *world) mishap(n int) bool { return w.faulty && !w.gentle && w.IntN(n) == 0 }

func (w *world) latency() time.Duration {
	if w.mishap(30) {
		return w.upTo(3 * time.Second)
	}
	return w.upTo(20 * ms)
}

// transmit loses, repeats, delays and reorders messages.
func (w *world) transmit(deliver func()) {
	if !w.mishap(20) {
		w.After(w.latency(), deliver)
	}
	if w.mishap(20) {
		w.After(w.upTo(10*time.Second), deliver)
	}
}

// repeat calls f now and at intervals, for as long as it returns true.
func (w *world) repeat(interval time.Duration, f func() bool) {
	if f() {
		w.After(interval, func() { w.repeat(interval, f) })
	}
}

func (w *world) skew() time.Duration {
	if w.mishap(6) {
		return pick(w, []time.Duration{-time.Hour, time.Hour})
	}
	return 0
}

func pick[T any](w *world, items []T) T { return items[w.IntN(len(items))] }

func inOrder[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }

func cores(n int64) *api.Resources { return api.NewResources(n, n<<30) }
