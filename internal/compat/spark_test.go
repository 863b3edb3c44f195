//go:build compat

package compat_test

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/compat"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
	"github.com/bobbin-cluster/bobbin/resourcemanager/api"
)

const (
	sums    = "{0=124500, 1=124750, 2=125000, 3=125250}"
	sqlSums = "sql [[0,166833], [1,166167], [2,166500]]"

	executor = api.ContainerRole_CONTAINER_ROLE_EXECUTOR
	master   = api.ContainerRole_CONTAINER_ROLE_MASTER
)

// installSpark tells clients that Spark is on the nodes, which spares each job a 400 MB upload.
func (c *cluster) installSpark() {
	c.MustRun("hadoop-config", c.conf, "--spark-home", c.tools.Path("spark"))
}

func (c *cluster) submit(mode string, args ...string) *testcluster.Process {
	return c.spawn(slices.Concat([]string{c.tools.Path("spark/bin/spark-submit"), "--master", "yarn", "--deploy-mode", mode}, args)...)
}

func (c *cluster) sparkJar() string {
	return must(c.tools.Jar(c.t.Context(), "SparkJobs", "spark/jars"))(c.t)
}

// signedIn counts the containers that have reached a gate.
func signedIn(gate string) int {
	signs, _ := filepath.Glob(gate + ".container_*")
	return len(signs)
}

func TestSparkJobs(t *testing.T) {
	c := start(t, testcluster.Options{}, "spark")
	c.WriteFile("greeting.txt", "hello")
	c.WriteFile("inner/name.txt", "bobbin")
	must(exec.Command("tar", "-C", c.Dir, "-czf", filepath.Join(c.Dir, "bundle.tgz"), "inner").Output())(t)
	script := c.WriteFile("job.py", compat.Source("spark_job.py"))

	for _, mode := range []string{"client", "cluster"} {
		t.Run("java-"+mode, func(t *testing.T) {
			c := c.in(t)
			const awkward = `a$b "c" 'd' \e;*`
			job := c.submit(mode, "--class", "SparkJobs", c.sparkJar(), "shuffle", "sql", "echo="+awkward)
			c.succeed(job)
			contains(t, c.output(job), "shuffle "+sums, sqlSums, "echo "+awkward, "authentication enabled")
			app := must(c.admin.Wait(t.Context(), applicationOf(job)))(t)
			nodes := map[string]bool{}
			for _, container := range c.status(job).GetContainers() {
				nodes[container.GetNodeId()] = true
			}
			if app.GetFinalStatus() != api.FinalStatus_FINAL_STATUS_SUCCEEDED || app.GetType() != "SPARK" || len(nodes) != 2 {
				t.Errorf("want a Spark job that succeeded on two nodes, got %v", c.status(job))
			}
		})
		c.installSpark() // The first job has uploaded it.
		t.Run("python-"+mode, func(t *testing.T) {
			c := c.in(t)
			job := c.submit(mode, "--num-executors", "1", "--files", "greeting.txt", "--archives", "bundle.tgz#bundle", script)
			c.succeed(job)
			contains(t, c.output(job), "python [('hello bobbin', 45)]")
		})
	}
}

func pids(containers []*api.Container) (pids []int32) {
	for _, container := range containers {
		pids = append(pids, container.GetPid())
	}
	return pids
}

// One job meets every fault in turn, since starting it is what takes the time.
func TestSparkFaults(t *testing.T) {
	c := start(t, testcluster.Options{Managers: 3, NodeCores: 2}, "spark")
	c.installSpark()
	c.MustRun("queue", "apply", c.WriteFile("queues.yaml", "preemption-grace: 1s\nqueues:\n  default: {guarantee: 50%}\n  native: {guarantee: 50%}\n"))
	gate := filepath.Join(c.Dir, "gate")
	job := c.submit("cluster", "--num-executors", "2", "--class", "SparkJobs", c.sparkJar(), "held="+gate)
	c.await("two busy executors", job, func() bool { return signedIn(gate) >= 2 })
	first := pids(running(c.status(job), executor))
	c.checkSparkUI(c.status(job), c.Daemon("rm2").HTTP+"/proxy/"+applicationOf(job))

	leader := c.Leader()
	c.Kill(leader, "node1")
	c.Restart("node1")
	c.await("the master to find the new leader", job, func() bool { return strings.Contains(c.output(job), "hence resyncing") })
	c.await("both nodes' reports", job, func() bool { return len(running(c.status(job), executor)) == 2 })
	if now := pids(running(c.status(job), executor)); !slices.Equal(now, first) {
		t.Fatalf("the executors were %v, and after the failover are %v", first, now)
	}

	// A native job takes its half of the cluster back, and holds it until Spark has felt the lack.
	native := c.Spawn("run", "--master", "yarn", "--queue", "native", "--cores", "2", "--", "sh", "-c", "until [ -e done ]; do sleep 0.1; done")
	c.await("Spark to hear of the preemption", job, func() bool { return strings.Contains(c.output(job), "was preempted") })
	c.await("a reason to wait", job, func() bool { return c.status(job).GetWaitingReason() != "" })
	contains(t, c.MustRun("why", applicationOf(job)), "core")
	c.WriteFile("done", "")
	c.succeed(native)
	c.await("another executor", job, func() bool { return signedIn(gate) >= 3 })

	if err := syscall.Kill(int(running(c.status(job), master)[0].GetPid()), syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	c.await("a second attempt", job, func() bool { return len(c.status(job).GetAttempts()) == 2 })
	c.WriteFile("gate", "")
	c.succeed(job)
	contains(t, c.output(job), "held "+sums)
}

func TestSparkDynamicAllocation(t *testing.T) {
	c := start(t, testcluster.Options{}, "spark")
	c.installSpark()
	gate, end := filepath.Join(c.Dir, "gate"), filepath.Join(c.Dir, "end")
	var args []string
	for _, setting := range []string{"enabled=true", "maxExecutors=2", "executorIdleTimeout=1s", "shuffleTracking.timeout=1s"} {
		args = append(args, "--conf", "spark.dynamicAllocation."+setting)
	}
	job := c.submit("client", append(args, "--conf", "spark.yarn.unmanagedAM.enabled=true", "--class", "SparkJobs", c.sparkJar(), "held="+gate, "await="+end)...)
	c.await("growth to two executors", job, func() bool { return signedIn(gate) >= 2 })
	c.checkSparkUI(c.status(job), c.status(job).GetTrackingUrl()) // Spark itself sends the browser on.
	c.WriteFile("gate", "")
	c.await("no executors", job, func() bool {
		return strings.Contains(job.Stdout(), "held "+sums) && c.status(job).GetLiveContainers() == 0
	})
	c.WriteFile("end", "")
	c.succeed(job)
	if app := c.status(job); !app.GetUnmanaged() || app.GetFinalStatus() != api.FinalStatus_FINAL_STATUS_SUCCEEDED {
		t.Errorf("want an unmanaged application that succeeded, got %v", app)
	}
}

func TestStagingOnHDFS(t *testing.T) {
	c := start(t, testcluster.Options{}, "spark", "yarn")
	source := must(filepath.Abs("../storage/storagetest/testdata/MiniCluster.java"))(t)
	hdfs := c.With(quickJava).SpawnProgram("java", "-Djava.io.tmpdir=.", "-cp", c.tools.Path("yarn/*"), source, "localhost")
	c.await("HDFS", hdfs, func() bool { return strings.HasSuffix(hdfs.Stdout(), "\n") })
	c.MustRun("hadoop-config", c.conf, "--spark-home", c.tools.Path("spark"), "--default-fs", "hdfs://127.0.0.1:"+strings.TrimSpace(hdfs.Stdout()))
	job := c.submit("cluster", "--num-executors", "1", "--class", "SparkJobs", c.sparkJar(), "shuffle")
	c.succeed(job)
	contains(t, c.output(job)+job.Stderr(), "shuffle "+sums, "-> hdfs://127.0.0.1")
}

func TestFailuresReachSparkUsers(t *testing.T) {
	c := start(t, testcluster.Options{}, "spark")
	c.installSpark()
	job := c.submit("cluster", "--num-executors", "1", "--conf", "spark.yarn.maxAppAttempts=1", "--class", "SparkJobs", c.sparkJar(), "nonsense")
	if result := c.wait(job); result.Code == 0 {
		t.Errorf("the job did not fail: %v", result)
	}
	contains(t, c.MustRun("why", applicationOf(job)), "no such step: nonsense")

	claimed := c.spawn("env", "-u", "HADOOP_TOKEN_FILE_LOCATION", "HADOOP_USER_NAME=admin", c.tools.Path("spark/bin/spark-submit"),
		"--deploy-mode", "cluster", "--class", "SparkJobs", c.sparkJar())
	contains(t, c.wait(claimed).Stderr, "Bobbin takes tokens only", "bobbin hadoop-config")
}
