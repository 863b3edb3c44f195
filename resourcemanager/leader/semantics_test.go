package leader_test

import (
	"errors"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/state"
)

const twoQueues = `
queues:
  a: {guarantee: 50%}
  b: {guarantee: 50%}
`

func inQueue(queue string, spec *api.ApplicationSpec) *api.ApplicationSpec {
	spec.Queue = queue
	return spec
}

func TestQ5StoppedQueueRefusesNewApplicationsAndLetsOthersFinish(t *testing.T) {
	w := newWorld(t, 8)
	w.setQueues("queues: {team: {queues: {etl: {}}}}")
	id, m := w.run(managed(), 1)
	w.setQueues("queues: {team: {stopped: true, queues: {etl: {}}}}")
	_, err := w.trySubmit(alice, inQueue("team.etl", managed()))
	refused(t, err, codes.ResourceExhausted, "stopped")

	m.ask(&api.Ask{Total: 2, Size: cores(1)})
	w.settle()
	equal(t, "grants", len(m.grants), 2)
	w.must(m.finish(succeeded, 0, ""))
	equal(t, "state", w.report(id).State, finished)
}

func TestQ5LifetimeKillsAndCountsAcrossAFailover(t *testing.T) {
	w := newWorld(t, 4)
	spec := managed()
	spec.LifetimeMs = 20_000
	id, _ := w.run(spec, 2)
	w.wait(15 * time.Second)
	w.failover()
	w.wait(4 * time.Second)
	equal(t, "state within its lifetime", w.report(id).State, running)
	w.wait(2 * time.Second)
	equal(t, "state", w.report(id).State, killed)
	contains(t, w.report(id).Diagnostics, "lifetime")
	equal(t, "processes", len(w.processes()), 0)
}

func TestQ10DrainedMasterIsNotCharged(t *testing.T) {
	w := newWorld(t, 2, 2, 2)
	spec := managed()
	spec.MaxAttempts = 1
	id := w.submit(alice, spec)
	for range 2 {
		w.drain(w.nodeRunning(w.master(id).container), new(int64(0)))
	}
	equal(t, "state", w.report(id).State, running)
	equal(t, "attempt", w.report(id).LastAttempt().Number, 3)
	w.crash(w.master(id).container, 9)
	w.settle()
	equal(t, "state after a real failure", w.report(id).State, failed)
}

func TestQ10PreemptedMasterIsNotCharged(t *testing.T) {
	w := newWorld(t, 4)
	w.setQueues("queues: {a: {guarantee: 0%}, b: {guarantee: 100%}}")
	spec := inQueue("a", managed())
	spec.MaxAttempts = 1
	victim := w.submit(alice, spec)
	first := w.master(victim)
	claimant, m := w.run(&api.ApplicationSpec{Queue: "b"}, 4)
	w.wait(time.Minute)
	equal(t, "the claimant's grants", len(m.grants), 4)
	equal(t, "the notice", first.notices[0].Cause, api.ExitCause_EXIT_CAUSE_PREEMPTED)
	equal(t, "the victim's state", w.report(victim).State, accepted)
	w.kill(claimant)
	equal(t, "the victim's state later", w.report(victim).State, running)
}

func TestQ10GrantThatIsNeverLaunchedExpires(t *testing.T) {
	w := newWorld(t, 2)
	_, m := w.run(&api.ApplicationSpec{}, 1)
	m.idle = true
	m.ask(&api.Ask{Total: 3, Size: cores(1)})
	w.wait(9 * time.Minute)
	equal(t, "grants", len(m.grants), 2)
	w.wait(2 * time.Minute)
	equal(t, "cause", m.completions[m.grants[1].ContainerId].GetCause(), api.ExitCause_EXIT_CAUSE_EXPIRED)
	equal(t, "completions", len(m.completions), 1)
	equal(t, "grants once the room is reclaimed", len(m.grants), 3)
	equal(t, "the expired grant starts", m.start(m.grants[1]), false)
}

func TestQ11RepeatAfterALostReplyGrantsNothingTwiceAndLosesNoCompletion(t *testing.T) {
	for name, lose := range map[string]func(*world, *fakeMaster){
		"stream": func(_ *world, m *fakeMaster) { m.stream = 0 },
		"leader": func(w *world, _ *fakeMaster) { w.elect() },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 8)
			id, m := w.run(managed(), 1)
			ended := m.grants[0].ContainerId
			w.crash(ended, 7)
			m.ask(&api.Ask{Total: 3, Size: cores(1)})
			w.decide(func() { w.nodes[0].speak(); m.speak() })
			lost := w.commit().Responses[0].Value
			lose(w, m)
			w.settle()
			equal(t, "grants", len(m.grants), 3)
			equal(t, "the same containers", m.grants[1].ContainerId+m.grants[2].ContainerId, lost.Grants[0].ContainerId+lost.Grants[1].ContainerId)
			equal(t, "exit code", m.completions[ended].GetCode(), 7)
			equal(t, "live containers", w.report(id).LiveContainers, 3)
		})
	}
}

func TestQ11MasterThatWasAwayHearsOfEveryCompletion(t *testing.T) {
	const count = 3 * state.KeptCompletions
	w := newWorld(t, count)
	_, m := w.run(&api.ApplicationSpec{}, count)
	m.away, m.stream = true, 0
	for _, grant := range m.grants {
		w.crash(grant.ContainerId, 0)
	}
	w.settle()
	w.failover()
	m.away = false
	w.settle()
	equal(t, "completions", len(m.completions), count)
}

func TestR1RestartKeepsContainersRequestsAndUsage(t *testing.T) {
	w := newWorld(t, 4, 4)
	w.setQueues(twoQueues)
	first, _ := w.run(inQueue("a", managed()), 3)
	_, waiting := w.run(inQueue("b", managed()), 5)
	queues := func() *api.ListQueuesResponse {
		a, _ := w.leader.Queue("a")
		b, _ := w.leader.Queue("b")
		return &api.ListQueuesResponse{Queues: []*api.QueueStatus{a, b}}
	}
	processes, before := w.processes(), queues()
	equal(t, "processes", len(processes), 8)
	w.failover()
	if !slices.Equal(w.processes(), processes) || !proto.Equal(queues(), before) {
		t.Fatalf("after the restart: %v\n%v\nbefore: %v\n%v", w.processes(), queues(), processes, before)
	}
	equal(t, "a container's state", w.report(first).Containers[1].State, api.ContainerState_CONTAINER_STATE_RUNNING)
	w.kill(first)
	equal(t, "grants for the open request", len(waiting.grants), 5)
}

func TestR2EpochRisesAndADeposedLeaderIsFenced(t *testing.T) {
	w := newWorld(t, 4)
	_, m := w.run(managed(), 1)
	m.ask(&api.Ask{Total: 2, Size: cores(1)})
	w.decide(m.speak)
	late := w.flights[0]
	w.failover()
	before, _ := api.ParseContainerID(m.grants[0].ContainerId)
	after, _ := api.ParseContainerID(m.grants[1].ContainerId)
	equal(t, "epoch", after.Epoch, before.Epoch+1)
	if m.granted[late.Responses[0].Value.Grants[0].ContainerId] {
		t.Fatal("the new leader reused an id that the old one had decided on")
	}
	state0 := snapshot(t, w.machine.Fork())
	if err := w.machine.Apply(0, late.Entries[0]); !errors.Is(err, state.ErrFenced) || !slices.Equal(state0, snapshot(t, w.machine.Fork())) {
		t.Fatalf("the deposed leader wrote: %v", err)
	}
}

func TestR3NewLeaderSchedulesAtOnceAndTimersStartAfresh(t *testing.T) {
	w := newWorld(t, 2, 2)
	id, m := w.run(&api.ApplicationSpec{}, 2)
	w.nodes[1].leave()
	w.wait(25 * time.Second)
	w.failover()
	m.ask(&api.Ask{Total: 4, Size: cores(1)})
	w.settle()
	equal(t, "grants, with one node yet to report", len(m.grants), 3)
	equal(t, "the new grant's node", m.grants[2].NodeId, "n0")
	w.wait(25 * time.Second)
	equal(t, "completions 50s into the node's silence", len(m.completions), 0)
	w.wait(7 * time.Second)
	equal(t, "completions", len(m.completions), 1)
	equal(t, "state", w.report(id).State, running)
}

func TestR4MasterThatDiedInTheOutageIsReplacedAndItsContainersAreNot(t *testing.T) {
	w := newWorld(t, 4, 2)
	id, old := w.run(managed(), 5)
	home, late := w.nodeRunning(old.container), w.nodes[0]
	if late == home {
		late = w.nodes[1]
	}
	w.elect()
	w.crash(old.container, 1)
	late.leave()
	w.settle()
	m := w.master(id)
	equal(t, "attempt", w.report(id).LastAttempt().Number, 2)
	late.away = false
	w.settle()
	equal(t, "processes", len(w.processes()), 1)
	equal(t, "what the new master heard of", len(m.grants)+len(m.completions), 0)
	refused(t, w.leader.ConfirmAttempt(old.caller), codes.FailedPrecondition, "attempt 2 took its place")
}

func TestR5ContainersOfAFinishedApplicationAreNotAdopted(t *testing.T) {
	for name, absence := range map[string]time.Duration{"still booked": time.Second, "given up": time.Minute} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 4)
			id, m := w.run(managed(), 2)
			w.nodes[0].leave()
			w.must(m.finish(succeeded, 0, ""))
			w.wait(absence)
			w.nodes[0].away = false
			w.failover()
			w.wait(11 * time.Second)
			equal(t, "processes", len(w.processes()), 0)
			equal(t, "applications with files on the node", len(w.nodes[0].files), 0)
			equal(t, "state", w.report(id).State, finished)
			equal(t, "attempts", len(w.report(id).Attempts), 1)
		})
	}
}

func TestR6ReleaseBeforeTheNodeHasReportedIsRemembered(t *testing.T) {
	w := newWorld(t, 2)
	_, m := w.run(&api.ApplicationSpec{}, 2)
	w.nodes[0].leave()
	w.failover()
	m.release(m.grants[0].ContainerId)
	w.settle()
	w.failover()
	equal(t, "completions while it may still run", len(m.completions), 0)
	w.nodes[0].away = false
	w.settle()
	equal(t, "cause", m.completions[m.grants[0].ContainerId].GetCause(), api.ExitCause_EXIT_CAUSE_RELEASED)
	equal(t, "processes", len(w.processes()), 1)
}

func TestR7RepeatsAcrossAFailoverHaveOneEffect(t *testing.T) {
	w := newWorld(t, 4)
	request := w.request(managed())
	submit := func() (*api.SubmitResponse, error) { return w.leader.Submit(alice, request) }
	first, err := try(w, submit)
	w.must(err)
	id, m := first.ApplicationId, w.master(first.ApplicationId)
	started := w.report(id).StartedMs

	w.wait(time.Second)
	w.failover() // The master registers again.
	equal(t, "start", w.report(id).StartedMs, started)
	w.must(m.finish(api.FinalStatus_FINAL_STATUS_FAILED, 3, "no input"))
	w.failover()
	w.must(m.finish(api.FinalStatus_FINAL_STATUS_FAILED, 3, "no input"))
	second, err := try(w, submit)
	w.must(err)
	equal(t, "the repeated submit's id", second.ApplicationId, id)
	equal(t, "masters ever started", len(w.masters), 1)
	equal(t, "exit code", w.report(id).ExitCode, 3)

	others, err := try(w, func() (*api.SubmitResponse, error) { return w.leader.Submit(bob, request) })
	w.must(err)
	equal(t, "another user's request with the same id is the same application", others.ApplicationId == id, false)
}

func TestR8ApplicationWithoutAQueueIsKilledAndOthersRecover(t *testing.T) {
	w := newWorld(t, 16)
	w.setQueues("queues: {removed: {}, parent: {}, stopped: {}, smaller: {}}")
	ids := map[string]string{}
	for _, queue := range []string{"removed", "parent", "stopped", "smaller"} {
		ids[queue] = w.submit(alice, &api.ApplicationSpec{Queue: queue, Master: template(2)})
	}
	w.setQueues("queues: {parent: {queues: {child: {}}}, stopped: {stopped: true}, smaller: {largest-container: {cores: 1, memory: 1g}}}")
	w.failover()
	for queue, want := range map[string]api.ApplicationState{"removed": killed, "parent": killed, "stopped": running, "smaller": running} {
		equal(t, queue, w.report(ids[queue]).State, want)
		if want == killed {
			contains(t, w.report(ids[queue]).Diagnostics, "queue "+queue)
		}
	}
	equal(t, "processes", len(w.processes()), 2)
}

func TestR9RecoveredMasterIsStillAMaster(t *testing.T) {
	w := newWorld(t, 8)
	w.setQueues("queues: {default: {master-share: 25%}}")
	first := w.submit(alice, managed())
	w.submit(alice, managed())
	third := w.submit(alice, managed())
	w.failover()
	equal(t, "role", w.report(first).Containers[0].Role, api.ContainerRole_CONTAINER_ROLE_MASTER)
	equal(t, "the third's state", w.report(third).State, accepted)
	contains(t, w.report(third).WaitingReason, "masters of queue default use 2 cores")
}
