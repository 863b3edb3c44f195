package e2e_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
	"github.com/bobbin-cluster/bobbin/resourcemanager/client"
)

// submitHolder starts a master that keeps that many containers until the named file holds its exit code.
func submitHolder(t *testing.T, c *testcluster.Cluster, as *client.Client, name string, containers int) string {
	t.Helper()
	program, err := as.Upload(t.Context(), testcluster.Build(t, "internal/e2e/testdata/holder"))
	if err != nil {
		t.Fatal(err)
	}
	response, err := as.Submit(t.Context(), &api.ApplicationSpec{
		Name: name, ExecutorSize: api.NewResources(1, 64<<20),
		Master: &api.ContainerTemplate{Size: api.NewResources(1, 256<<20), Launch: &api.LaunchSpec{
			Argv:  []string{"./holder", fmt.Sprint(containers), filepath.Join(c.Dir, name)},
			Files: []*api.LocalFile{{Name: "holder", Sha256: program.Hash, Executable: true}},
		}},
	})
	if err != nil {
		t.Fatal(err)
	}
	return response.ApplicationId
}

// awaitHolding waits until exactly that many containers of an application run, and returns them, the master first.
func awaitHolding(t *testing.T, c *testcluster.Cluster, id string, count int) (running []describe.Container) {
	t.Helper()
	testcluster.Eventually(t, fmt.Sprintf("%s runs %d containers", id, count), func() bool {
		var app describe.Application
		c.JSON(&app, "app", "status", id)
		running = slices.DeleteFunc(app.Containers, func(c describe.Container) bool { return c.State != "RUNNING" })
		return len(running) == count && int(app.LiveContainers) == count && app.State == "RUNNING"
	})
	return running
}

func wantText(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Fatalf("%q is missing from:\n%s", want, got)
		}
	}
}

func TestApplicationRidesOutTheLossOfItsLeaderAndOfAllManagers(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Managers: 3})
	id := submitHolder(t, c, c.Client(), "steady", 3)
	before := fmt.Sprint(awaitHolding(t, c, id, 4))
	waiter := c.Spawn("app", "wait", id)
	if got := c.Metric(c.Leader(), "bobbin_cluster_allocated_cores"); got != 4 {
		t.Errorf("the leader's metrics show %v cores allocated", got)
	}

	first := c.Leader()
	c.Kill(first)
	c.WriteFile("brief", "0")
	brief := submitHolder(t, c, c.Client(), "brief", 1)
	c.MustRun("app", "wait", brief)
	c.Restart(first)
	c.Kill("rm1", "rm2", "rm3")
	c.Restart("rm1", "rm2", "rm3")

	if after := fmt.Sprint(awaitHolding(t, c, id, 4)); after != before {
		t.Fatalf("containers were %s\nand are %s", before, after)
	}
	wantText(t, c.MustRun("app", "list", "--state", "finished"), brief)
	c.WriteFile("steady", "7")
	if result := waiter.Wait(); result.Code != 7 || !strings.HasSuffix(result.Stderr, "exit code 7: attempt 1\n3 grants\n") {
		t.Fatal(result)
	}
}

func TestMasterIsRetriedWithItsCheckpointAndADrainCostsNoAttempt(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	id := submitHolder(t, c, c.Client(), "moved", 1)
	home := awaitHolding(t, c, id, 2)[0].Node
	wantText(t, c.MustRun("node", "drain", home, "--timeout", "0s", "--wait"), "DRAINED")
	master := awaitHolding(t, c, id, 2)[0]
	if master.Node == home {
		t.Fatalf("the second master is on the drained node %s", home)
	}
	wantText(t, c.MustRun("node", "resume", home), "RUNNING")
	if err := syscall.Kill(int(master.Pid), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	testcluster.Eventually(t, "a third attempt", func() bool { return strings.Contains(c.MustRun("why", id), "attempt 2 ended") })
	c.WriteFile("moved", "0")
	wantText(t, c.MustRun("app", "wait", id), "SUCCEEDED")
	wantText(t, c.MustRun("app", "status", id), "attempt 1\n", "attempt 2\n", "attempt 3\n", "was drained", "sleepers: 0 of 1 done")
}

func TestLostNodesContainersAreReplaced(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{ManagerArgs: []string{"--node-timeout=5s"}})
	id := submitHolder(t, c, c.Client(), "survivor", 3)
	lost := map[string]string{"node1": "node2", "node2": "node1"}[awaitHolding(t, c, id, 4)[0].Node]
	c.LoseNode(lost)
	testcluster.Eventually(t, "the node is lost", func() bool { return strings.Contains(c.MustRun("node", "status", lost), "LOST") })
	for _, container := range awaitHolding(t, c, id, 4) {
		if container.Node == lost {
			t.Errorf("%s is still on %s", container.ID, lost)
		}
	}
	wantText(t, c.MustRun("app", "status", id), "node "+lost+" was lost")
}

func TestWhyExplainsAWaitAndKillReturnsWhenTheProcessesAreGone(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	greedy := submitHolder(t, c, c.Client(), "greedy\x1b[2J", 5)
	containers := awaitHolding(t, c, greedy, 4)
	queued := submitHolder(t, c, c.Client(), "queued", 1)
	wantText(t, c.MustRun("why", greedy), "runs with 4 containers", "needs 2 containers of 1 core, 64 MiB", "0 cores", "sleepers: 0 of 5 done")
	wantText(t, c.MustRun("why", queued), "has waited", "its master needs 1 core, 256 MiB")
	wantText(t, c.MustRun("app", "list"), `greedy\x1b[2J`)
	c.MustFail("has not ended after", "app", "wait", queued, "--timeout", "100ms")

	wantText(t, c.MustRun("app", "kill", greedy), "KILLED")
	for _, container := range containers {
		if syscall.Kill(int(container.Pid), 0) == nil {
			t.Errorf("%s outlived the kill", container.ID)
		}
	}
	c.MustFail("was killed after", "app", "wait", greedy)
	awaitHolding(t, c, queued, 2)

	c.MustFail("this cluster has no application_1_0001", "app", "status", "application_1_1")
	c.MustFail("there is no node", "node", "drain", "nowhere")
	for _, wrong := range [][]string{{"why", "7"}, {"app", "kill"}, {"app", "list", "--state", "asleep"}} {
		if result := c.Run(wrong...); result.Code != 2 {
			t.Errorf("%v: %s", wrong, result)
		}
	}
}

func TestBurstOfManyMoreApplicationsThanCoresAllFinish(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{NodeCores: 2})
	c.WriteFile("burst", "0")
	admin := c.Client()
	var ids []string
	for range 40 {
		ids = append(ids, submitHolder(t, c, admin, "burst", 1))
	}
	for _, id := range ids {
		if app, err := admin.Wait(t.Context(), id); err != nil || app.FinalStatus != api.FinalStatus_FINAL_STATUS_SUCCEEDED || len(app.Attempts) > 1 {
			t.Fatal(app, err)
		}
	}
}

func TestOneUserCanNeitherKillNorReadAnothersApplication(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	id := submitHolder(t, c, c.Client(), "private", 1)
	node := awaitHolding(t, c, id, 2)[0].Node
	bob, bobsProfile := c.AddUser("bob")

	for _, command := range [][]string{{"app", "kill"}, {"app", "status"}, {"app", "wait"}, {"why"}, {"logs"}} {
		bob.MustFail("user bob has no access to "+id, append(command, id)...)
	}
	bob.MustFail("admin role", "node", "drain", node)
	if seen := bob.MustRun("app", "list") + bob.MustRun("node", "status", node) + bob.MustRun("app", "usage"); strings.Contains(seen, "admin") ||
		strings.Contains(seen, strings.TrimPrefix(id, "application")) {
		t.Errorf("bob sees:\n%s", seen)
	}

	// The credential of bob's own attempt opens nothing more.
	asBob, err := client.Connect(client.Options{Profile: bobsProfile})
	if err != nil {
		t.Fatal(err)
	}
	defer asBob.Close()
	own, err := asBob.Submit(t.Context(), &api.ApplicationSpec{})
	if err != nil {
		t.Fatal(err)
	}
	asAttempt := asBob.WithToken(own.AttemptCredential)
	defer asAttempt.Close()
	if _, err := asAttempt.Kill(t.Context(), id); err == nil || !strings.Contains(err.Error(), "no access") {
		t.Errorf("an attempt's kill of another application gave %v", err)
	}
	wantText(t, bob.MustRun("app", "kill", own.ApplicationId), "KILLED")
	awaitHolding(t, c, id, 2)
}
