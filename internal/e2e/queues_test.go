package e2e_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/describe"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func queueReport(c *testcluster.Cluster, name string) (q describe.Queue) {
	c.JSON(&q, "queue", "status", name)
	return q
}

func TestTwoQueuesConvergeByPreemption(t *testing.T) {
	t.Parallel()
	program := testcluster.Build(t, "internal/e2e/testdata/gated")
	c := testcluster.Start(t, testcluster.Options{Nodes: 2, NodeCores: 3})
	c.MustRun("queue", "apply", c.WriteFile("queues.yaml", "preemption-grace: 200ms\nqueues: {etl: , adhoc: }\n"))
	submit := func(queue, mode string) *testcluster.Process {
		// With one failure allowed, a preempted task that was charged would end the job.
		return c.Spawn("submit", "--queue", queue, "--deploy-mode", mode, "--num-executors", "6", "--conf", "task.max-failures=1",
			program, filepath.Join(c.Dir, "gate"))
	}

	first := submit("etl", "client")
	// An executor that is idle at its notice leaves by itself, and is not counted as preempted.
	testcluster.Eventually(t, "etl keeps the whole cluster busy", func() bool {
		held, _ := filepath.Glob(filepath.Join(c.Dir, "gate.*"))
		return len(held) >= 6
	})
	second := submit("adhoc", "cluster")
	testcluster.Eventually(t, "each queue has half", func() bool {
		return queueReport(c, "etl").Used.Cores == 3 && queueReport(c, "adhoc").Used.Cores == 3
	})

	c.WriteFile("gate", "")
	for _, job := range []*testcluster.Process{first, second} {
		if result := job.Wait(); result.Code != 0 || result.Stdout != "780\n" {
			t.Errorf("want the sum 780, got %v", result)
		}
	}
	if preempted := c.Metric(c.Leader(), "bobbin_containers_completed_total", `cause="preempted"`); preempted != 3 {
		t.Errorf("%v containers were preempted, want 3", preempted)
	}
}

func TestApplyingQueues(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Nodes: 1})
	ann, _ := c.AddUser("ann", "--groups", "analysts")
	bob, _ := c.AddUser("bob")
	const text = `rules:
  - {users: ["@analysts"], queue: adhoc}
queues:
  default: {guarantee: 50%}
  adhoc: {guarantee: 50%, maximum: 50%, max-running: 1, submit: ["@analysts"]}
`
	good := c.WriteFile("good.yaml", text)
	names := func() []string {
		var queues []describe.Queue
		bob.JSON(&queues, "queue", "list")
		return describe.Each(queues, func(q describe.Queue) string { return q.Name })
	}

	bob.MustFail("bob", "queue", "apply", good)
	if out := c.MustRun("queue", "apply", "--dry-run", good); !strings.Contains(out, "+ queue adhoc") || len(names()) != 2 {
		t.Errorf("a dry run printed %q and left %v", out, names())
	}
	c.MustRun("queue", "apply", good)
	c.MustFail("bad.yaml: line 5: the guarantees under root add up to 90%", "queue", "apply",
		c.WriteFile("bad.yaml", strings.Replace(text, "50%", "40%", 1)))
	c.Kill("rm1")
	c.Restart("rm1")
	if got := c.MustRun("queue", "export"); got != text || !slices.Equal(names(), []string{"root", "default", "adhoc"}) {
		t.Errorf("after a bad file and a restart the queues are %v, from:\n%s", names(), got)
	}

	job := []string{"--deploy-mode", "cluster", "--detach", testcluster.Build(t, "internal/e2e/testdata/gated"), filepath.Join(c.Dir, "gate")}
	submit := func(flags ...string) []string { return slices.Concat([]string{"submit"}, flags, job) }
	bob.MustFail("user bob may not submit to queue adhoc", submit("--queue", "adhoc")...)
	ann.MustFail("needs 3 cores, 1 GiB, but the maximum of queue adhoc is 2 cores", submit("--executor-cores", "3")...)
	ann.MustRun(submit()...)
	waiting := strings.TrimSpace(ann.MustRun(submit()...))
	testcluster.Eventually(t, "why names the limit", func() bool {
		return strings.Contains(ann.MustRun("why", waiting), "queue adhoc runs 1 application, which is its limit")
	})

	single := c.WriteFile("single.yaml", "queues:\n")
	c.MustFail("applications would lose their queue (adhoc)", "queue", "apply", single)
	c.MustRun("queue", "apply", "--force", single)
	if result := ann.Run("app", "wait", waiting); result.Code == 0 || !strings.Contains(result.Stdout+result.Stderr, "its queue adhoc was removed") {
		t.Errorf("an application without a queue ended with %v", result)
	}
}
