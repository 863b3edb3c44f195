package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/appmaster/events"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

// heldJob is testdata/faults, waiting in its last stage with a task on each executor.
type heldJob struct {
	*testcluster.Cluster
	t         *testing.T
	dir       string
	submitter *testcluster.Process
	// executors holds each executor's node, by pid.
	executors map[int]string
}

func holdJob(t *testing.T, c *testcluster.Cluster, dealing string, flags ...string) *heldJob {
	t.Helper()
	j := &heldJob{Cluster: c.In(t), t: t, dir: t.TempDir(), executors: map[int]string{}}
	flags = append(flags, "--num-executors", "2")
	j.submitter = j.Spawn(submitWith(flags, testcluster.Build(t, "internal/e2e/testdata/faults"), dealing, j.dir)...)
	testcluster.Eventually(t, "both executors are held", func() bool {
		if j.submitter.Exited() {
			t.Fatal(j.submitter.Wait())
		}
		markers, _ := filepath.Glob(filepath.Join(j.dir, "held-*"))
		for _, marker := range markers {
			pid, _ := strconv.Atoi(strings.TrimPrefix(filepath.Base(marker), "held-"))
			if node, _ := os.ReadFile(marker); len(node) > 0 {
				j.executors[pid] = string(node)
			}
		}
		return len(j.executors) == 2
	})
	return j
}

func (j *heldJob) signal(pid int, signal syscall.Signal) {
	if err := syscall.Kill(pid, signal); err != nil {
		j.t.Fatal(err)
	}
}

func (j *heldJob) anExecutor() int {
	for pid := range j.executors {
		return pid
	}
	return 0
}

func (j *heldJob) master() int {
	for _, container := range newestApplication(j.Cluster).Containers {
		if container.Role == "master" && container.State == "RUNNING" {
			return container.Pid
		}
	}
	j.t.Fatal("no master is running")
	return 0
}

func (j *heldJob) release() {
	if err := os.WriteFile(filepath.Join(j.dir, "go"), nil, 0o644); err != nil {
		j.t.Fatal(err)
	}
}

func (j *heldJob) checkOutput() {
	j.t.Helper()
	want := make([]string, 20_000)
	for n := range want {
		want[n] = fmt.Sprintln(n)
	}
	slices.Sort(want)
	if got := savedLines(j.t, filepath.Join(j.dir, "out")); !slices.Equal(got, want) {
		j.t.Errorf("%d numbers came out, want each of %d once", len(got), len(want))
	}
}

func (j *heldJob) finish() {
	j.t.Helper()
	j.release()
	if result := j.submitter.Wait(); result.Code != 0 {
		j.t.Fatal(result)
	}
	j.checkOutput()
}

func (j *heldJob) logged(kind events.Type) (n int) {
	for event, err := range events.Read(strings.NewReader(j.MustRun("app", "events", newestApplication(j.Cluster).ID))) {
		if err != nil {
			j.t.Fatal(err)
		}
		if event.Type == kind {
			n++
		}
	}
	return n
}

func (j *heldJob) awaitNoExecutors() {
	for pid := range j.executors {
		testcluster.Eventually(j.t, "the executors are gone", func() bool { return syscall.Kill(pid, 0) != nil })
	}
}

func TestAJobIsExactlyRightAfterAFault(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Options{})
	for _, dealing := range []string{"steady", "random"} {
		t.Run(dealing+" executor killed", func(t *testing.T) {
			j := holdJob(t, cluster, dealing)
			j.signal(j.anExecutor(), syscall.SIGKILL)
			j.finish()
		})
		t.Run(dealing+" executor stopped", func(t *testing.T) {
			j := holdJob(t, cluster, dealing, "--conf", "executor.timeout=5s")
			j.signal(j.anExecutor(), syscall.SIGSTOP)
			j.finish()
		})
		for _, mode := range []string{"cluster", "client"} {
			t.Run(dealing+" master killed in "+mode+" mode", func(t *testing.T) {
				j := holdJob(t, cluster, dealing, "--deploy-mode", mode)
				j.signal(j.master(), syscall.SIGKILL)
				j.awaitNoExecutors()
				j.finish()
			})
		}
	}
}

func TestAJobIsExactlyRightAfterLosingANodeAndItsFiles(t *testing.T) {
	for _, dealing := range []string{"steady", "random"} {
		t.Run(dealing, func(t *testing.T) {
			t.Parallel()
			c := testcluster.Start(t, testcluster.Options{})
			j := holdJob(t, c, dealing, "--master", "standalone://"+c.Daemon("rm1").RPC)
			// Whichever executor came first may have run every map task.
			node := slices.MaxFunc([]string{"node1", "node2"}, func(a, b string) int { return len(mapOutputs(c, a)) - len(mapOutputs(c, b)) })
			c.LoseNode(node)
			if err := os.RemoveAll(c.Dev.DaemonDir(node)); err != nil {
				t.Fatal(err)
			}
			j.finish()
			if rollbacks := j.logged(events.StageRolledBack); (rollbacks > 0) != (dealing == "random") {
				t.Errorf("%d stages were rolled back", rollbacks)
			}
		})
	}
}

func mapOutputs(c *testcluster.Cluster, node string) (files []string) {
	_ = filepath.WalkDir(c.Dev.DaemonDir(node), func(path string, _ os.DirEntry, _ error) error {
		if strings.HasSuffix(path, ".data") {
			files = append(files, path)
		}
		return nil
	})
	return files
}

func TestM6_OnlyAClientModeApplicationEndsWithItsSubmitter(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Options{})
	for name, flags := range pairs(cluster) {
		if strings.HasPrefix(name, "local") {
			continue
		}
		t.Run(name, func(t *testing.T) {
			j := holdJob(t, cluster, "steady", flags...)
			j.submitter.Signal(syscall.SIGKILL)
			j.submitter.Wait()
			id := newestApplication(j.Cluster).ID
			if strings.HasSuffix(name, "cluster") {
				j.release()
				j.MustRun("app", "wait", id)
				j.checkOutput()
			} else if result := j.Run("app", "wait", id); result.Code == 0 {
				t.Errorf("the application succeeded: %s", result)
			}
			j.awaitNoExecutors()
		})
	}
}

func TestAKilledOrInterruptedApplicationLeavesNothing(t *testing.T) {
	t.Parallel()
	cluster := testcluster.Start(t, testcluster.Options{})
	for name, end := range map[string]func(*heldJob){
		"client kill":      func(j *heldJob) { j.MustRun("app", "kill", newestApplication(j.Cluster).ID) },
		"cluster kill":     func(j *heldJob) { j.MustRun("app", "kill", newestApplication(j.Cluster).ID) },
		"client interrupt": func(j *heldJob) { j.submitter.Signal(os.Interrupt) },
	} {
		t.Run(name, func(t *testing.T) {
			j := holdJob(t, cluster, "steady", "--deploy-mode", strings.Fields(name)[0])
			end(j)
			if result := j.submitter.Wait(); result.Code == 0 || !strings.Contains(result.Stderr, "killed") {
				t.Errorf("the submit ended with %s", result)
			}
			j.awaitNoExecutors()
			left, _ := filepath.Glob(filepath.Join(j.dir, "*out*"))
			if state := newestApplication(j.Cluster).State; state != "KILLED" || left != nil {
				t.Errorf("the application is %s, and left %q", state, left)
			}
		})
	}
}
