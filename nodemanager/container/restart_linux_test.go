package container

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/cgroup"
	"github.com/bobbin-cluster/bobbin/internal/ondisk"
	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/nodemanager/internal/supervisor"
)

func TestN1ContainersSurviveARestart(t *testing.T) {
	inEachIsolation(t, func(t *testing.T, h *harness) {
		const waiter = `trap 'echo late; exit 42' USR1; echo $$; while :; do sleep 0.02; done`
		inGap, afterGap, toKill := h.start(script(waiter)), h.start(script(waiter)), h.start(script(stubbornTree+"wait"))
		before := h.start(script("exit 9"))
		h.exit(before)
		first, second, tree := h.printedProcesses(inGap, 1)[0], h.printedProcesses(afterGap, 1)[0], h.printedProcesses(toKill, 2)
		firstSupervisor := *h.find(inGap).supervisor.Load()

		h.Close()
		first.Signal(syscall.SIGUSR1)
		eventually(t, "the exit in the gap", func() bool { return !alive(firstSupervisor) })
		h.open()

		h.expect(before, exited, 9, "")
		if h.expect(inGap, exited, 42, ""); !strings.HasSuffix(h.stdout(inGap), "late\n") {
			t.Error("output in the gap was lost:", h.stdout(inGap))
		}
		if h.pid(afterGap) != second.PID || h.status(afterGap).GetExit() != nil {
			t.Error("a running container was not adopted:", h.status(afterGap))
		}
		second.Signal(syscall.SIGUSR1)
		h.expect(afterGap, exited, 42, "")

		h.Stop(toKill, drained, "the reason outlives a restart")
		eventually(t, "the first TERM", func() bool { return !alive(tree[0]) })
		h.Close()
		h.open()
		if h.expect(toKill, drained, 143, "outlives a restart"); slices.ContainsFunc(tree, alive) {
			t.Errorf("some of %v outlived the kill", tree)
		}
	})
}

func TestRestartsAtAnyMomentRunEachProgramOnce(t *testing.T) {
	inEachIsolation(t, func(t *testing.T, h *harness) {
		tally := filepath.Join(t.TempDir(), "tally")
		var ids []string
		for round := range 12 {
			for range 3 {
				ids = append(ids, h.start(script(`echo $BOBBIN_CONTAINER_ID >>`+tally+`; exit 7`)))
			}
			if round%2 == 1 {
				h.pid(ids[len(ids)-3])
			}
			h.Close()
			h.open()
		}
		for _, id := range ids {
			h.expect(id, exited, 7, "")
		}
		content, err := os.ReadFile(tally)
		if ran := slices.Sorted(strings.FieldsSeq(string(content))); err != nil || !slices.Equal(ran, ids) {
			t.Errorf("ran %v (%v), want each of %d once", ran, err, len(ids))
		}
	})
}

func TestAnotherProcessWithTheSamePidIsNeverSignalled(t *testing.T) {
	t.Parallel()
	h := newHarness(t, cgroup.Group{})
	bystander := exec.CommandContext(t.Context(), "sleep", "600")
	must(t, bystander.Start())
	t.Cleanup(func() { _ = bystander.Wait() })
	now, err := proc.Find(bystander.Process.Pid)
	must(t, err)
	h.Close()
	leave := func(boot string, id proc.ID) string {
		claims := h.claims()
		must(t, supervisor.Append(filepath.Join(h.Dir, claims.GetContainerId()), journal{
			Version: journalVersion, Admission: &admitted{Boot: boot, Claims: claims, Dir: filepath.Join(t.TempDir(), "gone")},
			Supervisor: &id, Report: supervisor.Report{Taken: true, Program: &id},
		}))
		return claims.GetContainerId()
	}
	rebooted, reused := leave("an earlier boot", now.ID), leave(h.boot, proc.ID{PID: now.PID, Start: now.Start - 1})
	h.open()
	h.expect(rebooted, nodeLost, -1, "node n1 rebooted")
	h.expect(reused, nodeFault, -1, "supervisor died")
	if !alive(now.ID) {
		t.Error("the bystander was killed")
	}
}

func TestANewerJournalIsRefused(t *testing.T) {
	t.Parallel()
	h := newHarness(t, cgroup.Group{})
	must(t, supervisor.Append(filepath.Join(h.Dir, h.claims().GetContainerId()), journal{Version: journalVersion + 1}))
	if _, err := Open(h.config); !errors.As(err, new(*ondisk.NewerError)) {
		t.Error("got", err)
	}
}
