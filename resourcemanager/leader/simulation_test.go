package leader_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

var seeds = flag.Int("seeds", 100, "how many random histories to try")

// Queue b may have 6 of the 12 cores.
const simulatedQueues = `
queues:
  a: {guarantee: 75%, preemption-grace: 2s}
  b: {guarantee: 25%, maximum: 50%, preemption-grace: 2s}
`

// simulation drives a world through a random history of work and faults.
type simulation struct {
	*world
	random       *rand.Rand
	acknowledged []string
	outcomes     map[uint32]api.ApplicationState
	// replica follows the same log, but is rebuilt from its own snapshot now and then.
	replica  *state.Machine
	followed int
}

func pick[T any](s *simulation, items []T) T { return items[s.random.IntN(len(items))] }

func simulate(t *testing.T, seed uint64) [][]byte {
	s := &simulation{
		world: newWorld(t, 4, 4, 4), random: rand.New(rand.NewPCG(seed, 0)),
		outcomes: map[uint32]api.ApplicationState{}, replica: state.NewMachine(),
	}
	s.setQueues(simulatedQueues)
	for range 400 {
		s.step()
		s.check()
	}
	s.recover()
	return s.log
}

func (s *simulation) step() {
	n := pick(s, s.nodes)
	switch roll := s.random.IntN(100); {
	case roll < 6:
		s.submitSomething()
	case roll < 26:
		s.decide(n.speak)
	case roll < 46 && len(s.masters) > 0:
		s.act(pick(s, s.masters[max(0, len(s.masters)-5):]))
	case roll < 72 && len(s.flights) > 0:
		s.deliver(s.commit())
	case roll < 78 && len(n.running) > 0:
		n.exit(pick(s, slices.Sorted(maps.Keys(n.running))), &api.Exit{Code: s.random.Int32N(2)})
	case roll < 88:
		s.now = s.now.Add(time.Duration(s.random.IntN(2000)) * time.Millisecond)
		s.decide(func() {})
	case roll < 90:
		s.wait(time.Duration(s.random.IntN(40)) * time.Second)
	default:
		s.fault(n)
	}
}

func (s *simulation) submitSomething() {
	spec := pick(s, []*api.ApplicationSpec{managed(), managed(), {}, {Executors: &api.Executors{Template: template(1), Count: 2}}})
	if response, err := s.trySubmit(alice, inQueue(pick(s, []string{"a", "b"}), spec)); err == nil {
		s.acknowledged = append(s.acknowledged, response.ApplicationId)
		if response.AttemptCredential != "" {
			s.addMaster(alice.Name, response.AttemptCredential)
		}
	}
}

func (s *simulation) act(m *fakeMaster) {
	switch roll := s.random.IntN(20); {
	case roll < 6:
		id := s.random.Uint32N(2)
		m.ask(&api.Ask{Id: id, Total: m.asks[id].GetTotal() + s.random.Int64N(3), Size: cores(int64(id) + 1)})
	case roll < 10 && len(m.grants) > 0:
		m.release(pick(s, m.grants).ContainerId)
	case roll == 10 && !m.dead:
		s.decide(func() { _ = s.leader.Finish(m.caller, &api.FinishRequest{Status: succeeded}) })
	case roll == 11:
		s.decide(func() { _, _ = s.leader.Kill(alice, &api.KillApplicationRequest{ApplicationId: m.application}) })
	case roll == 12:
		m.stream = 0
	}
	s.decide(m.speak)
}

func (s *simulation) fault(n *fakeNode) {
	switch s.random.IntN(10) {
	case 0, 1:
		// Some of what is in flight commits with nobody told.
		for range s.random.IntN(len(s.flights) + 1) {
			s.commit()
		}
		s.elect()
	case 2:
		n.leave()
	case 3, 4:
		n.away = false
	case 5:
		n.slow = !n.slow
		n.reap()
	case 6:
		n.forget()
	case 7:
		s.decide(func() {
			_, _ = s.leader.Drain(admin, &api.DrainNodeRequest{NodeId: n.info.Id, TimeoutMs: new(int64(3000))})
		})
	case 8:
		s.decide(func() { _, _ = s.leader.Resume(admin, n.info.Id) })
	default:
		var saved bytes.Buffer
		s.must(s.replica.Snapshot()(&saved))
		s.must(s.replica.Restore(&saved))
	}
}

func (s *simulation) check() {
	committed := s.machine.Fork()
	for ; s.followed < len(s.log); s.followed++ {
		s.must(s.replica.Apply(uint64(s.followed), s.log[s.followed]))
	}
	if s.random.IntN(8) == 0 {
		want := snapshot(s, committed)
		equal(s, "replicas are identical", bytes.Equal(snapshot(s, s.replica.Fork()), want), true)
		if len(s.flights) == 0 { // An idle round moves the leader's time on, and nothing else.
			ahead := s.fork.Fork()
			ahead.Begin(committed.Epoch(), 0)
			committed.Begin(committed.Epoch(), 0)
			equal(s, "the leader's fork equals the log's state", bytes.Equal(snapshot(s, ahead), snapshot(s, committed)), true)
		}
	}
	onNode, inQueue := map[uint32]int64{}, map[string]int64{}
	for number, app := range committed.Applications() {
		if outcome, ended := s.outcomes[number]; ended {
			equal(s, "the state of an application that had ended", app.State(), outcome)
		} else if app.Ended() {
			s.outcomes[number] = app.State()
		}
		for _, c := range committed.Containers(number, 0) {
			onNode[c.Node] += c.Size.Cores
			inQueue[app.Queue] += c.Size.Cores
			if onNode[c.Node] > 4 || inQueue["b"] > 6 {
				s.Fatalf("overcommitted: nodes %v, queues %v", onNode, inQueue)
			}
		}
	}
	for _, m := range s.masters {
		counts := map[uint32]int64{}
		for _, grant := range m.grants {
			if counts[grant.AskId]++; grant.AskId != api.ExecutorsAskID && counts[grant.AskId] > m.asks[grant.AskId].Total {
				s.Fatalf("%s got more than it asked for", m.caller)
			}
		}
	}
}

// recover stops the faults. Every application must then end, and leave nothing behind.
func (s *simulation) recover() {
	for _, n := range s.nodes {
		n.away, n.slow = false, false
		n.reap()
		s.decide(func() { _, _ = s.leader.Resume(admin, n.info.Id) })
	}
	s.settle()
	for _, m := range s.masters {
		if !m.dead && m.over == nil && s.committedAsCurrent(m) {
			live := slices.DeleteFunc(s.report(m.application).Containers, func(c *api.Container) bool {
				return c.Exit != nil || c.Role == api.ContainerRole_CONTAINER_ROLE_MASTER
			})
			equal(s, "containers that the master believes it has", len(m.grants)-len(m.completions), len(live))
		}
	}
	for range len(s.acknowledged) + 1 {
		for _, m := range s.masters {
			if !m.dead && s.committedAsCurrent(m) {
				s.must(m.finish(succeeded, 0, ""))
			}
		}
		s.wait(11 * time.Second)
	}
	s.check()
	for _, id := range s.acknowledged {
		if report := s.report(id); !report.State.Ended() || report.LiveContainers > 0 {
			s.Fatalf("left over: %v", report)
		}
	}
	for _, n := range s.nodes {
		equal(s, "what is left on "+n.info.Id, len(n.running)+len(n.exits), 0)
	}
}

func TestRandomHistoriesKeepReplicasIdenticalAndNothingOvercommitted(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { simulate(t, seed) })
	}
}

func TestOneSeedGivesOneLog(t *testing.T) {
	for seed := range uint64(10) {
		equal(t, "the logs are equal", slices.EqualFunc(simulate(t, seed), simulate(t, seed), bytes.Equal), true)
	}
}
