package e2e_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/bobbin-cluster/bobbin/internal/storage"
	"github.com/bobbin-cluster/bobbin/internal/storage/storagetest"
	"github.com/bobbin-cluster/bobbin/internal/testcluster"
)

func TestATableSurvivesEveryFormat(t *testing.T) {
	t.Parallel()
	storagetest.RunJobs(t, storage.NewPath(storage.Local{}, testcluster.NewShell(t).Dir))
}

func TestFilesOnACluster(t *testing.T) {
	t.Parallel()
	cluster, job := testcluster.Start(t, testcluster.Options{}), storagetest.CopyJob(t)
	cluster.WriteFile("in [1].csv", "id,name,price\n1,a,2\n")
	cluster.WriteFile("bad.csv", "id,name,price\n1,a,2\ntwo,b,3\n")
	outputs := storage.NewPath(storage.Local{}, filepath.Join(cluster.Dir, "outputs"))
	wantFailure := func(t *testing.T, result testcluster.Result, pattern string) {
		t.Helper()
		if result.Code == 0 || !regexp.MustCompile(pattern).MatchString(result.Stderr) {
			t.Fatalf("want a failure like %q, got %s", pattern, result)
		}
		storagetest.WantTree(t, outputs)
	}

	t.Run("bad input", func(t *testing.T) {
		for _, mode := range []string{"client", "cluster"} {
			run := func(in string) testcluster.Result {
				return cluster.In(t).Run("submit", "--deploy-mode", mode, job, in, "outputs/out")
			}
			wantFailure(t, run("bad.csv"), `bad.csv, line 3: ID is "two"`)
			wantFailure(t, run("absent.csv"), "cannot read "+cluster.Dir+"/absent.csv")
		}
	})

	// This link leads to the submitter's folder for the driver, and to another for each executor.
	t.Run("a path that a node cannot see", func(t *testing.T) {
		const private = "/proc/self/cwd/"
		wantFailure(t, cluster.In(t).Run("submit", job, private+"bad.csv", "outputs/out"), `node node\d: cannot read /proc/self/cwd/bad.csv`)
		wantFailure(t, cluster.In(t).Run("submit", job, "in [1].csv", private+"outputs/out"), `node node\d cannot see the output /proc/self/cwd/outputs/out`)
	})

	t.Run("a kill leaves nothing", func(t *testing.T) {
		for _, mode := range []string{"client", "cluster"} {
			c, stalled := cluster.In(t), filepath.Join(cluster.Dir, "stalled-"+mode)
			submit := c.Spawn("submit", "--deploy-mode", mode, "--name", "to-kill-"+mode, job, "-stall", stalled, "in [1].csv", "outputs/out")
			testcluster.Eventually(t, "a task to start", func() bool { _, err := os.Stat(stalled); return err == nil || submit.Exited() })
			var applications []struct{ ID, Name string }
			c.JSON(&applications, "app", "list")
			for _, application := range applications {
				if application.Name == "to-kill-"+mode {
					c.MustRun("app", "kill", application.ID)
				}
			}
			if result := submit.Wait(); result.Code == 0 {
				t.Fatal(result)
			}
			testcluster.Eventually(t, "the staging to go", func() bool { left, _ := os.ReadDir(outputs.String()); return len(left) == 0 })
		}
	})

	t.Run("kill -9 of the driver leaves nothing", func(t *testing.T) {
		stalled := filepath.Join(cluster.Dir, "stalled-driver")
		driver := cluster.In(t).SpawnProgram(job, "-stall", stalled, "in [1].csv", "outputs/out")
		testcluster.Eventually(t, "a task to start", func() bool { _, err := os.Stat(stalled); return err == nil })
		if err := syscall.Kill(-driver.Pid(), syscall.SIGKILL); err != nil {
			t.Fatal(err)
		}
		testcluster.Eventually(t, "the staging to go", func() bool { left, _ := os.ReadDir(outputs.String()); return len(left) == 0 })
	})

	t.Run("a later attempt accepts its own output", func(t *testing.T) {
		c := cluster.In(t)
		if out := c.MustRun("submit", "--deploy-mode", "cluster", job, "-die", "in [1].csv", "outputs/out"); !strings.Contains(out, "attempt 2") {
			t.Errorf("the job printed %q", out)
		}
		storagetest.WantTree(t, outputs, "out/_SUCCESS", "out/part-00000.csv")
		if got := storagetest.Get(t, outputs.Join("out/_SUCCESS")); !strings.Contains(got, `"attempt":1`) {
			t.Errorf("_SUCCESS is %s", got)
		}
		if result := c.Run("submit", job, "in [1].csv", "outputs/out"); result.Code == 0 || !strings.Contains(result.Stderr, "already holds files") {
			t.Error(result)
		}
	})
}
