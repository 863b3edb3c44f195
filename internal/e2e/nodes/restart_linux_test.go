package nodes

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

func TestN1AnExitWhileTheDaemonIsDeadKeepsItsCodeAndOutput(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start(shortGrace)
		a := n.submit()
		inGap, toKill := a.start(script(waiter)), a.start(script(stubbornTree+"wait"))
		program, tree := inGap.process(), toKill.processes(2)
		follower := n.Spawn("logs", "-f", "--stream", "stdout", inGap.id)
		testcluster.Eventually(t, "live output", func() bool { return follower.Stdout() != "" })

		n.end(syscall.SIGKILL)
		program.Signal(syscall.SIGUSR1)
		testcluster.Eventually(t, "the exit", func() bool { return !alive(program) })
		n.restart()
		inGap.expect(exited, 42, "exited with code 42")
		if result := follower.Wait(); result.Code != 0 || result.Stdout != fmt.Sprint(program.PID, "\nlast\n") {
			t.Error("logs -f:", result)
		}
		if !alive(tree[0]) {
			t.Fatal("a container did not outlive the daemon")
		}
		toKill.release()
		if toKill.expect(released, 143, ""); alive(tree...) {
			t.Error("an adopted tree outlived its kill")
		}
	})
}

// nextRelease builds bobbin once more, as version 99.0.0.
var nextRelease = sync.OnceValues(func() (string, error) {
	path := filepath.Join(testcluster.Programs(), "next")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", path,
		"-ldflags=-w -X github.com/bobbin-cluster/bobbin/internal/version.number=99.0.0", "github.com/bobbin-cluster/bobbin/cmd/bobbin")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, output)
	}
	return path, nil
})

func TestAnUpgradedDaemonAdoptsTheContainers(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		next, err := nextRelease()
		must(t, err)
		n.binary = n.program("bobbin", readFile(n.binary))
		n.start()
		a := n.submit()
		toExit, toKill := a.start(script(waiter)), a.start(script(waiter))
		programs := []proc.ID{toExit.process(), toKill.process()}

		// A package manager replaces the file first. The old daemon must go on working without it.
		must(t, os.Remove(n.binary))
		must(t, os.Link(next, n.binary))
		a.start(script("cat data", &api.LocalFile{Name: "data", Url: n.WriteFile("data", "fetched")})).expectOutput("fetched")
		n.end(syscall.SIGTERM)
		n.restart()

		if status := n.MustRun("node", "status", "n1"); !strings.Contains(status, "99.0.0") || !alive(programs[0]) || !alive(programs[1]) {
			t.Fatal("after the upgrade:", status)
		}
		programs[0].Signal(syscall.SIGUSR1)
		toExit.expect(exited, 42, "")
		toKill.release()
		toKill.expect(released, 0, "")
		a.start(script("echo new")).expectOutput("new\n")
	})
}

func TestN5ANodeThatWasLostClearsItsStaleContainersFirst(t *testing.T) {
	onEachKind(t, func(t *testing.T, n *node) {
		n.start("--cores=1", shortGrace)
		a := n.submit()
		stale := a.start(script(stubbornTree + "wait"))
		tree := stale.processes(2)
		n.end(syscall.SIGKILL)
		a.hearUntil("the loss of the node", func() bool { return a.exits[stale.id].GetCause() == nodeLost })
		a.ask(nil)
		n.restart()
		if a.hearUntil("the room", func() bool { return len(a.grants) > 0 }); alive(tree...) {
			t.Error("the room was offered while the stale container ran")
		}
	}, "--node-timeout=3s")
}
