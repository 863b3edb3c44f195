package nodes

import (
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

const shortGrace = "--kill-grace=300ms"

// stubbornTree prints two pids. The second has left the session, lost its parent, dropped its variables and ignores TERM.
const stubbornTree = `sleep 600 & echo $!; (env -i setsid /bin/sh -c 'trap "" TERM; echo $$; while :; do /bin/sleep 1; done' &) 2>/dev/null; `

func TestN4AKillEndsTheWholeTreeBeforeItsRoomIsFree(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		const grace = 2 * time.Second
		n.start("--cores=1", "--kill-grace="+grace.String())
		a := n.submit()
		victim := a.start(script(`trap 'echo bye; exit 0' TERM; ` + stubbornTree + `echo $$; while :; do wait; done`))
		tree := victim.processes(3)
		a.ask(nil)
		began := time.Now()
		victim.release()
		a.hearUntil("the room", func() bool { return len(a.grants) > 0 })
		if took := time.Since(began); took < grace || alive(tree...) {
			t.Errorf("the room was free after %v; the tree is alive: %v", took, alive(tree...))
		}
		if victim.expect(released, 0, ""); !strings.HasSuffix(victim.stdout.String(), "bye\n") {
			t.Error("TERM went unheard")
		}
	})
}

func TestN4ChildrenDoNotOutliveTheProgram(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start(shortGrace)
		leaver := n.submit().start(script(`trap 'exit 5' USR1; echo $$; ` + stubbornTree + `while :; do wait; done`))
		tree := leaver.processes(3)
		tree[0].Signal(syscall.SIGUSR1)
		if leaver.expect(exited, 5, "exited with code 5"); alive(tree...) {
			t.Error("children outlived the program's own exit")
		}
	})
}

func TestADeadSupervisorTakesOnlyItsContainerAlong(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start()
		a := n.submit()
		victim := a.start(script(`echo $PPID; (setsid sleep 600 & echo $!); echo $$; exec sleep 600`))
		tree, bystander := victim.processes(3), a.start(script(waiter)).process()
		tree[0].Signal(syscall.SIGKILL)
		if victim.expect(nodeFault, -1, "its supervisor died on node n1"); alive(tree...) || !alive(bystander) {
			t.Errorf("the wrong processes are left of %v and %v", tree, bystander)
		}
	})
}

func TestWorkThatADrainInterruptsIsBlamelessWhateverItsCode(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start()
		a := n.submit()
		interrupted := a.start(script(waiter))
		interrupted.process()
		n.MustRun("node", "drain", "n1", "--timeout", "100ms", "--wait")
		if interrupted.expect(drained, 0, "drained"); !interrupted.exit().Blameless() || interrupted.exit().Succeeded() {
			t.Error("it counts for or against the work")
		}
		a.ask(nil)
		n.await("drain", "why", a.id)
		n.MustRun("node", "resume", "n1")
		a.launch(script("echo again")).expectOutput("again\n")
	})
}

func TestContainersLeaveNothingBehind(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start()
		a, kept := n.submit(), n.WriteFile("shared/kept/file", "kept")
		var all []*container
		for range 10 {
			all = append(all, a.start(script(`mkdir -p a/b; ln -s `+filepath.Dir(kept)+` a/link; chmod 0 a/b a .`)))
		}
		for _, c := range all {
			c.output()
		}
		testcluster.Eventually(t, "a clean node", func() bool { return len(n.leftovers()) == 0 })
		if readFile(kept) != "kept" {
			t.Error("the removal followed a link")
		}
	})
}

func TestDevDownStopsContainersEvenIfTheirNodeManagerIsDead(t *testing.T) {
	t.Parallel()
	n := &node{t: t, Cluster: testcluster.Start(t, testcluster.Options{NodeCores: 1})}
	a := n.submit()
	programs := []proc.ID{a.start(script(waiter)).process(), a.start(script(waiter)).process()}
	n.Kill("node1")
	n.MustRun("dev", "down", "--dir", filepath.Dir(n.Profile()))
	if alive(programs...) {
		t.Error("containers outlived dev down")
	}
}
