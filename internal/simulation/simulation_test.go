package simulation

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/leader"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

var (
	first = flag.Uint64("first", 0, "the first seed")
	seeds = flag.Uint64("seeds", 300, "how many seeds to run")
)

const (
	stormLength  = 20 * time.Second
	queueMaximum = 6
	queues       = `
queues:
  a: {guarantee: 60%, preemption-grace: 1s}
  b: {guarantee: 40%, maximum: 67%, preemption-grace: 1s}
`
)

// simulate runs work amid faults, then stops the faults and waits for everything to finish.
func simulate(seed uint64, logf func(string, ...any)) (log [][]byte, err error) {
	w := &world{Rand: rand.New(rand.NewPCG(seed, 0)), gentle: seed%5 == 0, committed: state.NewMachine(), replica: state.NewMachine(), referee: newReferee()}
	w.trace = func(format string, args ...any) {
		if logf != nil {
			logf(w.Now().Format("04:05.000 ")+format, args...)
		}
	}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case violation:
			err = fmt.Errorf("%s", cause)
		default:
			err = fmt.Errorf("%v\n%s", cause, debug.Stack())
		}
	}()
	w.boot()
	for i := range 3 + w.IntN(4) {
		w.After(w.upTo(stormLength*3/4), func() { w.submit(&api.SubmitRequest{RequestId: fmt.Sprint(i), Spec: w.someApplication()}) })
	}
	for range 4 + w.IntN(16) {
		w.After(w.upTo(stormLength), w.fault)
	}
	w.faulty = true
	w.Advance(stormLength)
	w.faulty = false
	w.trace("the faults stop")
	w.Advance(12 * time.Second) // The longest of them lasts no more.
	for waited := time.Duration(0); w.leftover() != ""; waited += time.Second {
		w.require(waited < 3*time.Minute, "%s is left over", w.leftover())
		w.Advance(time.Second)
	}
	w.checkOutcomes()
	return w.log, nil
}

func (w *world) boot() {
	w.elect()
	w.term.post(func() func() {
		_, err := w.term.ApplyQueues(&api.ApplyQueuesRequest{Text: []byte(queues), Force: true})
		w.must(err)
		return nil
	})
	for i := range 3 {
		n := &node{
			w: w, info: &api.NodeInfo{Id: fmt.Sprint("n", i), Capacity: cores(nodeCores)},
			containers: map[string]*container{}, spent: map[string]bool{}, files: map[string]bool{},
		}
		w.nodes = append(w.nodes, n)
		n.startDaemon()
	}
	w.Advance(200 * ms)
}

func (w *world) someApplication() *api.ApplicationSpec {
	spec := &api.ApplicationSpec{Queue: "a", ExecutorSize: cores(2), MaxAttempts: 3}
	if !w.gentle && w.IntN(2) == 0 { // A second queue brings preemption.
		spec.Queue = "b"
	}
	if w.IntN(4) > 0 {
		spec.Master = &api.ContainerTemplate{Size: cores(1), Launch: &api.LaunchSpec{Argv: []string{"master"}}}
	}
	return spec
}

var gentleFaults = []func(*world, *node){
	func(w *world, _ *node) { w.failover() },
	func(w *world, n *node) {
		w.trace("%s's daemon is killed", n.info.Id)
		n.killDaemon()
		w.After(w.upTo(time.Second), n.startDaemon)
	},
	func(w *world, _ *node) { w.must(w.replica.Restore(w.snapshot(w.replica))) },
	func(w *world, _ *node) {
		if len(w.submissions) > 0 {
			if s := pick(w, w.submissions); s.acknowledged {
				w.kill(s, pick(w, []auth.Principal{s.user, {Role: auth.RoleUser, Name: "stranger"}}))
			}
		}
	},
}

var allFaults = append([]func(*world, *node){
	func(w *world, _ *node) {
		if len(w.links) > 0 {
			pick(w, w.links).cut(5 * time.Second)
		}
	},
	func(w *world, n *node) {
		w.trace("%s is cut off", n.info.Id)
		n.unreachable = true
		n.disconnect(5 * time.Second)
		w.After(w.upTo(12*time.Second), func() { n.unreachable = false })
	},
	func(w *world, n *node) {
		w.trace("%s loses power", n.info.Id)
		n.cutPower()
		n.skew = w.skew()
		w.After(w.upTo(12*time.Second), n.startDaemon)
	},
	func(w *world, n *node) {
		if len(n.containers) > 0 {
			n.containers[pick(w, inOrder(n.containers))].die(&api.Exit{Code: 137}, false)
		}
	},
	(*world).drain,
}, gentleFaults...)

func (w *world) fault() {
	if t := w.term; t != nil {
		t.post(func() func() { return func() { w.checkReasons(t) } })
	}
	faults := allFaults
	if w.gentle {
		faults = gentleFaults
	}
	pick(w, faults)(w, pick(w, w.nodes))
}

// drain is sent once, since a late copy would undo the resume that follows.
func (w *world) drain(n *node) {
	t := w.term
	if t == nil {
		return
	}
	w.trace("%s is drained", n.info.Id)
	t.post(func() func() {
		_, err := t.Drain(operator, &api.DrainNodeRequest{NodeId: n.info.Id, TimeoutMs: new(int64(1000))})
		w.must(err)
		w.After(w.upTo(5*time.Second), func() {
			call(w, always, func(l *leader.Leader) (*api.Node, error) { return l.Resume(operator, n.info.Id) }, func(_ *api.Node, err error) { w.must(err) })
		})
		return nil
	})
}

func TestSeeds(t *testing.T) {
	var logf func(string, ...any)
	if *seeds == 1 {
		logf = t.Logf
	}
	failures := 0
	for seed := *first; seed < *first+*seeds && failures < 20; seed++ {
		if _, err := simulate(seed, logf); err != nil {
			failures++
			t.Errorf("-first %d -seeds 1: %v", seed, err)
		}
		if done := seed + 1 - *first; done%5000 == 0 {
			t.Log(done, "seeds have run")
		}
	}
}

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(20) {
		once, _ := simulate(seed, nil)
		again, _ := simulate(seed, nil)
		if len(once) == 0 || !slices.EqualFunc(once, again, bytes.Equal) {
			t.Errorf("seed %d gave two logs", seed)
		}
	}
}
