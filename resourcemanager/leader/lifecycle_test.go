package leader_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/bobbin-cluster/bobbin/internal/auth"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/scheduler"
)

func TestMasterThatDiesIsRetriedAndThenFailsWithItsCode(t *testing.T) {
	w := newWorld(t, 4)
	id, first := w.run(managed(), 2)
	w.must(w.do(func() error {
		return w.leader.SetCheckpoint(first.caller, &api.Checkpoint{Data: []byte("new"), Sequence: 2})
	}))
	w.must(w.do(func() error {
		return w.leader.SetCheckpoint(first.caller, &api.Checkpoint{Data: []byte("late repeat"), Sequence: 1})
	}))
	w.crash(first.container, 3)
	w.settle()
	second := w.master(id)
	equal(t, "processes", len(w.processes()), 1)

	err := w.do(func() error {
		return w.leader.SetCheckpoint(first.caller, &api.Checkpoint{Data: []byte("zombie"), Sequence: 3})
	})
	refused(t, err, codes.FailedPrecondition, "attempt 1")
	refused(t, first.finish(succeeded, 0, ""), codes.FailedPrecondition, "attempt 1")
	checkpoint, err := w.leader.Checkpoint(second.caller)
	w.must(err)
	equal(t, "checkpoint", string(checkpoint.Data), "new")

	w.crash(second.container, 4)
	w.settle()
	equal(t, "state", w.report(id).State, failed)
	equal(t, "exit code", w.report(id).ExitCode, 4)
	equal(t, "diagnostics", w.report(id).Diagnostics, "after 2 attempts, the master failed: exit code 4")
}

func TestOnlyAMasterThatSaysSoSucceeds(t *testing.T) {
	w := newWorld(t, 8)
	once := &api.ApplicationSpec{Master: template(1), MaxAttempts: 1}
	silent := w.submit(alice, once)
	w.crash(w.master(silent).container, 0)
	wrapped := w.submit(alice, managed())
	w.must(w.master(wrapped).finish(api.FinalStatus_FINAL_STATUS_FAILED, 256, ""))
	late := w.submit(alice, managed())
	w.kill(late)
	refused(t, w.master(late).finish(succeeded, 0, ""), codes.FailedPrecondition, "killed by root")
	for id, want := range map[string]api.ApplicationState{silent: failed, wrapped: failed, late: killed} {
		equal(t, "state", w.report(id).State, want)
		equal(t, "exit code", w.report(id).ExitCode, 1)
	}
}

func TestFinishedMasterMayExitByItselfAndKillChangesNothing(t *testing.T) {
	w := newWorld(t, 4)
	id, m := w.run(managed(), 2)
	w.must(m.finish(succeeded, 5, ""))
	w.kill(id)
	w.wait(5 * time.Second)
	equal(t, "what still runs", fmt.Sprint(w.processes()), fmt.Sprint([]string{m.container}))
	w.wait(6 * time.Second)
	equal(t, "processes", len(w.processes()), 0)
	equal(t, "state", w.report(id).State, finished)
	equal(t, "exit code", w.report(id).ExitCode, 0)
}

func TestRoomIsFreedOnlyWhenTheProcessIsGone(t *testing.T) {
	w := newWorld(t, 2)
	first, _ := w.run(&api.ApplicationSpec{}, 2)
	_, next := w.run(&api.ApplicationSpec{}, 2)
	w.nodes[0].slow = true
	w.kill(first)
	w.failover()
	equal(t, "grants", len(next.grants), 0)
	equal(t, "container state", w.report(first).Containers[0].State, api.ContainerState_CONTAINER_STATE_STOPPING)
	w.nodes[0].reap()
	w.settle()
	equal(t, "grants", len(next.grants), 2)
}

func TestMastersThatNeverRegisterOrFallSilentAreGivenUp(t *testing.T) {
	w := newWorld(t, 4)
	id := w.submit(alice, managed())
	w.master(id).away, w.nodes[0].mute = true, true
	w.wait(62 * time.Second)
	contains(t, w.report(id).Attempts[0].Diagnostics, "nothing was heard from the master for 1m")
	w.wait(10 * time.Minute)
	contains(t, w.report(id).Diagnostics, "did not register within 10m")
	equal(t, "processes", len(w.processes()), 0)
}

func TestUnmanagedApplicationEndsWithItsSubmitterButNotWithALeader(t *testing.T) {
	w := newWorld(t, 4)
	id, m := w.run(&api.ApplicationSpec{}, 2)
	m.away = true
	w.failover()
	w.wait(20 * time.Second)
	m.away = false
	w.wait(time.Minute)
	equal(t, "state", w.report(id).State, running)
	m.dead = true
	w.wait(5 * time.Second)
	equal(t, "state", w.report(id).State, failed)
	contains(t, w.report(id).Diagnostics, "submitter")
	equal(t, "processes", len(w.processes()), 0)
}

func TestLeaderThatWasHeldUpBlamesNobody(t *testing.T) {
	w := newWorld(t, 4)
	id, _ := w.run(managed(), 2)
	w.now = w.now.Add(time.Hour)
	w.decide(func() {})
	w.settle()
	equal(t, "attempts", len(w.report(id).Attempts), 1)
	equal(t, "processes", len(w.processes()), 3)
}

func TestNoNodeIsLostWhileOthersAreStillReachingANewLeader(t *testing.T) {
	w := newWorld(t, 1, 1, 1, 1)
	_, m := w.run(&api.ApplicationSpec{}, 4)
	for _, n := range w.nodes {
		n.leave()
	}
	w.failover()
	for _, n := range w.nodes[:3] {
		w.wait(20 * time.Second)
		n.away = false
	}
	w.wait(20 * time.Second)
	equal(t, "completions", len(m.completions), 0)
	w.wait(15 * time.Second)
	equal(t, "completions once nodes have stopped arriving", len(m.completions), 1)
}

func TestEarlyNodesAreToldToReconnectMoreSlowlyAsTheClusterGrows(t *testing.T) {
	w := newWorld(t, 1)
	equal(t, "spread for one node", w.nodes[0].spreadMs, 1)
	for range 199 {
		w.addNode(1)
	}
	w.wait(time.Second)
	equal(t, "spread for 200", w.nodes[0].spreadMs, 200)
}

func TestN5LostNodeIsClearedBeforeItsRoomIsOffered(t *testing.T) {
	w := newWorld(t, 3)
	n := w.nodes[0]
	_, m := w.run(&api.ApplicationSpec{}, 2)
	m.idle = true
	m.ask(&api.Ask{Total: 3, Size: cores(1)})
	w.settle()
	n.leave()
	w.wait(32 * time.Second)
	equal(t, "cause", m.completions[m.grants[0].ContainerId].GetCause(), api.ExitCause_EXIT_CAUSE_NODE_LOST)

	m.ask(&api.Ask{Total: 6, Size: cores(1)})
	n.away, n.slow, m.idle = false, true, false
	w.settle()
	equal(t, "grants while stale containers run", len(m.grants), 3)
	equal(t, "a grant from before the loss starts", m.start(m.grants[2]), false)
	n.reap()
	w.settle()
	equal(t, "grants", len(m.grants), 6)
}

func TestNodeWithANewStateFolderHasLostItsContainers(t *testing.T) {
	w := newWorld(t, 4)
	id, _ := w.run(managed(), 2)
	w.nodes[0].forget()
	w.settle()
	contains(t, w.report(id).Attempts[0].Diagnostics, "new state folder")
	equal(t, "live containers", w.report(id).LiveContainers, 1)
}

func TestDrainWarnsThenStopsAndSurvivesAFailover(t *testing.T) {
	w := newWorld(t, 2)
	n := w.nodes[0]
	id, m := w.run(&api.ApplicationSpec{}, 1)
	w.drain(n, new(int64(10_000)))
	equal(t, "grace", m.notices[0].GraceMs, 10_000)
	m.ask(&api.Ask{Total: 2, Size: cores(1)})
	w.failover()
	w.wait(9 * time.Second)
	equal(t, "processes", len(w.processes()), 1)
	contains(t, w.report(id).WaitingReason, "draining")
	w.wait(2 * time.Second)
	equal(t, "cause", m.completions[m.grants[0].ContainerId].GetCause(), api.ExitCause_EXIT_CAUSE_DRAINED)
	equal(t, "state", w.leader.Nodes(nil).Nodes[0].State, api.NodeState_NODE_STATE_DRAINED)

	_, err := try(w, func() (*api.Node, error) { return w.leader.Resume(admin, n.info.Id) })
	w.must(err)
	equal(t, "grants", len(m.grants), 2)
	equal(t, "the node thinks it drains", n.draining, false)
}

func TestUnhealthyNodeKeepsItsContainersAndGetsNoMore(t *testing.T) {
	w := newWorld(t, 2)
	_, m := w.run(&api.ApplicationSpec{}, 1)
	w.nodes[0].health = &api.NodeHealth{Problem: "disk full"}
	m.ask(&api.Ask{Total: 2, Size: cores(1)})
	w.wait(time.Minute)
	equal(t, "processes", len(w.processes()), 1)
	w.nodes[0].health = &api.NodeHealth{}
	w.settle()
	equal(t, "processes", len(w.processes()), 2)
}

func TestTemplateExecutorsAreSpreadReplacedAndNeverStoppedByACount(t *testing.T) {
	w := newWorld(t, 4, 4)
	_, m := w.run(&api.ApplicationSpec{Executors: &api.Executors{Template: template(1), Count: 4}}, 0)
	equal(t, "executors on one node", len(w.nodes[0].running), 2)
	w.crash(m.grants[0].ContainerId, 1)
	w.failover()
	equal(t, "processes after a crash", len(w.processes()), 4)
	equal(t, "grants", len(m.grants), 5)
	m.setExecutors(&api.Executors{Count: 2})
	w.settle()
	equal(t, "processes after lowering the count", len(w.processes()), 4)
	m.release(m.grants[1].ContainerId)
	w.settle()
	equal(t, "processes after a release", len(w.processes()), 3)
}

func TestTemplateWhoseExecutorsKeepDyingFailsTheApplication(t *testing.T) {
	w := newWorld(t, 4)
	id, m := w.run(&api.ApplicationSpec{Executors: &api.Executors{Template: template(1), Count: 1}}, 0)
	for range 20 { // Old age is no failure.
		w.wait(61 * time.Second)
		w.crash(w.processes()[0], 1)
	}
	for w.settle(); len(w.processes()) > 0; w.settle() {
		w.crash(w.processes()[0], 127)
	}
	equal(t, "grants", len(m.grants), 30)
	equal(t, "state", w.report(id).State, failed)
	contains(t, w.report(id).Diagnostics, "exit code 127")
}

func TestAskThatCanNeverFitIsRefusedAlone(t *testing.T) {
	w := newWorld(t, 4)
	_, m := w.run(&api.ApplicationSpec{}, 0)
	m.ask(&api.Ask{Id: 1, Total: 1, Size: cores(5)})
	m.ask(&api.Ask{Id: 2, Total: 1, Size: cores(2)})
	m.ask(&api.Ask{Id: 3, Total: 1})
	m.ask(&api.Ask{Id: 4, Total: 1 << 62, Size: cores(1)})
	w.settle()
	equal(t, "grants", len(m.grants), 1)
	equal(t, "refusals", len(m.refusals), 3)
	contains(t, m.refusals[0].Reason, "5 cores, 5 GiB, but the largest node has 4 cores")
}

func TestAsksPastTheLimitAreRefusedAndARefusedChangeDropsItsAsk(t *testing.T) {
	w := newWorld(t, 1)
	id, m := w.run(&api.ApplicationSpec{}, 1)
	for ask := range uint32(scheduler.MaxAsks + 10) {
		m.ask(&api.Ask{Id: ask + 1, Total: 1, Size: cores(1)})
	}
	w.settle()
	equal(t, "refusals", len(m.refusals), 10)
	contains(t, m.refusals[0].Reason, "1024 asks")
	m.ask(&api.Ask{Id: 1, Total: 1, Size: cores(2)})
	m.release(m.grants[0].ContainerId)
	w.settle()
	equal(t, "the ask that was served next", m.grants[1].AskId, 2)
	equal(t, "pending", w.report(id).PendingContainers, scheduler.MaxAsks-2)
}

func TestBadSubmitsAreRefusedWithTheCause(t *testing.T) {
	w := newWorld(t, 4)
	huge := managed()
	huge.Master.Launch.Env["BIG"] = strings.Repeat("x", 1<<20)
	for want, spec := range map[string]*api.ApplicationSpec{
		"no application":        nil,
		"has no command":        {Master: &api.ContainerTemplate{Size: cores(1)}},
		"size is empty":         {Master: template(0)},
		"the largest node has":  {ExecutorSize: cores(9)},
		"the limit is 256 KiB":  huge,
		"no template":           {Executors: &api.Executors{Count: 1}},
		"invalid UTF-8":         {Name: "\xff"},
		"attempts must be":      {MaxAttempts: -1},
		"between 0 and 100 yea": {LifetimeMs: 1 << 62},
		"nowhere":               {Queue: "nowhere"},
	} {
		_, err := w.trySubmit(alice, spec)
		refused(t, err, codes.InvalidArgument, want)
	}
	equal(t, "applications", w.fork.NextApplication(), 1)
}

func TestOnlyOwnersAndAdministratorsReachAnApplication(t *testing.T) {
	w := newWorld(t, 8)
	w.setQueues("queues: {default: {submit: [\"@alices\"], admin: [\"@carols\"]}}")
	id, stale := w.run(managed(), 0)
	w.crash(stale.container, 1)
	_, sibling := w.run(managed(), 0)
	own := w.master(id)
	own.ask(&api.Ask{Total: 1, Size: cores(1)})
	w.settle()

	carol, node := auth.Principal{Role: auth.RoleUser, Name: "carol"}, auth.Principal{Role: auth.RoleNode, Name: "alice"}
	for caller, allowed := range map[auth.Principal]bool{
		alice: true, admin: true, carol: true, own.caller: true, bob: false, sibling.caller: false, stale.caller: false, node: false,
	} {
		report, reportErr := w.leader.Report(caller, &api.GetApplicationRequest{ApplicationId: id, WithContainers: true})
		_, logsErr := w.leader.LogAccess(caller, id)
		list, _ := w.leader.List(caller, nil)
		onNode, _ := w.leader.Node(caller, "n0")
		number := strings.TrimPrefix(id, "application")
		for what, got := range map[string]bool{
			"report": reportErr == nil, "logs": logsErr == nil,
			"list": strings.Contains(list.String(), id), "node": strings.Contains(onNode.String(), number),
		} {
			equal(t, fmt.Sprint(what, " for ", caller), got, allowed)
		}
		equal(t, "a report shows the environment", strings.Contains(report.String(), "hunter2"), false)
		if !allowed {
			_, err := try(w, func() (*api.Application, error) {
				return w.leader.Kill(caller, &api.KillApplicationRequest{ApplicationId: id})
			})
			refused(t, err, codes.PermissionDenied, id)
		}
	}
	_, err := w.trySubmit(bob, managed())
	refused(t, err, codes.PermissionDenied, "may not submit")
	sibling.release(own.grants[0].ContainerId)
	w.settle()
	equal(t, "live containers", w.report(id).LiveContainers, 2)
	equal(t, "accounts that bob sees", len(w.leader.Usage(bob)), 0)
}

func TestUsageAddsUpAcrossAFailover(t *testing.T) {
	w := newWorld(t, 8)
	first, m := w.run(managed(), 3)
	w.wait(10 * time.Second)
	m.release(m.grants[0].ContainerId)
	w.settle()
	w.wait(10 * time.Second)
	w.kill(first)
	w.failover()
	w.submit(alice, managed())
	w.wait(5 * time.Second)
	equal(t, "the first's core-seconds", w.report(first).Usage.CoreSeconds, 70)
	account := w.leader.Usage(alice)[0]
	equal(t, "core-seconds", account.Usage.CoreSeconds, 75)
	equal(t, "MiB-seconds", account.Usage.MemoryMibSeconds, 75*1024)
}

func TestLargeRoundsAreCutIntoEntriesAndMessages(t *testing.T) {
	const count = 3000
	w := newWorld(t, count)
	_, m := w.run(&api.ApplicationSpec{}, 0)
	m.idle = true
	m.ask(&api.Ask{Total: count, Size: cores(1)})
	w.settle()
	for _, grant := range m.grants {
		w.nodes[0].exit(grant.ContainerId, &api.Exit{Diagnostics: strings.Repeat("x", 1000)})
	}
	w.decide(w.nodes[0].speak)
	if round := w.flights[0]; len(round.Entries) < 6 || len(round.Responses) < 6 {
		t.Fatalf("3 MB went into %d entries and %d messages", len(round.Entries), len(round.Responses))
	}
	w.settle()
	equal(t, "completions", len(m.completions), count)
}
