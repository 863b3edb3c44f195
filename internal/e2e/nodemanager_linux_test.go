package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/bobbin-cluster/bobbin/internal/proc"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// shellRun is one run of the shell example.
type shellRun struct {
	*testcluster.Process
	t  *testing.T
	c  *testcluster.Cluster
	id string
}

func startShell(t *testing.T, c *testcluster.Cluster, count int, script string) *shellRun {
	r := &shellRun{t: t, c: c, Process: c.SpawnProgram(testcluster.Example(t, "shell"), "-n", strconv.Itoa(count), "--", "sh", "-c", script)}
	testcluster.Eventually(t, "the application's id", func() bool {
		r.id = strings.TrimSpace(regexp.MustCompile(`application_\w+\n`).FindString(r.Stderr()))
		return r.id != ""
	})
	return r
}

func (r *shellRun) containers() []*api.Container {
	application, err := r.c.Client().StatusWithContainers(r.t.Context(), r.id)
	if err != nil {
		r.t.Fatal(err)
	}
	return slices.SortedFunc(slices.Values(application.GetContainers()), func(a, b *api.Container) int { return strings.Compare(a.GetId(), b.GetId()) })
}

// program waits until the application's nth container runs and has printed something.
func (r *shellRun) program(n int) proc.ID {
	var all []*api.Container
	testcluster.Eventually(r.t, "a running container", func() bool {
		all = r.containers()
		return len(all) > n && all[n].GetPid() != 0 && r.c.MustRun("logs", all[n].GetId()) != ""
	})
	p, err := proc.Find(int(all[n].GetPid()))
	if err != nil {
		r.t.Fatal(err)
	}
	return p.ID
}

func (r *shellRun) expect(code int, words string) {
	r.t.Helper()
	if result := r.Wait(); result.Code != code || !strings.Contains(result.Stdout+result.Stderr, words) {
		r.t.Errorf("want code %d and %q, got %v", code, words, result)
	}
}

func programRuns(id proc.ID) bool {
	p, err := proc.Find(id.PID)
	return err == nil && p.ID == id && !p.Zombie
}

func awaitOutput(t *testing.T, c *testcluster.Cluster, words string, args ...string) {
	t.Helper()
	testcluster.Eventually(t, fmt.Sprintf("%q from %v", words, args), func() bool { return strings.Contains(c.Run(args...).Stdout, words) })
}

// exitsOnSignal prints a line, and at USR1 another before it exits with 42. TERM makes it exit with 0.
const exitsOnSignal = `trap 'echo last; exit 42' USR1; trap 'exit 0' TERM; echo first; while :; do sleep 0.05; done`

func TestN1AnExitWhileTheNodeManagerIsDeadKeepsItsCodeAndOutput(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	run, survivor := startShell(t, c, 1, exitsOnSignal), startShell(t, c, 1, exitsOnSignal)
	program, adopted := run.program(0), survivor.program(0)
	follower := c.Spawn("logs", "-f", "--stream", "stdout", run.containers()[0].GetId())
	testcluster.Eventually(t, "live output", func() bool { return follower.Stdout() == "first\n" })

	c.Kill("node1")
	program.Signal(syscall.SIGUSR1)
	testcluster.Eventually(t, "the exit", func() bool { return !programRuns(program) })
	c.Restart("node1")
	run.expect(42, "exited with code 42")
	if result := follower.Wait(); result.Code != 0 || result.Stdout != "first\nlast\n" {
		t.Error("logs -f:", result)
	}

	c.Stop("node1") // As for an upgrade.
	c.Restart("node1")
	if survivor.program(0) != adopted {
		t.Error("the other container was restarted")
	}
	c.MustRun("app", "kill", survivor.id)
	testcluster.Eventually(t, "the adopted container's end", func() bool { return !programRuns(adopted) })
}

func TestN1TenRestartsUnderAShuffleRerunNoTask(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	job := c.Spawn("submit", "--deploy-mode", "cluster", "--num-executors", "4", testcluster.Build(t, "internal/e2e/testdata/shuffler"), c.Dir)
	rounds := func() int { return strings.Count(job.Stdout(), "round") }
	for i := range 10 {
		before, node := rounds(), fmt.Sprint("node", 1+i%2)
		testcluster.Eventually(t, "another round", func() bool { return rounds() > before || job.Exited() })
		c.Kill(node)
		c.Restart(node)
	}
	c.WriteFile("stop", "")
	result := job.Wait()
	tasks, _ := os.ReadFile(filepath.Join(c.Dir, "tasks"))
	if result.Code != 0 || len(tasks) != 16*rounds() || !strings.HasSuffix(result.Stdout, fmt.Sprintln("round", rounds()-1)) {
		t.Errorf("%d tasks ran in %d rounds of 16: %v", len(tasks), rounds(), result)
	}
	testcluster.Eventually(t, "the removal of the shuffle files", func() bool {
		left, _ := filepath.Glob(filepath.Join(c.Dev.DaemonDir("node[12]"), "work/[cs]*"))
		return len(left) == 0
	})
}

func TestN5ANodeThatWasLostClearsItsStaleContainersFirst(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1, NodeCores: 1, ManagerArgs: []string{"--node-timeout=3s"}, NodeArgs: []string{"--kill-grace=500ms"}})
	// The rerun succeeds only if the first run, which ignores TERM, is gone by then.
	mark := filepath.Join(c.Dir, "pid")
	run := startShell(t, c, 1, `if [ -e `+mark+` ]; then ! kill -0 $(cat `+mark+`); else trap '' TERM; echo $$ | tee `+mark+`; exec sleep 600; fi`)
	run.program(0)
	c.Kill("node1")
	awaitOutput(t, c, "LOST", "node", "list")
	c.Restart("node1")
	run.expect(0, "1 of 1")
}

func TestWorkThatADrainInterruptsRerunsWhateverItsCode(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	run := startShell(t, c, 1, exitsOnSignal)
	run.program(0)
	c.MustRun("node", "drain", "node1", "--timeout", "100ms", "--wait")
	if exit := run.containers()[0].GetExit(); exit.GetCause() != api.ExitCause_EXIT_CAUSE_DRAINED || exit.GetCode() != 0 {
		t.Error("the exit is", exit)
	}
	c.MustRun("node", "resume", "node1")
	run.program(1).Signal(syscall.SIGUSR1)
	run.expect(42, "code 42")
}

func TestN2AnUnhealthyNodeSaysWhyAndGetsNoContainers(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: testcluster.NoNodes})
	verdict, script := c.WriteFile("verdict", ""), c.WriteFile("check", "#!/bin/sh\ncat "+c.Dir+"/verdict")
	if err := os.Chmod(script, 0o700); err != nil {
		t.Fatal(err)
	}
	node := c.AddNode("--health-script", script, "--health-interval", "50ms")
	c.WriteFile(filepath.Base(verdict), "ERROR the fan is off\n")
	awaitOutput(t, c, "the fan is off", "node", "list")
	run := startShell(t, c, 1, "true")
	awaitOutput(t, c, "the fan is off", "why", run.id)
	if len(run.containers()) > 0 || c.Metric(node, "bobbin_nodemanager_healthy") != 0 {
		t.Error("the node is still in use")
	}
	c.WriteFile(filepath.Base(verdict), "")
	run.expect(0, "1 of 1")
}

func TestN3LogsAreCappedAndOutliveTheNode(t *testing.T) {
	t.Parallel()
	archive := t.TempDir()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1, NodeArgs: []string{"--log-size=16k", "--log-archive=" + archive}})
	run := startShell(t, c, 1, `seq 100000; echo oops >&2`)
	run.expect(0, "1 of 1")
	logs := c.MustRun("logs", run.id)
	if !strings.Contains(logs, "KiB of earlier output was dropped") || !strings.Contains(logs, "\n100000\n") || !strings.HasSuffix(logs, "oops\n") || len(logs) > 9000 {
		t.Errorf("%d bytes of logs: %.300s", len(logs), logs)
	}
	stranger, _ := c.AddUser("stranger")
	if result := stranger.Run("logs", run.id); result.Code == 0 || result.Stdout != "" {
		t.Error("another user read the logs:", result)
	}
	testcluster.Eventually(t, "the archive", func() bool {
		_, err := os.Stat(filepath.Join(archive, run.id, "node1.tar.gz"))
		return err == nil
	})
	c.LoseNode("node1")
	if got := c.MustRun("logs", run.id); got != logs {
		t.Errorf("from the archive: %.300s", got)
	}
	_ = os.RemoveAll(filepath.Join(archive, run.id))
	c.MustFail("the logs on node node1 are missing", "logs", run.id)
}

func TestANodeTakesOnlyTheRightToken(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	ours, theirs := startShell(t, c, 1, "echo ours"), startShell(t, c, 1, "echo theirs")
	ours.expect(0, "")
	theirs.expect(0, "")
	access, err := c.Client().LogAccess(t.Context(), ours.id)
	nodes, _ := c.Client().NewNodeClient()
	if err != nil {
		t.Fatal(err)
	}
	defer nodes.Close()
	node := access.GetNodes()[0]
	for _, container := range []string{theirs.containers()[0].GetId(), "../" + theirs.id} {
		if err := nodes.ReadLogs(t.Context(), node, &client.LogCursor{Container: container}, false); status.Code(err) != codes.PermissionDenied {
			t.Errorf("reading %s: %v", container, err)
		}
	}
	for _, token := range []string{"", node.GetToken(), "A" + node.GetToken()[1:]} {
		grant := &api.Grant{RpcAddress: node.GetRpcAddress(), Token: token}
		if nodes.Start(t.Context(), client.Launch{Grant: grant})[0] == nil || nodes.Stop(t.Context(), grant) == nil {
			t.Errorf("the token %q was taken for a container's", token)
		}
	}
}

func TestRunningOutOfDescriptorsFailsNewContainersAlone(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1, NodeCores: 1, NodeArgs: []string{"--health-interval=1h"}})
	run := startShell(t, c, 2, `[ "$BOBBIN_INDEX" = 1 ] && exit 0; touch file; `+exitsOnSignal)
	program, daemon := run.program(0), c.Daemon("node1").Pid
	var before unix.Rlimit
	if err := errors.Join(
		unix.Prlimit(daemon, unix.RLIMIT_NOFILE, nil, &before),
		unix.Prlimit(daemon, unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: before.Max}, nil),
	); err != nil {
		t.Fatal(err)
	}
	program.Signal(syscall.SIGUSR1) // Which makes room for the second.
	awaitOutput(t, c, "too many open files", "node", "list")
	if all := run.containers(); all[0].GetExit().GetCode() != 42 || !strings.Contains(all[1].GetExit().GetDiagnostics(), "too many open files") {
		t.Error("the containers are", all)
	}
	_ = unix.Prlimit(daemon, unix.RLIMIT_NOFILE, &before, nil)
	startShell(t, c, 1, "true").expect(0, "1 of 1")
	run.Wait()
	testcluster.Eventually(t, "a clean node", func() bool { return len(leftOnNode(c)) == 0 })
}

// leftOnNode lists node1's child processes, and what containers have left in its folders.
func leftOnNode(c *testcluster.Cluster) []string {
	left, _ := filepath.Glob(filepath.Join(c.Dev.DaemonDir("node1"), "*/container_e*"))
	for _, child := range proc.Scan()[c.Daemon("node1").Pid] {
		left = append(left, strconv.Itoa(child.PID))
	}
	return left
}

func TestDevDownStopsContainersEvenIfTheirNodeManagerIsDead(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{NodeCores: 1})
	run := startShell(t, c, 2, exitsOnSignal)
	programs := []proc.ID{run.program(0), run.program(1)}
	c.Kill("node1")
	c.MustRun("dev", "down", "--dir", filepath.Dir(c.Profile()))
	if slices.ContainsFunc(programs, programRuns) {
		t.Error("containers outlived dev down")
	}
}
