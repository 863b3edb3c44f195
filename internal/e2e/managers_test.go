package e2e_test

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

// holdInPlace holds a cluster-mode job in its last stage. The function that it returns lets
// the job go, and checks that it ends well in the containers and processes that it had.
func holdInPlace(t *testing.T, c *testcluster.Cluster) (finish func()) {
	t.Helper()
	job := holdJob(t, c, "steady", "--deploy-mode", "cluster")
	pids, before := append(slices.Collect(maps.Keys(job.executors)), job.master()), newestApplication(c)
	return func() {
		t.Helper()
		for _, pid := range pids {
			job.signal(pid, 0)
		}
		job.release()
		if result := job.submitter.Wait(); result.Code != 0 {
			t.Fatal(result)
		}
		job.checkOutput()
		var after submitted
		if c.JSON(&after, "app", "status", before.ID); len(after.Containers) != len(before.Containers) {
			t.Errorf("the containers were %v, and are %v", before.Containers, after.Containers)
		}
	}
}

// keepSubmitting submits and kills applications, and fails the test if one call fails. The
// function that it returns stops it, and returns the ids that were acknowledged.
func keepSubmitting(t *testing.T, c *testcluster.Cluster) (stop func() []string) {
	connection, done := c.Client(), make(chan struct{})
	spec := &api.ApplicationSpec{Name: "load", Master: &api.ContainerTemplate{
		Size: api.NewResources(1, 64<<20), Launch: &api.LaunchSpec{Argv: []string{"sleep", "600"}},
	}}
	var ids []string
	submit := func() bool {
		response, err := connection.Submit(context.Background(), spec)
		if err == nil {
			ids = append(ids, response.GetApplicationId())
			_, err = connection.Kill(context.Background(), response.GetApplicationId())
		}
		if err != nil {
			t.Errorf("under load: %v", err)
		}
		return err == nil
	}
	submit()
	var wg sync.WaitGroup
	wg.Go(func() {
		for submit() {
			select {
			case <-done:
				return
			case <-time.After(20 * time.Millisecond):
			}
		}
	})
	stop = sync.OnceValue(func() []string {
		close(done)
		wg.Wait()
		return ids
	})
	t.Cleanup(func() { stop() })
	return stop
}

// wantLoadListed checks that each acknowledged submit made exactly one application.
func wantLoadListed(t *testing.T, shell *testcluster.Shell, acknowledged []string) {
	t.Helper()
	var apps []describe.Application
	shell.JSON(&apps, "app", "list")
	var listed []string
	for _, app := range apps {
		if app.Name == "load" {
			listed = append(listed, app.ID)
		}
	}
	if !slices.Equal(slices.Sorted(slices.Values(listed)), slices.Sorted(slices.Values(acknowledged))) {
		t.Errorf("acknowledged %v\nlisted %v", acknowledged, listed)
	}
}

func managerNames(shell *testcluster.Shell) []string {
	var managers []describe.Manager
	shell.JSON(&managers, "cluster", "status")
	var names []string
	for _, m := range managers {
		if m.Reachable && m.Role != "learner" {
			names = append(names, m.Name)
		}
	}
	slices.Sort(names)
	return names
}

func TestR1AJobOutlivesItsLeaderAndThenEveryManager(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Managers: 3})
	finish, stop := holdInPlace(t, c), keepSubmitting(t, c)

	c.Kill(c.Leader())
	c.MustRun("submit", "--deploy-mode", "cluster", "--num-executors", "1", testcluster.Example(t, "noop"), "2")
	c.MustRun("dev", "up", "--dir", c.Dev.Dir)

	c.Kill("rm1", "rm2", "rm3")
	c.MustRun("dev", "up", "--dir", c.Dev.Dir)
	finish()
	wantLoadListed(t, c.Shell, stop())
}

// A machine that loses power closes no connection, so only timeouts tell.
func TestAJobOutlivesALeaderThatFallsSilent(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Managers: 3})
	standalone := holdJob(t, c, "steady", pairs(c)["standalone client"]...)
	finish, stop := holdInPlace(t, c), keepSubmitting(t, c)
	silent := c.Leader()
	c.Signal(silent, syscall.SIGSTOP)
	finish()
	standalone.release()
	if result := standalone.submitter.Wait(); result.Code != 0 {
		t.Fatal(result)
	}
	acknowledged := stop()
	c.Signal(silent, syscall.SIGCONT)
	c.MustRun("cluster", "transfer", silent)
	wantLoadListed(t, c.Shell, acknowledged)
}

func TestEveryManagerIsReplacedUnderLoad(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Managers: 3})
	finish, stop := holdInPlace(t, c), keepSubmitting(t, c)

	c.Kill("rm3") // One is replaced because it died, the others while they run.
	for _, old := range []string{"rm3", "rm2", "rm1"} {
		c.AddManager()
		c.MustRun("cluster", "remove", old)
		testcluster.Eventually(t, old+" to stop", func() bool { return !c.Daemon(old).Alive })
	}
	if names := managerNames(c.Shell); !slices.Equal(names, []string{"rm4", "rm5", "rm6"}) {
		t.Fatal(names)
	}
	if result := c.MustFail("has been removed", "resourcemanager", "--dir", c.Dev.DaemonDir("rm1")); result.Code != 3 {
		t.Error(result)
	}
	// Nodes and the master were told only of the first three, and must still find the next leader.
	c.Kill(c.Leader())
	c.Stop("node1")
	c.Restart("node1")
	finish()
	wantLoadListed(t, c.Shell, stop())
}

// runManager starts a manager by hand, as on a new machine.
func runManager(shell *testcluster.Shell, dir string, flags ...string) *testcluster.Process {
	return shell.Spawn(append([]string{"resourcemanager", "--dir", dir}, flags...)...)
}

func placeFlags(name, address string) []string {
	host, _, _ := strings.Cut(address, ":")
	return []string{"--name", name, "--listen", address, "--http", host + ":0"}
}

func joinManagers(t *testing.T, shell *testcluster.Shell, names ...string) {
	t.Helper()
	token := shell.WriteFile("manager.token", shell.MustRun("cluster", "add", "manager"))
	want := len(managerNames(shell)) + len(names)
	for _, name := range names {
		runManager(shell, name, append(placeFlags(name, testcluster.Loopback()+":21000"), "--join", token)...)
	}
	testcluster.Eventually(t, "the new managers to vote", func() bool { return len(managerNames(shell)) == want })
}

func TestABackupRestoresOntoNewManagers(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Managers: 3, Nodes: 1})
	alice, _ := c.AddUser("alice")
	acknowledged := keepSubmitting(t, c)()
	c.MustRun("node", "drain", "node1")
	waiting := strings.TrimSpace(c.MustRun("submit", "--deploy-mode", "cluster", "--detach", testcluster.Example(t, "noop"), "4"))
	c.MustRun("cluster", "backup", "backup.tar")
	c.MustFail("backup.tar exists", "cluster", "backup", "backup.tar")
	backup, err := os.ReadFile(filepath.Join(c.Dir, "backup.tar"))
	if err != nil {
		t.Fatal(err)
	}
	address := c.Daemon("rm2").RPC // As when a new machine takes over an old one's name.
	for _, name := range []string{"rm1", "rm2", "rm3"} {
		c.Kill(name)
		if err := os.RemoveAll(c.Dev.DaemonDir(name)); err != nil {
			t.Fatal(err)
		}
	}

	for content, want := range map[string]string{
		string(backup[:len(backup)/2]):                                     "cut short",
		strings.Replace(string(backup), "alice", "alicf", 1):               "does not match its checksum",
		strings.Replace(string(backup), "runtime.main", "runtime.mian", 1): "does not match its hash",
		strings.Replace(string(backup), `"version": 1`, `"version": 9`, 1): "has format 9",
		"notes\n": "not written by `bobbin cluster backup`",
	} {
		c.MustFail(want, "cluster", "restore", c.WriteFile("bad.tar", content), "--dir", "new1")
	}
	c.MustRun(append([]string{"cluster", "restore", "backup.tar", "--dir", "new1"}, placeFlags("new1", address)...)...)
	first := runManager(c.Shell, "new1")
	joinManagers(t, c.Shell, "new2", "new3")
	alice.MustRun("app", "list")
	testcluster.Eventually(t, "the node knows a manager that will survive", func() bool {
		var managers []describe.Manager
		c.JSON(&managers, "cluster", "status")
		known, _ := os.ReadFile(filepath.Join(c.Dev.DaemonDir("node1"), "managers.json"))
		return slices.ContainsFunc(managers, func(m describe.Manager) bool { return m.Name != "new1" && strings.Contains(string(known), m.RPC) })
	})
	first.Signal(syscall.SIGKILL)

	wantLoadListed(t, c.Shell, acknowledged)
	c.MustRun("node", "resume", "node1")
	c.MustRun("app", "wait", waiting) // Its program has come through the backup and a join.
}

func TestALostQuorumIsRecoveredFromOneManager(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Managers: 3, Nodes: 1})
	acknowledged := keepSubmitting(t, c)()
	survivor := c.Leader()
	dir := c.Dev.DaemonDir(survivor)
	c.MustFail("a resource manager is running on it", "cluster", "recover", "--dir", dir)
	c.Kill("rm1", "rm2", "rm3")
	alone := runManager(c.Shell, dir)
	c.MustFail("2 of the 3 voters must be running", "app", "list")
	alone.Signal(syscall.SIGTERM)
	alone.Wait()

	c.MustRun("cluster", "recover", "--dir", dir)
	c.Restart(survivor)
	joinManagers(t, c.Shell, "new1", "new2")
	wantLoadListed(t, c.Shell, acknowledged)
	c.MustRun("submit", testcluster.Example(t, "noop"), "2")
}

func TestADamagedManagerSaysHowToReplaceIt(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Managers: 3, Nodes: testcluster.NoNodes})
	c.Kill("rm3")
	dir := c.Dev.DaemonDir("rm3")
	if err := os.Truncate(filepath.Join(dir, "raft", "raft.db"), 5000); err != nil {
		t.Fatal(err)
	}
	result := c.MustFail("raft.db is damaged", "resourcemanager", "--dir", dir)
	if !strings.Contains(result.Stderr, "`bobbin cluster remove rm3`") {
		t.Fatal(result)
	}
	// With an empty folder under the old name it would have forgotten its votes.
	token := c.MustRun("cluster", "add", "manager")
	c.MustFail("bobbin cluster remove rm3", "resourcemanager", "--dir", "rm3", "--name", "rm3", "--join", token)
	c.MustRun("cluster", "remove", "rm3")
	joinManagers(t, c.Shell, "rm3")
	c.MustRun("cluster", "transfer", "rm3")
	c.MustFail("no manager is named", "cluster", "remove", "rm9")
}
